"""CPU and wall-clock sampling: what it finds, and that the host does not notice."""

import collections
import os
import pathlib
import re
import resource
import shutil
import signal
import sys
import unittest

from running import (CPU, PLUGIN, SUBJECT, THROWER, WALL, Program, RunCase, functions, preloading,
                     within)
from support import BUILD, Verdict, as_root, eventually, unsanitized

MS = 1_000_000


def periods(verdict, name):
    return [int(event["fields"]["value"]) for event in verdict.of("jdk.ActiveSetting")
            if event["fields"]["name"] == name]


@preloading
class Accuracy(RunCase):
    def check_shares(self, period):
        verdict = self.play(f"cpu={period}ms", "shares", 3000)
        samples = verdict.of(CPU)
        for name, share in ("sixty", 60), ("thirty", 30), ("ten", 10):
            self.assertAlmostEqual(100 * len(within(samples, name)) / len(samples), share, delta=2)
        self.assert_near(len(samples) * period * MS, int(self.output), 0.03)
        self.assertEqual({event["fields"]["state"] for event in samples}, {"STATE_DEFAULT"})
        self.assertEqual(set(periods(verdict, "interval")), {period * MS})
        self.assertEqual(sum(row["self_ns"] for row in self.view("hot")),
                         len(samples) * period * MS)

    def test_shares_and_total_are_right_at_10_ms(self):
        self.check_shares(10)

    def test_shares_and_total_are_right_at_1_ms_whatever_the_kernels_tick(self):
        self.check_shares(1)

    def account_for(self, *scene):
        program = self.run_with("cpu=1ms", SUBJECT, "teams", *scene).expect("ready")
        self.await_recording(program.pid)
        program.proceed().expect("done")
        verdict = self.dump()
        self.assertRegex(self.status(program.pid)["cpu"],
                         r"\d+ from \d+ signals; \d+% .* unsampled")
        return len(within(verdict.of(CPU), "work")) * MS, \
            sum(verdict.fields("flightrec.Sampling", "unsampled"))

    def test_equal_work_weighs_the_same_on_one_thread_and_on_32(self):
        for scene in (1, 1, 960), (1, 32, 30):
            self.afresh()
            sampled, unsampled = self.account_for(*scene)
            # Each thread's time after its last tick is unsampled.
            self.assertGreater(sampled, 0.6 * 960 * MS)
            self.assert_near(sampled + unsampled, 960 * MS, 0.1)

    def test_threads_that_live_2_ms_are_sampled_and_the_rest_is_reported(self):
        sampled, unsampled = self.account_for(240, 2, 2)
        self.assertGreater(sampled, 0)
        self.assert_near(sampled + unsampled, 960 * MS, 0.25)


@preloading
class Wall(RunCase):
    def test_sleepers_are_credited_without_being_woken_and_the_period_stretches(self):
        count = int(os.environ.get("SLEEPERS", 1000))
        program = self.run_with("cpu=off", SUBJECT, "sleepers", count).expect("asleep")
        self.await_recording(program.pid)

        def switches():
            texts = [path.read_text()
                     for path in pathlib.Path(f"/proc/{program.pid}/task").glob("*/status")]
            return sum(int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", text)[1])
                       for text in texts if text.startswith("Name:\tsleeper"))

        before = switches()
        self.recctl("set", program.pid, "wall=1ms")
        self.assertIn("stretched", self.status(program.pid)["wall"])
        self.assertIn("EINTR", self.status(program.pid)["wall"])
        eventually(lambda: self.value(f'SELECT count(*) FROM "{WALL}"') > 4 * count)
        self.assertLess(switches() - before, 1.5 * count)
        verdict = self.dump()
        by_thread = collections.defaultdict(list)
        for event in within(verdict.of(WALL), "sleep_in_read"):
            self.assertEqual(event["fields"], {"state": "STATE_SLEEPING", "samples": 1,
                                               "timeSpan": (count + 1) * MS})
            by_thread[event["tid"]].append(event["start"])
        self.assertEqual(len(by_thread), count)
        for times in by_thread.values():
            self.assertAlmostEqual((max(times) - min(times)) / ((count + 1) * MS), len(times) - 1,
                                   delta=0.9)

    def test_samples_say_running_or_sleeping_and_follow_a_thread_that_moves(self):
        program = self.run_with("cpu=off,wall=5ms", SUBJECT, "beds").expect("ready")
        self.await_recording(program.pid)
        eventually(lambda: self.value(f'SELECT count(*) FROM "{WALL}"') > 3 * 300)
        program.finish()
        samples = self.dump().of(WALL)
        mover, halves = within(samples, "move_when_woken"), within(samples, "half_asleep")
        self.assertGreater(len(within(mover, "second_bed")), 0.9 * len(mover))
        self.assert_near(len(halves), len(mover), 0.1)
        asleep = [event for event in halves if event["fields"]["state"] == "STATE_SLEEPING"]
        self.assertEqual(within(asleep, "nap"), asleep)
        self.assertTrue(0.25 < len(asleep) / len(halves) < 0.75, (len(asleep), len(halves)))


@preloading
class Unnoticed(RunCase):
    def test_cpu_sampling_never_interrupts_a_wait(self):
        self.assertTrue(within(self.play("cpu=1ms", "waits", 200).of(CPU), "waits"))

    def test_the_fork_of_a_large_process_completes(self):
        self.assertTrue(self.play("cpu=1ms,wall=1ms", "big-fork", 2048).of(CPU))

    def test_a_pending_sample_does_not_outlive_an_exec(self):
        self.run_with("cpu=1ms", SUBJECT, "execs", 10).finish()

    def test_errno_is_as_the_host_left_it(self):
        verdict = self.play("cpu=1ms,wall=1ms,heap=64KiB,locks=1us", "errno", 300)
        for name in CPU, WALL, "flightrec.Allocation", "profiler.NativeLock":
            self.assertTrue(within(verdict.of(name), "keeps_errno"), name)

    def test_full_stacks_and_small_signal_stacks_are_sampled(self):
        samples = self.play("cpu=1ms,wall=5ms", "small-stacks").of(CPU)
        for name in "on_full_stack", "on_fiber", "with_own_signal_stack":
            self.assertTrue(within(samples, name), name)

    def test_a_host_that_uses_the_signal_gets_its_own_deliveries_and_no_others(self):
        self.assertGreater(len(within(self.play("cpu=1ms", "own-signal").of(CPU), "burn")), 100)

    def test_the_signal_can_be_another(self):
        self.assertTrue(self.play("cpu=1ms,signal=sigrtmin+3", "own-signal").of(CPU))

    def test_resetting_every_signal_is_harmless_and_a_foreign_one_still_kills(self):
        self.assertGreater(len(self.play("cpu=1ms", "default-signals").of(CPU)), 100)
        self.run_with("cpu=1ms,signal=PROF", SUBJECT, "default-signals", 5).finish(-signal.SIGPROF)

    def test_waiting_for_every_signal_gives_none_of_ours(self):
        self.run_with("cpu=1ms", SUBJECT, "wait-for-all").finish()

    def test_a_thread_that_blocks_every_signal_is_sampled(self):
        program = self.run_with("cpu=1ms", SUBJECT, "blocked").expect("ready")
        eventually(lambda: within(self.dump(program.pid).of(CPU), "work_blocked"))

    def test_a_thread_that_blocks_the_signal_past_the_hooks_is_listed(self):
        program = self.run_with("cpu=1ms", SUBJECT, "blocked", 1).expect("ready")
        self.await_recording(program.pid)
        line = eventually(lambda: self.status(program.pid).get("unsampled"))
        program.finish()
        event, = self.dump().of("flightrec.UnsampledThread")
        self.assertEqual(event["thread"], "deaf")
        self.assertEqual(line, f"1 thread (it blocks the signal): {event['tid']}")

    @as_root
    def test_a_low_limit_on_pending_signals_leaves_the_host_its_timers(self):
        user = 100_000 + os.getpid()  # The limit is on all of a user's processes.
        os.chown(self.tmp, user, user)
        program = self.run_with(
            "cpu=1ms", self.public(SUBJECT), "sleepers", 500, recctl=self.public_build(), user=user,
            group=user, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_SIGPENDING, (50, 50)))
        self.await_recording(program.expect("asleep").pid)
        eventually(lambda: self.value('SELECT count(*) FROM "flightrec.UnsampledThread"') >= 476)
        self.assertIn("476 threads (no timer", self.status(program.pid)["unsampled"])
        program.finish()
        problem, = self.dump().fields("flightrec.Problem", "message")
        self.assertIn("ulimit -i", problem)

    def test_loading_unloading_allocating_throwing_forking_and_threads_all_at_once(self):
        (self.tmp / "plugins").mkdir()
        plugins = [f"libplugin{number}.so" for number in range(24)]
        for name in plugins:
            shutil.copy(PLUGIN, self.tmp / "plugins" / name)
        self.run_with("cpu=1ms,wall=1ms,heap=on,locks=on,children=fork", self.public(THROWER),
                      "stress", os.environ.get("STRESS", 3), *plugins).finish()
        self.assertEqual(set(self.states()), {"stopped"})
        self.assertRegex(self.recctl("export", "folded", self.repo).stdout, "throw_and_catch")


class Linked(RunCase):
    """Without the preload library."""

    def sampled_threads(self, source=None):
        return {name for name, in self.query(f'SELECT DISTINCT event_thread FROM "{CPU}"', source)}

    def test_threads_are_found_whether_they_began_before_or_after(self):
        host = self.launch()
        host("worker", "before")
        host("start", f"dir={self.repo},cpu=1ms")
        host("worker", "after")
        host("worker", "deaf", "blocked")
        eventually(lambda: {"before", "after"} <= self.sampled_threads())
        eventually(lambda: ["deaf"] in self.query(
            'SELECT event_thread FROM "flightrec.UnsampledThread"'))
        self.assertFalse({name for name in self.sampled_threads() if "frec" in name})
        self.assertTrue(within(self.dump().of(CPU), "work_here"))

    def test_recctl_set_switches_both_and_each_sample_follows_its_period(self):
        host = self.start()
        host("work", 50)
        self.assertFalse(self.dump().of(CPU))
        for settings in "cpu=1ms,wall=2ms", "cpu=5ms,wall=off":
            self.recctl("set", host.pid, settings)
            host("work", 300)
        self.recctl("set", host.pid, "cpu=off")
        verdict = self.dump()
        self.assertEqual(periods(verdict, "interval"), [MS, 5 * MS])
        self.assertTrue(verdict.of(WALL))
        period = weight = 0
        for event in verdict.events:
            if event["fields"].get("name") == "interval":
                period = int(event["fields"]["value"])
            weight += period * (event["type"] == CPU)
        self.assertEqual(sum(row["self_ns"] for row in self.view("hot")), weight)
        # What a thread has used since its last tick is unsampled when the period changes.
        self.assert_near(weight + sum(verdict.fields("flightrec.Sampling", "unsampled")),
                         600 * MS, 0.15)
        self.assertGreater(weight, 300 * MS)
        host("work", 50)
        self.assertEqual(self.dump().counts[CPU], verdict.counts[CPU])
        if host.proc("timers").exists():
            self.assertEqual(host.proc("timers").read_text(), "")

    def test_starting_and_stopping_in_a_loop_never_kills_the_host(self):
        host = self.launch()
        host("worker", "busy")
        for _ in range(10):
            host("start", f"dir={self.repo},cpu=1ms,wall=1ms,memory=1MiB")
            host("configure", "cpu=off,wall=off")
            host("configure", "cpu=1ms,wall=1ms")
            host("work", 10)
            host("stop")
        host("work", 20)
        self.assertIn("busy", self.sampled_threads())

    def test_a_thread_that_ends_while_its_timer_is_being_made_is_no_error(self):
        host = self.start("cpu=1ms")
        host("hook", "timer.creating", "pause")
        host("idler", "start")
        host("await", "timer.creating")
        host("idler", "end")
        host("release", "timer.creating")
        host("worker", "later")
        eventually(lambda: "later" in self.sampled_threads())
        self.assertNotIn("no timer", self.status(host.pid).get("unsampled", ""))
        self.assertEqual(self.dump().of("flightrec.Problem"), [])

    @unsanitized("it holds signals back from a thread that sleeps in syscall()", "thread")
    def test_two_signals_in_a_row_do_not_tie_a_thread_to_the_sleep_that_they_ended(self):
        host = self.start()
        stat = host.proc(f"task/{host('mover')}/stat")
        eventually(lambda: ") S " in stat.read_text())
        host("configure", "wall=20ms")
        eventually(lambda: self.value(
            f"SELECT count(*) FROM \"{WALL}\" WHERE event_thread = 'mover'") > 10)
        samples = within(self.dump().of(WALL), "move_when_woken")
        last = max(samples, key=lambda event: event["start"])
        self.assertIn("second_bed", functions(last))

    def test_samples_that_were_never_flushed_outlive_a_kill(self):
        host = self.start("cpu=1ms,flush=1h")
        host("hook", "recorder.woken", "pause")
        host("work", 200)
        host.kill()
        verdict = self.dump()
        self.assertGreater(len(within(verdict.of(CPU), "work_here")), 100)
        self.assertEqual(set(periods(verdict, "interval")), {MS})

    @unsanitized("a sanitizer cannot be loaded late")
    def test_a_library_that_is_loaded_late_samples_a_host_in_malloc_and_its_children(self):
        Program(self, [sys.executable, "-c", f"""if True:
            import ctypes, os, signal, time
            frec = ctypes.CDLL({str(BUILD / ".libs/libflightrec.so")!r})
            assert frec.frec_start({b"cpu=1ms,dir=" + bytes(self.repo)!r}) == 0
            child = os.fork()
            if not child:
                signal.signal(signal.SIGPROF, signal.SIG_DFL)
            while time.process_time() < 0.5:
                [bytes(1000) for _ in range(1000)]
            if child:
                assert os.wait()[1] == 0"""]).finish()
        self.assertEqual(self.value(f'SELECT count(DISTINCT event_pid) FROM "{CPU}"'), 2)
        names = {name for event in Verdict(*self.chunks()).of(CPU) for name in functions(event)}
        self.assertTrue({"calloc", "malloc", "free", "cfree", "__libc_calloc"} & names)


if __name__ == "__main__":
    unittest.main()
