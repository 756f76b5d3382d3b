"""recctl query over events, and the extension. Plain SQLite tables and the JDK are the judges."""

import collections
import csv
import ctypes
import gzip
import io
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import statistics
import struct
import subprocess
import unittest

from reading.files import at, sample, with_jdk
from reading.writer import SECOND, START
from sql.case import TIMED, Case, chunk
from support import BUILD, ENVIRONMENT, PATIENCE, QUICK_JVM, unsanitized
from test_writers import SAMPLES, nanoseconds, recorded

EXTENSION = BUILD / "recctl/sql/.libs/flightrec"
COMMON = ["start_ns", "duration_ns", "event_pid", "event_thread", "event_stack"]
REQUEST = {"app.Request": [*TIMED, ("id", "long"), ("path", "string"), ("load", "double")],
           "app.Rare": [("eventThread", "thread"), ("id", "long")]}
HOSTILE = [b'it\'s "quoted", twice', b"two\nlines\r\tand", b"\x1b[2J\xc2\x9b\xe2\x80\xae", b"=1+1",
           b"bad \xff\xc3 bytes", b"nul\0within", b"'); DROP TABLE chunks; --", b"</script>", b""]

one_thread = unsanitized("recctl has one thread", "thread")


def requests(chunks, each, seed=1):
    """Events of REQUEST by chunk. Only the fourth has a rare one, and one of over a second."""
    rng = random.Random(seed)
    stacks = [None, ("read", "serve", "main"), ("parse", "serve", "main"), ("main",)]
    threads = [("worker", 1), ("worker", 2), ("other", 3), None]
    made = []
    for index in range(chunks):
        start = START + index * 10 * SECOND
        made.append([("app.Request", start + rng.randrange(9 * SECOND), rng.randrange(10**8),
                      rng.choice(threads), rng.choice(stacks), index * each + number,
                      rng.choice(["/a", "/A", "/b", "05", "5", "", None]),
                      rng.choice([0.5, -1.0, 2.0, 1e300])) for number in range(each)])
        if index == 3:
            made[-1] += [("app.Rare", start, threads[0], 5),
                         ("app.Request", start, 2 * SECOND, threads[2], None, -1, "/slow", 0.0)]
    return made


def written(made):
    return [chunk(REQUEST, events, START + index * 10 * SECOND)
            for index, events in enumerate(made)]


def plain_tables(made):
    db = sqlite3.connect(":memory:")
    common = ("start_ns INTEGER, duration_ns INTEGER, event_thread TEXT, event_tid INTEGER,"
              " event_stack TEXT, id INTEGER")
    db.executescript(f"""
        CREATE TABLE "app.Request" ({common}, path TEXT, load REAL);
        CREATE TABLE "app.Rare" ({common});
        CREATE VIEW events AS
          SELECT start_ns, duration_ns, event_tid, 'app.Request' AS type FROM "app.Request"
          UNION ALL SELECT start_ns, duration_ns, event_tid, 'app.Rare' FROM "app.Rare";""")
    for kind, start, *rest in (event for events in made for event in events):
        duration, thread, stack, *rest = rest if len(rest) > 2 else [None, rest[0], None, rest[1]]
        row = [start, duration, *(thread or [None, None]), stack and "\n".join(stack), *rest]
        db.execute(f'INSERT INTO "{kind}" VALUES ({",".join("?" * len(row))})', row)
    return db


class Opened:
    """Counts how often the chunks in a directory are opened."""

    def __init__(self, folder):
        libc = ctypes.CDLL(None)
        self.fd = libc.inotify_init1(os.O_NONBLOCK)
        # With the closing too, or two openings in a row would be merged.
        assert libc.inotify_add_watch(self.fd, bytes(folder), 0x20 | 0x10) >= 0

    def take(self):
        data, counts = b"", collections.Counter()
        try:
            while True:
                data += os.read(self.fd, 1 << 20)
        except BlockingIOError:
            offset = 0
        while offset < len(data):
            _, mask, _, length = struct.unpack_from("iIII", data, offset)
            name = data[offset + 16:offset + 16 + length].rstrip(b"\0")
            assert not mask & 0x4000, "too many to count"
            if mask & 0x20 and name.endswith(b".jfr.lz4"):
                counts[int(name[:8])] += 1
            offset += 16 + length
        return counts


@one_thread
class Planning(Case):
    def watch(self, made):
        opened = Opened(self.repository(written(made))[0].parent)
        self.addCleanup(os.close, opened.fd)
        return opened

    def test_results_equal_those_of_plain_tables(self):
        made = requests(5, 60)
        file, db, table = self.file(*written(made)), plain_tables(made), '"app.Request"'
        some = made[2][7]
        for sql in [
            f"SELECT path, count(*), sum(id), max(load) FROM {table} GROUP BY 1",
            f"SELECT path, load, count(*) FROM {table} GROUP BY 1, 2 ORDER BY 1 DESC, 2",
            f"SELECT lower(path), count(*) FROM {table} GROUP BY path COLLATE NOCASE",
            f"SELECT event_stack, event_thread, event_tid, count(*) FROM {table} GROUP BY 1, 2, 3",
            f"SELECT path, count(*) FROM {table} WHERE event_stack LIKE '%serve%' GROUP BY 1",
            f"SELECT id - 9, max(duration_ns), path FROM {table} GROUP BY id",
            f"SELECT DISTINCT path FROM {table} ORDER BY 1",
            f"SELECT id FROM {table} WHERE start_ns = {some[1]} OR duration_ns > 99e6 ORDER BY 1",
            f"SELECT id FROM {table} WHERE start_ns IN ({some[1]}, {made[0][0][1]}) ORDER BY 1",
            f"SELECT count(*) FROM {table} WHERE start_ns >= {some[1]}.0 AND start_ns < 1e30",
            f"SELECT count(*) FROM {table} WHERE start_ns <= '{some[1]}' AND duration_ns > -1.5",
            f"SELECT count(*) FROM {table} WHERE duration_ns = {some[2]} OR start_ns > NULL",
            f"SELECT count(*) FROM {table} WHERE duration_ns < 5e7 AND id < 'text'",
            "SELECT type, count(*), count(duration_ns) FROM events GROUP BY 1",
            "SELECT count(*) FROM events WHERE duration_ns IS NULL OR type = 'nothing'",
            "SELECT count(*) FROM events WHERE duration_ns IS (SELECT NULL)",
            "SELECT count(*) FROM events WHERE type = 'APP.RARE' COLLATE NOCASE",
            "SELECT count(*) FROM events WHERE type > 'app.Rare' AND duration_ns NOTNULL",
            f"SELECT a.id, b.path FROM {table} a JOIN {table} b ON b.id = a.id + 1 ORDER BY 1",
            f"SELECT count(*) FROM {table} a CROSS JOIN {table} b ON b.path = a.id",
            f"SELECT count(*) FROM {table} a CROSS JOIN {table} b ON b.id = a.path",
            f"SELECT count(*) FROM {table} a JOIN {table} b ON b.path = a.path COLLATE NOCASE",
            f"SELECT count(*) FROM {table} a JOIN {table} b ON b.path IS a.path AND b.load < a.id",
            f"SELECT count(*), max(b.event_stack) FROM {table} a JOIN {table} b"
            " USING (event_stack)",
            f"SELECT count(*), count(b.id) FROM {table} a LEFT JOIN \"app.Rare\" b USING (id)",
            f"SELECT id, (SELECT count(*) FROM events e WHERE e.event_tid = r.event_tid AND"
            f" e.start_ns BETWEEN r.start_ns AND r.start_ns + 1e9) FROM {table} r ORDER BY 1",
            f"SELECT id, (SELECT path FROM {table} b WHERE b.load = a.load GROUP BY path"
            f" LIMIT 1 OFFSET 2) AS p FROM {table} a ORDER BY 1",
        ]:
            with self.subTest(sql):
                self.assertEqual(self.query(sql, file), [list(row) for row in db.execute(sql)])

    def test_groups_by_expressions_equal_those_of_plain_tables(self):
        made = requests(5, 60)
        file, db, table = self.file(*written(made)), plain_tables(made), '"app.Request"'
        for sql in [
            "SELECT id / 50, count(*), max(id) FROM T GROUP BY 1",
            "SELECT id % 3 AS n, path, sum(id) FROM T r GROUP BY n, r.path HAVING n ORDER BY 3",
            "select distinct id%7 'n', count(*) /* , */ from T as r group by -- 2,\n [n];",
            "SELECT count(*), upper(path) FROM T WHERE id > 9 GROUP BY upper(path) ORDER BY 2 DESC",
            "SELECT duration_ns / 10000000 * 10, min(id) FROM T GROUP BY 1 ORDER BY 1 DESC LIMIT 3",
            "SELECT id / 100 AS id, count(*) FROM T GROUP BY id LIMIT 5",
            "SELECT id / 100 AS oid, count(*) FROM T GROUP BY oid LIMIT 5",
            "SELECT id / 100 AS n, count(*) FROM T GROUP BY 'n' ORDER BY 2 LIMIT 0",
            "SELECT id / 100 AS n, count(*) FROM T GROUP BY n % 2, (1), +1",
            "SELECT path = 5, id = '7', count(*) FROM T GROUP BY 1, 2",
            "SELECT id % 7 AS n, count(*) FROM T WHERE path = n GROUP BY 1",
            "SELECT CAST(id % 7 AS TEXT) n, count(*) FROM T GROUP BY 1 HAVING n = 5",
            "SELECT lower(min(path)), count(*) FROM T GROUP BY path || '' COLLATE NOCASE",
            "SELECT substr(event_stack, 1, 4), event_tid IS NULL, count(*) FROM T GROUP BY 1, 2",
            "SELECT CASE WHEN load < 1 THEN 'it''s, )' ELSE load END, count(*) FROM T GROUP BY 1",
            "SELECT count(*) FROM T GROUP BY CASE WHEN id % 2 THEN 2 ELSE 2.0 END",
            "SELECT id % 2 + load, count(*) FROM T GROUP BY 1",
            "SELECT min(hex(path)), count(*) FROM T GROUP BY CAST(path AS BLOB)",
            "SELECT json(path), count(*) FROM T WHERE path = '5' GROUP BY 1",
            "SELECT id < (SELECT avg(id) FROM T), count(*) FROM T GROUP BY 1",
            "SELECT id % 2, (SELECT count(*) FROM T) FROM T WHERE id IN (SELECT 9) GROUP BY 1",
            "SELECT id % 2, count(*) FROM T GROUP BY 1 UNION SELECT 7, 7 ORDER BY id % 2",
            "SELECT id % 2, count(*) FROM T WHERE start_ns < 0 GROUP BY 1",
            "SELECT substr(type, 5), event_tid / 2, count(*) FROM events GROUP BY 1, 2",
        ]:
            with self.subTest(sql):
                cursor = db.execute(sql := re.sub(r"\bT\b", table, sql))
                names = [column[0] for column in cursor.description]
                self.assertEqual(self.rows("query", file, sql),
                                 [dict(zip(names, row)) for row in cursor])
        self.assertIn("malformed JSON", self.recctl(
            "query", file, f"SELECT count(*) FROM {table} GROUP BY json(path)", status=1).stderr)
        self.assertGreater(len(self.query(
            f"SELECT 1 FROM {table} GROUP BY event_tid + random()", file)), 200)

    def test_time_buckets_equal_those_of_plain_tables(self):
        made = requests(5, 60)
        file, db, table = self.file(*written(made)), plain_tables(made), '"app.Request"'
        widths = {"1s": SECOND, "7 s": 7 * SECOND}
        db.create_function("time_bucket", 2, lambda width, ns: ns and ns - ns % widths[width])
        call = "time_bucket('1s', start_ns)"
        for sql in [
            f"SELECT {call}, count(*), max(id) FROM {table} GROUP BY 1",
            f"SELECT path, TIME_BUCKET( '7 s',start_ns ) t, count({call}) n FROM {table}"
            " GROUP BY 2, 1 ORDER BY 2 DESC, 1",
            f"SELECT {call}, type, count(*) FROM events WHERE duration_ns > 5e7 GROUP BY 1, 2",
            f"SELECT path, min({call}), {call} > 0 FROM {table} GROUP BY 1",
            f"SELECT {call}, count(*) FROM (SELECT start_ns / 2 start_ns FROM events) GROUP BY 1",
            f"SELECT id, (SELECT {call} FROM (SELECT 5 start_ns) GROUP BY 1) t FROM \"app.Rare\"",
        ]:
            with self.subTest(sql):
                cursor = db.execute(sql)
                names = [column[0] for column in cursor.description]
                self.assertEqual(self.rows("query", file, sql),
                                 [dict(zip(names, row)) for row in cursor])

    def test_chunks_that_the_index_rules_out_are_not_opened(self):
        opened = self.watch(requests(8, 5))
        second = START + 10 * SECOND
        for rest, flags, count, wanted in [
            ('"app.Request"', [], 41, range(1, 9)),
            (f'"app.Request" WHERE start_ns BETWEEN {second + 1} AND {second + 9 * SECOND}', [], 5,
             [2]),
            ('"app.Request" WHERE start_ns > (SELECT max(start_ns) + 1 FROM chunks)', [], 5, [8]),
            ('"app.Request" WHERE duration_ns > 1e9', [], 1, [4]),
            ('"app.Request" WHERE duration_ns > 3e9', [], 0, []),
            ('"app.Rare"', [], 1, [4]),
            ("events WHERE type = 'app.Rare'", [], 1, [4]),
            ('"app.Request"', ["--since", at(40.001), "--until", at(59.9)], 10, [5, 6]),
            ("chunks", ["--since", at(41), "--until", at(59)], 2, []),
        ]:
            rows = self.rows("query", self.repo, f"SELECT count(*) AS n FROM {rest}", *flags)
            self.assertEqual((rows, opened.take()), ([{"n": count}], dict.fromkeys(wanted, 1)),
                             rest)

    def test_the_table_groups_by_an_expression_and_leaves_blobs_to_a_second_pass(self):
        opened = self.watch(requests(2, 5))
        for key, passes in ("id % 2", 1), ("zeroblob(id % 2)", 2):
            for sql in f"{key}, count(*) FROM T GROUP BY 1", f"{key} k FROM T AS t GROUP BY k", \
                    f"count(*) FROM T WHERE id >= 0 GROUP BY {key} LIMIT 5":
                rows = self.query("SELECT " + sql.replace(" T ", ' "app.Request" '))
                self.assertEqual((len(rows), opened.take()), (2, {1: passes, 2: passes}), sql)

    def test_other_commands_skip_chunks_by_time_too(self):
        opened = self.watch(requests(8, 5))
        for command in ["print"], ["summary"], ["view", "slow"]:
            done = self.recctl(*command, self.repo, "--since", at(41), "--until", at(59))
            self.assertEqual((set(opened.take()), done.stderr), ({5, 6}, ""), command)

    def test_an_inner_loop_does_not_read_the_chunks_for_each_row(self):
        opened = self.watch(requests(20, 100))
        for sql in [
            'SELECT count(*) FROM "app.Request" a JOIN "app.Request" b ON b.id = a.id + 1',
            'SELECT sum((SELECT count(*) FROM "app.Request" b WHERE b.id = a.id - 1))'
            ' FROM "app.Request" a',
            'SELECT count(*) FROM "app.Request" a CROSS JOIN "app.Rare" b WHERE a.id + b.id > 4',
        ]:
            self.assertEqual(self.value(sql), 2000)
            self.assertLessEqual(max(opened.take().values()), 5, sql)

    def test_a_grouping_larger_than_memory_merges_its_runs(self):
        count = 150_000  # more distinct keys than two runs hold
        file = self.file(sample(chunks=3, requests=count // 3))
        sql = ("SELECT count(*), min(n), max(n), sum(id) FROM (SELECT id, count(*) AS n"
               ' FROM "app.Request" GROUP BY id)')
        self.assertEqual(self.query(sql, file), [[count, 1, 1, sum(range(count))]])
        twice = self.file(file.read_bytes() * 2, name="twice.jfr")
        self.assertEqual(self.query(sql, twice), [[count, 2, 2, sum(range(count))]])
        done = self.recctl("query", file, sql, status=1, env={**ENVIRONMENT, "TMPDIR": "/nowhere"})
        self.assertIn("temporary file in /nowhere", done.stderr)


@one_thread
class Tables(Case):
    def test_a_type_has_five_columns_and_then_its_fields(self):
        host = self.start()
        host("kinds")
        first, second, third = self.rows("query", host.pid, 'SELECT * FROM "test.Kinds"')
        self.assertEqual(list(first), COMMON + "yes i32 i64 u32 u64 f64 size nanos address str "
                                               "strn label".split())
        self.assertEqual(list(first.values())[1:], [
            None, host.pid, "host", None, 1, -2**31, -2**63 + 1, 2**32 - 1, 2**64 - 1, -1.5e300,
            4096, -5, 0xdeadbeef, "caf\u00e9 \U0001F680", "a\0b", "one"])
        self.assertEqual([(row["str"], row["label"], row["f64"]) for row in (second, third)],
                         [("", "", "Infinity"), (None, None, 0.1)])
        self.assertEqual(self.query('SELECT event_tid FROM "test.Empty"'), [[host.pid]])
        self.assertEqual(self.query('SELECT * FROM "flightrec.Loss"'), [])
        self.assertEqual(self.rows("query", self.repo, "-- Keys differ.\nSELECT 1 a, 2 a, 3 a_2"),
                         [{"a": 1, "a_2": 2, "a_2_2": 3}])

    def test_our_values_and_stacks_are_those_that_the_jdk_reads(self):
        host = self.start()
        host("emit", 2, 50, "rich", 0)
        host("span", 100)
        host("text", "caf\u00e9", 2)
        host.finish()
        verdict = self.dump()
        for source in self.repo, self.last_dump:
            self.assertEqual(dict(self.query("SELECT type, count(*) FROM events GROUP BY 1",
                                             source)), verdict.counts)
            for name in "test.Span", "test.Text", "flightrec.Module":
                rows = self.rows("query", source, f'SELECT * FROM "{name}"')
                self.assertEqual([[row["start_ns"], row["duration_ns"] or 0, row["event_thread"],
                                   dict(list(row.items())[5:])] for row in rows],
                                 [[event["start"], event["duration"], event["thread"],
                                   event["fields"]] for event in verdict.of(name)])
        # The judge has checked that each stack spells its variant's bits.
        for variant, stack in self.query('SELECT variant, event_stack FROM "test.Rich"'):
            self.assertEqual([name for name in stack.split("\n") if name.startswith("turn_")],
                             [f"turn_{variant >> bit & 1}" for bit in range(4)])

    def test_a_live_source_has_all_that_was_emitted_even_if_frozen_or_off_disk(self):
        for settings in "flush=1m", "flush=1m,disk=off":
            self.afresh()
            host = self.start(settings)
            sql = 'SELECT count(*) FROM "test.Plain" a JOIN "test.Plain" b USING (lane, seq)'
            host("emit", 1, 100, "plain", 0)
            self.assertEqual(self.value(sql, host.pid), 100)
            host("emit", 1, 30, "plain", 0)
            os.kill(host.pid, signal.SIGSTOP)
            self.assertEqual(self.value(sql, host.pid), 130)
            os.kill(host.pid, signal.SIGCONT)
            host("emit", 1, 5, "plain", 0)
            self.assertEqual(self.value(sql, host.pid), 135)

    def test_a_type_whose_fields_changed_has_them_all(self):
        for fields, text in ("u64 id, u32 gone", []), ("str added, str id", ["seven"]):
            host = self.start()
            host("define", "app.Job", 0, fields, *text)
            host.finish()
        self.dump()
        for source in self.repo, self.last_dump:
            rows = self.rows("query", source, 'SELECT * FROM "app.Job"')
            self.assertEqual([list(row.items())[5:] for row in rows], [
                [("id", 7), ("gone", 7), ("added", None)],
                [("id", "seven"), ("gone", None), ("added", "seven")]])
            self.assertEqual(self.query('SELECT id, count(*) FROM "app.Job" GROUP BY 1', source),
                             [[7, 1], ["seven", 1]])

    def test_an_index_without_the_declared_types_is_rebuilt(self):
        self.repository(written(requests(2, 5)))
        with sqlite3.connect(self.repo / "index.db") as db:
            db.executescript("DROP TABLE private_uses; DROP TABLE private_outlines")
        db.close()
        self.assertEqual(self.value('SELECT count(*) FROM "app.Request"'), 10)

    def test_names_that_collide_or_are_odd_still_make_tables(self):
        fields = ["start_ns", "EVENT_TID", "x", "X", "x", "", 'a"b', "select", "rowid", "a\nb"]
        names = ["a.B", "a.b", "chunks", "events", "sqlite_master", 'x"; DROP --', "\x1b[2J"]
        file = self.file(chunk({name: [(field, "long") for field in fields] for name in names},
                               [(name, START + n, *range(len(fields)))
                                for n, name in enumerate(names)]))
        tables = ["a.B", "a.b_2", "chunks_2", "events_2", "_sqlite_master", *names[5:]]
        columns = ["start_ns_2", "EVENT_TID_2", "x", "X_2", "x_3", "_", *fields[6:]]
        for number, table in enumerate(tables):
            row, = self.rows("query", file, 'SELECT * FROM "' + table.replace('"', '""') + '"')
            self.assertEqual(list(row.items()), [*zip(COMMON, [START + number, *[None] * 4]),
                                                 *zip(columns, range(len(fields)))])
        self.assertEqual(self.query("SELECT type FROM events", file), [[name] for name in names])
        for command in ["query", file], ["view", names[-1], file], ["view", "timeline", file], \
                ["view", names[-1], file, "--sql"], ["view", names[-2], file]:
            self.assertNotIn("\x1b", self.recctl(*command).stdout)

    def test_recorded_text_stays_text(self):
        events = [("app.Request", START + n, 1, (text, n + 1), (b"f" + text,), n, text, 0.0)
                  for n, text in enumerate(HOSTILE)]
        file = self.file(chunk(REQUEST, events))
        sql = 'SELECT path, event_thread FROM "app.Request"'
        self.assertEqual(
            self.query("SELECT hex(path), (SELECT count(*) FROM frames(event_stack))"
                       ' FROM "app.Request"', file), [[text.hex().upper(), 1] for text in HOSTILE])
        decoded = [text.decode(errors="replace") for text in HOSTILE]
        self.assertEqual(self.query(sql, file), [[text, text] for text in decoded])
        self.assertEqual([json.loads(fields)["path"] for fields, in
                          self.query("SELECT fields FROM events", file)], decoded)
        rows = list(csv.reader(io.StringIO(self.recctl("query", file, sql, "--format=csv").stdout)))
        self.assertEqual([row[0] for row in rows[1:6]], [
            decoded[0], "two\nlines\\r\tand", r"\x1b[2J\u009b\u202e", "'=1+1",
            r"bad \xff\xc3 bytes"])
        self.assertEqual([len(row) for row in rows], [2] * (len(HOSTILE) + 1))
        for command in ["query", file, 'SELECT * FROM "app.Request"'], *(
                ["view", name, file, "--top=20"]
                for name in ("slow", "threads", "crash", "Request")):
            shown = self.on_terminal(*command, columns=250)
            self.assertTrue(all(line.isprintable() for line in shown.split("\n")), shown)
            self.assertIn(r"two\nlines", shown)

    def test_pipes_and_compressed_files_can_be_read_more_than_once(self):
        data = b"".join(written(requests(4, 10)))
        sql = 'SELECT count(*) AS n FROM "app.Request" a JOIN "app.Request" b USING (id)'
        packed = subprocess.check_output(["lz4", "-c"], input=data)
        for name, content in ("caf\u00e9 au lait.jfr", data), ("a.jfr.lz4", packed), \
                ("a.jfr.gz", gzip.compress(data)):
            self.assertEqual(self.value(sql, self.file(content, name=name)), 41)
        with subprocess.Popen(["cat", self.file(data)], stdout=subprocess.PIPE) as cat:
            self.assertEqual(self.rows("query", "-", sql, stdin=cat.stdout), [{"n": 41}])

    def test_damage_gives_the_whole_chunks_a_message_and_status_3(self):
        chunks = written(requests(3, 10))
        self.repo = self.tmp / "d\u00e9j\u00e0 vu"
        self.repository(chunks)[1].write_bytes(chunks[1][:-20])
        cut = self.file(*chunks[:2], chunks[2][:-20])
        for source in self.repo, cut:
            for command in ["query", source, 'SELECT count(*) AS count FROM "app.Request"'
                            ' WHERE id IN (SELECT id FROM "app.Request")'], \
                    ["view", "slow", source]:
                done = self.recctl(*command, "--format=json", status=3)
                self.assertEqual(json.loads(done.stdout)[0]["count"], 20)
                self.assertEqual(done.stderr.count("damaged"), 1, done.stderr)
        self.assertIn("not a JFR", self.recctl("query", self.file(b"text"), status=1).stderr)

    def test_any_damage_ends_in_a_status_and_valid_output(self):
        rng, data = random.Random(5), b"".join(written(requests(4, 5)))
        for _ in range(60):
            spoiled = bytearray(data)
            for _ in range(3):
                spoiled[rng.randrange(len(data))] = rng.choice([0, 1, 0x7f, 0x80, 0xff])
            command = rng.choice([["query", "in.jfr", "SELECT * FROM events"],
                                  ["view", rng.choice(["slow", "timeline", "crash", "threads"]),
                                   "in.jfr"]])
            self.file(spoiled)
            done = self.recctl(*command, "--format=json", status=(0, 1, 3))
            if done.returncode == 1:
                self.assertRegex(done.stderr, "first chunk|chunk 1 is damaged|not a JFR|only 2.x")
            else:
                self.assertIsInstance(json.loads(done.stdout), list)

    def test_a_query_cannot_write(self):
        file = self.file(*written(requests(1, 5)))
        for sql in ['DELETE FROM "app.Request"', 'DROP TABLE "app.Request"', "CREATE TABLE t (x)",
                    "INSERT INTO events (type) VALUES ('x')", "UPDATE chunks SET lost = 1"]:
            self.assertIn("can only read", self.recctl("query", file, sql, status=1).stderr)
        self.recctl("query", file, f"SELECT load_extension('{EXTENSION}')", status=1)

    def test_the_tables_are_listed_and_a_slip_gets_the_nearest_name(self):
        file = self.file(*written(requests(1, 5)))
        self.assertIn(f"app.Request: 5 rows\n  {', '.join(COMMON)}, id, path, load\n",
                      self.recctl("query", file).stdout)
        self.assertRegex(self.recctl("query", file).stdout, r"Without rows.*\n  app.Rare\n")
        self.assertIn({"table": "chunks", "column": "lost", "type": "INTEGER"},
                      self.rows("query", file))
        for sql, advice in [
            ('SELECT * FROM "app.Reqest"', 'did you mean "app.Request"?'),
            ("SELECT * FROM request", 'did you mean "app.Request"?'),
            ("SELECT * FROM app.request", 'in double quotes: "app.Request"'),
            ("SELECT * FROM chunk", "did you mean chunks?"),
            ('SELECT r.pth FROM "app.Request" r', "did you mean path?"),
            ('SELECT "pth" FROM "app.Request"', "did you mean path?"),
            ('SELECT duration FROM "app.Request"', "did you mean duration_ns?"),
            ("SELECT startTime, thread FROM events", "did you mean start_ns?"),
            ("SELECT thread FROM events", "did you mean event_thread?"),
            ('SELECT 1 FROM "app.Request" WHERE path = "/checkout"', "single ones: '/checkout'"),
            ('SELECT 1 FROM "app.Request" WHERE path = "1d"', "single ones: '1d'"),
            ("SELECT percentil(1, 2)", "did you mean percentile?"),
            ("SELECT * FROM \u201capp.Request\u201d", "curly quotes"),
            ("SELECT median_of(duration_ns) FROM events", "percentile(value, 50)"),
            ("SELECT 1 FROM events WHERE duration_ns > 5ms", "5ms is 5e6"),
            ("SELECT 1 FROM events WHERE duration_ns > '5 ms'", "write 5000000"),
            ("SELECT 1 FROM events WHERE start_ns > '2023-11-14 22:13'", "use --since"),
            ("SELECT * FROM nothing_like_it", "lists the tables"),
        ]:
            self.assertIn(advice, self.recctl("query", file, sql, status=1).stderr)


@one_thread
class Functions(Case):
    def setUp(self):
        super().setUp()
        self.made = requests(1, 200)
        self.source = self.file(*written(self.made))

    def test_percentile_is_exact_for_a_small_group(self):
        durations = [event[2] for event in self.made[0]]
        cuts = [min(durations), *statistics.quantiles(durations, n=100, method="inclusive"),
                max(durations)]
        calls = ", ".join(f"percentile(duration_ns, {percent})" for percent in range(101))
        for ours, theirs in zip(self.query(f"SELECT {calls} FROM events", self.source)[0], cuts,
                                strict=True):
            self.assertAlmostEqual(ours, theirs, delta=1e-6)
        self.assertEqual(self.query("SELECT percentile(NULL, 5), percentile(7, 5) FROM events",
                                    self.source), [[None, 7]])

    def test_a_fraction_in_place_of_a_percent_is_pointed_out_once(self):
        for percent, said in (0.99, 1), (0.1, 0), (99, 0):
            done = self.recctl("query", self.source, f"SELECT percentile(id, {percent})"
                               ' FROM "app.Request" GROUP BY path')
            self.assertEqual(done.stderr.count("did you mean 99?"), said)

    def test_percentile_is_within_a_thousandth_for_a_large_one(self):
        count, percents = 120_001, [0, 1, 10, 50, 90, 99, 99.9, 100]
        values = sorted((n * 7919 % 100_003 - 20_000) ** 3 for n in range(count))
        row, = self.query(
            f"WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s LIMIT {count}) SELECT "
            + ", ".join(f"percentile(v * v * v, {percent})" for percent in percents)
            + " FROM (SELECT n * 7919 % 100003 - 20000 AS v FROM s)", self.source)
        for percent, ours in zip(percents, row):
            exact = values[round(percent * (count - 1) / 100)]
            self.assertAlmostEqual(ours, exact, delta=abs(exact) / 1024 * (0 < percent < 100))

    def test_buckets_frames_and_the_nth_largest(self):
        self.assertEqual(self.query(
            f"SELECT time_bucket('1 min', {START}), time_bucket(1e9, {START + 5}),"
            " time_bucket(10, -1), time_bucket('1s', NULL)", self.source),
            [[START - 20 * SECOND, START, -10, None]])
        durations = sorted(event[2] for event in self.made[0])
        calls = ", ".join(f"nth_largest(duration_ns, {n})" for n in (1, 7, 999))
        self.assertEqual(self.query(f"SELECT {calls} FROM events", self.source),
                         [[durations[-1], durations[-7], durations[0]]])
        self.assertEqual(self.query(
            "SELECT DISTINCT frame(event_stack, 0), frame(event_stack, 1), frame(event_stack, -1),"
            " frame(event_stack, -4) FROM events ORDER BY 1", self.source),
            [[None] * 4, ["main", None, "main", None], ["parse", "serve", "main", None],
             ["read", "serve", "main", None]])
        counts = collections.Counter(pair for event in self.made[0]
                                     for pair in enumerate(event[4] or ()))
        self.assertEqual(self.query("SELECT depth, frame, count(*) FROM events, frames(event_stack)"
                                    " GROUP BY 1, 2", self.source),
                         sorted([*pair, count] for pair, count in counts.items()))

    def test_stacks_take_the_styles_and_filters_of_the_other_commands(self):
        self.assertEqual(
            self.rows("query", self.source, "SELECT DISTINCT event_stack AS s FROM events"
                      " WHERE event_tid = 3", "--style=library,thread", "--include=pars*"),
            [{"s": "app`parse\napp`serve\napp`main\n[other tid=3]"}])

    def test_wrong_arguments_are_named(self):
        for call, cause in [
            ("percentile(1, 101)", "from 0 to 100"), ("percentile(1, 'x')", "from 0 to 100"),
            ("percentile(1, duration_ns % 100)", "the same for all"),
            ("percentile(type, 50)", "not a number"), ("time_bucket('5', 1)", "needs a unit"),
            ("time_bucket(start_ns, '1s')", "comes first"), ("time_bucket(0, 1)", "above 0"),
            ("time_bucket(duration_ns, '1s')", "comes first"), ("frame('a', 'b')", "whole number"),
            ("nth_largest(1, 0)", "above 0"), ("(SELECT 1 FROM frames)", "needs a stack"),
        ]:
            self.assertIn(cause, self.recctl("query", self.source, f"SELECT {call} FROM events",
                                             status=1).stderr)


def as_cell(value):
    """A value of `jfr print --json` as SQL has it, with structs still as dictionaries."""
    if isinstance(value, dict) and "osThreadId" in value:
        return value["osName"] or "" if value["javaName"] is None else value["javaName"]
    if isinstance(value, dict) and "classLoader" in value and "modifiers" in value:
        name = value["name"].replace("/", ".")
        return ... if name.startswith("[") else name
    if isinstance(value, str) and nanoseconds(value) is not None:
        return range(nanoseconds(value) - 2, nanoseconds(value) + 3)  # It converts by a double.
    return value


def is_same(ours, theirs, depth=0):
    theirs = as_cell(theirs)
    if theirs is ...:
        return ours.endswith("[]")
    if isinstance(theirs, (dict, list)):
        if ours is None or (isinstance(theirs, dict) and "frames" in theirs):
            return depth > 3 or ours is not None or not theirs["frames"]
        ours = ours if depth else json.loads(ours)
        keys = theirs if isinstance(theirs, dict) else range(len(theirs))
        return len(ours) == len(theirs) and all(is_same(ours[key], theirs[key], depth + 1)
                                                for key in keys)
    if isinstance(theirs, range):
        return isinstance(ours, str) or ours in theirs
    if isinstance(theirs, int):
        return (ours - theirs) % 2**64 == 0
    return ours == theirs or (theirs is None and ours in ("Infinity", "-Infinity"))


def is_same_event(row, event):
    renamed = {"startTime": "start_ns", "duration": "duration_ns", "eventThread": "event_thread",
               "sampledThread": "event_thread"}
    frames = (event.get("stackTrace") or {"frames": []})["frames"]
    top = "".join(f"{frame['method']['type']['name']}.{frame['method']['name']}"
                  for frame in frames)
    return (row["event_stack"] or "").split("\n")[0] == top.replace("/", ".") and all(
        is_same(row[field if field in row else renamed[field]], value)
        for field, value in event.items() if field != "stackTrace")


@with_jdk
@one_thread
class OtherWriters(Case):
    def assert_equal_to_the_jdk(self, file):
        printed = subprocess.check_output(
            ["jfr", *(f"-J{option}" for option in QUICK_JVM), "print", "--json",
             "--stack-depth", "1", file], env=ENVIRONMENT)
        theirs = collections.defaultdict(list)
        for event in json.loads(printed)["recording"]["events"]:
            theirs[event["type"]].append(event["values"])
        self.assertEqual(dict(self.query("SELECT type, count(*) FROM events GROUP BY 1", file)),
                         {name: len(events) for name, events in theirs.items()})
        for name, events in theirs.items():
            rows = self.rows("query", file, f'SELECT * FROM "{name}" ORDER BY start_ns')
            for event in sorted(events, key=lambda event: nanoseconds(event["startTime"])):
                # Among those of one time, the orders may differ.
                same = next((row for row in rows if is_same_event(row, event)), None)
                self.assertIsNotNone(same, (name, event, rows[0]))
                rows.remove(same)

    def test_values_equal_the_jdks_in_its_own_recording(self):
        self.assert_equal_to_the_jdk(self.file(recorded()[1]))

    @unittest.skipUnless(SAMPLES, "needs JFR_SAMPLES")
    def test_values_equal_the_jdks_in_each_sample(self):
        for file in SAMPLES:
            with self.subTest(file.name):
                data = file.read_bytes()
                self.assert_equal_to_the_jdk(
                    self.file(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data))


@unsanitized("the programs that load it are not built with the sanitizer")
class Extension(Case):
    SQL = ("SELECT label, count(*), percentile(seq, 50), max(frame(event_stack, 0)),"
           " min(time_bucket('1s', start_ns)), (SELECT count(*) FROM recordings)"
           ' FROM "test.Rich" GROUP BY 1')

    def setUp(self):
        super().setUp()
        self.repo = self.tmp / "caf\u00e9 au lait"
        self.host = self.start()
        self.host("emit", 2, 100, "rich", 0)

    def output(self, *command):
        return subprocess.check_output(command, encoding="utf-8", timeout=PATIENCE,
                                       env={**ENVIRONMENT, "LC_ALL": "C"})

    @unittest.skipUnless(shutil.which("sqlite3"), "needs the sqlite3 shell")
    def test_the_shell_has_the_same_tables(self):
        opened, tables, rows = self.output(
            "sqlite3", ":memory:", f".load '{EXTENSION}'", f"SELECT flightrec_open('{self.repo}')",
            ".print ===", ".tables", ".print ===", ".mode json", self.SQL).split("===\n")
        self.assertEqual(int(opened), self.value("SELECT count(*) FROM events"))
        self.assertIn("test.Rich", tables)
        self.assertEqual([list(row.values()) for row in json.loads(rows)], self.query(self.SQL))

    @unittest.skipUnless(os.path.exists("/usr/bin/python3"), "needs the system's Python")
    def test_python_has_the_same_tables_and_gets_errors_as_exceptions(self):
        program = """if True:
            import json, os, sqlite3, sys
            db = sqlite3.connect(":memory:")
            db.enable_load_extension(True)
            db.load_extension(sys.argv[1])
            def attempt(*arguments):
                try:
                    db.execute("SELECT flightrec_open(?, ?)", arguments).fetchall()
                except sqlite3.OperationalError as error:
                    return str(error)
            files = os.listdir("/proc/self/fd")
            said = [attempt("/no/such.jfr", None), attempt(sys.argv[2], "shrot"),
                    attempt(int(sys.argv[2]), "library"), attempt("other", None)]
            db.load_extension(sys.argv[1])  # Again, which changes nothing.
            rows = db.execute(sys.argv[3]).fetchall()
            db.close()
            try:  # This walks SQLite's list of file systems, to which we have added.
                sqlite3.connect("file:x?vfs=none", uri=True)
            except sqlite3.OperationalError:
                pass
            print(json.dumps([said, rows, os.listdir("/proc/self/fd") == files,
                              len(os.listdir("/proc/self/task"))]))"""
        said, rows, closed, threads = json.loads(self.output(
            "/usr/bin/python3", "-c", program, EXTENSION, str(self.host.pid), self.SQL))
        self.assertIn("No such file", said[0])
        self.assertIn("the styles are library, short", said[1])
        self.assertIsNone(said[2])
        self.assertIn("make another", said[3])
        self.assertEqual(rows, [list(row.values()) for row in
                                self.rows("query", self.repo, self.SQL, "--style=library")])
        self.assertEqual((closed, threads), (True, 1))


if __name__ == "__main__":
    unittest.main()
