"""Access keys and their limits."""

import time

from harness.clients import Account, Queue
from harness.support import error_code, eventually, in_background, in_parallel, refused


def test_a_key_stops_on_every_gateway_within_two_seconds(service):
    account = service.first.new_account()
    key = account.new_key("--description", "worker")
    queue = Queue(key.via(service.second).sqs())
    [_, listed] = service.second.cli("key", "list", "--account", account.name)
    assert listed["description"] == "worker" and listed["last_used_at"] and key.secret not in str(listed)

    waiting = in_background(queue.receive, wait=20)
    time.sleep(0.3)
    service.first.cli("key", "disable", key.key_id, "--account", account.name)
    with refused("InvalidClientTokenId"):
        waiting.result(2)
    for command, code in [("enable", None), ("delete", "InvalidClientTokenId")]:
        service.first.cli("key", command, key.key_id, "--account", account.name)
        eventually(lambda code=code: error_code(queue.send) == code, within=2)
    account.sqs().list_queues()


def test_a_key_expires(service):
    sqs = service.first.new_account().new_key("--expires", "3s").sqs()
    sqs.list_queues()
    eventually(lambda: error_code(sqs.list_queues) == "InvalidClientTokenId", within=4)


def test_a_key_limited_to_actions(service):
    account = service.first.new_account()
    owned = Queue(account.sqs())
    for permission in ("send", "consume", "read", "manage"):
        queue = owned.through(account.new_key("--actions", permission).sqs())
        calls = {
            "send": queue.send,
            "consume": queue.receive,
            "read": queue.attributes,
            "manage": lambda queue=queue: queue.set(DelaySeconds=0),
        }
        assert {name: error_code(call) for name, call in calls.items()} == {
            name: None if name == permission else "AccessDenied" for name in calls
        }
        assert queue.sqs.get_queue_url(QueueName=queue.name)["QueueUrl"] == queue.url


def test_a_key_limited_to_names_and_regions(service):
    account = service.first.new_account()
    key, private = account.new_key("--prefixes", "app-,web-", "--regions", "us-east-1"), Queue(account.sqs(), "private")
    own = Queue(key.sqs(), "app-jobs")
    assert key.sqs().list_queues(MaxResults=1)["QueueUrls"] == key.sqs().list_queues()["QueueUrls"] == [own.url]
    for call in (
        private.through(key.sqs()).send,
        lambda: Queue(key.sqs(), "other"),
        lambda: Queue(key.sqs("eu-west-1"), "app-jobs"),
        key.sqs("eu-west-1").list_queues,
        lambda: own.set(RedrivePolicy=private.as_dead_letter_queue()),
    ):
        assert error_code(call) == "AccessDenied"


def test_a_flood_of_bad_keys_costs_no_query_each(service):
    def transactions():
        return service.databases["control"].sql("select xact_commit from pg_stat_database where datname = 'postgres'")[
            0
        ][0]

    account = service.first.new_account()
    strangers = [Account(service.first, "", "", key_id, "wrong") for key_id in ("UNKNOWN", account.key_id)]
    clients = [stranger.sqs() for stranger in strangers]
    before, started = transactions(), time.monotonic()
    codes = set(in_parallel(lambda n: error_code(clients[n % 2].list_queues), range(1500), threads=48))
    time.sleep(1.5)
    assert codes == {"InvalidClientTokenId", "SignatureDoesNotMatch"}
    assert transactions() - before < 40 * (time.monotonic() - started) + 100


def test_a_limited_key_cannot_redrive_into_other_queues(service):
    account = service.first.new_account()
    dead = Queue(account.sqs(), "dead-letters")
    Queue(account.sqs(), "private", RedrivePolicy=dead.as_dead_letter_queue())
    with refused("AccessDenied", saying="private"):
        account.new_key("--prefixes", "dead-").sqs().start_message_move_task(SourceArn=dead.arn)
