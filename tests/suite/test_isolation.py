"""Accounts and regions share nothing."""

import json

import pytest
from azure.storage.queue import generate_account_sas
from mns.account import AccountMeta
from mns.queue import Message, QueueMeta

from harness.clients import Queue
from harness.protocols import azure, azure_refused, mns, mns_queue, mns_refused
from harness.service import DOMAIN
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


def public_methods(client, *local):
    return {name for name in vars(type(client)) if not name.startswith("_") and name not in local}


def test_no_mns_operation_reaches_another_accounts_queue(service):
    owner, stranger = service.first.new_account(), service.second.new_account()
    theirs = mns_queue(owner)
    handle = theirs.send_message(Message("a", 600)).receipt_handle
    # The host names the owner, and the key alone decides.
    client = mns(stranger, f"http://{owner.id}.mns.us-east-1.{DOMAIN}:{service.second.plain_port}")
    queue = client.get_queue(theirs.queue_name)
    calls = {
        "get_attributes": [],
        "set_attributes": [QueueMeta()],
        "send_message": [Message("a")],
        "batch_send_message": [[Message("a")]],
        "peek_message": [],
        "batch_peek_message": [2],
        "receive_message": [],
        "batch_receive_message": [2],
        "delete_message": [handle],
        "batch_delete_message": [[handle]],
        "change_message_visibility": [handle, 1],
    }
    operations = {
        name.removesuffix("_with_str_body") for name in public_methods(queue, "set_debug", "set_encoding", "debuginfo")
    }
    assert operations == {*calls, "create", "delete"}
    for name, arguments in calls.items():
        with mns_refused("QueueNotExist"):
            getattr(queue, name)(*arguments)
    queue.delete()
    mns(owner).set_attributes(AccountMeta("private"))
    assert client.list_queue() == ([], "") and client.get_attributes().logging_bucket == ""
    queue.create(QueueMeta())
    with mns_refused("ReceiptHandleError"):
        queue.delete_message(handle)
    assert theirs.get_attributes().delay_messages == 1


def test_every_azure_operation_is_refused_to_another_account(service):
    owner, stranger = service.first.new_account(), service.second.new_account()
    message = azure(owner).create_queue("jobs").send_message("a")
    on_queue = {
        "create_queue": [],
        "delete_queue": [],
        "get_queue_properties": [],
        "set_queue_metadata": [],
        "get_queue_access_policy": [],
        "set_queue_access_policy": [{}],
        "send_message": ["a"],
        "receive_message": [],
        "receive_messages": [],
        "peek_messages": [],
        "update_message": [message],
        "delete_message": [message],
        "clear_messages": [],
    }
    on_service = {
        "list_queues": [],
        "get_service_properties": [],
        "set_service_properties": [None, None, None, []],
        "get_service_stats": [],
        "create_queue": ["more"],
        "delete_queue": ["jobs"],
    }
    sas = generate_account_sas(owner.name, stranger.secret, "sco", "rwdlacup", "2099-01-01")
    for credential in (
        sas,
        *({"account_name": name, "account_key": stranger.secret} for name in (owner.name, stranger.name)),
    ):
        client = azure(owner, credential)
        for target, calls in [(client, on_service), (client.get_queue_client("jobs"), on_queue)]:
            local = ["close", "from_connection_string", "from_queue_url", "get_queue_client", "get_user_delegation_key"]
            assert public_methods(target, *local) == set(calls)
            for name, arguments in calls.items():
                with azure_refused("AuthenticationFailed", 403):
                    list(getattr(target, name)(*arguments))
    assert [seen.id for seen in azure(owner).get_queue_client("jobs").peek_messages(32)] == [message.id]
