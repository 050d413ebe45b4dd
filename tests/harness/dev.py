"""`postern dev`, as a user starts it."""

import os
import shlex
import signal
import subprocess

import psycopg

from .clients import Account, Gateway
from .support import BINARY, eventually, free_port


def query(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []


class Dev(Gateway):
    def __init__(self, directory, binary=BINARY, arguments=None, **popen):
        self.directory, self.popen, self.process = directory, popen, None
        self.command = [binary, "dev", "--listen", f"127.0.0.1:{free_port()}"]
        self.command += ["--data-dir", directory] if arguments is None else arguments

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True, **self.popen)
        assert "is serving" in self.process.stdout.readline()
        lines = (self.directory / "env").read_text().splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.url, self.token, self.database = (self.env[f"POSTERN_{name}"] for name in ("URL", "TOKEN", "DATABASE_URL"))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def account(self):
        found = self.cli("account", "show", "dev")
        return Account(self, found["id"], "dev", self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"])

    def sql(self, statement, *parameters, region="us_east_1"):
        return query(self.database.replace("us_east_1", region), statement, *parameters)

    def store_of(self, queue):
        return self.sql("select store_id from queue where name = %s", queue.name)[0][0]

    def postgres_pid(self):
        return int((self.directory / "postgres/postmaster.pid").read_text().split()[0])

    def kill_postgres(self):
        """The server and every process that it has started."""
        server = self.postgres_pid()
        children = [pid for (pid,) in self.sql("select pid from pg_stat_activity where pid <> pg_backend_pid()")]
        for pid in [server, *children]:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass

    def wait_until_ready(self):
        with self.http() as client:
            eventually(lambda: "unavailable" not in client.get("/_/ready").text, within=60)
