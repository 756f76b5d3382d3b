"""Real ClickHouse and SeaweedFS servers, on loopback, for as long as a test needs them."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request

from support import SOURCE, eventually

PASSWORD, ACCESS_KEY, SECRET_KEY = "ch-pass-4711", "flightrec-id", "s3-key-0815"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name, package):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        raise SystemExit(f"{name} is not on the PATH: install {package}")
    return path


def reserved_port(cleanups):
    """Bound but not listening, so the kernel gives it to nobody else, even between restarts."""
    holder = cleanups.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


class Server:
    process = environment = None

    def __init__(self, cleanups, folder):
        self.folder, self.port = folder, reserved_port(cleanups)
        self.url = f"http://127.0.0.1:{self.port}"
        folder.mkdir()
        cleanups.callback(self.kill)

    def launch(self):
        if self.process is None:
            with open(self.folder / "log", "ab") as log:
                self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log,
                                                env=self.environment, stderr=log,
                                                stdin=subprocess.DEVNULL)

    def start(self):
        def is_up():
            if self.process.poll() is not None:
                raise AssertionError((self.folder / "log").read_text()[-3000:])
            with contextlib.suppress(OSError):
                return self.probe()
        self.launch()
        eventually(is_up, f"the start of {self.command[0]}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None


class ClickHouse(Server):
    def __init__(self, cleanups, folder):
        super().__init__(cleanups, folder)
        self.native_port = reserved_port(cleanups)
        self.command = self.make_command()

    def make_command(self):
        return [program("clickhouse-server", "the package of that name"),
                f"--config-file={self.folder}/config.xml"]

    def configure(self, servers):
        """They are the shards of the cluster "fleet", and the replicas of "mirrors". The user
        "careless" has settings that would break an agent which kept them."""
        replicas = [f"<replica><host>127.0.0.1</host><port>{server.native_port}</port>"
                    f"<password>{PASSWORD}</password></replica>" for server in servers]
        shards = "".join(f"<shard>{replica}</shard>" for replica in replicas)
        login = (f"<password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>"
                 "<quota>default</quota>")
        (self.folder / "config.xml").write_text(f"""<yandex>
            <logger><level>warning</level><console>1</console></logger>
            <listen_host>127.0.0.1</listen_host>
            <http_port>{self.port}</http_port><tcp_port>{self.native_port}</tcp_port>
            <path>{self.folder}/data/</path><mark_cache_size>104857600</mark_cache_size>
            <remote_servers><fleet>{shards}</fleet><mirrors><shard>
                <internal_replication>true</internal_replication>{"".join(replicas)}
            </shard></mirrors></remote_servers>
            <profiles><default/><careless>
                <prefer_localhost_replica>0</prefer_localhost_replica>
                <skip_unavailable_shards>1</skip_unavailable_shards>
            </careless></profiles><quotas><default/></quotas>
            <users><default>{login}<profile>default</profile></default>
                <careless>{login}<profile>careless</profile></careless></users></yandex>""")

    def probe(self):
        return self.ask("SELECT 1")

    def ask(self, sql):
        """Rows, without recctl in between."""
        request = urllib.request.Request(
            f"{self.url}/?default_format=JSONCompact&output_format_json_quote_64bit_integers=0",
            sql.encode(), {"X-ClickHouse-User": "default", "X-ClickHouse-Key": PASSWORD})
        try:
            with direct.open(request) as answer:
                return json.loads(answer.read() or '{"data": []}')["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None


class Chdb(ClickHouse):
    """It has no native port, so it can be the only shard of a cluster at most."""

    environment = {**os.environ, "PYTHONPATH": str(SOURCE / "tests/e2e")}

    def make_command(self):
        return [sys.executable, "-B", "-m", "agent.chdb_front", os.environ["LIBCHDB"], self.folder,
                str(self.port), PASSWORD]


class Seaweed(Server):
    """It has the bucket "recordings"."""

    def __init__(self, cleanups, folder):
        super().__init__(cleanups, folder)
        ports = {f"{part}.port{grpc}": reserved_port(cleanups)
                 for part in ("master", "volume", "filer") for grpc in ("", ".grpc")}
        self.filer = f"http://127.0.0.1:{ports['filer.port']}/buckets/recordings/"
        (folder / "s3.json").write_text(json.dumps({"identities": [{
            "name": "agent", "actions": ["Read", "Write", "List"],
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}]}))
        self.command = [
            program("weed", "SeaweedFS, which conda-forge has as seaweedfs"), "-logtostderr",
            "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
            "-master.electionTimeout=200ms", "-master.volumeSizeLimitMB=64", "-volume.max=100",
            "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json",
            f"-s3.port={self.port}", f"-s3.port.grpc={reserved_port(cleanups)}",
            "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
            *(f"-{name}={port}" for name, port in ports.items())]

    def probe(self):
        self.write("probe", b"?" * 9)
        direct.open(self.url + "/status").close()
        return True

    def write(self, key, data):
        direct.open(urllib.request.Request(self.filer + key, data, method="PUT")).close()

    def read(self, key):
        """By its own interface, which is not S3."""
        with direct.open(self.filer + key) as answer:
            return answer.read()
