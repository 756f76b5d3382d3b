"""How fast recctl reads, beside the JDK's tools. Usage: reading.py BUILD_DIR [NAME...]

The names are group, print, summary, minute and memory. Times are wall clock, and the best of
three, except that what takes over ten seconds runs once. It needs 2 GiB in BUILD_DIR.
"""

import datetime
import json
import os
import pathlib
import shutil
import struct
import subprocess
import sys
import tempfile
import time

EVENTS = 5_000_000
CHUNKS = 1000
MINUTE = 60 * 10**9
BY_PATH = 'SELECT path, count(*), percentile(duration_ns, 99) FROM "app.Request" GROUP BY 1'
BY_TIME = "SELECT time_bucket('10ms', start_ns), count(*) FROM \"app.Request\" GROUP BY 1"
BY_CLASS = 'SELECT status / 100, count(*) FROM "app.Request" GROUP BY 1'
BY_LATENCY = 'SELECT duration_ns / 100000, count(*) FROM "app.Request" GROUP BY 1'

BUILD = pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)).resolve()
RECCTL = BUILD / "recctl/recctl"


def row(what, goal, result):
    print(f"{what:<34} {goal:<22} {result}", flush=True)


def run_once(*command):
    """Its seconds, and its most memory in MiB. What it prints is thrown away."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"bench: {command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def seconds(*command):
    first, _ = run_once(*command)
    return first if first > 10 else min(first, run_once(*command)[0], run_once(*command)[0])


def ask(source, sql, *flags):
    output = subprocess.check_output([RECCTL, "query", source, sql, "--format=json", *flags])
    return list(json.loads(output)[0].values())


def expect(source, count, *flags):
    found, = ask(source, 'SELECT count(*) FROM "app.Request"', *flags)
    if found != count:
        sys.exit(f"bench: {source} has {found} events where {count} were emitted")


def record(repository, count):
    subprocess.run([BUILD / "tests/bench/requests",
                    f'dir="{repository}",max-size=8GiB,memory=128MiB', str(count)], check=True)
    expect(repository, count)
    return sorted(repository.glob("*/*.jfr.lz4"))


def find_jfr():
    """The JDK's tool and whether it has `view`, preferring one that has."""
    home = os.environ.get("JAVA_HOME")
    tools = list(filter(None, [shutil.which("jfr"), home and shutil.which(f"{home}/bin/jfr")]))
    for tool in tools:
        if subprocess.run([tool, "help", "view"], capture_output=True).returncode == 0:
            return tool, True
    return (tools or [None])[0], False


def rate(count, elapsed):
    return f"{count / elapsed / 1e6:.2f} million events/s"


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.repository, self.file = folder / "rec", folder / "all.jfr"
        self.chunks = record(self.repository, EVENTS)
        subprocess.run([RECCTL, "dump", self.repository, "-o", self.file], check=True,
                       capture_output=True)
        self.jfr, self.has_view = find_jfr()

    def group(self):
        for what, source in ("repository", self.repository), ("file", self.file):
            row(f"GROUP BY, percentile, {what}", ">= 4 million events/s",
                rate(EVENTS, seconds(RECCTL, "query", source, BY_PATH)))
        row("GROUP BY type, file", "", rate(EVENTS, seconds(
            RECCTL, "query", self.file, "SELECT type, count(*) FROM events GROUP BY 1")))
        row("jfr view events-by-count", "",
            rate(EVENTS, seconds(self.jfr, "view", "events-by-count", self.file)) if self.has_view
            else "not run: no jfr on PATH or in JAVA_HOME has it")
        for what, sql in [("time_bucket()", BY_TIME), ("status / 100", BY_CLASS),
                          ("duration_ns / 100000", BY_LATENCY)]:
            row(f"GROUP BY {what}", ">= 4 million events/s",
                rate(EVENTS, seconds(RECCTL, "query", self.repository, sql)))

    def against_the_jdk(self, command, goal):
        ours = seconds(RECCTL, command, self.file)
        theirs = self.jfr and seconds(self.jfr, command, self.file)
        row(command, f">= {goal} x jfr {command}",
            f"{theirs / ours:.1f} x ({ours:.2f} s against {theirs:.2f} s)" if theirs
            else f"{ours:.2f} s; there is no jfr to compare with")

    def print(self):
        self.against_the_jdk("print", 10)

    def summary(self):
        self.against_the_jdk("summary", 5)

    def minute(self):
        """One recorded chunk, copied with its header moved on by a minute each time."""
        repository, each = self.folder / "minutes", 50_000
        file, = record(repository, each)
        data = bytearray(subprocess.check_output(["lz4", "-dc", file]))
        first, = struct.unpack_from(">q", data, 32)
        for number in range(CHUNKS):
            struct.pack_into(">qq", data, 32, first + number * MINUTE, MINUTE - 1)
            subprocess.run(["lz4", "-qf", "-", file.with_name(f"{number + 1:08}.jfr.lz4")],
                           input=data, check=True)
        run_once(RECCTL, "index", repository, "--rebuild")
        start = first + CHUNKS // 2 * MINUTE - MINUTE // 2
        since, until = (datetime.datetime.fromtimestamp(ns / 1e9, datetime.timezone.utc).isoformat()
                        for ns in (start, start + MINUTE))
        expect(repository, each, "--since", since, "--until", until)
        where = BY_PATH.replace("GROUP",
                                f"WHERE start_ns BETWEEN {start} AND {start + MINUTE} GROUP")
        for what, arguments in ("--since", [BY_PATH, "--since", since, "--until", until]), \
                ("WHERE", [where]):
            row(f"1 minute of 1,000 chunks, {what}", "< 100 ms",
                f"{seconds(RECCTL, 'query', repository, *arguments) * 1000:.0f} ms"
                f" ({each:,} events a minute)")
        shutil.rmtree(repository)

    def memory(self):
        """The same full-sized chunks ten times over."""
        repository = self.folder / "tenfold"
        shutil.copytree(self.repository, repository)
        home, = (path for path in repository.iterdir() if any(path.glob("*.jfr.lz4")))
        for number, file in enumerate(self.chunks * 9, len(self.chunks) + 1):
            os.link(file, home / f"{number:08}.jfr.lz4")
        expect(repository, 10 * EVENTS)
        for what, arguments in [("GROUP BY", ["query", repository, BY_PATH]),
                                ("by expression", ["query", repository, BY_CLASS]),
                                ("view slow", ["view", "slow", repository]),
                                ("summary", ["summary", repository])]:
            row(f"memory, 50 million: {what}", "< 100 MiB",
                f"{run_once(RECCTL, *arguments)[1]:.0f} MiB")


def main(names):
    known = ["group", "print", "summary", "minute", "memory"]
    if set(names) - set(known):
        sys.exit(__doc__)
    subprocess.run(["make", "-s", "-C", BUILD, "recctl/recctl", "tests/bench/requests"], check=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        bench = Bench(pathlib.Path(folder))
        for name in names or known:
            getattr(bench, name)()


if __name__ == "__main__":
    main(sys.argv[2:])
