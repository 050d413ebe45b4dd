"""Suspending, resuming, cleaning up and deleting accounts."""

import os
import pty
import signal
import subprocess
import time

from harness.clients import Queue
from harness.service import REGIONS
from harness.support import BINARY, error_code, eventually, in_background, in_parallel, refused


def stocked(service):
    account = service.first.new_account()
    queues = [Queue(account.via(service.second).sqs(region), "jobs") for region in REGIONS]
    for queue in queues:
        queue.fill(30)
    return account, queues


def cleaned_regions(service, account):
    return {
        entry["region"] for entry in service.first.cli("account", "show", account.id)["cleanup"] if entry["finished_at"]
    }


def stored(service, account, region):
    count = "select count(*) from message where store_id in (select id from store where account_id = %s)"
    return service.databases[region].sql(count, int(account.id))[0][0]


def test_suspension_holds_everywhere_within_two_seconds_and_resume_brings_all_back(service):
    (account, queues), guest = stocked(service), service.first.new_account()
    idle = Queue(queues[0].sqs)
    idle.call("add_permission", Label="all", AWSAccountIds=[guest.id], Actions=["*"])
    waiting = [in_background(queue.receive, wait=20) for queue in (idle, idle.through(guest.sqs()))]
    time.sleep(0.5)
    assert service.first.cli("account", "suspend", account.name)["state"] == "suspended"
    for waiter in waiting:
        with refused("AccessDenied", 403, saying="suspended"):
            waiter.result(2)
    assert {error_code(queue.send) for queue in [*queues, idle.through(guest.sqs())]} == {"AccessDenied"}
    service.first.cli("account", "resume", account.name)
    eventually(lambda: error_code(idle.send) is None, within=2)
    assert [queue.counts() for queue in queues] == [(30, 0, 0)] * 2


def test_cleanup_outlasts_a_restart_and_a_dead_region_and_spares_what_is_new(service):
    (account, _), (bystander, _) = stocked(service), stocked(service)
    with service.databases["eu-west-1"].stopped():
        service.first.cli("account", "suspend", account.name, "--grace", "1s")
        eventually(lambda: cleaned_regions(service, account) == {"us-east-1"})
        assert (
            service.first.cli("account", "show", account.name)["state"] == "wiped"
            and stored(service, account, "us-east-1") == 0
        )
        # Holds the region's cleanup back until the account has made something new there.
        service.databases["control"].sql(
            "update cleanup set finished_at = now() where account_id = %s", int(account.id)
        )
        for gateway in (service.first, service.second):
            gateway.restart(signal.SIGKILL)
        service.first.cli("account", "resume", account.name)
    for gateway in (service.first, service.second):
        gateway.wait_until_ready()
    assert not any("QueueUrls" in account.sqs(region).list_queues() for region in REGIONS)
    fresh = Queue(account.sqs("eu-west-1"), "jobs")
    fresh.send("new")
    assert stored(service, account, "eu-west-1") == 31
    service.databases["control"].sql("update cleanup set finished_at = null where account_id = %s", int(account.id))
    eventually(lambda: cleaned_regions(service, account) == set(REGIONS))
    assert stored(service, account, "eu-west-1") == 1 and fresh.bodies() == ["new"]
    assert [stored(service, bystander, region) for region in REGIONS] == [30, 30]


def test_resume_racing_the_end_of_grace_gives_all_or_nothing(service):
    def race(delay):
        account, _ = stocked(service)
        service.first.api("POST", f"/accounts/{account.name}/suspend", {"grace_seconds": 0})
        time.sleep(delay)
        resumed = service.second.api("POST", f"/accounts/{account.name}/resume").json()
        time.sleep(3)
        assert service.first.cli("account", "show", account.name)["state"] == "active"
        expected = [0, 0] if resumed["cleanup"] else [30, 30]
        eventually(lambda: [stored(service, account, region) for region in REGIONS] == expected)
        return bool(resumed["cleanup"])

    assert True in in_parallel(race, [0, 0, 0.1, 0.2, 0.4, 0.6, 2.5])


def test_delete_asks_at_a_terminal_and_removes_everything(service):
    account, queues = stocked(service)

    def delete(answer):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        command = [BINARY, "account", "delete", account.name]
        return subprocess.run(
            command, stdin=terminal, capture_output=True, env=service.first.cli_env(), timeout=30
        ).returncode

    assert delete("y") == 1 and queues[0].counts() == (30, 0, 0)
    assert delete(account.name) == 0
    eventually(lambda: error_code(queues[0].send) == "InvalidClientTokenId", within=2)
    eventually(lambda: cleaned_regions(service, account) == set(REGIONS))
    assert [stored(service, account, region) for region in REGIONS] == [0, 0]
    assert service.first.cli("account", "create", account.name)["id"] != account.id
