"""Reading a live process gives each event once, and leaves its recording as it was."""

import json
import shutil
import subprocess
import unittest

from running import last_census
from support import (BUILD, ENVIRONMENT, PATIENCE, RECCTL, Case, Verdict, eventually, found_below,
                     scaled)

EXTENSION = BUILD / "recctl/sql/.libs/flightrec"
PLAIN = '"test.Plain"'
READERS = [("print", "SOURCE"), ("summary", "SOURCE"), ("query", "SOURCE", "SELECT * FROM chunks"),
           ("view", "timeline", "SOURCE"), ("export", "jsonl", "SOURCE"),
           ("dump", "SOURCE", "-o", "out.jfr"), ("diff", "SOURCE", "SOURCE")]


class LiveReading(Case):
    def chunk_files(self):
        return {path: path.read_bytes() for top in (self.repo, *self.shadows())
                for path in found_below(top, "**/0???????.*")}

    def test_no_command_ends_a_chunk_or_adds_a_byte(self):
        for settings in "", "disk=off", "heap=1KiB":
            with self.subTest(settings):
                self.afresh()
                host = self.start(f"flush=1h,{settings}")
                host("here", 100)
                host("keep", 0, 10)
                self.assert_whole(self.dump(host.pid))
                before = self.chunk_files()
                self.assertEqual([path.name for path in before], ["00000001.open"])
                for command in READERS:
                    self.recctl(*(host.pid if word == "SOURCE" else word for word in command))
                if settings != "disk=off":
                    self.recctl("index", self.repo)
                self.assertEqual(self.chunk_files(), before)

    def test_polling_sees_each_new_event_and_makes_one_chunk(self):
        host = self.start("flush=1h")
        for count in range(10, 310, 10):
            host("emit", 1, 10, "plain", 0)
            self.assertEqual(self.query(
                f"SELECT count(*), (SELECT sum(count) FROM chunk_events WHERE type = 'test.Plain')"
                f" FROM {PLAIN}"), [[count, count]])
        host.finish()
        self.assertEqual(len(self.chunks()), 1)

    @unittest.skipUnless(shutil.which("sqlite3") and not ENVIRONMENT["SANITIZER"],
                         "needs the sqlite3 shell, and an extension that it can load")
    def test_the_extension_sees_the_open_chunk_and_leaves_it_open(self):
        host = self.start("flush=1h")
        host("emit", 1, 7, "plain", 0)
        output = subprocess.check_output(
            ["sqlite3", ":memory:", f".load '{EXTENSION}'", f"SELECT flightrec_open({host.pid})",
             f"SELECT count(*) FROM {PLAIN}"], text=True, timeout=PATIENCE)
        self.assertEqual(output.split()[-1], "7")
        self.assertEqual([path.name for path in self.chunk_files()], ["00000001.open"])

    def test_open_chunks_take_their_place_among_the_indexed_ones(self):
        hosts = [self.start("flush=1h"), self.start("flush=1h")]
        for stored in True, False:
            for host in hosts:
                host("emit", 1, 5, "plain", 0)
                if stored:
                    self.store(host)
        self.assertEqual(self.query("SELECT substr(id, -1), path IS NULL FROM chunks ORDER BY id"),
                         [["1", 0], ["2", 1]] * 2)
        self.assertEqual(self.query(f"SELECT DISTINCT event_pid, lane FROM {PLAIN}"),
                         [[hosts[0].pid, 1], [hosts[0].pid, 3], [hosts[1].pid, 2],
                          [hosts[1].pid, 4]])

    def test_a_query_needs_no_temporary_file(self):
        host = self.start("heap=1KiB,flush=1h")
        host("emit", 1, 5, "plain", 0)
        host("keep", 0, 10)
        self.assertEqual(self.query(
            f'SELECT count(*), (SELECT count(*) FROM "flightrec.HeapCensus") FROM {PLAIN}',
            env={**ENVIRONMENT, "TMPDIR": "/nowhere"}), [[5, 1]])

    def test_an_open_chunk_that_a_cleaner_removed_is_still_read(self):
        host = self.start("flush=1h")
        host("here", 10)
        self.dump()
        next(self.repo.glob("*/*.open")).unlink()
        host("here", 10)
        self.assert_whole(self.dump())

    def test_a_process_without_events_has_an_empty_chunk_that_is_not_stored(self):
        host = self.start()
        self.assertEqual(self.dump().fields("flightrec.Recording", "pid"), [host.pid])
        self.assertEqual(self.value('SELECT count(*) FROM "flightrec.Process"'), 0)
        self.assertEqual(self.chunk_files(), {})

    def test_a_chunk_that_is_stored_during_the_reading_ends_where_it_did_at_the_start(self):
        hosts = [self.start("flush=1h"), self.start("flush=1h")]
        hosts[0]("here", 20_000)
        hosts[1]("here", 10)
        with subprocess.Popen([RECCTL, "dump", self.repo, "-o", "-"], env=ENVIRONMENT,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
            # The first process's chunk does not fit in the pipe, so the second's is still unread.
            start = reader.stdout.read(1)
            hosts[1]("here", 10)
            self.store(hosts[1])
            (self.tmp / "out.jfr").write_bytes(start + reader.stdout.read())
        self.assertEqual(reader.returncode, 0)
        self.assertEqual(Verdict(self.tmp / "out.jfr").runs, {1: [[0, 20_000]], 2: [[0, 10]]})

    def test_under_load_no_event_is_missing_and_none_is_there_twice(self):
        for settings in "", "disk=off,history=256MiB", "heap=1KiB":
            with self.subTest(settings):
                self.afresh()
                host = self.start(f"memory=128MiB,flush=2ms,chunk-size=64KiB,{settings}")
                host("keep", 0, 10)
                for _ in range(5):
                    # Less than fits in the arena, so that none is lost however slow the drain is.
                    host("begin", 2, scaled(50_000), "plain", 500)
                    before = sum(self.emitted().values())
                    (count, distinct, span), = self.query(
                        "SELECT total(n), total(d), total(m) FROM (SELECT count(*) AS n,"
                        f" count(DISTINCT seq) AS d, max(seq) + 1 AS m FROM {PLAIN} GROUP BY lane)",
                        host.pid)
                    self.assertEqual((distinct, span), (count, count))
                    self.assertGreaterEqual(count, before)
                    before = self.emitted()
                    runs = self.dump(host.pid).runs
                    for lane, least in before.items():
                        (first, end), = runs[lane]
                        self.assertEqual((first, max(end, least)), (0, end))
                host("halt")
                self.assert_whole(self.dump(host.pid))

    def test_the_heap_is_as_it_is_now_though_no_chunk_has_ended(self):
        host = self.start("heap=1KiB,flush=1h")
        host("keep", 0, 100)
        first = self.dump()
        self.assertIn("keep_large", last_census(first))
        host("let-go", 0, 100)
        second = self.dump()
        self.assertNotIn("keep_large", last_census(second))
        self.assertGreater(second.of("flightrec.HeapCensus")[-1]["start"],
                           first.of("flightrec.HeapCensus")[-1]["start"])
        self.assertEqual(self.chunks(), [])

    def test_following_a_process_with_a_sampled_heap_gives_each_event_once(self):
        host = self.start("heap=1KiB,memory=64MiB")
        host("keep", 0, 10)
        host("begin", 1, scaled(200_000), "plain", 500)
        eventually(self.emitted)
        with open(self.tmp / "out", "w+") as out, subprocess.Popen(
                [RECCTL, "print", str(host.pid), "--follow", "--json", "--since", "1h", "--events",
                 "test.Plain"], stdout=out, env=ENVIRONMENT) as follower:
            self.addCleanup(follower.kill)
            eventually(lambda: (self.tmp / "out").stat().st_size)
            host("halt")
            host.finish()
            self.assertEqual(follower.wait(PATIENCE), 0)
            out.seek(0)
            self.assertEqual([json.loads(line)["fields"]["seq"] for line in out],
                             list(range(self.emitted()[1])))


if __name__ == "__main__":
    unittest.main()
