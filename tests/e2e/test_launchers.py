"""recctl run finds the service behind its launcher, and says where it cannot."""

import os
import shutil
import subprocess
import unittest

from running import CPU, SUBJECT, Program, RunCase, library, preloading, within
from support import NOBODY, RECCTL, as_root, eventually

WORK = ["shares", 100]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@preloading
class Launchers(RunCase):
    def services(self):
        return [name for name, in self.query("SELECT service FROM recordings ORDER BY 1")]

    def assert_followed(self, *launcher):
        self.afresh()
        program = self.run_with("cpu=1ms", *launcher, self.public(SUBJECT), *WORK,
                                recctl=self.public_build())
        program.finish()
        self.assertEqual(program.stderr(), "")
        eventually(lambda: "live" not in self.states())
        self.assertTrue(within(self.dump().of(CPU), "sixty"), launcher)
        self.assertEqual((set(self.states()), self.shadows()), ({"stopped"}, []))

    def test_a_service_that_its_launcher_forks_is_recorded(self):
        self.assert_followed("timeout", 100)
        self.assert_followed("setsid", "-f")
        self.assert_followed("sh", "-c", '"$0" "$@"; true')

    def test_a_service_whose_environment_is_cleared_is_recorded(self):
        self.assert_followed("env", "-i")
        self.assert_followed("timeout", 100, "env", "-i")

    @unittest.skipUnless(library("libjemalloc.so.2"), "needs jemalloc")
    def test_a_script_may_set_a_preload_of_its_own(self):
        self.assert_followed("sh", "-c", 'LD_PRELOAD=libjemalloc.so.2 "$0" "$@"; true')

    @as_root
    def test_a_service_that_is_started_as_another_user_is_recorded(self):
        self.assert_followed(shutil.which("runuser", path="/usr/sbin:/sbin"), "-u", "nobody", "--")
        self.assert_followed(*AS_NOBODY)
        self.assert_followed(*AS_NOBODY, "--reset-env")

    @as_root
    def test_a_program_that_is_not_recorded_inherits_none_of_roots_directories(self):
        found = self.run_with("", *AS_NOBODY, "env", "-u", "LD_PRELOAD", "ls", "/proc/self/fd",
                              recctl=self.public_build()).finish()
        self.assertEqual(found.split(), ["0", "1", "2", "3"])

    def test_a_helper_gets_the_environment_that_its_service_gives_it(self):
        script = "import subprocess; subprocess.run(['/usr/bin/env'], env={'A': 'b'})"
        self.assertEqual(self.run_with("", "python3", "-c", script).finish(), "A=b\n")

    def test_helpers_that_do_next_to_nothing_leave_no_files(self):
        self.run_with("", "sh", "-c", "for n in 1 2 3 4 5; do /bin/true | cat; done").finish()
        self.assertEqual((self.services(), self.shadows()), (["sh"], []))

    def test_the_command_itself_always_has_a_recording(self):
        self.run_with("", "false").finish(1)
        self.assertEqual((self.services(), self.states()), (["false"], ["stopped"]))

    def test_the_time_of_short_children_is_in_their_parents_profile(self):
        program = self.run_with("", SUBJECT, "short-children", 40, 30).expect("ready")
        self.await_recording(program.pid)
        program.finish()
        verdict = self.dump()
        self.assert_near(len(within(verdict.of(CPU), "serve_one")), 120, 0.1)
        self.assertEqual((verdict.lost, set(self.states()), self.shadows()), (0, {"stopped"}, []))

    def assert_says(self, pattern, program):
        program.finish()
        self.assertRegex(program.stderr(), f"^flightrec: {pattern}.*\n$")

    def test_it_is_said_that_sudo_drops_the_preload(self):
        shutil.copy(shutil.which("env"), self.tmp / "sudo")
        self.assert_says("true is not recorded: .*put recctl run after sudo",
                         self.run_with("", "./sudo", "-i", "/bin/true"))

    def test_it_is_said_that_a_static_service_is_not_recorded(self):
        subprocess.run([*os.environ["CC"].split(), "-static", "-xc", "-", "-o", self.tmp / "alone"],
                       input=b"int main(void) { return 0; }", check=True)
        self.assert_says("alone is not recorded: it is linked statically.*link it with",
                         self.run_with("", "timeout", 100, "./alone"))

    def test_a_service_under_its_launchers_seccomp_filter_runs_unrecorded(self):
        self.assert_says("sleep is not recorded: a seccomp filter",
                         self.run_with("", SUBJECT, "confine", "sleep", 0.2))

    def test_a_limit_that_forbids_recording_is_named_once(self):
        for limit, words in ("--nofile=8", "ulimit -n"), ("--as=20000000", "ulimit -v"):
            self.assert_says(f"sh is not recorded: .*{words}", self.run_with(
                "", "prlimit", limit, "sh", "-c", "/bin/true; /bin/true; :"))
        # Its standard error must be a pipe, since it may write no file.
        self.assertRegex(self.recctl("--fsize=0", RECCTL, "run", "-s", "dir=rec", "true",
                                     program="prlimit").stderr, "^flightrec: .*ulimit -f\n$")

    @as_root
    def test_a_limit_on_processes_is_named(self):
        self.tmp.chmod(0o777)
        self.assert_says("true is not recorded: .*ulimit -u", Program(self, [
            *AS_NOBODY, "prlimit", "--nproc=1", self.public_build(), "run", "-s", "dir=rec",
            "true"]))


if __name__ == "__main__":
    unittest.main()
