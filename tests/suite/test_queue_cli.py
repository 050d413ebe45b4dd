"""`postern queue`, and the admin API under it."""

import codecs
import json
import os
import pty
import subprocess

import pytest

from harness.clients import Queue, text_attributes
from harness.support import BINARY, eventually, run


@pytest.fixture
def cli(account):
    def call(*arguments, check=True, **options):
        env = {**account.gateway.cli_env(), "POSTERN_ACCOUNT": account.name}
        return run(BINARY, "queue", *arguments, env=env, check=check, **options)

    call.json = lambda *arguments: json.loads(call(*arguments, "--json").stdout)
    return call


def test_a_queue_from_creation_to_deletion(cli, account):
    cli("create", "dead")
    made = cli.json("create", "jobs", "--visibility", "2m", "--dead-letter-queue", "dead", "--max-receives", "1")
    queue = Queue(account.sqs(), "jobs")
    assert (made["url"], made["arn"], queue.attributes()["VisibilityTimeout"]) == (queue.url, queue.arn, "120")
    cli("send", "jobs", "2030-01-01T00:00:00.5Z", "--attribute", "colour=red")
    cli("send", "jobs", "--delay", "1h", input="from\x7f stdin\n")
    assert [message["state"] for message in cli.json("peek", "jobs")] == ["ready", "delayed"]
    table = cli("peek", "jobs").stdout
    assert "2030-01-01T00:00:00.5Z" in table and r"from\u{7f} stdin\n" in table

    [message] = cli.json("receive", "jobs", "--visibility", "0")
    assert message["attributes"] == {"colour": {"type": "String", "value": "red"}}
    assert cli.json("receive", "jobs") == []
    [letter] = cli.json("peek", "dead")
    assert (letter["id"], letter["origin"]) == (message["id"], "jobs")
    listed = cli.json("list")["queues"]
    assert [(q["name"], q["ready"], q["delayed"], q["holds_dead_letters"]) for q in listed] == [
        ("dead", 1, 0, True),
        ("jobs", 0, 1, False),
    ]
    cli("redrive", "dead", "--id", letter["id"])
    queue.fill(25)
    while queue.receive(hide=0):
        pass
    assert cli.json("redrive", "dead")["moved"] == 26
    assert len(cli.json("receive", "jobs", "--max", "10", "--delete")) == 10
    lines = cli("watch", "jobs", "--count", "2", "--every", "100ms", "--json").stdout.splitlines()
    assert [json.loads(line)["ready"] for line in lines] == [16, 16]
    cli("purge", "jobs")
    assert queue.counts() == (0, 0, 0) and cli.json("list", "--region", "eu-west-1")["queues"] == []
    cli("delete", "jobs")
    assert "does not exist" in cli("show", "jobs", check=False).stderr


def test_listing_searches_and_pages(cli, account):
    for name in ["Alpha", "beta-ALPHA", "gamma"]:
        Queue(account.sqs(), name)
    assert [queue["name"] for queue in cli.json("list", "--search", "alph")["queues"]] == ["Alpha", "beta-ALPHA"]
    assert cli.json("list", "--limit", "2")["next"] == "beta-ALPHA"
    assert "--all" in cli("list", "--limit", "2").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["create", "a b"], "name: "),
        (["create", "q", "--retention", "1s"], "retention_seconds: it must be from 60"),
        (["create", "q", "--backoff", "1m..1s"], "backoff.longest_seconds"),
        (["create", "q", "--dead-letter-queue", "missing"], "dead_letter.queue: the dead-letter target does not exist"),
        (["create", "q", "--deduplicate-by-content"], "FIFO"),
        (["list", "--region", "moon-1"], "The regions are"),
    ],
)
def test_a_refusal_names_its_cause(cli, arguments, cause):
    result = cli(*arguments, check=False)
    assert result.returncode == 1 and cause in result.stderr


def test_browsing_pages_through_every_state_and_changes_nothing(cli, account):
    queue = Queue(account.sqs())
    queue.fill(1200)
    queue.fill(7, DelaySeconds=900)
    held = {message["MessageId"] for _ in range(3) for message in queue.receive(hide=600)}
    base, seen, after = f"/accounts/{account.name}/queues/{queue.name}/messages", [], ""
    # Messages of one receive share a visible time, and a page may end among them.
    while after is not None:
        page = account.gateway.api("GET", f"{base}?state=in_flight&limit=4{after and '&after=' + after}").json()
        seen, after = seen + [message["id"] for message in page["messages"]], page["next"]
    assert sorted(seen) == sorted(held)
    for state, count in [("ready", 1170), ("delayed", 7)]:
        assert (
            len({message["id"] for message in cli.json("peek", queue.name, "--state", state, "--max", "5000")}) == count
        )
    assert queue.counts() == (1170, 30, 7)
    assert account.gateway.api("GET", f"{base}?after=nonsense").status_code == 400


def test_an_export_imports_as_it_was(cli, account, scratch):
    source, target = Queue(account.sqs()), Queue(account.sqs())
    attributes = {**text_attributes(postern__priority="2"), "raw": {"DataType": "Binary.png", "BinaryValue": b"\0\xff"}}
    source.send('é "quoted"\r\n\u2028', MessageAttributes=attributes)
    source.send("x" * (1 << 20))
    source.send("later", DelaySeconds=900)
    source.fill(1100)
    said = cli("export", source.name, scratch / "all.jsonl").stderr
    assert said == f"Exported {len((scratch / 'all.jsonl').read_bytes().splitlines())} messages.\n"
    assert "cannot create" in cli("export", source.name, scratch / "all.jsonl", check=False).stderr
    assert cli.json("import", target.name, scratch / "all.jsonl") == {"imported": 1103}
    assert target.counts() == source.counts() == (1102, 0, 1)
    [before, after] = [[(m["Body"], m.get("MessageAttributes")) for m in queue.drain()] for queue in (source, target)]
    assert before == after


def test_a_fifo_export_keeps_each_groups_order(cli, account):
    source, target = Queue(account.sqs(), FifoQueue=True), Queue(account.sqs(), FifoQueue=True)
    for n in range(6):
        source.send(str(n), "ab"[n % 2])
    source.receive(1, hide=600)
    exported = cli("export", source.name).stdout
    for _ in range(2):
        cli("import", target.name, input=exported)
    groups = {"a": [], "b": []}
    for message in target.drain():
        groups[message["Attributes"]["MessageGroupId"]].append(message["Body"])
    assert groups == {"a": ["0", "2", "4"], "b": ["1", "3", "5"]}


CLEAN = '{"body": "é one"}\n{"body": "two", "attributes": {"k": "v"}}\n'


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", " \n\n").strip().encode(),
    ],
)
def test_a_file_as_people_save_it(cli, account, scratch, content):
    queue = Queue(account.sqs())
    (scratch / "in").write_bytes(content)
    cli("import", queue.name, scratch / "in")
    assert queue.bodies() == ["é one", "two"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"body": "é"}'.encode("latin-1"), "not UTF-8"),
        (b'{"body": "cut', "one JSON object"),
        (b'{"Body": "x"}', "unknown field `Body`"),
        (b'{"body": {"a": 1}}', "expected a string"),
        (b'{"body": "\\u0000"}', "control character"),
        (b'{"body": "x", "priority": 99}', "priority"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_sent(cli, account, scratch, line, cause):
    queue = Queue(account.sqs())
    (scratch / "in").write_bytes(b'{"body": "fine"}\n' * 700 + line)
    error = cli("import", queue.name, scratch / "in", check=False).stderr
    assert "nothing was sent: line 701" in error and cause in error
    assert queue.counts() == (0, 0, 0)


def test_at_a_terminal_long_work_shows_progress_and_destructive_work_asks(cli, account):
    dead = Queue(account.sqs())
    queue = Queue(account.sqs(), RedrivePolicy=dead.as_dead_letter_queue())
    dead.fill(20)
    env = {**os.environ, **account.gateway.cli_env(), "POSTERN_ACCOUNT": account.name, "TERM": "xterm"}

    def at_terminal(typed, *arguments):
        ours, theirs = pty.openpty()
        os.write(ours, typed)
        subprocess.run([BINARY, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env, timeout=60)
        return os.read(ours, 1 << 16).decode()

    assert "/20 messages" in at_terminal(b"", "queue", "redrive", dead.name, "--to", queue.name, "--rate", "10")
    assert "nothing was changed" in at_terminal(b"no\n", "queue", "purge", queue.name)
    assert "nothing was changed" in at_terminal(b"no\n", "account", "suspend", account.name)
    eventually(lambda: queue.counts() == (20, 0, 0))


def test_completions_are_a_valid_script():
    script = run(BINARY, "completions", "bash").stdout
    assert "--dead-letter-queue" in script
    run("bash", "-n", input=script)
