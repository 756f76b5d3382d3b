"""Made-up recordings whose every sample is known, and a test case that reads them."""

import collections
import json
import pathlib
import shutil
import struct
import subprocess
import tempfile
import unittest

from support import ENVIRONMENT, PATIENCE, RECCTL

US, MS, SECOND = 10**3, 10**6, 10**9
START = 1700000000 * SECOND  # 2023-11-14 22:13:20 UTC

# A frame may also be given as "function" or "module`function".
Frame = collections.namedtuple("Frame", "function module address line type descriptor mangled",
                               defaults=("app", 0, 0, "C++", "()V", None))

PRIMITIVES = {"boolean": "boolean", "int": "int", "long": "long", "string": "java.lang.String"}
CONSTANTS = {
    "thread": ("java.lang.Thread", "osName:string osThreadId:long processId:long"),
    "class": ("java.lang.Class", "name:string"),
    "method": ("jdk.types.Method", "type:class name:string descriptor:string"),
    "frame": ("jdk.types.StackFrame", "method:method lineNumber:int bytecodeIndex:int type:string"),
    "stack": ("jdk.types.StackTrace", "truncated:boolean frames:frame"),
}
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
    "flightrec.Problem": "message:string",
    "flightrec.UnsampledThread": "eventThread:thread cause:string",
}


def varint(number):
    number, out = number % 2**64, bytearray()
    while number >= 0x80 and len(out) < 8:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def string(text):
    if text is None:
        return b"\0"
    text = text.encode() if isinstance(text, str) else text
    return b"\3" + varint(len(text)) + text


def record(type_id, body):
    body = varint(type_id) + body
    size = len(body) + 4
    return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) \
        + body


def fields_of(text):
    return [field.split(":") for field in text.split()]


def at(ns):
    """A time of the made-up recordings, as one would type it."""
    seconds = 20 + ns // SECOND
    return f"2023-11-14T22:{13 + seconds // 60}:{seconds % 60:02}.{ns % SECOND:09}Z"


class Chunk:
    """Times are in nanoseconds from START. Without a pid it is another writer's."""

    def __init__(self, start=0, length=10 * SECOND, pid=100, build="", interval=10 * MS):
        self.start, self.length, self.pid = start, length, pid
        self.types = {name: fields_of(("startTime:time " + text))
                      for name, text in {**EVENTS, **(OUR_EVENTS if pid else {})}.items()}
        names = [*PRIMITIVES, *CONSTANTS, "jdk.jfr.Timestamp", "jdk.jfr.Timespan", *self.types]
        self.ids = {name: number for number, name in enumerate(names, 2)}
        self.pools = collections.defaultdict(dict)
        self.known = {}
        self.records = []
        if pid:
            self.add("flightrec.Recording", start, id=f"recording-{pid}", service="app", pid=pid,
                     buildId=build, began=START + pid)
            self.setting("interval", interval)

    def key(self, kind, encoded):
        return varint(self.pools[kind].setdefault(encoded, len(self.pools[kind]) + 1))

    def frame(self, frame):
        if not isinstance(frame, Frame):
            parts = frame.split("`") if isinstance(frame, str) else [frame]
            frame = Frame(*reversed(parts))
        method = self.key("method", self.key("class", string(frame.module))
                          + string(frame.function) + string(frame.descriptor))
        if frame.mangled:
            self.records.append(record(self.ids["flightrec.Symbol"],
                                       varint(START) + method + string(frame.mangled)))
        return method + varint(frame.line) + varint(frame.address) + string(frame.type)

    def encode(self, kind, value):
        if kind == "string":
            return string(value)
        if value is None or kind not in CONSTANTS:
            return varint(value or 0)
        if (kind, value) not in self.known:
            if kind == "thread":
                body = string(value[0]) + varint(value[1]) + varint(self.pid or 0)
            elif kind == "class":
                body = string(value)
            else:
                frames = value.split() if isinstance(value, str) else value
                encoded = {frame: self.frame(frame) for frame in dict.fromkeys(frames)}
                body = b"\0" + varint(len(frames)) + b"".join(map(encoded.get, frames))
            self.known[kind, value] = self.key(kind, body)
        return self.known[kind, value]

    def add(self, type_name, time, stack=None, thread=("worker", 1), times=1, **values):
        """A stack is a tuple of frames, or their names in one string, innermost first."""
        values.update(startTime=START + time, stackTrace=stack, eventThread=thread,
                      sampledThread=thread)
        body = b"".join(self.encode(kind, values.get(name)) for name, kind in self.types[type_name])
        self.records.append(record(self.ids[type_name], body) * times)
        return self

    def setting(self, name, value):
        return self.add("jdk.ActiveSetting", self.start, id=self.ids["jdk.ExecutionSample"],
                        name=name, value=str(value))

    def cpu(self, stack, times=1, time=None, state="STATE_DEFAULT", **values):
        return self.add("jdk.ExecutionSample", self.start if time is None else time, stack,
                        times=times, state=state, **values)

    def element(self, name, attributes, children=()):
        def index(text):
            return varint(self.strings.setdefault(str(text), len(self.strings)))

        return index(name) + varint(len(attributes)) \
            + b"".join(index(key) + index(value) for key, value in attributes.items()) \
            + varint(len(children)) + b"".join(children)

    def field(self, name, kind):
        unit = {"time": "jdk.jfr.Timestamp", "span": "jdk.jfr.Timespan"}.get(kind)
        attributes = {"name": name, "class": self.ids["long" if unit else kind]}
        if kind in CONSTANTS:
            attributes.update({"dimension": 1} if kind == "frame" else {"constantPool": "true"})
        notes = [self.element("annotation", {"class": self.ids[unit], "value": "TICKS"})] \
            if unit else []
        return self.element("field", attributes, notes)

    def metadata(self):
        self.strings = {}
        declared = [(key, {"name": name}, []) for key, name in PRIMITIVES.items()]
        declared += [(key, {"name": name}, fields_of(text))
                     for key, (name, text) in CONSTANTS.items()]
        declared += [(name, {"name": name, "superType": "java.lang.annotation.Annotation"},
                      [("value", "string")]) for name in ("jdk.jfr.Timestamp", "jdk.jfr.Timespan")]
        declared += [(name, {"name": name, "superType": "jdk.jfr.Event"}, fields)
                     for name, fields in self.types.items()]
        classes = [self.element("class", {"id": self.ids[key], **attributes},
                                [self.field(*field) for field in fields])
                   for key, attributes, fields in declared]
        root = self.element("root", {}, [self.element("metadata", {}, classes),
                                         self.element("region", {})])
        return record(0, b"\0\0\1" + varint(len(self.strings))
                      + b"".join(map(string, self.strings)) + root)

    def __bytes__(self):
        events = b"".join(self.records)
        pools = record(1, b"\0\0\0\1" + varint(len(self.pools)) + b"".join(
            varint(self.ids[kind]) + varint(len(pool))
            + b"".join(varint(key) + body for body, key in pool.items())
            for kind, pool in self.pools.items()))
        body = events + pools + self.metadata()
        return b"FLR\0" + struct.pack(
            ">HH7QI", 2, 1, 68 + len(body), 68 + len(events), 68 + len(events) + len(pools),
            START + self.start, self.length, START + self.start, SECOND, 1) + body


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
