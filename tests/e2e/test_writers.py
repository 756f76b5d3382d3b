"""recctl on the files of other writers: the JDK's, and those in the directory JFR_SAMPLES."""

import collections
import datetime
import decimal
import functools
import gzip
import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import unittest

from reading.files import SECOND, Case, at, requests_in, sample, split, with_jdk
from support import QUICK_JVM, SOURCE, unsanitized

SAMPLES = sorted(pathlib.Path(os.environ.get("JFR_SAMPLES", "/nowhere")).glob("*.jfr"))
DEPTH = 2  # The JDK's JSON takes kilobytes for each frame. Its text shows deep ones.
INSTANT = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?)(?:\.(\d+))?(Z|[-+]\d\d:\d\d)")
DURATION = re.compile(r"PT(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?")
NO_INSTANT = "-999999999-01-01T00:00+18:00"


@functools.cache
def recorded():
    """The two files of Record.java, from a process with secrets about it."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([shutil.which("java"), *QUICK_JVM, "-Dtoken=hidden-option",
                        SOURCE / "tests/e2e/reading/Record.java", "a", "b", "hidden-argument"],
                       cwd=folder, env={"PASSWORD": "hidden-variable"}, check=True)
        return [pathlib.Path(folder, name).read_bytes() for name in "ab"]


def nanoseconds(text):
    """Of an instant or a duration as the JDK spells it, held within a long; or None."""
    if text == NO_INSTANT:
        return -2**63
    if found := INSTANT.fullmatch(text):
        second = datetime.datetime.fromisoformat(found[1] + found[3].replace("Z", "+00:00"))
        return int(second.timestamp()) * SECOND + int((found[2] or "").ljust(9, "0"))
    if found := DURATION.fullmatch(text):
        hours, minutes, seconds = (decimal.Decimal(part or 0) for part in found.groups())
        return min(max(int(((hours * 60 + minutes) * 60 + seconds) * SECOND), -2**63), 2**63 - 1)
    return None


def in_our_terms(event):
    """One of `jfr print --json` with the keys of `recctl print --json`."""
    fields = dict(event["values"])
    thread = fields.pop("eventThread", None) or fields.pop("sampledThread", None)
    fields.pop("sampledThread", None)
    stack = fields.pop("stackTrace", None)
    return {
        "type": event["type"],
        "start_ns": fields.pop("startTime"),
        "duration_ns": fields.pop("duration", None),
        "event_tid": thread and thread["osThreadId"] or None,
        "event_thread": thread and thread["osName" if thread["javaName"] is None else "javaName"],
        "fields": fields,
        "event_stack": stack and {"truncated": stack["truncated"], "frames": [
            [f"{frame['method']['type']['name'].replace('/', '.')}.{frame['method']['name']}",
             frame["bytecodeIndex"], frame["lineNumber"] if frame["lineNumber"] > 0 else None]
            for frame in stack["frames"]]},
    }


def comparable(event):
    del event["event_pid"]
    if stack := event["event_stack"]:
        stack["frames"] = [[frame["function"], frame["offset"], frame["line"]]
                           for frame in stack["frames"][:DEPTH]]
    return event


def leaves(value, path=""):
    if isinstance(value, (dict, list)):
        for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}.{key}")
    else:
        yield path, value


def grouped(events, clocks):
    """By all else that they hold, the times of the events. Adds to `clocks` where it finds one."""
    groups = collections.defaultdict(list)
    for event in events:
        exact, times = [], []
        for path, value in leaves(event, event["type"]):
            if isinstance(value, str) and (time := nanoseconds(value)) is not None:
                clocks.add(path)
                value = time
            if path in clocks and isinstance(value, int):
                times.append(value)
            elif isinstance(value, int) and not isinstance(value, bool):
                exact.append((path, value - 2**64 if value >= 2**63 else value))
            else:  # The JDK's JSON has null for what is not a finite number.
                exact.append((path, None if value in ("NaN", "Infinity", "-Infinity") else value))
        groups[tuple(exact)].append(times)
    return groups


@with_jdk
@unsanitized("recctl has one thread", "thread")
class Writers(Case):
    maxDiff = 4000

    def assert_counts_equal(self, name):
        row = r"(?m)^ ?([\w.$]+\.[\w$]+) +([1-9]\d*) "
        theirs = collections.Counter()
        for kind, count in re.findall(row, self.jfr("summary", name)):
            if kind not in ("jdk.Metadata", "jdk.CheckPoint", "jdk.Checkpoint"):
                theirs[kind] += int(count)
        ours = {kind: int(count) for kind, count in re.findall(row, self.text("summary", name))}
        self.assertTrue(ours)
        self.assertEqual(ours, dict(theirs))

    def assert_values_equal(self, name):
        printed = json.loads(self.jfr("print", "--json", "--stack-depth", str(DEPTH), name))
        clocks = set()
        theirs = grouped(map(in_our_terms, printed["recording"]["events"]), clocks)
        ours = grouped(map(comparable, self.events(name)), clocks)
        self.assertEqual(sorted(ours.keys() - theirs.keys(), key=str)[:1],
                         sorted(theirs.keys() - ours.keys(), key=str)[:1])
        for key, rows in theirs.items():
            self.assertEqual(len(ours[key]), len(rows), key)
            for mine, its in zip(sorted(ours[key]), sorted(rows)):
                # The JDK converts ticks through a double, and a duration from its two ends.
                self.assertLessEqual(max(abs(a - b) for a, b in zip(mine, its)), 2, (key, mine))

    def assert_no_frame_is_missing(self, name):
        """The JDK's text leaves out the JVM's hidden methods, so we may have more."""
        text = self.jfr("print", "--stack-depth", "4096", name)
        theirs = re.findall(r"(?m)^    (\S+)\(.*\)(?: line: (\d+))?$", text)
        ours = [(frame["function"], str(frame["line"] or "")) for event in self.events(name)
                for frame in (event["event_stack"] or {"frames": []})["frames"]]
        self.assertEqual(bool(ours), bool(theirs))
        self.assertFalse(collections.Counter(theirs) - collections.Counter(ours))

    def assert_read_as_by_the_jdk(self, data):
        self.write(data)
        self.assert_counts_equal("in.jfr")
        self.assert_no_frame_is_missing("in.jfr")
        self.assertEqual(self.text("print", "--json", "-", input=gzip.compress(data, 1)),
                         self.text("print", "--json", "in.jfr"))
        # The JDK times a whole file by its first chunk's clock, which later ones drift from.
        for chunk in split(data):
            self.write(chunk)
            self.assert_values_equal("in.jfr")

    def test_counts_and_values_of_a_jvm_recording_are_the_jdks(self):
        self.assert_read_as_by_the_jdk(recorded()[1])

    @unittest.skipUnless(SAMPLES, "needs .jfr files in the directory JFR_SAMPLES")
    def test_counts_and_values_of_each_sample_are_the_jdks(self):
        for path in SAMPLES:
            with self.subTest(path.name):
                self.assert_read_as_by_the_jdk(path.read_bytes())

    @unittest.skipUnless(SAMPLES, "needs .jfr files in the directory JFR_SAMPLES")
    def test_each_sample_can_be_scrubbed(self):
        for path in SAMPLES:
            with self.subTest(path.name):
                self.recctl("scrub", path, "-o", "out.jfr", "--drop-fields", "Thread.*Name")
                self.assert_counts_equal("out.jfr")
                self.jfr("print", "out.jfr")
                before, after = self.events(path), self.events("out.jfr")
                for key in "type", "start_ns", "duration_ns", "event_stack":
                    self.assertEqual(*([event[key] for event in all] for all in (before, after)))
                self.assertFalse([event for event in after if event["event_thread"]])

    def test_java_names_read_as_in_java(self):
        self.write(recorded()[1])
        text = self.text("print", "in.jfr", "--events", "Kinds")
        self.assertIn(' letter="\u65e5" ', text)
        self.assertIn(" array=byte[][] ", text)
        self.assertRegex(text, r"(?m)^    at java.lang.reflect.Method.invoke line \d+$")
        text = self.text("print", "in.jfr", "--events", "Kinds", "--style", "short,signature")
        self.assertIn("at Method.invoke(Object, Object[])", text)

    def test_a_jvm_recording_is_read_copied_cut_and_merged(self):
        jvm = recorded()[0]
        self.write(jvm)
        self.assertEqual(requests_in(self.events("in.jfr")), list(range(12)))
        self.assertEqual(self.recctl("dump", "in.jfr", "-o", "-").stdout, jvm)
        for data, cut in (jvm + sample(), []), (sample() + jvm, ["--since", at(15)]):
            self.write(data)
            self.recctl("dump", "in.jfr", "-o", "out.jfr", *cut)
            self.assert_jdk_reads("out.jfr", self.events("in.jfr", *cut), slack_ns=SECOND // 2)

    def test_secrets_of_the_environment_the_command_line_and_a_thread_are_scrubbed(self):
        def secrets(data):
            return set(re.findall(rb"(?i)hidden[- ]?(?:variable|option|argument|password|label"
                                  rb"|login|tenant)", data))

        self.write(recorded()[1])
        self.assertEqual(len(secrets(self.read("in.jfr"))), 7)
        self.recctl("scrub", "in.jfr", "-o", "out.jfr", "--drop-events", "Initial*,HiddenLogin",
                    "--drop-fields", "*Arguments,Kinds.third,CPULoad.*",
                    "--drop-threads", "hidden-*")
        self.assertEqual(secrets(self.read("out.jfr")), set())
        self.assert_values_equal("out.jfr")
        events = self.events("out.jfr")
        self.assertEqual(requests_in(events), list(range(18, 24)))
        kinds, = (event["fields"] for event in events if event["type"] == "app.Kinds")
        self.assertEqual((kinds["other"], "third" in kinds, kinds["huge"]), (None, False, -1.5e300))

        # Readers that go by position need the standard types as they were.
        before, after = (set(self.jfr("metadata", name).split("\n}\n"))
                         for name in ("in.jfr", "out.jfr"))
        self.assertEqual(sorted(re.search(r"class (\w+)", text)[1] for text in before - after),
                         ["HiddenLogin", "Kinds"])


if __name__ == "__main__":
    unittest.main()
