"""A host behaves as it does alone: at exit, in its handlers, under its limits and sanitizers."""

import os
import pathlib
import signal
import subprocess
import unittest

from installed import CC, InstalledCase, output
from running import CPU, SUBJECT, Program, RunCase, preloading, within
from support import (BUILD, PATIENCE, RECCTL, SOURCE, Case, Verdict, as_nobody, as_root,
                     eventually, unsanitized)

MIB = 1 << 20
LINKED = [f"-I{SOURCE}/include", f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", "-lflightrec"]


def proc_bytes(pid, name, field):
    lines = pathlib.Path(f"/proc/{pid}/{name}").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def children_of(pid):
    return pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


class AtTheEnd(Case):
    @unsanitized("it has its own view of faults and of threads at exit")
    def test_a_fault_after_the_last_exit_handler_comes_too_late_as_it_would_alone(self):
        host = self.start()
        host("here", 10)
        host("fault-at", "stop.marked")
        self.assertEqual(host.end("exit", 7), 7)
        self.assert_whole(self.dump())
        self.assertEqual(self.states(), ["stopped"])

    def test_chunks_are_stored_before_the_exit_handlers_run(self):
        host = self.start()
        host("here", 10)
        host("hook", "stop.marked", "kill")
        self.assertEqual(host.end("exit", 0), -signal.SIGKILL)
        self.assert_whole(Verdict(*self.chunks()))

    @unsanitized("it holds signals back", "thread")
    def test_other_threads_stand_still_while_a_crash_is_dumped(self):
        host = self.start()
        host("worker", "busy")
        stat = eventually(lambda: host.threads().get("busy")) / "stat"
        host("hook", "crash.deadline", "value", 1000 * 10**9)
        host("hook", "crash.tail-saved", "pause")
        host.send("crash", "segv")
        eventually(lambda: list(self.repo.glob("*/*.jfr")), "the crash's last chunk")
        eventually(lambda: ") S " in stat.read_text())
        status = (stat.parent / "status").read_text()
        # Only the handler that holds it blocks glibc's own signals.
        self.assertTrue(int(status.split("SigBlk:")[1].split()[0], 16) >> 32 & 1)


@preloading
class Habits(RunCase):
    def awake(self, *scene, settings="", **options):
        program = self.run_with(settings, *scene, **options).expect("ready")
        self.await_recording(program.pid)
        return program

    def test_many_threads_may_exit_at_once(self):
        for _ in range(5):
            self.afresh()
            self.awake(SUBJECT, "exits").finish()
            self.assertEqual((self.shadows(), self.states()), ([], ["stopped"]))

    def test_a_handler_of_a_host_with_one_thread_may_fork_print_and_exit(self):
        self.run_with("", SUBJECT, "handler-forks", 50).finish()
        for _ in range(10):
            self.assertEqual(self.run_with("", SUBJECT, "handler-prints").finish(), "signal 14\n")

    def test_a_confined_host_gets_its_signals_inside_malloc(self):
        self.run_with("", SUBJECT, "confined-alarms", 40).finish()

    def test_a_program_that_a_crash_handler_starts_has_no_signal_blocked(self):
        self.awake(SUBJECT, "restart").finish()

    def test_sampling_goes_on_after_a_one_shot_handler_has_jumped_out(self):
        self.awake(SUBJECT, "probe", settings="cpu=1ms").proceed().expect("probed").finish()
        self.assertTrue(within(self.dump().of(CPU), "serve_one"))

    def test_a_mask_that_a_handler_sets_ends_with_that_handler(self):
        self.run_with("", SUBJECT, "mask-in-handler").finish()

    def test_a_script_may_use_any_descriptor(self):
        script = "echo ready; read; for n in {3..300}; do eval \"exec $n>>f; echo hi >&$n\"; done"
        self.awake("bash", "-ec", script).finish()
        self.assertEqual((self.tmp / "f").read_text(), "hi\n" * 298)

    def test_half_of_a_small_address_space_can_still_be_allocated(self):
        self.awake("prlimit", f"--as={400 * MIB}", SUBJECT, "reserve", 200).finish()

    def test_a_sample_waits_for_an_arena_that_is_slow_to_be_made(self):
        slowly = ["strace", "-f", "-o", "trace", "-e", "trace=ftruncate",
                  "-e", "inject=ftruncate:delay_enter=300000:when=1"]
        program = Program(self, [*slowly, RECCTL, "run", "-s", f"dir={self.repo},heap=64MiB",
                                 SUBJECT, "reserve", 2048]).expect("ready")
        eventually(self.shadows)
        program.finish()
        verdict = self.dump()
        self.assertEqual((verdict.lost, verdict.counts["flightrec.Allocation"]), (0, 1))

    def test_threads_take_hardly_more_mappings_than_alone(self):
        def mappings(program):
            return len(pathlib.Path(f"/proc/{program.pid}/maps").read_text().splitlines())

        alone = mappings(Program(self, [SUBJECT, "crowd", 1000]).expect("ready"))
        self.assertLess(mappings(self.awake(SUBJECT, "crowd", 1000)), alone + 300)

    @as_root
    def test_locking_all_memory_fills_none_of_ours(self):
        alone = Program(self, [SUBJECT, "lock-all", 1]).expect("ready").proceed().expect("locked")
        program = self.awake(SUBJECT, "lock-all", 1).proceed().expect("locked")
        self.assertLess(proc_bytes(program.pid, "status", "VmRSS"),
                        proc_bytes(alone.pid, "status", "VmRSS") + 10 * MIB)
        program.proceed().expect("ready").finish()

    def test_a_refusal_to_lock_all_memory_unlocks_nothing(self):
        self.tmp.chmod(0o777)
        self.run_with("", self.public(SUBJECT), "fail-to-lock-all", recctl=self.public_build(),
                      **(as_nobody if os.geteuid() == 0 else {})).finish()

    def test_an_idle_worker_has_one_thread_of_ours_and_little_memory(self):
        alone = children_of(Program(self, [SUBJECT, "idle-workers", 8]).expect("ready").pid)[0]
        program = self.awake(SUBJECT, "idle-workers", 8)
        for worker in children_of(program.pid):
            self.await_recording(worker)
        for worker in children_of(program.pid):
            eventually(lambda: len(os.listdir(f"/proc/{worker}/task")) == 2)
            for name, field, most in ("smaps_rollup", "Pss", MIB), ("status", "VmSize", 32 * MIB):
                self.assertLess(proc_bytes(worker, name, field),
                                proc_bytes(alone, name, field) + most, field)
        program.finish()
        self.assertEqual((self.shadows(), self.states()), ([], ["stopped"]))


@preloading
class Builds(RunCase):
    def build(self, source, *flags):
        subprocess.run([*CC, "-g", "-O1", "-pthread", "-xc", "-", "-o", self.tmp / "program",
                        *flags], input=source.encode(), check=True)

    def run_linked(self, settings="", *arguments):
        return Program(self, ["./program", *arguments], {
            "FLIGHTREC": f"dir={self.repo},{settings}", "ASAN_OPTIONS": "", "TSAN_OPTIONS": ""})

    SANITIZED = """#include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <time.h>
        #include <unistd.h>
        #ifdef LINKED
        #include <flightrec.h>
        FREC_EVENT(step, "app.Step", FREC_INSTANT | FREC_STACK, FREC_STR(text), FREC_LABEL(label));
        #endif
        int racy;
        static void *work(void *race)
        {
            char text[40];
            for (int i = 0; i < 2000 || clock() < CLOCKS_PER_SEC / 5; i++) {
                snprintf(text, sizeof(text), "the text of step %d", i % 300);
        #ifdef LINKED
                if (i < 2000)
                    FREC_EMIT(step, text, text);
        #endif
            }
            if (race)
                racy++;
            return NULL;
        }
        int main(int argc, char **argv)
        {
            pthread_t threads[3];
            int status;
        #ifdef LINKED
            if (frec_start(NULL))
                return 1;
        #endif
            for (int i = 0; i < 3; i++)
                pthread_create(&threads[i], NULL, work, argv[1]);
            for (int i = 0; i < 3; i++)
                pthread_join(threads[i], NULL);
            if (fork() == 0)
                exit(work(NULL) != NULL);
            return wait(&status) < 0 || status;
        }"""

    def sanitized(self, sanitizer, *flags):
        self.afresh()
        self.build(self.SANITIZED, f"-fsanitize={sanitizer}", *flags)

    def test_sanitized_programs_run_and_are_sampled_under_recctl_run(self):
        for sanitizer in "address", "thread":
            self.sanitized(sanitizer)
            program = self.run_with("cpu=1ms", "./program",
                                    environment={"ASAN_OPTIONS": "", "TSAN_OPTIONS": ""})
            program.finish()
            self.assertEqual(program.stderr(), "")
            self.assertTrue(self.dump().of(CPU))

    def test_sanitized_programs_may_link_the_library(self):
        for sanitizer in "address", "thread":
            self.sanitized(sanitizer, "-DLINKED", *LINKED)
            program = self.run_linked("cpu=1ms")
            program.finish()
            self.assertEqual(program.stderr(), "")
            self.assertEqual(self.value('SELECT count(*) FROM "app.Step"'), 8000)
            self.assertEqual(set(self.states()), {"stopped"})

    def test_a_race_of_the_hosts_own_is_still_found(self):
        self.sanitized("thread", "-DLINKED", *LINKED)
        program = self.run_linked("cpu=1ms", "race")
        program.process.wait(PATIENCE)
        self.assertIn("global 'racy'", program.stderr())

    def test_no_thread_of_ours_reads_the_environment(self):
        self.build("""#define _GNU_SOURCE
            #include <flightrec.h>
            #include <stdlib.h>
            #include <unistd.h>
            FREC_EVENT(mark, "app.Mark", FREC_INSTANT);
            char *getenv(const char *name)
            {
                if (gettid() != getpid())
                    _exit(9);
                return secure_getenv(name);
            }
            int main(void)
            {
                int err = frec_start(NULL);
                FREC_EMIT(mark);
                return err || frec_stop();
            }""", "-rdynamic", *LINKED)
        self.run_linked().finish()
        self.assertTrue((self.repo / "index.db").exists())

    def test_the_hosts_sqlite_keeps_its_directory_for_temporary_files(self):
        (self.tmp / "scratch").mkdir()
        script = """import os, sqlite3
print("ready", flush=True); input()
db = sqlite3.connect("")
db.execute("CREATE TABLE t AS SELECT zeroblob(9000000)")
print([os.path.realpath("/proc/self/fd/" + fd) for fd in os.listdir("/proc/self/fd")])"""
        program = self.run_with("", "python3", "-c", script, environment={
            "TMPDIR": str(self.tmp / "scratch")}).expect("ready")
        self.store(program)
        self.assertIn(f"{self.tmp}/scratch/", program.finish())

    def test_many_threads_of_a_linked_host_may_exit_at_once(self):
        self.build("""#include <flightrec.h>
            #include <pthread.h>
            #include <stdlib.h>
            FREC_EVENT(mark, "app.Mark", FREC_INSTANT);
            static pthread_barrier_t barrier;
            static void *leave(void *unused)
            {
                FREC_EMIT(mark);
                pthread_barrier_wait(&barrier);
                exit(unused != NULL);
            }
            int main(void)
            {
                pthread_t thread;
                pthread_barrier_init(&barrier, NULL, 16);
                for (int i = frec_start(NULL); i < 16; i++)
                    pthread_create(&thread, NULL, leave, NULL);
                pthread_join(thread, NULL);
            }""", *LINKED)
        for _ in range(5):
            self.run_linked().finish()
        self.assertEqual((self.shadows(), self.states()), ([], ["stopped"] * 5))
        self.assertEqual(self.dump().counts["app.Mark"], 80)

    def test_a_linked_host_that_resets_every_signal_outlives_being_sampled(self):
        self.build("""#include <flightrec.h>
            #include <signal.h>
            #include <time.h>
            int main(void)
            {
                if (frec_start(NULL))
                    return 1;
                while (clock() < CLOCKS_PER_SEC / 5)
                    for (int number = 1; number < NSIG; number++)
                        signal(number, SIG_DFL);
            }""", *LINKED)
        self.run_linked("cpu=1ms").finish()


class Plugins(InstalledCase):
    def test_a_plugin_that_still_records_may_be_unloaded(self):
        output(*CC, "-shared", "-fPIC", "-xc", "-", "-o", self.tmp / "plugin.so",
               *self.flags("--cflags"), *self.static_flags(), input="""#include <flightrec.h>
            FREC_EVENT(mark, "app.Mark", FREC_INSTANT);
            void begin(void) { if (!frec_start(0)) FREC_EMIT(mark); }""")
        script = """import _ctypes, ctypes
plugin = ctypes.CDLL("./plugin.so"); plugin.begin(); _ctypes.dlclose(plugin._handle)
print("ready", flush=True); input()"""
        program = Program(self, ["python3", "-c", script], {"FLIGHTREC": f"dir={self.repo}"})
        self.assertIn("storage", self.status(program.expect("ready").pid))
        program.finish()
        self.assertEqual((self.dump().counts["app.Mark"], self.states()), (1, ["stopped"]))


if __name__ == "__main__":
    unittest.main()
