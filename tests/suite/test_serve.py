"""`postern serve`: configuration, TLS, regions, and databases that fail."""

import json
import signal
import socket
import ssl
import time

import httpx
import pytest

from harness.certificates import Authority
from harness.clients import Queue, text_attributes
from harness.postgres import Postgres
from harness.service import DOMAIN, Service
from harness.support import BINARY, error_code, eventually, in_background, refused, run


def check(config, **env):
    return run(BINARY, "config", "check", "--config", config, "--json", env=env, check=False)


def test_the_starter_configuration_is_valid_private_and_never_overwritten(scratch):
    config = scratch / "postern.toml"
    run(BINARY, "config", "init", cwd=scratch)
    assert json.loads(check(config).stdout)["regions"] == ["us-east-1"]
    assert {path.stat().st_mode & 0o777 for path in scratch.iterdir()} == {0o600}
    assert "already exists" in run(BINARY, "config", "init", cwd=scratch, check=False).stderr
    clean = check(config).stdout
    for path in scratch.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert check(config).stdout == clean
    config.write_text(config.read_text().replace("address = ", "address\u00a0= "))
    assert "no-break space" in check(config).stderr


def test_the_check_names_every_bad_line(scratch):
    config = scratch / "postern.toml"
    lines = [
        ('control_database = "mysql://u:hunter2@h/d"', "postgres://"),
        ('master_key = "hunter2"', "32 bytes"),
        ('domian = "example.com"', "not known"),
        ('default_region = "moon-1"', "not one of the regions"),
        ('trusted_proxies = ["10.0.0.0/8", "ten"]', "not an address"),
        ("[regions.Bad_Name]", "lower-case"),
        ('database = { file = "absent" }', "cannot read"),
        ("[[listeners]]", "allow_plain_http"),
        ('address = "0.0.0.0:80"', None),
        ("[default_quotas]", None),
        ("max_queues = -1", "whole number"),
    ]
    config.write_text("\n".join(line for line, _ in lines))
    result = check(config, POSTERN_PUBLIC_URL="example.com")
    reported = result.stderr.splitlines()[1:]
    expected = [(f"{config}:{n}:", cause) for n, (_, cause) in enumerate(lines, 1) if cause] + [
        ("POSTERN_PUBLIC_URL:", "not a URL")
    ]
    assert result.returncode == 1 and "hunter2" not in result.stderr and len(reported) == len(expected), result.stderr
    assert all(
        line.startswith(place) and cause in line for line, (place, cause) in zip(reported, expected, strict=True)
    ), result.stderr


def test_the_environment_alone_is_enough(scratch):
    run(BINARY, "master-key", "create", scratch / "key")
    (scratch / "url").write_text("postgres://u@db.example.com/eu\n")
    env = {
        "POSTERN_CONTROL_DATABASE": "postgres://u@db.example.com/c",
        "POSTERN_MASTER_KEY_FILE": "key",
        "POSTERN_REGIONS": "{eu-1 = {}}",
        "POSTERN_REGIONS_EU_1_DATABASE_FILE": "url",
        "POSTERN_LISTENERS": '[{address = "0.0.0.0:80", allow_plain_http = true}]',
        "POSTERN_TRUSTED_PROXIES": "10.0.0.0/8, 192.168.0.1",
    }
    assert json.loads(run(BINARY, "config", "check", "--json", env=env, cwd=scratch).stdout)["default_region"] == "eu-1"


def test_the_host_or_the_listener_picks_the_region(service):
    account, gateway = service.first.new_account(), service.first
    by_host, by_listener = f"https://sqs.eu-west-1.{DOMAIN}:{gateway.port}", f"https://127.0.0.1:{gateway.pinned_port}"
    for url in (by_host, by_listener):
        queue = Queue(account.sqs("eu-west-1", url=url))
        assert queue.url.startswith(url) and queue.attributes()["QueueArn"].startswith("arn:aws:sqs:eu-west-1:")
        with refused("SignatureDoesNotMatch", saying="this endpoint serves 'eu-west-1'"):
            account.sqs("us-east-1", url=url).list_queues()
    assert (
        len(account.sqs("eu-west-1").list_queues()["QueueUrls"]) == 2 and "QueueUrls" not in account.sqs().list_queues()
    )
    with refused("SignatureDoesNotMatch", saying="us-east-1, eu-west-1"):
        account.sqs("moon-1", url=f"https://sqs.moon-1.{DOMAIN}:{gateway.port}").list_queues()


def test_http2(service):
    account = service.first.new_account()
    with service.first.http(http2=True) as client:
        reply = client.post("/", content=b"{}", headers=account.sign_json("ListQueues", b"{}"))
    assert (reply.http_version, reply.status_code) == ("HTTP/2", 200)


def test_certificates_are_reloaded_and_a_broken_one_is_ignored(service):
    def served():
        context = ssl.create_default_context(cafile=service.authority.file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with socket.create_connection(("127.0.0.1", service.first.port)) as plain:
            return context.wrap_socket(plain, server_hostname=f"sqs.eu-west-1.{DOMAIN}").getpeercert()["serialNumber"]

    before = served()
    (service.directory / "europe.pem").write_text("half written")
    service.first.process.send_signal(signal.SIGHUP)
    eventually(lambda: "keeping the old certificate" in service.first.log.read_text())
    assert served() == before
    service.authority.issue(service.directory / "europe", f"*.eu-west-1.{DOMAIN}")
    eventually(lambda: served() != before)


def test_forwarded_headers_count_only_from_a_trusted_proxy_and_the_public_url_wins(service):
    account, body = service.first.new_account(), b'{"QueueName": "q"}'
    for env, start in [
        ({}, "http://127.0.0.1"),
        ({"POSTERN_TRUSTED_PROXIES": "127.0.0.1"}, "https://127.0.0.1"),
        ({"POSTERN_PUBLIC_URL": "https://sqs.{region}.example.com/"}, "https://sqs.us-east-1.example.com/"),
    ]:
        gateway = service.add_gateway(**env)
        gateway.start()
        gateway.url = gateway.plain_url
        headers = {**account.via(gateway).sign_json("CreateQueue", body), "X-Forwarded-Proto": "https"}
        assert httpx.post(gateway.url, content=body, headers=headers, verify=False).json()["QueueUrl"].startswith(start)
        gateway.stop()


def test_sigterm_answers_long_polls_and_finishes_accepted_writes(service):
    gateway, database = service.add_gateway(), service.databases["us-east-1"]
    gateway.start()
    account = gateway.new_account()
    queue, idle = Queue(account.sqs()), Queue(account.sqs())
    waiting = in_background(idle.receive, wait=20)
    time.sleep(0.5)
    hold = in_background(database.sql, "begin; lock message in share mode; select pg_sleep(0.9); commit")
    eventually(lambda: database.sql("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))
    sending = in_background(queue.send)
    eventually(lambda: database.sql("select 1 from pg_stat_activity where wait_event = 'relation'") != [])
    assert gateway.stop() == 0 and waiting.result(0.5) == []
    hold.result()
    assert [message["MessageId"] for message in queue.through(account.via(service.first).sqs()).receive()] == [
        sending.result()["MessageId"]
    ]


def test_a_region_that_is_down_affects_no_other_even_at_start(service):
    account, late = service.first.new_account(), service.add_gateway()
    near, far = Queue(account.sqs()), Queue(account.sqs("eu-west-1"))
    far.send("kept")
    with service.databases["eu-west-1"].stopped():
        late.start()
        for gateway in (service.first, late):
            broken = far.through(account.via(gateway).sqs("eu-west-1"))
            assert {error_code(call) for call in (broken.send, broken.receive, broken.attributes)} <= {
                "ServiceUnavailable",
                "InternalFailure",
            }
            near.through(account.via(gateway).sqs()).send()
        with late.http() as client:
            assert client.get("/_/ready").json() == {
                "status": "ready",
                "regions": {"us-east-1": "ready", "eu-west-1": "unavailable"},
            }
    for gateway in (service.first, service.second, late):
        gateway.wait_until_ready()
    assert far.through(account.via(late).sqs("eu-west-1", attempts=3)).bodies() == ["kept"]
    late.stop()


def test_known_keys_work_while_the_control_database_is_down(service):
    account = service.first.new_account()
    sqs = account.via(service.second).sqs()
    sqs.list_queues()
    with service.databases["control"].stopped():
        time.sleep(1)
        queue = Queue(sqs)
        queue.send()
        assert queue.bodies() == ["hello"] and service.first.api("GET", "/accounts").status_code == 503
    eventually(lambda: sum(row["messages_sent"] for row in service.second.cli("usage", "--account", account.name)) == 1)


def test_an_unheard_of_account_is_not_taken_for_missing_while_the_control_database_is_down(service):
    sqs, gone = service.first.new_account().sqs(), service.first.new_account()
    service.first.cli("account", "delete", gone.name)
    url = f"{service.first.url}/000000000007/jobs"
    with service.databases["control"].stopped():
        with refused("ServiceUnavailable", 503):
            sqs.send_message(QueueUrl=url, MessageBody="later")
        with refused("AccessDenied"):
            sqs.send_message(QueueUrl=f"{service.first.url}/{gone.id}/jobs", MessageBody="never")
    eventually(lambda: error_code(lambda: sqs.send_message(QueueUrl=url, MessageBody="never")) == "AccessDenied")


def test_a_start_is_refused_for_an_unsafe_or_unverified_database(service, scratch):
    control, other_ca = service.databases["control"], Authority(scratch)
    careless = Postgres(scratch / "careless", service.authority, "fsync=off")
    try:
        for env, cause in [
            ({"POSTERN_CONTROL_DATABASE": control.url(host="localhost")}, "not valid for name"),
            (
                {"POSTERN_CONTROL_DATABASE": control.url().replace(str(control.ca_file), str(other_ca.file))},
                "UnknownIssuer",
            ),
            ({"POSTERN_REGIONS_EU_WEST_1_DATABASE": careless.url()}, "fsync off"),
            (
                {"POSTERN_REGIONS_EU_WEST_1_DATABASE": service.databases["us-east-1"].url()},
                "already holds region us-east-1",
            ),
            ({"POSTERN_MASTER_KEY": "A" * 43 + "="}, "master key is wrong"),
        ]:
            gateway = service.add_gateway(**env)
            gateway.launch()
            assert gateway.process.wait(30) == 1 and cause in gateway.log.read_text()
    finally:
        careless.stop()
    gateway = service.add_gateway(POSTERN_CONTROL_DATABASE=control.url(host="localhost", mode="verify-ca"))
    gateway.start()
    gateway.stop()


def test_commits_are_synchronous_even_where_the_server_says_otherwise(service):
    database = service.databases["eu-west-1"]
    database.sql(
        """create table commit_mode (mode text);
           create function note_mode() returns trigger language plpgsql as
               $$ begin insert into public.commit_mode values (current_setting('synchronous_commit')); return null; end $$;
           create constraint trigger note after insert on message initially deferred for each row execute function note_mode();
           create constraint trigger note after insert on queue initially deferred for each row execute function note_mode();
           alter database postgres set synchronous_commit = off"""
    )
    gateway = service.add_gateway()
    gateway.start()
    Queue(gateway.new_account().sqs("eu-west-1")).send()
    gateway.stop()
    modes = database.sql("select mode from commit_mode")
    database.sql(
        "drop function note_mode cascade; drop table commit_mode; alter database postgres reset synchronous_commit"
    )
    assert modes == [("on",), ("on",)]


def test_dumps_and_logs_show_no_message_or_secret(service):
    account = service.first.new_account()
    for attributes in ({}, {"KmsMasterKeyId": "alias/any"}, {"FifoQueue": True, "ContentBasedDeduplication": True}):
        Queue(account.sqs(), **attributes).send(
            "classified" * 3, "classified", MessageAttributes=text_attributes(a="classified")
        )
    Queue(account.sqs(), SqsManagedSseEnabled=False).send("in the open")
    everything = "".join(database.dump() for database in service.databases.values()) + service.first.log.read_text()
    for text, shown in [("classified", False), (account.secret, False), ("in the open", True)]:
        assert (text in everything or text.encode().hex() in everything) == shown


@pytest.mark.timeout(120)
def test_the_master_key_rotates_without_downtime(scratch):
    with Service(scratch) as service:
        account = service.first.new_account()
        queues = [Queue(account.via(gateway).sqs(attempts=3), "q") for gateway in service.gateways]
        queues[0].send("old")
        [held] = queues[0].receive(hide=600)
        run(BINARY, "master-key", "create", scratch / "new.key")
        old, new = str(scratch / "master.key"), str(scratch / "new.key")
        for keys in [(old, new), (new, old)]:
            for gateway, other_queue in zip(service.gateways, reversed(queues), strict=True):
                gateway.stop()
                other_queue.send("during")
                gateway.env.update(POSTERN_MASTER_KEY_FILE=keys[0], POSTERN_OTHER_MASTER_KEY_FILE=keys[1])
                gateway.start()
        old_token = service.token
        service.renew_token()
        assert len(service.first.cli("master-key", "retire")["retired"]) == 1
        service.databases["control"].sql("update data_key set active_from = now()")
        time.sleep(1)
        queues[0].send("new")
        assert len(service.databases["us-east-1"].sql("select distinct substr(payload, 2, 2) from message")) == 2

        del service.second.env["POSTERN_OTHER_MASTER_KEY_FILE"]
        service.second.restart()
        queues[1].hide(held, 0)
        assert sorted(queues[1].bodies()) == ["during"] * 4 + ["new", "old"]
        assert service.second.api("GET", "/accounts", token=old_token).status_code == 401
        stale = service.add_gateway()
        stale.launch()
        assert stale.process.wait(30) == 1 and "master key is wrong" in stale.log.read_text()


def test_the_console_is_told_the_region_of_a_pinned_listener(service):
    gateway = service.first
    with gateway.http(headers={"Authorization": f"Bearer {gateway.token}"}) as client:
        sessions = [
            client.get(f"https://127.0.0.1:{port}/_/api/session") for port in (gateway.port, gateway.pinned_port)
        ]
    assert [session.json()["default_region"] for session in sessions] == ["us-east-1", "eu-west-1"]
