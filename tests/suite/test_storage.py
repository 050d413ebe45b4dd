"""Queues on a database that is slow, or full of dead rows."""

import psycopg
from botocore.exceptions import ClientError

from harness.clients import Queue
from harness.dev import Dev
from harness.support import eventually, in_background, in_parallel

MINUTE = 60 * 10**9


def add_copies(dev, count, older_by):
    """Of the oldest message, as no gateway has heard of them."""
    dev.sql(
        """insert into message (id, store_id, visible_at, sent_at, retained_from, lease, band, payload)
           select gen_random_uuid(), store_id, visible_at - %s - n, sent_at, retained_from, 0, band, payload
           from (select * from message order by visible_at limit 1) first, generate_series(1, %s) n""",
        *(older_by, count),
    )


def test_counts_skip_the_dead_rows_that_a_snapshot_keeps_and_lose_nothing(scratch):
    with Dev(scratch) as dev, psycopg.connect(dev.database) as snapshot:
        account = dev.new_account()
        queue = Queue(account.sqs())
        queue.send("old")
        snapshot.execute("select pg_current_xact_id()")
        [(old,)] = dev.sql("update message set visible_at = visible_at - %s returning visible_at", MINUTE)
        add_copies(dev, 600_000, MINUTE)
        dev.sql("delete from message where visible_at < %s", old)

        def skips_them():
            dev.sql("update store set sample_due_at = 0")
            return dev.sql("select live_from from store") == [(old,)]

        eventually(skips_them, within=40)
        queue.send("new")
        assert queue.counts() == (2, 0, 0)
        browsed = dev.api("GET", f"/accounts/{account.name}/queues/{queue.name}/messages").json()["messages"]
        assert [message["body"] for message in browsed] == ["old", "new"]

        # As from a commit that hung for minutes.
        add_copies(dev, 1, 5 * MINUTE)
        eventually(lambda: dev.sql("update store set survey_due_at = 0") or queue.counts() == (3, 0, 0), within=40)
        assert sorted(queue.bodies()) == ["new", "old", "old"]


def test_two_batches_on_a_connection_that_breaks_lose_nothing_acknowledged(scratch):
    with Dev(scratch) as dev:
        queue = Queue(dev.new_account().sqs())
        dev.sql("""create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(0.4); return null; end';
                   create trigger slow after insert on message execute function slow()""")

        def send(call):
            bodies = [f"{call}-{n}" for n in range(10)]
            try:
                queue.call("send_message_batch", Entries=[{"Id": body, "MessageBody": body} for body in bodies])
            except ClientError as error:
                assert error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
                return []
            return bodies

        sending = in_background(in_parallel, send, range(200), threads=50)
        eventually(lambda: dev.sql("select count(*) >= 300 from message") == [(True,)])
        eventually(
            lambda: dev.sql("select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'")
        )
        acknowledged = {body for bodies in sending.result() for body in bodies}
        dev.sql("drop trigger slow on message")

        stored = [message["Body"] for message in queue.drain()]
        assert 1000 <= len(acknowledged) < 2000
        assert len(stored) == len(set(stored)) and acknowledged <= set(stored)
