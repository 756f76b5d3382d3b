"""Rotation, retention, the index, and recctl on live processes and repositories."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import unittest

from support import (ENVIRONMENT, HOST, NOBODY, PATIENCE, RECCTL, Case, Verdict, as_nobody, as_root,
                     eventually, make_sqlite_refuse, scaled)

KIB = 1024
TABLES = ("recordings", "chunks", "chunk_events", "dumps")


class Rotation(Case):
    def test_a_chunk_ends_at_its_size(self):
        host = self.start("chunk-size=100KiB")
        host("emit", 1, 100_000, "plain", 100)
        host.finish()
        sizes = [size for size, in self.query("SELECT bytes FROM chunks ORDER BY id")]
        self.assertGreater(len(sizes), 10)
        self.assertEqual([size for size in sizes[:-1] if not 100 * KIB <= size < 150 * KIB], [])

    def test_a_chunk_ends_at_its_age_and_an_idle_process_makes_none(self):
        host = self.start("flush=5ms,chunk-age=20ms")
        for count in 1, 2:
            host("here", 1)
            eventually(lambda: len(self.chunks()) == count)
        self.rotate(host)
        host.finish()
        self.assertEqual(len(self.chunks()), 2)

    def test_a_flush_makes_the_open_chunk_a_readable_file(self):
        host = self.start("flush=5ms")
        host("here", 30)
        eventually(lambda: self.status(host.pid)["events"].startswith("30 "))
        printed = self.recctl("print", next(self.repo.glob("*/*.open")), "--json").stdout
        self.assertEqual(printed.count('"seq"'), 30)

    def test_stored_chunks_are_smaller_and_of_independent_blocks(self):
        host = self.start()
        host("emit", 1, 50_000, "rich", 100)
        host.finish()
        (plain, stored), = self.query("SELECT bytes, stored_bytes FROM chunks")
        self.assertEqual(stored, self.chunks()[0].stat().st_size)
        self.assertLess(stored, plain * 0.8)
        self.assertRegex(subprocess.check_output(["lz4", "--list", self.chunks()[0]], text=True),
                         r"LZ4Frame +B\dI")


class Retention(Case):
    def size(self):
        return sum(path.stat().st_size for path in self.repo.rglob("*") if path.is_file())

    def assert_indexed(self):
        with contextlib.closing(sqlite3.connect(self.repo / "index.db")) as index:
            paths = index.execute("SELECT path FROM chunks ORDER BY id").fetchall()
        self.assertEqual([self.repo / path for path, in paths], self.chunks())

    def test_the_size_limit_covers_all_runs_and_keeps_the_newest(self):
        for _ in range(3):
            host = self.start("max-size=1MiB")
            host("emit", 1, 100_000, "plain", 200)
            host.finish()
            self.assertTrue(500 * KIB < self.size() <= 1024 * KIB, self.size())
            self.assert_indexed()
        self.assertEqual(len(list(self.repo.glob("2*"))), 1)
        self.assertEqual(self.dump().runs[3][-1][1], 100_000)

    def test_old_chunks_go_even_while_nothing_happens(self):
        first = self.start()
        first("here", 10)
        first.finish()
        host = self.start()
        host("here", 10)
        self.store(host)
        self.assertEqual(len(self.chunks()), 2)
        host("configure", "max-age=50ms")
        eventually(lambda: not self.chunks() and len(list(self.repo.glob("2*"))) == 1)
        self.assertEqual(self.states(), ["live"])

    def test_files_that_are_not_ours_are_left_alone(self):
        theirs = [self.repo / "notes.txt", self.repo / "dumps/saved.jfr"]
        for path in theirs:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(bytes(500 * KIB))
            os.utime(path, (0, 0))
        host = self.start("max-size=256KiB")
        host("emit", 1, 50_000, "plain", 200)
        host.finish()
        self.assertTrue(all(path.exists() for path in theirs) and self.chunks())

    def test_a_stuck_keeper_holds_up_no_event_and_its_backlog_is_bounded(self):
        host = self.start("max-size=1MiB,memory=64MiB")
        host("hook", "keeper.storing", "pause")
        host("emit", 1, 400_000, "plain", 0)
        host("await", "keeper.storing")
        verdict = self.dump(host.pid)
        self.assertEqual((verdict.lost, verdict.runs[1][-1][1]), (0, 400_000))
        eventually(lambda: self.size() < 1400 * KIB)
        host("release", "keeper.storing")
        loss, *_ = eventually(lambda: self.dump(host.pid).of("flightrec.Loss"))
        self.assertEqual((loss["fields"]["cause"], loss["fields"]["type"]),
                         ("no space", "test.Plain"))

    def test_a_crash_loop_stays_within_the_limit_and_keeps_the_first_and_latest_crash(self):
        pids = []
        for _ in range(12):
            host = self.start("max-size=1MiB")
            host("emit", 1, 8000, "plain", 0)
            self.store(host)
            host.end("crash", "abort")
            pids.append(host.pid)
        self.start("max-size=1MiB").finish()
        kept = [Verdict(dump).fields("flightrec.Recording", "pid")[0]
                for dump in sorted(self.repo.glob("dumps/*"))]
        self.assertEqual((kept[0], kept[-1]), (pids[0], pids[-1]))
        self.assertLess(len(kept), 6)
        self.assertLessEqual(self.size(), 1024 * KIB)
        self.assertEqual((self.shadows(), list(self.repo.glob("*/control"))), ([], []))

    def test_what_a_cleaner_removes_comes_back(self):
        host = self.start("flush=5ms")
        for _ in range(3):
            host("here", 10)
            self.store(host)
        self.chunks()[1].unlink()
        next(self.repo.glob("*/control")).unlink()
        eventually(lambda: list(self.repo.glob("*/control")))
        self.assertRegex(self.recctl("dump", host.pid, "-o", "gap.jfr").stderr,
                         r"nothing is left from 2.* to 2")
        host("here", 10)
        eventually(lambda: self.status(host.pid)["events"].startswith("40 "))
        subprocess.run(["rm", "-rf", self.repo], check=True)
        host("here", 10)
        eventually(lambda: list(self.repo.glob("*/control")))
        verdict = self.dump()
        self.assertEqual(verdict.runs, {1: [[30, 50]]})
        self.assertIn("were removed", verdict.fields("flightrec.Problem", "message")[0])
        host.finish()
        self.assert_indexed()


class Index(Case):
    def shell(self, sql):
        return subprocess.check_output(["sqlite3", self.repo / "index.db", sql], text=True)

    def everything(self):
        return self.shell(";".join(f"SELECT * FROM {table} ORDER BY 1, 2" for table in TABLES))

    def fill(self):
        for ending in ("exit", 0), ("crash", "abort"):
            host = self.start("chunk-size=32KiB,service=it's a service")
            host("emit", 2, 3000, "mixed", 200)
            host("span", 10)
            host.end(*ending)
        self.recctl("recover", self.repo)

    def test_the_sqlite_shell_reads_it_and_a_rebuild_gives_the_same_rows(self):
        self.fill()
        self.assertEqual(self.shell("PRAGMA user_version; PRAGMA integrity_check"), "1\nok\n")
        self.assertEqual(self.shell("SELECT service, state, end_ns > start_ns, length(build_id)"
                                    " FROM recordings ORDER BY id"),
                         "it's a service|stopped|1|40\nit's a service|crashed|1|40\n")
        self.assertEqual(int(self.shell("SELECT sum(events) FROM chunks")), self.dump().total)
        before = self.everything()
        self.shell("UPDATE chunks SET events = 0")
        self.assertIn("2 recordings", self.recctl("index", self.repo, "--rebuild").stdout)
        self.assertEqual(self.everything(), before)
        moved = self.tmp / "moved"
        shutil.copytree(self.repo, moved, ignore=shutil.ignore_patterns("index.db"))
        self.repo = moved
        self.recctl("index", moved)
        self.assertEqual(self.everything(), before)

    def test_a_damaged_index_harms_nothing_and_is_replaced(self):
        self.fill()
        before, index = self.everything(), self.repo / "index.db"
        for damage in b"nonsense" * 1000, index.read_bytes()[:5000], b"":
            index.write_bytes(damage)
            self.assert_whole(self.dump())
            self.assertEqual(self.states(), ["stopped", "crashed"])
            self.assertEqual(self.everything(), before)
        host = self.start()
        self.store(host)
        index.write_bytes(b"nonsense" * 1000)
        host("here", 1)
        host.finish()
        self.assertEqual(self.shell("SELECT count(*) FROM recordings"), "3\n")

    def test_a_statement_that_sqlite_refuses_does_not_discard_the_index(self):
        self.fill()
        self.everything()
        make_sqlite_refuse(self.repo / "index.db", "chunks")
        before = (self.repo / "index.db").read_bytes()
        self.assertIn("unknown_elsewhere",
                      self.recctl("index", self.repo, "--rebuild", status=1).stderr)
        self.assertEqual(self.states(), ["stopped", "crashed"])
        self.assertEqual((self.repo / "index.db").read_bytes(), before)

    def test_a_later_versions_index_is_left_as_it_is(self):
        self.fill()
        self.shell("PRAGMA user_version = 99")
        self.assertIn("version 99", self.recctl("index", self.repo, status=1).stderr)
        self.assertEqual(self.states(), ["stopped", "crashed"])
        self.assertEqual(self.shell("PRAGMA user_version"), "99\n")

    def test_a_damaged_chunk_is_named_and_the_rest_is_read(self):
        self.fill()
        chunk = self.chunks()[1]
        chunk.write_bytes(chunk.read_bytes()[:-100] + bytes(100))
        self.assertIn(chunk.name, self.recctl("index", self.repo, "--rebuild", status=3).stderr)
        self.assertIn("chunk 2 is damaged",
                      self.recctl("dump", self.repo, "-o", "rest.jfr", status=3).stderr)
        self.assertEqual(Verdict(self.tmp / "rest.jfr").total,
                         int(self.shell("SELECT sum(events) FROM chunks")))

    def test_a_reader_that_stays_holds_up_no_rotation_and_updates_catch_up(self):
        host = self.start("flush=2ms,chunk-age=2ms,max-size=512KiB")
        self.store(host)
        with contextlib.closing(sqlite3.connect(self.repo / "index.db", timeout=PATIENCE)) as db:
            db.execute("BEGIN")
            db.execute("SELECT count(*) FROM chunks").fetchall()
            host("emit", 1, scaled(1_000_000), "plain", 200)
            eventually(lambda: "locked" in self.status(host.pid).get("warning", ""))
            self.assertEqual(self.dump().runs[1][-1][1], scaled(1_000_000))
            eventually(lambda: int(self.chunks()[0].name[:8]) > 1, "retention")
            self.assertEqual(list(self.repo.glob("index.db-wal")), [])
            db.execute("COMMIT")
            eventually(lambda: db.execute("SELECT count(*) FROM chunks").fetchall()
                       == [(len(self.chunks()),)] and not list(self.repo.glob("*/*.jfr")))


class Commands(Case):
    def test_a_pid_a_name_and_a_directory_all_reach_a_live_process(self):
        name = f"shop-{os.getpid()}"
        earlier = self.start(f"service={name}")
        earlier("here", 5)
        earlier.finish()
        host = self.start(f"service={name},flush=1h,arena={self.tmp}")
        host("here", 7)
        shutil.copy(RECCTL, self.tmp / name)
        self.assertRegex(self.recctl("ps").stdout, rf"(?m)^ *{host.pid} +{name} .* {self.repo}$")
        home = sorted(self.repo.glob("2*"))[1]
        for source, count in (host.pid, 7), (home, 7), (name, 12), (self.repo, 12), ("rec/", 12):
            verdict = self.dump(source)
            self.assertEqual(verdict.numbered, count, source)
            for tables in source, self.last_dump:
                self.assertEqual(self.value("SELECT sum(events) FROM chunks", tables),
                                 verdict.total)
                self.assertEqual(self.value("SELECT sum(count) FROM chunk_events", tables),
                                 verdict.total)

    def test_what_is_not_a_source_is_explained(self):
        (self.tmp / "notes.jfr").write_text("not a recording\n" * 20)
        (self.tmp / "empty").mkdir()
        idle = self.launch()
        for source, cause in [(idle.pid, f"process {idle.pid} (host) is not recording"),
                              (4_194_304, "there is no process"), ("notes.jfr", "not a JFR"),
                              ("empty", "not a flightrec repository"),
                              ("gone/rec", "No such file"), ("no-such-service", "no file, dir")]:
            for command in ("dump",), ("print",), ("summary",), ("query", "SELECT 1"):
                result = self.recctl(command[0], source, *command[1:], status=1)
                self.assertIn(cause, result.stderr)
        self.assertEqual(sorted(path.name for path in self.tmp.rglob("*")),
                         ["counts", "empty", "notes.jfr"])
        idle("here", 1)

    def test_set_reaches_every_worker_and_a_mistake_reaches_none(self):
        hosts = [self.start(), self.start()]
        result = self.recctl("set", self.repo, "disable=test.Stamp", "flush=5", status=2)
        self.assertIn("flush: '5' needs a unit", result.stderr)
        self.assertEqual([host("evaluations") for host in hosts], ["2", "2"])
        result = self.recctl("set", self.repo, "disable=test.Stamp", "max-age=5", "min",
                             "test.Spam.rate=9")
        self.assertIn("'test.Spam' matches no event", result.stdout)
        self.assertEqual([host("evaluations") for host in hosts], ["1", "1"])
        self.assertIn("max-age=5m", self.status(hosts[0].pid)["settings"])
        for host in hosts:
            host.finish()
        self.assertIn("no process", self.recctl("set", self.repo, "flush=1s", status=1).stderr)
        self.assertEqual(self.status(self.repo)["state"], "stopped")

    def test_a_query_only_reads_and_its_text_stays_text(self):
        host = self.start("service==1+1\x1b[2J")
        host("here", 1)
        for sql in ["DELETE FROM chunks", "ATTACH 'new.db' AS new", "VACUUM INTO 'new.db'",
                    "PRAGMA user_version = 5"]:
            self.recctl("query", self.repo, sql, status=1)
        self.assertIn("one statement",
                      self.recctl("query", self.repo, "SELECT 1; SELECT 2", status=2).stderr)
        self.assertIn("no such table", self.recctl("query", self.repo, "SELECT * FROM chunk",
                                                   status=1).stderr)
        self.assertEqual((self.value("SELECT count(*) FROM chunks;"), list(self.tmp.glob("*.db"))),
                         (1, []))
        sql = "SELECT service FROM recordings"
        self.assertEqual(self.recctl("query", self.repo, sql, "--format", "CSV").stdout.split(),
                         ['"service"', r'''"'=1+1\x1b[2J"'''])
        for command in ("query", self.repo, sql), ("ps",), ("status", host.pid):
            self.assertIn(r"=1+1\x1b[2J", self.recctl(*command).stdout)

    def test_follow_prints_each_event_once_until_the_process_is_gone(self):
        host = self.start("flush=5ms,chunk-size=8KiB")
        host("here", 100)
        with subprocess.Popen([RECCTL, "print", str(host.pid), "--follow", "--json", "--events",
                               "test.*"], stdout=subprocess.PIPE, env=ENVIRONMENT) as follower:
            self.addCleanup(follower.kill)

            def read(count):
                return [json.loads(follower.stdout.readline())["fields"]["seq"]
                        for _ in range(count)]

            self.assertEqual(read(10), list(range(90, 100)))
            for start, count in (100, 3), (103, 2), (105, 2000):
                host("here", count)
                self.assertEqual(read(count), list(range(start, start + count)))
            host("configure", "flush=1h")
            host("here", 5)
            host.kill()
            self.assertEqual(read(5), list(range(2105, 2110)))
            self.assertEqual((follower.stdout.read(), follower.wait(PATIENCE)), (b"", 0))

    def test_doctor_names_a_limit_and_how_to_mend_it(self):
        def doctor(settings, status=0):
            return self.recctl("doctor", status=status, env={**ENVIRONMENT, "FLIGHTREC": settings})

        self.assertRegex(doctor(f"dir={self.repo}").stdout, f"ok +a repository .* {self.repo}\n")
        self.assertRegex(doctor("arena=/no/such/place").stdout,
                         r"limit +/no/such/place cannot be used.*\n +to mend +set arena=")
        self.assertIn("nearest is 'memory'", doctor("memroy=1M", status=1).stderr)


@as_root
class Users(Case):
    def run_as_nobody(self):
        os.chown(self.tmp, NOBODY, NOBODY)
        host = self.start("flush=1h", program=self.public(HOST), **as_nobody)
        host("here", 20)
        return host

    def test_root_leaves_no_file_of_its_own_in_another_users_repository(self):
        host = self.run_as_nobody()
        self.assert_whole(self.dump(host.pid))
        self.assertEqual(self.last_dump.stat().st_uid, 0)
        self.store(host)
        host("here", 20)
        host.kill()
        (self.repo / "index.db").unlink()
        self.assertEqual(self.states(), ["unclean"])
        self.recctl("index", self.repo, "--rebuild")
        self.assert_whole(self.dump())
        self.assertEqual({path.lstat().st_uid for path in self.repo.rglob("*")}, {NOBODY})
        self.assertEqual(self.shadows(), [])

    def test_planted_links_lead_root_nowhere(self):
        host = self.run_as_nobody()
        self.store(host)
        host("here", 20)
        host.kill()
        outside = self.tmp / "outside"
        outside.mkdir(0o700)
        secret = outside / "secret"
        shutil.copy(self.chunks()[0], secret)
        before = secret.read_bytes()
        home, = self.repo.glob("2*")
        (self.repo / "index.db").unlink()
        links = {home / name: secret for name in ("00000002.tmp", "00000002.open", "identity.tmp",
                                                  "00000009.jfr.lz4", "unclean")}
        links.update({self.repo / "index.db": secret, self.repo / "index.db-journal": secret,
                      self.repo / "dumps": outside, self.repo / "workers": outside,
                      self.repo / (home.name[:-3] + "fff"): outside})
        # A recording's first flush comes early, and may have made this one.
        if (home / "00000002.open").exists():
            del links[home / "00000002.open"]
        for link, target in links.items():
            link.symlink_to(target)
            os.lchown(link, NOBODY, NOBODY)
        for command in ("recover",), ("index", "--rebuild"), ("dump", "-o", "all.jfr"):
            subprocess.run([RECCTL, command[0], self.repo, *command[1:]], capture_output=True,
                           cwd=self.tmp, env=ENVIRONMENT, timeout=PATIENCE)
        self.assertEqual((list(outside.iterdir()), secret.read_bytes()), ([secret], before))
        self.assertEqual({path.lstat().st_uid for path in (*self.repo.iterdir(), *home.iterdir())},
                         {NOBODY})
        self.assert_whole(Verdict(self.tmp / "all.jfr"))

    def test_a_reader_without_write_access_sees_a_killed_processs_last_events(self):
        host = self.run_as_nobody()
        self.rotate(host)
        host("here", 20)
        host.kill()
        for path in self.repo, *self.repo.rglob("*"):
            path.chmod(0o500)
        files = sorted(self.repo.rglob("*"))
        options = {"program": self.public(RECCTL), **as_nobody}
        self.recctl("dump", self.repo, "-o", "all.jfr", **options)
        verdict = Verdict(self.tmp / "all.jfr")
        self.assert_whole(verdict)
        self.assertEqual(self.query("SELECT state, sum(events) FROM recordings, chunks", **options),
                         [["unclean", verdict.total]])
        self.assertIn("Permission denied",
                      self.recctl("recover", self.repo, status=1, **options).stderr)
        self.assertEqual(sorted(self.repo.rglob("*")), files)


if __name__ == "__main__":
    unittest.main()
