"""What the process statistics cost. Usage: system.py BUILD_DIR

The figure is the CPU time of all of flightrec's threads, with default settings."""

import pathlib
import subprocess
import sys
import tempfile
import time

SECONDS = 10
CASES = [
    ("Statistics, 1,000 idle threads", "0.5% of a core", "", ["crowd\t1000"]),
    ("Statistics, 1,000 that all run", "0.5% of a core", "", ["crowd\t1000\t500"]),
    ("Statistics, no other thread", "", "", []),
    ("The same with stats=off", "", "stats=off", []),
]


def recorder_ns(pid):
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in pathlib.Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text().startswith("frec-"))


def measure(worker, settings, orders):
    with tempfile.TemporaryDirectory() as repository, subprocess.Popen(
            [worker], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for order in f"start\tdir={repository},{settings}", *orders:
            print(order, file=process.stdin, flush=True)
            if not process.stdout.readline().startswith("0\t"):
                sys.exit(f"system.py: the worker could not {order}")
        time.sleep(2.5)  # Until every thread has been seen once.
        began, before = time.monotonic_ns(), recorder_ns(process.pid)
        time.sleep(SECONDS)
        return (recorder_ns(process.pid) - before) / (time.monotonic_ns() - began)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    worker = "tests/e2e/system/worker"
    subprocess.run(["make", "-s", "-C", sys.argv[1], worker], check=True)
    for what, goal, settings, orders in CASES:
        share = measure(pathlib.Path(sys.argv[1], worker), settings, orders)
        print(f"{what:34} {goal:22} {share:.3%} of a core", flush=True)


if __name__ == "__main__":
    main()
