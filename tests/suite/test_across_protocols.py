"""One queue, through every pair of protocols."""

import hashlib
import itertools
import time

import pytest
from mns.message_property import MessagePropertyValue
from mns.mns_exception import MNSServerException
from mns.queue import Message, QueueMeta

from harness.clients import Queue, text_attributes
from harness.protocols import azure, azure_refused, mns, mns_queue, mns_refused
from harness.support import refused


class Views:
    """One queue in all three. Each protocol sends and gives the id, or receives and gives the id, body and count."""

    def __init__(self, account, **attributes):
        self.sqs = Queue(account.sqs(), **attributes)
        self.mns, self.azure = mns_queue(account, self.sqs.name), azure(account).get_queue_client(self.sqs.name)

    def send(self, protocol, body):
        if protocol == "sqs":
            return self.sqs.send(body)["MessageId"]
        return (
            self.mns.send_message(Message(body)).message_id if protocol == "mns" else self.azure.send_message(body).id
        )

    def receive_and_release(self, protocol):
        if protocol == "sqs":
            [message] = self.sqs.receive(hide=0)
            return message["MessageId"], message["Body"], int(message["Attributes"]["ApproximateReceiveCount"])
        if protocol == "mns":
            [message] = self.mns.batch_receive_message_with_str_body(16)
            self.mns.change_message_visibility(message.receipt_handle, 0)
            return message.message_id, message.message_body, message.dequeue_count
        message = self.azure.receive_message()
        self.azure.update_message(message.id, message.pop_receipt, visibility_timeout=0)
        return message.id, message.content or "", message.dequeue_count


@pytest.mark.parametrize(("sender", "receiver"), list(itertools.product(["sqs", "mns", "azure"], repeat=2)))
def test_one_id_one_count_and_one_dead_letter_policy(account, sender, receiver):
    dead, body = Views(account), " <a>&amp;]]> é😀\n\t"
    views = Views(account, RedrivePolicy=dead.sqs.as_dead_letter_queue(2))
    sent = views.send(sender, body)
    assert views.mns.peek_message().message_id == views.azure.peek_messages()[0].id == sent
    assert [views.receive_and_release(protocol) for protocol in (receiver, sender)] == [
        (sent, body, 1),
        (sent, body, 2),
    ]
    assert views.azure.receive_message() is None
    assert dead.receive_and_release(receiver) == (sent, body, 3)


@pytest.mark.parametrize(("sender", "body"), [("sqs", "a\r\nb" + "x" * 900_000), ("azure", "")], ids=["large", "empty"])
def test_a_body_that_only_one_protocol_can_send_reaches_all(account, sender, body):
    views = Views(account)
    views.send(sender, body)
    assert {views.receive_and_release(protocol)[1] for protocol in ("sqs", "mns", "azure")} == {body}


def test_attributes_cross_and_survive_an_update(account):
    views, message = Views(account), Message("a")
    message.add_user_property("flag", MessagePropertyValue("BOOLEAN", "true"))
    views.mns.send_message(message)
    views.azure.update_message(views.azure.receive_message(), content="b", visibility_timeout=0)
    [seen] = views.sqs.drain()
    assert (seen["Body"], seen["MessageAttributes"]) == (
        "b",
        {"flag": {"DataType": "String.Boolean", "StringValue": "true"}},
    )
    views.sqs.send(MessageAttributes={"n": {"DataType": "Number.int", "StringValue": "7"}})
    assert views.mns.peek_message().get_user_properties()["n"].data_type == "NUMBER"


def test_each_protocol_lists_only_the_names_that_it_can_spell(account):
    for name in ("abc", "A-b", "a_b"):
        Queue(account.sqs(), name)
    Queue(account.sqs(), "abc.fifo", FifoQueue=True)
    mns(account).get_queue("a" * 81).create(QueueMeta())
    assert [url.split("/")[-1] for url in account.sqs().list_queues()["QueueUrls"]] == ["A-b", "a_b", "abc", "abc.fifo"]
    assert [url.split("/")[-1] for url in mns(account).list_queue()[0]] == ["A-b", "a" * 81, "abc"]
    assert [queue.name for queue in azure(account).list_queues()] == ["abc"]


def test_sqs_reaches_priorities_and_long_delays(account):
    views = Views(account)
    for body, level in [("last", "16"), ("first", "1")]:
        views.sqs.send(body, MessageAttributes=text_attributes(postern__priority=level))
    views.sqs.send("middle", "a-group")
    views.sqs.send("far off", MessageAttributes=text_attributes(postern__delay_seconds=str(40 * 86400)))
    assert views.mns.peek_message().priority == 1 and views.sqs.counts() == (3, 0, 1)
    assert views.sqs.bodies() == ["first", "middle", "last"]
    for name, value in [
        ("priority", "17"),
        ("priority", "high"),
        ("delay_seconds", str(40 * 86400 + 1)),
        ("priorty", "1"),
    ]:
        with refused("InvalidParameterValue", saying=f"postern.{name}"):
            views.sqs.send(MessageAttributes=text_attributes(**{f"postern.{name}": value}))


def test_a_time_to_live_or_a_long_delay_outlasts_the_queues_retention(dev, account):
    views = Views(account, MessageRetentionPeriod=60)
    views.azure.send_message("own life", time_to_live=-1)
    views.mns.batch_send_message([Message("long delay", 901), Message("short delay", 900)])
    age = "update message set sent_at = sent_at - 902e9, retained_from = retained_from - 902e9, visible_at = visible_at - 902e9"
    dev.sql(f"{age} where store_id = %s", dev.store_of(views.sqs))
    time.sleep(0.1)
    assert views.sqs.bodies() == ["own life", "long delay"]


def test_key_limits_and_queue_policies_hold_in_every_protocol(account):
    views = Views(account, Policy={"Statement": {"Effect": "Deny", "Principal": "*", "Action": "sqs:ReceiveMessage"}})
    reader = account.new_key("--actions", "read")
    for call in (
        views.mns.peek_message,
        views.mns.receive_message,
        lambda: mns_queue(reader, views.sqs.name).send_message(Message("a")),
    ):
        with mns_refused("AccessDenied"):
            call()
    for call in (
        views.azure.peek_messages,
        views.azure.receive_message,
        lambda: azure(reader).delete_queue(views.sqs.name),
    ):
        with azure_refused("AuthorizationPermissionMismatch"):
            call()


def test_a_changed_body_has_its_own_digest(account):
    views = Views(account)
    views.send("sqs", "before")
    message = views.azure.receive_message()
    views.azure.update_message(message.id, message.pop_receipt, content="after", visibility_timeout=0)
    digest = hashlib.md5(b"after").hexdigest()
    assert views.mns.peek_message().message_body_md5 == digest.upper()
    assert [(message["Body"], message["MD5OfBody"]) for message in views.sqs.receive()] == [("after", digest)]


def test_of_two_deletes_of_one_message_the_second_finds_it_gone(account):
    views = Views(account)
    views.sqs.fill(2)
    first, second = (message.receipt_handle for message in views.mns.batch_receive_message(2))
    with pytest.raises(MNSServerException) as refusal:
        views.mns.batch_delete_message([first, second, first])
    assert [(entry["ReceiptHandle"], entry["ErrorCode"]) for entry in refusal.value.sub_errors] == [
        (first, "MessageNotExist")
    ]
    assert views.sqs.counts() == (0, 0, 0)
