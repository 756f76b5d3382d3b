"""Calls that fail, disks that fill, and recording in memory."""

import contextlib
import os
import pathlib
import re
import subprocess
import unittest

from support import (ENVIRONMENT, RECCTL, SANITIZER, Case, Verdict, eventually, found_below,
                     unsanitized, with_namespaces)

KIB = 1024


class Sweep(Case):
    """In SQLite's manner: the Nth call of a kind fails, for every N."""

    def run_once(self, kind, nth, count):
        """Returns how many such calls there were."""
        self.afresh()
        host = self.launch()
        host("fail", kind, nth, count)
        code, text = host.attempt("start", f"dir={self.repo},memory=1MiB")
        self.assertEqual(bool(code), bool(text), "a failure has its sentence")
        host("here", 30)
        dumped = host.attempt("dump", "now.jfr")[0] == 0
        host("here", 30)
        _, farewell = host.attempt("stop")
        calls = int(host("fail", kind, 0, 0))
        host.finish()

        self.assertEqual((self.tmp / "now.jfr").exists(), dumped)
        if dumped:
            self.assertEqual(Verdict(self.tmp / "now.jfr", strict=False).runs, {1: [[0, 30]]})
        # With neither a file for the arena nor any for a chunk, all that it can do is say so.
        if code == 0 and "are lost" not in farewell:
            self.recctl("dump", self.repo, "-o", "all.jfr")
            self.assert_whole(Verdict(self.tmp / "all.jfr", strict=False))
            self.assertEqual(Verdict(*self.chunks(), strict=False).numbered, 60)
            self.assertEqual([path for path in self.shadows() if (path / "arena").exists()], [])
        return calls

    def sweep(self, kind):
        calls = self.run_once(kind, 0, 0)
        self.assertGreater(calls, 2)
        # Once, and from then on. A sanitizer gets a share, a different one for each.
        step = {"": 1, "thread": 7}.get(SANITIZER, 3)
        for nth in range(1, calls + 1, step):
            for count in 1, 10**9:
                with self.subTest(nth=nth, count=count):
                    self.run_once(kind, nth, count)

    def test_open(self):
        self.sweep("open")

    def test_write(self):
        self.sweep("write")

    def test_short_write(self):
        self.sweep("short-write")

    def test_rename(self):
        self.sweep("rename")

    def test_fsync(self):
        self.sweep("fsync")

    def test_mmap(self):
        self.sweep("mmap")

    def test_malloc(self):
        self.sweep("malloc")

    def test_thread_creation(self):
        self.sweep("thread")


class Memory(Case):
    def history(self):
        shadow, = self.shadows()
        total = 0
        for path in shadow.glob("0*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def emit(self, host, count):
        """In steps, so that compression cannot fall behind, which would leave gaps."""
        shadow, = self.shadows()
        for _ in range(count // 10_000):
            host("here", 10_000)
            self.rotate(host)
            eventually(lambda: not list(shadow.glob("0*.jfr")))

    def test_with_the_disk_off_the_newest_history_stays_in_memory_until_a_dump(self):
        host = self.start("disk=off,history=1MiB")
        self.emit(host, 100_000)
        eventually(lambda: self.history() <= 1024 * KIB)
        host("dump", "now.jfr")
        for verdict in Verdict(self.tmp / "now.jfr"), self.dump(host.pid), self.dump(self.repo):
            (first, last), = verdict.runs[1]
            self.assertTrue(0 < first < 80_000 and last == 100_000, first)
        self.assertEqual(self.value("SELECT sum(events) FROM chunks", host.pid), verdict.total)
        self.assertEqual(self.status(host.pid)["storage"], "memory (disk=off)")
        host.finish()
        self.assertEqual((self.repo.exists(), self.shadows()), (False, []))

    def test_history_in_memory_waits_for_a_reader_but_not_without_bound(self):
        def reader():
            """It has begun, and then waits for its pipe to be read."""
            process = self.enterContext(subprocess.Popen(
                [RECCTL, "print", str(host.pid), "--events", "test.*"], text=True,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=ENVIRONMENT))
            return process.stdout, process.stdout.readline()

        host = self.start("disk=off,history=1MiB,chunk-size=64KiB")
        self.emit(host, 80_000)
        # Those queries were readers too. The last quarter of the history is the open chunk's.
        eventually(lambda: self.history() <= (768 + 64) * KIB)
        pipe, first = reader()
        self.emit(host, 10_000)
        numbers = [int(seq) for seq in re.findall(r"lane=1 seq=(\d+)", first + pipe.read())]
        self.assertGreater(numbers[0], 0)
        self.assertEqual(len(numbers), 80_000 - numbers[0])
        pipe, _ = reader()
        self.emit(host, 80_000)
        self.assertTrue(1024 * KIB < self.history() <= 1536 * KIB, self.history())
        pipe.close()
        eventually(lambda: self.history() <= 1024 * KIB)

    def test_the_arena_goes_to_the_repository_if_its_directory_is_missing(self):
        host = self.start("arena=/no/such/place")
        host("here", 10)
        self.assertIn("in the repository", self.status(host.pid)["arena"])
        host.kill()
        self.assert_whole(self.dump())
        self.assertEqual(list(self.repo.glob("*/arena")), [])


@with_namespaces("--mount")
class SmallDisks(Case):
    """A real small file system, which only the host's mount namespace has."""

    def with_small(self, size, settings, options=""):
        self.small = self.tmp / "small"
        self.small.mkdir()
        mount = f'mount -t tmpfs -o size={size},mode=700{options} small small && exec "$0"'
        host = self.launch(prefix=["unshare", "--mount", "sh", "-c", mount])
        self.inside = pathlib.Path(f"/proc/{host.pid}/root{self.small}")
        host("start", settings.format(small=self.small, repo=self.repo))
        return host

    def fill(self):
        """Again, if the compression of a chunk has freed some meanwhile."""
        def is_full():
            subprocess.run(["dd", "if=/dev/zero", f"of={self.inside}/filler", "bs=4k",
                            "oflag=append", "conv=notrunc"], capture_output=True)
            return not os.statvfs(self.inside).f_bavail

        eventually(is_full, "a full disk")

    def assert_returns_to_disk(self, host, cause, mend):
        host("emit", 2, 20_000, "mixed", 500)
        self.assert_whole(self.dump(host.pid))
        self.assertIn(cause, self.status(host.pid)["storage"])
        mend()
        eventually(lambda: self.status(host.pid)["storage"] == "disk")
        host("emit", 2, 20_000, "mixed", 500)
        eventually(lambda: len(self.dump(host.pid).of("flightrec.Problem")) >= 2)
        self.rotate(host)
        eventually(lambda: not list(self.shadows()[0].glob("0*"))
                   and not list(self.inside.glob("rec/*/0*.jfr")))
        verdict = Verdict(*sorted(self.inside.glob("**/*.lz4")))
        self.assert_whole(verdict)
        problems = verdict.fields("flightrec.Problem", "message")
        self.assertIn(cause, problems[0])
        self.assertIn("written again", problems[-1])
        host.finish()

    def test_when_the_disk_fills_recording_goes_on_in_memory_and_returns(self):
        host = self.with_small("8m", "dir={small}/rec,flush=10ms,chunk-size=128KiB")
        host("emit", 2, 5000, "mixed", 500)
        self.fill()
        self.assert_returns_to_disk(host, "No space", (self.inside / "filler").unlink)

    def test_a_disk_that_is_read_only_at_the_start_is_used_once_it_can_be(self):
        host = self.with_small("8m", "dir={small}/rec,flush=10ms,chunk-size=128KiB", ",ro")
        self.assert_returns_to_disk(host, "Read-only", lambda: subprocess.run(
            ["nsenter", "--mount", f"--target={host.pid}", "mount", "-o", "remount,rw", self.small],
            check=True))

    def test_shared_memory_that_fills_later_raises_no_sigbus(self):
        host = self.with_small("20m", "dir={repo},arena={small}")
        self.fill()
        host("emit", 2, 300_000, "plain", 200)
        self.assertIn(str(self.small), self.status(host.pid)["arena"])
        self.assert_accounted(self.dump(host.pid))
        host.finish()

    def test_without_room_for_the_arena_anywhere_it_is_private_and_status_says_so(self):
        host = self.with_small("64k", "dir={small}/rec,arena={small}")
        host("here", 100)
        status = self.status(host.pid)
        self.assertIn("recovery after a kill is off", status["arena"])
        self.assertIn("No space", status["warning"])
        self.assert_whole(self.dump(host.pid))

    def test_arenas_leave_half_of_shared_memory_to_others(self):
        host = self.with_small("8m", "dir={repo},arena={small}")
        host("hook", "recorder.woken", "pause")
        host("trigger")
        host("await", "recorder.woken")
        host("emit", 2, 300_000, "plain", 0)
        room = os.statvfs(self.inside)
        self.assertAlmostEqual(room.f_bavail / room.f_blocks, 0.5, delta=0.05)
        host("release", "recorder.woken")
        self.assert_accounted(self.dump(host.pid))

    @unsanitized("its allocator is not safe across fork")
    def test_arenas_that_fall_back_to_the_repository_stay_small(self):
        host = self.with_small("1m", "dir={repo},arena={small},max-size=8MiB")
        host("brood", 20, 1000, "_exit", 30_000)
        self.assertLess(sum(path.stat().st_blocks * 512 for path in found_below(self.repo, "**")
                            if path.is_file()), 8 << 20)
        self.assert_whole(self.dump(f"/proc/{host.pid}/root{self.repo}"))

    def test_history_bounds_all_runs_on_a_full_disk_and_what_it_drops_is_counted(self):
        holder = self.with_small("64k", "dir={repo}/other")
        self.fill()
        enter = ["nsenter", "--mount", f"--target={holder.pid}", f"--wd={self.tmp}"]

        def run():
            host = self.launch(prefix=enter)
            host("start", f"dir={self.small}/rec,history=2MiB,chunk-size=256KiB")
            host("emit", 1, 50_000, "plain", 200)
            return host

        for _ in range(10):
            host = run()
            host.attempt("stop")
            host.kill()
        self.assertLess(sum(path.stat().st_size for shadow in self.shadows()
                            for path in shadow.glob("0*")), 2.2 * (1 << 20))
        host = run()
        eventually(lambda: "no space" in self.dump(host.pid).fields("flightrec.Loss", "cause"))

    def test_by_default_the_buffers_are_on_no_disk(self):
        host = self.start()
        arena, = {line.split()[-1] for line in host.proc("maps").read_text().splitlines()
                  if line.endswith("/arena")}
        self.assertEqual(subprocess.check_output(["stat", "-fc", "%T", arena]), b"tmpfs\n")


if __name__ == "__main__":
    unittest.main()
