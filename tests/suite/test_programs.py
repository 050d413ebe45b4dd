"""The programs that people run against SQS, unmodified."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from harness.clients import Queue, text_attributes
from harness.support import BINARY, TESTS, TOOLS, eventually, run


def test_the_node_sdks(dev):
    accounts = [
        {"id": each.id, "name": each.name, "key_id": each.key_id, "secret": each.secret}
        for each in (dev.new_account(), dev.new_account())
    ]
    result = run(
        "node",
        "--test",
        "--test-reporter=tap",
        cwd=TESTS / "node",
        env={"ENDPOINT": dev.url, "TOKEN": dev.token, "ACCOUNTS": json.dumps(accounts)},
    )
    assert "# fail 0" in result.stdout and "# pass 0" not in result.stdout


@pytest.mark.parametrize("protocol", ["json", "query"])
def test_the_classic_worker_with_new_and_old_boto3(account, protocol):
    queue = Queue(account.sqs())
    env = {**os.environ, **account.env(), "PYTHONPATH": str(TOOLS / "query-boto3") if protocol == "query" else ""}
    command = [sys.executable, TESTS / "workers/classic.py", account.gateway.url, queue.name]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as worker:
        assert worker.stdout.readline() == f"{protocol}\n"
        time.sleep(1)
        queue.send("hello", MessageAttributes=text_attributes(author="me"))
        assert worker.communicate(timeout=4)[0] == "hello me 1\n"
    assert queue.counts() == (0, 0, 0)


def test_celery_runs_retries_and_recovers_from_a_killed_worker(account, scratch):
    env = {
        **os.environ,
        **account.env(),
        "MARKS": str(scratch),
        "PYTHONPATH": str(TESTS / "workers"),
        "C_FORCE_ROOT": "1",
    }

    @contextmanager
    def worker():
        command = [sys.executable, "-m", "celery", "--app=celery_app", "worker", "--concurrency=1"]
        process = subprocess.Popen(command, env=env, start_new_session=True)
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def wait_for(*marks):
        eventually(lambda: all((scratch / mark).exists() for mark in marks), within=60)

    with worker():
        run(sys.executable, "-c", "from celery_app import *; add.delay(2, 3); flaky.delay()", env=env)
        wait_for("sum-5", "retried-2")
        run(sys.executable, "-c", "from celery_app import *; slow_the_first_time.delay()", env=env)
        wait_for("started")
    assert not (scratch / "finished").exists()
    with worker():
        wait_for("finished")
        eventually(lambda: Queue(account.sqs(), "celery").counts() == (0, 0, 0))


@pytest.mark.alone
def test_the_benchmark_runs_and_its_audit_passes():
    cases = ["one-connection", "query", "mns", "azure", "depth", "snapshot", "blocked+fifo", "neighbour"]
    cases += ["rocketmq", "wake", "watched", "pages", "streams", "topics", "operations", "tls", "two-gateways"]
    result = run(BINARY.with_name("postern-bench"), "--postern", BINARY, "--seconds=0.3", "--scale=0.002", *cases)
    assert all(case in result.stdout for case in cases) and "none was lost" in result.stdout
