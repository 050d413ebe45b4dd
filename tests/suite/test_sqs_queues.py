"""Queues, their attributes and tags, in both wire formats."""

import time

import pytest

from harness.clients import Queue
from harness.support import eventually, in_background, in_parallel, refused, unique


def test_a_new_queue_has_exactly_the_attributes_of_aws(queue, account):
    assert queue.url == f"{account.gateway.url}/{account.id}/{queue.name}"
    attributes = queue.attributes()
    assert abs(int(attributes.pop("CreatedTimestamp")) - time.time()) < 30
    assert abs(int(attributes.pop("LastModifiedTimestamp")) - time.time()) < 30
    assert attributes == {
        "QueueArn": queue.arn,
        "ApproximateNumberOfMessages": "0",
        "ApproximateNumberOfMessagesNotVisible": "0",
        "ApproximateNumberOfMessagesDelayed": "0",
        "VisibilityTimeout": "30",
        "MaximumMessageSize": "1048576",
        "MessageRetentionPeriod": "345600",
        "DelaySeconds": "0",
        "ReceiveMessageWaitTimeSeconds": "0",
        "SqsManagedSseEnabled": "true",
    }
    assert queue.call("get_queue_attributes") == {} == queue.call("get_queue_attributes", AttributeNames=["Policy"])
    with refused("InvalidAttributeName"):
        queue.call("get_queue_attributes", AttributeNames=["Colour"])


def test_attributes_read_back_as_written_and_are_bounded(queue):
    ranges = {
        "VisibilityTimeout": (0, 43200),
        "DelaySeconds": (0, 900),
        "MaximumMessageSize": (1024, 1048576),
        "MessageRetentionPeriod": (60, 1209600),
        "ReceiveMessageWaitTimeSeconds": (0, 20),
    }
    for name, (least, most) in ranges.items():
        for good in (least, most):
            queue.set(**{name: good})
            assert queue.attributes()[name] == str(good)
        for bad in (least - 1, most + 1, "ten", ""):
            with refused("InvalidAttributeValue", 400):
                queue.set(**{name: bad})
    for name in ("QueueArn", "FifoQueue", "ContentBasedDeduplication", "Colour"):
        with refused("InvalidAttributeName"):
            queue.set(**{name: "false"})


def test_encryption_attributes(queue):
    def encryption():
        return {name: value for name, value in queue.attributes().items() if "Kms" in name or "Sse" in name}

    queue.set(KmsMasterKeyId="alias/any")
    assert encryption() == {
        "KmsMasterKeyId": "alias/any",
        "KmsDataKeyReusePeriodSeconds": "300",
        "SqsManagedSseEnabled": "false",
    }
    with refused("InvalidAttributeName"):
        queue.set(KmsMasterKeyId="alias/any", SqsManagedSseEnabled="true")
    queue.set(KmsMasterKeyId="")
    assert encryption() == {"SqsManagedSseEnabled": "false"}
    queue.set(SqsManagedSseEnabled="True")
    assert encryption() == {"SqsManagedSseEnabled": "true"}


def test_creating_again_compares_only_what_is_supplied(sqs):
    queue = Queue(sqs, DelaySeconds=5, VisibilityTimeout=60)
    assert Queue(sqs, queue.name).url == Queue(sqs, queue.name, DelaySeconds=5).url == queue.url
    with pytest.raises(sqs.exceptions.QueueNameExists):
        Queue(sqs, queue.name, DelaySeconds=6)
    name = unique()
    assert len(set(in_parallel(lambda _: Queue(sqs, name).url, range(16)))) == 1


@pytest.mark.parametrize("name", ["a" * 81, "a b", "a.b", "é", "a\0b", "a/b", "plain.fifo", ""])
def test_bad_names_are_refused(sqs, name):
    with refused("InvalidParameterValue", 400):
        sqs.create_queue(QueueName=name)
    with refused("NonExistentQueue" if name else "MissingParameter"):
        sqs.get_queue_url(QueueName=name)
    assert "QueueUrls" not in sqs.list_queues(QueueNamePrefix=name)


def test_a_queue_is_found_by_name_path_or_any_host(sqs, queue, account):
    assert sqs.get_queue_url(QueueName=queue.name, QueueOwnerAWSAccountId=account.id)["QueueUrl"] == queue.url
    for url in (queue.name, f"https://queue.amazonaws.com/{account.id}/{queue.name}/"):
        sqs.send_message(QueueUrl=url, MessageBody="x")
    assert queue.bodies() == ["x", "x"]
    with pytest.raises(sqs.exceptions.QueueDoesNotExist):
        sqs.get_queue_url(QueueName=queue.name.upper())


def test_listing_pages_in_order_of_name(sqs):
    assert "QueueUrls" not in sqs.list_queues()
    urls = [Queue(sqs, name).url for name in ["A", "a-1", "a_1", "a_2", "ab", "b"]]
    pages = [page["QueueUrls"] for page in sqs.get_paginator("list_queues").paginate(PaginationConfig={"PageSize": 2})]
    assert pages == [urls[0:2], urls[2:4], urls[4:6]]
    assert sqs.list_queues(QueueNamePrefix="a_")["QueueUrls"] == urls[2:4]
    for bad in ({"MaxResults": 0}, {"MaxResults": 1001}, {"NextToken": "?"}):
        with refused("InvalidParameterValue"):
            sqs.list_queues(**bad)


def test_tags_merge_and_are_bounded(sqs):
    queue = Queue(sqs)
    assert queue.call("list_queue_tags") == {}
    queue.call("tag_queue", Tags={"team": "a", "empty": ""})
    in_parallel(lambda n: queue.call("tag_queue", Tags={f"t{n}": "x"}), range(12))
    queue.call("tag_queue", Tags={"team": "b"})
    queue.call("untag_queue", TagKeys=["t0", "unknown"])
    assert queue.call("list_queue_tags")["Tags"] == {"team": "b", "empty": "", **{f"t{n}": "x" for n in range(1, 12)}}
    for tags in ({"aws:x": "y"}, {"a": "\0"}, {"k" * 129: ""}, {str(n): "" for n in range(50)}):
        with refused("InvalidParameterValue"):
            queue.call("tag_queue", Tags=tags)
    url = sqs.create_queue(QueueName=unique(), tags={"made": "with it"})["QueueUrl"]
    assert sqs.list_queue_tags(QueueUrl=url)["Tags"] == {"made": "with it"}


def test_deleting_ends_long_polls_and_blocks_the_name(sqs, queue):
    waiting = in_background(queue.receive, wait=20)
    time.sleep(0.3)
    queue.call("delete_queue")
    for call in (
        lambda: waiting.result(3),
        queue.send,
        lambda: queue.call("delete_queue"),
        lambda: queue.delete({"ReceiptHandle": "x"}),
    ):
        with refused("NonExistentQueue", 400):
            call()
    with pytest.raises(sqs.exceptions.QueueDeletedRecently):
        Queue(sqs, queue.name)


def test_purge_is_immediate_and_reclaimed_in_the_background(dev, queue):
    queue.fill(30)
    queue.send(DelaySeconds=60)
    [held], store = queue.receive(1), dev.store_of(queue)
    queue.call("purge_queue")
    assert queue.counts() == (0, 0, 0)
    queue.delete(held)
    with refused("PurgeQueueInProgress", 403):
        queue.call("purge_queue")
    queue.send("after")
    assert queue.bodies() == ["after"]
    eventually(lambda: dev.sql("select count(*) from message where store_id = %s", store) == [(0,)])


def test_expired_messages_vanish_at_once_and_for_good(dev, queue):
    queue.fill(3)
    [held], store = queue.receive(1), dev.store_of(queue)
    dev.sql("update message set retained_from = retained_from - 100e9 where store_id = %s", store)
    queue.send("fresh")
    assert queue.counts() == (3, 1, 0)
    queue.set(MessageRetentionPeriod=60)
    queue.set(MessageRetentionPeriod=600)
    assert queue.counts() == (1, 0, 0) and queue.bodies() == ["fresh"]
    queue.delete(held)
    eventually(lambda: dev.sql("select count(*) from message where store_id = %s", store) == [(1,)])


def test_large_messages_are_reclaimed_over_several_steps(dev, account):
    queue = Queue(account.sqs(), SqsManagedSseEnabled=False)
    queue.send("x" * 2**20)
    store = dev.store_of(queue)
    dev.sql(
        """insert into message (id, store_id, band, visible_at, sent_at, retained_from, lease, payload)
           select gen_random_uuid(), store_id, band, visible_at - n, sent_at, retained_from, 0, payload || ''
           from message, generate_series(1, 80) n where store_id = %s""",
        store,
    )
    queue.call("purge_queue")
    eventually(lambda: dev.sql("select count(*) from message where store_id = %s", store) == [(0,)])
