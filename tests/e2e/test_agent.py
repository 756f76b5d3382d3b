"""recctl agent's profiles: its rounds, its files and Pyroscope; and settings that expire."""

import base64
import contextlib
import os
import re
import shutil
import signal
import sqlite3
import time
import unittest

from agent.case import OLDER, AgentCase
from agent.mocks import HANG, Mock, Pyroscope, closed_port
from exports.formats import pprof, pprof_top, with_pprof
from running import Program
from support import ENVIRONMENT, SANITIZER, SOURCE, eventually, unsanitized, with_namespaces

SHORT = ["--types", "cpu=1ms", "--duration", "300ms"]
OFTEN = [*SHORT, "--interval", "300ms"]
FOR_GOOD = ["--types", "cpu=1ms", "--duration", "1h", "--interval", "1h"]
SECRET = "hunter2-s3cret"

single_threaded = unsanitized("recctl has one thread", "thread")


class BusyCase(AgentCase):
    def busy(self, settings="", **options):
        host = self.start(settings, **options)
        host("worker", "busy")
        return host

    def await_setting(self, host, key, value):
        eventually(lambda: self.setting(host, key) == value, f"{key}={value}")

    def files(self):
        return sorted((self.tmp / "out").glob("*"))


class TemporaryChanges(BusyCase):
    def test_the_process_undoes_one_by_itself(self):
        host = self.busy("cpu=20ms")
        self.recctl("set", host.pid, "cpu=1ms", "test.Plain.rate=5", "--for", "100 MS")
        self.await_setting(host, "cpu", "20ms")
        self.assertNotIn("test.Plain", self.status(host.pid)["settings"])
        self.assertNotIn("temporary", self.status(host.pid))

    def test_a_lasting_change_wins_over_it_and_outlasts_it(self):
        host = self.start()
        self.recctl("set", host.pid, "cpu=1ms", "wall=1s", "--for", "1h")
        self.assertIn("1 of the changes", self.status(host.pid)["temporary"])
        self.recctl("set", host.pid, "cpu=30ms")
        self.recctl("set", host.pid, "cpu=2ms", "wall=2s", "--for", "50ms")
        self.await_setting(host, "cpu", "30ms")
        self.assertEqual(self.setting(host, "wall"), "1s")

    def test_too_many_are_refused_and_change_nothing(self):
        host = self.start()
        for minutes in range(1, 17):
            self.recctl("set", host.pid, f"max-age={minutes}m", "--for", "1h")
        self.assertIn("16 temporary changes",
                      self.recctl("set", host.pid, "max-age=1s", "--for", "1h", status=1).stderr)
        self.assertEqual(self.setting(host, "max-age"), "16m")


@single_threaded
class Rounds(BusyCase):
    @with_pprof
    def test_a_round_gives_the_samples_of_its_time_and_puts_the_setting_back(self):
        host = self.busy()
        self.once(host.pid, "--profiles", "out/web", *SHORT)
        file, = self.files()
        self.assertRegex(file.name, rf"^web_cpu_host_{host.pid}_\d{{8}}T\d{{6}}\.\d{{6}}Z\.pb\.gz$")
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        self.assertRegex(pprof(file, "-raw"), r"Period: 1000000\n.*\nDuration: 300m")
        self.assertEqual(self.setting(host, "cpu"), "off")
        recorded = self.recctl("export", "folded", host.pid, "--include", "work_here").stdout
        self.assertTrue(0 < pprof_top(file)["work_here"][1] <= sum(
            int(line.split()[-1]) for line in recorded.splitlines()))

    @with_pprof
    def test_the_time_in_which_nothing_was_sampled_is_part_of_the_round(self):
        host = self.start("flush=1ms")
        self.once(host.pid, "--profiles", "out/", "--types", "wall=30ms", "--duration", "300ms")
        self.assertIn("Duration: 300m", pprof(self.files()[0], "-raw"))

    @with_pprof
    def test_a_source_that_is_on_is_only_read(self):
        host = self.busy("cpu=2ms")
        self.once(self.repo, "--profiles", "out/", *SHORT)
        self.assertIn("Period: 2000000\n", pprof(self.files()[0], "-raw"))
        self.assertEqual(self.setting(host, "cpu"), "2ms")

    def test_each_interval_has_a_round_of_each_type_and_wall_only_on_request(self):
        host = self.busy("heap=1KiB,cpu=1ms")
        host("keep", 0, 10)
        self.agent(host.pid, "--profiles", "out/", "--duration", "200ms", "--interval", "200ms",
                   "--rounds", 2).wait()
        self.assertEqual([file.name.split("_")[0] for file in self.files()],
                         ["cpu", "cpu", "heap", "heap"])
        self.once(host.pid, "--profiles", "out/", "--types", " Wall = 10 ms", "--duration", "300ms")
        self.assertEqual(self.files()[-1].name[:5], "wall_")
        self.assertEqual(self.setting(host, "wall"), "off")

    def test_what_is_unavailable_or_empty_is_logged_and_skipped(self):
        host = self.start()
        said = self.once(host.pid, "--profiles", "out/", "--types", "heap,cpu=1h", "--duration",
                         "10ms")
        self.assertIn("no heap profile of host: its heap sampling is off", said)
        self.assertIn("no cpu profile of host: a round had no CPU samples", said)
        self.assertEqual((self.files(), self.setting(host, "heap")), ([], "off"))

    def test_a_frozen_process_holds_up_no_other(self):
        frozen, host = self.busy(), self.busy()
        frozen.process.send_signal(signal.SIGSTOP)
        said = self.once(self.repo, "--profiles", "out/", *SHORT)
        self.assertIn(f"({frozen.pid}): it does not answer", said)
        self.assertEqual([file.name.split("_")[2] for file in self.files()], [str(host.pid)])

    def test_a_killed_agent_leaves_no_sampling_on(self):
        host = self.busy()
        agent = self.agent(host.pid, "--profiles", "out/", *SHORT, "--interval", "300ms")
        # Frozen at a moment when it has sampling on, so that it cannot be the one to end it.
        job, = eventually(agent.jobs)
        while True:
            self.await_setting(host, "cpu", "1ms")
            os.kill(job, signal.SIGSTOP)
            if self.setting(host, "cpu") == "1ms":
                break
            os.kill(job, signal.SIGCONT)
        agent.kill()
        self.await_setting(host, "cpu", "off")

    @with_namespaces("--user")
    def test_a_child_born_within_a_round_has_no_thread_that_would_keep_it_from_unshare(self):
        host = self.start_to_fork()
        self.agent(host.pid, "--profiles", "out/", *FOR_GOOD)
        self.await_setting(host, "cpu", "1ms")
        host("fork")
        host("user-namespace")
        host("exit", 0)
        self.assertEqual(self.setting(host, "cpu"), "1ms")

    def test_a_pause_ends_the_round_and_a_stop_cancels_it(self):
        host = self.busy()
        agent = self.agent(host.pid, "--profiles", "out/", *FOR_GOOD)
        self.await_setting(host, "cpu", "1ms")
        host("work", 100)
        agent.signal(signal.SIGUSR1)
        agent.await_saying("Wrote")
        self.assertEqual(self.setting(host, "cpu"), "off")
        self.assertIn("Profiling is paused", agent.stop())

        agent = self.agent(host.pid, "--profiles", "out/", *FOR_GOOD)
        self.await_setting(host, "cpu", "1ms")
        agent.stop()
        self.assertEqual((self.setting(host, "cpu"), len(self.files())), ("off", 1))

    def test_rounds_go_on_after_a_pause(self):
        agent = self.agent(self.busy().pid, "--profiles", "out/", *OFTEN)
        agent.await_saying("Wrote")
        agent.signal(signal.SIGUSR1)
        agent.await_saying("paused")
        agent.signal(signal.SIGUSR2)
        agent.await_saying("(?s)resumed.*Wrote")
        agent.stop()

    def test_it_finds_a_service_that_starts_later_and_ends_with_a_pid(self):
        agent = self.agent(self.repo, "--profiles", "out/", *OFTEN)
        agent.await_saying("there is no repository at .* yet")
        host = self.busy()
        agent.await_saying(f"Wrote .*_{host.pid}_")
        agent.stop()
        agent = self.agent(host.pid, "--profiles", "out/", *OFTEN)
        agent.await_saying("Wrote")
        host.kill()
        agent.wait()

    def test_retention_takes_only_the_oldest_of_its_own_files(self):
        host = self.busy()
        (self.tmp / "out").mkdir()
        old, large, small = (f"a_cpu_x_{pid}_20200101T000000.000000Z.pb.gz" for pid in (1, 2, 3))
        others = ["a_notes.pb.gz", "ab" + old[1:], old[2:]]
        for name, age, size in [(old, 7200, 1), (large, 60, 100_000), (small, 30, 1),
                                *((name, 7200, 1) for name in others)]:
            (path := self.tmp / "out" / name).write_bytes(bytes(size))
            os.utime(path, (path.stat().st_mtime - age,) * 2)
        for flags, kept in (["--max-age", "1h"], [large, small]), (["--max-size", "90k"], [small]):
            self.once(host.pid, "--profiles", "out/a", *SHORT, *flags)
            self.assertEqual([file.name for file in self.files() if "_host_" not in file.name],
                             sorted(kept + others))


@single_threaded
class ToPyroscope(BusyCase):
    def setUp(self):
        super().setUp()
        self.server = Pyroscope(self)
        self.to_server = ["--pyroscope", self.server.url]

    def top(self, upload, *flags):
        (self.tmp / "got.pb.gz").write_bytes(upload.request.body)
        return pprof_top(self.tmp / "got.pb.gz", *flags)

    def outbox(self, sql):
        with contextlib.closing(sqlite3.connect(next(self.tmp.glob("state/pyroscope-*.db")))) as db:
            with db:
                return db.execute(sql).fetchall()

    @with_pprof
    def test_the_workers_of_a_service_become_one_profile_of_each_type(self):
        for host in self.busy("heap=1KiB"), self.busy("heap=1KiB"):
            host("keep", 0, 100)
        self.once(self.repo, "--pyroscope", self.server.url + "/ingest/", "--profiles", "out/",
                  "--types", "cpu=1ms,wall=10ms,heap", "--duration", "300ms", "--label",
                  " region = eu west ")
        uploads = {upload.series: upload for upload in self.server.accepted}
        self.assertEqual((len(self.server.requests), len(uploads), len(self.files())), (3, 3, 6))
        for series, kind, function, flags in [
                ("process_cpu", "cpu", "work_here", []), ("wall", "wall", "work_here", []),
                ("memory", "heap", "keep_large", ["-sample_index=inuse_space"])]:
            self.assertEqual((uploads[series].service, uploads[series].labels), ("host", {
                "host": os.uname().nodename, "region": "eu west",
                "version": self.value("SELECT build_id FROM recordings")}))
            self.assertEqual(self.top(uploads[series], *flags)[function][1], sum(
                pprof_top(file, *flags)[function][1] for file in self.tmp.glob(f"out/{kind}_*")))

    @with_pprof
    def test_a_round_that_switches_a_sampler_on_is_scaled_to_its_interval(self):
        self.agent(self.busy().pid, *self.to_server, "--profiles", "out/", *SHORT, "--interval",
                   "900ms", "--rounds", 1).wait()
        (upload,), (file,) = self.server.accepted, self.files()
        self.assertEqual((self.top(upload)["work_here"][1], upload.seconds),
                         (3 * pprof_top(file)["work_here"][1], 0.9))

    @with_pprof
    def test_a_sampler_that_is_on_is_read_for_whole_intervals_ended_processes_too(self):
        self.busy("cpu=1ms")
        agent = self.agent(self.repo, *self.to_server, "--types", "cpu", "--duration", "10ms",
                           "--interval", "500ms")
        eventually(lambda: self.server.accepted)
        brief = self.start("cpu=1ms")
        brief("work", 50)
        brief.finish()
        ended = time.time_ns()
        eventually(lambda: int(self.server.accepted[-1].request.query["until"]) > ended)
        agent.stop()
        samples = self.query('SELECT start_ns FROM "jdk.ExecutionSample"')
        for upload in self.server.accepted:
            since, until = (int(upload.request.query[key]) for key in ("from", "until"))
            self.assertGreaterEqual(until - since, 500e6)
            # Each busy thread may be within its handler at the interval's end.
            self.assertAlmostEqual(
                sum(own for own, _ in self.top(upload, "-sample_index=samples").values()),
                sum(since <= start < until for start, in samples), delta=2)

    @with_pprof
    def test_allocations_of_the_whole_interval_count_but_no_blocks_of_the_dead(self):
        stays, ends = self.start("heap=1KiB"), self.start("heap=1KiB")
        stays("keep", 0, 10)
        agent = self.agent(self.repo, *self.to_server, "--types", "heap", "--duration", "1ms",
                           "--interval", "500ms")
        eventually(lambda: self.server.accepted)
        before = self.top(self.server.accepted[0], "-sample_index=inuse_space")["keep_large"]
        ends("keep", 0, 10)
        ends.finish()
        ended = time.time_ns()
        eventually(lambda: int(self.server.accepted[-1].request.query["until"]) > ended)
        agent.stop()
        self.assertEqual(
            self.top(self.server.accepted[-1], "-sample_index=inuse_space")["keep_large"], before)
        self.assertEqual(
            sum(own for upload in self.server.accepted
                for own, _ in self.top(upload, "-sample_index=alloc_space").values()),
            self.value(f'SELECT sum(weight) FROM "flightrec.Allocation"'
                       f" WHERE event_pid = {ends.pid}"))

    def test_recorded_names_cannot_add_labels(self):
        Program(self, [OLDER, "a,admin=1}\x1b", "scatter=1", "ready"], {
            "FLIGHTREC": f'dir={self.repo},heap=1KiB,service=".caf\u00e9{{x=1}}"'}).expect("ready")
        self.once(self.repo, *self.to_server, "--profiles", "out/", "--types", "heap", "--label",
                  "version=1.2")
        upload, = self.server.accepted
        self.assertEqual((upload.service, upload.labels),
                         ("_caf___x_1_", {"host": "a_admin=1_\\x1b", "version": "1.2"}))
        self.assertEqual(len(self.files()), 1)

    @with_pprof
    @unittest.skipIf(SANITIZER, "too slow to keep every sample")
    def test_a_profile_beyond_the_limits_keeps_its_totals(self):
        Program(self, [OLDER, "web", "scatter=20000", "ready"], {
            "FLIGHTREC": f"dir={self.repo},heap=1KiB,memory=128MiB"}).expect("ready")
        self.once(self.repo, *self.to_server, "--types", "heap", "--duration", "1h")
        upload, = self.server.accepted
        top = self.top(upload, "-sample_index=alloc_objects")
        self.assertEqual(top["main"][1] + top["[other stacks]"][1], 20000)
        self.assertGreater(upload.samples, 4000)

    def test_credentials_come_from_the_environment_or_a_file(self):
        host = self.busy()
        (self.tmp / "token").write_text(SECRET + "\r\n")
        for variables in ({"USER": "ann", "PASSWORD": SECRET, "TENANT": "blue"},
                          {"TOKEN_FILE": "token"}):
            self.once(host.pid, *self.to_server, *SHORT, environment={
                f"FLIGHTREC_PYROSCOPE_{name}": value for name, value in variables.items()})
        self.assertEqual([(request.headers["Authorization"], request.headers["X-Scope-OrgID"])
                          for request in self.server.requests],
                         [("Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode(), "blue"),
                          (f"Bearer {SECRET}", None)])

    def test_a_wrong_credential_or_a_server_error_loses_nothing_and_shows_no_secret(self):
        host = self.busy()
        for answer, message in (((401, f"bad token {SECRET}"), "credentials are refused"),
                                ((500, "disk\x1b[2J full"), r"has an error \(HTTP 500\): disk")):
            self.server.always = answer
            agent = self.agent(host.pid, *self.to_server, *OFTEN,
                               environment={"FLIGHTREC_PYROSCOPE_TOKEN": SECRET})
            agent.await_saying(message)
            self.assertNotRegex(agent.stop(), f"{SECRET}|\x1b")
        waiting = [row[0] for row in self.outbox("SELECT profile FROM outbox ORDER BY id")]
        self.assertTrue(waiting)
        self.assertNotIn(SECRET.encode(), next(self.tmp.glob("state/*.db")).read_bytes())
        self.server.always = None
        self.once(host.pid, *self.to_server, "--types", "heap")
        self.assertEqual([upload.request.body for upload in self.server.accepted], waiting)
        self.assertEqual(self.outbox("SELECT id FROM outbox"), [])

    def test_retries_back_off_with_jitter_and_once_gives_up(self):
        host = self.busy()
        url = closed_port(self)
        agents = [self.agent(host.pid, "--pyroscope", f"{url}/{path}", "--profiles", "out/",
                             *SHORT, "--once") for path in "ab"]
        waits = []
        for agent in agents:
            said = agent.wait(1)
            self.assertIn("cannot connect: Connection refused; what is left waits", said)
            first, second = (float(number) / (1000 if unit == "ms" else 1) for number, unit
                             in re.findall(r"trying again in ([\d.]+)(m?s)", said))
            self.assertTrue(0.5 <= first <= 1 <= second <= 2, said)
            waits.append((first, second))
        self.assertNotEqual(*waits)

    def test_the_server_sets_the_pace(self):
        self.server.script = [(429, "slow down", {"Retry-After": 2})]
        self.agent(self.busy().pid, *self.to_server, *OFTEN, "--rounds", 2).wait()
        refused, again, later = self.server.requests
        self.assertEqual(refused.body, again.body)
        self.assertGreaterEqual(again.time - refused.time, 2)
        self.assertGreaterEqual(int(later.query["from"]) - int(again.query["until"]), 2e9)

    def test_what_the_server_will_never_take_is_dropped_and_counted(self):
        self.server.script = [(413, "too large"), *[(422, "invalid")] * 3]
        said = self.agent(self.busy().pid, *self.to_server, *OFTEN, "--rounds", 2).wait(1)
        self.assertRegex(said, "(?s)dropped, 1 since .*too large.*dropped, 2 since .*invalid")
        self.assertEqual(len(self.server.requests), 4)

    def test_a_profile_dropped_in_the_last_round_does_not_end_the_other_jobs(self):
        self.server.always = 400, "never"
        host, warehouse = self.busy(), Mock(self)
        agent = self.agent(host.pid, *self.to_server, *OFTEN, "--rounds", 1,
                           "--clickhouse", warehouse.url)
        agent.await_saying("dropped")
        eventually(lambda: len(agent.jobs()) == 1)
        host.kill()
        self.assertRegex(agent.wait(3), r"Sent \d+ chunk")

    def test_a_silent_server_delays_no_rotation_and_no_stop_and_the_backlog_is_bounded(self):
        host = self.busy("chunk-age=50ms")
        self.server.always = HANG
        agent = self.agent(host.pid, *self.to_server, *OFTEN)
        eventually(lambda: self.server.requests)
        before = len(self.chunks())
        eventually(lambda: host("here", 1) is not None and len(self.chunks()) > before + 2)
        # Had it waited for the upload, it would have said why that failed.
        self.assertEqual(agent.stop(), "")

        self.outbox("INSERT INTO outbox (name, start_ns, profile) WITH RECURSIVE n(i) AS (SELECT 1"
                    " UNION SELECT i + 1 FROM n LIMIT 40) SELECT name, start_ns - (i = 40) *"
                    " 3600000000000, zeroblob(1 << 20) FROM n, outbox")
        agent = self.agent(host.pid, *self.to_server, *OFTEN)
        agent.await_saying("(?s)1 profile is dropped.*too old.*8 profiles are .* backlog is full")
        agent.stop()
        self.assertEqual(self.outbox("SELECT sum(length(profile)) FROM outbox"), [(32 << 20,)])

    @unittest.skipUnless(shutil.which("openssl"), "needs openssl")
    def test_a_certificate_is_verified(self):
        host, server = self.busy(), Pyroscope(self, tls=True)
        agent = self.agent(host.pid, "--pyroscope", server.url, *OFTEN)
        agent.await_saying("certificate cannot be trusted")
        agent.stop()
        self.assertEqual(server.requests, [])
        self.once(host.pid, "--pyroscope", server.url, "--types", "heap",
                  environment={"SSL_CERT_FILE": str(server.certificate)})
        self.assertTrue(server.accepted)

    def test_two_agents_cannot_share_their_progress(self):
        host = self.busy()
        self.agent(host.pid, *self.to_server, *OFTEN).await_saying("Sent 1 profile")
        self.assertIn("another agent sends to the same destination",
                      self.once(host.pid, *self.to_server, *SHORT, status=1))


@single_threaded
class Usage(AgentCase):
    def test_a_mistake_is_refused_before_anything_is_sent_or_written(self):
        server = Mock(self)
        files, pyroscope = ["--profiles", "out/"], ["--pyroscope", server.url]
        for arguments, message in [
                ([], "needs a destination"),
                ([*files, "--types", "cpu,lock"], "there is no 'lock'"),
                ([*files, "--types", "cpu=off"], "leave it out"),
                ([*files, "--types", "cpu=10"], "unit"),
                ([*files, "--types", "heap=1k"], "only where it is on"),
                ([*files, "--types", "cpu,wall", "--duration", "31s"], "62s.*more than.*1m"),
                ([*files, "--duration", "0"], "--duration is from 1ms"),
                ([*files, "--rounds", "many"], "not a whole number"),
                ([*files, "--events", "a.B"], "--events needs --clickhouse"),
                ([*files, SOURCE / "README.md"], "is a file"),
                ([*pyroscope, "--label", "a=1,b=2"], "one --label for each"),
                ([*pyroscope, "--label", "my-key=1"], "only letters"),
                ([*pyroscope, "--label", "region"], "KEY=VALUE"),
                ([*pyroscope, *(f"--label=k{i}=v" for i in range(21))], "20 labels at most"),
                (["--pyroscope", server.url[7:]], "must begin with https://"),
                (["--pyroscope", server.url.replace("//", f"//ann:{SECRET}@")], "a password"),
                (["--clickhouse", server.url] * 2, "shards of one --cluster"),
                (["--s3", server.url], "takes s3://BUCKET"),
                (["--s3", "s3://bucket"], "AWS_ACCESS_KEY_ID")]:
            with self.subTest(arguments):
                said = self.recctl("agent", self.repo, "--state", "state", *arguments, status=2,
                                   env={**ENVIRONMENT, "AWS_ENDPOINT_URL": server.url}).stderr
                self.assertRegex(said, message)
                self.assertNotIn(SECRET, said)
        self.assertEqual((server.requests, list(self.tmp.iterdir())), ([], []))

    def test_once_fails_if_a_source_is_missing_or_the_prefix_cannot_be_written(self):
        self.assertIn("no repository at", self.once(self.repo, "--profiles", "out/", status=1))
        (self.tmp / "file").touch()
        self.assertIn("cannot write profiles in file/: Not a directory",
                      self.once(self.repo, "--profiles", "file/x", status=1))


if __name__ == "__main__":
    unittest.main()
