"""The views that are written in SQL, and how tables look on a terminal."""

import math
import os
import pty
import re
import select
import statistics
import subprocess
import unicodedata
import unittest

from reading.files import at, sample
from reading.writer import SECOND, START
from sql.case import TIMED, Case, chunk
from support import ENVIRONMENT, PATIENCE, RECCTL, unsanitized
from test_why import requests

MS = 10**6
MIB = 1 << 20
MAIN, IDLE = ("main", 1), ("idle_one", 2)
TYPES = {
    "app.Request": [*TIMED, ("path", "string"), ("size", "size")],
    "app.Tick": [("eventThread", "thread")],
    "jdk.ExecutionSample": [("sampledThread", "thread"), ("stackTrace", "stack")],
    "profiler.NativeLock": TIMED,
    "flightrec.Recording": [("pid", "long")],
    "flightrec.Loss": [("duration", "span"), ("count", "long")],
    "flightrec.Process": [("duration", "span"), ("cpu", "span")],
    "jdk.ResidentSetSize": [("size", "size"), ("peak", "size")],
    "flightrec.Cgroup": [("memoryUsed", "size"), ("memoryLimit", "size")],
    "jdk.ThreadCPULoad": [("eventThread", "thread"), ("user", "double"), ("system", "double")],
    "jdk.CPUInformation": [("hwThreads", "long")],
}
VIEWS = ["slow", "timeline", "threads", "crash", "Request"]

one_thread = unsanitized("recctl has one thread", "thread")


def busy_second(second):
    """In second N there are N requests of N ms and less, and N tenths of a core are used."""
    now = START + second * SECOND
    return [
        *(("app.Request", now + n * MS, (second - n) * MS + second, MAIN, ("serve", "main"),
           f"/{second}/{n}", 2048) for n in range(second)),
        ("jdk.ExecutionSample", now, MAIN, ("serve", "main")),
        ("flightrec.Process", now, SECOND, second * SECOND // 10),
        ("jdk.ResidentSetSize", now, (second + 1) * MIB, 16 * MIB),
        ("flightrec.Cgroup", now, (second + 1) * MIB, 17 * MIB),
        ("jdk.ThreadCPULoad", now, MAIN, 0.125, 0.0625),
    ]


def scene():
    """Two chunks of eight seconds."""
    extras = [[("app.Tick", START + n, IDLE) for n in range(7)]
              + [("profiler.NativeLock", START + SECOND, 3 * MS, IDLE, ("lock",))],
              [("flightrec.Loss", START + 12 * SECOND, MS, 42)]]
    return [chunk(TYPES, [("flightrec.Recording", START + first * SECOND, 77),
                          ("jdk.CPUInformation", START + first * SECOND, 4), *extra,
                          *(event for second in range(first, first + 8)
                            for event in busy_second(second))], START + first * SECOND, 8 * SECOND)
            for first, extra in zip([0, 8], extras)]


def nearest(number):
    return number if isinstance(number, int) else math.floor(number + 0.5)


def width(text):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c)
               for c in text)


@one_thread
class Views(Case):
    def setUp(self):
        super().setUp()
        self.source = self.file(*scene())

    def text(self, name, *flags):
        return self.recctl("view", name, self.source, *flags).stdout

    def test_slow_gives_percentiles_and_the_worst_of_each_type(self):
        durations = [event[2] for second in range(16) for event in busy_second(second)
                     if event[0] == "app.Request"]
        cuts = statistics.quantiles(durations, n=1000, method="inclusive")
        requests, locks = self.rows("view", "slow", self.source)
        self.assertEqual(requests, {
            "type": "app.Request", "count": 120, "p50_ns": nearest(cuts[499]),
            "p90_ns": nearest(cuts[899]), "p99_ns": nearest(cuts[989]),
            "p999_ns": nearest(cuts[998]), "max_ns": max(durations), "total_ns": sum(durations),
            "slowest_start_ns": START + 15 * SECOND})
        self.assertEqual((locks["type"], locks["max_ns"]), ("profiler.NativeLock", 3 * MS))
        self.assertEqual(re.findall(r"/\d+/\d+", self.text("slow", "--top=3")),
                         ["/15/0", "/15/1", "/14/0"])
        self.assertEqual(re.findall(r"/\d+/\d+", self.text("slow", "--top=2", "--until", at(10))),
                         ["/9/0", "/9/1"])
        self.assertRegex(self.text("slow", "--top=1"),
                         r"15.0ms  main +/15/0  2.00KiB  serve < main")
        for flag in "--events=*lock", "--threads=IDLE_*", "--threads=x, 2", "--include=lock":
            self.assertEqual(self.rows("view", "slow", self.source, flag), [locks])
        self.assertEqual(self.rows("view", "slow", self.source, "--threads=m_in"), [])

    def test_timeline_gives_cpu_memory_rates_and_losses(self):
        series = {}
        for row in self.rows("view", "timeline", self.source, "--interval", "4 s", "--top=1"):
            series.setdefault((row["series"], row["unit"]), []).append(
                ((row["start_ns"] - START) // SECOND, row["value"]))
        self.assertEqual(series, {
            ("cpu", "cores"): [(0, 0.15), (4, 0.55), (8, 0.95), (12, 1.35)],
            ("memory", "bytes"): [(0, 4 * MIB), (4, 8 * MIB), (8, 12 * MIB), (12, 16 * MIB)],
            ("lost", "events"): [(12, 42)],
            ("app.Request", "events/s"): [(0, 1.5), (4, 5.5), (8, 9.5), (12, 13.5)]})
        text = self.text("timeline", "--interval=1s")
        self.assertIn("From 2023-11-14 22:13:20 to 2023-11-14 22:13:36, 1s a mark", text)
        self.assertRegex(text, r"app.Request +\| ▁▂▂▃▃▄▄▅▅▆▆▇▇██\| +7.5/s +15/s")
        self.assertRegex(text, r"lost +\| {12}█ {3}\|")
        self.assertRegex(text, r"memory +\|▁▂▂▃▃▄▄▅▅▅▆▆▇▇██\| +8.50MiB +16.0MiB")
        self.assertRegex(self.text("timeline"), r"cpu +\| {2}[▁-█]{30}\| +75.0% +150.0%")
        for interval, cause in ("1us", "the limit is"), ("0", "interval"), ("5", "unit"):
            self.assertIn(cause, self.recctl("view", "timeline", self.source, "--interval",
                                             interval, status=2).stderr)

    def test_threads_gives_each_ones_cpu_waits_and_events(self):
        self.assertEqual(self.rows("view", "threads", self.source), [
            {"event_pid": 77, "event_tid": 1, "event_thread": "main", "cpu_ns": 12 * SECOND,
             "peak_share": 0.75, "samples": 16, "locks_ns": None, "events": 136,
             "mostly": "app.Request", "first_ns": START, "last_ns": START + 15 * SECOND + 14 * MS},
            {"event_pid": 77, "event_tid": 2, "event_thread": "idle_one", "cpu_ns": None,
             "peak_share": None, "samples": None, "locks_ns": 3 * MS, "events": 8,
             "mostly": "app.Tick", "first_ns": START, "last_ns": START + SECOND}])

    def test_a_jvms_flags_and_its_waits_for_work_do_not_count(self):
        queue = "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject"
        self.source = self.file(chunk(
            {"jdk.ThreadPark": [*TIMED, ("parkedClass", "string")], "jdk.LongFlag": []},
            [("jdk.ThreadPark", START - 99 * SECOND, 100 * SECOND, IDLE, None, queue),
             ("jdk.ThreadPark", START + 1, 3 * MS, IDLE, None, "java.util.Lock"),
             *[("jdk.LongFlag", START)] * 9]))
        self.assertEqual([row["locks_ns"] for row in self.rows("view", "threads", self.source)],
                         [3 * MS])
        self.assertIn("From 2023-11-14 22:13:20", self.text("timeline"))
        self.assertNotIn("LongFlag", self.text("timeline"))
        self.assertIn("LongFlag", self.text("timeline", "--events=*Flag"))

    def test_a_jvms_none_and_forever_are_named_only_in_a_table(self):
        self.source = self.file(chunk({"jdk.Wait": [("until", "time"), ("timeout", "span")]},
                                      [("jdk.Wait", START, -2**63, 2**63 - 1)]))
        self.assertRegex(self.text("Wait"), r" none +forever\n")
        self.assertEqual(self.query('SELECT until, timeout FROM "jdk.Wait"', self.source),
                         [[-2**63, 2**63 - 1]])

    def test_timeline_tells_a_rare_event_from_none_at_all(self):
        self.source = self.file(chunk(TYPES, [("app.Tick", START, IDLE)], length=100 * SECOND))
        self.assertRegex(self.text("timeline", "--interval=10s"), r"\| +<0.1/s +0.1/s\n")
        self.source = self.file(chunk(TYPES, [("jdk.CPUInformation", START, 4)]))
        self.assertIn("has nothing to draw", self.recctl("view", "timeline", self.source).stderr)

    def test_summary_has_raw_values_and_tells_losses_beside_them(self):
        done = self.recctl("summary", self.source, "--format=csv")
        self.assertRegex(done.stdout, r'^"type","count","bytes","total_ns","max_ns"\n'
                                      r'"app.Request",120,\d+,680001240,15000015\n')
        self.assertIn("42 events were lost", done.stderr)

    def test_a_word_from_another_command_leads_to_the_right_one(self):
        for words, advice in [(["slow"], "'view slow'"), (["view", "wall"], "--profile wall"),
                              (["summary", "--json"], "'--format json'"),
                              (["print", "--format=json"], "'--json'")]:
            self.assertIn(advice, self.recctl(*words, self.source, status=2).stderr)

    def test_any_type_is_a_view(self):
        self.assertEqual(self.text("request", "--top=1").splitlines()[1:], [
            "START                       DURATION  THREAD  PATH       SIZE  STACK",
            "2023-11-14 22:13:35.014000    1.00ms  main    /15/14  2.00KiB  serve < main"])
        rows = self.rows("view", "app.Request", self.source, "--since", at(2), "--until", at(3))
        self.assertEqual([row["path"] for row in rows], ["/2/0", "/2/1"])
        for name, meant in ("app.Reqest", "app.Request"), ("timelin", "timeline"), ("hto", "hot"):
            self.assertIn(f"did you mean '{meant}'",
                          self.recctl("view", name, self.source, status=2).stderr)

    def test_each_says_when_events_were_lost(self):
        for name in VIEWS:
            for flags in [], ["--format=csv", "--include=serve", "--threads=main"]:
                self.assertIn("42 events were lost",
                              self.recctl("view", name, self.source, *flags).stderr)
            self.assertEqual(self.recctl("view", name, self.source, "--until", at(11)).stderr, "")

    def test_each_gives_an_empty_table_for_a_time_without_events(self):
        for name in VIEWS:
            self.assertEqual(self.rows("view", name, self.source, "--since", at(99)), [])
            self.text(name, "--since", at(99))

    def test_the_sql_of_a_view_runs_as_printed_and_gives_its_rows(self):
        for name in VIEWS:
            for sql in self.text(name, "--sql").split(";\n")[:-1]:
                self.assertTrue(self.rows("query", self.source, sql), sql)
            last = self.text(name, "--sql", "--format=json").split(";\n")[-2]
            rounded = [{key: nearest(value) if key.endswith("_ns") and value else value
                        for key, value in row.items()}
                       for row in self.rows("query", self.source, last)]
            self.assertEqual(rounded, self.rows("view", name, self.source))

    def test_crash_keeps_the_last_events_of_a_thread_that_has_long_been_idle(self):
        rows = self.rows("view", "crash", self.source, "--top=2")
        self.assertEqual([(row["event_thread"], row["start_ns"] - START) for row in rows[-3:]],
                         [("main", 15 * SECOND + 14 * MS), ("idle_one", 5), ("idle_one", 6)])
        self.assertIn("no crash in this file", self.text("crash"))


@one_thread
class Endings(Case):
    def last_events(self, source):
        rows = self.rows("view", "crash", source, "--top=2")
        return {row["ending"] for row in rows}, sorted(
            (row["event_thread"], re.search(r'"seq":(\d+)', row["fields"])[1])
            for row in rows if row["type"] == "test.Plain")

    def busy_host(self):
        host = self.start()
        host("emit", 2, 100, "plain", 0)
        return host

    LAST = [("lane-1", "98"), ("lane-1", "99"), ("lane-2", "98"), ("lane-2", "99")]

    def test_a_crash_shows_the_signal_the_stack_and_each_threads_last_events(self):
        host = self.busy_host()
        host.end("crash", "segv")
        self.start()("here", 3)  # The restarted service is not what is asked about.
        for source in self.repo, *self.repo.glob("dumps/crash-*.jfr"):
            text = self.recctl("view", "crash", source).stdout
            self.assertIn(f"host (pid {host.pid}) crashed with SIGSEGV at ", text)
            self.assertIn(f"Thread host (tid {host.pid}), address 0x", text)
            self.assertRegex(text, r"\n +0  write_wildly\n(.*\n)* +\d+  main\n")
            self.assertEqual(self.last_events(source), ({"SIGSEGV"}, self.LAST))

    def test_a_kill_is_told_from_a_stop_and_from_a_living_process(self):
        host = self.start()
        host("here", 1)
        self.assertIn("is still running", self.recctl("view", "crash", host.pid).stdout)
        host.finish()
        self.assertIn("stopped in good order", self.recctl("view", "crash", self.repo).stdout)
        self.afresh()
        host = self.busy_host()
        host.kill()
        text = self.recctl("view", "crash", self.repo).stdout
        self.assertRegex(text, rf"\(pid {host.pid}\) ended without warning.*\n.*SIGKILL")
        self.assertEqual(self.last_events(self.repo), ({"unclean"}, self.LAST))

    def test_a_kill_near_the_memory_limit_points_to_the_oom_killer(self):
        host = self.busy_host()
        host.kill()
        self.recctl("recover", self.repo)
        end = self.value("SELECT max(end_ns) FROM chunks")
        readings = chunk(TYPES, [
            ("flightrec.Recording", end, host.pid), ("jdk.ResidentSetSize", end, MIB, 2 * MIB),
            ("flightrec.Cgroup", end, 16 * MIB, 17 * MIB)], end, 1)
        self.chunks()[0].with_name("00000009.jfr.lz4").write_bytes(
            subprocess.check_output(["lz4", "-c"], input=readings))
        self.assertIn("It last had 1.00MiB in memory, and at most 2.00MiB.\nIts cgroup used 16.0MiB"
                      " of 17.0MiB, which points to the OOM killer.",
                      self.recctl("view", "crash", self.repo).stdout)


@one_thread
class Terminal(Case):
    ENDLESS = "WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s) SELECT {} FROM s"

    def setUp(self):
        super().setUp()
        self.source = self.file(*scene())

    def test_tables_fit_and_keep_their_numbers(self):
        wide = "日本e\u0301" * 30
        sql = (f"SELECT '{wide}' AS a, '{'x' * 70}' AS b, 123456789012 AS n, start_ns"
               " FROM events LIMIT 2")
        for columns in 30, 66, 67, 80, 150:
            text = self.on_terminal("query", self.source, sql, columns=columns)
            self.assertLessEqual(max(map(width, text.splitlines())), columns, text)
            self.assertEqual((text.count("123456789012"), text.count("22:13:20.000000")), (2, 2))
            # Too narrow for a table: each row is a block, and nothing is cut.
            self.assertEqual((text.count("x") == 140, "…" in text), (columns == 30, columns > 30))
        self.assertEqual(self.recctl("query", self.source, sql).stdout.count("日本"), 60)
        for command in ["query"], *(["view", name] for name in VIEWS):
            for columns in 40, 80:
                text = self.on_terminal(*command, self.source, columns=columns)
                self.assertLessEqual(max(map(width, text.splitlines())), columns, text)

    def test_why_gives_up_columns_rather_than_the_name_of_the_cause(self):
        def slow(made, time):
            made.add("profiler.NativeLock", time, "pthread_mutex_lock rebuild_the_whole_index "
                     "handle_one_request serve_connection main", duration=50 * MS)

        self.file(bytes(requests(slow)))
        narrow, wide = (self.on_terminal("view", "why", self.source, columns=columns)
                        for columns in (80, 160))
        self.assertRegex(narrow, r"50.0ms +100.0% +lock +rebuild_the_whole_index +handle_one_req")
        self.assertRegex(wide, "EXTRA +% +SLOW +NORMAL +TIMES +NORMALLY +KIND +SITE +VIA +CALLERS")

    def test_a_name_that_must_be_cut_loses_its_package_first(self):
        sql = "SELECT 'java.util.concurrent.HashMap.get < my_db::inner::Table::find' AS f"
        self.assertEqual(self.on_terminal("query", self.source, sql, columns=40).splitlines()[1],
                         "…HashMap.get < …Table::find")

    def test_results_have_units_where_their_meaning_is_known(self):
        sql = ("SELECT min(start_ns), percentile(r.duration_ns, 0), max(duration_ns) AS worst,"
               " avg(size) mean, time_bucket('1m', start_ns), 1500 AS wait_ns, 0.5 AS cpu_share,"
               " max(duration_ns) / 1000 AS us, 2 * max(size) AS twice, count(size), size"
               ' FROM "app.Request" r')
        self.assertEqual(re.split(r"  +", self.recctl("query", self.source, sql)
                                  .stdout.splitlines()[1].strip()), [
            "2023-11-14 22:13:21.000000", "1.00ms", "15.0ms", "2.00KiB",
            "2023-11-14 22:13:00.000000", "1.50us", "50.0%", "15000", "4096", "120", "2.00KiB"])
        self.assertEqual(self.query(sql, self.source), [[
            START + SECOND, MS + 1, 15 * MS + 15, 2048, START - 20 * SECOND, 1500, 0.5, 15000, 4096,
            120, 2048]])

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        command = "view", "slow", self.source
        self.assertIn("\x1b[1mTYPE", self.on_terminal(*command, NO_COLOR=""))
        for text in [self.on_terminal(*command, NO_COLOR="1"), self.recctl(*command).stdout,
                     self.on_terminal(*command, NO_COLOR="", TERM="dumb"),
                     self.on_terminal(*command, "--format=csv", NO_COLOR="")]:
            self.assertIn("app.Request", text)
            self.assertNotIn("\x1b", text)

    def test_long_work_draws_a_bar_on_a_terminal_and_clears_it(self):
        ours, theirs = pty.openpty()
        # In a session of its own, whose terminal that is.
        with subprocess.Popen(["setsid", "--ctty", "sh", "-c", 'cat "$2" | "$0" query - "$1"',
                               RECCTL, "SELECT count(*) AS n FROM chunks", self.fifo()],
                              stdin=theirs, stdout=theirs, stderr=theirs,
                              env={**ENVIRONMENT, "TERM": "xterm"}):
            shown = b""
            with open(self.tmp / "fifo", "wb", buffering=0) as fifo:
                for _ in range(PATIENCE * 10):
                    fifo.write(sample(chunks=1))
                    if select.select([ours], [], [], 0.1)[0]:
                        break
            while b"\n" not in shown:
                shown += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        self.assertRegex(shown, rb"^(\rreading \[[#.]{20}\]\x1b\[K)+\r\x1b\[K[^\r]*n")

    def fifo(self):
        os.mkfifo(self.tmp / "fifo")
        return self.tmp / "fifo"

    def test_a_closed_pipe_ends_a_query_quietly_even_before_its_first_row(self):
        for result, form in ("n", "table"), ("n", "csv"), ("n", "json"), ("count(*)", "table"):
            with subprocess.Popen([RECCTL, "query", self.source, self.ENDLESS.format(result),
                                   "--format", form], stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE, env=ENVIRONMENT) as process:
                try:
                    process.stdout.close()
                    self.assertEqual((process.wait(PATIENCE), process.stderr.read()), (0, b""))
                finally:
                    process.kill()


if __name__ == "__main__":
    unittest.main()
