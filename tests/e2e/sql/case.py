"""What the tests of SQL and its views share: chunks made from rows, and a test case."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios

import support
from reading.writer import SECOND, START, Writer

TIMED = [("duration", "span"), ("eventThread", "thread"), ("stackTrace", "stack")]


def chunk(types, events, start=START, length=10 * SECOND):
    """`types` gives each one's fields after startTime, as (name, kind). An event is its type, its
    start and those fields."""
    writer = Writer(start - START, length)
    for name, fields in types.items():
        writer.declare(name, fields)
    for name, *values in events:
        writer.put(name, values)
    return bytes(writer)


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
