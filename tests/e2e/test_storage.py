"""Buffers, pools and epochs under overload, signals and threads that stall or end."""

import collections
import unittest

from support import SANITIZER, Case, Verdict, eventually, scaled, unsanitized

MIB = 1 << 20


class Overload(Case):
    def check_starved(self, hook):
        host = self.start("memory=4MiB,flush=5ms")
        host("hook", hook, "pause")
        host("begin", 1, 100, "plain", 0)
        host("await", hook)
        host("emit", 8, scaled(500_000), "mixed", 0)
        host("emit", 1, 1000, "plain", 0)
        host("release", hook)
        host("halt")
        verdict = self.dump()
        emitted, lost = self.emitted(), collections.Counter()
        start, end = self.query("SELECT min(start_ns), max(end_ns) FROM chunks")[0]
        began = self.value("SELECT start_ns FROM recordings")
        self.assertGreater(verdict.lost, 0)
        for loss in verdict.of("flightrec.Loss"):
            lost[loss["thread"]] += loss["fields"]["count"]
            self.assertEqual(loss["fields"]["cause"], "overwritten")
            self.assertTrue(began <= start <= loss["start"] <= end - loss["duration"], loss)
        self.assertEqual({lane: verdict.recorded(lane) + lost[f"lane-{lane}"] for lane in emitted},
                         emitted)
        self.assertEqual(verdict.runs[10], [[0, 1000]], "the newest events are the ones kept")
        self.assertEqual(self.value("SELECT sum(lost) FROM chunks"), verdict.lost)
        self.assertIn(f"{verdict.lost} lost", self.status(host.pid)["events"])

    def test_a_starved_drain_costs_the_oldest_events_and_each_threads_loss_is_exact(self):
        self.check_starved("recorder.woken")

    def test_a_drain_stalled_in_a_write_keeps_the_buffers_that_it_claimed(self):
        self.check_starved("spool.writing")

    def test_recorded_and_lost_add_up_while_the_drain_races_the_takers(self):
        host = self.start("memory=1MiB,flush=2ms,chunk-age=10ms")
        host("emit", 6, scaled(300_000), "mixed", 0)
        verdict = self.dump()
        self.assert_accounted(verdict)
        self.assertEqual(verdict.backwards, 0)

    def test_losses_of_more_threads_than_the_ledger_names_are_still_counted(self):
        host = self.start("memory=1MiB")
        host("hook", "recorder.woken", "pause")
        host("await", "recorder.woken")
        host("brief", 2000, 1)
        host("release", "recorder.woken")
        verdict = self.dump()
        self.assert_accounted(verdict)
        self.assertIn(None, [loss["thread"] for loss in verdict.of("flightrec.Loss")])

    def test_two_thousand_threads_lose_nothing_at_the_default_size(self):
        host = self.start()
        for _ in range(scaled(2000)):
            host("blocked")
        host("emit", 2, 5000, "mixed", 1000)
        self.assert_whole(self.dump())


class Epochs(Case):
    def test_chunks_read_alone_after_retention_took_the_first_ones(self):
        host = self.start("max-size=256KiB,chunk-size=16KiB,flush=2ms")
        host("emit", 2, 20_000, "rich", 2000)
        host.finish()
        self.assertGreater(int(self.chunks()[0].name[:8]), 1)
        for chunk in self.chunks():
            verdict = Verdict(chunk)
            self.assertEqual(verdict.counts["flightrec.Recording"], 1)
            if "test.Rich" in verdict.counts:
                self.assertIn("host", verdict.fields("flightrec.Module", "name"))

    def check_paused(self, hook):
        host = self.start("memory=64MiB,flush=1ms,chunk-age=2ms")
        host("hook", hook, "pause")
        host("begin", 1, 50, "unique", 0)
        host("await", hook)
        for _ in range(4):
            host("emit", 3, 300, "unique", 1000)
            host("brief", 20, 1)
            self.rotate(host)
        host("release", hook)
        host("halt")
        self.rotate(host)
        host("emit", 3, 2000, "unique", 1000)
        verdict = self.dump()
        self.assert_whole(verdict)
        self.assertEqual(verdict.markers, 0)
        self.assertGreater(verdict.counts["flightrec.Recording"], 4)

    def test_references_hold_when_a_thread_pauses_mid_event_across_rotations(self):
        self.check_paused("emit.writing")

    def test_references_hold_when_a_thread_pauses_mid_insert_across_rotations(self):
        self.check_paused("pool.adding")

    def test_references_hold_when_a_thread_pauses_before_it_marks_its_epoch(self):
        self.check_paused("epoch.read")

    def test_references_hold_without_membarrier(self):
        host = self.launch()
        host("hook", "epoch.no-membarrier", "value", 1)
        host("start", f"dir={self.repo},memory=64MiB,flush=1ms,chunk-age=2ms")
        host("emit", 3, scaled(20_000), "unique", 500)
        self.assertIn("fence", self.status(host.pid)["warning"])
        self.assert_whole(self.dump())

    def test_a_full_pool_gives_a_counted_marker_and_has_room_again_after_a_rotation(self):
        host = self.start("memory=4MiB")
        host("hook", "recorder.woken", "pause")
        host("await", "recorder.woken")
        host("emit", 1, 5000, "unique", 0)
        host("release", "recorder.woken")
        full = self.dump()
        overflows = collections.Counter()
        for event in full.of("flightrec.Overflow"):
            overflows[event["fields"]["pool"]] += event["fields"]["count"]
        self.assert_whole(full)
        self.assertGreater(full.markers, 1000)
        self.assertEqual(overflows["stacks"], full.markers)
        self.assertGreater(overflows["labels"], 0)
        host("emit", 1, 100, "unique", 0)
        self.assertEqual(self.dump().markers, full.markers)

    @unsanitized("a sanitizer keeps freed memory")
    def test_ever_new_strings_and_stacks_take_no_more_memory(self):
        host = self.start("max-size=4MiB,chunk-size=512KiB")
        sizes = []
        for _ in range(6):
            host("emit", 2, 40_000, "unique", 500)
            self.store(host)
            sizes.append(host.memory())
        self.assertLess(max(sizes[3:]), max(sizes[:3]) + 4 * MIB, sizes)
        self.assertLess(max(sizes), 16 * MIB, sizes)


class Threads(Case):
    def test_short_threads_leak_nothing_and_their_destructors_may_emit(self):
        # ThreadSanitizer has forgotten a thread by the last round of its destructors, and ours
        # runs a round after the last event.
        rounds = 2 if SANITIZER else 4
        host = self.start("memory=64MiB")
        host("brief", 2000, rounds)
        self.rotate(host)
        before = len(host.proc("maps").read_text().splitlines())
        host("brief", scaled(100_000), rounds)
        verdict = self.dump()
        self.assert_accounted(verdict)
        self.assertGreater(verdict.numbered, scaled(100_000) // 2)
        if not SANITIZER:
            # Two mappings for each signal stack that waits for the sweep; a leak would be 12,500.
            self.assertLess(len(host.proc("maps").read_text().splitlines()), before + 1000)

    def test_buffers_of_idle_threads_come_back(self):
        host = self.start("memory=1MiB,flush=1h,chunk-age=1h")
        for _ in range(4):
            for _ in range(150):
                host("blocked")
            eventually(lambda: self.dump())
        self.assert_whole(self.dump())


@unsanitized("it holds signals back until a call that it knows", "thread")
class Signals(Case):
    def check_nested(self, hook):
        host = self.start()
        host("nest", hook, 3)
        verdict = self.dump()
        self.assertEqual(sorted((event["fields"]["level"], event["fields"]["label"])
                                for event in verdict.of("test.Nested")), [(1, "odd"), (2, "even")])
        self.assertEqual([event["fields"] for event in verdict.of("flightrec.Loss")],
                         [{"count": 1, "cause": "nested too deep", "type": None}])
        inner = next(event for event in verdict.of("test.Nested") if event["fields"]["level"] == 2)
        self.assertEqual(inner["stack"].count("host`emit_nested"), 2)
        self.assertIn("host`start_nesting", inner["stack"])

    def test_a_handler_that_interrupts_a_record_writes_its_own(self):
        self.check_nested("emit.writing")

    def test_a_handler_that_interrupts_a_pool_insert_waits_for_nothing(self):
        self.check_nested("pool.adding")

    def test_timer_signals_at_any_moment_leave_every_record_intact(self):
        host = self.start("memory=64MiB,flush=1ms,chunk-age=3ms")
        host("here", 1)
        host("timer", 200)
        host("here", scaled(300_000))
        host("brief", 400, 1)
        host("timer", 0)
        handled = int(host("timer", 0))
        verdict = self.dump()
        self.assertGreater(handled, 0)
        self.assert_accounted(verdict, others=handled - verdict.counts["test.Nested"])


if __name__ == "__main__":
    unittest.main()
