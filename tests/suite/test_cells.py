"""A region on several databases, and a region that is newer than its accounts."""

import pytest

from harness.clients import Queue
from harness.dev import query
from harness.service import REGIONS, new_service
from harness.support import BINARY, eventually, refused, run

REGION = REGIONS[0]


service = pytest.fixture(new_service, scope="module", name="service")


def cell_of(account):
    return account.gateway.cli("account", "show", account.name)["cells"][REGION]


def add_database(service, table, name):
    server = service.databases[REGION]
    server.sql(f"create database {name}")
    with service.config.open("a") as config:
        config.write(f'[{table}]\ndatabase = "{server.url(name)}"\n')
    return server.url(name)


def test_a_cell_is_added_while_gateways_restart_in_turn(service):
    old = service.first.new_account()
    kept = Queue(old.sqs(), "jobs")
    kept.send("old")
    second_cell = add_database(service, f"regions.{REGION}.cells.second", "second")

    service.first.restart()
    early = service.first.new_account()
    assert cell_of(early) == "main", "the second gateway does not know the new cell yet"
    Queue(early.via(service.second).sqs()).send()
    service.second.restart()
    new = [service.second.new_account() for _ in range(4)]
    assert [cell_of(account) for account in new] == ["second", "second", "main", "second"]

    # Both are the first queue of their cell, and so have one number.
    theirs = Queue(new[0].sqs(), "jobs")
    theirs.send("new")
    assert query(second_cell, "select account_id from queue") == [(int(new[0].id),)]
    visitor = theirs.through(old.sqs())
    with refused("AccessDenied"):
        visitor.send()
    theirs.call("add_permission", Label="all", AWSAccountIds=[old.id], Actions=["*"])
    visitor.send("across")
    assert visitor.counts() == (2, 0, 0)
    [message, other] = visitor.receive()
    assert [message["Body"], other["Body"]] == ["new", "across"]
    with refused("ReceiptHandleIsInvalid"):
        kept.delete(message)
    visitor.delete(message)
    visitor.call("purge_queue")
    assert theirs.counts() == (0, 0, 0) and kept.bodies() == ["old"]

    service.first.cli("account", "delete", new[0].name)
    eventually(lambda: query(second_cell, "select from queue") == [])

    listed = service.config.read_text()
    service.config.write_text(listed + "new_accounts = false\n")
    service.first.restart()
    assert cell_of(service.first.new_account()) == "main"
    # A gateway that lacks an account's cell must not show the account as empty.
    service.config.write_text(listed[: listed.index(f"[regions.{REGION}.cells")])
    service.first.restart()
    with refused("ServiceUnavailable", 503):
        new[1].via(service.first).sqs().list_queues()
    service.config.write_text(listed)


def test_a_new_region_takes_the_accounts_of_every_gateway(service):
    before = service.second.new_account()
    add_database(service, "regions.moon-1", "moon")
    service.first.restart()
    meanwhile = service.second.new_account()
    Queue(before.via(service.first).sqs("moon-1")).send()
    eventually(lambda: "moon-1" in service.first.cli("account", "show", meanwhile.name)["cells"])
    Queue(meanwhile.via(service.first).sqs("moon-1", attempts=5)).send()


def test_two_cells_cannot_share_a_database(service):
    env = {
        **service.add_gateway().env,
        "POSTERN_REGIONS_US_EAST_1_CELLS": f'{{ twin = {{ database = "{service.databases[REGION].url()}" }} }}',
    }
    result = run(BINARY, "serve", "--config", service.config, env=env, check=False)
    assert result.returncode == 1 and "already holds region us-east-1, cell main" in result.stderr
