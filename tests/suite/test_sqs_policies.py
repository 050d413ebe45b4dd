"""Queue policies and use across accounts."""

import json

import pytest

from harness.clients import Queue
from harness.support import error_code, refused


@pytest.fixture
def guest(dev):
    return dev.new_account()


def statement(effect, principal="*", action="sqs:*", **more):
    return {"Effect": effect, "Principal": principal, "Action": action, "Resource": "*", **more}


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def test_add_and_remove_permission(queue, account, guest):
    theirs = queue.through(guest.sqs())
    with refused("AccessDenied", 403):
        theirs.send()
    queue.call("add_permission", Label="in", AWSAccountIds=[guest.id], Actions=["SendMessage", "GetQueueUrl"])
    assert json.loads(queue.attributes()["Policy"]) == {
        "Version": "2008-10-17",
        "Id": f"{queue.arn}/SQSDefaultPolicy",
        "Statement": [
            {
                "Sid": "in",
                "Effect": "Allow",
                "Principal": {"AWS": f"arn:aws:iam::{guest.id}:root"},
                "Action": ["SQS:SendMessage", "SQS:GetQueueUrl"],
                "Resource": queue.arn,
            }
        ],
    }
    assert theirs.sqs.get_queue_url(QueueName=queue.name, QueueOwnerAWSAccountId=account.id)["QueueUrl"] == queue.url
    theirs.fill(2)
    with refused("AccessDenied"):
        theirs.receive()
    assert [message["Attributes"]["SenderId"] for message in queue.receive()] == [guest.id] * 2
    for code, label, actions in [
        ("InvalidParameterValue", "in", ["*"]),
        ("InvalidParameterValue", "x", ["DeleteQueue"]),
        ("OverLimit", "x", ["*"] * 8),
    ]:
        with refused(code):
            queue.call("add_permission", Label=label, AWSAccountIds=[guest.id], Actions=actions)
    queue.call("remove_permission", Label="in")
    assert "Policy" not in queue.attributes() and error_code(theirs.send) == "AccessDenied"
    with refused("InvalidParameterValue"):
        queue.call("remove_permission", Label="in")


def test_a_deny_wins_even_over_the_owner_who_can_still_remove_it(queue, guest):
    queue.set(Policy=policy(statement("Allow"), statement("Deny", action="SQS:Send*")))
    theirs = queue.through(guest.sqs())
    assert error_code(queue.send) == error_code(theirs.send) == "AccessDenied" and theirs.receive() == []
    assert (
        error_code(lambda: theirs.call("delete_queue")) == error_code(lambda: theirs.set(Policy="")) == "AccessDenied"
    )
    queue.set(Policy=policy(statement("Deny")))
    assert error_code(queue.attributes) == "AccessDenied"
    queue.set(Policy="")
    queue.send()


def test_conditions_and_principals(account, guest):
    queue = Queue(account.sqs())
    theirs = queue.through(guest.sqs())
    for granted, grant in [
        (True, statement("Allow", {"AWS": [account.id, guest.id]})),
        (True, statement("Allow", {"AWS": f"arn:aws:iam::{guest.id}:user/{guest.key_id}"})),
        (False, statement("Allow", {"AWS": f"arn:aws:iam::{guest.id}:user/other"})),
        (False, statement("Allow", {"Service": "sns.amazonaws.com"})),
        (False, statement("Allow", Resource=queue.arn + "x")),
        (False, {"Effect": "Allow", "Principal": "*", "NotAction": "sqs:SendMessage"}),
        (
            True,
            statement(
                "Allow",
                Condition={
                    "IpAddress": {"aws:SourceIp": "127.0.0.0/8"},
                    "StringEquals": {"AWS:PrincipalAccount": guest.id},
                },
            ),
        ),
        (False, statement("Allow", Condition={"Bool": {"aws:SecureTransport": True}})),
        (False, statement("Allow", Condition={"DateLessThan": {"aws:CurrentTime": "2020-01-01T00:00:00Z"}})),
        (False, statement("Allow", Condition={"ArnEquals": {"aws:SourceArn": "arn:aws:sns:*:*:*"}})),
        (False, statement("Allow", Condition={"StringNotEquals": {"aws:SourceVpce": "vpce-1"}})),
        (False, statement("Allow", Condition={"StringEqualsIfExists": {"aws:PrincipalOrgID": "o-1"}})),
        (False, statement("Allow", Condition={"SomethingNew": {"aws:SourceIp": "127.0.0.1"}})),
    ]:
        queue.set(Policy=policy(grant))
        assert error_code(theirs.send) == (None if granted else "AccessDenied"), grant
    queue.set(
        Policy=policy(statement("Allow"), statement("Deny", Condition={"StringEquals": {"aws:SourceVpce": "vpce-1"}}))
    )
    assert error_code(theirs.send) == "AccessDenied"


def test_a_policy_is_checked_and_reads_back_compact(queue):
    document = {"Statement": statement("Allow"), "Version": "2012-10-17"}
    queue.set(Policy=json.dumps(document, indent=2))
    assert queue.attributes()["Policy"] == json.dumps(document, separators=(",", ":"))
    for bad in (
        "{",
        "[" * 5000,
        policy(statement("Maybe")),
        policy(statement("Allow", Conditions={})),
        policy({"Effect": "Allow"}),
    ):
        with refused("InvalidAttributeValue"):
            queue.set(Policy=bad)
    with refused("OverLimit"):
        queue.set(Policy=policy(*[statement("Allow")] * 21))
