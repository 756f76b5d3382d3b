"""fork, daemonize, exec, setuid, chroot, closed descriptors and seccomp."""

import datetime
import errno
import re
import shutil
import signal
import subprocess
import unittest

from support import (NOBODY, SANITIZER, SOURCE, Case, Verdict, as_root, eventually, unsanitized,
                     with_namespaces)

# It cannot follow a thread that is started in the child of a threaded process.
forks = unsanitized("it does not support this", "thread")


@forks
class Forks(Case):
    start = Case.start_to_fork

    def recordings(self):
        return self.query("SELECT id, parent_id, pid, state FROM recordings ORDER BY id")

    def test_a_child_is_a_new_recording_that_names_its_parent(self):
        host = self.start("test.Span.threshold=1h")
        host("here", 50)
        child = int(host("fork"))
        host("here", 50)
        host("span", 1)
        self.assertEqual(self.dump(child).runs, {2: [[0, 50]]})
        host("exit", 0)
        host("here", 50)
        verdict = self.dump()
        self.assert_whole(verdict)
        self.assertEqual((verdict.pids, "test.Span" in verdict.counts),
                         ({1: host.pid, 2: child}, False))
        (parent, *first), (_, *second) = self.recordings()
        self.assertEqual((first, second), ([None, host.pid, "live"], [parent, child, "stopped"]))
        self.assertEqual(len(self.shadows()), 1)

    def test_a_child_that_cannot_set_its_recording_up_says_so_and_counts_what_it_dropped(self):
        host = self.start()
        child = int(host("fork"))
        host("fail", "mmap", 1, 1000)
        host("here", 500)
        self.assertIn("cannot", host.attempt("dump", self.tmp / "never.jfr")[1])
        host("fail", "mmap", 0, 0)
        host("hook", "dormant.retry-now", "value", 1)
        host("here", 50)
        self.assertEqual(self.dump(child).fields("flightrec.Loss", "cause"), ["no arena"])
        self.assert_accounted(self.dump())

    def test_a_child_that_crashes_before_its_first_event_leaves_a_dump(self):
        host = self.start()
        child = int(host("fork"))
        host.attempt("crash", "segv")
        self.assertEqual(self.crash_dump().fields("flightrec.Recording", "pid"), [child])

    def test_a_daemon_records_on_and_its_parents_events_are_salvaged(self):
        host = self.start()
        host("here", 50)
        child = int(host("fork", "daemon"))
        self.assertEqual(host.wait(), 0)
        host("reopen", self.tmp, 0)
        host("here", 50)
        self.assert_whole(self.dump())
        host.send("crash", "segv")
        eventually(lambda: self.states() == ["unclean", "crashed"])
        self.assertEqual(self.crash_dump().pids, {2: child})

    def test_a_child_may_start_with_its_own_settings_or_not_record_at_all(self):
        host = self.start()
        host("fork")
        host("start", f"dir={self.tmp}/other")
        host("here", 5)
        host("exit", 0)
        self.assertEqual(self.dump(self.tmp / "other").numbered, 5)
        host("configure", "children=none")
        host("fork")
        self.assertEqual(host("evaluations"), "0")
        host("exit", 0)
        self.assertEqual(len(self.recordings()), 1)

    def test_fork_and_exec_leave_nothing_and_pass_on_no_descriptor(self):
        host = self.start("flush=1ms,chunk-age=1ms")
        host("begin", 1, -1, "plain", 5000)
        host("children", 100, "exec")
        host("halt")
        self.assertEqual((len(self.recordings()), len(self.shadows())), (1, 1))
        self.assert_whole(self.dump())

    @unsanitized("its allocator is not safe across fork")
    def test_children_forked_while_all_is_busy_inherit_no_lock(self):
        host = self.start("memory=32MiB,max-size=8GiB,flush=1ms,chunk-age=1ms,"
                          "dump-cooldown=0,dump-after=0")
        host("begin", 2, -1, "unique", 20_000)
        for _ in range(8):
            host("trigger")
            host("children", 5, 200)
        host("halt")
        self.assert_whole(self.dump())
        self.assertEqual(self.states(), ["live"] + ["stopped"] * 40)
        self.assertEqual(self.value("SELECT sum(events) FROM chunks"),
                         Verdict(self.last_dump).total)

    def test_fork_does_not_wait_for_the_index_and_that_child_stays_away_from_it(self):
        host = self.start("flush=1ms,chunk-age=1ms")
        host("hook", "index.committing", "pause")
        host("here", 10)
        host("await", "index.committing")
        host("children", 1, 200)
        host("release", "index.committing")
        self.assertEqual(self.states(), ["live", "stopped"])
        self.assertEqual(self.value("SELECT sum(events) FROM chunks"), self.dump().total)

    def test_a_child_whose_only_event_is_in_a_handler_is_recorded(self):
        host = self.start()
        host("odd-child", "signalled")
        self.assert_whole(self.dump())

    def test_a_child_made_without_fork_handlers_records_nothing_and_lives(self):
        host = self.start()
        host("here", 10)
        host("odd-child", "raw")
        self.assertEqual(self.dump().runs, {1: [[0, 10]]})

    def test_one_dump_merges_workers_and_runs_and_a_time_range_cuts_exactly(self):
        for _ in range(2):
            host = self.start("chunk-size=16KiB")
            host("define", f"run.Of{host.pid}", 0, "u64 id")
            host("children", 3, 2000)
            for _ in range(3):
                host("stamp")
            host.finish()
        verdict = self.dump()
        self.assert_whole(verdict)
        self.assertEqual(len(set(verdict.pids.values())), 6)
        self.assertEqual(len([name for name in verdict.counts if name.startswith("run.")]), 2)
        stamps = sorted(event["start"] for event in verdict.of("test.Stamp"))

        def at(ns):
            second = datetime.datetime.fromtimestamp(ns // 10**9, datetime.timezone.utc)
            return f"{second:%FT%T}.{ns % 10**9:09}Z"

        cut = self.dump(self.repo, "--since", at(stamps[1]), "--until", at(stamps[4]))
        self.assertEqual(sorted(event["start"] for event in cut.of("test.Stamp")), stamps[1:4])
        self.assertEqual(sorted(cut.runs), [4, 5, 6])

    @with_namespaces("--user")
    def test_a_user_namespace_can_be_made_before_the_start_and_in_a_child(self):
        host = self.start()
        self.assertEqual(host.attempt("user-namespace")[0], -errno.EINVAL)
        host("fork")
        host("user-namespace")
        host("exit", 0)
        host("stop")
        eventually(lambda: host.attempt("user-namespace")[0] == 0)


class Descriptors(Case):
    @unsanitized("the recorder shares its descriptors under it", "thread")
    def test_descriptors_that_the_host_closes_and_reuses_are_never_touched(self):
        theirs = self.tmp / "theirs"
        theirs.mkdir()
        host = self.start("memory=64MiB,flush=1ms,chunk-age=2ms")
        host("begin", 1, -1, "mixed", 1000)
        for _ in range(10):
            host("reopen", theirs, 200)
            self.rotate(host)
        host("halt")
        host("dump", "now.jfr")
        self.assert_whole(Verdict(self.tmp / "now.jfr"))
        host("stop")
        self.assertEqual(len(list(host.proc("fd").iterdir())), 203)
        self.assertEqual({path.stat().st_size for path in theirs.iterdir()}, {0})
        self.assertEqual((self.states(), self.shadows()), (["stopped"], []))

    @unsanitized("the recorder shares its descriptors under it", "thread")
    def test_the_hosts_own_use_of_the_index_does_not_drop_our_lock(self):
        host = self.start("flush=1ms,chunk-age=1ms")
        self.store(host)
        host("hook", "index.committing", "pause")
        host("here", 10)
        host("await", "index.committing")
        host("open-and-close", self.repo / "index.db")
        self.assertIn("locked", subprocess.run(["sqlite3", self.repo / "index.db",
                                                "BEGIN IMMEDIATE"], capture_output=True,
                                               text=True).stderr)

    def test_the_recorder_keeps_none_of_the_hosts_descriptors_open(self):
        host = self.start()
        for name, task in host.threads().items():
            if name.startswith("frec-") and "thread" not in SANITIZER:
                self.assertEqual([fd for fd in ("0", "1") if "pipe" in
                                  str((task / "fd" / fd).readlink())], [], name)
        self.assertEqual("shared" in self.status(host.pid).get("warning", ""),
                         "thread" in SANITIZER)


@as_root
class Privileges(Case):
    @unsanitized("it needs /proc")
    def test_after_chroot_and_setuid_it_rotates_dumps_and_leaves_a_crash_dump(self):
        jail = self.tmp / "jail"
        jail.mkdir()
        jail.chmod(0o777)
        host = self.start("flush=2ms,chunk-size=16KiB")
        host("here", 1000)
        self.rotate(host)
        host("drop", NOBODY, jail)
        dumpable = host("dumpable")
        host("emit", 2, 5000, "plain", 200)
        host("dump", "/now.jfr")
        self.assert_whole(Verdict(jail / "now.jfr"))
        self.assert_whole(self.dump(host.pid))
        self.assertEqual(self.value("SELECT sum(events) FROM chunks", host.pid),
                         Verdict(self.last_dump).total)
        status = self.status(host.pid)
        self.assertEqual((status["storage"], host("dumpable")), ("disk", dumpable))
        self.assertIn("index", status["warning"])
        host("emit", 1, 10, "plain", 0)
        self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
        self.assert_whole(self.crash_dump())
        self.assertEqual((self.states(), self.shadows()), (["crashed"], []))

    @unsanitized("it cannot look for leaks as another user")
    def test_workers_that_drop_privileges_before_their_first_event_are_recorded(self):
        host = self.launch()
        host("umask", 0)
        host("start", f"dir={self.repo}")
        host("children", 2, 100, NOBODY)
        self.assert_whole(self.dump())
        self.assertEqual(self.states(), ["live", "stopped", "stopped"])
        self.assertEqual({path.split("/")[0] for path, in self.query(
            "SELECT path FROM chunks JOIN recordings r ON r.id = recording_id"
            " WHERE parent_id NOT NULL")}, {"workers"})
        self.assertEqual(self.repo.stat().st_mode & 0o777, 0o700)


@unsanitized("it makes calls of its own")
class Seccomp(Case):
    """The manual's lists of system calls, as filters that kill on any other."""

    HOSTS_OWN = "read write lseek newfstatat exit_group seccomp"

    def allow(self, host, *features):
        manual = (SOURCE / "doc/hosting.md").read_text().split("## System calls")[1]
        lists = dict(re.findall(r"(?m)^\| ([^|]+?) \| `(.*)` \|$", manual))
        names = " ".join([self.HOSTS_OWN, *(lists[feature] for feature in features)]).split()
        numbers = subprocess.check_output(
            ["cpp", "-P", "-include", "sys/syscall.h"], text=True,
            input=" ".join(f"SYS_{name}" for name in names)).split()
        host("seccomp", ",".join(number for number in numbers if number.isdigit()))

    def test_recording_in_memory_needs_only_the_short_list(self):
        host = self.start("disk=off,flush=2ms,chunk-size=16KiB,history=256KiB")
        self.rotate(host)
        self.allow(host, "Emitting", "Recording")
        host("here", 100_000)
        host("configure", "chunk-age=2ms")
        eventually(lambda: not list(self.shadows()[0].glob("00000001.*")))
        host.finish()

    def test_every_feature_works_within_the_published_lists(self):
        for ending, status in (("exit", 0), 0), (("crash", "abort"), -signal.SIGABRT):
            self.afresh()
            host = self.start("flush=2ms,chunk-size=16KiB,max-size=256KiB,dump-after=0")
            self.allow(host, "Emitting", "Recording", "The index", "recctl", "frec_dump()",
                       "A crash")
            host("here", 50_000)
            host("trigger")
            host("dump", "now.jfr")
            self.recctl("set", host.pid, "flush=3ms")
            self.assertEqual(self.status(host.pid)["storage"], "disk")
            self.store(host)
            self.assertEqual(host.end(*ending), status)

    def test_statistics_and_page_faults_work_within_their_lists(self):
        for feature, setting, event in ("Statistics", "stats=10ms", "flightrec.Process"), \
                ("Page faults", "faults=all", None):
            self.afresh()
            host = self.start()
            self.allow(host, "Emitting", "Recording", "The index", "recctl", feature)
            host("configure", setting)
            if event:
                eventually(lambda: self.value(f'SELECT count(*) FROM "{event}"', host.pid) > 10)
            else:
                self.assertIn("faults", self.status(host.pid))
            host.finish()

    def test_sampling_can_be_switched_on_within_its_list(self):
        host = self.start()
        self.allow(host, "Emitting", "Recording", "The index", "recctl", "cpu and wall")
        host("configure", "cpu=1ms,wall=1ms,heap=1KiB")
        host("work", 100)
        host("keep", 0, 100)
        self.assertLessEqual({"jdk.ExecutionSample", "profiler.WallClockSample",
                              "flightrec.LiveBlock"}, set(self.dump().counts))
        host.finish()

    def test_the_filter_does_kill(self):
        host = self.start()
        self.allow(host, "Emitting")
        self.assertEqual(host.end("dump", "now.jfr"), -signal.SIGSYS)


@unsanitized("Valgrind cannot run it")
@unittest.skipUnless(shutil.which("valgrind"), "needs Valgrind")
class Valgrind(Case):
    def test_the_host_keeps_its_descriptors_and_is_recorded(self):
        host = self.start(prefix=["valgrind", "--tool=none", "--log-file=valgrind.log"])
        host("here", 100)
        host.finish()
        self.assert_whole(self.dump())


if __name__ == "__main__":
    unittest.main()
