"""Made-up recordings for the exports, and a test case that exports them."""

import random
import subprocess

from reading.writer import MS, SECOND, START, Frame, fields_of, record, string, varint
from support import ENVIRONMENT, PATIENCE, RECCTL
from views import made

MIB = 1 << 20
HOSTILE = (b"</script><!--<img src=//a.invalid/ onerror=alert(1)>\"'\\;\n\r\x1b[31m\xff"
           + "\u202e\u00e9\U0001F680".encode())
# As a terminal shows it.
SHOWN = ("</script><!--<img src=//a.invalid/ onerror=alert(1)>\"'\\;\\n\\r\\x1b[31m\\xff"
         "\\u202e\u00e9\U0001F680")


class Chunk(made.Chunk):
    """With more types. A type that is given has just those fields after its start."""

    def __init__(self, *arguments, types=None, **options):
        super().__init__(*arguments, **options)
        for name, fields in {
            "app.Request": "duration:span " + made.WHO + "path:string status:long",
            "jdk.CPULoad": "jvmUser:double jvmSystem:double machineTotal:double",
            "jdk.ResidentSetSize": "size:long peak:long",
            "flightrec.Process": "duration:span cpu:span threads:long descriptors:long",
            "flightrec.Crash": made.WHO + "signalName:string",
            **(types or {}),
        }.items():
            self.declare(name, fields_of(fields))

    def request(self, start, duration, path="/", **values):
        return self.add("app.Request", start, duration=duration, path=path, **values)


def service():
    """Ten seconds in two chunks. It parses and writes in the first four, and compresses and walks
    in the last four, at 100 samples a second."""
    first, second = Chunk(0, 5 * SECOND), Chunk(5 * SECOND, 5 * SECOND)
    for time in range(0, 4 * SECOND, 40 * MS):
        first.cpu("parse serve main", 3, time)
        first.cpu("libc.so.6`write serve main", 1, time, thread=("io", 2))
        second.cpu("compress serve main", 2, 6 * SECOND + time)
        second.cpu("walk walk walk main", 2, 6 * SECOND + time)
    first.add("profiler.WallClockSample", SECOND, "poll main", samples=1, timeSpan=700 * MS,
              state="STATE_SLEEPING")
    first.add("profiler.WallClockSample", SECOND, "parse main", samples=1, timeSpan=300 * MS,
              state="STATE_RUNNABLE")
    first.add("flightrec.Allocation", SECOND, "malloc parse main", size=1024, weight=MIB, times=3)
    first.add("flightrec.PageFault", SECOND, "load main", major=1, times=2)
    first.add("flightrec.PageFault", SECOND, "load main", times=5)
    second.add("profiler.NativeLock", 6 * SECOND, "lock main", duration=2 * SECOND)
    for chunk, stack in (first, "freed main"), (second, "leak main"):
        end = chunk.start + chunk.length
        chunk.add("flightrec.HeapCensus", end - MS, size=MIB)
        chunk.add("flightrec.LiveBlock", end - MS, stack, size=64, weight=MIB, age=8 * SECOND)
        for time in range(chunk.start + SECOND, end + 1, SECOND):
            chunk.add("jdk.CPULoad", time - 1, jvmUser=0.25, jvmSystem=0.125)
            chunk.add("jdk.ResidentSetSize", time - 1, size=(time // SECOND) * MIB)
            chunk.add("flightrec.Process", time - SECOND, duration=SECOND - 1, cpu=SECOND // 2)
    first.request(SECOND, 30 * MS, "/early", status=200, stack="serve main")
    second.request(7 * SECOND, 900 * MS, "/late", status=-1, stack="serve main")
    return first, second


def hostile():
    """HOSTILE and formulas as each kind of text."""
    chunk = Chunk(types={"app.Odd": made.WHO + "=sum:string"})
    stack, thread = (Frame(HOSTILE, HOSTILE), "=cmd"), (HOSTILE, 7)
    chunk.cpu(stack, thread=thread)
    chunk.request(SECOND, SECOND, HOSTILE, stack=stack, thread=thread)
    chunk.add("app.Odd", 3 * SECOND, thread=("=1+1", 8), **{"=sum": " @SUM(A1)"})
    return chunk.add("flightrec.Crash", 4 * SECOND, stack, thread, signalName=HOSTILE)


def crowd(samples, stacks, chunks, seed=1):
    """Yields the chunks of an hour of a busy program. Its stacks are 10 to 40 deep and branch at
    any depth. Half of the samples are from a hundredth of them, and the rest from any."""
    choose, model = random.Random(seed), Chunk()
    frames = [model.frame(f"space{number % 50}::Class{number % 700}::method{number}")
              for number in range(min(stacks, 20000))]
    known = [[model.frame("main")]]
    while len(known) < stacks:
        trunk = choose.choice(known)
        trunk = trunk[choose.randrange(min(len(trunk), 4)):][-37:]
        known.append(choose.choices(frames, k=max(10 - len(trunk), 3)) + trunk)
    known = [b"\0" + varint(len(stack)) + b"".join(stack) for stack in known]
    length, count = 3600 * SECOND // chunks, samples // chunks
    for number in range(chunks):
        chunk, tails = Chunk(number * length, length), {}
        chunk.pools.update(model.pools)
        thread, kind = chunk.encode("thread", ("worker", 1)), chunk.ids["jdk.ExecutionSample"]
        for index in range(count):
            stack = int(choose.random() * (stacks if index % 2 else stacks / 100))
            if stack not in tails:
                key = chunk.known["stack", stack] = chunk.key("stack", known[stack])
                tails[stack] = thread + key + string("STATE_DEFAULT")
            if index % 20 == 0:
                time = chunk.start + length * index // count
                start = varint(START + time)
                chunk.request(time, int(choose.expovariate(1 / MS)) + 1, f"/item/{index}",
                              stack=stack)
            chunk.records.append(record(kind, start + tails[stack]))
        yield chunk


class ExportCase(made.MadeCase):
    def attempt(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
        done = subprocess.run([RECCTL, "export", *map(str, arguments)], cwd=self.tmp,
                              stderr=subprocess.PIPE, timeout=PATIENCE, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def export(self, form, *flags, source="in.jfr", **options):
        return self.attempt(form, source, *flags, **options).stdout

    def save(self, form, *flags, source="in.jfr", **options):
        self.attempt(form, source, "-o", f"out.{form}", *flags, **options)
        return self.tmp / f"out.{form}"

    def error(self, *arguments, status, **options):
        return self.attempt(*arguments, status=status, **options).stderr.decode()
