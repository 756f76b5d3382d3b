"""What the agent and ClickHouse cost. Usage: fleet.py BUILD_DIR [NAME...]

The names are events, idle and hosts. It needs clickhouse-server, which shares the machine with the
agent.
"""

import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
import time

BUILD = pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)).resolve()
SOURCE = pathlib.Path(__file__).resolve().parents[2]
EVENTS = 5_000_000
IDLE_SECONDS = 60
HOSTS = 200

os.environ.update(BUILD_DIR=str(BUILD), SOURCE_DIR=str(SOURCE))
sys.path.insert(0, str(SOURCE / "tests/e2e"))

from agent.case import OLDER  # noqa: E402
from agent.servers import PASSWORD, ClickHouse  # noqa: E402
from support import ENVIRONMENT, RECCTL  # noqa: E402


def row(what, goal, result):
    print(f"{what:<34} {goal:<22} {result}", flush=True)


def cpu_seconds(pid):
    """Of all its threads, by the clock that clock_getcpuclockid() would give."""
    return time.clock_gettime(~pid << 3 | 2)


def family(pid):
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def peak_mib(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Bench:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server

    def agent(self, source, *flags):
        return subprocess.Popen(
            [RECCTL, "agent", source, "--state", f"{source}.state", "--clickhouse", self.server.url,
             *flags], env={**ENVIRONMENT, "CLICKHOUSE_PASSWORD": PASSWORD}, stdout=subprocess.PIPE)

    def expect(self, table, count):
        found = self.server.ask(f"SELECT count() FROM flightrec.{table}")[0][0]
        if found != count:
            sys.exit(f"bench: {table} has {found} rows where {count} were sent")

    def stored_bytes(self):
        return self.server.ask("SELECT sum(bytes_on_disk) FROM system.parts"
                               " WHERE active AND database = 'flightrec'")[0][0]

    def events(self):
        repository = self.folder / "requests"
        subprocess.run([BUILD / "tests/bench/requests",
                        f'dir="{repository}",max-size=8GiB,memory=128MiB', str(EVENTS)], check=True)
        began, server_before = time.perf_counter(), cpu_seconds(self.server.process.pid)
        with self.agent(repository, "--events", "app.Request") as agent:
            agent.stdout.readline()
            took = time.perf_counter() - began
            own = sum(map(cpu_seconds, family(agent.pid)))
            memory = sum(map(peak_mib, family(agent.pid)))
            agent.terminate()
        self.expect("events", EVENTS)
        server = cpu_seconds(self.server.process.pid) - server_before
        row("events into ClickHouse", ">= 500,000/s", f"{EVENTS / took:,.0f}/s")
        row("the agent's memory meanwhile", "< 64 MiB", f"{memory:.0f} MiB")
        row("CPU for each: agent, server", "",
            f"{own / EVENTS * 1e9:.0f} ns, {server / EVENTS * 1e9:.0f} ns")
        row("stored for each", "", f"{self.stored_bytes() / EVENTS:.0f} bytes")

    def idle(self):
        """Two agents beside a service that emits nothing; the second takes profiles."""
        repository = self.folder / "idle"
        with contextlib.ExitStack() as stack:
            service = stack.enter_context(subprocess.Popen(
                [OLDER, "web", "requests=1", "ready"], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, env={"FLIGHTREC": f'dir="{repository}"'}))
            service.stdout.readline()
            agents = [stack.enter_context(self.agent(repository))]
            agents.append(stack.enter_context(subprocess.Popen(
                [RECCTL, "agent", repository, "--profiles", f"{self.folder}/profiles/"],
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)))
            time.sleep(1)
            before = [sum(map(cpu_seconds, family(agent.pid))) for agent in agents]
            time.sleep(IDLE_SECONDS)
            for agent, earlier, what in zip(agents, before, ["to ClickHouse", "profiling"]):
                share = (sum(map(cpu_seconds, family(agent.pid))) - earlier) / IDLE_SECONDS
                row(f"idle agent, {what}", "< 0.1% of a core", f"{share:.3%}")
                agent.terminate()

    def hosts(self):
        """Each host's agent starts afresh, and delivers a chunk with 500 different stacks."""
        repositories = [self.folder / f"web-{number}" for number in range(HOSTS)]
        for repository in repositories:
            subprocess.run([OLDER, repository.name, "requests=6000", "scatter=500"], check=True,
                           env={"FLIGHTREC": f'dir="{repository}",heap=1KiB'})
        began, before = time.perf_counter(), cpu_seconds(self.server.process.pid)
        for repository in repositories:
            with self.agent(repository, "--once") as agent:
                agent.stdout.read()
        row("deliveries, one after the other", "", f"{HOSTS / (time.perf_counter() - began):.0f}/s")
        self.expect("chunks", HOSTS)
        cost = (cpu_seconds(self.server.process.pid) - before) / HOSTS
        row("a delivery: server's CPU, stored", "",
            f"{cost * 1000:.1f} ms, {self.stored_bytes() / HOSTS / 1024:.1f} KiB")


def main(names):
    known = ["events", "idle", "hosts"]
    if set(names) - set(known):
        sys.exit(__doc__)
    subprocess.run(["make", "-s", "-C", BUILD, "recctl/recctl", "tests/bench/requests",
                    "tests/e2e/agent/older"], check=True)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD))
        server = ClickHouse(stack, pathlib.Path(folder) / "server")
        server.configure([server])
        server.start()
        for name in names or known:
            server.ask("DROP DATABASE IF EXISTS flightrec")
            getattr(Bench(pathlib.Path(folder), server), name)()


if __name__ == "__main__":
    main(sys.argv[2:])
