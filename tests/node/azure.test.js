import assert from "node:assert/strict";
import { test } from "node:test";
import Client from "@alicloud/mns";
import { QueueClient, QueueSASPermissions, QueueServiceClient, StorageSharedKeyCredential } from "@azure/storage-queue";
import { account, client } from "./support.js";

const credential = new StorageSharedKeyCredential(account.name, account.secret);
const at = (name) => new QueueServiceClient(`${process.env.ENDPOINT}/${name}`, credential);
const service = at(account.name);

test("Azure queues and the service", async () => {
  const queue = service.getQueueClient("azure-a");
  await queue.create({ metadata: { Team_1: "a", Team0: "b" } });
  await assert.rejects(queue.create(), { code: "QueueAlreadyExists" });
  const listed = await service.listQueues({ prefix: "azure-a", includeMetadata: true }).next();
  assert.deepEqual(listed.value.metadata, { team0: "b", team_1: "a" }, "the SDK lowers the names");
  await queue.setMetadata({ other: "c" });
  assert.deepEqual((await queue.getProperties()).metadata, { other: "c" });
  const expiresOn = new Date("2099-01-01T00:00:00Z");
  await queue.setAccessPolicy([{ id: "p", accessPolicy: { permissions: "r", expiresOn } }]);
  assert.deepEqual((await queue.getAccessPolicy()).signedIdentifiers[0].accessPolicy.expiresOn, expiresOn);

  const rule = { allowedOrigins: "*", allowedMethods: "GET", allowedHeaders: "*", exposedHeaders: "*", maxAgeInSeconds: 5 };
  await service.setProperties({ cors: [rule] });
  assert.deepEqual((await service.getProperties()).cors, [rule]);
  // This SDK looks for a root named QueueServiceStats, which Azure does not send, so it decodes nothing.
  const { _response } = await at(`${account.name}-secondary`).getStatistics();
  assert.match(_response.bodyAsText, /<StorageServiceStats><GeoReplication><Status>live</);
  await queue.delete();
  await assert.rejects(queue.peekMessages(), { code: "QueueNotFound" });
});

test("Azure messages, also through a SAS, SQS and MNS", async () => {
  const queue = (await service.createQueue("azure-b"), service.getQueueClient("azure-b"));
  const terms = { permissions: QueueSASPermissions.parse("a"), expiresOn: new Date(Date.now() + 60_000) };
  const sender = new QueueClient(queue.generateSasUrl(terms));
  const sent = await sender.sendMessage("<é&>", { messageTimeToLive: -1 });
  await assert.rejects(sender.peekMessages(), { code: "AuthorizationPermissionMismatch" });
  const mns = new Client(account.id, { endpoint: process.env.ENDPOINT, accessKeyId: account.key_id, accessKeySecret: account.secret });
  assert.equal((await mns.peekMessage("azure-b")).body.MessageBody, "<é&>");
  await client(account).sendMessage({ QueueUrl: "azure-b", MessageBody: "from SQS" });
  await queue.updateMessage(sent.messageId, sent.popReceipt, undefined, 0);
  await assert.rejects(queue.deleteMessage(sent.messageId, sent.popReceipt), { code: "MessageNotFound" });

  const { receivedMessageItems } = await queue.receiveMessages({ numberOfMessages: 32 });
  assert.deepEqual(receivedMessageItems.map(({ messageText }) => messageText), ["from SQS", "<é&>"]);
  await queue.deleteMessage(receivedMessageItems[0].messageId, receivedMessageItems[0].popReceipt);
  await queue.clearMessages();
  assert.equal((await queue.getProperties()).approximateMessagesCount, 0);
});
