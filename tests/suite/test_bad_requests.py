"""What no SDK sends: each gets a client error or a closed connection, and the server carries on."""

import datetime
import json
import socket
import time
from unittest import mock
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.clients import Account, Queue
from harness.support import eventually, in_background, refused


@pytest.fixture
def queue(account):
    return Queue(account.sqs())


def code_of(reply):
    if header := reply.headers.get("x-amzn-query-error"):
        assert header.endswith(";Sender") and "#" in reply.json()["__type"]
        return reply.status_code, header.removesuffix(";Sender")
    return reply.status_code, ElementTree.fromstring(reply.text).findtext("{*}Error/{*}Code")


def open_request(account, headers, body=b""):
    url = urlsplit(account.gateway.url)
    connection = socket.create_connection((url.hostname, url.port), timeout=30)
    lines = "".join(
        f"{name}: {value}\r\n" for name, value in {"Host": url.netloc, "Content-Length": len(body), **headers}.items()
    )
    connection.sendall(f"POST / HTTP/1.1\r\n{lines}\r\n".encode() + body)
    return connection


def test_wrong_keys(dev, account):
    with refused("SignatureDoesNotMatch", 403):
        Account(dev, account.id, account.name, account.key_id, "wrong").sqs().list_queues()
    with refused("InvalidClientTokenId", 403):
        Account(dev, account.id, account.name, "UNKNOWN", account.secret).sqs().list_queues()
    with refused("SignatureDoesNotMatch", 403, saying="us-east-1, eu-west-1"):
        account.sqs("moon-1").list_queues()


def test_every_part_of_a_request_is_signed(dev, account):
    signed = account.sign_json("ListQueues", b"{}")
    no_target = account.sign(b"{}", {"Content-Type": signed["Content-Type"]})
    with dev.http() as client:
        assert client.post("/", content=b"{}", headers=signed).status_code == 200
        for expected, path, body, headers in [
            ((403, "SignatureDoesNotMatch"), "/", b"{ }", signed),
            ((403, "SignatureDoesNotMatch"), "/?a=b", b"{}", signed),
            ((403, "SignatureDoesNotMatch"), "/a", b"{}", signed),
            ((403, "SignatureDoesNotMatch"), "/", b"{}", {**signed, "X-Amz-Target": "AmazonSQS.PurgeQueue"}),
            ((403, "SignatureDoesNotMatch"), "/", b"{}", {**signed, "Host": "other"}),
            ((403, "SignatureDoesNotMatch"), "/", b"{}", {**signed, "X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"}),
            ((403, "SignatureDoesNotMatch"), "/", b"{}", account.sign_json("ListQueues", b"{}", service="s3")),
            ((400, "IncompleteSignature"), "/", b"{}", {**no_target, "X-Amz-Target": "AmazonSQS.ListQueues"}),
            ((400, "IncompleteSignature"), "/", b"{}", {**signed, "Authorization": "AWS4-HMAC-SHA256 Credential=x"}),
            ((403, "MissingAuthenticationToken"), "/", b"{}", {"X-Amz-Target": "AmazonSQS.ListQueues"}),
            ((403, "MissingAuthenticationToken"), "/?Action=ListQueues", b"", {}),
        ]:
            reply = client.post(path, content=body, headers=headers)
            assert code_of(reply) == expected and reply.headers["date"] and reply.headers["x-amzn-requestid"]


def signed_at(minutes):
    moment = datetime.datetime.now(datetime.UTC).replace(tzinfo=None) + datetime.timedelta(minutes=minutes)
    return mock.patch("botocore.auth.get_current_datetime", return_value=moment)


def test_the_clock_may_be_off_by_fifteen_minutes(account):
    for minutes, status in [(-14, 200), (14, 200), (-16, 403), (16, 403)]:
        with signed_at(minutes):
            assert account.raw_json("ListQueues", {}).status_code == status


def test_presigned_urls(dev, account, queue):
    def presign(seconds):
        request = AWSRequest("GET", queue.url, params={"Action": "SendMessage", "MessageBody": "a b+é"})
        SigV4QueryAuth(Credentials(account.key_id, account.secret), "sqs", "us-east-1", seconds).add_auth(request)
        return request.url

    with dev.http() as client, signed_at(-30):
        assert client.get(presign(3600)).status_code == 200
        assert (
            code_of(client.get(presign(60)))
            == code_of(client.get(presign(3600) + "&DelaySeconds=1"))
            == (403, "SignatureDoesNotMatch")
        )
    assert queue.bodies() == ["a b+é"]


def test_broken_json(account, queue):
    start = f'{{"QueueUrl":"{queue.url}","MessageBody":'.encode()
    for rest in [
        b'"a"',
        b"5}",
        b'"\xff"}',
        b'"\\ud800"}',
        b'"a","DelaySeconds":"5"}',
        b'"a","DelaySeconds":1.5}',
        b'"a"}x',
        b"[" * 100_000,
        b'"a","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        b'"a","x":[' + b"0," * 1_000_000 + b"0]}",
    ]:
        assert code_of(account.raw_json("SendMessage", start + rest)) == (400, "MalformedInput")
    assert code_of(account.raw_json("Nonsense", {})) == (400, "InvalidAction")
    assert code_of(account.raw_json("SendMessage", {"MessageBody": "a"})) == (
        400,
        "AWS.SimpleQueueService.NonExistentQueue",
    )
    assert account.raw_json("SendMessage", start + b'"a","DelaySeconds":0.0,"Unknown":{"a":[]}}').status_code == 200
    [message] = queue.receive()
    assert account.raw_json("DeleteMessage", {"QueueUrl": queue.url, **message}).content == b""


def test_the_query_protocol_at_the_root_and_at_the_queue(account, queue):
    path = urlsplit(queue.url).path
    assert account.raw_query(b"", f"{path}?Action=SendMessage&MessageBody=a%0D", "GET").status_code == 200
    assert account.raw_query(b"", f"/?Action=SendMessage&MessageBody=b&QueueUrl={queue.name}", "GET").status_code == 200
    assert (
        account.raw_query(b"Action=SetQueueAttributes&Attribute.Name=DelaySeconds&Attribute.Value=5", path).status_code
        == 200
    )
    reply = account.raw_query(b"Action=ReceiveMessage&MaxNumberOfMessages=2&AttributeName=All", path)
    assert [body.text for body in ElementTree.fromstring(reply.text).findall(".//{*}Body")] == ["a\r", "b"]
    assert code_of(account.raw_query(b"Action=ListQueues", path)) == (400, "InvalidAction")
    assert account.raw_query(b"Version=2012-11-05").status_code == 404


def test_malformed_query_input(account, queue):
    entry = b"SendMessageBatchRequestEntry"
    for form in [
        b"Action=SendMessage&MessageBody=%FF",
        b"Action=SendMessage&MessageBody=\xc3",
        b"Action=SendMessage&MessageBody=50%",
        b"Action=SendMessage&MessageBody=a&MessageBody=b",
        b"Action=SendMessage&MessageBody.1=a",
        b"Action=SendMessageBatch&%s.4000000000.Id=a&%s.4000000000.MessageBody=a" % (entry, entry),
        b"Action=SendMessageBatch&%s.1.Id=a&%s.1.MessageBody=a&%s.01.MessageBody=b" % (entry, entry, entry),
        b"Action=SendMessage&MessageBody=a&" + b"a." * 100_000 + b"a=1",
        b"Action=SendMessage&MessageBody=a" + b"&a=1" * 100_000,
        b"Action=%00%01",
    ]:
        assert code_of(account.raw_query(form, urlsplit(queue.url).path))[0] == 400
    assert queue.counts() == (0, 0, 0)


def test_an_oversized_body_is_read_so_that_the_sdk_sees_the_error(account, queue):
    for megabytes in (2, 20):
        with refused("InvalidParameterValue", 400):
            queue.send("x" * megabytes * 2**20)
    with open_request(account, {**account.sign_json("SendMessage", b""), "Content-Length": 2**40}) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_stalled_clients_are_cut_off_and_idle_ones_kept(account, queue):
    signed = account.sign_json("ListQueues", b"{}")
    idle = open_request(account, signed, b"{}")
    assert idle.recv(4096).startswith(b"HTTP/1.1 200")
    silent, half_head = (socket.create_connection(idle.getpeername(), timeout=30) for _ in range(2))
    half_head.sendall(b"POST / HTTP/1.1\r\nHost: x\r\n")
    half_body = open_request(account, {**signed, "Content-Length": 100}, b"{")
    queue.send("unaffected")
    assert queue.bodies() == ["unaffected"]
    assert half_body.recv(4096).startswith(b"HTTP/1.1 408")
    assert silent.recv(1) == half_head.recv(1) == b""
    idle.sendall(b"GET /_/health HTTP/1.1\r\nHost: x\r\n\r\n")
    assert idle.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_consumer_that_hangs_up_takes_no_message(account, queue):
    body = json.dumps({"QueueUrl": queue.url, "WaitTimeSeconds": 20, "VisibilityTimeout": 600}).encode()
    with open_request(account, account.sign_json("ReceiveMessage", body), body):
        time.sleep(0.3)
    time.sleep(0.1)
    queue.send()
    assert [message["Attributes"]["ApproximateReceiveCount"] for message in queue.receive(wait=2)] == ["1"]


def test_a_claim_that_commits_after_its_caller_has_gone_is_released(dev, account, queue):
    queue.receive()
    queue.send()
    body = json.dumps({"QueueUrl": queue.url, "VisibilityTimeout": 600}).encode()
    hold = in_background(dev.sql, "begin; lock message in share mode; select pg_sleep(0.8); commit")
    eventually(lambda: dev.sql("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))
    with open_request(account, account.sign_json("ReceiveMessage", body), body):
        time.sleep(0.3)
    hold.result()
    assert [message["Attributes"]["ApproximateReceiveCount"] for message in queue.receive(wait=5)] == ["1"]


def test_an_operation_that_is_stuck_does_not_fail_its_batch(dev, account, queue):
    other = Queue(account.sqs())
    queue.send()
    [message] = queue.receive()
    lock = f"begin; select from message where id = '{message['MessageId']}' for update; select pg_sleep(6); commit"
    hold = in_background(dev.sql, lock)
    eventually(lambda: dev.sql("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))
    stuck = [in_background(queue.delete, message) for _ in range(3)]
    sends = [in_background(other.send) for _ in range(20)]
    assert all(send.result()["MessageId"] for send in sends)
    assert any("ServiceUnavailable" in str(delete.exception()) for delete in stuck)
    hold.result()
    assert other.counts() == (20, 0, 0)


def test_replies_that_nobody_reads_use_up_only_their_own_accounts_room(dev, account, queue):
    for _ in range(10):
        queue.send("x" * 2**20)
    body = json.dumps({"QueueUrl": queue.url, "MaxNumberOfMessages": 10, "VisibilityTimeout": 0}).encode()
    unread = []
    while not unread or unread[-1].recv(12) == b"HTTP/1.1 200":
        assert len(unread) < 25
        unread.append(open_request(account, account.sign_json("ReceiveMessage", body), body))
    assert b"RequestThrottled" in unread[-1].recv(4096)
    Queue(dev.new_account().sqs()).send("x" * 2**20)
    for connection in unread:
        connection.close()
    eventually(lambda: account.raw_json("ReceiveMessage", body).status_code == 200)
