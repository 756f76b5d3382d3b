"""What recording adds to each process, from its fork to its end.

Usage: footprint.py BUILD_DIR [workers first leaving burst idle pgbench connect]

The last three need PostgreSQL."""

import contextlib
import itertools
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

BUILD = pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)).resolve()
SOURCE = pathlib.Path(__file__).resolve().parents[2]
LINKED, BARE = BUILD / "tests/bench/forker", BUILD / "tests/bench/bare-forker"
SETTLE_SECONDS = 3  # By then an idle child has a recording of its own.
IDLE_SECONDS = 60  # With one rotation in it.
REPEATS = 41
BURSTS = 5
LOAD_ROUNDS, LOAD_SECONDS, TURN_SECONDS = 9, 8, 0.05

os.environ.update(BUILD_DIR=str(BUILD), SOURCE_DIR=str(SOURCE))
sys.path.insert(0, str(SOURCE / "tests/e2e"))

import test_postgres as postgres  # noqa: E402
from running import PRELOAD  # noqa: E402
from support import RECCTL, eventually  # noqa: E402
from test_servers import output  # noqa: E402

Command = list[str | pathlib.Path]


def row(what: str, goal: str, measured: str) -> None:
    print(f"{what:<34} {goal:<22} {measured}", flush=True)


def under_run(*command: str | pathlib.Path, recctl: pathlib.Path = RECCTL) -> Command:
    return [recctl, "run", "-s", "dir=rec", "--", *command]


def ways(scene: str) -> dict[str, Command]:
    return {"alone": [BARE, scene], "preloaded": under_run(BARE, scene),
            "linked": [LINKED, scene, "dir=rec"]}


def numbers(command: Command) -> list[int]:
    return list(map(int, output(*command).split()))


def ask(sql: str) -> int:
    return int(output(RECCTL, "query", "rec", sql, "--format", "csv").split()[-1])


def recorded_events() -> int:
    return ask('SELECT count(*) FROM "bench.Request"')


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        sys.exit(f"footprint.py: {otherwise}")


def size_of_a_worker(command: Command) -> list[float]:
    """The mean PSS, threads and address space."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        count = int(server.stdout.readline())
        time.sleep(SETTLE_SECONDS)
        pids = postgres.family_of(server.pid) - {server.pid}
        return [sum(postgres.proc_field(pid, file, name) for pid in pids) / count / unit
                for file, name, unit in [("smaps_rollup", "Pss", 1024), ("status", "Threads", 1),
                                         ("status", "VmSize", 1024)]]


def workers() -> None:
    sizes = {name: size_of_a_worker(command) for name, command in ways("workers").items()}
    alone = sizes.pop("alone")
    for index, (what, goal, form) in enumerate([("An idle worker: PSS", "1 MiB more", "{:.2f} MiB"),
                                                ("  threads", "1 more", "{:.3g}"),
                                                ("  address space", "32 MiB more", "{:.1f} MiB")]):
        row(what, goal, ", ".join(f"{name} {form.format(size[index] - alone[index])}"
                                  for name, size in sizes.items()))


def first() -> None:
    def report(what: str, times: list[int], others: int) -> None:
        require(recorded_events() == len(times) + others, "a first event is not recorded")
        shutil.rmtree("rec")
        row(what, "1 ms", f"{statistics.median(times) / 1e6:.2f} ms; "
            f"nine in ten within {statistics.quantiles(times, n=10)[-1] / 1e6:.2f}")

    report("A forked child's first event", numbers(ways("child")["linked"]), 1)
    report("A preloaded program's", [numbers(under_run(LINKED, "first"))[0]
                                     for _ in range(REPEATS)], 0)


def time_to_end(command: Command) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        require(process.wait() == 0, f"{command} has failed")
        return time.monotonic_ns() - int(process.stdout.read())


def leaving() -> None:
    commands = ways("exit")
    turns = [[time_to_end(command) for command in commands.values()] for _ in range(REPEATS)]
    require(ask("SELECT count(*) FROM recordings WHERE state = 'stopped'") == 2 * REPEATS,
            "a recording has not ended cleanly")
    alone, preloaded, linked = (statistics.median(times) / 1e6 for times in zip(*turns))
    row("Last destructor to the end", "0.3 ms more", f"preloaded {preloaded - alone:.2f} ms more, "
        f"linked {linked - alone:.2f}; alone it takes {alone:.2f}")


def burst() -> None:
    counts, cold, warm = zip(*(numbers(ways("burst")["linked"]) for _ in range(BURSTS)))
    emitted = 2 * sum(counts)
    row("A burst from idle, half of memory", "no loss",
        f"{emitted - recorded_events():,} of {emitted:,} lost")
    growing, grown = (statistics.median(times) / counts[0] for times in (cold, warm))
    row("  an event of it", "",
        f"{growing:.1f} ns of CPU; {growing / grown:.1f} x the {grown:.1f} of the next burst")


def public_recctl() -> pathlib.Path:
    """A copy that the server's user can run."""
    for path in RECCTL, PRELOAD, PRELOAD.with_name("libflightrec.so.0"):
        path.relative_to(BUILD).parent.mkdir(exist_ok=True)
        shutil.copy(path, path.relative_to(BUILD))
    return RECCTL.relative_to(BUILD).resolve()


@contextlib.contextmanager
def database(recorded: bool) -> Iterator[tuple[postgres.Cluster, int]]:
    cluster = postgres.Cluster(pathlib.Path(tempfile.mkdtemp(dir=".")).resolve())
    command = under_run(*cluster.server, recctl=public_recctl()) if recorded else cluster.server
    with subprocess.Popen([*postgres.UNPRIVILEGED, *command], stderr=subprocess.DEVNULL) as server:
        try:
            yield cluster, cluster.await_server()
        finally:
            postgres.shut_down(server.pid)
    shutil.rmtree(cluster.folder)
    if recorded:
        require(ask("SELECT count(*) FROM recordings WHERE state = 'stopped'") > 0,
                "the server was not recorded")
        shutil.rmtree("rec")


def process_cpu(pid: int) -> float:
    """In seconds, with threads that have ended. The id is what clock_getcpuclockid() gives."""
    return time.clock_gettime(~pid << 3 | 2)


def cpu_of_reaped_children(pid: int) -> float:
    """In seconds."""
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def idle() -> None:
    def our_cpu() -> float:
        """PostgreSQL has only main threads."""
        return sum(
            process_cpu(pid) - int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0])
            / 1e9 for pid in postgres.family_of(postmaster))

    with database(True) as (cluster, postmaster), contextlib.ExitStack() as connections:
        for _ in range(postgres.CONNECTIONS):
            cluster.connect(connections)
        time.sleep(SETTLE_SECONDS)
        before = our_cpu()
        time.sleep(IDLE_SECONDS)
        row("PostgreSQL, 90 idle connections", "0.5% of a core",
            f"{(our_cpu() - before) / IDLE_SECONDS:.2%} of a core")


class Load:
    """A pgbench that runs only in its turns."""

    def __init__(self, cluster: postgres.Cluster, postmaster: int, flags: list[str]) -> None:
        self.postmaster = postmaster
        self.residents = postgres.family_of(postmaster)
        self.before = self.server_cpu()
        self.client = subprocess.Popen(cluster.pgbench("--time", LOAD_SECONDS, *flags),
                                       stdout=subprocess.PIPE, text=True)
        self.client.send_signal(signal.SIGSTOP)

    def server_cpu(self) -> float:
        eventually(lambda: postgres.family_of(self.postmaster) <= self.residents)
        return sum(map(process_cpu, self.residents)) + cpu_of_reaped_children(self.postmaster)

    def take_turn(self) -> None:
        self.client.send_signal(signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        self.client.send_signal(signal.SIGSTOP)

    def cpu_of_a_transaction(self) -> float:
        self.client.send_signal(signal.SIGCONT)
        report = self.client.communicate()[0]
        require(self.client.returncode == 0, f"pgbench ended with {self.client.returncode}")
        return (self.server_cpu() - self.before) / int(re.search(r"processed: (\d+)", report)[1])


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Waking another core costs more than a query, and varies with where the two sides land."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def one_round(flags: list[str]) -> list[float]:
    """The CPU time of a transaction, bare and recorded. The servers are new each time, since two
    bare ones can differ by some percent for as long as they run."""
    with database(False) as bare, database(True) as recorded, contextlib.ExitStack() as clients:
        for cluster, _ in bare, recorded:
            output(*cluster.command("pgbench", "--initialize"))
        time.sleep(SETTLE_SECONDS)
        loads = [Load(*server, flags) for server in (bare, recorded)]
        for load in loads:
            clients.callback(load.client.kill)  # After a failure it would stay stopped.
        for load in itertools.cycle(loads):
            if load.client.poll() is not None:
                break
            load.take_turn()
        return [load.cpu_of_a_transaction() for load in loads]


def compare_servers(what: str, goal: str, *flags: str) -> None:
    with on_one_core():
        rounds = [one_round(list(flags)) for _ in range(LOAD_ROUNDS)]
    low, middle, high = statistics.quantiles(ours / theirs - 1 for theirs, ours in rounds)
    row(what, goal, f"{middle:+.1%} on a transaction's "
        f"{statistics.median(theirs for theirs, _ in rounds) * 1e6:.0f} us; "
        f"quartiles {low:+.1%}, {high:+.1%}")


def pgbench() -> None:
    compare_servers("PostgreSQL, pgbench -S", "1% more CPU")


def connect() -> None:
    compare_servers("PostgreSQL, pgbench -S -C", "5% more CPU", "--connect")


def main(names: list[str]) -> None:
    with_postgres = [idle, pgbench, connect]
    known = {each.__name__: each for each in [workers, first, leaving, burst, *with_postgres]}
    if set(names) - set(known):
        sys.exit(__doc__)
    subprocess.run(["make", "-s", "-C", BUILD, "recctl/recctl", "libflightrec-preload.la",
                    LINKED.relative_to(BUILD), BARE.relative_to(BUILD)], check=True)
    for name in names or known:
        if known[name] in with_postgres and not postgres.BIN:
            row(f"PostgreSQL, {name}", "", "needs postgresql")
            continue
        # Not in the build, which the server's user may be unable to reach.
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch, contextlib.chdir(scratch):
            postgres.give_away(scratch)
            known[name]()


if __name__ == "__main__":
    main(sys.argv[2:])
