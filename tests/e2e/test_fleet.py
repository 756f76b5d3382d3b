"""recctl agent with real servers: two shards of ClickHouse, and SeaweedFS for S3.

With LIBCHDB set, that library is the only shard. LIBCURL_DIR names another libcurl for recctl.
"""

import concurrent.futures
import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import sqlite3
import tempfile
import unittest
import urllib.parse

from agent.case import LIBCURL_DIR, NEWER, OLDER, AgentCase
from agent.mocks import Relay
from agent.servers import ACCESS_KEY, PASSWORD, SECRET_KEY, Chdb, ClickHouse, Seaweed
from support import ENVIRONMENT, SOURCE, eventually

SLOW, CRASHES, HOTTEST = re.findall(r"```sql\n(SELECT.*?)```",
                                    (SOURCE / "doc/fleet.md").read_text(), re.S)
IS_CHDB = "LIBCHDB" in os.environ

with_two_servers = unittest.skipIf(IS_CHDB, "chDB cannot reach another")


def setUpModule():
    global SHARDS, STORE
    cleanups = contextlib.ExitStack()
    unittest.addModuleCleanup(cleanups.close)
    top = pathlib.Path(cleanups.enter_context(tempfile.TemporaryDirectory(prefix="fleet-")))
    STORE = Seaweed(cleanups, top / "store")
    SHARDS = ([Chdb(cleanups, top / "only")] if IS_CHDB else
              [ClickHouse(cleanups, top / name) for name in ("first", "second")])
    for shard in SHARDS:
        shard.configure(SHARDS)
    for server in STORE, *SHARDS:
        server.launch()


class FleetCase(AgentCase):
    def setUp(self):
        super().setUp()
        for server in *SHARDS, STORE:
            server.start()
        for shard in SHARDS:
            shard.ask("DROP DATABASE IF EXISTS flightrec")
        self.prefix = f"{self.tmp.name}/a b=c"
        self.environment = {"AWS_ENDPOINT_URL": STORE.url, "AWS_ACCESS_KEY_ID": ACCESS_KEY,
                            "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "CLICKHOUSE_PASSWORD": PASSWORD}
        self.to_s3 = ["--s3", f"s3://recordings/{self.prefix}"]
        self.to_one = ["--clickhouse", SHARDS[0].url, "--events", "app.*,test.*"]
        self.to_all = [*self.to_s3, *self.to_one, "--clickhouse", SHARDS[-1].url,
                       "--cluster", "fleet"]

    def recctl(self, *arguments, environment=None, **options):
        return super().recctl(*arguments, **options,
                              env={**ENVIRONMENT, **self.environment, **(environment or {})})

    def fleet(self, sql, shard=0):
        answer = self.recctl("query", "--clickhouse", SHARDS[shard].url, sql, "--format", "json")
        return json.loads(answer.stdout)

    def local(self, sql):
        """From every repository's index, without recctl in between."""
        rows = []
        for repo in {path.parent for path in self.tmp.glob("**/2*Z-*")}:
            self.recctl("index", repo)
            with contextlib.closing(sqlite3.connect(repo / "index.db")) as index:
                rows += map(list, index.execute(sql))
        return sorted(rows)

    def assert_as_local(self, sql, remote=None):
        rows = self.local(sql)
        self.assertTrue(rows)
        self.assertEqual(sorted(SHARDS[0].ask((remote or sql).replace("FROM ", "FROM flightrec."))),
                         rows)

    def assert_rows_are_there_once(self):
        self.assert_as_local("SELECT id, recording_id, path, start_ns, end_ns, events, lost, bytes,"
                             " stored_bytes FROM chunks")
        self.assert_as_local("SELECT chunk_id, type, count, total_duration_ns, max_duration_ns"
                             " FROM chunk_events")
        self.assert_as_local("SELECT id, service, host, pid, build_id, start_ns, state"
                             " FROM recordings")
        self.assert_as_local(
            "SELECT chunk_id, count, count FROM chunk_events WHERE type = 'app.Request'",
            "SELECT chunk_id, count(), uniqExact(number) FROM events WHERE type = 'app.Request'"
            " GROUP BY chunk_id")

    def assert_files_are_there(self):
        files = {f"{path.parent.name}/{path.name}": path for path in self.tmp.glob("**/*.jfr*")}
        rows = SHARDS[0].ask("SELECT path, s3_url FROM flightrec.chunks"
                             " UNION ALL SELECT path, s3_url FROM flightrec.dumps")
        self.assertEqual(sorted(path for path, _ in rows), sorted(files))
        for path, url in rows:
            key = url.removeprefix("s3://recordings/").replace(" ", "%20")
            self.assertEqual(STORE.read(key), files[path].read_bytes())


class Questions(FleetCase):
    def test_five_slow_requests_are_found_among_200_hosts_and_explained_from_s3(self):
        slow = {f"web-{number}" for number in (3, 58, 99, 140, 199)}
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda host: self.serve(
                "requests=2000", *["slow"] * (host in slow), "requests=100", host=host,
                repo=self.tmp / "hosts" / host, settings="wall=20ms,chunk-size=32KiB"),
                [f"web-{number}" for number in range(200)]))
        self.once(self.tmp / "hosts/*", *self.to_all)
        self.assert_rows_are_there_once()
        for shard in SHARDS:
            self.assertGreater(shard.ask("SELECT uniq(host) FROM flightrec.chunks_local"), [[50]])
        found = self.fleet(SLOW, shard=-1)
        self.assertEqual(sorted(row["host"] for row in found), sorted(slow))
        self.assertEqual(sorted([row["id"]] for row in found), self.local(
            "SELECT chunk_id FROM chunk_events WHERE max_duration_ns > 1e9"))
        shutil.rmtree(self.tmp / "hosts")
        why = json.loads(self.recctl("view", "why", found[0]["s3_url"], "--format", "json").stdout)
        self.assertEqual((why[0]["type"], why[0]["site"]), ("app.Request", "await_backend"))
        self.assertEqual(self.query('SELECT count(*) FROM "app.Request"',
                                    f"s3://recordings/{self.prefix}/app/web-3/"), [[2101]])

    def test_crashes_by_build_and_the_hottest_functions_of_one_against_another(self):
        for host, build in ("a", OLDER), ("b", NEWER), ("c", NEWER):
            self.serve("work", "crash", host=host, build=build, settings="cpu=1ms",
                       status=-signal.SIGSEGV)
        self.assertIn("Salvaged", self.once(self.repo, *self.to_all))
        old, new, _ = (build for _, build in self.local("SELECT host, build_id FROM recordings"))
        self.assertEqual([(row["build_id"], row["top_frame"], row["crashes"])
                          for row in self.fleet(CRASHES)],
                         [(new, "write_wildly", 2), (old, "write_wildly", 1)])
        hottest = self.fleet(HOTTEST.replace("OLD", old).replace("NEW", new))
        self.assertEqual([row["function"] for row in hottest[:2]], ["parse", "render"])
        self.assertGreater(hottest[0]["new_share"], hottest[0]["old_share"])
        folded = self.recctl("export", "folded", self.repo, "--style", "recorded").stdout
        self.assertEqual(self.fleet("SELECT sum(weight) AS ns FROM samples"),
                         [{"ns": sum(int(line.split()[-1]) for line in folded.splitlines())}])
        self.assert_as_local("SELECT id, recording_id, path, reason, time_ns FROM dumps")
        self.assert_files_are_there()

    def test_recorded_text_stays_text(self):
        text = "'); DROP DATABASE flightrec; --\\ \"é\x1b[2J"
        host = self.start('service="it\'s \\\\ odd"')
        host("text", text, 1, "=1+1\x1b")
        host("kinds")
        host.finish()
        self.once(self.repo, *self.to_one)
        row, = self.fleet("SELECT service, fields FROM events WHERE type = 'test.Text';")
        self.assertEqual((row["service"], json.loads(row["fields"])),
                         ("it's \\ odd", {"str": text, "label": text}))
        table = self.recctl("query", "--clickhouse", SHARDS[0].url,
                            "SELECT event_thread, visitParamExtractString(fields, 'str')"
                            " FROM events").stdout
        self.assertIn("DROP DATABASE", table)
        self.assertNotIn("\x1b", table)

    def test_a_query_changes_nothing_and_a_slip_is_explained(self):
        self.serve("requests=1")
        self.once(self.repo, *self.to_one)
        query = "query", "--clickhouse", SHARDS[0].url
        self.assertRegex(self.recctl(*query).stdout, r"\nrecordings +id, service, host")
        self.assertIn("readonly", self.recctl(*query, "DROP TABLE chunks", status=1).stderr)
        self.assertIn("hots", self.recctl(*query, "SELECT hots FROM chunks", status=1).stderr)
        self.assertIn("--format", self.recctl(*query, "SELECT 1 format JSON;", status=1).stderr)
        self.assert_rows_are_there_once()


class Objects(FleetCase):
    def test_odd_keys_are_stored_and_found_on_a_later_page(self):
        self.serve("requests=3000", settings="chunk-size=8KiB")
        prefix = f"{self.prefix}+~*\u00e9"
        agent = self.agent(self.repo, "--s3", f"s3://recordings/{prefix}")
        agent.await_saying(f"Sent {len(self.chunks())} chunks")
        self.assertRegex(pathlib.Path(f"/proc/{agent.jobs()[0]}/maps").read_text(),
                         re.escape(LIBCURL_DIR or "") + r"/libcurl\.so")
        agent.stop()
        for number in range(1000):
            STORE.write(urllib.parse.quote(f"{prefix}/a+{number}"), b"?")
        self.assertEqual(self.query('SELECT count(*) FROM "app.Request"',
                                    f"s3://recordings/{prefix}/"), [[3000]])


class SlowToLetGo(Relay):
    """Refuses each query_id once after it was used, as a server does that is still tidying up."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.held, self.refusals = set(), 0

    def accept(self, request):
        if "query_id" in request.query:
            self.held ^= {request.query["query_id"]}
            if request.query["query_id"] not in self.held:
                self.refusals += 1
                return 500, "Code: 216. DB::Exception: Query with id = x is already running."
        return super().accept(request)


class FewPartitions(Relay):
    """Stands for a user whose profile allows an insert only two."""

    def accept(self, request):
        if "max_partitions_per_insert_block" not in request.query:
            request = request._replace(target=request.target + "&max_partitions_per_insert_block=2")
        return super().accept(request)


class Delivery(FleetCase):
    def make_tables(self, *flags):
        """Without merges, which would hide a row that is there twice."""
        self.serve("requests=10")
        self.once(self.repo, *flags)
        for shard in SHARDS:
            shard.ask("SYSTEM STOP MERGES")
            self.addCleanup(shard.ask, "SYSTEM START MERGES")

    def test_the_first_event_and_the_first_stack_of_a_chunk_are_sent(self):
        self.serve("work", settings="cpu=1ms")
        self.serve("requests=300", "crash", status=-signal.SIGSEGV)
        self.once(self.repo, "--clickhouse", SHARDS[0].url, "--events", "*")
        self.assert_as_local("SELECT id, 0, events FROM chunks",
                             "SELECT chunk_id, min(number), count() FROM events GROUP BY chunk_id")
        self.assertEqual(SHARDS[0].ask("SELECT DISTINCT min(number) FROM flightrec.samples"
                                       " GROUP BY chunk_id"), [[0]])

    def test_a_backlog_of_more_days_than_an_insert_may_have_partitions_is_delivered(self):
        for days in range(120):
            self.serve("requests=5", repo=self.tmp / f"days/{days}", days_ago=days)
        self.assertNotIn("trying again", self.once(self.tmp / "days/*", *self.to_one))
        self.assertEqual(self.fleet("SELECT uniqExact(toDate(chunk_time)) > 110 AS many"
                                    " FROM chunks"), [{"many": 1}])
        self.assert_rows_are_there_once()

    @unittest.skipUnless(IS_CHDB, "only a current engine limits partitions")
    def test_a_lower_limit_on_partitions_is_overridden(self):
        for days in range(5):
            self.serve("requests=5", repo=self.tmp / f"days/{days}", days_ago=days)
        self.once(self.tmp / "days/*", *self.to_one[2:], "--clickhouse",
                  FewPartitions(self, SHARDS[0].port).url)
        self.assert_rows_are_there_once()

    def test_a_query_id_that_is_still_in_use_fails_no_delivery(self):
        relay = SlowToLetGo(self, SHARDS[0].port)
        self.serve("requests=1000", settings="chunk-size=8KiB")
        self.assertNotIn("trying again", self.once(self.repo, *self.to_one[2:], "--clickhouse",
                                                   relay.url))
        self.assertTrue(relay.refusals)
        self.assert_rows_are_there_once()

    def test_an_insert_that_outlives_its_agent_is_waited_for(self):
        self.make_tables(*self.to_one)
        SHARDS[0].ask("ALTER TABLE flightrec.events ADD COLUMN slow UInt8 DEFAULT sleep(2)")
        self.serve("requests=10")
        agent = self.agent(self.repo, *self.to_one)
        eventually(lambda: SHARDS[0].ask("SELECT 1 FROM system.processes WHERE query"
                                         " LIKE 'INSERT INTO flightrec.events%'") or
                   "Sent" in agent.said())
        agent.kill()
        self.once(self.repo, *self.to_one)
        self.assert_rows_are_there_once()

    @unittest.skipUnless(IS_CHDB, "only a current engine has async_insert")
    def test_inserts_are_not_left_to_a_queue(self):
        self.assertEqual(SHARDS[0].ask("SELECT getSetting('async_insert')"), [[True]])
        self.make_tables(*self.to_one)
        SHARDS[0].ask("TRUNCATE TABLE flightrec.chunks")
        SHARDS[0].ask("ALTER TABLE flightrec.chunks"
                      " ADD COLUMN queued UInt8 DEFAULT getSetting('async_insert')")
        self.serve("requests=10")
        self.once(self.repo, *self.to_one)
        self.assertEqual(SHARDS[0].ask("SELECT queued FROM flightrec.chunks"), [[0]])

    @with_two_servers
    def test_a_replica_that_is_behind_makes_it_repeat_nothing(self):
        self.environment["CLICKHOUSE_USER"] = "careless"
        flags = [*self.to_one, "--clickhouse", SHARDS[1].url, "--cluster", "mirrors"]
        self.make_tables(*flags)
        for _ in range(10):
            shutil.rmtree(self.tmp / "state")
            self.once(self.repo, *flags)
        self.assertEqual([shard.ask("SELECT 1 FROM flightrec.chunks_local") for shard in SHARDS],
                         [[[1]], []])

    def test_a_live_service_is_followed_to_its_death(self):
        agent = self.agent(self.repo, *self.to_all, "--linger", 0)
        agent.await_saying("no repository at")
        host = self.start()
        host("here", 10)
        self.rotate(host)
        agent.await_saying("Sent 1 chunk", 2)
        self.assertEqual(self.fleet("SELECT state FROM recordings"), [{"state": "live"}])
        host("here", 5)
        host.kill()
        eventually(lambda: self.fleet("SELECT state FROM recordings") == [{"state": "unclean"}])
        agent.stop()
        self.assertEqual(self.fleet("SELECT count() AS n FROM events"), [{"n": 15}])

    def test_a_kill_of_the_agent_or_a_server_in_mid_upload_loses_and_repeats_nothing(self):
        warehouse, store = Relay(self, SHARDS[0].port), Relay(self, STORE.port)
        self.environment["AWS_ENDPOINT_URL"] = store.url
        flags = self.to_all.copy()
        flags[flags.index(SHARDS[0].url)] = warehouse.url
        strikes = [(warehouse, "flightrec.events ", 2, None, False),
                   (warehouse, "flightrec.events ", 2, None, True),
                   (warehouse, "flightrec.chunk_events ", 1, None, True),
                   (warehouse, "flightrec.chunks ", 1, None, True),
                   (warehouse, "flightrec.private_recordings ", 1, None, True),
                   (warehouse, "flightrec.events ", 1, SHARDS[0], False),
                   (warehouse, "flightrec.chunk_events ", 1, SHARDS[-1], True),
                   (store, "lz4", 2, None, False),
                   (store, "lz4", 2, STORE, False)]
        for number, (relay, pattern, nth, server, whole) in enumerate(strikes):
            # One chunk is too large for one insert, and the others land on both shards.
            self.serve(f"requests={150_000 if number < 2 else 10}", host="large")
            for host in range(4):
                self.serve("requests=1000", host=f"web-{host}", settings="chunk-size=8KiB")
            agents = []
            relay.strike(pattern, nth, (server.kill if server else
                                        lambda: eventually(lambda: agents)[0].kill()), whole)
            agents.append(self.agent(self.repo, *flags))
            eventually(lambda: not relay.trap, f"strike {number}")
            if server:
                agents[0].await_saying("trying again")
                server.start()
                agents[0].stop()
            self.once(self.repo, *flags)
            self.assert_rows_are_there_once()
        self.assert_files_are_there()

    def test_losing_the_progress_repeats_nothing(self):
        self.serve("requests=1000", "crash", settings="chunk-size=8KiB", status=-signal.SIGSEGV)
        self.once(self.repo, *self.to_all)
        self.assertEqual(self.once(self.repo, *self.to_all), "")
        next(self.tmp.glob("state/clickhouse-*.db")).write_bytes(b"?" * 5000)
        self.assertIn("is damaged, and is begun anew", self.once(self.repo, *self.to_all))
        self.assert_rows_are_there_once()
        self.assert_as_local("SELECT id FROM dumps")

    def test_wrong_credentials_are_named_as_such_and_lose_nothing(self):
        self.serve("requests=1000")
        wrong = {"AWS_SECRET_ACCESS_KEY": "wrong-s3-key", "CLICKHOUSE_PASSWORD": "wrong-ch-pass"}
        said = self.once(self.repo, *self.to_all, environment=wrong, status=1)
        self.assertRegex(said, "s3://.*: the credentials are refused")
        self.assertRegex(said, f"{SHARDS[0].url}: the credentials are refused")
        self.assertNotIn("wrong-", said)
        self.once(self.repo, *self.to_all)
        self.assert_rows_are_there_once()
        self.assert_files_are_there()
        self.assertIn("credentials are refused",
                      self.recctl("summary", self.to_s3[1], environment=wrong, status=1).stderr)
        self.assertIn("no recording there",
                      self.recctl("summary", self.to_s3[1] + "x", status=1).stderr)

    def test_tables_of_one_server_are_not_mistaken_for_a_clusters(self):
        self.serve("requests=10")
        self.once(self.repo, *self.to_one)
        self.serve("requests=10")
        agent = self.agent(self.repo, *self.to_all)
        agent.await_saying("was made without --cluster; rename it")
        agent.stop()


if __name__ == "__main__":
    unittest.main()
