"""Starts each recorder's subject, gives it orders, and reads its recording back.

subject.c lists the orders."""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
NAMESPACES = ["unshare", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--kill-child"]


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def size_of(files):
    return sum(file.stat().st_size for file in files)


class Flightrec:
    name = "flightrec"
    shapes = {"three", "string", "label", "brief", "stack", "stacks", "types"}

    def __init__(self, build):
        self.program = build / "tests/bench/peers/subject"
        self.recctl = build / "recctl/recctl"

    def command(self, folder, arguments, settings):
        return ["env", f'FLIGHTREC=dir="{folder}/rec",{settings}', self.program, *arguments]

    def read_back(self, folder):
        """Returns the events and the bytes. A rebuild unpacks, checks and counts every chunk."""
        output(self.recctl, "index", folder / "rec", "--rebuild")
        answer = output(self.recctl, "query", folder / "rec", "--format", "csv",
                        "SELECT total(count) AS n FROM chunk_events WHERE type LIKE 'bench.%'")
        return float(answer.split()[-1]), size_of(folder.glob("rec/*/*.jfr*"))


class Lttng:
    shapes = {"three", "string"}

    def __init__(self, scratch):
        self.name = "LTTng-UST " + output("pkg-config", "--modversion", "lttng-ust").strip()
        self.program = scratch / "lttng-subject"
        output("lttng-sessiond", "--version")
        output("babeltrace2", "--version")
        output(*NAMESPACES, "true")
        output(*os.environ.get("CC", "cc").split(), "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{HERE}",
               HERE / "subject.c", HERE / "lttng.c", "-o", self.program,
               *output("pkg-config", "--cflags", "--libs", "lttng-ust").split())

    def command(self, folder, arguments, _settings):
        return [*NAMESPACES, "sh", HERE / "lttng.sh", folder, self.program, *arguments]

    def read_back(self, folder):
        counts = output("babeltrace2", folder / "trace", "--component", "sink.utils.counter",
                        "--params", "step=+0")
        return (int(re.search(r"(\d+) Event messages?", counts)[1]),
                size_of(folder.glob("trace/**/all_*")))


class Jfr:
    shapes = {"three", "string", "label", "brief", "stack"}

    def __init__(self, scratch, home):
        self.bin = pathlib.Path(home, "bin")
        self.name = "JFR " + output(self.bin / "java", "--version").split()[1].split(".")[0]
        self.classes = tempfile.mkdtemp(dir=scratch)
        output(self.bin / "javac", "-d", self.classes, HERE / "Subject.java")

    def command(self, folder, arguments, _settings):
        return [self.bin / "java", f"-XX:FlightRecorderOptions:repository={folder}/chunks",
                "-Xlog:disable", "-cp", self.classes, "Subject", *arguments, folder / "all.jfr"]

    def read_back(self, folder):
        summary = output(self.bin / "jfr", "summary", folder / "all.jfr")
        return (sum(map(int, re.findall(r"^ *bench\.\w+ +(\d+)", summary, re.M))),
                size_of([folder / "all.jfr"]))


def find_peers(scratch):
    """Those that are installed: LTTng-UST, the JDK on PATH, and the one in JAVA_HOME."""
    javac = shutil.which("javac")
    homes = [javac and pathlib.Path(javac).resolve().parents[1], os.environ.get("JAVA_HOME")]
    homes = dict.fromkeys(pathlib.Path(home).resolve() for home in homes if home)
    peers = []
    for kind, arguments in [(Lttng, []), *((Jfr, [home]) for home in homes)]:
        try:
            peers.append(kind(scratch, *arguments))
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{kind.__name__} is left out: {error}", file=sys.stderr)
    return peers


def family(pid):
    """The process and its descendants, among which a pid namespace keeps its daemons."""
    children = [int(child) for file in pathlib.Path(f"/proc/{pid}/task").glob("*/children")
                for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


class Run:
    """One subject and its recording, in a folder that lasts until the end of the `with`."""

    def __init__(self, recorder, scratch, shape, variety=1, threads=1, settings=""):
        self.recorder, self.shape = recorder, shape
        self.folder = pathlib.Path(tempfile.mkdtemp(dir=scratch))
        self.emitted = self.recorded = self.bytes = None
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                recorder.command(self.folder, [shape, str(variety), str(threads)], settings),
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
        self.answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def answer(self):
        numbers = self.process.stdout.readline().split()
        if not numbers:
            sys.exit(f"{self.recorder.name} failed:\n{(self.folder / 'log').read_text()}")
        return [float(number) for number in numbers]

    def __call__(self, *order):
        print(*order, file=self.process.stdin, flush=True)
        return self.answer()

    def cpu_ns(self):
        """Of all threads and daemons. The clock's id is what clock_getcpuclockid() gives."""
        return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in family(self.process.pid))

    def drain_ns(self):
        return sum(int((task / "schedstat").read_text().split()[0])
                   for task in pathlib.Path(f"/proc/{self.process.pid}/task").iterdir()
                   if (task / "comm").read_text() == "frec-recorder\n")

    def stop(self):
        self.emitted, = self("stop")

    def read_back(self):
        """Returns how many events are missing."""
        self.process.stdin.close()
        self.process.wait()
        self.recorded, self.bytes = self.recorder.read_back(self.folder)
        return (1 if self.shape == "brief" else self.emitted) - self.recorded
