"""Once an emit has returned, the event can be read, however the process dies or stands still."""

import hashlib
import os
import random
import signal
import struct
import time
import unittest

from support import RECCTL, SANITIZER, Case, Verdict, eventually, unsanitized, with_namespaces

BUSY = "memory=32MiB,flush=2ms,chunk-age=10ms,chunk-size=64KiB"
KILLS = int(os.environ.get("KILLS", 8 if SANITIZER else 25))
SEED = int(os.environ.get("SEED", 1))


class Kills(Case):
    def assert_recovered(self):
        self.assert_whole(self.dump(), in_flight=True)
        self.assertEqual(self.shadows(), [])
        self.assertEqual([path.name for path in self.repo.glob("2*/*") if path.suffix != ".lz4"],
                         ["unclean"])
        self.assertEqual(self.query("SELECT state, sum(events) FROM recordings, chunks"),
                         [["unclean", Verdict(self.last_dump).total]])

    def test_a_kill_at_a_random_moment_loses_and_repeats_nothing(self):
        chance = random.Random(SEED)
        for kill in range(KILLS):
            with self.subTest(kill=kill, seed=SEED):
                self.afresh()
                host = self.start(chance.choice([BUSY, BUSY, "memory=32MiB", BUSY + ",disk=off"]))
                host("here", 1)
                host("begin", chance.randint(1, 3), -1,
                     chance.choice(["plain", "mixed", "unique"]), 500)
                time.sleep(chance.uniform(0, 0.08))
                host.kill()
                self.assert_recovered()

    def test_a_kill_at_each_named_point_loses_and_repeats_nothing(self):
        for point in ["emit.writing", "pool.adding", "epoch.read", "drain.claimed", "spool.writing",
                      "spool.written", "drain.committed", "spool.sealed", "rotation.drained",
                      "shift.shifted", "shift.recycled", "keeper.storing", "store.written",
                      "store.renamed", "index.committing"]:
            for passes in 0, 3:
                with self.subTest(point=point, passes=passes):
                    self.afresh()
                    # A chunk that fills up is sealed without the steps of a rotation.
                    host = self.start(BUSY + ",chunk-size=64MiB" * ("rotation" in point))
                    host("here", 1)
                    host.send("hook", point, "kill", passes)
                    host.send("begin", 2, -1, "unique", 1000)
                    self.assertEqual(host.wait(), -signal.SIGKILL)
                    self.assert_recovered()

    def killed(self, settings=""):
        """A host with events in a stored chunk, in the open one and in the arena."""
        host = self.start(settings)
        host("here", 100)
        self.store(host)
        host("configure", "flush=1ms")
        host("here", 100)
        eventually(lambda: self.status(host.pid)["events"].startswith("200 "))
        host("configure", "flush=1h")
        self.status(host.pid)
        host("blocked")
        host.kill()

    def test_a_kill_at_each_point_of_the_salvage_itself_loses_and_repeats_nothing(self):
        for point in ["salvage.sealed", "salvage.written", "recover.salvaged", "store.written",
                      "store.renamed", "recover.stored", "recover.marked"]:
            for settings in "", "disk=off":
                with self.subTest(point=point, settings=settings):
                    self.afresh()
                    self.killed(settings)
                    successor = self.launch()
                    successor("hook", point, "kill")
                    self.assertEqual(successor.end("start", f"dir={self.repo}"), -signal.SIGKILL)
                    self.assert_recovered()

    def test_a_kill_while_stopping_leaves_a_stopped_recording(self):
        host = self.start()
        host("here", 100)
        host("hook", "stop.marked", "kill")
        self.assertEqual(host.end("stop"), -signal.SIGKILL)
        self.assert_whole(self.dump())
        self.assertEqual((self.states(), self.shadows()), (["stopped"], []))

    def test_a_kill_under_overload_never_hides_a_loss(self):
        for passes in 0, 50:
            self.afresh()
            host = self.start("memory=1MiB")
            host("hook", "recorder.woken", "pause")
            host("await", "recorder.woken")
            host("hook", "buffer.stolen", "kill", passes)
            self.assertEqual(host.end("emit", 1, 10**7, "mixed", 0), -signal.SIGKILL)
            self.assert_accounted(self.dump())

    def test_the_services_next_start_salvages_by_itself(self):
        self.killed(f"arena={self.tmp}")
        self.start(f"arena={self.tmp}").finish()
        self.assertEqual(list(self.tmp.glob("flightrec-*")), [])
        self.assert_whole(Verdict(*self.chunks()))

    def test_recover_says_what_it_did(self):
        self.killed()
        self.assertRegex(self.recctl("recover", self.repo).stdout, r"^2\S+ \(pid \d+\): unclean\n$")
        self.assertIn("Nothing", self.recctl("recover", self.repo).stdout)

    @unsanitized("it writes a file of its own", "thread")
    def test_a_recovery_that_cannot_write_keeps_the_arena(self):
        self.killed("arena=/no/such/place")
        self.recctl("--fsize=0", RECCTL, "recover", self.repo, program="prlimit", status=1)
        self.assert_recovered()

    def test_a_scribbled_arena_gives_a_file_that_the_jdk_reads(self):
        chance = random.Random(SEED)
        for _ in range(10):
            self.afresh()
            self.killed("memory=1MiB")
            arena = self.shadows()[0] / "arena"
            data = bytearray(arena.read_bytes())
            used = [at for at in range(0, len(data), 8) if any(data[at:at + 8])]
            for at in chance.sample(used, 4):
                data[at + chance.randrange(8)] ^= 1 << chance.randrange(8)
            arena.write_bytes(data)
            self.recctl("dump", self.repo, "-o", "all.jfr", status=(0, 3))
            self.assertGreaterEqual(Verdict(self.tmp / "all.jfr", strict=False).runs[1][0][1], 200)
            self.assertEqual(self.shadows(), [])

    @with_namespaces("--pid", "--fork")
    def test_processes_that_are_all_pid_1_are_told_apart_by_their_locks(self):
        contained = {"prefix": ["unshare", "--pid", "--fork", "--kill-child"]}
        stays, restarts = self.start(**contained), self.start(**contained)
        stays("here", 10)
        restarts("here", 10)
        restarts.kill()
        eventually(lambda: self.states() == ["live", "unclean"])
        again = self.start(**contained)
        again("here", 10)
        stays("here", 10)
        self.assertEqual(self.query("SELECT pid, state FROM recordings ORDER BY id"),
                         [[1, "live"], [1, "unclean"], [1, "live"]])
        self.assert_whole(self.dump())
        outside = stays.proc(f"task/{stays.pid}/children").read_text().strip()
        self.assertRegex(self.recctl("ps").stdout, rf"(?m)^ *{outside} +host ")
        self.assertEqual(self.dump(outside).runs, {1: [[0, 20]]})


class PowerLoss(Case):
    def test_a_chunk_is_synced_before_its_source_goes(self):
        log = self.tmp / "calls"
        host = self.start(prefix=["strace", "-fy", "-e", "fsync,fdatasync,renameat,renameat2,"
                                  "unlinkat", "-o", log], environment={"ASAN_OPTIONS":
                                                                       "detect_leaks=0"})
        host("here", 10)
        host.finish()
        self.assertRegex(log.read_text(), r"(?s)fdatasync\(\S+00000001.tmp.*00000001.jfr.lz4.*"
                                          r'fsync\(.*unlinkat\(\S+ "00000001.jfr",')

    def test_a_torn_open_chunk_is_cut_back_to_its_last_whole_flush(self):
        def cut(data, at):
            return data[:at]

        def hole(data, at):
            return data[:at] + bytes(64) + data[at + 64:]

        for tear in cut, hole:
            self.afresh()
            host = self.start("flush=1ms")
            ends = []
            for count in range(1, 5):
                host("here", 50)
                eventually(lambda: self.status(host.pid)["events"].startswith(f"{50 * count} "))
                chunk, = self.repo.glob("*/*.open")
                ends.append(struct.unpack_from(">Q", chunk.read_bytes(), 8)[0])
            host.kill()
            (self.shadows()[0] / "arena").unlink()
            chunk.write_bytes(tear(chunk.read_bytes(), ends[1] + 30))
            self.assertIn("since the last flush", self.recctl("recover", self.repo).stdout)
            (first, last), = self.dump().runs[1]
            self.assertTrue(first == 0 and 100 <= last < 105, last)


class Frozen(Case):
    def fingerprint(self):
        files = [self.shadows()[0] / "arena", *self.repo.glob("2*/0*")]
        return {path: hashlib.sha1(path.read_bytes()).digest() for path in files}

    def test_a_stopped_process_is_dumped_from_its_arena_and_left_unchanged(self):
        for delay in 0, 0.02, 0.05:
            self.afresh()
            host = self.start(BUSY)
            host("here", 1)
            host("begin", 2, -1, "mixed", 500)
            time.sleep(delay)
            host.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, host.pid, os.WSTOPPED)
            before = self.fingerprint()
            self.assert_whole(self.dump(host.pid), in_flight=True)
            self.assertEqual(self.fingerprint(), before)
            host.process.send_signal(signal.SIGCONT)
            host("halt")
            self.assert_whole(self.dump(host.pid))

    def test_a_stuck_recorder_thread_is_gone_round_while_threads_emit(self):
        for point in "spool.written", "drain.committed", "spool.sealed":
            self.afresh()
            host = self.start(BUSY + ",memory=128MiB")
            host("hook", point, "pause", 2)
            host("begin", 2, -1, "mixed", 5000)
            host("await", point)
            before = self.emitted()
            for lane, ((first, last),) in self.dump(host.pid).runs.items():
                self.assertTrue(first == 0 and last >= before.get(lane, 0))
            host("halt")
            verdict = self.dump(host.pid)
            self.assert_whole(verdict)
        self.assertEqual(self.value("SELECT sum(events) FROM chunks", host.pid), verdict.total)


if __name__ == "__main__":
    unittest.main()
