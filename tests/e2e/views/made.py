"""Made-up recordings whose every sample is known, and a test case that reads them."""

import json
import pathlib
import shutil
import subprocess
import tempfile
import unittest

from reading.writer import MS, SECOND, START, Writer, fields_of
from support import ENVIRONMENT, PATIENCE, RECCTL

WHO = "eventThread:thread stackTrace:stack "
BLOCK = WHO + "address:long size:long weight:long "
SAMPLE = "sampledThread:thread stackTrace:stack state:string "
EVENTS = {
    "jdk.ActiveSetting": "id:long name:string value:string",
    "jdk.ExecutionSample": SAMPLE,
    "jdk.ObjectAllocationSample": WHO + "objectClass:class weight:long",
    "jdk.ObjectAllocationInNewTLAB": WHO + "objectClass:class allocationSize:long tlabSize:long",
    "jdk.DataLoss": "amount:long",
    "profiler.WallClockSample": SAMPLE + "samples:int timeSpan:span",
    "profiler.NativeLock": "duration:span " + WHO + "address:long",
    "profiler.Malloc": WHO + "address:long size:long",
    "app.Request": "duration:span " + WHO,
    "app.Query": "duration:span " + WHO,
    "app.Miss": WHO,
}
OUR_EVENTS = {
    "flightrec.Recording": "id:string service:string host:string pid:long buildId:string "
                           "began:time",
    "flightrec.Module": "name:string path:string buildId:string",
    "flightrec.Symbol": "method:method mangled:string",
    "flightrec.Allocation": BLOCK,
    "flightrec.HeapCensus": "samples:long size:long",
    "flightrec.LiveBlock": BLOCK + "age:span",
    "flightrec.PageFault": WHO + "address:long major:boolean file:string offset:long",
    "flightrec.Loss": "duration:span eventThread:thread count:long cause:string",
    "flightrec.Throttled": "type:string count:long",
    "flightrec.Overflow": "pool:string count:long",
    "flightrec.Problem": "message:string",
    "flightrec.UnsampledThread": "eventThread:thread cause:string",
}


def at(ns):
    """A time of the made-up recordings, as one would type it."""
    seconds = 20 + ns // SECOND
    return f"2023-11-14T22:{13 + seconds // 60}:{seconds % 60:02}.{ns % SECOND:09}Z"


class Chunk(Writer):
    """Times are in nanoseconds from START. Without a pid it is another writer's."""

    def __init__(self, start=0, length=10 * SECOND, pid=100, build="", interval=10 * MS):
        super().__init__(start, length, pid)
        for name, text in {**EVENTS, **(OUR_EVENTS if pid else {})}.items():
            self.declare(name, fields_of(text))
        if pid:
            self.add("flightrec.Recording", start, id=f"recording-{pid}", service="app", pid=pid,
                     buildId=build, began=START + pid)
            self.setting("interval", interval)

    def add(self, type_name, time, stack=None, thread=("worker", 1), times=1, **values):
        values.update(startTime=START + time, stackTrace=stack, eventThread=thread,
                      sampledThread=thread)
        self.put(type_name, [values.get(name) for name, _ in self.types[type_name]], times)
        return self

    def setting(self, name, value):
        return self.add("jdk.ActiveSetting", self.start, id=self.ids["jdk.ExecutionSample"],
                        name=name, value=str(value))

    def cpu(self, stack, times=1, time=None, state="STATE_DEFAULT", **values):
        return self.add("jdk.ExecutionSample", self.start if time is None else time, stack,
                        times=times, state=state, **values)


class MadeCase(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.tmp = pathlib.Path(tempfile.mkdtemp(prefix="flightrec-test-"))
        self.addCleanup(shutil.rmtree, self.tmp)

    def write(self, *chunks, name="in.jfr"):
        (self.tmp / name).write_bytes(b"".join(map(bytes, chunks)))

    def recctl(self, *arguments, status=0, **options):
        done = subprocess.run([RECCTL, *map(str, arguments)], cwd=self.tmp, capture_output=True,
                              encoding="utf-8", timeout=PATIENCE,
                              **{"env": ENVIRONMENT, **options})
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def rows(self, *arguments, **options):
        output = self.recctl(*arguments, "--format", "json", **options).stdout
        return json.loads(output, parse_constant=self.fail)

    def view(self, name, columns, *flags, **options):
        """The chosen columns of each row."""
        return [tuple(row[column] for column in columns.split())
                for row in self.rows("view", name, "in.jfr", *flags, **options)]

    def peak_memory(self, *arguments):
        """In bytes. Through a small parent, since a child's peak begins at its parent's size."""
        script = ("import resource, subprocess, sys;"
                  "subprocess.run(sys.argv[1:], capture_output=True, check=True);"
                  "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
        return 1024 * int(subprocess.check_output(["python3", "-S", "-c", script, RECCTL,
                                                   *arguments], cwd=self.tmp, env=ENVIRONMENT))
