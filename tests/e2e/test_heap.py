"""Heap sampling, the leak profiler, and waits for locks."""

import collections
import os
import signal
import subprocess
import sys
import unittest

from running import (PLUGIN, PRELOAD, SUBJECT, THROWER, Program, RunCase, functions, last_census,
                     library, preloading, site_of)
from support import eventually

KIB, MIB = 1 << 10, 1 << 20
SIZE = 256 * KIB
ALLOCATORS = [path for path in map(library, ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
              if path]


def allocated(verdict):
    found = collections.Counter()
    for event in verdict.of("flightrec.Allocation"):
        found[site_of(event)] += event["fields"]["weight"]
    return found


@preloading
class Hooks(RunCase):
    def test_leaks_are_ranked_after_a_kill_when_their_chunks_have_expired(self):
        rounds = 24_000  # 700 samples of the least leak: 20% is five standard deviations
        program = self.run_with("cpu=off,heap=32KiB,memory=32MiB,chunk-age=100ms,max-age=300ms",
                                SUBJECT, "leak", rounds).expect("leaked").proceed()
        self.await_recording(program.pid)
        eventually(lambda: not self.value(
            "SELECT count(*) FROM \"flightrec.Allocation\" WHERE event_stack LIKE 'leak%'"))
        program.process.kill()
        program.finish(-signal.SIGKILL)
        rows = self.view("leaks")
        self.assertEqual(self.states(), ["unclean"])
        self.assertEqual([row["site"] for row in rows[:3]], ["leak_most", "leak_more", "leak_some"])
        for row, size in zip(rows, (3, 2, 1)):
            self.assert_near(row["live_bytes"], rounds * size * KIB, 0.2)
            self.assertGreater(row["samples"], 400)
            self.assertGreater(row["age_ns"], 300_000_000)
        self.assertLess(max([row["share"] for row in rows[3:]], default=0), 0.02)
        self.assertEqual(last_census(self.dump())["leak_most"], rows[0]["live_bytes"])

    def test_a_fixed_pattern_of_large_and_small_blocks_is_weighed_rightly(self):
        rounds = 1000
        verdict = self.play("cpu=off,heap=64KiB", "pattern", rounds)
        found = allocated(verdict)
        # Each bound is five standard deviations or more.
        self.assert_near(found["large_only"], rounds * SIZE, 0.03)
        self.assert_near(found["small_only"], rounds * 64 * KIB, 0.16)
        self.assert_near(found["both_sizes"], rounds * (SIZE + 64 * KIB), 0.04)
        self.assertEqual(sum(verdict.fields("jdk.ObjectAllocationSample", "weight")),
                         sum(found.values()))
        self.assertEqual({row["site"]: row["allocated_bytes"] for row in self.view("allocations")}
                         ["both_sizes"], found["both_sizes"])

    def check_ways(self, count, *command):
        for allocator in [""] + ALLOCATORS:
            with self.subTest(allocator=allocator):
                self.afresh()
                self.run_with("cpu=off,heap=1KiB", *command,
                              environment={"LD_PRELOAD": str(allocator)}).finish()
                verdict = self.dump()
                ways = collections.Counter(
                    next(name for name in functions(event) if name.startswith("by_"))
                    for event in verdict.of("flightrec.Allocation")
                    if event["fields"]["size"] == SIZE and "by_" in " ".join(functions(event)))
                self.assertEqual(list(ways.values()), [2] * count, ways)
                live = last_census(verdict)
                self.assertEqual([live[way] for way in ways], [SIZE] * count, live)
                yield live

    def test_each_way_to_allocate_counts_once_with_each_allocator(self):
        for live in self.check_ways(8, SUBJECT, "ways"):
            # The first is still there after a realloc() that failed.
            self.assertEqual((live["leak_most"], live["innocent"]), (SIZE, 0))

    def test_each_operator_new_counts_once_with_each_allocator(self):
        self.assertTrue(list(self.check_ways(5, THROWER, "new")))

    def test_a_plugin_that_brings_cxx_with_it_allocates_and_throws_as_usual(self):
        self.run_with("cpu=off,heap=64KiB", sys.executable, "-c", f"""if True:
            import ctypes
            plugin = ctypes.CDLL({str(PLUGIN)!r})
            assert plugin.plugin_allocate(ctypes.c_ulong(1 << 60)) == 1
            assert plugin.plugin_work(7) == 7""").finish()
        self.assertTrue([event for event in self.dump().of("flightrec.LiveBlock")
                         if event["fields"]["size"] == MIB
                         and "plugin_allocate" in functions(event)])

    @unittest.skipUnless(ALLOCATORS, "needs jemalloc or tcmalloc")
    def test_behind_another_allocator_status_says_that_nothing_can_be_seen(self):
        for allocator in ALLOCATORS:
            program = Program(self, [SUBJECT, "handover", 1000], {
                "LD_PRELOAD": f"{allocator}:{PRELOAD}", "FLIGHTREC": f"heap=on,dir={self.repo}"})
            self.await_recording(program.expect("ready").pid)
            self.assertIn("no allocation can be seen", self.status(program.pid)["heap"])
            program.finish()
            self.assertIn("malloc() is not hooked",
                          "".join(self.recctl("view", "leaks", self.repo, status=(0, 1)).stderr))

    def test_allocating_while_the_allocator_is_being_looked_up_works(self):
        source = b"""#define _GNU_SOURCE
            #include <dlfcn.h>
            #include <stdlib.h>
            #include <string.h>
            void *dlsym(void *handle, const char *name)
            {
                char *copy = strcpy(realloc(calloc(1, 1), 200), name);
                void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
                void *found = next(handle, copy);

                free(copy);
                return found;
            }"""
        subprocess.run([*os.environ["CC"].split(), "-shared", "-fPIC", "-xc", "-", "-o",
                        self.tmp / "tracer.so"], input=source, check=True)
        self.run_with("cpu=off,heap=1KiB", THROWER, "new",
                      environment={"LD_PRELOAD": str(self.tmp / "tracer.so")}).finish()
        self.assertEqual(last_census(self.dump())["by_new"], SIZE)

    def test_blocks_that_change_hands_leave_no_false_leak_and_older_ones_do_no_harm(self):
        program = self.run_with("cpu=off", SUBJECT, "handover", 20_000).expect("ready")
        self.await_recording(program.pid)
        self.recctl("set", program.pid, "heap=16KiB")
        program.finish()
        verdict = self.dump()
        self.assert_near(allocated(verdict)["innocent"], 4 * 20_000 * 2 * KIB, 0.06)
        live = last_census(verdict)
        self.assertEqual((live["leak_most"], live["innocent"], live["hand_over"]), (MIB, 0, 0))
        self.assertFalse([event for event in verdict.of("flightrec.Allocation")
                          if event["thread"].startswith("frec")])

    def test_a_contended_mutex_tops_the_locks_with_its_whole_wait(self):
        program = self.run_with("cpu=off", SUBJECT, "contend", 20).expect("ready")
        self.await_recording(program.pid)
        self.recctl("set", program.pid, "locks=1ms")
        address, waited = map(int, program.finish().split())
        rows = self.view("locks")
        self.assertEqual([row["site"] for row in rows], ["wait_for_hot", "wait_for_table"])
        self.assertEqual(rows[0]["address"], address)
        self.assert_near(rows[0]["wait_ns"], waited, 0.1)
        self.assertEqual(rows[0]["wait_ns"], sum(
            event["duration"] for event in self.dump().of("profiler.NativeLock")
            if event["fields"]["address"] == address))

    def test_every_kind_of_lock_answers_as_it_would(self):
        self.run_with("locks=1us", SUBJECT, "lock-kinds").finish()


class CustomAllocator(RunCase):
    def test_the_thread_that_turns_sampling_on_is_sampled_from_its_next_block(self):
        host = self.start()
        host("keep", 0, 2)
        host("configure", "heap=1KiB")
        host("keep", 2, 62)
        # 48 are expected, and 20 is ten standard deviations less.
        self.assertGreater(len(self.dump(host.pid).of("flightrec.Allocation")), 20)

    def test_status_says_what_cannot_be_seen_without_the_hooks(self):
        host = self.start("heap=on,locks=on")
        status = self.status(host.pid)
        self.assertIn("no allocation can be seen", status["heap"])
        self.assertIn("no lock can be seen", status["locks"])
        self.assertEqual([message.split(":")[0] for message in
                          self.dump().fields("flightrec.Problem", "message")], ["heap", "locks"])

    def test_a_full_table_is_thinned_without_bias_and_refills_when_emptied(self):
        def live():
            return collections.Counter({row["site"]: row["live_bytes"]
                                        for row in self.view("leaks")})

        host = self.start("heap=1KiB")
        host("churn-blocks")
        host("keep", 0, 40_000)
        self.assertIn("for want of room", self.status(host.pid)["heap"])
        # At least 1,500 samples stay, a fifth of them small: five standard deviations.
        self.assert_near(live()["keep_large"], 20_000 * 4 * KIB, 0.15)
        self.assert_near(live()["keep_small"], 20_000 * KIB, 0.3)
        host("let-go", 0, 40_000)
        self.assertLessEqual(set(live()), {"churn_for_good"})
        eventually(lambda: "for want of room" not in self.status(host.pid)["heap"])

    def test_the_live_heap_outlasts_shifts_and_being_switched_off_and_is_in_a_crash_dump(self):
        host = self.start("heap=1KiB")
        host("keep", 0, 1000)
        before = last_census(self.dump())
        self.assert_near(before["keep_large"], 500 * 4 * KIB, 0.05)
        host("configure", "heap=off")
        host("keep", 1000, 2000)
        for _ in range(3):
            self.rotate(host)
        self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
        self.assertEqual(last_census(self.crash_dump()), before)

    def test_a_block_that_is_freed_while_the_census_reads_it_is_left_out(self):
        host = self.start("heap=1KiB")
        host("keep", 0, 100)
        host("hook", "live.reading", "pause")
        host("configure", "chunk-age=1ms,flush=1ms")
        host("await", "live.reading")
        host("let-go", 0, 100)
        host("keep", 1001, 1002)
        host("release", "live.reading")
        self.assertLessEqual(set(self.dump().fields("flightrec.LiveBlock", "address")),
                             {1002 * 4096})


if __name__ == "__main__":
    unittest.main()
