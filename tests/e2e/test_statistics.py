"""The process's statistics, and the description of it in each chunk."""

import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import time
import unittest

from support import (BUILD, ENVIRONMENT, NOBODY, QUICK_JVM, Case, Host, as_root, eventually,
                     unsanitized)

WORKER = BUILD / "tests/e2e/system/worker"
MIB, MS = 1 << 20, 1_000_000
PROCESSORS = os.sysconf("SC_NPROCESSORS_ONLN")
PERIODIC = ["jdk.CPULoad", "jdk.ResidentSetSize", "flightrec.Process"]
DESCRIPTIONS = ["jdk.NativeLibrary", "jdk.CPUInformation", "jdk.OSInformation"]


def open_files(table):
    for descriptor in table.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Our threads open and close all the time.
            yield os.readlink(descriptor)


class Statistics(Case):
    def begin(self, settings="stats=20ms", **options):
        self.worker = Host(self, program=WORKER, **options)
        self.pid = self.worker.pid
        self.worker("start", f"dir={self.repo},{settings}")
        return self.worker

    def periods(self):
        return self.value('SELECT count(*) FROM "flightrec.Process"', self.pid)

    def wait(self, periods=2):
        """Of two more periods, one lies wholly after this call."""
        wanted = self.periods() + periods
        time.sleep(0.02 * periods)  # Asking sooner would only cost time.
        eventually(lambda: self.periods() >= wanted, "another period")

    def settled(self, periods=2):
        self.wait(periods)
        return self.dump(self.pid)

    def latest(self, verdict, name):
        return verdict.of(name)[-1]["fields"]

    def total(self, verdict, field):
        return sum(verdict.fields("flightrec.Process", field))

    def seconds(self, table, share, condition="1"):
        """The processor time that a column of shares stands for."""
        return self.value(
            f'SELECT total({share} * p.duration_ns) * {PROCESSORS} / 1e9 FROM "{table}" l'
            f' JOIN "flightrec.Process" p ON abs(p.start_ns + p.duration_ns - l.start_ns) < 1e6'
            f" WHERE {condition}", self.last_dump)

    def assert_near(self, found, expected, part):
        self.assertAlmostEqual(found, expected, delta=expected * part)


class Figures(Statistics):
    def test_each_thread_that_ran_has_its_user_and_system_time(self):
        worker = self.begin()
        worker("burn", "thinker", "user", 300)
        worker("burn", "caller", "system", 200)
        verdict = self.settled()
        for name, mode, spent in ("thinker", "user", 0.3), ("caller", "system", 0.2):
            mine = f"l.event_thread = '{name}'"
            self.assert_near(self.seconds("jdk.ThreadCPULoad", "(user + system)", mine), spent, 0.1)
            self.assertGreater(self.seconds("jdk.ThreadCPULoad", mode, mine), 0.7 * spent)
        user, system = (self.seconds("jdk.CPULoad", name) for name in ("jvmUser", "jvmSystem"))
        self.assert_near(user + system, self.total(verdict, "cpu") / 1e9, 0.05)
        self.assertGreater(user, 0.2)
        self.assertGreater(system, 0.1)
        for load in (event["fields"] for event in verdict.of("jdk.CPULoad")):
            self.assertTrue(load["jvmUser"] + load["jvmSystem"] - 1e-6 <= load["machineTotal"] <= 1)

    def test_a_thread_that_did_not_run_has_no_event(self):
        worker = self.begin("stats=off")
        worker("burn", "earlier", "user", 50)
        eventually(lambda: ") S " in (worker.threads()["earlier"] / "stat").read_text())
        worker("configure", "stats=20ms")
        worker("burn", "later", "user", 20)
        self.wait()
        names = self.query('SELECT DISTINCT event_thread FROM "jdk.ThreadCPULoad"', self.pid)
        self.assertIn(["later"], names)
        self.assertNotIn(["earlier"], names)

    def test_the_sums_are_what_getrusage_gives(self):
        (self.tmp / "from").write_bytes(os.urandom(8 * MIB))
        worker = self.begin("stats=20ms,disk=off")
        worker("burn", "rival", "user", 100, 2)
        worker("naps", 2000)
        worker("copy", "from", "to")
        self.wait()
        # Before and after what the recording holds.
        low = self.usage()
        verdict = self.settled()
        high = self.usage()
        for field, least in ("cpu", 200 * MS), ("voluntarySwitches", 1000), \
                ("involuntarySwitches", 5), ("readBytes", 0), ("writeBytes", 0):
            with self.subTest(field):
                self.assertLessEqual(self.total(verdict, field), high[field])
                self.assertGreaterEqual(self.total(verdict, field),
                                        max(low[field] - self.at_start[field], least))

    def usage(self):
        fields = "cpu", "voluntarySwitches", "involuntarySwitches", "readBytes", "writeBytes"
        return {field: int(self.worker("usage", index)) for index, field in enumerate(fields)}

    def begin(self, *settings):
        worker = super().begin(*settings)
        self.at_start = self.usage()
        return worker

    def test_the_wait_for_a_processor_is_what_the_scheduler_counted(self):
        worker = self.begin()
        if not worker.proc("schedstat").exists():
            self.skipTest("this kernel keeps no scheduler statistics")
        before = self.waited()
        worker("burn", "rival", "user", 4, 100)  # More than are examined in one period.
        expected = self.waited() - before
        self.assertGreater(expected, 400 * MS)
        self.assert_near(self.total(self.settled(6), "runQueueWait"), expected, 0.05)

    def waited(self):
        return sum(int((task / "schedstat").read_text().split()[1])
                   for task in self.worker.proc("task").iterdir()
                   if not (task / "comm").read_text().startswith("frec-"))

    def test_memory_threads_and_descriptors_are_what_proc_shows(self):
        worker = self.begin()
        worker("memory", 96 * MIB, "release")
        worker("memory", 32 * MIB)
        worker("crowd", 7)
        worker("descriptors", 150)
        verdict = self.settled()
        resident = self.latest(verdict, "jdk.ResidentSetSize")
        self.assert_near(resident["size"], worker.memory("VmRSS"), 0.2)
        self.assert_near(resident["peak"], worker.memory("VmHWM"), 0.1)
        self.assertGreater(resident["peak"], 96 * MIB)
        process = self.latest(verdict, "flightrec.Process")
        self.assertEqual(process["threads"], len(os.listdir(worker.proc("task"))))
        self.assertGreater(process["descriptors"], 150)
        if "shared with the host" not in self.status(self.pid).get("warning", ""):
            self.assertEqual(process["descriptors"], len(os.listdir(worker.proc("fd"))))

    def test_the_cgroup_has_a_use_within_its_limit(self):
        own = dict(line.split(":", 2)[1:] for line in
                   pathlib.Path("/proc/self/cgroup").read_text().splitlines())
        places = [f"/sys/fs/cgroup/memory{own.get('memory')}/memory.limit_in_bytes",
                  f"/sys/fs/cgroup{own.get('')}/memory.max"]
        limits = [pathlib.Path(path).read_text() for path in places if os.path.exists(path)]
        if not limits:
            self.skipTest("needs a cgroup with the memory controller")
        self.begin()("memory", 64 * MIB)
        cgroup = self.latest(self.settled(), "flightrec.Cgroup")
        self.assertGreater(cgroup["memoryUsed"], 64 * MIB)
        if "max" not in limits[0] and int(limits[0]) < 1 << 62:
            self.assertTrue(cgroup["memoryUsed"] <= cgroup["memoryLimit"] <= int(limits[0]))


class Life(Statistics):
    def test_the_first_figures_come_one_period_after_the_start(self):
        self.begin("stats=1h")
        self.assertFalse(set(PERIODIC) & set(self.dump(self.pid).counts))
        self.worker("configure", "stats=150ms")
        self.wait(1)
        self.assertGreaterEqual(
            self.value('SELECT duration_ns FROM "flightrec.Process" ORDER BY start_ns', self.pid),
            149 * MS)

    def test_they_can_be_switched_off_and_on(self):
        worker = self.begin()
        self.wait()
        self.recctl("set", self.pid, "stats=off")
        before = self.dump(self.pid).counts
        worker("naps", 1000)
        after = self.dump(self.pid).counts
        for name in PERIODIC + DESCRIPTIONS:
            self.assertEqual(after[name], before[name])
        held = open_files(worker.threads()["frec-recorder"] / "fd")
        self.assertEqual([path for path in held if re.match("/sys/fs/cgroup|/proc/stat", path)], [])
        self.recctl("set", self.pid, "stats=20ms")
        self.wait()

    @as_root
    @unsanitized("it needs /proc at exit", "address")
    def test_they_go_on_after_chroot_and_setuid(self):
        with_cgroup = "flightrec.Cgroup" in (self.begin() and self.settled()).counts
        self.afresh()
        (self.tmp / "jail").mkdir()
        worker = self.begin()
        worker("confine", "jail", NOBODY)
        worker("descriptors", 40)
        worker("burn", "jailed", "user", 30)
        verdict = self.settled(12)  # The cgroup's files are opened anew every ten.
        self.assertGreater(self.latest(verdict, "flightrec.Process")["descriptors"], 40)
        self.assertGreater(self.latest(verdict, "jdk.ResidentSetSize")["size"], MIB)
        self.assertGreater(
            self.seconds("jdk.ThreadCPULoad", "user", "l.event_thread = 'jailed'"), 0)
        self.assertIn(str(WORKER.resolve()),
                      " ".join(verdict.fields("jdk.NativeLibrary", "name")[-20:]))
        if with_cgroup:
            self.assertAlmostEqual(verdict.counts["flightrec.Cgroup"],
                                   verdict.counts["flightrec.Process"], delta=1)

    @unsanitized("it does not expect the main thread to end")
    def test_they_go_on_when_the_main_thread_has_ended(self):
        worker = self.begin()
        worker("descriptors", 40)
        worker("leave-main")
        eventually(lambda: ") Z " in worker.proc("stat").read_text())
        verdict = self.settled()
        self.assertGreater(self.latest(verdict, "flightrec.Process")["descriptors"], 40)
        self.assertGreater(self.latest(verdict, "jdk.ResidentSetSize")["size"], MIB)

    @unsanitized("it cannot start threads after a fork", "thread")
    def test_a_child_has_figures_of_its_own(self):
        worker = self.begin()
        worker("burn", "parental", "user", 200)
        self.settle_for_fork(worker)
        self.pid = int(worker("fork"))
        worker("emit")
        worker("descriptors", 40)
        verdict = self.settled()
        self.assertGreater(self.latest(verdict, "flightrec.Process")["descriptors"], 40)
        self.assertTrue(0 < self.total(verdict, "cpu") < 200 * MS)
        self.assertTrue(all(name in verdict.counts for name in DESCRIPTIONS))

    @unittest.skipUnless(shutil.which("strace"), "needs strace")
    @unsanitized("it cannot run under a tracer", "address")
    def test_the_defaults_make_no_call_that_a_strict_unit_kills_for(self):
        calls = "perf_event_open,setpriority,sched_setaffinity,getrusage"
        worker = self.begin("", prefix=["strace", "-fqq", "-o", "calls", "-e", f"trace={calls}"])
        eventually(lambda: (self.tmp / "calls").read_text().count("getrusage(") >= 2)
        worker.finish()
        self.assertEqual(set(re.findall(r"(\w+)\(", (self.tmp / "calls").read_text())),
                         {"getrusage"})


class Description(Statistics):
    def libraries(self):
        """By the kernel: each file with code, and its lowest address."""
        lines = [line.split(None, 5) for line in self.worker.proc("maps").read_text().splitlines()]
        with_code = {line[5] for line in lines if "x" in line[1] and line[-1].startswith("/")}
        return {path: min(int(line[0].split("-")[0], 16) for line in lines if line[-1] == path)
                for path in with_code}

    def described(self):
        self.worker("emit")
        self.rotate(self.worker)
        return dict(self.query(
            'SELECT name, baseAddress FROM "jdk.NativeLibrary"'
            ' WHERE start_ns = (SELECT max(start_ns) FROM "jdk.NativeLibrary")', self.pid))

    def test_each_chunk_names_the_machine_and_the_libraries_once(self):
        worker = self.begin("stats=1h")
        for _ in range(3):
            worker("emit")
            self.rotate(worker)
        verdict, libraries = self.dump(self.pid), self.libraries()
        chunks = verdict.counts["flightrec.Recording"]
        self.assertGreaterEqual(chunks, 3)
        self.assertEqual([verdict.counts[name] for name in DESCRIPTIONS],
                         [chunks * len(libraries), chunks, chunks])
        for library in (event["fields"] for event in verdict.of("jdk.NativeLibrary")):
            self.assertEqual(library["baseAddress"], libraries[library["name"]])
            self.assertGreater(library["topAddress"], library["baseAddress"])
        self.assertIn(" ".join(os.uname()), self.latest(verdict, "jdk.OSInformation")["osVersion"])
        cpu = self.latest(verdict, "jdk.CPUInformation")
        rows = subprocess.check_output(["lscpu", "-p=socket,core"], text=True).splitlines()
        rows = [row.split(",") for row in rows if row[0] != "#"]
        self.assertEqual(cpu["hwThreads"], len(rows))
        if os.uname().machine == "x86_64":
            self.assertIn(f": {cpu['cpu']}\n", pathlib.Path("/proc/cpuinfo").read_text())
            self.assertEqual((cpu["sockets"], cpu["cores"]),
                             (len({row[0] for row in rows}), len(set(map(tuple, rows)))))

    def test_a_library_that_is_loaded_later_is_listed(self):
        worker = self.begin("stats=1h")
        odd = self.tmp / "a \\ library.so"
        subprocess.run([os.environ["CC"].split()[-1], "-shared", "-o", odd, "-xc", "-"],
                       input=b"int answer(void) { return 42; }", check=True)
        self.assertNotIn(str(odd), self.described())
        worker("dlopen", odd)
        eventually(lambda: str(odd) in self.described())

    @unsanitized("it maps memory of its own", "thread")
    def test_the_mappings_are_not_read_again_for_each_chunk(self):
        worker = self.begin("stats=1h")
        worker("mappings", 20_000)
        self.described()

        def bytes_read():
            return int((worker.threads()["frec-recorder"] / "io").read_text().split()[1])

        before = bytes_read()
        for _ in range(10):
            worker("emit")
            self.rotate(worker)
        self.assertLess(bytes_read() - before, 2 * len(worker.proc("maps").read_text()))

    @unittest.skipUnless(os.environ.get("JFR_WITH_VIEWS"), "set JFR_WITH_VIEWS to JDK 21+'s jfr")
    def test_the_views_of_the_jdk_work(self):
        self.begin()("burn", "thinker", "user", 50)
        self.settled()
        for view, expected in ("cpu-load", r"JVM User \(Maximum\): [1-9]"), \
                ("thread-cpu-load", r"thinker .*%"), ("native-libraries", r"libc\.so.* 0x"), \
                ("cpu-information", f"hwThreads: {PROCESSORS}"), \
                ("active-settings", r"true .*20(\.0)? ms"):
            shown = subprocess.check_output(
                [os.environ["JFR_WITH_VIEWS"], *(f"-J{flag}" for flag in QUICK_JVM), "view",
                 "--width", "200", view, self.last_dump], env=ENVIRONMENT, text=True)
            self.assertRegex(shown, expected)


if __name__ == "__main__":
    unittest.main()
