"""Writes JFR chunks with any types, names and values."""

import collections
import struct

US, MS, SECOND = 10**3, 10**6, 10**9
START = 1700000000 * SECOND  # 2023-11-14 22:13:20 UTC

# A frame may also be given as "function" or "module`function".
Frame = collections.namedtuple("Frame", "function module address line type descriptor mangled",
                               defaults=("app", 0, 0, "C++", "()V", None))

PRIMITIVES = {"boolean": "boolean", "int": "int", "long": "long", "double": "double",
              "string": "java.lang.String"}
UNITS = {"time": ("jdk.jfr.Timestamp", "TICKS"), "span": ("jdk.jfr.Timespan", "TICKS"),
         "size": ("jdk.jfr.DataAmount", "BYTES")}
CONSTANTS = {
    "thread": ("java.lang.Thread", "osName:string osThreadId:long processId:long"),
    "class": ("java.lang.Class", "name:string"),
    "method": ("jdk.types.Method", "type:class name:string descriptor:string"),
    "frame": ("jdk.types.StackFrame", "method:method lineNumber:int bytecodeIndex:int type:string"),
    "stack": ("jdk.types.StackTrace", "truncated:boolean frames:frame"),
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
    """The size counts its own bytes. As in a JVM's files, it has either one or four."""
    body = varint(type_id) + body
    if len(body) < 127:
        return bytes([len(body) + 1]) + body
    size = len(body) + 4
    return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) \
        + body


def fields_of(text):
    return [field.split(":") for field in text.split()]


class Writer:
    """One chunk, which `bytes()` gives. It begins `start` nanoseconds after START. A thread is
    (name, id), and a stack a tuple of frames, or their names in one string, innermost first."""

    def __init__(self, start, length, pid=None):
        self.start, self.length, self.pid = start, length, pid
        self.ids = {name: id for id, name in enumerate([*PRIMITIVES, *CONSTANTS, *UNITS], 2)}
        self.types = {}
        self.pools = collections.defaultdict(dict)
        self.known = {}
        self.records = []

    def declare(self, name, fields):
        """Those after the start time, as (name, kind)."""
        self.types[name] = [("startTime", "time"), *fields]
        self.ids.setdefault(name, len(self.ids) + 2)

    def put(self, type_name, values, times=1):
        body = b"".join(self.encode(kind, value) for (_, kind), value
                        in zip(self.types[type_name], values, strict=True))
        self.records.append(record(self.ids[type_name], body) * times)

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
        if kind == "double":
            return struct.pack(">d", value or 0)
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

    def element(self, name, attributes, children=()):
        def index(text):
            return varint(self.strings.setdefault(str(text), len(self.strings)))

        return index(name) + varint(len(attributes)) \
            + b"".join(index(key) + index(value) for key, value in attributes.items()) \
            + varint(len(children)) + b"".join(children)

    def field(self, name, kind):
        attributes = {"name": name, "class": self.ids["long" if kind in UNITS else kind]}
        if kind in CONSTANTS:
            attributes.update({"dimension": 1} if kind == "frame" else {"constantPool": "true"})
        notes = [self.element("annotation", {"class": self.ids[kind], "value": UNITS[kind][1]})] \
            if kind in UNITS else []
        return self.element("field", attributes, notes)

    def metadata(self):
        self.strings = {}
        declared = [(key, {"name": name}, []) for key, name in PRIMITIVES.items()]
        declared += [(key, {"name": name}, fields_of(text))
                     for key, (name, text) in CONSTANTS.items()]
        declared += [(key, {"name": name, "superType": "java.lang.annotation.Annotation"},
                      [("value", "string")]) for key, (name, _) in UNITS.items()]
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
