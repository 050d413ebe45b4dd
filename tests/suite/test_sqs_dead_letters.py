"""Dead-letter queues and move tasks, in both wire formats."""

import json
import signal
import time

import pytest

from harness.clients import Queue, text_attributes
from harness.support import eventually, refused


def dead_letters(sqs, count):
    dead = Queue(sqs)
    source = Queue(sqs, RedrivePolicy=dead.as_dead_letter_queue())
    source.fill(count)
    eventually(lambda: not source.receive(hide=0) and dead.counts()[0] == count)
    return source, dead


def task_of(dead):
    return dead.sqs.list_message_move_tasks(SourceArn=dead.arn)["Results"][0]


def finished(dead, within=20):
    eventually(lambda: task_of(dead)["Status"] not in ("RUNNING", "CANCELLING"), within)
    return task_of(dead)


def test_the_policy_reads_back_compact_and_is_checked(dev, sqs, fifo):
    dead, source = Queue(sqs), Queue(sqs)
    source.set(RedrivePolicy={"maxReceiveCount": "3", "deadLetterTargetArn": dead.arn})
    assert source.attributes()["RedrivePolicy"] == f'{{"deadLetterTargetArn":"{dead.arn}","maxReceiveCount":3}}'
    assert dead.call("list_dead_letter_source_queues") == {"queueUrls": [source.url]}
    foreign = Queue(dev.new_account().sqs(), dead.name)
    for bad in [
        dead.as_dead_letter_queue(0),
        dead.as_dead_letter_queue(1001),
        {"deadLetterTargetArn": dead.arn},
        *(queue.as_dead_letter_queue() for queue in (fifo, source, foreign)),
        *(
            {"deadLetterTargetArn": arn, "maxReceiveCount": 1}
            for arn in (dead.arn + "x", dead.arn.replace("us-east", "eu-west"))
        ),
    ]:
        with refused("InvalidParameterValue"):
            source.set(RedrivePolicy=bad)
    source.set(RedrivePolicy="")
    assert "RedrivePolicy" not in source.attributes() and not dead.call("list_dead_letter_source_queues").get(
        "queueUrls"
    )


def test_the_allow_policy(sqs):
    dead, allowed, other = Queue(sqs), Queue(sqs), Queue(sqs)
    dead.set(RedriveAllowPolicy={"redrivePermission": "byQueue", "sourceQueueArns": [allowed.arn]})
    allowed.set(RedrivePolicy=dead.as_dead_letter_queue())
    with refused("InvalidParameterValue"):
        other.set(RedrivePolicy=dead.as_dead_letter_queue())
    dead.set(RedriveAllowPolicy={"redrivePermission": "denyAll", "sourceQueueArns": None})
    assert json.loads(dead.attributes()["RedriveAllowPolicy"]) == {"redrivePermission": "denyAll"}
    with refused("InvalidParameterValue"):
        Queue(sqs, RedrivePolicy=dead.as_dead_letter_queue())
    with refused("InvalidParameterValue"):
        dead.set(RedriveAllowPolicy={"redrivePermission": "byQueue"})


@pytest.mark.parametrize("group", [None, "fair"])
def test_the_next_receive_moves_the_message_and_goes_on(sqs, group):
    dead = Queue(sqs)
    source = Queue(sqs, RedrivePolicy=dead.as_dead_letter_queue(2))
    source.send("poison", group, MessageAttributes=text_attributes(a="b"))
    [first], [_] = source.receive(hide=0), source.receive(hide=0)
    source.send("next", group)
    assert dead.counts() == (0, 0, 0) and source.bodies(1) == ["next"]
    [moved] = dead.receive()
    expected = {**first["Attributes"], "ApproximateReceiveCount": "3", "DeadLetterQueueSourceArn": source.arn}
    assert moved == {**first, "ReceiptHandle": moved["ReceiptHandle"], "Attributes": expected}


def test_a_fifo_move_unlocks_the_group_and_keeps_order_both_ways(sqs):
    dead = Queue(sqs, FifoQueue=True)
    source = Queue(sqs, FifoQueue=True, RedrivePolicy=dead.as_dead_letter_queue())
    for body in "abcd":
        source.send(body, "g")
    first = source.receive(3, hide=0)
    assert [message["Body"] for message in source.drain()] == ["d"]
    moved = dead.receive(hide=0)
    assert [message["Attributes"]["MessageDeduplicationId"] for message in moved] == [
        message["MessageId"] for message in first
    ]
    assert moved[0]["Attributes"]["SequenceNumber"] > first[2]["Attributes"]["SequenceNumber"]
    sqs.start_message_move_task(SourceArn=dead.arn)
    assert finished(dead)["Status"] == "COMPLETED" and source.bodies() == list("abc")


def test_without_its_target_a_source_keeps_delivering(sqs):
    source, dead = dead_letters(sqs, 1)
    dead.call("delete_queue")
    source.send("kept")
    assert [source.bodies(hide=0) for _ in range(3)] == [["kept"]] * 3


def test_a_move_task_returns_each_message_to_its_source_as_new(sqs):
    source, dead = dead_letters(sqs, 25)
    other = Queue(sqs, RedrivePolicy=dead.as_dead_letter_queue())
    old_id = other.send("other")["MessageId"]
    eventually(lambda: not other.receive(hide=0))
    sqs.start_message_move_task(SourceArn=dead.arn)
    task = finished(dead)
    assert abs(task.pop("StartedTimestamp") / 1000 - time.time()) < 60
    assert task == {
        "Status": "COMPLETED",
        "SourceArn": dead.arn,
        "ApproximateNumberOfMessagesMoved": 26,
        "ApproximateNumberOfMessagesToMove": 26,
    }
    [message] = other.receive()
    assert message["MessageId"] != old_id and message["Attributes"]["ApproximateReceiveCount"] == "1"
    assert "DeadLetterQueueSourceArn" not in message["Attributes"]
    assert (source.counts(), dead.counts()) == ((25, 0, 0), (0, 0, 0))


def test_a_move_task_keeps_to_its_rate_and_can_be_cancelled(sqs, fifo):
    (source, dead), target = dead_letters(sqs, 200), Queue(sqs)
    for code, parameters in [
        ("InvalidParameterValue", {"SourceArn": source.arn}),
        ("InvalidParameterValue", {"SourceArn": dead.arn, "DestinationArn": fifo.arn}),
        ("InvalidParameterValue", {"SourceArn": dead.arn, "MaxNumberOfMessagesPerSecond": 501}),
        ("ResourceNotFoundException", {"SourceArn": dead.arn + "x"}),
        ("ResourceNotFoundException", {"SourceArn": dead.arn, "DestinationArn": dead.arn + "x"}),
    ]:
        with refused(code):
            sqs.start_message_move_task(**parameters)
    started = time.monotonic()
    handle = sqs.start_message_move_task(
        SourceArn=dead.arn, DestinationArn=target.arn, MaxNumberOfMessagesPerSecond=10
    )["TaskHandle"]
    with refused("InvalidParameterValue"):
        sqs.start_message_move_task(SourceArn=dead.arn)
    assert (
        task_of(dead).items()
        >= {"TaskHandle": handle, "DestinationArn": target.arn, "MaxNumberOfMessagesPerSecond": 10}.items()
    )
    eventually(lambda: target.counts()[0] >= 20)
    sqs.cancel_message_move_task(TaskHandle=handle)
    task = finished(dead)
    moved = task["ApproximateNumberOfMessagesMoved"]
    assert task["Status"] == "CANCELLED" and moved <= 10 * (time.monotonic() - started) + 1
    assert (target.counts(), dead.counts()) == ((moved, 0, 0), (200 - moved, 0, 0))
    for bad in (handle, "nonsense"):
        with refused("InvalidParameterValue"):
            sqs.cancel_message_move_task(TaskHandle=bad)


def test_a_move_task_fails_without_loss_if_its_destination_goes(sqs):
    source, dead = dead_letters(sqs, 3)
    Queue(sqs, RedrivePolicy=dead.as_dead_letter_queue())
    source.call("delete_queue")
    sqs.start_message_move_task(SourceArn=dead.arn)
    assert finished(dead)["FailureReason"] == "AWS.SimpleQueueService.NonExistentQueue"
    eventually(lambda: dead.counts() == (3, 0, 0))


def test_a_move_task_survives_kill_9(service):
    source, dead = dead_letters(service.first.new_account().sqs(attempts=3), 60)
    dead.sqs.start_message_move_task(SourceArn=dead.arn, MaxNumberOfMessagesPerSecond=15)
    eventually(lambda: source.counts()[0] >= 5)
    for gateway in (service.first, service.second):
        gateway.restart(signal.SIGKILL)
    assert finished(dead, within=40)["Status"] == "COMPLETED"
    assert sorted(int(message["Body"]) for message in source.drain()) == list(range(60)) and dead.counts() == (0, 0, 0)


def test_a_circle_of_dead_letter_queues_still_delivers(sqs):
    first, second = dead_letters(sqs, 1)
    second.set(RedrivePolicy=first.as_dead_letter_queue())
    assert [second.bodies(hide=0) for _ in range(3)] == [["0"]] * 3


def test_a_chain_of_dead_letter_queues_passes_a_message_on(sqs):
    (_, middle), last = dead_letters(sqs, 1), Queue(sqs)
    middle.set(RedrivePolicy=last.as_dead_letter_queue(2))
    assert [middle.bodies(hide=0), middle.bodies(), last.bodies()] == [["0"], [], ["0"]]
