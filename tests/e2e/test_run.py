"""recctl run and the preload library: which processes record, and that they stay themselves."""

import os
import re
import signal
import subprocess
import unittest

from running import CPU, PLUGIN, PRELOAD, SUBJECT, Program, RunCase, preloading, within
from support import RECCTL, SOURCE, as_nobody, as_root, eventually, with_namespaces

PAUSED = [SUBJECT, "sleepers", 1]


@preloading
class Run(RunCase):
    def test_pid_arguments_and_exit_status_are_the_programs_own(self):
        program = self.run_with("", "sh", "-c", 'echo $$ "$1"; exit 42', "sh", "-s --help é")
        self.assertEqual(program.finish(42), f"{program.pid} -s --help é\n")
        self.assertEqual(program.stderr(), "")

    def test_options_end_at_the_command_even_without_two_dashes(self):
        self.assertEqual(self.recctl("run", "-s", "dir=rec", "echo", "-s", "x").stdout, "-s x\n")

    def test_signals_are_the_programs_own(self):
        program = self.run_with("", *PAUSED).expect("asleep")
        self.await_recording(program.pid)
        self.assertIn("cpu=10ms,wall=off", self.status(program.pid)["settings"])
        program.process.terminate()
        self.assertEqual(program.process.wait(), -signal.SIGTERM)

    def test_a_program_that_ends_at_once_is_sampled(self):
        self.assertTrue(within(self.play("cpu=1ms", "shares", 30).of(CPU), "sixty"))

    def test_a_plugin_may_wait_for_a_cxx_thread_while_it_is_being_loaded(self):
        self.run_with("heap=1KiB", SUBJECT, "plugin", PLUGIN).finish()

    def test_a_crash_at_once_leaves_a_dump(self):
        self.run_with("", SUBJECT, "crash", 8).finish(-signal.SIGSEGV)
        crash, = self.crash_dump().of("flightrec.Crash")
        self.assertEqual(crash["stack"][0], "subject`crash")

    def test_a_descendant_needs_neither_the_config_file_nor_the_first_directory(self):
        (self.tmp / "etc").mkdir()
        (self.tmp / "etc/app.conf").write_text(
            'dir = ../rec\nchildren = all\nservice = "a, #1"\nmax-age = 1h  # for now')
        script = f"rm etc/app.conf; cd /; {SUBJECT} shares 300; true"
        self.recctl("run", "-s", "config=etc/app.conf # ours", "-s", "cpu=1ms", "sh", "-c", script)
        self.assertTrue(within(self.dump().of(CPU), "sixty"))
        self.assertEqual(self.query("SELECT DISTINCT service FROM recordings"), [["a, #1"]])

    def test_each_option_ends_its_own_comment(self):
        said = self.recctl("run", "-s", "dir=/dev/null/a # note", "-s", "dir=rec max-age=2h",
                           "printenv", "FLIGHTREC").stdout
        self.assertRegex(said, f',max-age=2h,dir="?{self.repo}"?$')

    def test_mistakes_are_named(self):
        for arguments, status, words in [
                (["-s", "cpus=1ms", "true"], 2, "the nearest is 'cpu'"),
                (["-s", "cpu=100", "true"], 2, "unit"), (["-s", "signal=KILL", "true"], 2, "RTMIN"),
                (["-s", "locks=0", "true"], 2, "off turns it off"), ([], 2, "needs"),
                (["no-such-program"], 127, "No such file"), ([self.tmp], 126, "Permission")]:
            self.assertIn(words, self.recctl("run", *arguments, status=status).stderr)

    def test_a_static_program_gets_a_message_and_is_not_run(self):
        subprocess.run([*os.environ["CC"].split(), "-static", "-xc", "-", "-o", self.tmp / "alone"],
                       input=b"int main(void) { return 9; }", check=True)
        script = self.tmp / "script"
        script.write_text(f"#! {self.tmp}/alone -x\n")
        script.chmod(0o755)
        for program in "./alone", script:
            self.assertIn("linked statically", self.recctl("run", program, status=1).stderr)

    @as_root
    def test_a_set_uid_program_gets_a_message(self):
        if os.statvfs(self.tmp).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in \
                open("/proc/self/status").read():
            self.skipTest("set-uid has no effect here")
        os.chmod(self.public(SUBJECT), 0o4755)
        self.assertIn("set-uid", self.recctl("run", "./subject", program=self.public_build(),
                                             status=1, **as_nobody).stderr)

    def test_it_works_from_a_path_with_a_space(self):
        self.assertTrue(self.play("", "shares", 100, recctl=self.public_build("a b")).of(CPU))

    def test_a_plain_ld_preload_line_works(self):
        unit = {"LD_PRELOAD": str(PRELOAD), "STATE_DIRECTORY": str(self.tmp),
                "FLIGHTREC": "cpu=1ms"}
        Program(self, ["bash", "-c", f"{SUBJECT} shares 100; exec {SUBJECT} shares 100"],
                unit).finish()
        self.assertEqual(os.listdir(self.tmp / "flightrec"), ["subject"])
        self.assertEqual(len(self.recordings()), 2)
        self.assertTrue(within(self.dump(self.tmp / "flightrec/subject").of(CPU), "sixty"))

    def test_a_preload_that_cannot_start_says_so_once_and_the_program_runs(self):
        for settings, words in ("cpu=fast", "FLIGHTREC: cpu"), ("dir=/dev/null/x", "/dev/null/x"):
            program = Program(self, ["sh", "-c", "/bin/true; /bin/true; exit 3"],
                              {"LD_PRELOAD": str(PRELOAD), "FLIGHTREC": settings})
            program.finish(3)
            self.assertRegex(program.stderr(), f"^flightrec: sh is not recorded: .*{words}.*\n$")

    def build(self, source, *libraries):
        subprocess.run([*os.environ["CC"].split(), f"-I{SOURCE}/include", "-xc", "-", "-o",
                        self.tmp / "linked", f"-L{PRELOAD.parent}", f"-Wl,-rpath,{PRELOAD.parent}",
                        *libraries], input=source.encode(), check=True)

    def build_linked(self, *libraries):
        source = f"""#include <flightrec.h>
            #include <stdlib.h>
            #include <time.h>
            FREC_EVENT(mark, "app.Mark", FREC_INSTANT);
            int main(void)
            {{
                if (frec_start("dir={self.repo},heap=1KiB"))
                    return 1;
                FREC_EMIT(mark);
                while (clock() < CLOCKS_PER_SEC / 5)
                    for (volatile int i = 0; i < 1000000; i++)
                        ;
                return !malloc(1 << 20);
            }}"""
        self.build(source, *libraries)

    def test_a_threshold_is_judged_before_the_recording_has_woken(self):
        self.build("""#include <flightrec.h>
            #include <unistd.h>
            FREC_EVENT(slow, "app.Slow", FREC_TIMED);
            FREC_EVENT(quick, "app.Quick", FREC_TIMED);
            int main(void)
            {
                frec_ticks began = FREC_BEGIN(slow);
                usleep(2000);
                FREC_END(quick, began);
                FREC_END(slow, began);
            }""", "-lflightrec")
        self.run_with("cpu=off,app.Slow.threshold=1ms,app.Quick.threshold=1h", "./linked").finish()
        verdict = self.dump()
        self.assertEqual([len(verdict.of(name)) for name in ("app.Slow", "app.Quick")], [1, 0])

    def test_a_program_that_links_the_library_has_one_recording_with_both(self):
        self.build_linked("-lflightrec")
        Program(self, [RECCTL, "run", "./linked"], {"STATE_DIRECTORY": str(self.tmp)}).finish()
        self.assertEqual([path.parent for path in self.recordings()], [self.repo])
        self.assertFalse((self.tmp / "flightrec/linked").exists())
        self.assertLessEqual({"app.Mark", CPU, "flightrec.Allocation"}, set(self.dump().counts))

    def test_a_program_that_links_it_statically_has_one_recording_too(self):
        self.build_linked("-l:libflightrec.a", "-lsqlite3", "-llz4", "-liberty", "-lm")
        Program(self, [RECCTL, "run", "./linked"], {"STATE_DIRECTORY": str(self.tmp)}).finish()
        self.assertEqual([path.parent for path in self.recordings()], [self.repo])
        self.assertLessEqual({"app.Mark", CPU}, set(self.dump().counts))

    def test_the_preload_library_can_be_linked(self):
        self.build_linked("-lflightrec-preload", "-lflightrec")
        Program(self, ["./linked"]).finish()
        self.assertIn(1 << 20, self.dump().fields("flightrec.LiveBlock", "size"))


@preloading
class Descendants(RunCase):
    def test_a_wrapper_leaves_nothing_and_the_service_has_its_own_name(self):
        script = self.tmp / "start.sh"
        script.write_text(f'#!/bin/sh\necho ready\nread line\ncd /\nexec env nice {SUBJECT} "$@"\n')
        script.chmod(0o755)
        program = Program(self, [RECCTL, "run", script, "shares", 100],
                          {"STATE_DIRECTORY": str(self.tmp)}).expect("ready")
        self.await_recording(program.pid)
        program.finish()
        self.assertEqual(os.listdir(self.tmp / "flightrec"), ["subject"])
        self.assertEqual(self.query("SELECT service, pid, state FROM recordings",
                                    self.tmp / "flightrec/subject"),
                         [["subject", program.pid, "stopped"]])
        self.assertEqual(self.shadows(), [])

    def test_a_relative_directory_stays_put_behind_a_wrapper(self):
        self.recctl("run", "-s", "dir=rec", "env", "-C", "/", SUBJECT, "shares", 100)
        self.assertTrue(self.dump().of(CPU))

    def test_a_failed_exec_loses_nothing_that_was_read_and_recording_goes_on(self):
        program = self.run_with("", SUBJECT, "failed-exec").expect("before")
        self.await_recording(program.pid)
        self.rotate(program)
        program.proceed().expect("after").finish()
        self.assertEqual(self.states(), ["stopped", "stopped"])
        self.assertTrue(within(self.dump().of(CPU), "afterwards"))

    def test_a_forked_child_is_sampled_from_its_start_and_ends_cleanly_by_exit(self):
        verdict = self.play("cpu=1ms", "child", 400)
        self.assert_near(len(within(verdict.of(CPU), "in_child")), 400, 0.1)
        self.assertEqual((self.states(), self.shadows()), (["stopped", "stopped"], []))

    def test_children_none_leaves_them_out(self):
        program = self.run_with("children=none,stats=10ms", SUBJECT, "child", 300)
        program.finish()
        self.assertLessEqual(set(map(tuple, self.query("SELECT pid FROM recordings"))),
                             {(program.pid,)})

    def test_shell_commands_leave_nothing_and_inherit_no_descriptor(self):
        program = self.run_with("", SUBJECT, "commands", int(os.environ.get("COMMANDS", 100)))
        self.await_recording(program.expect("ready").pid)
        self.rotate(program)
        self.assertEqual(program.finish().split(), ["0", "1", "2", "3"])
        self.assertEqual((len(self.recordings()), self.shadows()), (1, []))

    def test_children_all_records_other_programs_but_those_to_skip(self):
        os.symlink(SUBJECT, self.tmp / "other")
        self.run_with("children=all,skip=sh,skip=oth*", "sh", "-c",
                      f"{SUBJECT} shares 300; ./other shares 300; true").finish()
        self.assertEqual(self.query("SELECT service FROM recordings"), [["subject"]])

    @with_namespaces("--user")
    def test_a_user_namespace_can_be_made_early_or_late(self):
        self.run_with("", SUBJECT, "user-namespace", 0).finish()
        program = self.run_with("", SUBJECT, "user-namespace", 1).expect("before")
        self.await_recording(program.pid)
        program.finish()

    @as_root
    def test_keeping_capabilities_over_a_change_of_user_works(self):
        program = self.run_with("", self.public(SUBJECT), "keep-capabilities").expect("before")
        self.await_recording(program.pid)
        program.proceed().expect("after").finish()
        self.assertTrue(within(self.dump().of(CPU), "afterwards"))

    @as_root
    def test_dropping_capabilities_works_early_or_late(self):
        self.run_with("", SUBJECT, "drop-capabilities", 0).finish()
        program = self.run_with("", SUBJECT, "drop-capabilities", 1).expect("before")
        self.await_recording(program.pid)
        program.finish()

    def test_the_parent_of_a_daemon_and_a_quick_exit_end_cleanly(self):
        program = self.run_with("stats=10ms", SUBJECT, "daemon").expect("before")
        self.await_recording(program.pid)
        eventually(lambda: self.value('SELECT count(*) FROM "flightrec.Process"'))
        program.finish()
        self.assertEqual((self.shadows(), self.states()), ([], ["stopped", "stopped"]))

    @as_root
    def test_a_program_that_jails_itself_at_once_is_recorded(self):
        (self.tmp / "jail").mkdir()
        program = self.run_with("", SUBJECT, "jail").expect("after")
        eventually(lambda: self.dump().counts.get(CPU, 0) > 10)
        program.finish()

    def test_the_defaults_keep_to_what_a_hardened_unit_allows(self):
        Program(self, ["strace", "-f", "-y", "-o", "calls", RECCTL, "run", "-s", f"dir={self.repo}",
                       "sh", "-c", f"exec {SUBJECT} child 1200"]).finish()
        calls = (self.tmp / "calls").read_text()
        self.assertRegex(calls, r"timer_create\(")
        self.assertNotRegex(calls, r"(perf_event_open|setpriority|sched_set\w+)\(")
        made = re.findall(r"O_(?:CREAT|WRONLY|RDWR).* = \d+<(.*)>", calls)
        self.assertTrue(made)
        self.assertEqual([path for path in made
                          if not path.startswith((str(self.repo), "/dev/shm/flightrec-"))], [])


if __name__ == "__main__":
    unittest.main()
