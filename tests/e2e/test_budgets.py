"""Budgets are bounds, on disk and in shared memory, and what they cost is counted."""

import contextlib
import os
import signal
import threading
import unittest

from running import CPU
from support import Case, eventually, found_below, scaled, unsanitized

KIB, MIB = 1 << 10, 1 << 20
forks = unsanitized("its allocator is not safe across fork")


def size_of(*tops):
    total = 0
    for path in [path for top in tops for path in found_below(top, "**")]:
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512 if path.is_file() else 0
    return total


class Disk(Case):
    @contextlib.contextmanager
    def staying_within(self, most):
        peaks, done = [], threading.Event()

        def watch():
            while not done.wait(0.02):
                # A file that is renamed meanwhile may be seen twice, but not two times in a row.
                peaks.append(min(size_of(self.repo), size_of(self.repo)))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        self.assertLess(max(peaks), most)

    @forks
    def test_workers_share_max_size_and_each_keeps_its_part(self):
        host = self.start("max-size=16MiB,flush=50ms")
        with self.staying_within(1.1 * 16 * MIB):
            host("brood", 12, 300_000, "exit", 500)
        host.finish()
        verdict = self.dump()
        kept = [verdict.recorded(lane) for lane in self.emitted()]
        self.assertEqual(len(kept), 12)
        self.assertLess(sum(kept), sum(self.emitted().values()))
        self.assertGreater(min(kept), max(kept) / 8)

    def test_a_flood_stays_within_max_size(self):
        # In the default's proportion: a stop stores all that the arena holds, room or not.
        host = self.start("max-size=16MiB,memory=1MiB")
        with self.staying_within(1.1 * 16 * MIB):
            host("emit", 2, scaled(10_000_000), "plain", 0)
            host.finish()

    def test_a_triggered_dump_outlasts_ordinary_chunks(self):
        host = self.start("max-size=2MiB,dump-after=0")
        host("here", 10)
        host("trigger")
        dump, = eventually(lambda: list(self.repo.glob("dumps/trigger-*.jfr")))
        host("emit", 1, 400_000, "plain", 200)
        host.finish()
        self.assertNotIn(1, self.dump().runs)
        self.assertTrue(dump.exists())

    def test_only_threads_that_flood_lose_events_and_the_loss_names_their_type(self):
        host = self.start("memory=4MiB,cpu=1ms")
        host("here", 100)
        self.rotate(host)
        host("hook", "recorder.woken", "pause")
        host("trigger")
        host("await", "recorder.woken")
        host("here", 100)
        host("work", 50)
        host("emit", 4, 200_000, "plain", 0)
        host("here", 100)
        host("release", "recorder.woken")
        verdict = self.dump()
        self.assertEqual(verdict.runs[1], [[0, 300]])
        self.assertTrue(verdict.of(CPU))
        self.assertEqual(set(verdict.fields("flightrec.Loss", "type")), {"test.Plain"})
        self.assert_accounted(verdict)


class SharedMemory(Case):
    def test_an_arena_grows_with_a_burst_and_shrinks_when_idle(self):
        host = self.start("flush=20ms")
        host("here", 1)
        self.assertLess(size_of(*self.shadows()), 512 * KIB)
        host("hook", "recorder.woken", "pause")
        host("await", "recorder.woken")
        host("emit", 1, 200_000, "plain", 0)
        self.assertGreater(size_of(*self.shadows()), 6 * MIB)
        host("release", "recorder.woken")
        eventually(lambda: size_of(*self.shadows()) < MIB, "a small arena")
        self.assert_whole(self.dump())

    def test_starts_that_are_killed_at_once_do_not_pile_up(self):
        for _ in range(scaled(60)):
            host = self.start()
            host("here", 1)
            host.kill()
        self.assertLess(size_of(*self.shadows()), 4 * MIB)
        self.start().finish()
        self.assertEqual(self.shadows(), [])
        self.assert_whole(self.dump())

    @forks
    def test_short_children_leave_their_events_but_no_files_and_no_false_death(self):
        host = self.start()
        for ending in "exit", "_exit", "exec":
            for _ in range(7):
                host("brood", 1, 3, ending)
        host.finish()
        self.assertEqual(self.shadows(), [])
        self.assert_whole(self.dump())
        self.assertNotIn("without warning", self.recctl("view", "crash", self.repo).stdout)

    @forks
    def test_a_reader_finds_the_events_of_a_child_that_has_no_files_yet(self):
        host = self.start()
        child = int(host("fork"))
        host("hook", "recorder.starting", "pause")
        host("here", 3)
        self.assert_whole(self.dump(host.pid))
        os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    unittest.main()
