"""Three PostgreSQL servers under Patroni and three etcd members, with strict synchronous replication."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from harness.dev import query
from harness.postgres import AS_OWNER, give_to_postgres, program
from harness.support import eventually, free_port, run

# Far quicker than production would have it, so that a run holds many failovers.
TIMING = {"ttl": 8, "loop_wait": 1, "retry_timeout": 3}


def send(processes, how):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(how)


class Node:
    def __init__(self, directory, etcd_ports):
        self.directory, self.port, self.api_port, self.patroni = directory, free_port(), free_port(), None
        self.disk = directory / "disk"
        self.disk.mkdir(parents=True)
        # A disk of its own can be filled. Only root can make one.
        self.has_own_disk = (
            run("mount", "-t", "tmpfs", "-o", "size=2g", "tmpfs", self.disk, check=False).returncode == 0
        )
        give_to_postgres(directory, self.disk)
        addresses = {"listen": f"127.0.0.1:{self.port}", "connect_address": f"127.0.0.1:{self.port}"}
        settings = {"max_connections": 200, "max_wal_size": "256MB", "wal_keep_size": "128MB", "wal_log_hints": "on"}
        config = {
            "scope": "postern",
            "name": directory.name,
            "restapi": {name: f"127.0.0.1:{self.api_port}" for name in addresses},
            "etcd3": {"hosts": [f"127.0.0.1:{port}" for port in etcd_ports]},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": {
                    **TIMING,
                    "synchronous_mode": True,
                    "synchronous_mode_strict": True,
                    "postgresql": {"use_pg_rewind": True, "parameters": settings},
                },
                "initdb": [{"encoding": "UTF8"}, {"locale": "C"}],
            },
            "postgresql": {
                **addresses,
                "data_dir": str(self.disk / "data"),
                "bin_dir": str(Path(program("initdb")).parent),
                "pgpass": str(directory / "pgpass"),
                "authentication": {"superuser": {"username": "admin"}, "replication": {"username": "admin"}},
                "pg_hba": [f"host {database} all 127.0.0.1/32 trust" for database in ("all", "replication")],
                "parameters": {"unix_socket_directories": ""},
                "basebackup": [{"checkpoint": "fast"}],
                "remove_data_directory_on_rewind_failure": True,
                "remove_data_directory_on_diverged_timelines": True,
            },
        }
        (directory / "patroni.yml").write_text(json.dumps(config))

    def start(self):
        with (self.directory / "log").open("a") as log:
            command = ["/usr/bin/python3", "-m", "patroni", self.directory / "patroni.yml"]
            env = {**os.environ, "PYTHONPATH": str(self.directory.parent / "patroni")}
            self.patroni = psutil.Popen(command, stdout=log, stderr=log, env=env, **AS_OWNER)

    def postgres(self):
        """The server's processes, found by their directory, which is this node's alone."""
        data = str(self.disk / "data")
        return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == data]

    def kill(self):
        if self.patroni:
            send([self.patroni], signal.SIGKILL)
            self.patroni.wait()
        eventually(lambda: send(self.postgres(), signal.SIGKILL) or not self.postgres())

    def sql(self, statement, *parameters):
        return query(f"postgresql://admin@127.0.0.1:{self.port}/postgres?connect_timeout=2", statement, *parameters)

    def standbys(self):
        """The state of each, or None unless this is a primary."""
        with suppress(psycopg.OperationalError):
            if not self.sql("select pg_is_in_recovery()")[0][0]:
                return dict(
                    self.sql("select application_name, sync_state from pg_stat_replication where state = 'streaming'")
                )

    def api(self, method, path, body=None):
        return httpx.request(method, f"http://127.0.0.1:{self.api_port}{path}", json=body, timeout=60, verify=False)


class Cluster:
    def __init__(self, directory):
        self.directory, self.etcd, self.nodes = directory, [], []

    def start(self):
        # PostgreSQL's user may not be able to reach the checkout.
        shutil.copytree(Path(sys.prefix) / "patroni", self.directory / "patroni")
        clients, peers = [free_port() for _ in range(3)], [f"http://127.0.0.1:{free_port()}" for _ in range(3)]
        members = ",".join(f"etcd{n}={peer}" for n, peer in enumerate(peers))
        for n, (port, peer) in enumerate(zip(clients, peers, strict=True)):
            options = {
                "name": f"etcd{n}",
                "data-dir": self.directory / f"etcd{n}",
                "initial-cluster": members,
                **dict.fromkeys(["listen-peer-urls", "initial-advertise-peer-urls"], peer),
                **dict.fromkeys(["listen-client-urls", "advertise-client-urls"], f"http://127.0.0.1:{port}"),
            }
            command = ["etcd", *(f"--{name}={value}" for name, value in options.items())]
            # Debian's build refuses some processors unless it is told their name.
            env = {**os.environ, **({"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine == "aarch64" else {})}
            self.etcd.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env))
        for n in range(3):
            self.nodes.append(Node(self.directory / f"node{n}", clients))
            self.nodes[-1].start()
        primary = self.wait_until_whole()
        # No superuser, as in production.
        primary.sql("create role postern login")
        for database in ("control", "region"):
            primary.sql(f"create database {database} owner postern")
        primary.sql("create table written (at timestamptz)")

    def stop(self):
        for node in self.nodes:
            node.kill()
            if node.has_own_disk:
                run("umount", "--lazy", node.disk)
        for member in self.etcd:
            member.kill()
            member.wait()

    def wait_until_whole(self):
        """Returns the primary, once it has a synchronous standby that Patroni knows of, and a second one."""

        def primary():
            for node in self.nodes:
                if sorted((node.standbys() or {}).values()) == ["async", "sync"]:
                    with suppress(httpx.TransportError):
                        if self.synchronous_standby(node).api("GET", "/synchronous").is_success:
                            return node

        for _ in range(4):
            with suppress(AssertionError):
                return eventually(primary, within=40)
            self.repair()
        return eventually(primary, within=45)

    def repair(self):
        """As an operator would: clones a standby that cannot rejoin, or else restarts every node."""
        primaries = {node: standbys for node in self.nodes if (standbys := node.standbys()) is not None}
        for node in self.nodes:
            print(f"The cluster is not whole. {node.directory.name}:", (node.directory / "log").read_text()[-1200:])
        stuck = []
        if len(primaries) == 1:
            [(primary, standbys)] = primaries.items()
            stuck = [node for node in self.nodes if node is not primary and node.directory.name not in standbys]
        for node in stuck or self.nodes:
            node.kill()
            if stuck:
                shutil.rmtree(node.disk / "data", ignore_errors=True)
            node.start()

    def synchronous_standby(self, primary):
        states = primary.standbys() or {}
        standbys = [node for node in self.nodes if states.get(node.directory.name) == "sync"]
        assert standbys
        return standbys[0]

    def wait_until_writable(self, candidates):
        def writable(node):
            with suppress(psycopg.Error):
                node.sql("insert into written values (now())")
                return True

        eventually(lambda: any(map(writable, candidates)), within=120)
