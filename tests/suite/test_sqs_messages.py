"""Messages on standard queues, in both wire formats."""

import hashlib
import time
import uuid

import pytest

from harness.clients import Queue, text_attributes
from harness.support import eventually, in_background, in_parallel, refused


@pytest.mark.parametrize(
    "body", [" padded\t", "a\r\nb\rc\n", "<x>&amp;]]>\"'\\", "é😀\ufffd+%20", "<" * 2**20], ids=range(5)
)
def test_a_body_comes_back_exactly(queue, account, body):
    sent = queue.send(body)
    assert set(sent) == {"MessageId", "MD5OfMessageBody"} and uuid.UUID(sent["MessageId"])
    [message] = queue.receive()
    assert (message["Body"], message["MessageId"]) == (body, sent["MessageId"])
    assert message["MD5OfBody"] == sent["MD5OfMessageBody"] == hashlib.md5(body.encode()).hexdigest()
    attributes = message["Attributes"]
    assert abs(int(attributes.pop("SentTimestamp")) / 1000 - time.time()) < 30
    assert abs(int(attributes.pop("ApproximateFirstReceiveTimestamp")) / 1000 - time.time()) < 30
    assert attributes == {"SenderId": account.id, "ApproximateReceiveCount": "1"}
    assert queue.call("receive_message") == {}


def test_bad_messages_are_refused(queue):
    for code, parameters in [
        ("MissingParameter", {"body": ""}),
        ("InvalidMessageContents", {"body": "a\0b"}),
        ("InvalidMessageContents", {"body": "\uffff"}),
        ("InvalidParameterValue", {"body": "é" * 2**19 + "x"}),
        ("InvalidParameterValue", {"body": "x" * 2**20, "MessageAttributes": text_attributes(a="b")}),
        ("InvalidParameterValue", {"DelaySeconds": 901}),
        ("InvalidParameterValue", {"MessageDeduplicationId": "d"}),
        ("InvalidParameterValue", {"MessageGroupId": "a b"}),
        ("InvalidParameterValue", {"MessageSystemAttributes": text_attributes(Other="x")}),
        ("InvalidParameterValue", {"MessageAttributes": text_attributes(**{f"a{n}": "x" for n in range(11)})}),
        *[
            ("InvalidParameterValue", {"MessageAttributes": text_attributes(**{name: "x"})})
            for name in ("AWS.x", ".a", "a..b", "a b")
        ],
        *[
            ("InvalidParameterValue", {"MessageAttributes": {"a": {"DataType": kind, "StringValue": value}}})
            for kind, value in [("String", ""), ("String", "\0"), ("Number", "x"), ("Binary", "x"), ("Text", "x")]
        ],
    ]:
        with refused(code, 400):
            queue.send(**parameters)
    for parameters in ({"most": 0}, {"most": 11}, {"wait": 21}, {"hide": 43201}, {"hide": -1}):
        with refused("InvalidParameterValue"):
            queue.receive(**parameters)
    assert queue.counts() == (0, 0, 0)


def test_attributes_are_filtered_and_digested(queue):
    attributes = {
        **text_attributes(Foo="Bar", Hello=" a\r\n"),
        "n": {"DataType": "Number.int", "StringValue": "007"},
        "b": {"DataType": "Binary", "BinaryValue": b"\0\xff"},
    }
    trace = text_attributes(AWSTraceHeader="Root=1-a-b")
    sent = queue.send(MessageAttributes=attributes, MessageSystemAttributes=trace)
    [message] = queue.receive(hide=0)
    assert (
        message["MessageAttributes"] == attributes
        and message["MD5OfMessageAttributes"] == sent["MD5OfMessageAttributes"]
    )
    assert message["Attributes"]["AWSTraceHeader"] == "Root=1-a-b" and sent["MD5OfMessageSystemAttributes"]
    assert (
        queue.receive(hide=0, MessageAttributeNames=["Foo"])[0]["MD5OfMessageAttributes"]
        == "ae7155c6026991b6d54b11589678bf9c"
    )
    assert set(queue.receive(hide=0, MessageAttributeNames=["Hel.*", "n", "?"])[0]["MessageAttributes"]) == {
        "Hello",
        "n",
    }
    [bare] = queue.receive(MessageAttributeNames=["none"], AttributeNames=[])
    assert set(bare) == {"MessageId", "ReceiptHandle", "Body", "MD5OfBody"}


def test_visibility_and_receipts(sqs, queue):
    queue.send()
    [first] = queue.receive(hide=1)
    assert queue.counts() == (0, 1, 0)
    [second] = queue.receive(wait=5)
    assert second["ReceiptHandle"] != first["ReceiptHandle"] and second["Attributes"]["ApproximateReceiveCount"] == "2"
    assert (
        second["Attributes"]["ApproximateFirstReceiveTimestamp"]
        == first["Attributes"]["ApproximateFirstReceiveTimestamp"]
    )
    with refused("InvalidParameterValue", saying="43200"):
        queue.hide(second, 43200)
    queue.hide(second, 43100)
    with pytest.raises(sqs.exceptions.ReceiptHandleIsInvalid):
        Queue(sqs).delete(second)
    with refused("ReceiptHandleIsInvalid", 404):
        queue.hide({"ReceiptHandle": "A" * 60}, 5)
    queue.delete(first)
    queue.delete(first)
    assert queue.counts() == (0, 0, 0)
    with refused("InvalidParameterValue"):
        queue.hide(second, 5)


def test_an_explicit_zero_overrides_the_queue(sqs):
    queue = Queue(sqs, DelaySeconds=60, ReceiveMessageWaitTimeSeconds=1)
    queue.send("later")
    queue.send("now", DelaySeconds=0)
    assert queue.counts() == (1, 0, 1) and queue.bodies(hide=0) == queue.bodies() == ["now"]
    started = time.monotonic()
    assert queue.call("receive_message") == {} and time.monotonic() - started >= 1


def test_faults_of_a_whole_batch(queue):
    for code, ids, size in [
        ("EmptyBatchRequest", [], 1),
        ("TooManyEntriesInBatchRequest", range(11), 1),
        ("BatchEntryIdsNotDistinct", ["a", "a"], 1),
        ("InvalidBatchEntryId", ["a.b"], 1),
        ("BatchRequestTooLong", ["a", "b"], 2**19 + 1),
    ]:
        with refused(code, 400):
            queue.call("send_message_batch", Entries=[{"Id": str(id), "MessageBody": "x" * size} for id in ids])
    assert queue.counts() == (0, 0, 0)


def test_faults_of_one_entry(sqs):
    def outcome(method, entries):
        reply = queue.call(method, Entries=[{"Id": str(n), **entry} for n, entry in enumerate(entries)])
        assert all(failure["SenderFault"] for failure in reply["Failed"])
        return [entry["Id"] for entry in reply["Successful"]], {entry["Id"]: entry["Code"] for entry in reply["Failed"]}

    queue = Queue(sqs, MaximumMessageSize=1024)
    sent = outcome("send_message_batch", [{"MessageBody": body} for body in ("\1", "a", "x" * 1025, "b")])
    assert sent == (["1", "3"], {"0": "InvalidMessageContents", "2": "InvalidParameterValue"})
    a, b = (message["ReceiptHandle"] for message in queue.receive())
    changes = [
        {"ReceiptHandle": handle, "VisibilityTimeout": seconds}
        for handle, seconds in [(a, 9), ("x", 0), (a, 0), (b, -1)]
    ]
    assert outcome("change_message_visibility_batch", changes) == (
        ["0", "2"],
        {"1": "ReceiptHandleIsInvalid", "3": "InvalidParameterValue"},
    )
    assert outcome("delete_message_batch", [{"ReceiptHandle": handle} for handle in (b, "x", b)]) == (
        ["0", "2"],
        {"1": "ReceiptHandleIsInvalid"},
    )
    assert queue.bodies() == ["a"]


def test_competing_consumers_never_share_a_message(queue):
    queue.fill(400)

    def consume(most):
        taken = []
        while bodies := queue.bodies(most, hide=300):
            taken += bodies
        return taken

    assert sorted(sum(in_parallel(consume, [1, 3, 10] * 4), []), key=int) == [str(n) for n in range(400)]


def test_each_waiter_gets_one_of_a_burst(queue):
    waiters = [in_background(queue.bodies, 1, wait=20) for _ in range(10)]
    time.sleep(0.5)
    queue.fill(10)
    assert sorted(body for waiter in waiters for body in waiter.result(3)) == list("0123456789")


def test_the_idempotency_key_deduplicates_for_five_minutes(dev, queue):
    key = text_attributes(postern__idempotency_key="order-1")
    ids = set(in_parallel(lambda _: queue.send("first", MessageAttributes=key)["MessageId"], range(8)))
    assert [message["MessageId"] for message in queue.drain()] == list(ids)
    assert queue.send("again", MessageAttributes=key)["MessageId"] in ids and queue.bodies() == []
    dev.sql("update deduplication set expires_at = expires_at - 301e9 where store_id = %s", dev.store_of(queue))
    assert queue.send("later", MessageAttributes=key)["MessageId"] not in ids and queue.bodies() == ["later"]


def test_one_groups_backlog_does_not_delay_the_others(queue):
    queue.fill(300, MessageGroupId="noisy")
    queue.send("quiet", "quiet")
    first = queue.receive(1) + queue.receive(1)
    assert {message["Attributes"]["MessageGroupId"] for message in first} == {"noisy", "quiet"}
    assert "SequenceNumber" not in first[0]["Attributes"]
    queue.send("ungrouped")
    assert any("ungrouped" in queue.bodies(1) for _ in range(40))
    assert [len(queue.receive()), len(queue.receive())] == [10, 10]
    queue.hide(first[0], 0)
    ready = queue.counts()[0]
    assert len(queue.drain()) == ready


def test_the_in_flight_limit(dev):
    sqs = dev.new_account(max_in_flight=25).sqs()
    queue, fifo = Queue(sqs), Queue(sqs, FifoQueue=True)
    queue.fill(40)
    held = queue.receive() + queue.receive() + queue.receive()
    assert len(held) == 25
    with refused("OverLimit", 403):
        queue.receive()
    waiting = in_background(queue.receive, wait=10)
    time.sleep(0.3)
    queue.delete(held[0])
    assert len(waiting.result()) == 1
    for n in range(30):
        fifo.send(group=str(n))
    assert [len(fifo.receive()) for _ in range(4)] == [10, 10, 5, 0]


def test_counts_are_right_on_a_deep_queue(account):
    queue = Queue(account.sqs(attempts=5))
    in_parallel(lambda _: queue.fill(1500), range(8))
    queue.fill(20, DelaySeconds=600)
    queue.receive(7, hide=600)
    eventually(lambda: queue.counts() == (11993, 7, 20))


def test_large_and_small_bodies_mix_whole(queue):
    """They take different lanes, and come back with their batch or in a call of their own."""
    sizes = [1, 8000, 8200, 33_000, 100_000, 131_000, 132_000, 2**20]
    bodies = [str(n % 10) * size for n, size in enumerate(sizes * 3)]
    for _ in range(2):
        in_parallel(queue.send, bodies)
        taken = [message for part in in_parallel(lambda _: queue.drain(), range(3)) for message in part]
        assert sorted(message["Body"] for message in taken) == sorted(bodies)
        assert all(message["MD5OfBody"] == hashlib.md5(message["Body"].encode()).hexdigest() for message in taken)
    assert queue.counts() == (0, 0, 0)
