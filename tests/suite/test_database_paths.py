"""What may stand between a gateway and its database: a pooler, a service address, a standby to wait for."""

import signal
import subprocess
import time
from contextlib import ExitStack

import psutil
import pytest

from faults.cluster import send
from harness.clients import Queue
from harness.dev import query
from harness.postgres import AS_OWNER, Postgres, give_to_postgres, program
from harness.proxy import Balancer, Proxy
from harness.service import new_service
from harness.support import error_code, eventually, free_port, in_background, in_parallel, run

REGION_DATABASE = "POSTERN_REGIONS_US_EAST_1_DATABASE"


service = pytest.fixture(new_service, scope="module", name="service")


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


def start_gateways(service, stack, count, **env):
    gateways = [service.add_gateway(**env) for _ in range(count)]
    for gateway in gateways:
        gateway.launch()
        stack.callback(lambda log=gateway.log: print(log.read_text()))
        stack.callback(gateway.stop, signal.SIGKILL)
    for gateway in gateways:
        eventually(gateway.answers, within=60)
    return gateways


@pytest.mark.parametrize("direct", [False, True], ids=["pooler alone", "with direct_database"])
def test_behind_pgbouncer_in_transaction_mode(service, stack, scratch, direct):
    server, port, name = service.databases["us-east-1"], free_port(), f"pooled{int(direct)}"
    server.sql(f"create database {name}")
    (scratch / "users").write_text('"postern" ""\n')
    (scratch / "pgbouncer.ini").write_text(
        f"[databases]\ncontrol = port={service.databases['control'].port} host=127.0.0.1 dbname=postgres\n"
        f"region = port={server.port} host=127.0.0.1 dbname={name}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
        f"auth_file = {scratch}/users\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        "server_tls_sslmode = require\n"
    )
    pooler = subprocess.Popen(["/usr/sbin/pgbouncer", "--quiet", scratch / "pgbouncer.ini"], **AS_OWNER)
    stack.callback(lambda: (pooler.kill(), pooler.wait()))
    url = f"postgresql://postern@127.0.0.1:{port}"
    eventually(lambda: run(program("pg_isready"), "-d", f"{url}/control", check=False).returncode == 0)
    env = {"POSTERN_CONTROL_DATABASE": f"{url}/control", REGION_DATABASE: f"{url}/region"}
    if direct:
        env["POSTERN_REGIONS_US_EAST_1_DIRECT_DATABASE"] = server.url(name)
    gateways = start_gateways(service, stack, 2, **env)
    account = gateways[0].new_account()
    clients = [account.via(gateway).sqs() for gateway in gateways]

    def use_everything(index):
        here, there = clients[index % 2], clients[1 - index % 2]
        dead = Queue(here, FifoQueue=True)
        queue = Queue(here, FifoQueue=True, RedrivePolicy=dead.as_dead_letter_queue())
        queue.send("x" * 50_000, "a")
        assert queue.through(there).bodies(hide=0, ReceiveRequestAttemptId="first") == ["x" * 50_000]
        assert queue.receive() == [] and dead.counts() == (1, 0, 0)
        there.start_message_move_task(SourceArn=dead.arn)
        assert queue.through(there).bodies(wait=20) == ["x" * 50_000]
        queue.call("purge_queue")
        plain = Queue(there)
        plain.fill(100)
        assert len(plain.through(here).drain()) == 100

    in_parallel(use_everything, range(8))
    queue = Queue(clients[0])
    for _ in range(3):
        waiting = in_background(queue.through(clients[1]).bodies, wait=20)
        time.sleep(0.3)
        queue.send()
        assert waiting.result(2) == ["hello"]
    logs = "".join(gateway.log.read_text() for gateway in gateways)
    assert "WARN" not in logs and ("set direct_database" in logs) != direct, logs


@pytest.fixture
def replicated(service, stack, scratch):
    """A primary, and a standby that it waits for."""
    primary = Postgres(scratch / "primary", service.authority)
    stack.callback(primary.stop)
    with (primary.directory / "pg_hba.conf").open("a") as rules:
        rules.write("host replication all 127.0.0.1/32 trust\n")
    primary.sql("select pg_reload_conf()")
    standby = object.__new__(Postgres)
    standby.__dict__.update(primary.__dict__, directory=scratch / "standby", port=free_port())
    standby.directory.mkdir(0o700)
    give_to_postgres(standby.directory)
    source = f"postgresql://postern@127.0.0.1:{primary.port}?sslmode=disable"
    run(
        program("pg_basebackup"),
        "-R",
        "--checkpoint=fast",
        "--no-sync",
        "-d",
        source,
        "-D",
        standby.directory,
        **AS_OWNER,
    )
    with (standby.directory / "postgresql.auto.conf").open("a") as settings:
        settings.write(f"port={standby.port}\n")
    standby.start()
    stack.callback(standby.stop)
    primary.sql("alter system set synchronous_standby_names = '*'")
    primary.sql("select pg_reload_conf()")
    eventually(lambda: primary.sql("select sync_state from pg_stat_replication") == [("sync",)])
    return primary, standby


def processes_of(server):
    postmaster = psutil.Process(int((server.directory / "postmaster.pid").read_text().split()[0]))
    return [postmaster, *postmaster.children()]


def test_a_service_address_moves_away_from_a_frozen_primary(service, stack, replicated):
    primary, standby = replicated
    address = stack.enter_context(Proxy(primary.port))
    [gateway] = start_gateways(
        service, stack, 1, **{REGION_DATABASE: primary.url().replace(str(primary.port), str(address.port))}
    )
    queue = Queue(gateway.new_account().sqs())
    queue.send("before")

    frozen = processes_of(primary)
    send(frozen, signal.SIGSTOP)
    stack.callback(send, frozen, signal.SIGCONT)
    stuck = in_background(error_code, lambda: queue.send("stuck"))
    time.sleep(0.5)
    standby.control("promote")
    address.targets = [standby.port]
    # Sooner than the ten seconds after which any call is given up.
    assert stuck.result(6) == "InternalFailure"
    eventually(lambda: not error_code(lambda: queue.send("after")))
    assert queue.bodies(hide=0) == ["before", "after"]

    # Led back to the old primary, the gateway refuses to use it.
    send(frozen, signal.SIGCONT)
    address.targets = [primary.port]
    standby.stop()
    eventually(lambda: "former primary" in gateway.log.read_text() or not error_code(queue.send))
    assert error_code(queue.send) == "ServiceUnavailable"


def test_nothing_is_acknowledged_that_the_standby_lacks(service, stack, replicated):
    primary, standby = replicated
    [gateway] = start_gateways(service, stack, 1, **{REGION_DATABASE: primary.url()})
    queue = Queue(gateway.new_account().sqs())
    queue.send()
    [message] = queue.receive(hide=600)
    standby.stop()

    waiting = (
        "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep' and query like '%batch_run%'"
    )
    # The first delete commits on the primary alone, so the second finds nothing to do.
    for _ in range(2):
        deleting = in_background(error_code, lambda: queue.delete(message))
        eventually(lambda: query(primary.url(), waiting), within=8)
        assert deleting.result(5) == "InternalFailure"
    assert primary.sql("select count(*) from message") == [(0,)]
    standby.start()
    eventually(lambda: not error_code(lambda: queue.delete(message)))


def test_a_rolling_restart_is_invisible_with_default_retries(service, stack):
    account, gateways = service.first.new_account(), [service.first, service.second]
    balancer = stack.enter_context(Balancer(*(gateway.plain_port for gateway in gateways)))
    queue = Queue(account.sqs(url=f"http://127.0.0.1:{balancer.port}", attempts=None))
    restarts = in_background(lambda: [(time.sleep(1), gateway.restart()) for gateway in gateways * 2])

    def work(_):
        sent, received = [], []
        while not restarts.done():
            sent.append(queue.send()["MessageId"])
            for message in queue.receive(wait=1):
                queue.delete(message)
                received.append(message["MessageId"])
        return sent, received

    sent, received = (sum(ids, []) for ids in zip(*in_parallel(work, range(4)), strict=True))
    restarts.result()
    assert sorted(sent) == sorted(received + [message["MessageId"] for message in queue.drain()])
