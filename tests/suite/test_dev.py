"""`postern dev`, from a first start to recovery."""

import os
import shutil
import signal
import socket
import threading
import time

import psycopg
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from harness.clients import Queue
from harness.dev import Dev
from harness.support import BINARY, IS_ROOT, eventually, free_port, in_background, run, unique


def test_env_file_is_private_and_complete(dev):
    assert (dev.directory / "env").stat().st_mode & 0o777 == 0o600
    assert set(dev.env) >= set(
        """AWS_ENDPOINT_URL AWS_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AZURE_STORAGE_CONNECTION_STRING MNS_ENDPOINT
        MQ_ENDPOINT ALIBABA_CLOUD_ACCESS_KEY_ID ALIBABA_CLOUD_ACCESS_KEY_SECRET POSTERN_URL POSTERN_TOKEN POSTERN_ACCOUNT
        POSTERN_DATABASE_URL""".split()
    )
    assert set(dev.cli("account", "quota", "dev").values()) == {None}
    with dev.http() as client:
        assert client.get("/_/health").status_code == 200
        assert client.get("/_/ready").json() == {
            "status": "ready",
            "regions": {"us-east-1": "ready", "eu-west-1": "ready"},
        }


def test_database_is_durable_and_closed_to_other_users(dev):
    assert dev.sql("select current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]
    assert dev.sql("select count(*) from pg_class where relpersistence = 'u'") == [(0,)]
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(dev.database, password="guess")
    assert all(path.stat().st_mode & 0o077 == 0 for path in dev.directory.iterdir())


def test_accounts_are_created_and_listed(dev):
    name = unique("acct")
    made = dev.cli("account", "create", name)
    assert set(made) == {"id", "name", "access_key_id", "secret_access_key"}
    assert {"dev", name} <= {account["name"] for account in dev.cli("account", "list")}
    assert made["id"] in run(BINARY, "account", "list", env=dev.env).stdout
    for arguments, env, cause in [
        (["create", name], {}, "already exists"),
        (["create", "No"], {}, "3 to 24"),
        (["list"], {"POSTERN_TOKEN": "wrong"}, "token is refused"),
        (["list"], {"POSTERN_URL": f"http://127.0.0.1:{free_port()}"}, "cannot reach"),
    ]:
        result = run(BINARY, "account", *arguments, env={**dev.env, **env}, check=False)
        assert result.returncode == 1 and cause in result.stderr


def test_each_obstacle_gets_one_sentence(dev, scratch):
    free = f"127.0.0.1:{free_port()}"
    for arguments, env, advice in [
        (["--data-dir", dev.directory, "--listen", free], {}, "choose another --data-dir"),
        (["--data-dir", scratch, "--listen", dev.url.removeprefix("http://")], {}, "another port"),
        (["--data-dir", scratch, "--listen", "0.0.0.0:0"], {}, "--allow-plain-http"),
        (
            ["--data-dir", scratch, "--listen", free],
            {"POSTERN_POSTGRES_BIN": str(scratch)},
            "apt-get install postgresql",
        ),
    ]:
        result = run(BINARY, "dev", *arguments, env=env, check=False)
        assert result.returncode == 1 and advice in result.stderr and result.stderr.count("\n") == 1
    assert (dev.directory / "env").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_stops_cleanly_and_keeps_keys_and_messages(scratch, how):
    with Dev(scratch) as dev:
        account, port = dev.account(), int((scratch / "postgres.port").read_text())
        queue = Queue(account.sqs())
        queue.send("kept")
        waiting = in_background(Queue(account.sqs()).receive, wait=20)
        time.sleep(0.5)
        assert dev.stop(how) == 0
        assert waiting.result(1) == []
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
        dev.start()
        assert dev.account() == account and queue.bodies() == ["kept"]


def test_an_ordinary_user_runs_it_outside_the_checkout_with_no_options(scratch):
    binary = shutil.copy(BINARY, scratch)
    as_user = {"user": 65534, "group": 65534, "extra_groups": []} if IS_ROOT else {}
    if IS_ROOT:
        os.chown(scratch, 65534, 65534)
    env = {name: value for name, value in os.environ.items() if name != "XDG_DATA_HOME"} | {"HOME": str(scratch)}
    with Dev(scratch / ".local/share/postern", binary, [], cwd=scratch, env=env, **as_user) as dev:
        queue = Queue(dev.account().sqs())
        queue.send("mine")
        assert queue.bodies() == ["mine"]


@pytest.mark.parametrize("victims", ["gateway", "database", "both"])
def test_no_acknowledged_send_is_lost_to_kill_9(scratch, victims):
    with Dev(scratch) as dev:
        queue, acknowledged, done = Queue(dev.account().sqs()), [], threading.Event()

        def produce():
            deadline = time.monotonic() + 90
            while not done.is_set() and time.monotonic() < deadline:
                try:
                    acknowledged.append(queue.send()["MessageId"])
                except BotoCoreError:
                    time.sleep(0.05)
                except ClientError as error:
                    assert error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
                    time.sleep(0.05)

        producers = [in_background(produce) for _ in range(6)]
        eventually(lambda: len(acknowledged) > 100)
        if victims != "database":
            dev.stop(signal.SIGKILL)
        if victims != "gateway":
            dev.kill_postgres()
        if victims != "database":
            dev.start()
        before = len(acknowledged)
        eventually(lambda: len(acknowledged) > before + 100, within=60)
        done.set()
        for producer in producers:
            producer.result()
        received = [message["MessageId"] for message in queue.drain()]
        assert set(acknowledged) <= set(received) and len(set(received)) == len(received)


def test_a_hangup_does_not_end_a_gateway_that_has_no_certificates(scratch):
    with Dev(scratch) as server:
        Queue(server.account().sqs())
        server.process.send_signal(signal.SIGHUP)
        Queue(server.account().sqs()).send()


def test_the_space_of_a_few_large_messages_is_freed(scratch):
    with Dev(scratch) as dev:
        queue = Queue(dev.new_account().sqs())
        for _ in range(80):
            queue.send("x" * 2**20)
        assert len(queue.drain()) == 80
        eventually(lambda: dev.sql("select vacuum_count from pg_stat_user_tables where relname = 'message'")[0][0])


def test_counts_of_deep_queues(scratch):
    with Dev(scratch) as dev:
        account = dev.new_account()
        queue = Queue(account.sqs())
        queue.send()
        store = dev.store_of(queue)

        def add_copies(count, delay_seconds):
            dev.sql(
                """with copies as (
                       insert into message (id, store_id, visible_at, sent_at, retained_from, lease, band, payload)
                       select gen_random_uuid(), store_id, visible_at + n + %s::bigint * 1000000000, sent_at,
                              retained_from, 0, band, payload
                       from (select * from message order by visible_at limit 1) first, generate_series(1, %s) n)
                   update store set messages = messages + %s, touched_at = 9e18 where id = %s returning id""",
                *(delay_seconds, count, count, store),
            )

        add_copies(4999, 0)
        add_copies(120_000, 900)
        assert queue.counts()[0] == 5000, "the totals do not stand in for a few ready messages among many hidden ones"
        dev.sql("update message set visible_at = sent_at where visible_at > sent_at + 8e11 returning 1")
        eventually(lambda: queue.counts() == (125_000, 0, 0))
        [listed] = dev.api("GET", f"/accounts/{account.name}/queues").json()["queues"]
        assert listed["ready"] == 125_000
