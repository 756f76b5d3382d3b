"""Debian's own programs under recctl run, with real load on loopback."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import socket
import stat
import subprocess
import unittest
import urllib.request

from running import CPU, THROWER, RunCase, functions, preloading, within
from support import NOBODY, PATIENCE, as_nobody, eventually

PATH = os.environ["PATH"] + ":/usr/sbin"
EVERYTHING = "cpu=1ms,heap=on,locks=on"


def needs(*programs):
    return unittest.skipUnless(all(shutil.which(name, path=PATH) for name in programs),
                               f"needs {' and '.join(programs)}")


def output(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True,
                          timeout=PATIENCE, **options).stdout


def has_ended(pid):
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] == "Z"
    return True


@preloading
class Servers(RunCase):
    def setUp(self):
        super().setUp()
        with socket.create_server(("127.0.0.1", 0)) as holder:
            self.port = holder.getsockname()[1]

    def await_port(self):
        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0
        eventually(listens, "the server")

    def own_daemon(self, pid_file):
        """Its pid. It is in a session of its own, so it is ended through its group."""
        pid = int(eventually(lambda: pid_file.exists() and pid_file.read_text().strip()))

        def end():
            if not has_ended(pid):
                os.killpg(os.getpgid(pid), signal.SIGKILL)
        self.addCleanup(end)
        return pid

    def assert_whole_stacks(self, verdict, least=200):
        """They end at a program's or a thread's entry, and that lies outside main()."""
        samples = verdict.of(CPU)
        self.assertGreater(len(samples), least)
        whole = [event for event in samples if not event["truncated"] and (
            "__libc_start_main" in " ".join(functions(event)[-2:]) or
            event["stack"][-1].startswith(("libc.so.6`", "ld-linux")))]
        self.assertGreaterEqual(len(whole), 0.99 * len(samples),
                                [event["stack"] for event in samples if event not in whole][:5])
        self.assertEqual(verdict.lost, 0)

    def redis(self, settings, *more):
        program = self.run_with(settings, "redis-server", "--bind", "127.0.0.1", "--port",
                                self.port, "--save", "", "--enable-debug-command", "yes", *more)
        self.await_port()
        return program

    def ask(self, *words):
        return output("redis-cli", "-h", "127.0.0.1", "-p", self.port, *words).strip()

    def benchmark(self):
        output("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-t", "set,get,incr", "-n",
               160_000, "-P", 16, "-q")
        self.assertEqual(self.ask("get", "counter:__rand_int__"), "160000")

    @needs("redis-server", "redis-benchmark")
    def test_redis_answers_as_usual_under_the_name_it_was_started_by(self):
        program = self.redis(EVERYTHING)
        self.benchmark()
        self.assertRegex(self.recctl("ps").stdout, rf"{program.pid} +redis-server ")
        self.ask("shutdown", "nosave")
        program.finish()
        verdict = self.dump()
        self.assert_whole_stacks(verdict, 100)
        self.assertTrue(within(verdict.of(CPU), "processCommand"))
        self.assertGreater(len(within(verdict.of(CPU), "main")), 0.9 * len(verdict.of(CPU)))

    @needs("redis-server", "redis-benchmark")
    def test_redis_as_a_daemon_and_its_bgsave_child_record_with_the_same_settings(self):
        self.redis(EVERYTHING, "--daemonize", "yes", "--pidfile", self.tmp / "pid").finish()
        pid = self.own_daemon(self.tmp / "pid")
        self.benchmark()
        self.ask("debug", "populate", 600_000, "key", 100)
        self.ask("bgsave")
        eventually(lambda: "rdb_bgsave_in_progress:0" in self.ask("info", "persistence"))
        self.assertIn("rdb_last_bgsave_status:ok", self.ask("info", "persistence"))
        self.assertIn("cpu=1ms", self.status(pid)["settings"])
        self.ask("shutdown", "nosave")
        eventually(lambda: has_ended(pid))
        verdict = self.dump()
        self.assert_whole_stacks(verdict)
        saving = {event["tid"] for event in within(verdict.of(CPU), "rdbSaveRio")}
        self.assertTrue(saving and pid not in saving)
        self.assertEqual({event["tid"] for event in within(verdict.of(CPU), "debugCommand")},
                         {pid})
        self.assertEqual((set(self.states()), self.shadows()), ({"stopped"}, []))

    @needs("redis-server")
    def test_the_live_heap_of_redis_is_near_its_own_count(self):
        program = self.redis("cpu=off,heap=64KiB")
        self.ask("debug", "populate", 500_000, "key", 200)
        used = int(re.search(r"used_memory:(\d+)", self.ask("info", "memory"))[1])
        self.assertIn("jemalloc", self.ask("info", "memory"))
        self.assert_near(sum(row["live_bytes"] for row in self.view("leaks", source=program.pid)),
                         used, 0.15)
        self.ask("flushall")
        self.assertLess(sum(row["live_bytes"] for row in self.view("leaks", source=program.pid)),
                        0.05 * used)

    @needs("redis-server")
    def test_redis_reports_its_own_crash_with_a_memory_test_and_it_is_recorded(self):
        program = self.redis(EVERYTHING + ",wall=5ms")
        self.await_recording(program.pid)
        self.ask("debug", "populate", 100_000)
        subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), "debug", "segfault"],
                       capture_output=True)
        report = program.finish(-signal.SIGSEGV)
        self.assertIn("Fast memory test PASSED", report)
        self.assertIn("REDIS BUG REPORT END", report)
        verdict = self.crash_dump()
        crash, = verdict.of("flightrec.Crash")
        self.assertEqual(functions(crash)[0], "debugCommand")
        self.assertTrue(within(verdict.of(CPU), "debugCommand"))

    def assert_private(self):
        self.assertEqual(stat.S_IMODE(self.repo.stat().st_mode), 0o700)
        for shadow in self.shadows():
            self.assertEqual(stat.S_IMODE(shadow.parent.stat().st_mode), 0o700)
        if os.geteuid() == 0:
            self.recctl("dump", self.repo, "-o", "-", program=self.public_build(), status=1,
                        **{**as_nobody, "user": NOBODY - 1})

    def nginx(self, settings):
        temporary = "".join(f"{kind}_temp_path tmp;"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.tmp / "nginx.conf").write_text(f"""worker_processes 2; pid pid; events {{}}
            http {{ access_log off; gzip on; {temporary}
                    server {{ listen 127.0.0.1:{self.port} reuseport; root {self.tmp}; }} }}""")
        self.run_with(settings, shutil.which("nginx", path=PATH), "-p", self.tmp, "-c",
                      "nginx.conf", "-e", self.tmp / "errors").finish()
        master = self.own_daemon(self.tmp / "pid")
        self.await_port()
        return master

    @needs("nginx", "wrk")
    def test_nginx_and_its_two_workers_record_after_dropping_privileges(self):
        page = "flightrec " * 5000
        (self.tmp / "index.html").write_text(page)
        master = self.nginx(EVERYTHING)
        address = f"http://127.0.0.1:{self.port}/"
        self.assertNotRegex(output("wrk", "-t1", "-c32", "-d1s", "-H", "Accept-Encoding: gzip",
                                   address), "Non-2xx|errors")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.assertEqual(direct.open(address).read().decode(), page)
        workers = pathlib.Path(f"/proc/{master}/task/{master}/children").read_text().split()
        for pid in [master, *workers]:
            self.await_recording(pid)
            self.assertIn("cpu=1ms", self.status(pid)["settings"])
        self.assert_private()
        verdict = self.dump()
        self.assert_whole_stacks(verdict, 50)
        self.assertEqual({str(event["tid"]) for event in within(verdict.of(CPU), "deflate")},
                         set(workers))
        os.kill(master, signal.SIGQUIT)
        eventually(lambda: has_ended(master))
        self.assertEqual((self.tmp / "errors").read_text(), "")
        self.assertEqual(set(self.states()), {"stopped"})

    @needs("nginx")
    def test_nginx_is_still_recorded_after_a_binary_upgrade(self):
        old = self.nginx("")
        os.kill(old, signal.SIGUSR2)
        eventually((self.tmp / "pid.oldbin").exists)
        new = self.own_daemon(self.tmp / "pid")
        self.assertNotEqual(new, old)
        self.await_recording(new)
        self.assertIn(str(self.repo), self.recctl("status", new).stdout)

    @needs("memcached")
    def test_memcached_records_its_threads_after_dropping_privileges(self):
        program = self.run_with(EVERYTHING, "memcached", "-l", "127.0.0.1", "-p", self.port, "-u",
                                "nobody")
        self.await_port()
        for connection in range(4):
            with socket.create_connection(("127.0.0.1", self.port)) as client, \
                    client.makefile("rb") as answers:
                for batch in range(80):
                    key = f"key{connection}-{batch}"
                    client.sendall(f"set {key} 0 0 1 noreply\r\n0\r\n".encode() +
                                   f"incr {key} 1 noreply\r\n".encode() * 2000 +
                                   f"incr {key} 1\r\n".encode())
                    self.assertEqual(answers.readline(), b"2001\r\n")
        self.await_recording(program.pid)
        self.assert_private()
        verdict = self.dump()
        self.assert_whole_stacks(verdict, 50)
        self.assertGreater(len({event["tid"] for event in verdict.of(CPU)}), 2)
        program.process.terminate()
        program.finish()

    @unittest.skipUnless(os.path.exists("/usr/bin/python3"), "needs the system's Python")
    def test_python_computes_the_same(self):
        command = ["/usr/bin/python3", "-c", """if True:
            import concurrent.futures, hashlib, json, re, zlib
            def work(n):
                text = json.dumps([{"n": i * n, "s": str(i) * 5} for i in range(15000)])
                found = sorted(re.findall(r"[1-4]+", json.dumps(json.loads(text))))
                return hashlib.sha256(zlib.compress("".join(found).encode())).hexdigest()
            print(list(concurrent.futures.ThreadPoolExecutor(2).map(work, range(4))))"""]
        self.assertEqual(self.run_with(EVERYTHING, *command).finish(), output(*command))
        verdict = self.dump()
        self.assert_whole_stacks(verdict, 100)
        self.assertTrue(within(verdict.of(CPU), "_PyEval_EvalFrameDefault"))

    def test_a_cxx_program_that_throws_catches_the_same(self):
        count = 60_000
        self.assertEqual(int(self.run_with(EVERYTHING, THROWER, "throw", count).finish()),
                         count * (count - 1) // 2)
        verdict = self.dump()
        self.assert_whole_stacks(verdict, 100)
        self.assertTrue(within(verdict.of(CPU), "_Unwind_RaiseException"))
        self.assertGreater(len(within(verdict.of(CPU), "main")), 0.98 * len(verdict.of(CPU)))


if __name__ == "__main__":
    unittest.main()
