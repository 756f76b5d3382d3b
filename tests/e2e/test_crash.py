"""A fatal signal leaves a dump, and the process dies as it would have."""

import os
import pathlib
import resource
import signal
import struct
import subprocess
import unittest

from support import (BUILD, ENVIRONMENT, PATIENCE, Case, Verdict, eventually, unsanitized,
                     with_namespaces)

MIB = 1 << 20
RIGHT = "host handler: right context\n"

# ThreadSanitizer calls handlers from its own, and refuses a fault inside one.
plain_signals = unsanitized("it takes signals over", "thread")


def allow_core():
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))


def core_notes(path):
    """The first of each kind of note in a core file."""
    notes = {}
    with open(path, "rb") as file:
        header = file.read(64)
        file.seek(struct.unpack_from("Q", header, 32)[0])
        _, _, offset, _, _, size = struct.unpack("IIQQQQ", file.read(40))
        file.seek(offset)
        data = file.read(size)
    while data:
        name, size, kind = struct.unpack_from("III", data)
        start = 12 + -(-name // 4) * 4
        notes.setdefault(kind, data[start:start + size])
        data = data[start + -(-size // 4) * 4:]
    return notes


def chunk_durations(data):
    while data:
        size, duration = struct.unpack_from(">8xQ24xQ", data)
        yield duration
        data = data[size:]


class CrashCase(Case):
    def crash(self, host, how, status):
        self.assertEqual(host.end("crash", how), status, host.stderr())
        return self.check_dump()

    def check_dump(self, in_flight=False):
        verdict = self.crash_dump()
        self.assert_whole(verdict, in_flight)
        crash, = verdict.of("flightrec.Crash")
        return crash

    def busy(self, settings="", **options):
        """A host with events in stored chunks, in the open chunk and in the arena."""
        host = self.start(settings, **options)
        host("emit", 2, 1000, "mixed", 0)
        self.rotate(host)
        host("configure", "flush=1ms")
        host("here", 100)
        eventually(lambda: list(self.repo.glob("*/*.open")))
        host("configure", "flush=1h")
        host("here", 100)
        return host


@plain_signals
class Signals(CrashCase):
    def test_each_fatal_signal_leaves_a_dump_that_names_it(self):
        for how, number, function in [
            ("segv", signal.SIGSEGV, "host`write_wildly"),
            ("bus", signal.SIGBUS, "host`read_past_file"),
            ("fpe", signal.SIGFPE, "host`divide_by_zero"),
            ("ill", signal.SIGILL, "host`run_nonsense"),
            ("abort", signal.SIGABRT, "libc.so.6`abort"),
        ]:
            with self.subTest(how):
                self.afresh()
                host = self.busy()
                crash = self.crash(host, how, -number)
                self.assertEqual((crash["fields"]["signal"], crash["fields"]["signalName"]),
                                 (number, number.name))
                self.assertEqual((crash["tid"], crash["thread"]), (host.pid, "lane-3"))
                self.assertIn(function, crash["stack"][:4])
                self.assertIn("host`main", crash["stack"])
                self.assertIn(str(next(self.repo.glob("dumps/*"))), host.stderr())
                self.assertEqual(self.shadows(), [])

    def test_the_repository_and_its_index_tell_of_the_crash(self):
        host = self.busy()
        crash = self.crash(host, "segv", -signal.SIGSEGV)
        self.assertEqual((crash["fields"]["address"], crash["stack"][0]),
                         (0x1230, "host`write_wildly"))
        self.assertEqual(self.states(), ["crashed"])
        (path, reason, time), = self.query("SELECT path, reason, time_ns FROM dumps")
        self.assertEqual((reason, time), ("crash", crash["start"]))
        self.assertEqual(self.dump().counts, Verdict(self.repo / path).counts)
        self.assertIn("SIGSEGV", self.recctl("summary", self.repo).stdout)

    def test_threads_that_are_emitting_lose_nothing_to_the_crash(self):
        host = self.start("memory=128MiB,flush=2ms,chunk-age=5ms")
        host("begin", 3, -1, "mixed", 500)
        eventually(lambda: len(self.chunks()) > 3)
        self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
        self.check_dump(in_flight=True)

    @unsanitized("too slow for that many events")
    def test_the_dump_holds_the_newest_64_mib_at_most(self):
        host = self.start("memory=256MiB,chunk-size=4MiB")
        host("emit", 1, 4_500_000, "plain", 0)
        self.rotate(host)
        host.end("crash", "segv")
        size = next(self.repo.glob("dumps/*")).stat().st_size
        self.assertTrue(58 * MIB < size <= 64 * MIB, size)
        (first, last), = self.crash_dump().runs[1]
        self.assertGreater(first, 0)
        self.assertEqual(last, 4_500_000)

    def test_a_signal_from_another_process_is_a_crash_too(self):
        host = self.busy()
        os.kill(host.pid, signal.SIGABRT)
        self.assertEqual(host.wait(), -signal.SIGABRT)
        self.assertEqual(self.check_dump()["fields"]["signalName"], "SIGABRT")

    def test_a_stack_overflow_names_its_thread(self):
        for how, thread in ("overflow", "lane-3"), ("thread-overflow", "lane-4"):
            with self.subTest(how):
                self.afresh()
                crash = self.crash(self.busy(), how, -signal.SIGSEGV)
                self.assertEqual((crash["thread"], crash["truncated"]), (thread, True))
                self.assertEqual(crash["stack"], ["host`overflow_stack"] * 256
                                 + ["[unknown]`[truncated: too deep]"])

    @unsanitized("its frames are larger")
    def test_the_hosts_small_signal_stack_is_enough(self):
        self.crash(self.busy(), "small-stack", -signal.SIGSEGV)

    @unsanitized("it has its own malloc")
    def test_an_abort_inside_malloc_is_dumped(self):
        crash = self.crash(self.busy(), "heap", -signal.SIGABRT)
        self.assertIn("host`corrupt_heap", crash["stack"])

    @unsanitized("it needs its address space")
    def test_a_host_without_memory_or_descriptors_still_gets_its_dump(self):
        self.crash(self.busy(), "exhausted", -signal.SIGSEGV)

    def test_a_thread_with_a_pending_cancellation_still_ends_the_process(self):
        self.crash(self.busy(), "cancelled", -signal.SIGSEGV)

    def test_our_handler_works_after_the_host_saved_and_restored_it_with_signal(self):
        crash = self.crash(self.busy(), "restored", -signal.SIGSEGV)
        self.assertEqual((crash["fields"]["signalName"], crash["stack"][0]),
                         ("SIGSEGV", "host`write_wildly"))

    def test_a_crash_with_the_disk_off_is_dumped(self):
        host = self.start("disk=off,chunk-size=8KiB")
        host("emit", 2, 3000, "mixed", 0)
        self.rotate(host)
        host("here", 10)
        self.assertFalse(self.repo.exists())
        self.crash(host, "segv", -signal.SIGSEGV)
        self.assertEqual((self.states(), self.shadows()), (["crashed"], []))

    @unsanitized("it turns core files off")
    def test_the_core_file_shows_the_fault_itself(self):
        if pathlib.Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core" \
                or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
            self.skipTest("core files go elsewhere")
        seen = []
        for recording in (False, True):
            host = self.launch(prefix=["setarch", "-R"], preexec_fn=allow_core)
            if recording:
                host("start", f"dir={self.repo},memory=1MiB")
            self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
            core, = self.tmp.glob("core*")
            notes = core_notes(core)
            counter = 112 + 8 * (16 if os.uname().machine == "x86_64" else 32)
            seen.append((notes[0x53494749][:24], notes[1][counter:counter + 8]))
            core.unlink()
        self.assertEqual(seen[0], seen[1], "the signal's details and the program counter")
        self.assertEqual(len(self.crash_dump().of("flightrec.Crash")), 1)

    @with_namespaces("--pid", "--fork")
    def test_pid_1_ends_as_it_would_have_when_it_aborts(self):
        statuses = []
        for recording in (False, True):
            host = self.launch(prefix=["unshare", "--pid", "--fork", "--kill-child"])
            if recording:
                host("start", f"dir={self.repo}")
                host("here", 10)
            statuses.append(host.end("crash", "abort"))
        self.assertNotEqual(statuses[0], 0)
        self.assertEqual(statuses[0], statuses[1])
        self.assertEqual(self.check_dump()["fields"]["signalName"], "SIGABRT")


@plain_signals
class Trouble(CrashCase):
    def test_of_two_threads_that_fault_at_once_one_writes(self):
        for _ in range(3):
            self.afresh()
            self.crash(self.busy(), "together", -signal.SIGSEGV)

    def test_a_fault_in_the_dump_code_keeps_what_was_written(self):
        host = self.busy()
        host("hook", "dump.copying", "fault", 2)
        self.assertEqual(host.end("crash", "abort"), -signal.SIGABRT)
        verdict = self.crash_dump()
        self.assertEqual(verdict.fields("flightrec.Crash", "signalName"), ["SIGABRT"])
        self.assertNotIn(1, verdict.runs)
        self.recctl("recover", self.repo)
        self.check_dump()

    def test_a_stalled_dump_is_ended_by_the_deadline_and_finished_by_recovery(self):
        host = self.busy()
        host("hook", "crash.deadline", "value", 200_000_000)
        host("hook", "crash.salvaging", "pause")
        self.assertEqual(host.end("crash", "bus"), -signal.SIGBUS)
        self.assertEqual(list(self.repo.glob("dumps/*")), [])
        self.assertEqual(self.states(), ["crashed"])
        self.assertEqual(self.check_dump()["fields"]["signalName"], "SIGBUS")

    def test_a_drain_that_is_stuck_does_not_hold_the_dump_up(self):
        host = self.busy()
        host("hook", "spool.written", "pause")
        host("configure", "flush=1ms")
        host("here", 10)
        host("await", "spool.written")
        self.crash(host, "segv", -signal.SIGSEGV)

    def test_a_crash_of_the_recorder_thread_itself_is_dumped(self):
        host = self.busy()
        host("hook", "spool.written", "fault")
        host("here", 10)
        host.send("configure", "flush=1ms")
        self.assertLess(host.wait(), 0)
        self.assertEqual(self.check_dump()["thread"], "frec-recorder")

    def test_a_process_that_is_still_dying_reads_whole(self):
        for hook in "crash.salvaging", "crash.tail-saved", "crash.dumped":
            with self.subTest(hook):
                self.afresh()
                host = self.busy()
                host("hook", "crash.deadline", "value", PATIENCE * 10**9)
                host("hook", hook, "pause")
                host("crash", "elsewhere")
                host("await", hook)
                verdict = self.dump()
                self.assert_whole(verdict)
                if hook == "crash.dumped":
                    self.assertEqual(verdict.fields("flightrec.Crash", "signalName"), ["SIGSEGV"])

    def test_exit_on_another_thread_does_not_hide_the_crash(self):
        host = self.busy()
        host("hook", "crash.deadline", "value", 10**9)
        host("hook", "crash.halts-nobody", "value", 1)
        host("hook", "crash.tail-saved", "pause")
        host("crash", "elsewhere")
        host("await", "crash.tail-saved")
        self.assertEqual(host.end("exit", 0), -signal.SIGSEGV)


@plain_signals
class HostHandlers(CrashCase):
    def with_handler(self, manner, number=signal.SIGSEGV):
        host = self.launch()
        host("handler", int(number), manner)
        host("start", f"dir={self.repo},flush=5ms")
        host("here", 100)
        return host

    def test_the_earlier_handler_is_called_and_decides_how_the_process_ends(self):
        for manner, status in [("default", -signal.SIGSEGV), ("raise", -signal.SIGSEGV),
                               ("one-shot", -signal.SIGSEGV), ("abort", -signal.SIGABRT),
                               ("one-shot-raise", -signal.SIGSEGV), ("exit", 43)]:
            with self.subTest(manner):
                self.afresh()
                host = self.with_handler(manner)
                crash = self.crash(host, "segv", status)
                self.assertEqual((crash["stack"][0], crash["fields"]["address"]),
                                 ("host`write_wildly", 0x1230))
                self.assertEqual(host.process.stdout.read(),
                                 b"buffered until exit" if manner == "exit" else b"")
                self.assertEqual(host.stderr().count("host handler"), 1)
                self.assertIn(RIGHT, host.stderr())

    def test_a_handler_that_returns_into_abort_does_not_prevent_the_dump(self):
        host = self.with_handler("return", signal.SIGABRT)
        os.kill(host.pid, signal.SIGABRT)
        eventually(host.stderr)
        host("here", 10)
        self.assertEqual(list(self.repo.glob("dumps/*")), [])
        self.crash(host, "abort", -signal.SIGABRT)
        self.assertEqual(host.stderr().count(RIGHT), 2)

    def test_a_handler_that_ends_the_process_leaves_the_dump_to_recovery(self):
        self.assertEqual(self.with_handler("_exit").end("crash", "segv"), 42)
        self.assertEqual(self.states(), ["crashed"])
        self.assertEqual(self.check_dump()["stack"][0], "host`write_wildly")

    def test_a_later_handler_may_recover_or_pass_the_fault_on(self):
        host = self.start()
        host("handler", int(signal.SIGSEGV), "chain")
        host("touch-guarded")
        host("here", 10)
        self.crash(host, "segv", -signal.SIGSEGV)
        self.assertEqual(host.stderr().count(RIGHT), 2)

    def crash_record_state(self):
        with open(self.shadows()[0] / "arena", "rb") as arena:
            data = arena.read(64 << 10)
        # The record follows its word, and starts with the signal and SEGV_ACCERR.
        return data[data.index(struct.pack("ii", signal.SIGSEGV, 2), 4096) - 8] % 4

    def test_a_recovered_fault_leaves_no_false_crash(self):
        for manner in ("mend", "mend-once", "jump"):
            with self.subTest(manner):
                self.afresh()
                host = self.with_handler(manner)
                host("touch-guarded")
                host("here", 100)
                eventually(lambda: self.crash_record_state() == 0, "the record's retraction")
                self.assertEqual(host.stderr(), RIGHT)
                host.kill()
                self.assertEqual(self.states(), ["unclean"])
                self.assertEqual(list(self.repo.glob("dumps/*")), [])
                self.assert_whole(self.dump())

    def test_exit_after_a_plain_longjmp_is_not_a_crash(self):
        host = self.with_handler("jump")
        host("touch-guarded", "keep-blocked")
        self.assertEqual(host.end("exit", 0), 0)
        self.assertEqual((self.states(), list(self.repo.glob("dumps/*"))), (["stopped"], []))

    def test_stopping_gives_the_handlers_back(self):
        host = self.with_handler("default")
        self.assertEqual(host("disposition", int(signal.SIGSEGV)), "other")
        host("stop")
        self.assertEqual([host("disposition", int(number))
                          for number in (signal.SIGSEGV, signal.SIGABRT)], ["host", "default"])
        host.send("crash", "segv")
        self.assertEqual(host.process.wait(PATIENCE), -signal.SIGSEGV)
        self.assertEqual(list(self.repo.glob("dumps/*")), [])


@plain_signals
class RareConditions(Case):
    def play(self, scene, status, **environment):
        result = subprocess.run(
            [BUILD / "tests/e2e/crash/scenes", scene, f"dir={self.repo},memory=1MiB"], cwd=self.tmp,
            env={**ENVIRONMENT, **environment}, capture_output=True, timeout=PATIENCE)
        self.assertEqual(result.returncode, status, result.stderr)

    def the_crash(self):
        crash, = self.crash_dump().of("flightrec.Crash")
        return crash

    def test_no_other_signal_gets_in_when_a_later_handler_passes_the_fault_on(self):
        for scene in "interrupted", "closed-pipe":
            with self.subTest(scene):
                self.afresh()
                self.play(scene, -signal.SIGABRT)
                self.assertEqual(self.the_crash()["fields"]["signalName"], "SIGABRT")

    def test_the_first_fault_is_dumped_if_the_hosts_handler_leaves_its_signal_unblocked(self):
        for ending, status in ("exit", 43), ("abort", -signal.SIGABRT), ("raise", -signal.SIGSEGV):
            with self.subTest(ending):
                self.afresh()
                self.play(f"nodefer-{ending}", status)
                crash = self.the_crash()
                self.assertEqual((crash["stack"][0], crash["fields"]["address"]),
                                 ("scenes`write_wildly", 0x1230))

    def test_exit_in_another_handler_after_a_jump_is_not_a_crash(self):
        self.play("nodefer-jump", 43)
        self.assertEqual((self.states(), list(self.repo.glob("dumps/*"))), (["stopped"], []))

    def test_a_crash_is_recorded_if_the_process_ends_while_a_second_fault_is_being_noted(self):
        for scene in "overtaking", "followed":
            with self.subTest(scene):
                self.afresh()
                self.play(scene, 42)
                self.assertEqual(self.states(), ["crashed"])
                self.assertIn("scenes`main", self.the_crash()["stack"])

    def test_a_signal_that_only_sigsuspend_let_in_still_ends_the_process(self):
        self.play("suspended", -signal.SIGABRT)
        self.assertEqual(self.the_crash()["fields"]["signalName"], "SIGABRT")

    @unsanitized("it sets signal stacks of its own")
    def test_the_signal_stack_grows_with_the_kernels_signal_frames(self):
        self.play("large-frames", -signal.SIGSEGV)
        self.assertEqual(list(self.repo.glob("dumps/*")), [], "the usual stack is too small")
        self.afresh()
        self.play("large-frames", -signal.SIGSEGV, LARGE_FRAMES="1")
        crash = self.the_crash()
        self.assertEqual((crash["thread"], crash["stack"][0]), ("worker", "scenes`overflow_stack"))

    def test_the_dump_holds_the_fewest_chunks_that_cover_30_seconds(self):
        self.play("history", -signal.SIGSEGV)
        seconds = self.crash_dump().fields("test.Second", "number")
        self.assertEqual(seconds, list(range(seconds[0], 40)))
        first, *rest = chunk_durations(next(self.repo.glob("dumps/*")).read_bytes())
        self.assertLess(sum(rest), 30 * 10**9)
        self.assertGreaterEqual(first + sum(rest), 30 * 10**9)


if __name__ == "__main__":
    unittest.main()
