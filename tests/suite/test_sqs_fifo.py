"""FIFO queues, in both wire formats."""

import hashlib

import pytest

from harness.clients import Queue
from harness.support import eventually, refused, unique


def test_attributes(sqs, fifo):
    own = {
        "FifoQueue": "true",
        "ContentBasedDeduplication": "false",
        "DeduplicationScope": "queue",
        "FifoThroughputLimit": "perQueue",
    }
    assert fifo.attributes().items() >= own.items() and len(fifo.attributes()) == 16
    fifo.set(FifoQueue="true")
    for bad in ({"FifoQueue": "false"}, {"FifoThroughputLimit": "perMessageGroupId"}, {"DeduplicationScope": "all"}):
        with refused("InvalidAttributeValue"):
            fifo.set(**bad)
    with refused("InvalidParameterValue"):
        Queue(sqs, unique(), FifoQueue=True)


def test_what_a_send_needs(fifo):
    with refused("MissingParameter"):
        fifo.send(MessageDeduplicationId="d")
    for parameters in (
        {"MessageGroupId": "g"},
        {"group": "g", "DelaySeconds": 1},
        {"group": "g", "MessageDeduplicationId": ""},
    ):
        with refused("InvalidParameterValue"):
            fifo.send(**parameters)
    good = {"Id": "a", "MessageBody": "x", "MessageGroupId": "g", "MessageDeduplicationId": "d"}
    with refused("InvalidParameterValue"):
        fifo.call("send_message_batch", Entries=[good, {"Id": "b", "MessageBody": "x", "MessageDeduplicationId": "e"}])
    assert fifo.counts() == (0, 0, 0)


def test_a_group_is_locked_while_its_head_is_in_flight(fifo):
    numbers = [fifo.send(body, "g")["SequenceNumber"] for body in "abc"]
    assert numbers == sorted(set(numbers)) and len(numbers[0]) == 20
    a, b = fifo.receive(2)
    assert [a["Attributes"]["SequenceNumber"], b["Body"]] == [numbers[0], "b"]
    fifo.send("d", "g")
    fifo.send("other", "h")
    fifo.delete(a)
    assert fifo.bodies() == ["other"] and fifo.counts() == (2, 2, 0)
    fifo.delete(b)
    assert fifo.bodies() == ["c", "d"]


@pytest.mark.parametrize(("hidden", "expected"), [(0, []), (1, ["a"]), (2, ["a", "b"])])
def test_a_group_yields_the_visible_run_at_its_head(fifo, hidden, expected):
    for body in "abc":
        fifo.send(body, "g")
    for index, message in enumerate(fifo.receive()):
        if index != hidden:
            fifo.hide(message, 0)
    assert fifo.bodies() == expected


def test_only_a_current_receipt_counts(fifo):
    fifo.send(group="g")
    [lapsed] = fifo.receive(hide=0)

    def assert_refused():
        for call in (lambda: fifo.delete(lapsed), lambda: fifo.hide(lapsed, 5)):
            with refused("InvalidParameterValue", saying="expired"):
                call()

    assert_refused()
    [current] = fifo.receive()
    assert_refused()
    fifo.hide(current, 60)
    fifo.delete(current)
    fifo.delete(current)
    assert fifo.counts() == (0, 0, 0)


def test_deduplication_outlives_deletion_but_not_its_window_or_a_purge(dev, fifo):
    first = fifo.send("a", "g", MessageDeduplicationId="d")
    fifo.drain()
    again = fifo.send("b", "other", MessageDeduplicationId="d")
    assert again == {**first, "MD5OfMessageBody": hashlib.md5(b"b").hexdigest()} and fifo.bodies() == []
    store = dev.store_of(fifo)
    dev.sql("update deduplication set expires_at = expires_at - 301e9 where store_id = %s", store)
    eventually(lambda: dev.sql("select count(*) from deduplication where store_id = %s", store) == [(0,)])
    fifo.send("c", "g", MessageDeduplicationId="d")
    assert fifo.bodies() == ["c"]
    fifo.call("purge_queue")
    fifo.send("e", "g", MessageDeduplicationId="d")
    assert fifo.bodies() == ["e"]


def test_deduplication_by_content_and_by_group(sqs):
    fifo = Queue(sqs, FifoQueue=True, ContentBasedDeduplication=True, DeduplicationScope="messageGroup")
    pairs = [("a", "g"), ("a", "g"), ("b", "g"), ("a", "h")]
    entries = [{"Id": str(n), "MessageBody": body, "MessageGroupId": group} for n, (body, group) in enumerate(pairs)]
    assert len(fifo.call("send_message_batch", Entries=entries)["Successful"]) == 4
    fifo.send("dropped", "g", MessageDeduplicationId=hashlib.sha256(b"b").hexdigest())
    messages = fifo.receive()
    assert sorted((m["Body"], m["Attributes"]["MessageGroupId"]) for m in messages) == [
        ("a", "g"),
        ("a", "h"),
        ("b", "g"),
    ]
    assert messages[0]["Attributes"]["MessageDeduplicationId"] == hashlib.sha256(b"a").hexdigest()


def test_a_repeated_attempt_gets_the_same_messages_until_one_is_touched(fifo):
    for body in "ab":
        fifo.send(body, "g")
    first = fifo.receive(hide=2, ReceiveRequestAttemptId="try")
    assert (
        fifo.receive(hide=60, ReceiveRequestAttemptId="try")
        == first
        == fifo.receive(hide=60, ReceiveRequestAttemptId="try")
    )
    assert fifo.receive(wait=3, ReceiveRequestAttemptId="other") == []
    fifo.delete(first[0])
    assert fifo.receive(ReceiveRequestAttemptId="try") == []


def test_a_changed_delay_reaches_waiting_messages(sqs):
    fifo = Queue(sqs, FifoQueue=True, DelaySeconds=600)
    fifo.send("a", "g", DelaySeconds=0)
    assert fifo.counts() == (0, 0, 1)
    fifo.set(DelaySeconds=0)
    fifo.send("b", "g")
    assert fifo.bodies(wait=10) == ["a", "b"]


def test_an_expired_head_unlocks_its_group(dev, sqs):
    fifo = Queue(sqs, FifoQueue=True, MessageRetentionPeriod=60)
    fifo.send("old", "g")
    dev.sql("update message set retained_from = retained_from - 57e9 where store_id = %s", dev.store_of(fifo))
    assert fifo.bodies(hide=600) == ["old"]
    fifo.send("new", "g")
    assert fifo.bodies() == [] and fifo.bodies(wait=10) == ["new"]
