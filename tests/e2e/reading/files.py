"""What the tests of recctl on files share: a made-up recording, and the JDK's jfr tool."""

import datetime
import json
import os
import pathlib
import re
import shutil
import struct
import subprocess
import tempfile
import unittest

from support import BUILD, QUICK_JVM, RECCTL

START = 1700000000  # 2023-11-14 22:13:20 UTC
SECOND = 10**9
ENVIRONMENT = {**os.environ, "TZ": "UTC", "LC_ALL": "C"}

with_jdk = unittest.skipUnless(shutil.which("jfr") and shutil.which("javac"), "needs a JDK")


def sample(service="web", pid=100, start=START, chunks=3, requests=10):
    """The bytes of the recording that tests/unit/jfr/sample.h describes."""
    arguments = map(str, (service, pid, start, chunks, requests))
    return subprocess.check_output([BUILD / "tests/unit/jfr/make_sample", *arguments])


def split(data):
    chunks = []
    while data:
        size, = struct.unpack_from(">Q", data, 8)
        chunks.append(data[:size])
        data = data[size:]
    return chunks


def at(seconds):
    return datetime.datetime.fromtimestamp(START + seconds, datetime.timezone.utc).isoformat()


def requests_in(events):
    return [event["fields"]["id"] for event in events if event["type"] == "app.Request"]


class Case(unittest.TestCase):
    def setUp(self):
        self.dir = pathlib.Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.dir)
        self.write(sample())

    def write(self, data):
        (self.dir / "in.jfr").write_bytes(data)

    def read(self, name):
        return (self.dir / name).read_bytes()

    def files(self):
        return sorted(os.listdir(self.dir))

    def recctl(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
        done = subprocess.run([RECCTL, *arguments], cwd=self.dir, stderr=subprocess.PIPE, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def text(self, *arguments, **options):
        return self.recctl(*arguments, **options).stdout.decode()

    def error(self, *arguments, status, **options):
        return self.recctl(*arguments, status=status, **options).stderr.decode()

    def events(self, *arguments, **options):
        lines = self.text("print", "--json", *arguments, **options).splitlines()
        return [json.loads(line, parse_constant=self.fail) for line in lines]

    def jfr(self, *arguments):
        command = ["jfr", *(f"-J{option}" for option in QUICK_JVM), *arguments]
        return subprocess.check_output(command, cwd=self.dir,
                                       env={**ENVIRONMENT, "LC_ALL": "C.UTF-8"}).decode()

    def assert_jdk_reads(self, name, events, slack_ns=0):
        """The JDK sees in the file the same requests as are among recctl's events."""
        def theirs(values):
            second, fraction = re.match(r"(.{19})\.?(\d*)", values["startTime"]).groups()
            start = int(datetime.datetime.fromisoformat(second + "+00:00").timestamp())
            frames = (values["stackTrace"] or {"frames": []})["frames"]
            return (values["id"], values["path"], values["eventThread"]["osThreadId"],
                    [frame["method"]["name"] for frame in frames[:1]],
                    start * SECOND + int(fraction.ljust(9, "0")))

        def ours(event):
            frames = (event["event_stack"] or {"frames": []})["frames"]
            return (event["fields"]["id"], event["fields"]["path"], event["event_tid"],
                    [frame["function"].split(".")[-1] for frame in frames[:1]], event["start_ns"])

        printed = json.loads(self.jfr("print", "--json", "--events", "app.Request", name))
        seen = sorted(theirs(event["values"]) for event in printed["recording"]["events"])
        expected = sorted(ours(event) for event in events if event["type"] == "app.Request")
        self.assertTrue(expected)
        self.assertEqual([row[:-1] for row in seen], [row[:-1] for row in expected])
        for got, wanted in zip(seen, expected):
            self.assertAlmostEqual(got[-1], wanted[-1], delta=slack_ns)
