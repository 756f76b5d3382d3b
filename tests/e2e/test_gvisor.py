"""Recording under gVisor, whose kernel differs from Linux in its vDSO, its limits and its /proc."""

import signal
import unittest

from agent.case import OLDER
from running import CPU, SUBJECT, Program, RunCase, functions, within
from support import RECCTL


class Sandboxed(RunCase):
    def sandboxed(self, *command, status=0):
        """It has no network, and writes to this test's directory."""
        return Program(self, ["runsc", f"--root={self.tmp}/runsc", "--network=none",
                              "--ignore-cgroups", "do", "--force-overlay=false",
                              *command]).finish(status)

    def record(self, settings, *command):
        return self.sandboxed(RECCTL, "run", "-s", f"dir={self.repo},{settings}", "--", *command)

    def test_a_program_ends_as_it_does_alone(self):
        self.assertEqual(self.record("", "/bin/echo", "hello"), "hello\n")

    def test_samples_have_whole_stacks(self):
        self.record("cpu=10ms,wall=10ms", SUBJECT, "shares", 1500)
        verdict = self.dump()
        self.assertTrue(within(within(verdict.of(CPU), "burn"), "main"))
        # Where it reads the clock, it is in the vDSO.
        self.assertTrue(within(within(verdict.of(CPU), "clock_gettime"), "main"))
        self.assertIn("linux-vdso.so.1", {sample["stack"][0].split("`")[0]
                                          for sample in within(verdict.of(CPU), "clock_gettime")})
        self.assertTrue(verdict.of("profiler.WallClockSample"))
        self.assertEqual(verdict.of("flightrec.UnsampledThread"), [])
        self.assertEqual(self.states(), ["stopped"])

    def test_the_resident_size_has_a_peak(self):
        self.record("stats=100ms", SUBJECT, "shares", 1500)
        sizes = [event["fields"] for event in self.dump().of("jdk.ResidentSetSize")]
        self.assertTrue(sizes)
        for each in sizes:
            self.assertTrue(0 < each["size"] <= each["peak"], each)

    def test_a_crash_leaves_the_events_and_its_stack(self):
        self.sandboxed("env", f"FLIGHTREC=dir={self.repo}", OLDER, "web", "requests=100", "crash",
                       status=128 + signal.SIGSEGV)
        verdict = self.crash_dump()
        self.assertEqual(verdict.counts["app.Request"], 100)
        self.assertEqual(functions(verdict.of("flightrec.Crash")[0])[0], "write_wildly")


if __name__ == "__main__":
    unittest.main()
