"""Metrics, the history behind charts, logs, and the files in deploy/monitoring."""

import json
import re

import psycopg
import yaml
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.clients import Queue
from harness.protocols import azure, mns_queue, mns_refused
from harness.streams import Stream
from harness.support import TESTS, error_code, eventually, refused, run

MONITORING = TESTS.parent / "deploy/monitoring"


def scrape(gateway, token=None):
    with gateway.http() as client:
        reply = client.get("/_/metrics", headers={"Authorization": f"Bearer {token or gateway.token}"})
    return [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]


def total(samples, name, **labels):
    return sum(s.value for s in samples if s.name == f"postern_{name}" and labels.items() <= s.labels.items())


def test_an_account_sees_only_its_own_and_a_stranger_nothing(service):
    own, other = service.first.new_account(messages_per_second=2), service.first.new_account()
    queue, foreign = Queue(own.sqs()), Queue(other.sqs())
    foreign.fill(5)
    throttled = [error_code(queue.send) for _ in range(6)].count("RequestThrottled")
    with refused("InvalidParameterValue"):
        queue.receive(most=11)
    azure(own).get_queue_client(queue.name).receive_message()
    with mns_refused("MessageNotExist"):
        mns_queue(own).receive_message()

    token = service.first.cli("token", "create", "--account", own.name)["token"]
    eventually(lambda: total(scrape(service.first, token), "queue_messages", queue=queue.name) == 6 - throttled)
    samples = scrape(service.first, token)
    assert total(samples, "requests_total", protocol="sqs", action="SendMessage") == 6
    assert total(samples, "request_duration_seconds_count", protocol="azure", action="ReceiveMessage") == 1
    assert total(samples, "requests_throttled_total") == throttled > 0
    assert (
        total(samples, "request_errors_total")
        == total(samples, "request_errors_total", protocol="sqs", fault="client")
        == 1
    )
    assert total(samples, "queue_messages", state="in_flight") == 1
    assert other.id not in str(samples) and not any(word in str(samples) for word in ("batch", "database", "cell"))
    eventually(lambda: total(scrape(service.second), "queue_messages", account=other.id, state="ready") == 5)
    with service.first.http() as client:
        assert client.get("/_/metrics").status_code == 401


def test_a_group_shows_its_lag(service):
    account = service.first.new_account()
    stream = Stream(account)
    group = stream.group()
    for body in "abc":
        stream.publish(body)
    group.consume(1)

    def messages(state):
        return total(scrape(service.first), "queue_messages", account=account.id, kind="group", state=state)

    eventually(lambda: (messages("ready"), messages("in_flight")) == (2, 1))
    assert total(scrape(service.first), "requests_total", protocol="rocketmq") >= 4


def test_callers_cannot_add_series(service):
    account = service.first.new_account()
    account.raw_json("Invented0", {})
    before = len(scrape(service.first))
    for n in range(20):
        account.raw_json(f"Invented{n}", {})
    assert "Invented" not in str(scrape(service.first)) and len(scrape(service.first)) < before + 20


def test_the_databases_health(service):
    database = service.databases["eu-west-1"]
    with psycopg.connect(database.url()) as connection:
        connection.execute("select pg_current_xact_id()")
        eventually(lambda: total(scrape(service.first), "database_oldest_snapshot_age_seconds", region="eu-west-1") > 1)
    with database.stopped():
        samples = scrape(service.first)
        assert [total(samples, "cell_up", region=region) for region in ("us-east-1", "eu-west-1")] == [1, 0]
        health = service.first.api("GET", "/health").json()
        assert [cell["database"] is None for cell in health["cells"]] == [True, False] and len(health["gateways"]) >= 2
    for gateway in (service.first, service.second):
        gateway.wait_until_ready()


def test_rules_and_panels_are_valid_and_name_real_metrics(service, scratch):
    account = service.first.new_account(requests_per_second=2)
    queue = Queue(account.sqs())
    [error_code(lambda: queue.receive(most=11)) for _ in range(5)]
    eventually(lambda: queue.name in str(scrape(service.first)))
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    rules = [
        {"record": "panel", "expr": panel["targets"][0]["expr"].replace("$__rate_interval", "5m")} for panel in panels
    ]
    (scratch / "panels.yaml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    files = [MONITORING / "alerts.yaml", scratch / "panels.yaml"]
    run("promtool", "check", "rules", *files)
    named = set(re.findall(r"postern_\w+", "".join(file.read_text() for file in files)))
    assert named <= {sample.name for sample in scrape(service.first)}


def test_charts_add_up_the_work_of_all_gateways(service):
    account = service.first.new_account()
    queue = Queue(account.sqs())
    elsewhere = queue.through(account.via(service.second).sqs())
    queue.fill(30)
    elsewhere.fill(20)
    for end in (queue, elsewhere):
        end.delete(end.receive(hide=600)[0])
    database, path = service.databases["us-east-1"], f"/accounts/{account.name}/queues/{queue.name}/history"
    own = "queue_id = (select id from queue where name = %s)"
    sums = f"select sum(added), sum(received), sum(removed) from sample where {own} group by step"
    eventually(lambda: database.sql(sums, queue.name) == [(50, 20, 2)] * 2)

    # An hour less ten minutes ago, so that every period is whole.
    database.sql(
        f"update sample set at = at - 3000e9::bigint, oldest_at = oldest_at - 3000e9::bigint where {own} and step = 60e9",
        queue.name,
    )
    hour, day = (service.second.api("GET", f"{path}?span={span}").json() for span in ("hour", "day"))
    assert (len(hour), len(day)) == (60, 96) and hour[0]["ready"] == 0
    assert round(sum(point["added_per_second"] for point in hour) * 60) == 50
    for latest in (hour[-1], day[-1]):
        assert (latest["ready"], latest["in_flight"]) == (30, 18)
    assert 3000 <= hour[-1]["oldest_age_seconds"] < 3060


def test_the_log_has_the_request_id_that_the_client_saw_and_no_body(service):
    gateway = service.add_gateway(POSTERN_LOG="postern=debug")
    gateway.start()
    account = gateway.new_account()
    queue = Queue(account.sqs())
    reply = queue.sqs.send_message(QueueUrl=queue.url, MessageBody="confidential")
    gateway.stop()
    log = gateway.log.read_text()
    [line] = [line for line in log.splitlines() if reply["ResponseMetadata"]["RequestId"] in line]
    assert account.id in line and "SendMessage" in line and "confidential" not in log and account.secret not in log
