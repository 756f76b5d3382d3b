"""recctl agent's chunks and dumps: what it finds, and what it does when a destination fails."""

import contextlib
import os
import pathlib
import re
import signal
import sqlite3
import unittest
import zlib

from agent.case import OLDER, AgentCase
from agent.mocks import HANG, LockedBucket, Mock, closed_port
from running import Program
from support import (ENVIRONMENT, HOST, NOBODY, RECCTL, as_nobody, as_root, eventually,
                     make_sqlite_refuse, unsanitized, with_namespaces)

SECRET = "hunter2-s3cret"


def as_the_unit():
    unit = (RECCTL.parent / "agent/flightrec-agent.service").read_text()
    bounds = ",+".join(["-all", *re.findall(r"\bCAP_(\w+)", unit)]).lower()
    return ["setpriv", "--no-new-privs", f"--bounding-set={bounds}"]


def holds(pid, inode):
    """Whether the process has that file open."""
    for descriptor in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(descriptor.stat(), inode):
                return True
    return False


@unsanitized("recctl has one thread", "thread")
class DeliveryCase(AgentCase):
    to_s3 = ["--s3", " S3://bucket/fleet/ "]

    def setUp(self):
        super().setUp()
        self.server = LockedBucket(self, "id", SECRET)
        self.environment = {"AWS_ENDPOINT_URL": self.server.url, "AWS_ACCESS_KEY_ID": "id",
                            "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": SECRET + "-2"}

    def assert_sent_once(self):
        files = [(f"{path.parent.name}/{path.name}", path.read_bytes())
                 for path in self.tmp.glob("**/*.jfr*")]
        self.assertTrue(files)
        self.assertEqual(sorted((request.path.split("/", 5)[5], request.body)
                                for request in self.server.accepted), sorted(files))


class Finding(DeliveryCase):
    def test_new_services_workers_and_the_dead_are_found_and_each_file_is_sent_once(self):
        agent = self.agent(self.tmp / "*/rec", *self.to_s3)
        agent.await_saying("no repository at")
        self.repo = self.tmp / "one/rec"
        host = self.start_to_fork("service=one")
        host("here", 1)
        host("fork")
        host("here", 1)
        host("exit", 0)
        host.kill()
        self.serve("crash", host="../x", repo=self.tmp / "two/rec", status=-signal.SIGSEGV)
        agent.await_saying("Salvaged .* of (one .*unclean|app .*crashed)", 2)
        agent.stop()
        self.once(self.tmp / "*/rec", *self.to_s3)
        self.assertEqual(self.once(self.tmp / "*/rec", self.repo, *self.to_s3), "")
        # The stop may have cut an upload short of its answer.
        self.server.accepted = list({each.path: each for each in self.server.accepted}.values())
        self.assert_sent_once()
        self.assertEqual({request.path.rsplit("/", 2)[0] for request in self.server.accepted},
                         {f"/bucket/fleet/one/{os.uname().nodename}", "/bucket/fleet/app/_._x"})

    @as_root
    @with_namespaces("--pid", "--mount", "--fork")
    def test_without_a_source_it_serves_the_whole_host_with_the_units_capabilities(self):
        (self.tmp / "theirs").mkdir()
        os.chown(self.tmp / "theirs", NOBODY, NOBODY)
        # A host of its own, so that it finds no other test's processes.
        script = f"""
            set -e; mount -t tmpfs none /dev/shm; mount --bind . /var/lib
            mkfifo ready hold; exec 3<>hold
            as="setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
            FLIGHTREC=dir=theirs/live,heap=1k $as $0 b scatter=1 ready <hold >ready &
            read line <ready
            STATE_DIRECTORY=/var/lib/theirs $as $0 a crash || true
            {" ".join(as_the_unit())} "$@" """
        said = self.once(*self.to_s3, "--profiles", "out/", "--types", "heap",
                         environment={"HOME": str(self.tmp), "XDG_STATE_HOME": ""},
                         prefix=["unshare", "--pid", "--mount-proc", "--fork", "sh", "-c", script,
                                 self.public(OLDER)])
        self.assertRegex(said, "Salvaged .* crashed")
        self.assertRegex(said, "Wrote out/heap_app_")
        self.assertEqual(len([each for each in self.server.accepted if "/app/a/" in each.path]), 2)
        self.assertEqual({path.stat().st_uid for path in self.tmp.glob("theirs/**/*")}, {NOBODY})

    @as_root
    def test_the_units_capabilities_reach_the_workers_of_a_root_master(self):
        host = self.start_to_fork()
        worker = host("fork")
        host("drop", NOBODY)
        host("here", 1)
        host("worker", "busy")
        self.status(worker)
        said = self.once(self.repo, "--profiles", "out/", "--types", "cpu=1ms", "--duration",
                         "200ms", prefix=as_the_unit())
        self.assertRegex(said, f"Wrote out/cpu_.*_{worker}_")
        os.kill(int(worker), signal.SIGKILL)
        host.answer()
        self.assertIn(f"({worker}): unclean",
                      self.once(self.repo, *self.to_s3, prefix=as_the_unit()))

    def test_what_a_second_salvage_adds_from_an_arena_that_it_could_not_see_is_sent(self):
        arenas, hidden = self.tmp / "arenas", self.tmp / "hidden"
        arenas.mkdir()
        host = self.start(f"arena={arenas}")
        host("here", 1)
        self.rotate(host)
        eventually(self.chunks)
        host("here", 1)
        host.kill()
        arenas.rename(hidden)
        self.assertIn("Sent 1 chunk", self.once(self.repo, *self.to_s3))
        hidden.rename(arenas)
        successor = self.start(f"arena={arenas}")
        eventually(lambda: len(self.chunks()) == 2)
        successor.finish()
        self.once(self.repo, *self.to_s3)
        self.assert_sent_once()

    def test_between_its_looks_it_keeps_no_file_system_busy(self):
        self.serve("requests=1")
        agent = self.agent(self.repo, *self.to_s3, "--profiles", "out/", "--delay", "1h")
        agent.await_saying("Sent 1 chunk")
        eventually(lambda: not any(holds(job, self.repo.stat()) for job in agent.jobs()))

    @as_root
    @with_namespaces("--mount")
    def test_a_containers_own_file_system_is_held_until_its_last_chunk_is_sent(self):
        self.repo.mkdir()
        name = self.tmp.name
        script = f'mount -t tmpfs none {self.repo} && exec "$0" web requests=1 ready'
        service = Program(self, ["unshare", "--mount", "sh", "-c", script, OLDER],
                          {"FLIGHTREC": f"dir={self.repo},service={name}"}).expect("ready")
        inside = os.stat(f"/proc/{service.pid}/root{self.repo}")
        agent = self.agent(name, *self.to_s3)
        job, = eventually(agent.jobs)
        eventually(lambda: holds(job, inside))
        service.finish()
        agent.await_saying("Sent 1 chunk")
        eventually(lambda: not holds(job, inside))
        self.assertNotIn("gap", agent.stop())

    @as_root
    def test_root_sends_nothing_that_a_repositorys_owner_could_not_read(self):
        (self.tmp / "theirs").mkdir()
        os.chown(self.tmp / "theirs", NOBODY, NOBODY)
        self.repo = self.tmp / "theirs/rec"
        (self.tmp / "counts").touch()
        (self.tmp / "counts").chmod(0o666)
        host = self.start(program=self.public(HOST), **as_nobody)
        host("here", 1)
        host.finish()
        chunk, = self.chunks()
        os.chown(chunk, 0, 0)
        self.assertIn("Permission denied", self.once(self.repo, *self.to_s3, status=3))
        self.assertEqual(self.server.requests, [])
        os.chown(chunk, NOBODY, NOBODY)
        self.once(self.repo, *self.to_s3)
        self.assert_sent_once()


class Signing(DeliveryCase):
    def test_a_locked_bucket_stores_odd_keys_and_lists_them_by_odd_tokens(self):
        self.serve("requests=3000", settings="chunk-size=8KiB")
        url = "s3://bucket/a+b =~*%41/../\u00e9"
        self.once(self.repo, "--s3", url)
        self.assertEqual(list(self.server.objects.values()),
                         [chunk.read_bytes() for chunk in self.chunks()])
        self.assertEqual({key.split("/app/")[0] for key in self.server.objects},
                         {url.removeprefix("s3://bucket/")})
        self.assertEqual(self.query('SELECT count(*) FROM "app.Request"', url,
                                    env={**ENVIRONMENT, **self.environment}), [[3000]])
        self.assertIn("continuation-token=%2B%2F", str(self.server.requests))

    def test_a_wrong_key_is_refused(self):
        said = self.recctl("summary", "s3://bucket/fleet", status=1, env={
            **ENVIRONMENT, **self.environment, "AWS_SECRET_ACCESS_KEY": "wrong"}).stderr
        self.assertIn("the signature does not match", said)


class Progress(DeliveryCase):
    def write_first_version(self, recording):
        """As that format has it, for good."""
        name = f"s3-{zlib.crc32(f'{self.server.url}/bucket/fleet'.encode()):08x}.db"
        (self.tmp / "state").mkdir()
        with contextlib.closing(sqlite3.connect(self.tmp / "state" / name)) as ledger:
            ledger.executescript(f"""
                CREATE TABLE ledger (id TEXT NOT NULL, destination TEXT);
                CREATE TABLE places (source TEXT, path TEXT, uid INTEGER, gid INTEGER, arenas TEXT,
                    PRIMARY KEY (source, path, uid)) WITHOUT ROWID;
                CREATE TABLE progress (id TEXT PRIMARY KEY, place TEXT, sent INTEGER, known INTEGER,
                    end_ns INTEGER, told INTEGER, gone_ns INTEGER) WITHOUT ROWID;
                CREATE INDEX progress_by_place ON progress (place, gone_ns);
                CREATE TABLE outbox (id INTEGER PRIMARY KEY, name TEXT, start_ns INTEGER,
                    end_ns INTEGER, refusals INTEGER, profile BLOB);
                INSERT INTO ledger VALUES ('0123', 'any');
                INSERT INTO progress VALUES ('{recording}', '{self.repo}', 2, 2, 0, 1, NULL);
                PRAGMA user_version = 1""")
        return self.tmp / "state" / name

    def test_that_of_the_first_release_is_carried_on_and_a_later_ones_is_left_alone(self):
        self.serve("requests=5000", settings="chunk-size=8KiB")
        path = self.write_first_version(self.chunks()[0].parent.name)
        self.once(self.repo, *self.to_s3)
        self.assertEqual([request.body for request in self.server.requests],
                         [chunk.read_bytes() for chunk in self.chunks()[2:]])
        with contextlib.closing(sqlite3.connect(path)) as ledger:
            ledger.execute("PRAGMA user_version = 1000")
        before = path.read_bytes()
        self.assertIn("a later version", self.once(self.repo, *self.to_s3, status=1))
        self.assertEqual(path.read_bytes(), before)

    def test_only_damage_discards_it(self):
        self.serve("requests=5000", settings="chunk-size=8KiB")
        path = self.write_first_version(self.chunks()[0].parent.name)
        healthy = path.read_bytes()
        make_sqlite_refuse(path, "progress")
        before = path.read_bytes()
        self.assertIn("cannot keep the progress", self.once(self.repo, *self.to_s3, status=1))
        self.assertEqual(path.read_bytes(), before)
        for damaged in (healthy[:-5000] + b"?" * 5000, healthy.replace(b"known", b"knowm"),
                        healthy[:60] + bytes(4) + healthy[64:]):  # the last has no version
            path.write_bytes(damaged)
            self.server.accepted.clear()
            self.assertIn("is damaged, and is begun anew", self.once(self.repo, *self.to_s3))
            self.assert_sent_once()


class Failing(DeliveryCase):
    def test_a_refused_connection_or_a_server_error_is_explained_and_loses_nothing(self):
        self.serve("requests=2000", settings="chunk-size=8KiB")
        agent = self.agent(self.repo, *self.to_s3, "--clickhouse", closed_port(self),
                           environment={"AWS_ENDPOINT_URL": closed_port(self)})
        agent.await_saying("cannot connect: Connection refused; trying again in", 2)
        agent.stop()
        self.server.script = [(200, ""), (503, f"<Error><Code>SlowDown</Code><Message>{SECRET}-2 is"
                                               " too eager</Message></Error>")]
        said = self.once(self.repo, *self.to_s3)
        self.assertRegex(said, r"Sent 1 chunk to(?s:.*)Sent \d+ chunks")
        self.assertIn("is too eager", said)
        self.assertNotIn(SECRET, said)
        self.server.accepted.append(self.server.requests[0])
        self.assert_sent_once()

    def test_a_silent_server_holds_up_neither_retention_nor_another_destination_nor_a_stop(self):
        silent = Mock(self)
        silent.always = HANG
        host = self.start("chunk-size=8KiB,max-size=256KiB")
        host("here", 1)
        self.rotate(host)
        first, = eventually(self.chunks)
        agent = self.agent(self.repo, *self.to_s3, "--clickhouse", silent.url)
        eventually(lambda: silent.requests and self.server.accepted)
        eventually(lambda: host("emit", 1, 2000, "plain", 100) is not None and not first.exists())
        # Had it waited for the answer, it would have said why none came.
        self.assertNotIn(silent.url, agent.stop())

    def test_what_retention_took_before_it_was_sent_is_reported_as_a_gap(self):
        self.serve("requests=100")
        self.serve("requests=5000", settings="chunk-size=8KiB")
        self.server.always = 500, ""
        agent = self.agent(self.repo, *self.to_s3)
        agent.await_saying("trying again")
        agent.stop()
        lone, first, second, *rest = self.chunks()
        self.assertTrue(rest)
        for path in *lone.parent.iterdir(), first, second:
            path.unlink()
        lone.parent.rmdir()
        self.server.always = None
        said = self.once(self.repo, *self.to_s3, status=3)
        self.assertRegex(said, f"gap at .*chunks 1 to 2 of {first.parent.name}")
        self.assertRegex(said, f"gap at .*chunk 1 of {lone.parent.name}")
        self.assert_sent_once()
        self.assertEqual(self.once(self.repo, *self.to_s3), "")

    def test_a_damaged_chunk_is_a_gap_that_holds_up_no_other(self):
        self.serve("requests=3000", settings="chunk-size=8KiB")
        self.chunks()[0].write_bytes(self.chunks()[0].read_bytes()[:-100])
        self.server = Mock(self)
        said = self.once(self.repo, "--clickhouse", self.server.url, "--events", "request",
                         status=3)
        self.assertRegex(said, "gap at .*00000001.jfr.lz4 is damaged")
        self.assertIn(f"Sent {len(self.chunks()) - 1} chunks", said)
        self.assertIn("INSERT INTO flightrec.events", str(self.server.accepted))

    def test_if_one_job_is_killed_the_agent_fails_as_a_whole(self):
        Program(self, [OLDER, "web", "ready"], {"FLIGHTREC": f"dir={self.repo}"}).expect("ready")
        agent = self.agent(self.repo, *self.to_s3, "--clickhouse", self.server.url)
        os.kill(eventually(lambda: agent.jobs()[1:])[0], signal.SIGKILL)
        self.assertIn(f"the process for {self.server.url} has ended: Killed", agent.wait(1))


class Answers(AgentCase):
    def test_the_end_of_a_live_recording_is_no_span(self):
        server = Mock(self)
        server.always = 200, "end_ns\tmax_ns\nInt64\tInt64\n0\t0\n"
        query = "query", "--clickhouse", server.url, "SELECT end_ns, max_ns FROM t"
        self.assertEqual(self.recctl(*query).stdout.split(), ["end_ns", "max_ns", "-", "0ns"])
        self.assertEqual(self.recctl(*query, "--format=csv").stdout, '"end_ns","max_ns"\n0,0\n')


if __name__ == "__main__":
    unittest.main()
