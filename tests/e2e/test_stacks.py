"""Whole and named stacks in recordings, as the JDK reads them."""

import json
import pathlib
import signal
import subprocess
import unittest

from support import BUILD, ENVIRONMENT, PATIENCE, QUICK_JVM, Case, unsanitized


class StackCase(Case):
    def run_program(self, *command, status=0, **environment):
        """Gives what it printed, and removes its perf map after the test."""
        with subprocess.Popen(command, cwd=self.tmp, env={**ENVIRONMENT, **environment}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            self.addCleanup(pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
            try:
                output, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        self.assertEqual(process.returncode, status, errors)
        return output


class GeneratedCode(StackCase):
    def generate(self, *steps, status=0):
        self.run_program(BUILD / "tests/e2e/stacks/generator",
                         f"dir={self.repo},memory=1MiB,flush=1h", *steps, status=status)

    def callers(self, verdict):
        stacks = [event["stack"] for event in verdict.of("test.Called")]
        for stack in stacks:
            self.assertEqual((stack[0], stack[2]), ("generator`emit", "generator`main"))
        return [stack[1] for stack in stacks]

    def test_a_stack_follows_the_names_that_its_code_is_given(self):
        self.generate("emit", "flush", "first one", "emit", "flush", "second", "emit", "flush",
                      "first one", "emit")
        unnamed, *named = self.callers(self.dump())
        self.assertRegex(unnamed, r"^\[unknown\]`0x[0-9a-f]+$")
        self.assertEqual(named, [f"[generated]`{name}"
                                 for name in ("first one", "second", "first one")])

    @unsanitized("a JVM's start is not worth repeating")
    def test_its_frame_type_is_jit_compiled(self):
        self.generate("handler", "emit")
        self.dump()
        printed = self.run_program("jfr", *(f"-J{flag}" for flag in QUICK_JVM), "print", "--json",
                                   "--events", "test.Called", self.last_dump)
        frames = json.loads(printed)["recording"]["events"][0]["values"]["stackTrace"]["frames"]
        self.assertEqual([frame["type"] for frame in frames[:3]], ["C++", "JIT compiled", "C++"])

    def test_salvage_names_it_after_the_process_is_gone(self):
        self.generate("flush", "handler", "emit", "kill", status=-signal.SIGKILL)
        self.assertEqual(self.callers(self.dump()), ["[generated]`handler"])

    @unsanitized("it takes signals over", "thread")
    def test_a_crash_dump_names_it(self):
        self.generate("handler", "crash", status=-signal.SIGABRT)
        crash, = self.crash_dump().of("flightrec.Crash")
        self.assertIn("[generated]`handler", crash["stack"])


if __name__ == "__main__":
    unittest.main()
