"""Two gateways on one region behave as one."""

import time

import pytest

from harness.clients import Queue
from harness.support import eventually, in_background, in_parallel, refused


@pytest.fixture
def pair(service):
    account = service.first.new_account()

    def make(**attributes):
        here = Queue(account.sqs(), **attributes)
        return here, here.through(account.via(service.second).sqs())

    return make


def assert_wakes(waiter, cause, expected, after=0.0):
    """The slow poll would find the message too, but only within five seconds."""
    waiting = in_background(waiter.bodies, wait=20)
    time.sleep(0.3)
    assert not waiting.done()
    started = time.monotonic()
    cause()
    assert waiting.result(after + 1.5) == expected and time.monotonic() - started >= after - 0.5


@pytest.mark.parametrize("same_gateway", [True, False])
def test_a_long_poll_wakes_for_every_cause(pair, same_gateway):
    here, there = pair()
    waiter = here if same_gateway else there
    assert_wakes(waiter, lambda: here.send("sent"), ["sent"])
    assert_wakes(waiter, lambda: here.send("delayed", DelaySeconds=1), ["delayed"], after=1)
    here.send("held")
    [held] = here.receive(hide=600)
    assert_wakes(waiter, lambda: here.hide(held, 0), ["held"])
    assert_wakes(waiter, lambda: here.hide(held, 1), ["held"], after=1)
    here.send("lapsed")
    here.receive(hide=1)
    assert_wakes(waiter, lambda: None, ["lapsed"], after=0.7)
    assert_wakes(waiter, lambda: (here.call("purge_queue"), here.send("purged")), ["purged"])

    here, there = pair(FifoQueue=True)
    here.send("a", "g")
    here.send("b", "g")
    [head] = here.receive(1)
    assert_wakes(here if same_gateway else there, lambda: here.delete(head), ["b"])


def test_a_lost_notification_only_delays_a_waiter(service, pair):
    here, there = pair()
    here.send()
    [held] = here.receive(hide=600)
    waiting = in_background(there.bodies, wait=20)
    time.sleep(0.5)
    service.databases["us-east-1"].sql("update message set visible_at = 1 where id = %s", held["MessageId"])
    assert waiting.result(8) == ["hello"]


def test_a_send_after_a_purge_or_a_new_queue_survives_a_stale_cache(service, pair):
    database = service.databases["us-east-1"]
    for round in range(20):
        here, there = pair()
        there.send("before")
        if round % 2:
            here.call("purge_queue")
        else:
            here.call("delete_queue")
            database.sql("delete from deleted_queue where name = %s", here.name)
            Queue(here.sqs, here.name)
        there.send("after")
        assert here.bodies() == ["after"]


def test_a_change_holds_on_every_gateway_even_if_none_is_told(service, pair):
    here, there = pair(MaximumMessageSize=1024)
    there.send()
    change = "update queue set version = version + 1, settings = settings || %s::jsonb where name = %s"
    service.databases["us-east-1"].sql(change, '{"max_message_bytes": 2048}', here.name)
    there.send("x" * 2048)
    service.databases["us-east-1"].sql(change, '{"delay_seconds": 60}', here.name)
    there.send()
    assert here.counts() == (2, 0, 1)


def test_fifo_order_holds_with_competing_producers_and_consumers(pair):
    queues, groups, each = pair(FifoQueue=True), 6, 40
    seen = {str(group): [] for group in range(groups)}

    def produce(group):
        for n in range(each):
            queues[n % 2].send(str(n), group)

    def consume(index):
        queue, deadline = queues[index % 2], time.monotonic() + 60
        while sum(map(len, seen.values())) < groups * each and time.monotonic() < deadline:
            for message in queue.receive(1 + index % 3, wait=1):
                seen[message["Attributes"]["MessageGroupId"]].append(int(message["Body"]))
                queues[(index + 1) % 2].delete(message)

    consumers = in_background(in_parallel, consume, range(8))
    in_parallel(produce, list(seen))
    consumers.result()
    assert seen == {group: list(range(each)) for group in seen}
    eventually(lambda: queues[0].counts() == (0, 0, 0))


def test_a_gateway_that_was_alone_wakes_one_that_joins(service, pair):
    here, there = pair()
    service.second.stop()
    time.sleep(9)
    service.second.start()
    for _ in range(3):
        assert_wakes(there, here.send, ["hello"])


def test_a_new_account_takes_messages_through_the_other_gateway_at_once(service):
    sender = service.first.new_account()
    sqs = sender.sqs()
    for _ in range(5):
        theirs = Queue(service.second.new_account().sqs())
        theirs.call("add_permission", Label="all", AWSAccountIds=[sender.id], Actions=["SendMessage"])
        theirs.through(sqs).send("direct")
        assert theirs.bodies() == ["direct"]
    with refused("AccessDenied"):
        sqs.send_message(QueueUrl=f"{service.first.url}/000000000001/none", MessageBody="lost")
