"""Streams through RocketMQ's Python SDK."""

import hashlib
import json
import signal
import threading
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from mq_http_sdk.mq_exception import MQExceptionBase

from harness.dev import query
from harness.service import REGIONS, new_service
from harness.streams import Group, Stream, bodies, message, rocketmq, rocketmq_refused
from harness.support import BINARY, eventually, in_background, run, unique

service = pytest.fixture(new_service, scope="module", name="service")


def log_of(dev, stream):
    named = "select store.id from store join queue on queue.id = queue_id where name = %s and discarded_at is null"
    return dev.sql(named, stream.name)[0][0]


def entries(dev, log):
    return [bytes(row[0]) for row in dev.sql("select payload from stream_entry where store_id = %s", log)]


def test_a_message_is_stored_once_and_reaches_every_group_whole(dev, account):
    stream = Stream(account)
    groups, body = [stream.group() for _ in range(3)], "secret <é😀> & ]]>\n"
    sent = stream.publish(body, "paid", KEYS="order-7", colour="red")
    late = stream.group()
    assert sent.message_body_md5 == hashlib.md5(body.encode()).hexdigest().upper()
    for group in groups:
        [got] = group.consume()
        assert (got.message_id, got.message_body, got.message_tag) == (sent.message_id, body, "paid")
        assert (got.get_message_key(), got.get_property("colour"), int(got.consumed_times)) == ("order-7", "red", 1)
        assert abs(int(got.publish_time) / 1000 - time.time()) < 10
        assert int(got.next_consume_time) - int(got.first_consume_time) == pytest.approx(300_000, abs=50)
        assert group.member().consume() == []
        group.acknowledge([got])
    [stored] = entries(dev, log_of(dev, stream))
    assert late.consume() == [] and not any(word in stored for word in (b"secret", b"paid", b"order-7"))


def test_large_and_small_entries_mix_whole(account):
    """A reader takes the main lane or a bulk one, by the size of what it last read."""
    stream = Stream(account)
    group, sizes = stream.group(), [1, 8000, 8200, 33_000, 100_000, 131_000, 132_000, 2**20]
    sent = [str(n % 10) * size for n, size in enumerate(sizes * 2)]
    for most in (1, 16):
        for body in sent:
            stream.publish(body)
        taken = []
        while messages := group.consume(most):
            group.acknowledge(messages)
            taken += bodies(messages)
        assert sorted(taken) == sorted(sent)


def test_members_share_the_work(account):
    stream = Stream(account)
    group, sent = stream.group(), [str(n) for n in range(300)]
    for body in sent:
        stream.publish(body)
    assert group.api("GET")["lag"] == 300
    shares = [each.result() for each in [in_background(group.member().drain) for _ in range(4)]]
    assert sorted(sum(shares, [])) == sorted(sent) and sum(map(bool, shares)) > 1
    assert (group.api("GET")["lag"], stream.api("GET")["messages"]) == (0, 300)


def test_tags_filter_and_a_rare_one_is_found_without_waiting(account):
    stream = Stream(account)
    groups = {tag: stream.group(tag=tag) for tag in ("a", "a || b c", "*", "", "A")}
    for tag in ["a", "", *["x"] * 1100, "b c"]:
        stream.publish(tag or "untagged", tag)
    got = {tag: group.drain() for tag, group in groups.items()}
    assert (got["a"], got["a || b c"], got["A"]) == (["a"], ["a", "b c"], [])
    assert got["*"] == got[""] and len(got[""]) == 1103


def test_a_long_poll_ends_with_a_publish_on_either_gateway(service):
    account = service.first.new_account()
    stream = Stream(account)
    members = [stream.group(tag="a").member(account.via(gateway)) for gateway in (service.first, service.second)]
    polls = [in_background(member.consume, wait=20) for member in members]
    time.sleep(1)
    stream.publish("skipped", "b")
    stream.publish("wanted", "a")
    assert [bodies(poll.result(5)) for poll in polls] == [["wanted"]] * 2


def test_retries_then_dead_letters_which_can_be_sent_again(account):
    stream = Stream(account)
    failing, other = stream.group(retry_seconds=1, max_retries=2), stream.group()
    sent = stream.publish("poison" * 3000, "t")
    attempts = [failing.consume(wait=5)[0] for _ in range(3)]
    assert [(each.message_id, int(each.consumed_times)) for each in attempts] == [
        (sent.message_id, n) for n in (1, 2, 3)
    ]
    assert failing.consume(wait=2) == []
    [dead] = failing.api("GET", "/dead-letters")["messages"]
    assert dead["id"] == sent.message_id and dead["body"].startswith("poison")
    failing.api("POST", f"/dead-letters/{dead['id']}/resend")
    [again] = failing.consume()
    assert (again.message_id, again.message_body, again.message_tag) == (sent.message_id, "poison" * 3000, "t")
    failing.acknowledge([again])
    assert failing.api("GET")["dead_letters"] == 1 and len(other.drain()) == 1


def test_a_handle_is_good_once_for_its_own_group_and_time(account):
    stream = Stream(account)
    brief, other = stream.group(retry_seconds=1), stream.group()
    for body in "ab":
        stream.publish(body)
    expired, (first, second) = brief.consume(), other.consume()
    other.acknowledge([first])
    time.sleep(1.1)
    handles = [first.receipt_handle, "nonsense", expired[1].receipt_handle, second.receipt_handle]
    for consumer, given, codes in [
        (other.consumer, handles, ["MessageNotExist", "ReceiptHandleError", "ReceiptHandleError"]),
        (brief.consumer, handles[2:3], ["MessageNotExist"]),
    ]:
        with pytest.raises(MQExceptionBase) as caught:
            consumer.ack_message(given)
        assert [failure["ErrorCode"] for failure in caught.value.sub_errors] == codes
    assert other.api("GET")["in_flight"] == 0 and brief.drain() == ["a", "b"]


def test_a_key_gives_nothing_new_until_its_batch_is_acknowledged(account):
    stream = Stream(account, "ordered")
    group = stream.group(retry_seconds=2)
    for body in ("a1", "a2", "a3"):
        stream.publish(body, key="a")
    held = group.consume(2)
    stream.publish("b1", key="b")
    assert (bodies(held), held[0].get_sharding_key()) == (["a1", "a2"], "a")
    assert group.member().drain() == ["b1"]
    group.acknowledge(held[:1])
    assert group.consume() == []
    again = group.consume(wait=5)
    assert [(each.message_body, int(each.consumed_times)) for each in again] == [("a2", 2), ("a3", 1)]
    plain = Stream(account).group()
    with rocketmq_refused("InvalidArgument", "keeps no order"):
        plain.consumer.consume_message_orderly()


def test_a_blocked_key_holds_up_no_other_and_its_dead_letter_frees_it(account):
    stream = Stream(account, "ordered")
    group = stream.group(retry_seconds=3, max_retries=0)
    for n in range(450):
        stream.publish(str(n), key="busy")
    stream.publish("other", key="quiet")
    assert bodies(group.consume(1)) == ["0"] and group.drain() == ["other"]
    first = group.consume(1, wait=10)
    group.acknowledge(first)
    assert bodies(first) + group.drain() == [str(n) for n in range(1, 450)]
    [dead] = group.api("GET", "/dead-letters")["messages"]
    group.api("POST", f"/dead-letters/{dead['id']}/resend")
    assert group.drain() == ["0"]


def copy_entry(dev, table, log, times, *varying):
    """Makes a long backlog quickly, from the one entry that the table has."""
    others = ", ".join(["store_id", "published_at", "key", "payload"])
    changed = ", ".join(f"{column} + n" for column in varying)
    dev.sql(
        f"insert into {table} (id, {', '.join(varying)}, {others}) select gen_random_uuid(), {changed}, {others}"
        f" from {table}, generate_series(1, %s) n where store_id = %s",
        times,
        log,
    )


def test_a_group_reads_only_so_far_ahead_of_a_blocked_key(dev, account):
    stream = Stream(account, "ordered")
    group, log = stream.group(), log_of(dev, stream)
    stream.publish()
    copy_entry(dev, "stream_entry", log, 300_000, "at", "number")
    held = group.consume(1)
    taken = "select count(*) from message join stream_position using (store_id) where stream_id = %s"
    eventually(lambda: group.consume(wait=1) == [] and dev.sql(taken, log)[0][0] >= 10_000)
    assert group.consume(wait=3) == []
    before = dev.sql(taken, log)[0][0]
    assert group.consume(wait=2) == [] and dev.sql(taken, log)[0][0] == before < 300_000
    group.acknowledge(held)
    assert len(group.consume()) == 16
    stream.api("DELETE")


def test_one_streams_schedule_does_not_wait_for_anothers(dev, account):
    crowded, quiet = Stream(account), Stream(dev.new_account())
    group, log = quiet.group(), log_of(dev, crowded)
    crowded.publish(due=time.time() + 3600)
    copy_entry(dev, "stream_schedule", log, 100_000, "due_at")
    dev.sql("update stream_schedule set due_at = 1 where store_id = %s", log)
    quiet.publish(due=time.time() + 0.2)
    assert bodies(group.consume(wait=20)) == ["hello"] and crowded.api("GET")["scheduled"] > 0
    crowded.api("DELETE")


def test_a_scheduled_message_comes_within_a_second_of_its_time(account):
    stream = Stream(account, "scheduled")
    group, due = stream.group(), time.time() + 2
    stream.publish("later", due=due)
    stream.publish("far", due=time.time() + 40 * 86400 - 5)
    stream.publish("past", due=1)
    assert (group.drain(), stream.api("GET")["scheduled"]) == (["past"], 2)
    [got] = group.consume(wait=10)
    assert (got.message_body, got.get_start_deliver_time()) == ("later", int(due * 1000))
    assert 0 <= int(got.first_consume_time) - int(due * 1000) < 1000


def test_retention_reclaims_space_and_counts_from_the_scheduled_time(dev, account):
    stream = Stream(account, retention_seconds=10)
    group, log = stream.group(), log_of(dev, stream)
    stream.publish("held")
    stream.publish("unread")
    stream.publish("scheduled", due=time.time() + 11)
    eventually(lambda: entries(dev, log) and stream.api("GET")["scheduled"] == 0 and len(entries(dev, log)) == 1, 30)
    assert group.drain() == ["scheduled"]
    assert (stream.api("GET")["messages"], stream.api("GET")["bytes"]) == (1, len(entries(dev, log)[0]))


def test_raising_retention_keeps_what_a_group_has_yet_to_finish(account):
    stream = Stream(account, retention_seconds=10)
    group, failing = stream.group(retry_seconds=1), stream.group(retry_seconds=1, max_retries=0)
    stream.publish("kept")
    assert group.consume() and failing.consume() and failing.consume(wait=2) == []
    stream.api("PATCH", body={"retention_seconds": 3600})
    time.sleep(13)
    assert group.drain() == [each["body"] for each in failing.api("GET", "/dead-letters")["messages"]] == ["kept"]


def test_a_transaction_commits_rolls_back_or_is_asked_about(account):
    stream = Stream(account, "transactional", check_seconds=1)
    group = stream.group()
    half = {body: stream.publish(body, "t", check_after=2) for body in ("kept", "dropped", "unsure")}
    stream.publish("plain")
    assert (group.drain(), group.undecided(), stream.api("GET")["undecided"]) == (["plain"], [], 3)
    group.decider.commit(half["kept"].receipt_handle)
    group.decider.rollback(half["dropped"].receipt_handle)
    for decide in (group.decider.commit, group.decider.rollback):
        for body in ("kept", "dropped"):
            with pytest.raises(MQExceptionBase) as caught:
                decide(half[body].receipt_handle)
            assert caught.value.sub_errors[0]["ErrorCode"] == "MessageNotExist"
    assert group.drain() == ["kept"]
    checks = [group.undecided(wait=5)[0] for _ in range(2)]
    assert [(each.message_body, int(each.consumed_times)) for each in checks] == [("unsure", 1), ("unsure", 2)]
    with pytest.raises(MQExceptionBase):
        group.decider.commit(half["unsure"].receipt_handle)
    group.decider.commit(checks[1].receipt_handle)
    [got] = group.consume()
    assert (got.message_id, got.message_tag, int(got.consumed_times)) == (half["unsure"].message_id, "t", 1)
    assert group.undecided(wait=2) == [] and stream.api("GET")["messages"] == 3


def test_a_reset_replays_or_skips_for_one_group(account):
    stream = Stream(account)
    group, other = stream.group(), stream.group()

    def reset(*how):
        return account.gateway.cli("stream", "group", "reset", stream.name, group.name, *how, "--account", account.name)

    stream.publish("old")
    middle = datetime.now(UTC)
    stream.publish("new")
    assert group.drain() == ["old", "new"]
    assert reset("--to", middle.isoformat())["lag"] == 1
    held = group.consume()
    reset("--to", (middle - timedelta(days=2)).isoformat())
    with pytest.raises(MQExceptionBase):
        group.acknowledge(held)
    assert (bodies(held), bodies(group.consume(1))) == (["new"], ["old"])
    reset("--skip-backlog")
    stream.publish("next")
    assert (group.drain(), other.drain()) == (["next"], ["old", "new", "next"])
    with pytest.raises(AssertionError, match="within the stream's retention"):
        reset("--to", (middle - timedelta(days=4)).isoformat())


def test_the_commands(account):
    def postern(*words, **options):
        return run(BINARY, "stream", *words, "--account", account.name, env=account.gateway.cli_env(), **options)

    postern("create", "orders", "--type", "ordered", "--retention", "7d")
    postern("group", "create", "orders", "billing", "--retry-after", "5s")
    rocketmq(account).get_producer("default", "orders").publish_message(message())
    assert "ordered" in postern("list").stdout
    assert postern("show", "orders").stdout.splitlines()[-1].split()[:2] == ["billing", "1"]
    shown = account.gateway.cli("stream", "show", "orders", "--account", account.name)
    assert shown["settings"]["retention_seconds"] == 7 * 86400
    assert shown["groups"][0]["settings"] == {"retry_seconds": 5, "max_retries": 288}
    for words in (["create", "orders"], ["create", "n" * 65], ["group", "create", "orders", "g" * 65]):
        assert postern(*words, check=False).returncode == 1
    postern("group", "delete", "orders", "billing", "--yes")
    postern("delete", "orders", "--yes")
    with rocketmq_refused("TopicNotExist"):
        rocketmq(account).get_consumer("", "orders", "billing").consume_message()


def test_limits_and_mistakes_are_named(account):
    stream = Stream(account)
    group, soon = stream.group(), time.time() + 60
    stream.publish("&" * (4 << 20))
    stream.publish("x" * 65536, due=soon, long="v" * 16_000)
    assert group.drain() == ["&" * (4 << 20)]
    for saying, options in [
        ("4194304 bytes", {"body": "x" * ((4 << 20) + 1)}),
        ("65536 bytes", {"body": "x" * 65537, "due": soon}),
        ("65536 bytes", {"body": "x" * 65537, "check_after": 10}),
        ("16384 bytes", {"long": "v" * 16384}),
        ("40 days", {"due": soon + 40 * 86400}),
        ("__TransCheckT", {"check_after": 301}),
    ]:
        with rocketmq_refused("InvalidArgument", saying):
            stream.publish(**options)
    for arguments in [(17, 0), (1, 31)]:
        with rocketmq_refused("InvalidArgument"):
            group.consumer.consume_message(*arguments)
    with rocketmq_refused("TopicNotExist"):
        rocketmq(account).get_producer("", "missing").publish_message(message())
    with pytest.raises(MQExceptionBase, match="(?i)group"):
        Group(stream, "missing", account).consume()
    with pytest.raises(MQExceptionBase, match="no instance"):
        rocketmq(account).get_producer("other", stream.name).publish_message(message())


def test_an_account_has_a_thousand_groups(account):
    stream = Stream(account)
    with account.gateway.http(headers={"Authorization": f"Bearer {account.gateway.token}"}) as client:
        replies = [client.post(f"/_/api{stream.path}/groups", json={"name": f"g{n}"}) for n in range(1001)]
    assert [reply.status_code for reply in replies[:1000]] == [201] * 1000 and "1000" in replies[1000].json()["error"]
    stream.publish()
    assert Group(stream, "g999", account).drain() == ["hello"]


def test_quotas_refuse_new_messages_and_drop_none(dev):
    full, slow = Stream(dev.new_account(max_stored_bytes=100_000)), Stream(dev.new_account(messages_per_second=5))
    group, accepted = full.group(), defaultdict(int)
    for stream in (full, slow):

        def is_refused(stream=stream):
            try:
                stream.publish("x" * 20_000)
            except MQExceptionBase:
                return True
            accepted[stream] += 1

        eventually(is_refused, within=40)
    assert len(group.drain()) == accepted[full] >= 4


def test_deleting_a_stream_or_its_account_leaves_nothing(dev):
    accounts = dev.new_account(), dev.new_account()
    streams = [Stream(account) for account in accounts]
    logs = [log_of(dev, stream) for stream in streams]
    for stream in streams:
        group = stream.group("workers")
        stream.publish()
        stream.publish(due=time.time() + 600)
        assert group.consume()
    streams[0].api("DELETE")
    again = Stream(accounts[0], name=streams[0].name)
    assert again.api("GET", "/groups")["groups"] == [] and again.group("workers").consume() == []
    dev.cli("account", "suspend", accounts[1].name, "--grace", "1s")
    with rocketmq_refused("AccessDenied"):
        streams[1].publish()
    for table in ("stream_entry", "stream_schedule", "stream_log"):
        eventually(lambda: not dev.sql(f"select from {table} where store_id = any(%s)", logs), within=90)  # noqa: B023


def test_a_slow_commit_is_not_skipped_and_a_long_transaction_stalls_no_reader(service):
    account, url = service.first.new_account(), service.databases[REGIONS[0]].url()
    stream = Stream(account)
    group, second = stream.group(), rocketmq(account.via(service.second)).get_producer("", stream.name)
    query(
        url,
        """create function hold() returns trigger language plpgsql as $$ begin
               if octet_length(new.payload) > 5000 then perform pg_sleep(0.7); end if; return null; end $$;
           create trigger hold after insert on stream_entry for each row execute function hold()""",
    )
    with psycopg.connect(url) as unrelated:
        unrelated.execute("create table unrelated as select 1")
        slow = in_background(stream.publish, "s" * 5000)
        time.sleep(0.3)
        quick = in_background(second.publish_message, message("quick"))
        got = []
        eventually(lambda: got.extend(group.drain()) or len(got) == 2)
        unrelated.rollback()
    query(url, "drop function hold cascade")
    assert slow.result() and quick.result() and sorted(got) == ["quick", "s" * 5000]


def test_an_entry_left_over_for_an_older_one_is_announced(service):
    """Or a read that ran meanwhile would move its cursor past the entry, which would then wait for a probe."""
    url, stream = service.databases[REGIONS[0]].url(), Stream(service.first.new_account())
    group = stream.group()
    [stream.publish(body) for body in "ab"]
    assert bodies(group.consume(1)) == ["a"]
    _, last = [stream.publish(body) for body in "cd"]
    with psycopg.connect(url, autocommit=True) as listener, closing(listener.notifies(timeout=10)) as heard:
        listener.execute("listen postern")
        assert bodies(group.consume(2)) == ["b", "c"]
        [(store, ready_at)] = query(url, "select store_id, visible_at from message where id = %s", last.message_id)
        items = (item for each in heard for item in json.loads(each.payload)[1])
        visible = (item["Visible"] for item in items if "Visible" in item)
        assert any(told == store and at <= ready_at for told, _, at, _ in visible)


def test_every_group_sees_every_acknowledged_message_in_order_through_kills(service):
    account = service.first.new_account()
    stream, stop, gateways = Stream(account, "ordered"), threading.Event(), (service.first, service.second)
    groups = [stream.group(retry_seconds=2) for _ in range(3)]
    acknowledged, seen = set(), {group.name: [] for group in groups}

    def keep_trying(step, until):
        while not until():
            try:
                step()
            except (MQExceptionBase, OSError):
                time.sleep(0.05)

    def publish(key):
        producers = [rocketmq(account.via(gateway)).get_producer("", stream.name) for gateway in gateways]
        numbers = iter(range(10**6))

        def step():
            n = next(numbers)
            producers[n % 2].publish_message(message(f"{key} {n}", key=key))
            acknowledged.add(f"{key} {n}")

        keep_trying(step, stop.is_set)

    def consume(member):
        def step():
            if messages := member.consume(wait=1):
                seen[member.name] += bodies(messages)
                member.acknowledge(messages)

        deadline = time.monotonic() + 90
        finished = lambda: all(each.done() for each in publishers) and acknowledged <= set(seen[member.name])  # noqa: E731
        keep_trying(step, lambda: finished() or time.monotonic() > deadline)

    publishers = [in_background(publish, unique()) for _ in range(4)]
    consumers = [in_background(consume, group.member(account.via(each))) for group in groups for each in gateways]
    for gateway in gateways * 2:
        time.sleep(1)
        gateway.restart(signal.SIGKILL)
    stop.set()
    [each.result() for each in publishers + consumers]
    assert len(acknowledged) > 100
    for got in seen.values():
        assert acknowledged <= set(got)
        by_key = defaultdict(list)
        for key, n in (body.split() for body in dict.fromkeys(got) if body in acknowledged):
            by_key[key].append(int(n))
        assert all(numbers == sorted(numbers) for numbers in by_key.values())
