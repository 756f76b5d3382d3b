"""What the profilers cost a program, beside gperftools and heaptrack.

Usage: profilers.py BUILD_DIR [start sample heap lock redis]
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time

BUILD = pathlib.Path(sys.argv[1]).resolve()
RECCTL, COSTS = BUILD / "recctl/recctl", BUILD / "tests/bench/costs"
PRELOAD = BUILD / ".libs/libflightrec-preload.so"
REDIS_ROUNDS = 12


def row(what, goal, measured):
    print(f"{what:<34} {goal:<22} {measured}", flush=True)


def library(name):
    return next(pathlib.Path("/usr/lib").glob(f"*-linux-gnu/{name}"), None)


def output(*command, **environment):
    return subprocess.run(list(map(str, command)), env={**os.environ, **environment}, check=True,
                          capture_output=True, text=True).stdout


def numbers(*command, **environment):
    line = re.search(r"(?m)^[-\d. ]+$", output(*command, **environment))[0]
    return list(map(float, line.split()))


def ours(settings="", repository="rec"):
    return [RECCTL, "run", "-s", f"dir={repository},{settings}", "--"]


def start():
    ways = {"bare": ([], {}), "run": (ours(), {}),
            "preload": ([], {"LD_PRELOAD": str(PRELOAD), "FLIGHTREC": "dir=rec,cpu=10ms"})}
    if library("libprofiler.so.0"):
        ways["gperftools"] = [], {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof"}
    times = {name: [] for name in ways}
    for _ in range(51):
        for name, (prefix, environment) in ways.items():
            began = time.monotonic_ns()
            times[name].append(numbers(*prefix, COSTS, "start", **environment)[0] - began)
    added = {name: (statistics.median(times[name]) - statistics.median(times["bare"])) / 1e6
             for name in ways}
    row("Start, until main()", "5 ms more",
        f"recctl run {added['run']:.1f} ms more, LD_PRELOAD {added['preload']:.1f}"
        + (f"; gperftools {added['gperftools']:.1f}" if "gperftools" in added else ""))


def sample():
    ways = {"ours": ([*ours("cpu=1ms,stats=off"), COSTS, "sample"], {})}
    if library("libprofiler.so.0"):
        ways["gperftools"] = [COSTS, "sample"], {
            "LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof",
            "CPUPROFILE_FREQUENCY": "1000"}
    runs = {name: [] for name in ways}
    for _ in range(3):
        for name, (command, environment) in ways.items():
            runs[name].append(numbers(*command, **environment))
    cost = {name: [statistics.median(column) / 1e3 for column in zip(*found)]
            for name, found in runs.items()}
    row("A signal at 25 frames", "below gperftools",
        f"{sum(cost['ours']):.1f} us, of which {cost['ours'][1]:.1f} on our threads"
        + (f"; gperftools {sum(cost['gperftools']):.1f}" if "gperftools" in cost else ""))


def more(*command, **environment):
    hooked, bare = numbers(*command, **environment)
    return f"{hooked - bare:.1f} ns more"


def heap():
    found = [more(*ours("cpu=off,heap=512KiB"), COSTS, "heap")]
    if shutil.which("heaptrack"):
        found.append("heaptrack " + more("heaptrack", "-o", "track", COSTS, "heap"))
    if library("libtcmalloc.so.4"):
        found.append("gperftools " + more(COSTS, "heap", LD_PRELOAD="libtcmalloc.so.4",
                                          HEAPPROFILE="heap"))
    row("malloc and free, not sampled", "5 ns more", "; ".join(found))


def lock():
    row("An uncontended lock", "3 ns more", more(*ours("cpu=off,locks=1ms"), COSTS, "lock"))


def cpu_time(pid):
    return sum(int(path.read_text().split()[0])
               for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat"))


@contextlib.contextmanager
def redis_server(prefix):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    server = subprocess.Popen([*prefix, "redis-server", "--bind", "127.0.0.1", "--port", str(port),
                               "--save", ""], stdout=subprocess.DEVNULL)

    def load():
        before = cpu_time(server.pid)
        output("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set,get", "-r", 100_000,
               "-n", 40_000, "-q")
        return cpu_time(server.pid) - before

    try:
        time.sleep(1)
        load()
        yield load
    finally:
        server.terminate()
        server.wait()


def own_share(repository, since):
    """Our threads and our handler by their own account, and the kernel's delivery of signals."""
    own, signals, host = json.loads(output(
        RECCTL, "query", repository, "--format", "json", f"""SELECT sum(overhead), sum(signals),
        sum(samples) * 1e7 + sum(unsampled) FROM "flightrec.Sampling"
        WHERE start_ns > {since}"""))[0].values()
    return (own + signals * numbers(COSTS, "signal")[0]) / host


def redis():
    if not shutil.which("redis-benchmark"):
        return row("Redis", "", "needs redis-server")
    with redis_server(ours("", "cpu")) as load:
        since = time.time_ns()
        for _ in range(REDIS_ROUNDS):
            load()
        row("Redis, cpu=10ms", "0.5% more CPU", f"{own_share('cpu', since):.2%}, our own time")
    with redis_server(ours("heap=on,locks=on", "all")) as load, redis_server([]) as bare:
        ratios = sorted(load() / bare() for _ in range(2 * REDIS_ROUNDS))
    low, middle, high = statistics.quantiles(ratios)
    row("Redis, cpu, heap and locks", "2% more CPU",
        f"{middle - 1:+.1%} against a bare server; quartiles {low - 1:+.1%}, {high - 1:+.1%}")


with tempfile.TemporaryDirectory(dir=BUILD) as scratch, contextlib.chdir(scratch):
    for benchmark in start, sample, heap, lock, redis:
        if benchmark.__name__ in (sys.argv[2:] or [benchmark.__name__]):
            benchmark()
