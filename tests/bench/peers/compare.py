"""flightrec beside the floor, LTTng-UST and the JDK's JFR. Usage: compare.py BUILD_DIR [PART...]

The parts are: emit tail cost sustained level. The recorders take turns, so that all see the same
machine, and each recording is read back."""

import contextlib
import pathlib
import statistics
import sys
import tempfile
import time

from recorders import Flightrec, Run, find_peers

MILLION = 1_000_000
ROUNDS = 300
WARM_UP = 30  # Rounds that are left out, for the JVM's compiler and everybody's first page faults.
PAUSE = 0.002
REPEATS = 3
SUSTAINED_RATE, SUSTAINED_SECONDS = 15 * MILLION, 10
# Title, goal, shape, variety and threads.
EMITS = [
    ("Three integers, 1 thread", "1.15 x floor, and a tenth of LTTng-UST", "three", 1, 1),
    ("Three integers, 2 threads", "1.15 x floor, and a tenth of LTTng-UST", "three", 1, 2),
    ("With a 24-byte string, one of 100", "1.5 x floor", "string", 100, 1),
    ("With a pooled label, one of 100", "2 x floor", "label", 100, 1),
    ("With a 20-frame stack seen before", "150 ns, and a tenth of JFR", "stack", 1, 1),
    ("A timed event under its threshold", "2.1 x floor", "brief", 1, 1),
]
# What varies, the shape, and how many of them.
LEVELS = [("threads", "three", [2, 20]), ("types", "types", [10, 100, 1000]),
          ("labels", "label", [10, 100, 1000]), ("stacks", "stacks", [10, 100, 1000])]


def heading(title, goal):
    print(f"\n{title}" + f" (goal: {goal})" * bool(goal), flush=True)


def row(name, text, lost=0):
    print(f"  {name:20}{text}" + f"  DOES NOT COUNT: {lost:,.0f} events lost" * bool(lost),
          flush=True)


def take_turns(runs, rounds, pause):
    """The median nanoseconds of an event and of the floor, for each run."""
    answers = [[] for _ in runs]
    for _ in range(WARM_UP + rounds):
        for run, its in zip(runs, answers):
            its.append(run("burst"))
            time.sleep(pause)
    return [tuple(statistics.median(ns for answer in its[WARM_UP:] for ns in answer[column::2])
                  for column in (0, 1)) for its in answers]


class Bench:
    def __init__(self, build, scratch):
        self.scratch = scratch
        self.ours = Flightrec(build)
        self.recorders = [self.ours, *find_peers(scratch)]

    @contextlib.contextmanager
    def start(self, shape, *arguments):
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(Run(recorder, self.scratch, shape, *arguments))
                   for recorder in self.recorders if shape in recorder.shapes]

    def emit(self):
        for title, goal, *arguments in EMITS:
            heading(title, goal)
            with self.start(*arguments) as runs:
                medians = take_turns(runs, ROUNDS, PAUSE)
                ours, floor = medians[0]
                trip = statistics.median(runs[0]("trip")[0] for _ in range(5))
                row("the floor", f"{floor:7.1f} ns; a round trip between cores, {trip:.0f} ns")
                for run, (ns, _) in zip(runs, medians):
                    run.stop()
                    row(run.recorder.name, f"{ns:7.1f} ns {ns / floor:7.2f} x floor "
                        f"{ns / ours:6.1f} x flightrec", run.read_back())

    def tail(self):
        heading("One emit at 1 million/s, timer included", "p99.9 100 ns, p99.99 500 ns")
        with self.start("three") as runs:
            orders = [(runs[0], "noise"), *((run, "tail") for run in runs)]
            rounds = [[run(order, MILLION, 2 * MILLION) for run, order in orders]
                      for _ in range(1 + 5)]
            floor, *texts = ("median {:.0f} ns, p99.9 {:.0f} ns, p99.99 {:.0f} ns".format(
                *map(statistics.median, zip(*answers))) for answers in zip(*rounds[1:]))
            row("the floor", floor)
            for run, text in zip(runs, texts):
                run.stop()
                row(run.recorder.name, text, run.read_back())

    def one_cost(self, recorder):
        """CPU and bytes an event, the floor, and the events lost."""
        count = 12 * MILLION
        with Run(recorder, self.scratch, "three") as run:
            (_, floor), = take_turns([run], 20, PAUSE)
            before = run.cpu_ns()
            run("paced", 4 * MILLION, count)
            run.stop()
            cpu = run.cpu_ns() - before
            lost = run.read_back()
            return cpu / count, run.bytes / run.recorded, floor, lost

    def cost(self):
        heading("All threads and daemons, to disk, at 4 million/s", "5.5 x floor, 15 bytes")
        rounds = [[self.one_cost(recorder) for recorder in self.recorders] for _ in range(REPEATS)]
        floor = statistics.median(costs[0][2] for costs in rounds)
        for recorder, costs in zip(self.recorders, zip(*rounds)):
            cpu, size, _, _ = map(statistics.median, zip(*costs))
            row(recorder.name, f"{cpu:7.1f} ns {cpu / floor:7.2f} x floor {size:6.1f} bytes",
                sum(cost[3] for cost in costs))

    def sustained(self):
        heading(f"Sustained for {SUSTAINED_SECONDS} s, one thread", "15 million/s")
        for recorder in self.recorders:
            # Nothing may expire, or the count could not be checked.
            with Run(recorder, self.scratch, "three", settings="max-size=8GiB") as run:
                seconds, before = 0, run.cpu_ns()
                while seconds < SUSTAINED_SECONDS:
                    seconds += run("paced", SUSTAINED_RATE, SUSTAINED_RATE // 2)[0]
                began = time.monotonic()
                run.stop()
                backlog, cpu = time.monotonic() - began, run.cpu_ns() - before
                row(recorder.name, f"{run.emitted / seconds / MILLION:7.1f} million/s, "
                    f"{cpu / run.emitted:.0f} ns of CPU each"
                    + f", all stored {backlog:.2f} s after the last" * (recorder is self.ours),
                    run.read_back())

    def level(self):
        heading("flightrec with more of each: an emit; the CPU of the drain", "level")
        for what, shape, counts in LEVELS:
            with contextlib.ExitStack() as stack:
                runs = [stack.enter_context(Run(
                    self.ours, self.scratch, shape, settings="max-size=8GiB",
                    **{"threads" if what == "threads" else "variety": count})) for count in counts]
                before = [run.drain_ns() for run in runs]
                medians = take_turns(runs, ROUNDS, 10 * PAUSE if what == "threads" else PAUSE)
                for count, run, (ns, _), cpu in zip(counts, runs, medians, before):
                    cpu = run.drain_ns() - cpu
                    run.stop()
                    row(f"{count:,} {what}", f"{ns:7.1f} ns {ns / medians[0][0]:6.2f} x the first; "
                        f"{cpu / run.emitted:5.1f} ns", run.read_back())


def main():
    parts = ["emit", "tail", "cost", "sustained", "level"]
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    build = pathlib.Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=build, prefix="bench-") as scratch:
        bench = Bench(build, pathlib.Path(scratch))
        for part in sys.argv[2:] or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
