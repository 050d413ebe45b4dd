"""An installation as a provider runs it: gateways on TLS, and a server for each of the three databases."""

import json
import os
import signal
import subprocess

import httpx

from .certificates import Authority
from .clients import Gateway
from .postgres import Postgres
from .support import BINARY, eventually, free_port, run, scratch_directory, unique

DOMAIN = "postern.test"
REGIONS = ["us-east-1", "eu-west-1"]


class Server(Gateway):
    """One `postern serve`, with a TLS listener, one pinned to the second region, and a plain one."""

    def __init__(self, service, env=None, pinned_region=REGIONS[1]):
        self.service, self.env, self.process = service, env or {}, None
        self.port, self.pinned_port, self.plain_port = free_port(), free_port(), free_port()
        self.url, self.plain_url = f"https://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.plain_port}"
        self.ca_file = str(service.authority.file)
        self.log = service.directory / f"{unique('gateway')}.log"
        self.env["POSTERN_LISTENERS"] = (
            f'[{{address="127.0.0.1:{self.port}", tls=true}}, {{address="127.0.0.1:{self.plain_port}"}},'
            f' {{address="127.0.0.1:{self.pinned_port}", tls=true, region="{pinned_region}"}}]'
        )

    @property
    def token(self):
        return self.service.token

    def launch(self):
        with self.log.open("a") as log:
            command = [BINARY, "serve", "--config", self.service.config]
            self.process = subprocess.Popen(command, env={**os.environ, **self.env}, stderr=log)

    def answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.log.read_text())
        try:
            return httpx.get(f"{self.plain_url}/_/health", verify=False).is_success
        except httpx.TransportError:
            return False

    def start(self):
        self.launch()
        eventually(self.answers, within=60)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def wait_until_ready(self):
        with self.http() as client:
            eventually(lambda: "unavailable" not in client.get("/_/ready").text, within=60)


class Service:
    def __init__(self, directory, extra_config=""):
        self.directory, self.config, self.extra_config = directory, directory / "postern.toml", extra_config
        self.authority = Authority(directory)
        self.databases, self.gateways = {}, []

    def __enter__(self):
        try:
            self.set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def new_database(self, name):
        return Postgres(self.directory / name, self.authority)

    def make_master_key(self):
        run(BINARY, "config", "init", "--config", self.config)

    def set_up(self):
        for name in ["control", *REGIONS]:
            self.databases[name] = self.new_database(name)
        self.authority.issue(self.directory / "main", "127.0.0.1", f"*.{REGIONS[0]}.{DOMAIN}", f"*.moon-1.{DOMAIN}")
        self.authority.issue(self.directory / "europe", f"*.{REGIONS[1]}.{DOMAIN}")
        self.make_master_key()
        regions = "".join(f'[regions.{name}]\ndatabase = "{self.databases[name].url()}"\n' for name in REGIONS)
        certificates = "".join(
            f'[[certificates]]\nchain = "{name}.pem"\nkey = "{name}.key"\n' for name in ("main", "europe")
        )
        self.config.write_text(
            f'domain = "{DOMAIN}"\ncontrol_database = "{self.databases["control"].url()}"\nmaster_key = {{ file = "master.key" }}\n'
            f"{self.extra_config}\n{regions}{certificates}"
        )
        # Together, so that every test also has them migrate empty databases at once.
        self.gateways += [Server(self), Server(self)]
        self.first, self.second = self.gateways
        for gateway in self.gateways:
            gateway.launch()
        for gateway in self.gateways:
            eventually(gateway.answers, within=60)
        self.renew_token()

    def renew_token(self):
        created = run(BINARY, "token", "create", "--operator", "--config", self.config, "--json", env=self.first.env)
        self.token = json.loads(created.stdout)["token"]

    def add_gateway(self, **env):
        self.gateways.append(Server(self, env))
        return self.gateways[-1]

    def __exit__(self, *_):
        for gateway in self.gateways:
            if gateway.process:
                gateway.stop(signal.SIGKILL)
        for database in self.databases.values():
            database.stop()
        assert not any("panicked" in log.read_text() for log in self.directory.glob("gateway*.log"))


def new_service():
    with scratch_directory() as directory, Service(directory) as installation:
        yield installation
