"""Writes JFR chunks with any names and values, and gives the SQL tests their common ground."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios

import support

START = 1700000000 * 10**9  # 2023-11-14 22:13:20 UTC
SECOND = 10**9
BASICS = {
    "long": [], "double": [], "java.lang.String": [], "boolean": [],
    "java.lang.Thread": [("osName", "text"), ("osThreadId", "long")],
    "java.lang.Class": [("name", "text")],
    "jdk.types.Method": [("type", "class"), ("name", "text")],
    "jdk.types.StackFrame": [("method", "method"), ("type", "text")],
    "jdk.types.StackTrace": [("truncated", "boolean"), ("frames", "frames")],
    "jdk.jfr.Timespan": [("value", "text")], "jdk.jfr.DataAmount": [("value", "text")],
}
POOLED = {"thread": "java.lang.Thread", "stack": "jdk.types.StackTrace",
          "class": "java.lang.Class", "method": "jdk.types.Method"}
PLAIN = {"text": "java.lang.String", "frames": "jdk.types.StackFrame", "span": "long",
         "size": "long"}
UNITS = {"span": ("jdk.jfr.Timespan", "TICKS"), "size": ("jdk.jfr.DataAmount", "BYTES")}
TIMED = [("duration", "span"), ("eventThread", "thread"), ("stackTrace", "stack")]


def varint(number):
    number %= 1 << 64
    out = bytearray()
    while number > 0x7f and len(out) < 8:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def string(text):
    if text is None:
        return b"\0"
    data = text if isinstance(text, bytes) else text.encode()
    return b"\3" + varint(len(data)) + data


def record(kind, body):
    size = 4 + len(varint(kind)) + len(body)
    padded = bytes([size & 0x7f | 0x80, size >> 7 & 0x7f | 0x80, size >> 14 & 0x7f | 0x80,
                    size >> 21])
    return padded + varint(kind) + body


def metadata(types, ids):
    strings = {}

    def element(name, attributes, children=()):
        words = [name, *(word for pair in attributes.items() for word in pair)]
        name, *pairs = (varint(strings.setdefault(word, len(strings))) for word in words)
        return b"".join([name, varint(len(attributes)), *pairs, varint(len(children)), *children])

    def field(name, kind):
        attributes = {"name": name, "class": str(ids[{**PLAIN, **POOLED}.get(kind, kind)])}
        attributes.update({"constantPool": "true"} if kind in POOLED else {})
        attributes.update({"dimension": "1"} if kind == "frames" else {})
        unit = UNITS.get(kind)
        return element("field", attributes, [
            element("annotation", {"class": str(ids[unit[0]]), "value": unit[1]})] if unit else [])

    classes = [element("class", {"name": name, "id": str(ids[name]),
                                 **({} if name in BASICS else {"superType": "jdk.jfr.Event"})},
                       [field(*pair) for pair in fields]) for name, fields in types.items()]
    root = element("root", {}, [element("metadata", {}, classes), element("region", {})])
    return record(0, b"\0\0\0" + varint(len(strings)) + b"".join(map(string, strings)) + root)


def chunk(types, events, start=START, length=10 * SECOND):
    """`types` gives each one's fields after startTime, as (name, kind). An event is its type, its
    start and those fields. A thread is (name, id), and a stack a tuple of functions."""
    types = {**BASICS, **{name: [("startTime", "long"), *rest] for name, rest in types.items()}}
    ids = {name: number for number, name in enumerate(types, 100)}
    pools = {kind: {} for kind in POOLED}

    def constant(kind, item):
        if kind == "stack":
            return b"\0" + varint(len(item)) + b"".join(
                value("method", name) + string("C++") for name in item)
        if kind == "method":
            return value("class", "app") + string(item)
        return string(item[0]) + varint(item[1]) if kind == "thread" else string(item)

    def value(kind, item):
        if kind in POOLED:
            if item is not None and item not in pools[kind]:
                data = constant(kind, item)
                pools[kind][item] = len(pools[kind]) + 1, data
            return varint(0 if item is None else pools[kind][item][0])
        return {"text": string, "double": struct.Struct(">d").pack}.get(kind, varint)(item)

    body = b"".join(
        record(ids[name], b"".join(value(kind, item) for (_, kind), item in
                                   zip(types[name], [time - start, *rest], strict=True)))
        for name, time, *rest in events)
    checkpoint = record(1, b"\0\0\0\0" + varint(len(pools)) + b"".join(
        varint(ids[POOLED[kind]]) + varint(len(pool))
        + b"".join(varint(key) + data for key, data in pool.values())
        for kind, pool in pools.items()))
    rest = body + checkpoint + metadata(types, ids)
    return struct.pack(">4sHHQQQqqqQI", b"FLR\0", 2, 1, 68 + len(rest), 68 + len(body),
                       68 + len(body) + len(checkpoint), start, length, 0, SECOND, 1) + rest


class Case(support.Case):
    def file(self, *chunks, name="in.jfr"):
        (self.tmp / name).write_bytes(b"".join(chunks))
        return self.tmp / name

    def repository(self, chunks):
        """A real recording, whose chunks are replaced by these. Returns their files."""
        host = self.start()
        host("here", 1)
        host.finish()
        own, = self.chunks()
        own.unlink()
        files = [own.with_name(f"{number:08}.jfr") for number in range(1, len(chunks) + 1)]
        for file, data in zip(files, chunks):
            file.write_bytes(data)
        subprocess.run(["lz4", "-q", "-m", "--rm", *files], check=True)
        self.recctl("index", self.repo, "--rebuild")
        return self.chunks()

    def rows(self, *arguments, **options):
        """Of any command that gives a table, as dictionaries."""
        return json.loads(self.recctl(*arguments, "--format", "json", **options).stdout)

    def on_terminal(self, *arguments, columns=80, **variables):
        """What the command writes to a terminal that wide."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        environment = {**support.ENVIRONMENT, "TERM": "xterm", "NO_COLOR": "1", **variables}
        with subprocess.Popen([support.RECCTL, *map(str, arguments)], stdout=theirs,
                              stderr=subprocess.DEVNULL, env=environment) as process:
            os.close(theirs)
            output = b""
            try:
                while data := os.read(ours, 1 << 16):
                    output += data
            except OSError:  # The other end is closed.
                pass
            os.close(ours)
        self.assertEqual(process.returncode, 0)
        return output.decode().replace("\r\n", "\n")
