"""A Celery application whose tasks leave their marks in a directory."""

import os
import time
from pathlib import Path

from celery import Celery

app = Celery("celery_app", broker=f"sqs://{os.environ['AWS_ENDPOINT_URL'].removeprefix('http://')}")
app.conf.broker_transport_options = {
    "region": "us-east-1",
    "visibility_timeout": 5,
    "wait_time_seconds": 1,
    "polling_interval": 0.1,
}
app.conf.task_acks_late = True
MARKS = Path(os.environ["MARKS"])


@app.task
def add(a, b):
    (MARKS / f"sum-{a + b}").touch()


@app.task(bind=True, default_retry_delay=0.2)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry()
    (MARKS / f"retried-{self.request.retries}").touch()


@app.task
def slow_the_first_time():
    if not (MARKS / "started").exists():
        (MARKS / "started").touch()
        time.sleep(120)
    (MARKS / "finished").touch()
