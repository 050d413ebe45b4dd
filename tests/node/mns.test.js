import assert from "node:assert/strict";
import { test } from "node:test";
import Client from "@alicloud/mns";
import { account, client } from "./support.js";

const options = { endpoint: process.env.ENDPOINT, accessKeyId: account.key_id, accessKeySecret: account.secret };
const mns = new Client(account.id, options);
const refused = (promise, code) => assert.rejects(promise, { name: `MNS${code}Error` });

test("MNS queues", async () => {
  const created = await mns.createQueue("mns-a", { VisibilityTimeout: 40 });
  assert.deepEqual([created.code, created.headers.location], [201, `${options.endpoint}/queues/mns-a`]);
  await refused(mns.createQueue("mns-a"), "QueueAlreadyExist");
  await mns.setQueueAttributes("mns-a", { DelaySeconds: 5 });
  const { body } = await mns.getQueueAttributes("mns-a");
  assert.deepEqual([body.VisibilityTimeout, body.DelaySeconds], ["40", "5"]);
  assert.deepEqual((await mns.listQueue("", 10, "mns-a")).body, [{ QueueURL: created.headers.location }]);
  await mns.deleteQueue("mns-a");
  await refused(mns.getQueueAttributes("mns-a"), "QueueNotExist");
  await refused(new Client(account.id, { ...options, accessKeySecret: "wrong" }).listQueue(), "SignatureDoesNotMatch");
});

test("MNS messages, also through SQS", async () => {
  await mns.createQueue("mns-b");
  await refused(mns.receiveMessage("mns-b", 1), "MessageNotExist");
  await refused(mns.sendMessage("mns-b", { MessageBody: "a <b>is</b> not escaped" }), "MalformedXML");
  await mns.sendMessage("mns-b", { MessageBody: "é", Priority: 1 });
  const partial = await mns.batchSendMessage("mns-b", [{ MessageBody: "b" }, { MessageBody: "c", Priority: 17 }]);
  assert.deepEqual(partial.body.map(({ ErrorCode }) => ErrorCode), [undefined, "InvalidArgument"]);
  await client(account).sendMessage({ QueueUrl: "mns-b", MessageBody: "<c>" });
  assert.equal((await mns.peekMessage("mns-b")).body.MessageBody, "é");
  assert.deepEqual((await mns.batchPeekMessage("mns-b", 16)).body.map(({ MessageBody }) => MessageBody), ["é", "b", "<c>"]);

  const first = (await mns.receiveMessage("mns-b")).body;
  const changed = (await mns.changeMessageVisibility("mns-b", first.ReceiptHandle, 60)).body;
  await refused(mns.deleteMessage("mns-b", first.ReceiptHandle), "MessageNotExist");
  await mns.deleteMessage("mns-b", changed.ReceiptHandle);
  const rest = (await mns.batchReceiveMessage("mns-b", 16, 1)).body.map(({ ReceiptHandle }) => ReceiptHandle);
  const failures = (await mns.batchDeleteMessage("mns-b", [...rest, "bad"])).body;
  assert.deepEqual(failures.map(({ ReceiptHandle }) => ReceiptHandle), ["bad"]);
  assert.equal((await mns.getQueueAttributes("mns-b")).body.InactiveMessages, "0");
});
