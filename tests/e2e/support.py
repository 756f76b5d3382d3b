"""What the end-to-end tests share: the scripted host, recctl, and the JDK as the judge."""

import atexit
import contextlib
import functools
import glob
import json
import os
import pathlib
import resource
import select
import shutil
import signal
import sqlite3
import struct
import subprocess
import tempfile
import time
import unittest

BUILD = pathlib.Path(os.environ["BUILD_DIR"])
SOURCE = pathlib.Path(os.environ["SOURCE_DIR"])
SANITIZER = os.environ.get("SANITIZER", "")
RECCTL = BUILD / "recctl/recctl"
HOST = BUILD / "tests/e2e/host/host"
SEAL = BUILD / "tests/e2e/seal"
NOBODY = 65534
PATIENCE = int(os.environ.get("PATIENCE", 120))  # Seconds until a hang is a failure.
QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"]

# The sanitizers' own fault handlers would count as the host's.
SANITIZER_OPTIONS = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_abort=0:exitcode=66"
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "FLIGHTREC"},
    "TZ": "UTC",
    "LC_ALL": "C.UTF-8",
    "ASAN_OPTIONS": SANITIZER_OPTIONS + ":allocator_may_return_null=1",
    "TSAN_OPTIONS": SANITIZER_OPTIONS + ":halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0"
                                        ":report_thread_leaks=0",
}
# A forked child has the memory of its parent's other threads, and would report it as leaked.
NO_LEAK_CHECK = {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":detect_leaks=0"}

as_root = unittest.skipUnless(os.geteuid() == 0, "needs root")
as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def unsanitized(why, sanitizer=""):
    """Skips a test under a sanitizer, or under that one."""
    return unittest.skipIf(SANITIZER and sanitizer in SANITIZER, why)


def scaled(count):
    """Sanitizers are there to see each path, and are too slow for the full numbers."""
    return count // 10 if SANITIZER else count


def with_namespaces(*flags):
    works = subprocess.run(["unshare", *flags, "true"], capture_output=True).returncode == 0
    return unittest.skipUnless(works, "needs the right to make namespaces")


def eventually(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{what} never came true")
        time.sleep(0.01)
    return value


def found_below(top, pattern):
    """Unlike Path.glob(), this does not mind directories that vanish meanwhile."""
    return sorted(top / name for name in glob.glob(pattern, root_dir=top, recursive=True))


def make_sqlite_refuse(path, table):
    """Leaves the file healthy, but only this connection knew how to write to the table."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.create_function("unknown_elsewhere", 1, len, deterministic=True)
        db.execute(f"CREATE INDEX extra ON {table} (unknown_elsewhere(id))")


@functools.cache
def judge_process():
    classes = f"{BUILD}/tests/e2e/judge:/usr/share/java/lz4-java.jar"
    process = subprocess.Popen(["java", *QUICK_JVM, "-cp", classes, "Judge"], env=ENVIRONMENT,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(process.communicate)
    return process


class Verdict:
    """What the JDK finds in some files. It fails if it cannot read one, or if `strict` and an
    event has a wrong value, thread, label or stack."""

    def __init__(self, *paths, strict=True):
        process = judge_process()
        print(*paths, sep="\t", file=process.stdin, flush=True)
        found = json.loads(process.stdout.readline())
        if found["unreadable"] or (strict and found["wrong"]):
            raise AssertionError("\n".join(found["unreadable"] + found["wrong"]))
        self.counts, self.events = found["counts"], found["events"]
        self.markers, self.backwards = found["markers"], found["backwards"]
        self.runs = {int(lane): runs for lane, runs in found["runs"].items()}
        self.pids = {int(lane): pid for lane, pid in found["pids"].items()}
        self.total = sum(self.counts.values())
        self.numbered = sum(self.recorded(lane) for lane in self.runs)
        self.lost = self.sum_of("flightrec.Loss")

    def of(self, name):
        return [event for event in self.events if event["type"] == name]

    def fields(self, name, field):
        return [event["fields"][field] for event in self.of(name)]

    def sum_of(self, name):
        return sum(self.fields(name, "count"))

    def recorded(self, lane):
        return sum(end - start for start, end in self.runs.get(lane, []))


class Process:
    """A process of ours, in a group of its own, that speaks in lines."""

    def __init__(self, case, command, environment=None, **options):
        self.errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self.errors, bufsize=0, env={**ENVIRONMENT, **(environment or {})},
            cwd=case.tmp, start_new_session=True, **options)
        self.pid = self.process.pid
        case.addCleanup(self.close)

    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 16, 0).decode(errors="replace")

    def close(self):
        # Its children are in its group. Once it has been reaped, they end with their input.
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()
        self.errors.close()


class Host(Process):
    """A running tests/e2e/host."""

    def __init__(self, case, prefix=(), environment=None, program=HOST, **options):
        super().__init__(case, [*prefix, program], environment, **options)

    def send(self, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        self.process.stdin.write(b"\t".join(words) + b"\n")

    def answer(self):
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            raise AssertionError("the host does not answer")
        line = self.process.stdout.readline().decode(errors="replace")
        if not line:
            raise AssertionError(f"the host ended with {self.wait()}: {self.stderr()}")
        code, text = line.rstrip("\n").split("\t", 1)
        return int(code), text

    def attempt(self, *words):
        """The command's number and text."""
        self.send(*words)
        return self.answer()

    def __call__(self, *words):
        code, text = self.attempt(*words)
        if code:
            raise AssertionError(f"{words} gave {code}: {text} {self.stderr()}")
        return text

    def wait(self):
        return self.process.wait(PATIENCE)

    def end(self, *words):
        """Sends a command that ends the host, and gives its status."""
        self.send(*words)
        return self.wait()

    def finish(self):
        self.attempt("stop")  # It has more patience with a slow disk than exit has.
        status = self.end("exit", 0)
        if status or self.stderr():
            raise AssertionError(f"the host ended with {status}: {self.stderr()}")

    def kill(self):
        self.process.kill()
        self.wait()

    def proc(self, name):
        return pathlib.Path(f"/proc/{self.pid}/{name}")

    def memory(self, field="RssAnon"):
        """In bytes."""
        lines = self.proc("status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))

    def threads(self):
        found = {}
        for task in self.proc("task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found[(task / "comm").read_text().strip()] = task
        return found


class Case(unittest.TestCase):
    """Gives each test a directory, and a repository in it."""

    maxDiff = None

    def setUp(self):
        self.tmp = pathlib.Path(tempfile.mkdtemp(prefix="flightrec-test-")).resolve()
        self.tmp.chmod(0o755)
        self.repo = self.tmp / "rec"
        self.dumps_made = 0
        self.addCleanup(self.clean)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def shadows(self):
        """What this test's recordings have in shared memory."""
        found = set()
        for identity in found_below(pathlib.Path("/dev/shm"), "flightrec-*/*/*"):
            with contextlib.suppress(OSError):
                if identity.name.isalpha() and identity.stat().st_size < 1 << 16 \
                        and bytes(self.tmp) in identity.read_bytes():
                    found.add(identity.parent)
        return sorted(found)

    def clean(self):
        for shadow in self.shadows():
            shutil.rmtree(shadow.parent, ignore_errors=True)
        subprocess.run(["rm", "-rf", self.tmp], check=True)

    def afresh(self):
        """For the next round of a test that has several."""
        self.doCleanups()
        self.setUp()

    def launch(self, **options):
        host = Host(self, **options)
        host("counts", self.tmp / "counts")
        return host

    def start(self, settings="", **options):
        host = self.launch(**options)
        host("start", f"dir={self.repo},stats=off,{settings}")
        return host

    def settle_for_fork(self, host):
        """A sanitizer's allocator may be locked in the child if another thread was in it, as
        ours are while they start and store their first chunk."""
        if SANITIZER:
            self.store()
            eventually(lambda: all("State:\tS" in (task / "status").read_text()
                                   for task in host.threads().values()), "idle threads")

    def start_to_fork(self, settings=""):
        host = Case.start(self, settings, environment=NO_LEAK_CHECK)
        self.settle_for_fork(host)
        return host

    def emitted(self):
        """By lane, the number of emits that have returned."""
        with open(self.tmp / "counts", "rb") as file:
            lanes, = struct.unpack("Q", file.read(8))
            counts = struct.unpack(f"{lanes}Q", file.read(8 * lanes))
        return {lane: count for lane, count in enumerate(counts, 1) if count}

    def recctl(self, *arguments, status=0, program=RECCTL, **options):
        options.setdefault("env", ENVIRONMENT)
        result = subprocess.run([program, *map(str, arguments)], capture_output=True,
                                encoding="utf-8", timeout=PATIENCE, cwd=self.tmp, **options)
        self.assertIn(result.returncode, status if isinstance(status, tuple) else [status],
                      result.stderr)
        return result

    def query(self, sql, source=None, **options):
        """Rows, as lists."""
        output = self.recctl("query", source or self.repo, sql, "--format", "json", **options)
        return [list(row.values()) for row in json.loads(output.stdout)]

    def value(self, sql, source=None):
        return self.query(sql, source)[0][0]

    def states(self):
        return [state for state, in self.query("SELECT state FROM recordings ORDER BY id")]

    def status(self, source):
        lines = self.recctl("status", source).stdout.splitlines()
        found = {}
        for line in lines:
            found[line[:13].strip()] = found.get(line[:13].strip(), "") + line[13:]
        return found

    def dump(self, source=None, *flags):
        self.dumps_made += 1
        self.last_dump = self.tmp / f"dump-{self.dumps_made}.jfr"
        self.recctl("dump", source or self.repo, "-o", self.last_dump, *flags)
        return Verdict(self.last_dump)

    def rotate(self, host=None):
        """Ends the chunk of that process, or of each in the repository."""
        self.recctl(host.pid if host else self.repo, program=SEAL)

    def store(self, host=None):
        """Also waits until the sealed chunks are compressed, and in the index."""
        def done():
            if found_below(self.repo, "**/????????.jfr"):
                return False
            with contextlib.suppress(sqlite3.OperationalError), contextlib.closing(
                    sqlite3.connect(f"file:{self.repo}/index.db?mode=ro", uri=True)) as index:
                rows = index.execute("SELECT path FROM chunks").fetchall()
                return {self.repo / path for path, in rows} >= set(self.chunks())
            return not self.chunks()

        self.rotate(host)
        eventually(done, "the storing of chunks")

    def chunks(self):
        return found_below(self.repo, "**/*.jfr.lz4")

    def crash_dump(self):
        dumps = list(self.repo.glob("dumps/crash-*.jfr"))
        self.assertEqual(len(dumps), 1, dumps)
        return Verdict(dumps[0])

    def public(self, program):
        """A copy that another user can run."""
        return shutil.copy(program, self.tmp)

    def assert_whole(self, verdict, in_flight=False):
        """Every emit that returned is there, once, and nothing was lost."""
        self.assertEqual(verdict.lost, 0, verdict.of("flightrec.Loss"))
        emitted, runs = self.emitted(), dict(verdict.runs)
        self.assertTrue(emitted)
        for lane, found in verdict.runs.items():
            # After a kill, each thread may have committed one that it had not yet counted.
            count = emitted.get(lane, 0)
            if in_flight and found == [[0, count + 1]]:
                runs[lane] = [[0, count]]
        self.assertEqual({lane: found for lane, found in runs.items() if found != [[0, 0]]},
                         {lane: [[0, count]] for lane, count in emitted.items()})

    def assert_accounted(self, verdict, others=0):
        """Recorded and lost add up to what was emitted."""
        self.assertEqual(verdict.numbered + verdict.lost, sum(self.emitted().values()) + others)
