"""recctl export, judged by Google's pprof and Python's parsers. test_page.py opens the page."""

import collections
import contextlib
import gzip
import json
import os
import pathlib
import pty
import random
import resource
import signal
import subprocess
import time
import unittest

from exports.formats import (FORMATS, folded, page_data, page_stacks, pprof, pprof_top, rows, trace,
                             with_pprof)
from exports.scenes import HOSTILE, MIB, SHOWN, Chunk, ExportCase, crowd, hostile, service
from reading.writer import MS, SECOND, START, Frame
from support import (ENVIRONMENT, PATIENCE, QUICK_JVM, RECCTL, SOURCE, eventually,
                     unsanitized)
from views.made import WHO, at

single_threaded = unsanitized("recctl has one thread", "thread")
SAMPLES = sorted(pathlib.Path(os.environ.get("JFR_SAMPLES", "/nowhere")).glob("*.jfr"))
PROFILES = {"cpu": "CPU", "wall": "Wall clock", "heap": "Allocations", "live": "Live heap",
            "locks": "Locks", "faults": "Page faults"}
SERVICE = {
    "cpu": {"main;serve;compress": 2 * SECOND, "main;serve;parse": 3 * SECOND,
            "main;serve;write": SECOND, "main;walk;walk;walk": 2 * SECOND},
    "wall": {"main;parse": 300 * MS, "main;poll": 700 * MS},
    "heap": {"main;parse;malloc": 3 * MIB},
    "live": {"main;leak": MIB},
    "locks": {"main;lock": 2 * SECOND},
    "faults": {"main;load": 7},
}


class Case(ExportCase):
    def setUp(self):
        super().setUp()
        self.write(*service())

    def assert_pprof_is_hot(self, profile, source="in.jfr"):
        hot = self.rows("view", "hot", source, "--profile", profile, "--top", 0)
        unit = next(key for key in hot[0] if key.startswith("self"))[4:]
        self.assertEqual(pprof_top(self.save("pprof", "--profile", profile, source=source)),
                         {row["function"]: (row["self" + unit], row["total" + unit])
                          for row in hot if row["total" + unit]})

    def assert_nested(self, records):
        """No two slices of a thread cross, and each asynchronous one ends."""
        threads, begun = collections.defaultdict(list), {}
        for record in records:
            self.assertGreaterEqual(record.get("ts", 0), 0)
            if record["ph"] == "X":
                start = round(record["ts"] * 1000)
                threads[record["pid"], record["tid"]].append(
                    (start, -start - round(record["dur"] * 1000)))
            elif record["ph"] == "b":
                self.assertIs(begun.setdefault(record["id"], record), record)
            elif record["ph"] == "e":
                self.assertLessEqual(begun.pop(record["id"])["ts"], record["ts"])
        self.assertEqual(begun, {})
        for spans in threads.values():
            ends = []
            for start, end in sorted(spans):
                while ends and ends[-1] <= start:
                    ends.pop()
                self.assertLessEqual(-end, ends[-1] if ends else -end)
                ends.append(-end)


@single_threaded
class Profiles(Case):
    def test_folded_stacks_are_sorted_and_weigh_what_their_profile_measures(self):
        for profile, stacks in SERVICE.items():
            self.assertEqual(list(folded(self.export("folded", "--profile", profile)).items()),
                             list(stacks.items()))

    def test_range_style_and_filters_apply_to_each_format_of_profiles(self):
        flags = ["--until", at(2 * SECOND), "--style", "library,thread", "--exclude", "parse"]
        expected = {"[io tid=2];app`main;app`serve;libc.so.6`write": 500 * MS}
        self.assertEqual(folded(self.export("folded", *flags)), expected)
        self.assertEqual(page_stacks(page_data(self.export("html", *flags)), "CPU"), expected)
        message = gzip.decompress(self.export("pprof", *flags))
        self.assertIn(b"libc.so.6`write", message)
        self.assertNotIn(b"parse", message)

    def test_a_stack_that_was_cut_short_says_so_once(self):
        chunk = Chunk().cpu("deep").cpu(("deeper", "[truncated: too deep]"))
        chunk.pools["stack"] = {b"\1" + body[1:]: key for body, key in chunk.pools["stack"].items()}
        self.write(chunk)
        self.assertEqual(list(folded(self.export("folded", "--style", "thread"))),
                         ["[worker tid=1];[truncated: too deep];deeper",
                          "[worker tid=1];[truncated];deep"])

    def test_a_number_that_ends_a_name_is_no_weight(self):
        self.write(Chunk().cpu(("handler 1.5", "pool 2")).cpu(("sha256",)))
        self.assertEqual(list(folded(self.export("folded"))), ["pool 2;handler\\x201.5", "sha256"])

    def test_without_samples_there_is_a_reason_and_an_empty_profile(self):
        self.write(Chunk().cpu("main"))
        for form in "folded", "pprof":
            self.assertIn("wall=", self.error(form, "in.jfr", "--profile", "wall", "-o", form,
                                              status=0))
        self.assertEqual((self.tmp / "folded").read_bytes(), b"")
        self.assertIn(b"wall", gzip.decompress((self.tmp / "pprof").read_bytes()))

    @with_pprof
    def test_pprof_has_the_totals_of_view_hot(self):
        for profile in PROFILES:
            self.assert_pprof_is_hot(profile)

    @with_pprof
    def test_pprof_has_counts_labels_and_times(self):
        heap = self.save("pprof", "--profile", "heap")
        self.assertEqual(pprof_top(heap, "-alloc_objects")["malloc"], (3 * 1024, 3 * 1024))
        self.assertEqual(pprof_top(heap, "-inuse_space"), {"leak": (MIB, MIB), "main": (0, MIB)})
        self.assertEqual(pprof_top(self.save("pprof", "--profile", "faults"),
                                   "-sample_index=major_faults")["load"], (2, 2))
        self.assertEqual(set(pprof_top(self.save("pprof", "--profile", "wall"),
                                       "-tagfocus=state=sleeping")), {"poll", "main"})
        cpu = self.save("pprof")
        self.assertEqual(set(pprof_top(cpu, "-tagfocus=thread=io")), {"write", "serve", "main"})
        raw = pprof(cpu, "-raw")
        self.assertIn("PeriodType: cpu nanoseconds\nPeriod: 10000000\n", raw)
        self.assertRegex(raw, r"Time: 2023-11-1[45] .*\nDuration: 10s\n")

    @with_pprof
    def test_pprof_has_inlined_calls_lines_and_the_executable_first(self):
        chunk = Chunk()
        chunk.add("flightrec.Module", 0, name="app", path="/nowhere/app", buildId="abcd")
        chunk.cpu(("libc.so.6`read", Frame("get<int>", address=64, line=3, type="Inlined"),
                   Frame("main", address=64, line=9)))
        self.write(chunk.add("flightrec.Loss", 0, count=4))
        raw = pprof(self.save("pprof"), "-raw")
        self.assertRegex(raw, r"0x40 M=\d get<int> :3 s=0.*\n +main :9 s=0")
        self.assertRegex(raw, r"Mappings\n\d: \S+ /nowhere/app abcd \[FN\]")
        self.assertIn("Events lost in this time: 4", raw)


@single_threaded
class Events(Case):
    def phases(self, *flags):
        records = trace(self.export("perfetto", *flags))
        self.assert_nested(records)
        return {record["args"]["path"]: record["ph"] for record in records
                if "path" in record.get("args", {})}

    def test_jsonl_is_what_print_gives(self):
        for flags in [], ["--events", "request", "--since", at(5 * SECOND)], \
                ["--include", "write", "--style", "library"]:
            printed = self.recctl("print", "in.jfr", "--json", *flags).stdout
            self.assertTrue(printed)
            self.assertEqual(self.export("jsonl", *flags).decode(), printed)

    def test_csv_has_every_event_with_its_fields_as_json(self):
        events = [json.loads(line) for line in self.export("jsonl").splitlines()]
        self.assertEqual([(row["type"], int(row["start_ns"]), json.loads(row["fields"] or "{}"))
                          for row in rows(self.export("csv"))],
                         [(event["type"], event["start_ns"], event["fields"]) for event in events])

    def test_csv_gives_chosen_types_a_column_for_each_field(self):
        self.assertEqual(
            self.export("csv", "--events", "Request,CPULoad", "--since", at(7 * SECOND),
                        "--until", at(8 * SECOND)).decode(),
            '"type","start_ns","duration_ns","event_pid","event_tid","event_thread",'
            '"path","status","jvmUser","jvmSystem","machineTotal","fields","event_stack"\n'
            f'"app.Request",{START + 7 * SECOND},900000000,100,1,"worker","/late",-1,,,,,'
            '"main;serve"\n'
            f'"jdk.CPULoad",{START + 8 * SECOND - 1},,100,,,,,0.25,0.125,0.0,,\n')

    def test_csv_loses_no_field_that_comes_later_or_is_named_like_a_column(self):
        later = Chunk(SECOND, types={"app.Request": WHO + "user:string path:string type:long"})
        self.write(Chunk().request(0, 1, "/old"),
                   later.add("app.Request", SECOND, path="/new", user="ann", type=5))
        self.assertEqual([(row["type"], row["path"], row["fields"])
                          for row in rows(self.export("csv", "--events", "Request"))],
                         [("app.Request", "/old", ""),
                          ("app.Request", "/new", '{"user":"ann","type":5}')])

    def test_csv_has_java_classes_and_threads_by_name(self):
        chunk = Chunk(pid=None, types={"jdk.Wait": "monitor:class owner:thread"})
        self.write(chunk.add("jdk.Wait", 0, monitor="[Ljava/lang/Object;", owner=("main", 3)))
        row, = rows(self.export("csv", "--events", "Wait"))
        self.assertEqual((row["monitor"], row["owner"]), ("java.lang.Object[]", "main"))

    def test_a_pattern_that_matches_nothing_is_pointed_out(self):
        done = self.attempt("csv", "in.jfr", "--events", "Reqest")
        self.assertEqual(rows(done.stdout), [])
        self.assertIn(b"Reqest", done.stderr)

    def test_a_trace_has_slices_names_and_counters_but_no_samples(self):
        whole = json.loads(self.export("perfetto"))
        self.assertEqual(whole["otherData"], {"start_ns": str(START)})
        records = whole["traceEvents"]
        self.assertIn({"ph": "X", "name": "app.Request", "cat": "event", "pid": 100, "tid": 1,
                       "ts": 7e6, "dur": 9e5,
                       "args": {"path": "/late", "status": -1, "event_stack": "main;serve"}},
                      records)
        self.assertEqual([(record["name"], record["args"]["name"]) for record in records
                          if record["ph"] == "M"],
                         [("process_name", "app"), ("thread_name", "worker")])
        self.assertEqual({record["name"] for record in records if record["ph"] not in "MC"},
                         {"app.Request", "profiler.NativeLock"})
        counters = collections.defaultdict(list)
        for record in records:
            counters[record["name"]] += record["args"].values()
        self.assertEqual(counters["CPU user"], [25] * 10)
        self.assertEqual(counters["Memory resident"], [size * MIB for size in range(1, 11)])
        named = trace(self.export("perfetto", "--events", "ExecutionSample", "--include", "io"))
        self.assertEqual([record["args"]["event_stack"] for record in named if record["ph"] == "i"],
                         ["main;serve;write"] * 100)

    def test_an_event_loops_requests_are_not_nested_but_a_workers_are(self):
        chunk, loop = Chunk(), ("loop", 2)
        chunk.request(0, 5, "inner").request(0, 10, "outer").request(10, 10, "next")
        chunk.request(0, 10, "a", thread=loop).request(2, 1, "by chance", thread=loop)
        chunk.request(5, 10, "b", thread=loop).request(5, 10, "nobody's", thread=None)
        self.write(chunk)
        self.assertEqual(self.phases(), {"inner": "X", "outer": "X", "next": "X", "a": "b",
                                         "by chance": "b", "b": "b", "nobody's": "b"})

    def test_a_span_that_began_in_an_earlier_chunk_nests_only_if_it_can(self):
        other = ("other", 2)
        self.write(Chunk(0, 100).request(10, 10, "child").request(10, 10, "cut", thread=other),
                   Chunk(100, 100).request(5, 150, "parent").request(15, 150, "late", thread=other))
        self.assertEqual(self.phases(), {"child": "X", "parent": "X", "cut": "X", "late": "b"})

    def test_random_spans_are_all_there_and_never_cross(self):
        choose = random.Random(6)
        types = {f"app.T{kind}": "duration:span eventThread:thread n:long" for kind in range(40)}
        chunks = [Chunk(start, 1000, types=types) for start in range(0, 6000, 1000)]
        spans = {}
        for number in range(3000):
            end = choose.randrange(1, 6000)
            start = max(end - 1 - int(choose.paretovariate(0.5)), 0)
            spans[number] = start, end
            chunks[end // 1000].add(choose.choice(list(types)), start, duration=end - start,
                                    thread=("t", choose.randrange(1, 6)), n=number)
        self.write(*chunks)
        records = trace(self.export("perfetto"))
        self.assert_nested(records)
        ends = {record["id"]: record["ts"] for record in records if record["ph"] == "e"}
        self.assertEqual({record["args"]["n"]: (
            round(1000 * record["ts"]),
            round(1000 * (ends.get(record.get("id")) or record["ts"] + record["dur"])))
            for record in records if record["ph"] in "Xb"}, spans)
        self.assertGreater(sum(record["ph"] == "X" for record in records), 1000)


@single_threaded
class PageData(Case):
    def data(self, *flags, **options):
        return page_data(self.export("html", *flags, **options))

    def buckets(self, data, *seconds):
        return [(START // MS + int(1000 * time) - data["origin"]) // data["step"]
                for time in seconds]

    def test_each_profile_is_whole_and_at_its_time(self):
        data = self.data()
        for profile, label in PROFILES.items():
            self.assertEqual(page_stacks(data, label), SERVICE[profile])
        self.assertEqual(set(page_stacks(data, "CPU", *self.buckets(data, 0, 5))),
                         {"main;serve;parse", "main;serve;write"})
        self.assertEqual(page_stacks(data, "Locks", *self.buckets(data, 7, 9)),
                         {"main;lock": SECOND})
        self.assertEqual(page_stacks(data, "Live heap", *self.buckets(data, 1.9, 2.1)),
                         SERVICE["live"])

    def test_the_levels_of_processes_add_up_and_hold_to_their_end(self):
        self.write(*service(), Chunk(4 * SECOND, 4 * SECOND, pid=200)
                   .add("jdk.ResidentSetSize", 5 * SECOND, size=100 * MIB))
        data = self.data()
        self.assertEqual([round(data["series"]["memory"][bucket] / MIB)
                          for bucket in self.buckets(data, 0.5, 4.5, 7.5, 8.5)], [1, 105, 108, 9])
        self.assertAlmostEqual(sum(data["series"]["cpu"]), 5 * SECOND, delta=MS)
        self.assertEqual(data["processCount"], 2)

    def test_a_quiet_moment_and_a_quick_type_keep_their_slowest(self):
        chunk, choose = Chunk(), random.Random(2)
        durations = choose.sample(range(MS, 2 * MS), 8000)
        for duration in durations:
            chunk.request(choose.randrange(5 * SECOND), duration)
        chunk.request(8 * SECOND, 9, "/quiet").request(8 * SECOND, 8, "/outdone")
        self.write(chunk.add("app.Query", SECOND, duration=1))
        slowest = self.data()["slowest"]
        self.assertEqual([event["duration"] for event in slowest[:50]], sorted(durations)[:-51:-1])
        self.assertEqual([event["duration"] for event in slowest[-2:]], [9, 1])
        self.assertLess(len(slowest), 300)

    def test_too_many_stacks_are_merged_and_nothing_is_dropped(self):
        chunk = Chunk().cpu("hot main", 50).cpu("spike main", 20, time=9 * SECOND)
        shared = b"".join(chunk.frame(f"f{depth}") for depth in range(119))
        for number in range(2300):
            chunk.known["stack", number] = chunk.key(
                "stack", b"\0\x79" + shared + chunk.frame(f"rare{number}") + chunk.frame("main"))
            chunk.cpu(number, time=number * MS)
        self.write(chunk)
        data = self.data()
        stacks = page_stacks(data, "CPU")
        self.assertLess(len(data["ups"]), 250000)
        self.assertEqual(sum(stacks.values()), 2370 * 10 * MS)
        self.assertEqual(stacks["main;hot"], 500 * MS)
        self.assertGreater(stacks["main;[smaller stacks];f0"], 10 * SECOND)
        self.assertEqual(sum(weight for stack, weight in stacks.items() if stack.endswith(";f0")),
                         2300 * 10 * MS)
        self.assertEqual(page_stacks(data, "CPU", *self.buckets(data, 8, 10)),
                         {"main;spike": 200 * MS})
        self.assertIn("[smaller stacks]", data["notices"][0])

    def test_too_many_cells_cost_time_resolution_and_no_weight(self):
        chunk = Chunk(0, 16 * SECOND)
        for number in range(420):
            chunk.add("profiler.NativeLock", 0, f"wait{number}", duration=16 * SECOND - number)
        self.write(chunk)
        data = self.data()
        self.assertEqual((data["step"], data["notices"]), (16, []))
        self.assertEqual(page_stacks(data, "Locks"),
                         {f"wait{number}": 16 * SECOND - number for number in range(420)})

    def test_absurd_times_and_values_still_give_every_format(self):
        chunk = Chunk()
        for number in -2**63, -START - 1, 2**63 - 1 - START, 2**63 - 1:
            chunk.cpu("main", time=number).request(number, number)
            chunk.add("profiler.NativeLock", number, "main", duration=2**63 - 1)
            chunk.add("flightrec.HeapCensus", number).add("flightrec.LiveBlock", number, age=number)
            chunk.add("flightrec.Process", number, cpu=number)
            chunk.add("flightrec.Loss", 0, count=number)
            chunk.add("jdk.CPULoad", number, jvmUser=float("nan"), jvmSystem=1e308)
        self.write(chunk, Chunk(2**62, 2**63 - 1).add("jdk.ResidentSetSize", 0, size=2**63 - 1))
        self.assertEqual(page_stacks(self.data(), "CPU"), {"main": 40 * MS})
        self.assert_nested(trace(self.export("perfetto")))
        for form in FORMATS:
            self.assertTrue(self.export(form))

    def test_a_time_without_events_is_refused(self):
        self.assertIn("nothing in that time",
                      self.error("html", "in.jfr", "--since", at(60 * SECOND), status=1))

    @unsanitized("a sanitizer keeps what is freed")
    def test_memory_does_not_grow_with_the_input(self):
        chunk = bytes(next(crowd(4000, 200, 1)))
        self.write(*[chunk] * 4, name="short.jfr")
        self.write(*[chunk] * 40, name="long.jfr")
        for form in FORMATS:
            short, long = (self.peak_memory("export", form, name)
                           for name in ("short.jfr", "long.jfr"))
            self.assertLess(long, short + 2 * MIB, form)


@single_threaded
class Text(Case):
    """The page is in test_page.py."""

    def setUp(self):
        super().setUp()
        self.write(hostile())
        self.folded = "=cmd;" + SHOWN.replace(";", "\\x3b")
        self.decoded = HOSTILE.decode(errors="replace")

    def test_in_folded_stacks(self):
        name = SHOWN.replace(";", "\\x3b")
        self.assertEqual(folded(self.export("folded", "--style", "thread")),
                         {f"[{name} tid=7];=cmd;{name}": 10 * MS})

    def test_in_json(self):
        event = json.loads(self.export("jsonl", "--events", "Request").decode())
        self.assertEqual([event["fields"]["path"], event["event_thread"],
                          event["event_stack"]["frames"][0]["function"]], [self.decoded] * 3)
        _, thread, request = trace(self.export("perfetto", "--events", "Request"))
        self.assertEqual([thread["args"]["name"], request["args"]["path"],
                          request["args"]["event_stack"]], [self.decoded] * 2 + [self.folded])

    def test_in_csv(self):
        request, odd = rows(self.export("csv", "--events", "Request,Odd"))
        kept = SHOWN.replace("\\n", "\n")
        self.assertEqual([request["path"], request["event_thread"], request["event_stack"]],
                         [kept, kept, "'" + self.folded])
        self.assertEqual([odd["event_thread"], odd["'=sum"]], ["'=1+1", "' @SUM(A1)"])
        request, = (row for row in rows(self.export("csv")) if row["type"] == "app.Request")
        self.assertEqual(json.loads(request["fields"])["path"], self.decoded)

    @with_pprof
    def test_in_pprof(self):
        path = self.save("pprof")
        self.assertEqual(set(pprof_top(path)), {SHOWN, "=cmd"})
        self.assertIn(f"thread:[{SHOWN}]", pprof(path, "-raw"))

    def test_no_format_holds_a_terminal_escape_or_the_pages_markup(self):
        for form in "html", "folded", "perfetto", "jsonl", "csv":
            self.assertNotRegex(self.export(form).decode(), "[\x1b\r\u202e]", form)
        self.assertNotIn(b"a.invalid", self.export("html"))


@single_threaded
class Files(Case):
    def contents(self, form, data):
        if form == "html":
            return {**page_data(data), "notices": None}
        return data

    def test_a_damaged_file_gives_its_whole_chunks_a_message_and_status_3(self):
        first, second = map(bytes, service())
        for form in FORMATS:
            self.write(first)
            expected = self.contents(form, self.export(form))
            for tail in second[:-100], second[:24] + b"\x7f" * 8 + second[32:]:
                self.write(first, tail)
                self.assertIn("in.jfr", self.error(form, "in.jfr", "-o", "out", status=3))
                self.assertEqual(self.contents(form, (self.tmp / "out").read_bytes()), expected)
        self.assertIn("damaged", page_data(self.export("html", status=3))["notices"][0])

    def test_random_damage_never_breaks_a_format(self):
        choose, whole = random.Random(3), bytes(hostile()) + bytes(service()[1])
        readers = {"html": page_data, "folded": folded, "pprof": gzip.decompress, "csv": rows,
                   "perfetto": trace,
                   "jsonl": lambda data: list(map(json.loads, data.splitlines()))}
        for _ in range(int(os.environ.get("ROUNDS", 6))):
            data = bytearray(whole)
            for _ in range(6):
                data[choose.randrange(4, choose.choice([1500, len(data)]))] = choose.randrange(256)
            self.write(data)
            for form, read in readers.items():
                done = subprocess.run([RECCTL, "export", form, "in.jfr"], cwd=self.tmp,
                                      capture_output=True, env=ENVIRONMENT, timeout=PATIENCE)
                self.assertIn(done.returncode, (0, 1, 3), done.stderr)
                self.assertNotIn(b"runtime error", done.stderr)
                if done.returncode != 1:
                    read(done.stdout)

    def test_paths_with_spaces_and_accents_and_standard_input(self):
        (self.tmp / "un dossi\u00e9r").mkdir()
        self.write(*service(), name="un dossi\u00e9r/l'\u00e9t\u00e9 1.jfr")
        for form in FORMATS:
            out = self.tmp / f"un dossi\u00e9r/r\u00e9sultat final.{form}"
            self.assertEqual(self.export(f" {form.upper()} ", "-o", out,
                                         source="un dossi\u00e9r/l'\u00e9t\u00e9 1.jfr"), b"")
            self.assertEqual(out.stat().st_mode & 0o777, 0o600)
            self.assertEqual(out.read_bytes(),
                             self.export(form, source="-", input=b"".join(map(bytes, service()))))

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for form in FORMATS:
            self.assertEqual(self.error(form, "in.jfr", stdout=writer, status=0), "")

    def test_a_file_is_written_though_nobody_reads_standard_output(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        with subprocess.Popen([RECCTL, "export", "html", "-", "-o", "out"], cwd=self.tmp, bufsize=0,
                              stdin=subprocess.PIPE, stdout=writer, env=ENVIRONMENT) as process:
            for chunk in service():
                process.stdin.write(bytes(chunk))
                time.sleep(0.7)  # Only long work looks at the pipe.
            process.stdin.close()
        self.assertEqual(process.returncode, 0)
        self.assertEqual(page_data((self.tmp / "out").read_bytes())["title"], "app")

    def test_threads_chooses_samples_and_events(self):
        self.assertEqual(list(folded(self.export("folded", "--threads", " IO , 77"))),
                         ["main;serve;write"])
        for form, expected in ("jsonl", 100), ("csv", 101):
            self.assertEqual(self.export(form, "--threads=none", "--threads=2").count(b"\n"),
                             expected)
        self.assertEqual(self.recctl("print", "in.jfr", "--json", "--threads=i*").stdout.encode(),
                         self.export("jsonl", "--threads=2"))

    def test_a_terminal_gets_only_what_it_can_show(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        for form in "pprof", "html":
            self.assertIn("terminal", self.error(form, "in.jfr", stdout=ends[1], status=2))
        self.export("folded", "--profile", "faults", stdout=ends[1])
        self.assertTrue(os.read(ends[0], 100).startswith(b"main;load 7"))

    def test_a_failed_export_leaves_the_old_file_and_no_other(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

        (self.tmp / "out").write_text("old")
        (self.tmp / "junk").write_text("This is no recording. " * 10)
        for form in FORMATS:
            self.assertIn("cannot write out: File too large",
                          self.error(form, "in.jfr", "-o", "out", status=1, preexec_fn=limit))
            self.assertIn("junk", self.error(form, "junk", "-o", "out", status=1))
        self.assertIn("no/out", self.error("csv", "in.jfr", "-o", "no/out", status=1))
        self.assertEqual(sorted(os.listdir(self.tmp)), ["in.jfr", "junk", "out"])
        self.assertEqual((self.tmp / "out").read_text(), "old")

    def test_a_command_that_is_killed_leaves_no_file_and_keeps_the_older_one(self):
        def has_output(pid):
            for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if link.readlink().parent == self.tmp:
                        return True

        (self.tmp / "out").write_text("old")
        for command in ["export", "jsonl"], ["dump"], ["scrub", "--drop-events", "x"]:
            for number in signal.SIGTERM, signal.SIGKILL:
                # It has opened its output, and waits for its input.
                with subprocess.Popen([RECCTL, *command, "-", "-o", "out"], cwd=self.tmp,
                                      stdin=subprocess.PIPE, env=ENVIRONMENT) as process:
                    eventually(lambda: has_output(process.pid), "an open output")
                    process.send_signal(number)
                    self.assertEqual(process.wait(PATIENCE), -number)
                self.assertEqual(sorted(os.listdir(self.tmp)), ["in.jfr", "out"])
                self.assertEqual((self.tmp / "out").read_text(), "old")

    def test_wrong_usage_names_the_cause(self):
        for arguments, cause in {
            "flded in.jfr": "did you mean 'folded'",
            "in.jfr html": "the format comes first",
            "csv in.jfr --profile cpu": "--profile does not apply",
            "pprof in.jfr --events Request": "--events applies only",
            "folded in.jfr --profile lock": "did you mean 'locks'",
            "csv in.jfr --events ,": "--events is empty",
            "csv in.jfr -o ./in.jfr": "the source itself",
        }.items():
            self.assertIn(cause, self.error(*arguments.split(), status=2))


@single_threaded
class OtherWriters(Case):
    def assert_formats_agree(self, source):
        """Returns the profiles that it has."""
        events = self.export("jsonl", source=source).count(b"\n")
        self.assertEqual(len(rows(self.export("csv", source=source))), events)
        self.assert_nested(trace(self.export("perfetto", source=source)))
        data = page_data(self.export("html", source=source))
        found = [profile for profile, label in PROFILES.items() if page_stacks(data, label)]
        for profile in found:
            self.assertEqual(sum(page_stacks(data, PROFILES[profile]).values()), sum(
                folded(self.export("folded", "--profile", profile, source=source)).values()))
        return found

    @with_pprof
    @unsanitized("a JVM's start is not worth repeating")
    def test_a_jvms_recording(self):
        subprocess.run(["java", *QUICK_JVM, SOURCE / "tests/e2e/views/Profiled.java", "jvm.jfr"],
                       cwd=self.tmp, check=True, capture_output=True, timeout=PATIENCE)
        self.assertLessEqual({"cpu", "heap", "locks"}, set(self.assert_formats_agree("jvm.jfr")))
        self.assert_pprof_is_hot("cpu", "jvm.jfr")

    @with_pprof
    @unittest.skipUnless(SAMPLES, "needs JFR_SAMPLES")
    def test_the_sample_files(self):
        for path in SAMPLES:
            for profile in self.assert_formats_agree(path):
                self.assert_pprof_is_hot(profile, path)


if __name__ == "__main__":
    unittest.main()
