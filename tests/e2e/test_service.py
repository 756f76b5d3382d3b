"""Starting, stopping, settings and the control socket, and living inside a host."""

import errno
import os
import pathlib
import signal
import socket
import subprocess
import unittest

from support import (ENVIRONMENT, HOST, NOBODY, PATIENCE, RECCTL, SANITIZER, Case, Host, Verdict,
                     as_nobody, as_root, eventually, unsanitized)


class Starting(Case):
    def test_a_bad_setting_is_named_and_the_host_runs_on(self):
        host = self.launch()
        for settings, cause in [
            ("max-sise=1M", "nearest is 'max-size'"), ("flush=5", "needs a unit"),
            ("memory=lots", "not a size"), ("memory=1K", "below the least, 1MiB"),
            ("disk=maybe", "neither on nor off"), ("test.*.treshold=1ms", "'test.*.threshold'"),
            ("dir", "not key=value"), ('service="a', "closing quote"), ("x" * 20_000, "longer"),
        ]:
            code, text = host.attempt("start", f"dir={self.repo},{settings}")
            self.assertLess(code, 0)
            self.assertIn(cause, text)
        self.assertFalse(self.repo.exists())
        self.assertEqual((set(host.threads()), host("evaluations")), ({"host"}, "0"))
        host.finish()

    def test_a_directory_that_cannot_be_written_is_named_and_the_host_runs_on(self):
        (self.tmp / "file").touch()
        (self.tmp / "closed").mkdir(0o555)
        options = {"program": self.public(HOST), **as_nobody} if os.geteuid() == 0 else {}
        (self.tmp / "counts").touch()
        (self.tmp / "counts").chmod(0o666)
        host = self.launch(**options)
        for path, code in [("file/rec", errno.ENOTDIR), ("closed/rec", errno.EACCES),
                           ("closed", errno.EACCES)]:
            self.assertEqual(host.attempt("start", f"dir={path}"),
                             (-code, f"cannot record in {self.tmp / path}: {os.strerror(code)}"))
        host("here", 10)
        host.finish()
        self.assertEqual(self.shadows(), [])

    def test_calls_out_of_turn_say_so(self):
        host = self.launch()
        for call in ("stop",), ("dump", "x.jfr"), ("configure", "flush=1s"):
            self.assertEqual(host.attempt(*call),
                             (-errno.ESRCH, "nothing is recording; frec_start() comes first"))
        host("start", f"dir={self.repo}")
        self.assertEqual(host.attempt("start")[0], -errno.EALREADY)
        self.assertIn("No such file", host.attempt("dump", "missing/x.jfr")[1])
        self.assertIn("not a regular file", host.attempt("dump", self.tmp)[1])
        self.assertEqual(list(self.tmp.glob(".*")), [])

    def test_the_environment_wins_over_the_call_and_a_later_change_over_both(self):
        host = self.start("max-age=2h,flush=2s", environment={"FLIGHTREC": " Max_Age = 3 H\r\n"})
        self.assertRegex(self.status(host.pid)["settings"], "flush=2s.*max-age=3h")
        host("configure", "max-age=4h")
        self.assertIn("max-age=4h", self.status(host.pid)["settings"])
        code, text = self.launch(environment={"FLIGHTREC": "flush=soon"}).attempt("start")
        self.assertEqual(code, -errno.EINVAL)
        self.assertIn("FLIGHTREC: flush: 'soon'", text)

    def test_a_config_file_starts_a_process_and_changes_it(self):
        config = self.tmp / "app.conf"
        config.write_text("dir = rec  # beside this file\nmax-age = 2h\n")
        host = self.launch(environment={"FLIGHTREC": f"config={config}"})
        host("start", "max-age=1h")
        self.assertIn("max-age=2h", self.status(self.repo)["settings"])
        config.write_text("dir = rec\nmax-age = 3h\n")
        host("configure", "config=app.conf")
        self.assertIn("max-age=3h", self.status(self.repo)["settings"])
        config.write_text("dir = rec\nmemory = 2M\nmax-age = 4h\n")
        said = self.recctl("set", host.pid, "config=app.conf # again", "flush=2s").stderr
        self.assertRegex(said, "only at a start.*: dir, memory")
        self.assertRegex(self.status(self.repo)["settings"], "memory=16MiB.*flush=2s.*max-age=4h")

    def test_an_ambiguous_limit_deletes_nothing(self):
        host = self.start()
        host("here", 10)
        self.store(host)
        chunk, = self.chunks()
        two_hours_ago = chunk.stat().st_mtime - 7200
        os.utime(chunk, (two_hours_ago, two_hours_ago))
        (self.tmp / "app.conf").write_text("flush = 2s\nmax-age = 1M\n")
        for settings, cause in ("max-age=1M", "months"), ("config=app.conf", "app.conf:2: max-age"):
            self.assertIn(cause, host.attempt("configure", settings)[1])
            self.assertIn(cause, self.recctl("set", host.pid, settings, status=2).stderr)
            self.assertIn(cause, self.recctl("run", "-s", f"dir=rec,{settings}", "true",
                                             status=2).stderr)
            self.assertIn(cause, Host(self).attempt("start", f"dir=rec,{settings}")[1])
        host.finish()
        self.assertEqual(self.chunks(), [chunk])

    def test_a_change_is_applied_whole_or_not_at_all(self):
        host = self.start()
        before = self.status(host.pid)["settings"]
        self.assertIn("when the recording starts",
                      host.attempt("configure", "max-age=2h,disable=*,memory=2M")[1])
        self.assertEqual((self.status(host.pid)["settings"], host("evaluations")), (before, "2"))

    def test_the_default_directory_follows_systemd_and_then_xdg(self):
        places = {"STATE_DIRECTORY": f"{self.tmp}/a:/other", "XDG_STATE_HOME": f"{self.tmp}/b",
                  "HOME": f"{self.tmp}/c"}
        name = f"shop-{os.getpid()}"
        (self.tmp / name).symlink_to(HOST)
        for variable, path in [("STATE_DIRECTORY", "a"), ("XDG_STATE_HOME", "b"),
                               ("HOME", "c/.local/state")]:
            host = self.launch(environment=places, program=self.tmp / name)
            host("start")
            host("kinds")
            host.finish()
            self.assertTrue((self.tmp / path / "flightrec" / name / "index.db").exists())
            self.assertIn("test.Kinds",
                          self.recctl("summary", name, env={**ENVIRONMENT, **places}).stdout)
            places[variable] = ""

    def test_a_start_that_records_nothing_leaves_nothing(self):
        self.start().finish()
        self.assertEqual((self.states(), list(self.repo.glob("2*")), self.shadows()), ([], [], []))

    def test_a_limit_on_file_size_is_not_the_hosts_death(self):
        host = self.launch()
        host("limit-files", 0)
        self.assertEqual(host.attempt("start", f"dir={self.repo}")[0], -errno.EFBIG)
        host = self.launch()
        host("limit-files", 100_000)
        host("start", f"dir={self.repo},chunk-size=32KiB")
        host("emit", 1, 20_000, "plain", 0)
        self.assertEqual(host.attempt("dump", "big.jfr")[0], -errno.EFBIG)
        self.assertIn("private memory", self.status(host.pid)["arena"])
        self.assert_whole(self.dump(host.pid))


class Stopping(Case):
    def test_starting_again_leaves_nothing_over(self):
        host = self.start("test.Rich.rate=5,disable=test.Span")
        host("here", 100)
        host("stop")
        self.assertEqual(self.shadows(), [])
        descriptors = len(list(host.proc("fd").iterdir()))
        host("here", 100)
        for run in range(3):
            self.repo = self.tmp / f"run-{run}"
            host("start", f"dir={self.repo},memory={run + 1}MiB")
            host("here", 100)
            host("span", 1)
            host("stop")
            verdict = self.dump()
            self.assertEqual(verdict.runs, {1: [[200 + 100 * run, 300 + 100 * run]]})
            self.assertEqual((verdict.counts["test.Span"], verdict.counts["flightrec.Recording"]),
                             (1, 1))
            self.assertNotIn("flightrec.Throttled", verdict.counts)
            self.assertEqual(self.states(), ["stopped"])
        eventually(lambda: not any(name.startswith("frec-") for name in host.threads()))
        self.assertEqual(len(list(host.proc("fd").iterdir())), descriptors)
        self.assertNotIn("flightrec-2", host.proc("maps").read_text())

    def test_threads_may_emit_through_stops_and_starts(self):
        host = self.launch()
        host("begin", 3, -1, "mixed", 100)
        for _ in range(15):
            host("start", f"dir={self.repo},memory=2MiB")
            host("here", 1)
            host("stop")
        host("halt")
        self.assertEqual(self.states(), ["stopped"] * 15)
        self.assertEqual(self.dump().backwards, 0)

    def test_a_thread_stuck_in_an_event_holds_up_neither_stop_nor_start(self):
        host = self.start()
        host("hook", "emit.writing", "pause")
        host("begin", 1, 1, "rich", 0)
        host("await", "emit.writing")
        host("stop")
        host("start", f"dir={self.repo}")
        host("release", "emit.writing")
        host("halt")
        host("here", 50)
        self.assertEqual(self.dump().runs, {2: [[0, 50]]})

    def test_exit_keeps_its_status_and_the_events_of_exit_handlers(self):
        host = self.launch()
        host("atexit")
        host("start", f"dir={self.repo}")
        self.assertEqual(host.end("exit", 7), 7)
        self.assertEqual(self.shadows(), [])
        self.assert_whole(Verdict(*self.chunks()))
        self.assertEqual(self.states(), ["stopped"])

    def test_exit_while_others_emit_and_chunks_rotate_leaves_readable_chunks(self):
        for _ in range(5):
            self.afresh()
            host = self.start("memory=64MiB,flush=1ms,chunk-age=1ms")
            # No faster than the drain, or exit would run out of patience with the backlog.
            host("begin", 3, -1, "mixed", 50_000 if SANITIZER else 2000)
            eventually(self.chunks)
            self.assertEqual(host.end("exit", 5), 5, host.stderr())
            self.assertEqual(self.states(), ["stopped"])
            verdict = self.dump()
            self.assertEqual({runs[0][0] for runs in verdict.runs.values()}, {0})
            self.assertEqual({len(runs) for runs in verdict.runs.values()}, {1})

    def test_exit_does_not_wait_for_a_rotation_that_is_stuck(self):
        host = self.start()
        host("here", 100)
        host("hook", "rotation.drained", "pause")
        host("configure", "flush=1ms,chunk-age=1ms")
        host("await", "rotation.drained")
        host("here", 100)
        self.assertEqual(host.end("exit", 5), 5)
        self.assert_whole(self.dump())

    @unsanitized("it has a thread of its own", "thread")
    def test_our_threads_do_not_keep_a_process_alive(self):
        host = self.start()
        self.assertEqual(host.end("end-main-thread"), 0)
        self.assertEqual(host.process.stdout.read(), b"0\tbuffered until exit\n")
        self.assertEqual(self.states(), ["stopped"])
        self.assert_whole(self.dump())


class Hosting(Case):
    def test_our_threads_block_every_signal_but_faults(self):
        host = self.start()
        faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}
        ours = {"frec-recorder", "frec-keeper"}
        host("hook", "keeper.storing", "pause")
        host("here", 1)
        self.rotate(host)
        host("await", "keeper.storing")
        # Until a thread runs it has its parent's name, and glibc blocks the faults too.
        eventually(lambda: ours <= host.threads().keys())
        for name in ours:
            status = (host.threads()[name] / "status").read_text()
            mask = int(status.split("SigBlk:")[1].split()[0], 16)
            open_to = {number for number in signal.valid_signals() if not mask >> number - 1 & 1}
            self.assertEqual(open_to - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTRAP,
                                        signal.SIGSYS}, faults, name)
        host("release", "keeper.storing")
        self.assertEqual(host("take-sigterm"), str(int(signal.SIGTERM)))
        host.finish()

    def test_neither_environment_nor_arguments_are_recorded(self):
        host = self.start(prefix=["sh", "-c", 'exec "$0" --password=hunter2'],
                          environment={"SECRET": "hunter2"})
        host("here", 20)
        self.dump(host.pid)
        host.end("crash", "abort")
        files = [path for path in self.tmp.rglob("*") if path.is_file()]
        self.assertGreater(len(files), 4)
        self.assertEqual([path for path in files if b"hunter2" in path.read_bytes()], [])


class Control(Case):
    def connect(self):
        client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        client.settimeout(PATIENCE)
        self.addCleanup(client.close)
        client.connect(str(next(self.repo.glob("*/control"))))
        return client

    def test_the_socket_works_below_a_very_long_path(self):
        self.repo = self.tmp.joinpath(*["a long n\u00e4me" * 15] * 19)
        self.assertGreater(len(bytes(self.repo)), 3400)
        host = self.start()
        host("here", 20)
        self.assertIn("Changed", self.recctl("set", host.pid, "max-age=2h").stdout)
        self.assertIn("max-age=2h", self.status(self.repo)["settings"])
        self.assertEqual(self.value("SELECT count(*) FROM chunks", host.pid), 1)
        self.assertNotIn("index", self.status(self.repo).get("warning", ""))
        self.assert_whole(self.dump(host.pid))

    def test_nonsense_and_oversized_requests_are_refused(self):
        self.start()
        for request, code in [(b"\xff\0\1", errno.EINVAL), (b"reboot", errno.ENOSYS),
                              (b"set " + b"x" * 100_000, errno.E2BIG)]:
            client = self.connect()
            client.send(request)
            self.assertEqual(int(client.recv(4096).split()[0]), code)

    def test_silent_and_vanishing_clients_hold_up_nobody(self):
        host = self.start("memory=64MiB")
        host("begin", 1, -1, "mixed", 2000)
        silent = [self.connect() for _ in range(40)]
        for _ in range(10):
            with self.connect() as client:
                client.send(b"seal")
        stalled = subprocess.Popen([RECCTL, "dump", str(host.pid), "-o", "-"], env=ENVIRONMENT,
                                   stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        dumps = [self.tmp / f"{i}.jfr" for i in range(10)]
        clients = [subprocess.Popen([RECCTL, "dump", str(host.pid), "-o", dump], env=ENVIRONMENT,
                                    stdout=subprocess.DEVNULL) for dump in dumps]
        self.assertEqual([client.wait(PATIENCE) for client in clients], [0] * 10)
        stalled.kill()
        stalled.communicate()
        self.assertEqual({client.recv(1) for client in silent}, {b""})
        host("halt")
        for dump in dumps:
            self.assertEqual(len(Verdict(dump).runs[1]), 1)
        self.assert_whole(self.dump(host.pid))
        host.finish()

    @as_root
    def test_another_user_reaches_neither_socket_nor_arena_nor_chunks(self):
        for mode in 0o700, 0o755:
            self.afresh()
            self.repo.mkdir()
            self.repo.chmod(mode)
            host = self.launch()
            host("umask", 0)
            host("start", f"dir={self.repo}")
            host("here", 10)
            self.store(host)
            files = [path for top in (self.repo, self.shadows()[0].parent)
                     for path in top.rglob("*")]
            self.assertLessEqual({"arena", "control", "index.db", "00000001.jfr.lz4"},
                                 {path.name for path in files})
            for path in files:
                result = subprocess.run(["test", "-r", path, "-o", "-w", path], **as_nobody)
                self.assertEqual(result.returncode, 1, path)
            result = self.recctl("dump", host.pid, "-o", "/dev/null", status=1,
                                 program=self.public(RECCTL), **as_nobody)
            self.assertIn("another user's", result.stderr)

    @as_root
    def test_the_socket_itself_refuses_another_user(self):
        self.start()
        control = next(self.repo.glob("*/control"))
        for path in self.repo, control:
            path.chmod(0o777)
        os.seteuid(NOBODY)
        try:
            client = self.connect()
        finally:
            os.seteuid(0)
        client.send(b"set disable=*")
        self.assertEqual(int(client.recv(4096).split()[0]), errno.EPERM)
        self.assertNotIn("disable", self.status(self.repo)["settings"])


class Triggers(Case):
    def await_dump(self, count=1):
        eventually(lambda: len(list(self.repo.glob("dumps/*.jfr"))) == count)
        return self.query("SELECT path, reason FROM dumps ORDER BY id")[-1]

    def test_a_slow_event_gives_a_dump_of_the_time_around_it(self):
        host = self.start("test.Span.dump-over=1h,dump-before=1ms,dump-after=1h")
        host("text", "long before", 1)
        self.rotate(host)
        host("span", 20_000)
        self.rotate(host)
        host("configure", "test.Span.dump-over=2ms")
        host("span", 3000)
        host("text", "after", 1)
        self.assertEqual(list(self.repo.glob("dumps/*")), [])
        host.finish()
        path, reason = self.await_dump()
        self.assertRegex(reason, r"^test.Span took \d+\.\d{3} ms$")
        verdict = Verdict(self.repo / path)
        self.assertEqual(verdict.fields("test.Text", "str"), ["after"])
        self.assertEqual(verdict.fields("flightrec.Dump", "reason"), [reason])

    def test_triggers_in_the_cool_down_are_only_counted(self):
        host = self.start("dump-after=0,dump-cooldown=1h")
        host("here", 10)
        host("signalled-trigger")
        path, reason = self.await_dump()
        self.assertEqual(reason, "from a handler")
        self.assert_whole(Verdict(self.repo / path))
        for _ in range(3):
            host("trigger", "again")
        self.assertEqual(self.status(host.pid)["triggers"], "3 ignored in a cool-down")
        host.finish()
        self.assertEqual(self.value("SELECT count(*) FROM dumps"), 1)

    def test_after_the_cool_down_a_trigger_works_again(self):
        host = self.start("dump-after=0,dump-cooldown=off,disk=off")
        for count, reason in enumerate(["first", "it's \"second\"; --"], 1):
            host("trigger", reason)
            self.assertEqual(self.await_dump(count)[1], reason)

    def test_dump_on_exit(self):
        for settings in "", "disk=off":
            self.afresh()
            host = self.start(f"dump-on-exit=yes,{settings}")
            host("here", 100)
            self.assertEqual(host.end("exit", 0), 0)
            path, reason = self.await_dump()
            self.assertEqual((reason, self.shadows()), ("exit", []))
            self.assert_whole(Verdict(pathlib.Path(self.repo, path)))


if __name__ == "__main__":
    unittest.main()
