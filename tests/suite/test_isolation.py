"""Accounts and regions share nothing."""

import json

import pytest

from harness.clients import Queue
from harness.support import error_code, refused


def test_one_name_in_two_accounts_and_two_regions(dev, account):
    queues = [Queue(sqs, "jobs") for sqs in (account.sqs(), account.sqs("eu-west-1"), dev.new_account().sqs())]
    for index, queue in enumerate(queues):
        queue.send(str(index))
    received = [queue.receive() for queue in queues]
    assert [[message["Body"] for message in messages] for messages in received] == [["0"], ["1"], ["2"]]
    for other in queues[1:]:
        with refused("ReceiptHandleIsInvalid"):
            other.delete(received[0][0])


def test_a_receipt_is_refused_in_another_region_even_if_the_queues_have_one_number(dev, account):
    number = 10**9
    for region in ("us_east_1", "eu_west_1"):
        dev.sql(f"alter table queue alter id restart with {number}", region=region)
    here, there = Queue(account.sqs(), "jobs"), Queue(account.sqs("eu-west-1"), "jobs")
    here.send()
    with refused("ReceiptHandleIsInvalid"):
        there.delete(here.receive()[0])


@pytest.mark.parametrize("query", [False, True], ids=["json", "query"])
def test_every_sqs_action_is_refused_to_another_account(service, query):
    owner, stranger = service.first.new_account(), service.second.new_account().sqs(query=query)
    queue = Queue(owner.sqs())
    Queue(owner.sqs(), RedrivePolicy=queue.as_dead_letter_queue())
    task = queue.sqs.start_message_move_task(SourceArn=queue.arn)["TaskHandle"]
    queue.send()
    before, receipt = queue.receive(hide=600) and queue.attributes(), {"ReceiptHandle": "x", "VisibilityTimeout": 0}
    url = {"QueueUrl": queue.url}
    calls = {
        "AddPermission": {**url, "Label": "l", "AWSAccountIds": [owner.id], "Actions": ["*"]},
        "CancelMessageMoveTask": {"TaskHandle": task},
        "ChangeMessageVisibility": {**url, **receipt},
        "ChangeMessageVisibilityBatch": {**url, "Entries": [{"Id": "a", **receipt}]},
        "DeleteMessage": {**url, "ReceiptHandle": "x"},
        "DeleteMessageBatch": {**url, "Entries": [{"Id": "a", "ReceiptHandle": "x"}]},
        "DeleteQueue": url,
        "GetQueueAttributes": {**url, "AttributeNames": ["All"]},
        "GetQueueUrl": {"QueueName": queue.name, "QueueOwnerAWSAccountId": owner.id},
        "ListDeadLetterSourceQueues": url,
        "ListMessageMoveTasks": {"SourceArn": queue.arn},
        "ListQueueTags": url,
        "PurgeQueue": url,
        "ReceiveMessage": url,
        "RemovePermission": {**url, "Label": "l"},
        "SendMessage": {**url, "MessageBody": "x"},
        "SendMessageBatch": {**url, "Entries": [{"Id": "a", "MessageBody": "x"}]},
        "SetQueueAttributes": {**url, "Attributes": {"DelaySeconds": "9"}},
        "StartMessageMoveTask": {"SourceArn": queue.arn},
        "TagQueue": {**url, "Tags": {"a": "b"}},
        "UntagQueue": {**url, "TagKeys": ["a"]},
    }
    # These two can name no other account.
    assert {*calls, "CreateQueue", "ListQueues"} == set(stranger.meta.service_model.operation_names)
    methods = {action: getattr(stranger, method) for method, action in stranger.meta.method_to_api_mapping.items()}
    for action, parameters in calls.items():
        missing = json.loads(json.dumps(parameters).replace(queue.name, "missing"))
        for given in (parameters, missing):
            assert error_code(lambda: methods[action](**given)) == "AccessDenied", action  # noqa: B023
    assert "QueueUrls" not in stranger.list_queues()
    own = Queue(stranger, queue.name)
    Queue(stranger, RedrivePolicy=own.as_dead_letter_queue())
    with refused("AccessDenied"):
        stranger.start_message_move_task(SourceArn=own.arn, DestinationArn=queue.arn)
    assert own.url != queue.url and queue.attributes() == before
