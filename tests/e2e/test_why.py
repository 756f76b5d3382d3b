"""recctl view why and recctl diff."""

import json
import random
import unittest

from reading.writer import MS, SECOND, START, US
from support import BUILD, Case, unsanitized
from views.made import Chunk, MadeCase, at

single_threaded = unsanitized("recctl has one thread", "thread")
PACE = 100 * MS


def requests(slow, count=1000, slow_ns=50 * MS, chunk=None):
    """One request in 500 is slow, and `slow` adds what is in it. Each has a sample of `render`,
    and another thread is busier than any all along."""
    chunk = chunk or Chunk(length=count * PACE, interval=MS)
    for number in range(count):
        time, is_slow = chunk.start + number * PACE, number % 500 == 250
        chunk.cpu("render serve main", time=time + 1)
        if is_slow:
            slow(chunk, time + 2)
            chunk.cpu("compact main", 90, time + 3, thread=("background", 2))
            chunk.cpu("poll main", 90, time + slow_ns + MS + 1)
        chunk.add("app.Request", time, duration=MS + is_slow * slow_ns)
    return chunk


@single_threaded
class Why(MadeCase):
    def test_only_what_is_inside_the_slow_events_on_their_thread_is_blamed(self):
        self.write(requests(lambda chunk, time: chunk.cpu("libc.so.6`qsort sort serve", 50, time)))
        self.assertEqual(
            self.view("why", "type start_ns kind site via callers extra_ns share normal_ns"),
            [("app.Request", START + 250 * PACE, "cpu", "sort", "qsort", "serve", 50 * MS, 1, 0)])
        self.assertIn("the slowest 2 of 1000 events took 51.0ms on average, and the others 1.00ms",
                      self.recctl("view", "why", "in.jfr").stdout)

    def test_what_normal_events_do_too_counts_only_by_its_excess(self):
        self.write(requests(lambda chunk, time: chunk.cpu("render serve main", 20, time)
                            .cpu("sort serve main", 30, time)))
        self.assertEqual(self.view("why", "site extra_ns slow_ns normal_ns"),
                         [("sort", 30 * MS, 30 * MS, 0), ("render", 20 * MS, 21 * MS, MS)])

    def test_a_lock_wait_comes_before_the_event_around_it_and_hides_its_wall_samples(self):
        def slow(chunk, time):
            chunk.add("profiler.WallClockSample", time + MS, "futex get", samples=1, times=5,
                      timeSpan=10 * MS, state="STATE_SLEEPING")
            chunk.add("profiler.NativeLock", time + 1, "get serve", duration=49 * MS)
            chunk.add("app.Query", time, duration=50 * MS).add("app.Miss", time, times=2)
            chunk.add("flightrec.PageFault", time, "scan serve", file="/db", times=7)

        self.write(requests(slow))
        rows = self.view("why", "type kind site extra_ns slow_count")
        self.assertEqual(rows[0], ("app.Request", "lock", "get", 49 * MS, 1))
        self.assertCountEqual([row[1:] for row in rows[1:]], [
            ("event", "app.Query", 50 * MS, 1), ("fault", "scan", None, 7),
            ("event", "app.Miss", None, 2)])

    def test_only_settings_that_were_off_are_suggested(self):
        chunk = requests(lambda chunk, time: None)
        self.write(chunk)
        self.assertIn("PID wall=50ms locks=1ms'", self.recctl("view", "why", "in.jfr").stderr)
        self.write(chunk.add("jdk.ActiveSetting", 0, id=chunk.ids["profiler.NativeLock"],
                             name="enabled", value="true"))
        self.assertIn("PID wall=50ms'", self.recctl("view", "why", "in.jfr").stderr)

    def test_a_sleep_is_a_cause(self):
        self.write(requests(lambda chunk, time: chunk.add(
            "profiler.WallClockSample", time, "libc.so.6`fsync log serve", samples=1,
            timeSpan=50 * MS, state="STATE_SLEEPING")))
        self.assertEqual(self.view("why", "kind site via"), [("sleep", "log", "fsync")])

    def test_time_without_a_processor_is_told_from_time_without_samples(self):
        self.write(requests(lambda chunk, time: chunk.add(
            "profiler.WallClockSample", time, "render serve main", samples=1, timeSpan=30 * MS,
            state="STATE_RUNNABLE")))
        self.assertEqual(self.view("why", "kind extra_ns"),
                         [("runnable", 30 * MS), ("unexplained", 20 * MS)])

    def test_an_inner_event_comes_first_if_samples_explain_little(self):
        self.write(requests(lambda chunk, time: chunk.add("app.Query", time, duration=45 * MS)
                            .cpu("parse serve", 1, time)))
        self.assertEqual(self.view("why", "kind site"),
                         [("event", "app.Query"), ("cpu", "parse"), ("unexplained", None)])
        self.assertIn("recctl set PID wall=50ms locks=1ms",
                      self.recctl("view", "why", "in.jfr").stderr)

    def test_events_chooses_the_type_and_with_no_outlier_all_are_explained(self):
        self.write(requests(lambda chunk, time: chunk.add("app.Query", time, duration=50 * MS)
                            .cpu("parse serve", 50, time)))
        self.assertEqual(self.view("why", "type site extra_ns normal_ns", "--events", "query"),
                         [("app.Query", "parse", 50 * MS, None)])
        self.assertIn("no timed event of a type 'Nope'",
                      self.recctl("view", "why", "in.jfr", "--events", "Nope").stderr)

    def test_an_event_finds_its_samples_in_earlier_chunks(self):
        first = Chunk(interval=MS).cpu("old", 100000).cpu("sort main", 3000, 8 * SECOND)
        last = requests(None, 100, chunk=Chunk(11 * SECOND, interval=MS))
        another = Chunk(pid=7).cpu("elsewhere", 60000, 99 * SECOND)
        self.write(another, first.add("app.Miss", 9 * SECOND, thread=("flood", 2), times=100000),
                   Chunk(10 * SECOND, SECOND),
                   last.add("app.Request", 7 * SECOND, duration=4 * SECOND - 1))
        self.assertEqual(self.view("why", "site slow_ns")[0], ("sort", 3 * SECOND))

    def test_events_that_all_overlap_take_no_quadratic_time(self):
        chunk = Chunk().add("app.Request", 0, duration=SECOND, times=100000)
        self.write(chunk.add("app.Request", 2 * SECOND, duration=5 * SECOND)
                   .cpu("spin", 400, 3 * SECOND))
        self.assertEqual(self.view("why", "site extra_ns")[0], ("spin", 4 * SECOND))

    def spike(self):
        chunk = Chunk(length=100 * SECOND)
        for second in range(100):
            chunk.cpu("steady main", 60, second * SECOND)
        return chunk.cpu("collect main", 30, 41 * SECOND + 500 * MS)

    def test_without_timed_events_the_busiest_interval_is_explained(self):
        self.write(self.spike())
        self.assertEqual(self.view("why", "type start_ns site extra_ns"),
                         [(None, START + 41 * SECOND, "collect", 300 * MS)])
        self.assertIn("no two intervals of 1m00s",
                      self.recctl("view", "why", "in.jfr", "--interval", "1 min").stderr)

    def test_a_long_wait_is_spread_over_its_intervals(self):
        self.write(self.spike().add("profiler.NativeLock", 0, "idle", thread=("pool", 2),
                                    duration=100 * SECOND).add("app.Request", 0, duration=1))
        self.assertEqual(self.view("why", "start_ns site", "--interval", "10s"),
                         [(START + 40 * SECOND, "collect")])

    @unsanitized("its allocator holds on to memory")
    def test_memory_does_not_grow_with_the_events_or_the_time(self):
        timed = Chunk().add("app.Request", 0, duration=5, times=30000).cpu("f", 30000, SECOND)
        untimed = Chunk()
        for step in range(10000):
            untimed.cpu("f", time=step * SECOND)
        for chunk in timed, untimed:
            # A header alone says when its chunk's events were.
            data = bytes(chunk)
            later = [data[:32] + (START + i * 10000 * SECOND).to_bytes(8, "big") + data[40:]
                     for i in range(60 if chunk is untimed else 24)]
            self.write(*later[:len(later) * 2 // 5], name="some.jfr")
            self.write(*later)
            self.assertLess(self.peak_memory("view", "why", "in.jfr"),
                            self.peak_memory("view", "why", "some.jfr") + 6 * 2**20)


@unsanitized("its runtime must come before any preloaded library")
class PlantedCause(Case):
    def first_cause(self, plant):
        self.recctl("run", "-s", f"dir={self.repo},cpu=1ms,locks=100us", "--",
                    BUILD / "doc/examples/outlier", plant)
        first = json.loads(self.recctl("view", "why", self.repo, "--format", "json").stdout)[0]
        return first["type"], first["kind"], first["site"]

    def test_a_cpu_burn_in_one_request_of_500_comes_first(self):
        self.assertEqual(self.first_cause("cpu"), ("demo.Request", "cpu", "rebuild_index"))
        hot = json.loads(self.recctl("view", "hot", self.repo, "--format", "json").stdout)
        self.assertEqual(hot[0]["function"], "render")

    def test_a_lock_wait_in_one_request_of_500_comes_first(self):
        self.assertEqual(self.first_cause("lock"), ("demo.Request", "lock", "read_table"))


def service(sort=100, scale=1, query=MS, **options):
    chunk = Chunk(**options)
    chunk.cpu("render main", 800 * scale).cpu("sort index main", sort * scale)
    chunk.cpu("log main", 100 * scale)
    chunk.add("app.Query", chunk.start, duration=query, times=200 * scale)
    return chunk.add("app.Request", chunk.start, duration=5 * MS, times=100 * scale)


@single_threaded
class Diff(MadeCase):
    def changes(self, *arguments):
        found = {}
        for row in self.rows("diff", *arguments):
            found.setdefault(row["name"], {})[row["measure"]] = row["a"], row["b"]
        return found

    def assert_slower(self, *arguments):
        changes = self.changes(*arguments)
        self.assertEqual(list(changes), ["sort", "render", "log", "index", "app.Query"])
        self.assertEqual(changes["sort"]["self_share"], (0.1, 0.55))
        before, after = changes["app.Query"]["p99_ns"]
        self.assertAlmostEqual(before, MS, delta=MS / 100)
        self.assertAlmostEqual(after, 3 * MS, delta=3 * MS / 100)
        return changes

    def test_two_files(self):
        self.write(service(), name="a@1..2 é.jfr")
        self.write(service(1100, 2, 3 * MS, length=40 * SECOND), name="b.jfr")
        changes = self.assert_slower("a@1..2 é.jfr", "b.jfr")
        self.assertEqual(changes["sort"]["self_per_second"], (100 * MS, 550 * MS))
        self.assertEqual(changes["app.Query"]["per_second"], (20, 10))
        self.assertRegex(self.recctl("diff", "a@1..2 é.jfr", "b.jfr").stdout,
                         r"(?s)\n\+45\.0 +10\.0% +55\.0% .*? sort\n.*\nx3\.0 +p50 .* app.Query\n")

    def test_two_times(self):
        self.write(service(), service(9999, start=10 * SECOND),
                   service(1100, query=3 * MS, start=20 * SECOND))
        self.assert_slower(f"in.jfr@..{at(10 * SECOND)}", f"in.jfr@ {at(20 * SECOND)} .. ")
        self.assertIn("B is empty", self.recctl("diff", "in.jfr", "in.jfr@5m..", status=1).stderr)
        self.assertIn("'soon..'", self.recctl("diff", "in.jfr", "in.jfr@soon..", status=2).stderr)

    def test_two_builds(self):
        self.write(service(5000, pid=1, build="aaaa01"), service(pid=2, build="aaaa02"),
                   service(1100, query=3 * MS, pid=4, build="bbbb03"),
                   service(pid=3, build="aaaa02"))
        self.assert_slower("in.jfr")
        self.assert_slower("in.jfr@AAAA02", "in.jfr@latest")
        for build, message in ("aaaa", "more than one build"), ("cccc", "no build"):
            self.assertRegex(self.recctl("diff", f"in.jfr@{build}", "in.jfr", status=1).stderr,
                             message + ".*\n.*bbbb03, aaaa02, aaaa01")
        self.write(service(build="aaaa01"))
        self.assertIn("no build 'previous'", self.recctl("diff", "in.jfr", status=1).stderr)

    def test_more_load_or_time_or_another_interval_is_no_change(self):
        self.write(service(), name="a.jfr")
        self.write(service(scale=7, length=99 * SECOND, interval=MS), name="b.jfr")
        self.assertEqual(self.changes("a.jfr", "b.jfr"), {})

    def test_chance_is_no_change_but_a_longer_tail_is(self):
        pick = random.Random(3)
        for name, tail in ("a.jfr", 1), ("b.jfr", 1), ("c.jfr", 50):
            chunk = Chunk()
            for number in range(2000):
                chunk.cpu(f"f{pick.randrange(20)}")
                chunk.add("app.Request", 0, duration=int(pick.expovariate(1 / US))
                          * (1 if number % 25 else tail))
            self.write(chunk, name=name)
        self.assertEqual(self.changes("a.jfr", "b.jfr"), {})
        self.assertEqual(list(self.changes("a.jfr", "c.jfr")), ["app.Request"])

    def test_a_type_on_one_side_only_and_a_side_without_samples(self):
        self.write(service(), name="a.jfr")
        self.write(Chunk().add("app.Request", 0, duration=5 * MS, times=100), name="b.jfr")
        self.assertEqual({name: measures["p50_ns"][1]
                          for name, measures in self.changes("a.jfr", "b.jfr").items()},
                         {"app.Query": None})
        self.assertRegex(self.recctl("diff", "a.jfr", "b.jfr").stderr,
                         "about B, .b.jfr.:\n.*no CPU samples")


if __name__ == "__main__":
    unittest.main()
