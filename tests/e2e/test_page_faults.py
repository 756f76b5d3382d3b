"""Page faults from the kernel's perf events, as a user without privileges."""

import errno
import json
import mmap
import os
import pathlib
import resource
import time
import unittest

from support import SANITIZER, NOBODY, Case, Host, as_nobody, as_root, eventually, unsanitized
from test_statistics import WORKER, open_files

PAGE, PAGES = mmap.PAGESIZE, 300
PROCESSORS = os.sysconf("SC_NPROCESSORS_ONLN")
FAULTS = '"flightrec.PageFault"'


class Paging(Case):
    def setUp(self):
        super().setUp()
        self.data = self.make_file("data")

    def make_file(self, name):
        path = self.tmp / name
        path.write_bytes(b"x" * PAGE * (PAGES + 100))
        path.chmod(0o644)
        return path

    def hire(self, limits=(), user=NOBODY, **options):
        if os.geteuid() == 0:
            os.chown(self.tmp, user, user)
            options.update(as_nobody, user=user, group=user)
        program = self.tmp / WORKER.name
        self.worker = Host(self, program=program if program.exists() else self.public(WORKER),
                           preexec_fn=lambda: [resource.setrlimit(*limit) for limit in limits],
                           **options)
        self.pid = self.worker.pid
        return self.worker

    def begin(self, settings, **options):
        worker = self.hire(**options)
        worker("start", f"dir={self.repo},stats=off,{settings}")
        self.require_perf_events()
        return worker

    def require_perf_events(self):
        refusal, _ = self.worker.attempt("hoard", 0)
        if refusal:
            self.worker("configure", "faults=major")
            self.assert_off("perf_event_paranoid|seccomp filter|no software perf events")
            self.skipTest(f"perf events are forbidden here: {self.state()}")

    def state(self):
        return self.status(self.pid).get("faults", "")

    def assert_off(self, cause):
        """Status and the recording say the same, and the rest goes on."""
        self.assertRegex(self.state(), f"^off: .*({cause})")
        self.worker("emit")
        verdict = self.dump(self.pid)
        self.assertIn("test.Mark", verdict.counts)
        self.assertEqual(verdict.fields("flightrec.Problem", "message").count(
            f"faults: {self.state()}"), 1)

    def perf_descriptors(self):
        table = self.worker.threads()["frec-recorder"] / "fd"
        return sum("perf_event" in path for path in open_files(table))

    def map(self, what, temperature="warm", first=0, pages=PAGES):
        self.address = int(self.worker("map", what, first, pages, temperature))

    def faults(self, columns="offset", condition=None):
        condition = condition or f"file = '{self.data}'"
        return self.query(f"SELECT {columns} FROM {FAULTS} WHERE {condition} ORDER BY start_ns",
                          self.pid)

    def assert_each_page_once(self, first=0, condition=None):
        self.assertEqual(self.faults("offset", condition),
                         [[(first + page) * PAGE] for page in range(PAGES)])


class Recording(Paging):
    def test_cold_pages_give_the_major_faults_that_getrusage_counts(self):
        worker = self.begin("faults=major")
        self.map(self.data, "cold", first=7)
        before, counted, after = time.time_ns(), int(worker("touch")), time.time_ns()
        if not counted:
            self.skipTest("the file system keeps its pages in memory")
        self.assertEqual(counted, PAGES)
        found = [event for event in self.dump(self.pid).of("flightrec.PageFault")
                 if event["fields"]["file"] == str(self.data)]
        self.assertEqual(
            sorted([event["fields"][name] for name in ("address", "offset", "major")]
                   for event in found),
            [[self.address + page * PAGE, (7 + page) * PAGE, True] for page in range(PAGES)])
        for start, thread, stack in self.faults("start_ns, event_thread, event_stack"):
            self.assertTrue(before - 1e6 < start < after + 1e6)
            self.assertEqual(thread, "worker")
            self.assertRegex(stack, "^touch_pages")
        rows = json.loads(self.recctl("view", "faults", self.last_dump, "--format", "json").stdout)
        self.assertEqual([rows[0][name] for name in ("faults", "major", "file")],
                         [PAGES, PAGES, str(self.data)])

    def test_minor_faults_count_only_under_all_and_only_in_files(self):
        worker = self.begin("faults=major")
        self.map(self.data)
        worker("touch")
        self.assertEqual(self.faults("address", "NOT major"), [])
        self.recctl("set", self.pid, "faults=all")
        for memory in "anonymous", self.data, "anonymous", "shared":  # All at one address.
            self.map(memory)
            self.assertEqual(int(worker("touch")), PAGES)
        self.assert_each_page_once()
        self.assertEqual(self.faults("address", "file IS NULL AND NOT major"), [])
        self.assertEqual(len(self.faults("1", f"address - {self.address} BETWEEN 0 AND {PAGE}")), 2)

    def test_a_mapping_from_before_is_known_by_its_exact_name(self):
        self.data = self.make_file("two\nlines \\ and  spaces")
        worker = self.begin("")
        self.map(self.data, first=3)
        worker("configure", "faults=all")
        worker("touch")
        self.assert_each_page_once(3)

    def test_each_file_at_one_address_gets_its_own_faults(self):
        other = self.make_file("other")
        worker = self.begin("faults=all")
        for path, first in (self.data, 1), (other, 50):
            self.map(path, first=first)
            worker("touch")
        self.map("anonymous")
        self.assert_each_page_once(1)
        self.assert_each_page_once(50, f"file = '{other}'")

    @unsanitized("it has its own plans for the address space")
    def test_a_mapping_that_was_moved_is_found(self):
        worker = self.begin("faults=all")
        self.map(self.data)
        worker("move", 1 << 36)
        self.rotate(worker)
        self.assertTrue(eventually(lambda: worker("again", 1) and self.faults()))

    def test_threads_from_before_and_after_are_covered_and_named_after_their_end(self):
        worker = self.begin("")
        worker("helper", "earlier")
        worker("configure", "faults=all")
        for name in "earlier", "later":
            if name == "later":
                worker("helper", name)
            self.map(self.data)
            # A sanitizer's shadow memory faults too.
            compare = self.assertGreaterEqual if SANITIZER else self.assertEqual
            compare(int(worker("helper-touch")), PAGES)
            self.assert_each_page_once(0, f"file = '{self.data}' AND event_thread = '{name}'")

    def test_threads_born_during_the_attaching_report_each_fault_once(self):
        worker = self.begin("faults-share=90%,faults-raise-limit=on")
        self.map(self.data, pages=100)
        worker("chain", "faults=all")
        threads = int(worker("chain-touch"))
        offsets = sorted(offset for offset, in self.faults())
        self.assertEqual(offsets, sorted(set(offsets)))
        self.assertRegex(self.state(), "^major, and minor|^off: .* descriptors")
        if "missed" not in self.state() and "off" not in self.state():
            self.assertEqual(len(offsets), threads)

    def test_our_own_threads_and_arena_are_left_out(self):
        worker = self.begin("faults=all,stats=10ms")
        worker("emit")
        self.map(self.data)
        worker("touch")
        self.rotate(worker)
        self.assertEqual({thread for thread, in self.faults("event_thread", "1")}, {"worker"})
        self.assertEqual(self.faults("file", "file LIKE '%/arena%'"), [])

    def test_switching_off_keeps_what_came_before_and_gives_everything_back(self):
        worker = self.begin("faults=all")
        self.map(self.data)
        worker("touch")
        self.recctl("set", self.pid, "faults=off")
        worker("again", 1)
        self.assert_each_page_once()
        self.assertEqual(self.state(), "")
        self.assertNotIn("perf_event", worker.proc("maps").read_text())
        self.assertEqual(self.perf_descriptors(), 0)

    def test_the_last_faults_before_the_exit_are_kept(self):
        worker = self.begin("faults=all")
        self.map(self.data)
        worker("touch")
        worker.finish()
        self.pid = self.repo
        self.assert_each_page_once()

    @unsanitized("it cannot start threads after a fork", "thread")
    def test_a_child_keeps_its_faults_to_itself(self):
        other = self.make_file("other")
        worker = self.begin("faults=all")
        self.settle_for_fork(worker)
        parent, self.pid = self.pid, int(worker("fork"))
        worker("emit")
        self.status(self.pid)
        self.map(other)
        worker("touch")
        self.assert_each_page_once(0, f"file = '{other}'")
        worker("exit", 0)
        self.pid = parent
        self.map(self.data)
        worker("touch")
        self.assert_each_page_once()
        self.assertEqual(self.faults("file", f"file = '{other}' OR event_tid != {parent}"), [])

    @unsanitized("its shadow memory faults too")
    def test_what_does_not_fit_the_kernels_buffer_is_counted(self):
        worker = self.begin("faults=all")
        self.map(self.data)
        counted = int(worker("again-unread", 60 * min(PROCESSORS, 4)))
        self.assertGreater(self.dump(self.pid).lost, 0)
        counted += int(worker("again", 5))  # Now the kernel tells of the same loss.
        verdict = self.dump(self.pid)
        self.assertEqual(len(set(verdict.fields("flightrec.Loss", "cause"))), 1)
        self.assertIn("kernel", verdict.fields("flightrec.Loss", "cause")[0])
        # A few others, such as of the stack, may be among the lost.
        self.assertIn(len(self.faults()) + verdict.lost - counted, range(50))
        self.assertIn(f"{verdict.lost} lost", self.state())

    @as_root
    def test_times_are_right_in_a_time_namespace(self):
        prefix = ["unshare", "--time", "--monotonic", "1000"]
        if os.spawnvp(os.P_WAIT, "unshare", prefix + ["true"]):
            self.skipTest("needs time namespaces")
        worker = self.worker = Host(self, program=WORKER, prefix=prefix)
        self.pid = worker.pid
        worker("start", f"dir={self.repo},faults=all")
        self.require_perf_events()
        self.map(self.data)
        before, _, after = time.time_ns(), worker("touch"), time.time_ns()
        self.assertEqual([before - 1e6 < start < after + 1e6 for start, in self.faults("start_ns")],
                         [True] * PAGES)


class Refusals(Paging):
    def test_a_seccomp_filter_is_named_as_the_cause(self):
        for error in errno.EPERM, errno.ENOSYS:
            self.afresh()
            worker = self.hire()
            worker("forbid", error)
            worker("start", f"dir={self.repo},faults=all,stats=10ms")
            self.assert_off(f"{errno.errorcode[error]}.* seccomp filter; allow that call")
            eventually(lambda: "flightrec.Process" in self.dump(self.pid).counts)

    def crowded(self, hard):
        """With more threads than a quarter of the soft limit has room for."""
        self.soft = 40 * PROCESSORS + 100
        if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < hard * self.soft:
            self.skipTest("needs a higher limit on descriptors")
        worker = self.begin("", limits=[(resource.RLIMIT_NOFILE, (self.soft, hard * self.soft))])
        worker("crowd", 40)
        worker("configure", "faults=major")
        return worker

    def soft_limit(self):
        limits = self.worker.proc("limits").read_text()
        return int(limits.split("Max open files")[1].split()[0])

    def test_descriptors_stay_within_their_share_unless_the_limit_may_be_raised(self):
        worker = self.crowded(hard=8)
        self.assert_off(r"4\d threads .* faults-share=25% .* set faults-raise-limit=on")
        self.assertEqual(self.soft_limit(), self.soft)
        worker("descriptors", self.soft - 40)
        worker("configure", "faults-raise-limit=on")
        used = int(self.state().split("with ")[1].split()[0])
        self.assertEqual(self.soft_limit(), 4 * used)
        self.assertEqual(self.perf_descriptors(), used)

    def test_a_hard_limit_that_is_too_low_is_named_and_a_larger_share_helps(self):
        worker = self.crowded(hard=1)
        worker("configure", "faults-raise-limit=on")
        self.assertRegex(self.state(), "^off: .* raise the hard limit")
        worker("configure", "faults-share=90%")
        self.assertRegex(self.state(), "^major" if PROCESSORS < 12 else "faults-share=90%")

    def test_threads_that_start_later_take_no_descriptors(self):
        worker = self.begin("faults=all")
        before = self.perf_descriptors()
        worker("crowd", 50)
        self.rotate(worker)
        self.assertEqual(self.perf_descriptors(), before)

    @as_root
    def test_without_locked_memory_it_says_so_and_with_little_it_makes_do(self):
        if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
            self.skipTest("the kernel puts no limit on it")
        # A user of its own, since all of a user's processes share one allowance.
        user = 60000 + os.getpid() % 5000
        little = 10 * PAGE * PROCESSORS
        worker = self.begin("", user=user, limits=[(resource.RLIMIT_MEMLOCK, (0, little))])
        worker("hoard", 64)
        worker("configure", "faults=all")
        self.assert_off("locked memory, but RLIMIT_MEMLOCK is 0.* raise either")
        worker("unlock-memory")
        worker("configure", "faults=all")
        self.assertRegex(self.state(), f"^major.* {8 * PAGE * PROCESSORS // 1024}KiB of buffers")
        self.map(self.data)
        worker("touch")
        self.assert_each_page_once()


if __name__ == "__main__":
    unittest.main()
