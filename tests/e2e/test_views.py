"""recctl view hot, leaks, allocations, locks and faults, with the name styles and filters."""

import collections
import csv
import io
import json
import random
import re
import subprocess
import unittest

from reading.writer import MS, SECOND, Frame
from support import ENVIRONMENT, QUICK_JVM, SOURCE, unsanitized
from views.made import Chunk, MadeCase, at

single_threaded = unsanitized("recctl has one thread", "thread")
KIB = 1024


def census(chunk, time, *blocks):
    """Each block is a stack, a size, a weight and an age."""
    chunk.add("flightrec.HeapCensus", time)
    for stack, size, weight, age in blocks:
        chunk.add("flightrec.LiveBlock", time, stack, size=size, weight=weight, age=age)
    return chunk


@single_threaded
class Hot(MadeCase):
    def test_self_and_total_count_recursion_once(self):
        self.write(Chunk().cpu("parse walk walk main", 6).cpu("walk main", 3).cpu("main", 1))
        self.assertEqual(self.view("hot", "function self_ns self_share total_ns samples"),
                         [("parse", 60 * MS, 0.6, 60 * MS, 6), ("walk", 30 * MS, 0.3, 90 * MS, 3),
                          ("main", 10 * MS, 0.1, 100 * MS, 1)])
        self.assertEqual(self.view("hot", "function", "--by", " Total", "--top", 2),
                         [("main",), ("walk",)])
        self.assertEqual(self.recctl("view", "HOT ", "in.jfr", "--top", 1).stdout,
                         "cpu: 100ms in 10 samples, over 10.0s\n"
                         "  SELF      %   TOTAL      %  FUNCTION\n"
                         "60.0ms  60.0%  60.0ms  60.0%  parse\n"
                         "and 2 more; --top 0 shows all\n")

    def test_a_sample_weighs_the_interval_before_it_in_the_file(self):
        self.write(Chunk().cpu("slow", 2).setting("interval", MS).cpu("quick", 2),
                   Chunk(10 * SECOND, interval=5 * MS).cpu("later"))
        self.assertEqual(self.view("hot", "function self_ns"),
                         [("slow", 20 * MS), ("later", 5 * MS), ("quick", 2 * MS)])

    def test_a_range_keeps_the_setting_that_came_before_it(self):
        chunk = Chunk(interval=3 * MS)
        for second in range(5):
            chunk.cpu(f"in{second}", time=second * SECOND)
        self.write(chunk)
        self.assertEqual(self.view("hot", "function self_ns", "--since", at(2 * SECOND),
                                   "--until", at(4 * SECOND)), [("in2", 3 * MS), ("in3", 3 * MS)])
        self.assertIn("no CPU samples in that time",
                      self.recctl("view", "hot", "in.jfr", "--since", at(9 * SECOND)).stderr)

    def test_each_profile_has_its_own_samples_and_unit(self):
        chunk = census(Chunk().cpu("burn"), 0, ("keep", 8, 700, 0))
        chunk.add("profiler.WallClockSample", 0, "nap", samples=1, timeSpan=70 * MS)
        chunk.add("flightrec.Allocation", 0, "make", size=8, weight=900)
        chunk.add("jdk.ObjectAllocationSample", 0, "make", objectClass="[B", weight=900)
        chunk.add("profiler.NativeLock", 0, "wait", duration=4 * MS)
        chunk.add("flightrec.PageFault", 0, "touch", times=3)
        self.write(chunk)
        for profile, column, row in [
                ("cpu", "self_ns", ("burn", 10 * MS)), ("Wall", "self_ns", ("nap", 70 * MS)),
                ("heap", "self_bytes", ("make", 900)), ("live", "self_bytes", ("keep", 700)),
                ("locks", "self_ns", ("wait", 4 * MS)), ("faults", "self", ("touch", 3))]:
            self.assertEqual(self.view("hot", "function " + column, "--profile", profile), [row])

    def test_a_sample_without_a_stack_still_counts(self):
        self.write(Chunk().cpu(None, 3).cpu("main"))
        self.assertEqual(self.view("hot", "function self_share"),
                         [("[no stack]", 0.75), ("main", 0.25)])

    @unsanitized("its allocator holds on to memory")
    def test_memory_does_not_grow_with_the_number_of_different_stacks(self):
        chunk, pick = Chunk(), random.Random(1)
        for _ in range(1500):
            chunk.cpu(tuple(f"f{pick.randrange(16)}_" for _ in range(60)))
        data = bytes(chunk)
        # The same calls among other functions are other stacks.
        chunks = [re.sub(rb"(f\d+)_", rb"\g<1>" + bytes([128 + i]), data) for i in range(30)]
        self.write(*chunks[:12], name="some.jfr")
        self.write(*chunks)
        self.assertLess(self.peak_memory("view", "hot", "in.jfr"),
                        self.peak_memory("view", "hot", "some.jfr") + 8 * 2**20)


@single_threaded
class Heap(MadeCase):
    def test_leaks_are_the_latest_census_with_growth_since_the_first(self):
        self.write(
            census(Chunk(), 9 * SECOND, ("leak main", 64, 100 * KIB, SECOND),
                   ("cache main", 64, 300 * KIB, SECOND), ("gone main", 64, 900 * KIB, 0)),
            census(Chunk(10 * SECOND), 19 * SECOND, ("middle main", 64, 999 * KIB, 0)),
            census(Chunk(20 * SECOND), 29 * SECOND, ("leak main", 64, 100 * KIB, 21 * SECOND),
                   ("leak main", KIB, 300 * KIB, SECOND), ("cache main", 64, 100 * KIB, SECOND)))
        self.assertEqual(
            self.view("leaks", "site live_bytes share blocks growth_bytes age_ns max_age_ns"),
            [("leak", 400 * KIB, 0.8, 1900, 300 * KIB, 6 * SECOND, 21 * SECOND),
             ("cache", 100 * KIB, 0.2, 1600, -200 * KIB, SECOND, SECOND)])
        self.assertRegex(self.recctl("view", "leaks", "in.jfr").stdout,
                         r"about 500KiB, from 3 samples; growth is over 20.0s\n.*\n.*\+300KiB")
        self.assertEqual(self.view("leaks", "site growth_bytes", "--until", at(10 * SECOND)),
                         [("gone", None), ("cache", None), ("leak", None)])

    def test_each_process_adds_its_own_latest_census(self):
        self.write(census(Chunk(pid=1), 1, ("a", 8, 50, 0)),
                   census(Chunk(pid=1), 2, ("a", 8, 7, 0)),
                   census(Chunk(pid=2), 1, ("a", 8, 20, 0)), Chunk(pid=2))
        self.assertEqual(self.view("leaks", "site live_bytes"), [("a", 27)])

    def test_an_empty_census_is_an_empty_heap(self):
        self.write(census(Chunk(), 1, ("a", 8, 50, 0)), census(Chunk(), 2))
        self.assertEqual(self.view("leaks", "site"), [])
        self.assertIn("no sampled block was live", self.recctl("view", "leaks", "in.jfr").stderr)

    def test_a_census_outlives_the_trimming_of_stacks(self):
        busy = Chunk(10 * SECOND)
        for depth in range(60000, 60020):
            busy.add("flightrec.LiveBlock", 0, ("deep",) * depth, size=1, weight=1)
        self.write(census(Chunk(), 0, ("first main", 8, 5000, 0)), busy, Chunk(20 * SECOND))
        self.assertEqual(self.view("leaks", "site callers live_bytes")[0], ("first", "main", 5000))

    def test_a_site_is_outside_allocators_and_their_wrappers(self):
        stacks = {
            "a": ("libc.so.6`malloc",), "b": ("malloc", "libstdc++.so.6`operator new[]"),
            "c": ("__rust_alloc", "alloc::raw_vec::finish_grow"), "d": ("ztrymalloc", "zmalloc"),
            "e": ("libjemalloc.so.2`0x1234", "libc.so.6`strdup"), "leak_with_malloc": (),
            "g": ("std::vector<int>::_M_realloc_insert", "std::vector<int>::push_back"),
        }
        self.write(census(Chunk(), 0, *((inner + (site, "main"), 8, 8, 0)
                                        for site, inner in stacks.items()),
                          ("libc.so.6`malloc libc.so.6`dlopen libc.so.6`clone", 8, 8, 0)))
        self.assertEqual(dict(self.view("leaks", "site via")), {
            "a": "malloc", "b": "operator new[]", "c": "alloc::raw_vec::finish_grow",
            "d": "zmalloc", "e": "strdup", "leak_with_malloc": None,
            "g": "std::vector<int>::push_back", "dlopen": "malloc"})

    def test_a_site_is_outside_the_systems_libraries_unless_only_main_calls_them(self):
        chunk = Chunk()
        for name, folder in ("libdb.so", "/usr/lib/x86_64-linux-gnu"), ("mod.so", "/usr/lib/app"):
            chunk.add("flightrec.Module", 0, name=name, path=f"{folder}/{name}", buildId="")
        self.write(census(chunk, 0, *((f"{stack} main", 8, 8, 0) for stack in [
            "libdb.so`grow libdb.so`step report", "libdb.so`sort libdb.so`step report",
            "libdb.so`eval libdb.so`run", "mod.so`hook serve"])))
        self.assertCountEqual(self.view("leaks", "site via live_bytes"),
                              [("report", "step", 16), ("eval", None, 8), ("hook", None, 8)])

    def test_an_unknown_wrapper_shows_its_callers_and_can_be_split_by_them(self):
        self.write(census(Chunk(), 0, *((f"grab get {user} main libc.so.6`0x2 _start", 8, weight, 0)
                                        for user, weight in dict(c=15, a=50, d=5, b=30).items())))
        self.assertEqual(self.view("leaks", "site callers"),
                         [("grab", "get < {a 50%, b 30%, c 15%, ...}")])
        self.assertEqual(self.view("leaks", "site callers live_bytes", "--depth", 3, "--top", 2),
                         [("grab < get < a", "main", 50), ("grab < get < b", "main", 30)])

    def test_allocations_are_per_second_of_the_time_that_is_recorded(self):
        chunks = [Chunk(pid=1), Chunk(5 * SECOND, pid=2), Chunk(1000 * SECOND, 5 * SECOND, pid=3)]
        for chunk in chunks:
            chunk.add("flightrec.Allocation", chunk.start, "big", size=500, weight=1000, times=2)
            chunk.add("flightrec.Allocation", chunk.start, "small", size=10, weight=1000)
        self.write(*chunks)
        self.assertEqual(self.view("allocations", "site bytes_per_second allocated_bytes blocks"),
                         [("big", 300, 6000, 12), ("small", 150, 3000, 300)])


@single_threaded
class LocksAndFaults(MadeCase):
    def test_locks_are_ranked_by_total_wait_with_site_and_address(self):
        chunk = Chunk()
        for stack, address, wait, times in [("libc.so.6`pthread_mutex_lock log main", 16, 9, 1),
                                            ("put main", 32, 2, 10), ("put main", 32, 5, 1),
                                            ("put main", 48, 1, 1)]:
            chunk.add("profiler.NativeLock", 0, stack, address=address, duration=wait, times=times)
        self.write(chunk)
        self.assertEqual(self.view("locks", "site address wait_ns waits max_ns callers"),
                         [("put", 32, 25, 11, 5, "main"), ("log", 16, 9, 1, 9, "main"),
                          ("put", 48, 1, 1, 1, "main")])

    def test_a_lock_in_each_object_makes_one_row(self):
        chunk = Chunk().add("profiler.NativeLock", 0, "single", address=8, duration=50)
        for address in range(1, 101):
            chunk.add("profiler.NativeLock", 0, "each", address=address, duration=1)
        self.write(chunk)
        self.assertEqual(self.view("locks", "site address wait_ns"),
                         [("each", None, 100), ("single", 8, 50)])

    def test_faults_are_by_file_and_by_function(self):
        self.write(Chunk().add("flightrec.PageFault", 0, "scan main", file="/db", times=4)
                   .add("flightrec.PageFault", 0, "seek main", file="/db", major=1, times=3)
                   .add("flightrec.PageFault", 0, "seek main", major=1))
        self.assertEqual(self.view("faults", "function file faults major"),
                         [("scan", "/db", 4, 0), ("seek", "/db", 3, 3), ("seek", None, 1, 1)])
        self.assertRegex(self.recctl("view", "faults", "in.jfr").stdout,
                         r"(?s)By file.* 7 +87.5% +3 +/db\n.*\[anonymous\]\n\nBy function.*scan")


@single_threaded
class Names(MadeCase):
    def names(self, frames, style=None, pid=100, **options):
        chunk = Chunk(pid=pid).setting("period", "10 ms")
        for place, frame in enumerate(frames):
            chunk.cpu((frame,), len(frames) - place)
        self.write(chunk)
        return [name for name, in self.view("hot", "function", "--style", style or "", **options)]

    def test_native_styles(self):
        mangled = "_ZN2db5TableIiE4findERKSt6vectorIiSaIiEE"
        frames = [Frame("read", "libc.so.6"), Frame("db::Table<int>::find", mangled=mangled),
                  Frame("0x1a2b0", "nginx"),
                  Frame("JS:*f a.js", "[generated]", type="JIT compiled")]
        parameters = subprocess.check_output(["c++filt", mangled], text=True).strip()
        for style, expected in {
            None: ["read", "db::Table<int>::find", "nginx`0x1a2b0", "JS:*f a.js"],
            "library": ["libc.so.6`read", "app`db::Table<int>::find", "nginx`0x1a2b0",
                        "[generated]`JS:*f a.js"],
            "short": ["read", "Table::find", "nginx`0x1a2b0", "JS:*f a.js"],
            "signature": ["read", parameters, "nginx`0x1a2b0", "JS:*f a.js"],
            "Mangled, KIND": ["read", mangled, "nginx`0x1a2b0", "JS:*f a.js_[j]"],
        }.items():
            self.assertEqual(self.names(frames, style), expected, style)

    def test_short_names_keep_operators_lambdas_and_the_type_of_a_trait(self):
        names = {
            "std::map<int, a::b<c> >::operator[]": "map::operator[]",
            "a::b::operator<< <char>": "b::operator<<",
            "a::P<int>::operator->": "P::operator->",
            "a::run(x::y)::{lambda(b::c)#1}::operator()": "{lambda(b::c)#1}::operator()",
            "(anonymous namespace)::f": "(anonymous namespace)::f",
            "<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop": "Vec::drop",
            "core::ptr::drop_in_place<fn() -> u8>": "ptr::drop_in_place",
            "parse.part.0": "parse.part.0",
        }
        self.assertEqual(self.names([Frame(name) for name in names], "short"), list(names.values()))

    def test_what_a_crash_dump_left_mangled_is_demangled(self):
        frames = ["_ZN2db4findEi", "_ZN4core3fmt5write17h0123456789abcdefE", "_Zebra"]
        self.assertEqual(self.names(frames), ["db::find", "core::fmt::write", "_Zebra"])
        self.assertEqual(self.names(frames, "signature"),
                         ["db::find(int)", "core::fmt::write", "_Zebra"])
        self.assertEqual(self.names(frames, "mangled"), frames)

    def test_java_styles(self):
        frames = [Frame("get", "java/util/HashMap", 3, 557, "Inlined", "(Ljava/lang/Object;[[BI)V"),
                  Frame("write", "libc.so.6", type="Native", descriptor="()L;"),
                  Frame("do_syscall", "", type="Kernel")]
        for style, expected in {
            None: ["java.util.HashMap.get", "write", "do_syscall"],
            "short,signature": ["HashMap.get(Object, byte[][], int)", "write", "do_syscall"],
            "signature": ["java.util.HashMap.get(java.lang.Object, byte[][], int)", "write",
                          "do_syscall"],
            "library,line,kind": ["java.util.HashMap.get:557_[i]", "libc.so.6`write",
                                  "do_syscall_[k]"],
            "mangled": ["java/util/HashMap.get(Ljava/lang/Object;[[BI)V", "write", "do_syscall"],
        }.items():
            self.assertEqual(self.names(frames, style, pid=None), expected, style)

    def test_the_thread_is_the_root_on_request(self):
        self.write(Chunk().cpu("f main", 2, thread=("io", 7)).cpu("f main", thread=("io", 8)))
        self.assertEqual(self.view("hot", "function total_ns", "--style", "thread"),
                         [("f", 30 * MS), ("main", 30 * MS), ("[io tid=7]", 20 * MS),
                          ("[io tid=8]", 10 * MS)])

    def test_patterns_choose_by_frame_and_by_thread(self):
        self.write(Chunk().cpu("a parse_json main", thread=("worker-1", 11))
                   .cpu("b libc.so.6`read main", thread=("worker-2", 12))
                   .cpu("c operator[] reparse", thread=("io", 13)))
        for flags, expected in {
            "--include parse": "", "--include parse*": "a", "--include *parse": "c",
            "--include *PARSE*": "ac", "--include operator[]": "c", "--include r?ad": "",
            "--include libc.so.6`*": "b", "--include worker*": "ab", "--exclude worker*": "c",
            "--include read --include io": "bc", "--include main --exclude *-2": "a",
            "--threads 12": "b", "--threads W*": "ab", "--threads main": "",
            "--threads 13,,12": "bc", "--threads 12 --threads 13": "bc",
            "--style thread --include *tid=13]": "c",
        }.items():
            rows = self.view("hot", "function samples", *flags.split())
            self.assertEqual("".join(name for name, samples in rows if samples), expected, flags)
        self.assertIn("leave none of the 3 CPU samples",
                      self.recctl("view", "hot", "in.jfr", "--include", "parse").stderr)

    def test_the_locale_changes_nothing(self):
        self.write(Chunk().cpu("é Index main", 1234).cpu("Z index").cpu("a index"))
        outputs = {self.recctl("view", "hot", "in.jfr", "--include", "INDEX",
                               env={**ENVIRONMENT, "LC_ALL": locale}).stdout
                   for locale in ("C", "C.UTF-8", "tr_TR.UTF-8", "de_DE.ISO-8859-1")}
        self.assertEqual(len(outputs), 1)
        self.assertRegex(outputs.pop(), r"99\.8% +é\n.* Z\n.* a\n")


@single_threaded
class OtherWriters(MadeCase):
    def test_async_profiler_has_its_own_settings_and_batches(self):
        self.write(Chunk(pid=None).cpu("a", 2).setting("interval", 0).setting("wall", 7 * MS)
                   .add("profiler.WallClockSample", 0, "b", samples=3, timeSpan=5)
                   .cpu("c", state="STATE_SLEEPING").add("profiler.Malloc", 0, "d", size=64))
        self.assertEqual(self.view("hot", "function self_ns"), [("a", 20 * MS)])
        self.assertEqual(self.view("hot", "function self_ns", "--profile", "wall"),
                         [("b", 21 * MS), ("c", 7 * MS)])
        self.assertEqual(self.view("allocations", "site allocated_bytes"), [("d", 64)])

    def test_a_jvms_allocation_that_is_recorded_twice_counts_once(self):
        def chunk():
            return Chunk(pid=None).add("jdk.ObjectAllocationInNewTLAB", 0, "f", objectClass="[B",
                                       allocationSize=10, tlabSize=1000)

        self.write(chunk(), chunk().add("jdk.ObjectAllocationSample", 0, "f", weight=800,
                                        objectClass="[Ljava/lang/String;"))
        self.assertEqual(self.view("allocations", "site via allocated_bytes"),
                         [("f", "byte[]", 1000), ("f", "java.lang.String[]", 800)])
        # The second has a weight, but does not tell the size of one object.
        self.assertEqual(self.view("allocations", "blocks"), [(100,), (None,)])

    @unsanitized("a JVM's start is not worth repeating")
    def test_a_jvms_profiles_are_what_the_jdk_reads_in_them(self):
        output = subprocess.check_output(
            ["java", *QUICK_JVM, SOURCE / "tests/e2e/views/Profiled.java", "in.jfr"], cwd=self.tmp)
        expected = collections.defaultdict(collections.Counter)
        for line in output.decode().splitlines():
            if line.count("\t") == 2:
                kind, name, weight = line.split("\t")
                expected[kind][name] += int(weight)
        for kind, column in [("cpu", "self_ns"), ("heap", "self_bytes"), ("locks", "self_ns")]:
            found = dict(self.view("hot", "function " + column, "--profile", kind, "--top", 0))
            self.assertTrue(expected[kind], kind)
            for name in found.keys() | expected[kind].keys():
                self.assertAlmostEqual(found[name], expected[kind][name], delta=20, msg=name)
        self.assertIn(("Profiled.burn", "byte[]"), self.view("allocations", "site via"))
        self.assertIn(("Profiled.pause",), self.view("locks", "site"))
        self.assertEqual(self.view("why", "type kind site")[0],
                         ("app.Work", "lock", "Profiled.pause"))


@single_threaded
class EveryView(MadeCase):
    NAMES = ("hot", "leaks", "allocations", "locks", "faults", "why")

    def everything(self, name="f", thread=("worker", 1), file="/db"):
        chunk, stack = Chunk(), (Frame(name), "main")
        chunk.cpu(stack, time=SECOND + 1, thread=thread).add("flightrec.HeapCensus", 0)
        for kind in "flightrec.LiveBlock", "flightrec.Allocation", "flightrec.PageFault", \
                "profiler.NativeLock":
            chunk.add(kind, SECOND + 1, stack, thread, size=8, weight=8, duration=MS, file=file)
        return chunk.add("app.Request", SECOND, thread=thread, duration=20 * MS)

    def test_recorded_text_stays_text(self):
        nasty = b'=1+1;"\x1b[2J\n\xff\0\xe2\x80\xae</script>%s%n'
        self.write(self.everything(nasty, (nasty, 1), nasty))
        for name in self.NAMES:
            arguments = "view", name, "in.jfr", "--style", "thread"
            table = self.recctl(*arguments).stdout
            self.assertIn(r'=1+1;"\x1b[2J\n\xff\xc0\x80\u202e</script>%s%n', table)
            self.assertNotRegex(table, "[\0-\t\v-\x1f\u202e]")
            rows = self.rows(*arguments)
            self.assertIn(json.dumps('=1+1;"\x1b[2J\n\ufffd')[1:-1], json.dumps(rows))
            cells = list(csv.reader(io.StringIO(self.recctl(*arguments[:3], "--format",
                                                            "csv").stdout)))
            self.assertEqual(cells[0], list(rows[0]))
            self.assertEqual({len(row) for row in cells}, {len(rows[0])})
            self.assertTrue(any(cell.startswith("'=1+1") for cell in cells[1]), cells)

    def test_a_damaged_file_gives_its_whole_chunks_and_status_3(self):
        whole = bytes(self.everything())
        self.write(whole, whole[:-20], name="café au lait.jfr")
        self.write(whole)
        for name in self.NAMES:
            done = self.recctl("view", name, "café au lait.jfr", status=3)
            self.assertEqual(done.stdout, self.recctl("view", name, "in.jfr").stdout)
            self.assertIn("café au lait.jfr", done.stderr)
        self.recctl("diff", "in.jfr", "café au lait.jfr", status=3)

    def test_no_damage_crashes_a_view(self):
        whole, pick = bytes(self.everything("_ZN1a1bEi")), random.Random(7)
        end = int.from_bytes(whole[24:32], "big")
        chunks = [bytearray(whole) for _ in range(600)]
        for chunk in chunks:
            place = pick.randrange(32, end - 9)
            change = pick.choice([pick.randbytes(1), pick.randbytes(2), b"\xff" * 8 + b"\x7f"])
            chunk[place:place + len(change)] = change
        self.write(*(chunk for chunk in chunks if chunk[64:68] == whole[64:68]))
        for name in self.NAMES:
            self.rows("view", name, "in.jfr", "--style", "short,signature,thread", status=3)
        self.rows("diff", "in.jfr", "in.jfr", status=3)

    def test_losses_in_the_range_are_said(self):
        self.write(self.everything().add("flightrec.Loss", 5 * SECOND, count=40, times=2))
        for name in self.NAMES:
            self.assertIn("80 events were lost", self.recctl("view", name, "in.jfr").stderr)
            self.assertNotIn("lost",
                             self.recctl("view", name, "in.jfr", "--until", at(4 * SECOND)).stderr)
        self.write(Chunk(pid=None).cpu("f").add("jdk.DataLoss", 0, amount=512))
        self.assertIn("512 bytes of events were lost", self.recctl("view", "hot", "in.jfr").stderr)
        self.assertRegex(self.recctl("summary", "in.jfr").stdout,
                         r"\nLost: +512B of events\nThrottled")
        self.assertIn("512 bytes", self.recctl("summary", "in.jfr", "--format=csv").stderr)

    def test_throttled_events_and_lost_stacks_are_said(self):
        self.write(self.everything().add("flightrec.Throttled", 0, type="app.Request", count=7)
                   .add("flightrec.Overflow", 0, pool="stacks", count=5)
                   .add("flightrec.Overflow", 0, pool="labels", count=3))
        for command in [["diff", "in.jfr"], ["export", "folded"],
                        *(["view", name] for name in [*self.NAMES, "slow", "threads"])]:
            self.assertRegex(self.recctl(*command, "in.jfr").stderr,
                             r"7 events were over their type's rate.*\n.*5 stacks were lost")

    def test_threads_that_could_not_be_sampled_are_named(self):
        chunk = self.everything()
        for tid in range(2, 9):
            chunk.add("flightrec.UnsampledThread", 0, thread=("io", tid), cause="no timer")
        self.write(chunk)
        self.assertRegex(self.recctl("view", "hot", "in.jfr").stderr,
                         r"7 threads could not be sampled, such as \[io tid=2\]: no timer")
        self.assertEqual(self.recctl("view", "locks", "in.jfr").stderr, "")

    def test_without_samples_it_names_the_setting_and_repeats_a_problem(self):
        self.write(Chunk().add("flightrec.Problem", 0, message="perf events are forbidden"))
        for name, setting in zip(self.NAMES, ("cpu", "heap", "heap", "locks", "faults", "cpu")):
            done = self.recctl("view", name, "in.jfr")
            self.assertEqual(done.stdout, "")
            self.assertIn(f"recctl set PID {setting}=", done.stderr)
            self.assertIn("perf events are forbidden", done.stderr)
            self.assertEqual(self.rows("view", name, "in.jfr"), [])

    def test_a_setting_that_was_on_is_not_suggested(self):
        chunk = Chunk()
        self.write(chunk.add("jdk.ActiveSetting", 0, id=chunk.ids["profiler.NativeLock"],
                             name="enabled", value="true"))
        self.assertEqual(self.recctl("view", "locks", "in.jfr").stderr,
                         "recctl: there are no lock waits, though the setting was on\n")
        self.assertIn("turns them on", self.recctl("view", "faults", "in.jfr").stderr)

    def test_standard_input_is_a_source(self):
        self.write(self.everything())
        for name in self.NAMES:
            with open(self.tmp / "in.jfr") as file:
                self.assertEqual(self.recctl("view", name, "-", stdin=file).stdout,
                                 self.recctl("view", name, "in.jfr").stdout)

    def test_views_are_listed_and_slips_are_named(self):
        self.write(self.everything())
        listed = [line.split()[0] for line in self.recctl("view").stdout.splitlines()]
        self.assertLessEqual({*self.NAMES, "slow", "timeline", "threads", "crash"}, set(listed))
        for arguments, message in {
            "laeks in.jfr": "'leaks'", "hot": "needs NAME SOURCE",
            "hot in.jfr --style libary": "the styles are library",
            "hot in.jfr --style short,mangled": "cannot be short",
            "hot in.jfr --profile lock": "did you mean 'locks'", "hot in.jfr --top x": "--top 'x'",
            "hot in.jfr --sql": "not written in SQL", "leaks in.jfr --depth 65": "from 1 to 64",
            "leaks in.jfr --profile cpu": "no use for --profile",
            "hot in.jfr --debug-dir absent": "No such file", "why in.jfr --interval 0": "from 1ns",
        }.items():
            self.assertIn(message, self.recctl("view", *arguments.split(), status=2).stderr)


if __name__ == "__main__":
    unittest.main()
