"""recctl print, summary and dump on files, with the JDK as the judge of what dump writes."""

import collections
import gzip
import os
import pty
import random
import re
import resource
import signal
import stat
import struct
import subprocess
import unittest
import zlib

import support
from reading.files import ENVIRONMENT, SECOND, START, Case, at, requests_in, sample, split, with_jdk
from reading.writer import Writer
from support import RECCTL, eventually, unsanitized


class Usage(Case):
    def test_every_command_has_help_with_examples(self):
        commands = re.findall(r"^  ([a-z]+) ", self.text("--help").split("Examples:")[0], re.M)
        self.assertLessEqual({"dump", "ps", "status", "set", "summary", "print", "query", "index",
                              "recover", "doctor"}, set(commands))
        for command in commands:
            text = self.text("help", command)
            self.assertEqual(text, self.text(command, "--help"))
            self.assertIn(f"recctl {command}", text.split("Examples:")[1])
        self.assertRegex(self.text("--version"), r"^recctl \d+\.\d+")

    def test_wrong_usage_names_its_cause(self):
        for arguments, cause in [
            ([], "command is needed"),
            (["pritn"], "did you mean 'print'"),
            (["print"], "needs SOURCE"),
            (["print", "in.jfr", "more"], "'more'"),
            (["print", "in.jfr", "--jsno"], "did you mean '--json'"),
            (["print", "in.jfr", "--js"], "did you mean '--json'"),
            (["print", "--sinc=5m", "in.jfr"], "no option '--sinc=5m'"),
            (["dump", "in.jfr", "--out", "--since"], "did you mean '--output'"),
            (["print", "in.jfr", "--json=1"], "takes no value"),
            (["print", "in.jfr", "--last"], "needs a value"),
            (["print", "in.jfr", "--last", "-1"], "not a whole number"),
            (["summary", "in.jfr", "--since", "5"], "add a unit"),
            (["dump", "in.jfr", "-o", "a", "-o", "b"], "twice"),
        ]:
            self.assertIn(cause, self.error(*arguments, status=2))

    def test_messages_escape_what_they_quote(self):
        self.assertIn(r"'\x1b[2J\n\xff'", self.error("print", b"\x1b[2J\n\xff", status=1))

    def test_what_is_not_a_recording_is_a_failure(self):
        self.write(b"some text")
        for command in "print", "summary", "dump":
            self.assertIn("not a JFR recording", self.error(command, "in.jfr", status=1))
        self.assertEqual(self.files(), ["in.jfr"])

    @unsanitized("it needs its address space")
    def test_a_huge_stated_size_is_refused_under_a_memory_cap(self):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (64 << 20, 64 << 20))

        chunk = sample(chunks=1)
        for size in 2**31 - 1, 2**31, 2**62:
            self.write(chunk[:8] + struct.pack(">Q", size) + chunk[16:])
            self.assertNotIn("memory", self.error("summary", "in.jfr", status=1, preexec_fn=cap))
        self.write(chunk)
        self.text("summary", "in.jfr", preexec_fn=cap)

    def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(self):
        for arguments in ["print"], ["summary"], ["dump", "-o", "-"], ["print", "--help"]:
            reader, writer = os.pipe()
            os.close(reader)
            with open(writer, "wb") as pipe, open("/dev/full", "wb") as full:
                self.assertEqual(self.error(*arguments, "in.jfr", status=0, stdout=pipe), "")
                self.assertIn("No space", self.error(*arguments, "in.jfr", status=1, stdout=full))


class Print(Case):
    def test_text_has_local_time_human_units_and_the_stack(self):
        text = self.text("print", "in.jfr", env={**ENVIRONMENT, "TZ": "XXX-1"})
        self.assertEqual(text.splitlines()[:2], [
            "2023-11-14 23:13:20.000000 web-thread1[101] app.Request 1.25ms"
            ' id=0 size=1.50KiB path="web-path0"',
            "    at web-work1 (libapp.so+0x1a2b)",
        ])
        self.assertNotIn("flightrec.Module", text)
        self.assertIn("flightrec.Module", self.text("print", "in.jfr", "--events", "module"))

    def test_mangled_frames_are_demangled(self):
        self.assertIn("    at app::fail (", self.text("print", "in.jfr", "--events", "Crash"))

    def test_stacks_follow_the_style_and_the_filters(self):
        text = self.text("print", "in.jfr", "--events", "Crash", "--style", "mangled,thread")
        self.assertEqual(text.splitlines()[1:], [
            "    at _ZN3app4failEv (libapp.so+0x1a2b)", "    at [web-thread2 tid=102]"])
        self.assertIn("libapp.so`app::fail", self.text("summary", "in.jfr", "--style", "library"))
        self.assertEqual(requests_in(self.events("in.jfr", "--include", "*work1", "--last", "2")),
                         [10, 20])
        self.assertEqual(requests_in(self.events("in.jfr", "--exclude", "*thread1")),
                         list(range(1, 30, 2)))

    def test_recorded_text_stays_text(self):
        text = self.text("print", "in.jfr", "--events", "app.Odd")
        self.assertEqual(re.findall(r"type=(.*) real", text), [
            "null", '""', r'"\x1b[2J\n\"\\\u009b\u202e"', '"\\xff\u00e9\\xed\\xa0\\x80\\xe2\\x82"'])
        self.assertRegex(self.text("print", "in.jfr", "--json"), r"\A[ -~\n\u00e9\ufffd]+\Z")

    @support.with_namespaces("--mount")
    def test_text_is_the_same_on_a_system_without_locales(self):
        script = ('mount -t tmpfs none /usr/lib/locale && ! locale -a | grep -qi utf'
                  ' && exec "$@"')
        # The same bytes as Latin-1, in which a JVM writes much of its text.
        self.write(sample().replace(b"\3\11web-path0", b"\5\11web-p\xe4th0"))
        self.assertIn("web-p\u00e4th0", self.text("print", "in.jfr"))
        for flags in [], ["--json"]:
            bare = subprocess.check_output(
                ["unshare", "--mount", "sh", "-c", script, "sh", RECCTL, "print", "in.jfr", *flags],
                cwd=self.dir, env=ENVIRONMENT)
            self.assertEqual(bare.decode(), self.text("print", "in.jfr", *flags))

    def test_json_has_raw_values(self):
        self.assertEqual(self.events("in.jfr", "--events", "Request")[0], {
            "type": "app.Request", "start_ns": START * SECOND, "duration_ns": 1250000,
            "event_pid": 100, "event_tid": 101, "event_thread": "web-thread1",
            "fields": {"id": 0, "size": 1536, "path": "web-path0"},
            "event_stack": {"truncated": False, "frames": [
                {"function": "web-work1", "module": "libapp.so", "offset": 0x1a2b, "file": None,
                 "line": None, "inlined": False}]},
        })
        odd = [event["fields"] for event in self.events("in.jfr", "--events", "*.o*")]
        self.assertEqual(odd[0], {
            "type": None, "real": "NaN", "big": 2**64 - 1, "small": -7, "ok": True,
            "wait": 90 * SECOND, "at": (START + 1) * SECOND})
        self.assertEqual([fields["type"] for fields in odd[1:]],
                         ["", '\x1b[2J\n"\\\x9b\u202e', "\ufffd\u00e9" + "\ufffd" * 5])
        self.assertEqual([str(fields["real"]) for fields in odd[1:]],
                         ["-Infinity", str(0.1 + 0.2), "-0.0"])

    def test_events_come_in_time_order_from_a_pipe_too(self):
        self.assertEqual(requests_in(self.events("/dev/stdin", input=sample())), list(range(30)))

    def test_a_range_includes_what_was_going_on_at_its_start(self):
        events = self.events("in.jfr", "--since", at(8.001), "--until", at(12))
        self.assertEqual(requests_in(events), [8, 9, 10, 11])

    def test_last_gives_the_newest_whatever_the_order_of_chunks(self):
        self.write(b"".join(reversed(split(sample()))))
        for count in 0, 3, 12, 99:
            events = self.events("in.jfr", "--events", "Request", "--last", str(count))
            self.assertEqual(requests_in(events), list(range(max(30 - count, 0), 30)))

    def test_a_pattern_that_matches_nothing_is_pointed_out(self):
        self.assertIn("no event type", self.error("print", "in.jfr", "--events", "x", status=0))

    def test_damage_leaves_the_other_chunks_and_status_3(self):
        first, second, third = split(sample())
        self.write(first + second[:-200] + bytes(200) + third + first[:100])
        self.assertEqual(requests_in(self.events("in.jfr", status=3)),
                         [*range(10), *range(20, 30)])
        error = self.error("summary", "in.jfr", status=3)
        self.assertRegex(error, "chunk 2 is damaged.*\n.*cut short")
        self.recctl("dump", "in.jfr", "-o", "out.jfr", status=3)
        self.assertEqual(self.read("out.jfr"), first + third)


class Gzip(Case):
    def test_it_is_known_by_its_content_in_a_file_or_a_pipe(self):
        expected = self.text("print", "in.jfr")
        packed = gzip.compress(sample())
        self.write(packed)
        self.assertEqual(self.text("print", "in.jfr"), expected)
        self.assertEqual(self.text("print", "-", input=packed), expected)

    def test_members_may_be_empty_and_end_anywhere(self):
        data = sample()
        for cut in 0, 1, 67, len(split(data)[0]), len(data) - 1, len(data):
            self.write(gzip.compress(data[:cut]) + gzip.compress(data[cut:]))
            self.assertEqual(self.recctl("dump", "in.jfr", "-o", "-").stdout, data)

    def test_a_truncated_file_gives_its_whole_chunks_and_status_3(self):
        chunks = split(sample())
        packed = gzip.compress(b"".join(chunks))
        counts = set()
        for length in *range(2, len(packed), 97), len(packed) - 8, len(packed) - 1:
            unpacked = len(zlib.decompressobj(31).decompress(packed[:length]))
            whole = max(n for n in range(4) if len(b"".join(chunks[:n])) <= unpacked)
            done = self.recctl("dump", "-", "-o", "-", input=packed[:length],
                               status=3 if whole else 1)
            self.assertEqual(done.stdout, b"".join(chunks[:whole]))
            self.assertIn(b"cut short" if length > 3 else b"not a JFR", done.stderr)
            counts.add(whole)
        self.assertEqual(counts, {0, 1, 2, 3})

    def test_a_wrong_checksum_and_bytes_after_the_end_are_damage(self):
        first, second, _ = split(sample())
        wrong = bytearray(gzip.compress(second))
        wrong[-8] ^= 1
        for tail in wrong, second:
            done = self.recctl("dump", "-", "-o", "-", input=gzip.compress(first) + tail, status=3)
            self.assertEqual(done.stdout, first)
            self.assertIn(b"gzip data is corrupt", done.stderr)

    @unsanitized("it needs its address space")
    def test_a_chunk_that_unpacks_to_gigabytes_is_refused_early(self):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))

        chunk = sample(chunks=1)
        header = chunk[:8] + struct.pack(">Q", 2**31 - 1) + chunk[16:68]
        self.write(gzip.compress(chunk + header) + gzip.compress(bytes(1 << 20)) * 2048)
        done = self.recctl("summary", "in.jfr", status=3, preexec_fn=cap)
        self.assertIn(b"chunk 2 unpacks to over 64 MiB", done.stderr)
        self.assertIn(b"in 1 chunk,", done.stdout)


class Summary(Case):
    def test_totals_are_by_name_over_all_recordings(self):
        self.write(sample() + sample("db", 201, START + 5))
        text = self.text("summary", "in.jfr")
        for line in [
            r"Recording: +web, pid 100 on box.*\nRecording: +db, pid 201 on box.*",
            r"Time: +2023-11-14 22:13:20.000000 to 2023-11-14 22:13:55.000000 \(35.0s\)",
            r"Size: +88 events in 6 chunks, .*",
            r"Lost: +24 events \(overwritten: 24\)",
            r"Throttled: +68 events \(app.Request: 68\)",
            r"app.Request +60 +\S+ +75.0ms +1.25ms",
            r'Crash:\n.* web-thread2\[102\] flightrec.Crash signalName="SIGSEGV" address=0xdead',
        ]:
            self.assertRegex(text, f"(?m)^{line}$")

    def test_totals_hold_for_records_of_every_size_and_with_any_damage(self):
        """With a range each event is decoded, and without one most are known by their shape."""
        rng, writer, start = random.Random(3), Writer(0, 10 * SECOND), START * SECOND
        writer.declare("app.A", [("duration", "span"), ("id", "long"), ("text", "string")])
        writer.declare("app.B", [("text", "string"), ("id", "long")])
        spans = [rng.getrandbits(rng.choice([6, 13, 20, 27, 28, 33])) for _ in range(4000)]
        for span in spans:
            text = rng.choice([None, "", "é", "x" * 18, "é" * 20, "x" * 70])
            writer.put("app.A", [start, span, rng.getrandbits(rng.choice([7, 64])), text])
            writer.put("app.B", [start, text, 1], times=rng.randrange(2))
        data = bytes(writer)
        self.write(data)
        self.assertRegex(self.text("summary", "in.jfr"),
                         rf"app.A +4000 +\S+ +\S+ +{max(spans) / SECOND:.2f}s")
        for count in range(20):
            spoiled = bytearray(data)
            for _ in range(min(count, 2)):
                spoiled[rng.randrange(20000, 100000)] ^= rng.choice([1, 0x80])
            self.write(spoiled)
            quick, slow = (subprocess.run([RECCTL, "summary", "in.jfr", *flags], cwd=self.dir,
                                          capture_output=True, text=True)
                           for flags in ([], ["--until", "2200-01-01"]))
            self.assertEqual((quick.returncode, quick.stdout), (slow.returncode, slow.stdout))

    def test_a_range_limits_the_totals(self):
        text = self.text("summary", "in.jfr", "--since", at(12), "--until", at(15))
        self.assertRegex(text, r"(?s)\(3.00s\).* in 1 chunk,.*app.Request +3 ")
        self.assertNotIn("Crash", text)

    def test_a_repository_with_only_dumps_points_to_the_newest(self):
        dumps = self.dir / "rec/dumps"
        dumps.mkdir(parents=True)
        for name, time in ("crash", 2), ("dump", 1):
            path = dumps / f"{name}-20231114T221320.000Z-0123456789.jfr"
            path.write_bytes(sample())
            os.utime(path, (START + time,) * 2)
        (self.dir / "rec/index.db").touch()
        said = self.error("summary", "rec", status=0)
        found = re.search(r"only 2 dumps\n.* (\S+/crash-\S+)", said)
        self.assertIn("44 events", self.text("summary", found[1]))


class Dump(Case):
    def test_one_recording_is_copied_to_a_private_file_named_for_its_service(self):
        self.write(sample("../a b"))
        said = self.text("dump", "in.jfr", umask=0)
        name = self.files()[0]
        self.assertRegex(name, r"^flightrec-\.\._a_b-\d{8}-\d{6}\.jfr$")
        self.assertRegex(said, rf"\AWrote 44 events in 3 chunks \(.*\) to {name}\n\Z")
        self.assertEqual(self.read(name), self.read("in.jfr"))
        self.assertEqual(stat.S_IMODE((self.dir / name).stat().st_mode), 0o600)
        self.recctl("dump", "in.jfr")
        self.assertEqual(len(self.files()), 3)

    def test_the_name_chooses_the_compression(self):
        self.recctl("dump", "in.jfr", "-o", "out.JFR.GZ")
        self.assertEqual(gzip.decompress(self.read("out.JFR.GZ")), sample())
        self.recctl("dump", "in.jfr", "-o", "out.lz4")
        self.assertEqual(subprocess.check_output(["lz4", "-dc", self.dir / "out.lz4"]), sample())
        self.assertIn(".jfr.gz", self.error("dump", "in.jfr", "-o", "out.jfr.zst", status=2))

    def test_the_source_is_refused_as_the_output_under_any_name(self):
        os.link(self.dir / "in.jfr", self.dir / "hard")
        (self.dir / "soft").symlink_to("in.jfr")
        for command in ["dump", "--since", at(25)], ["scrub", "--drop-events", "Request"]:
            with open(self.dir / "in.jfr", "rb") as source, open(self.dir / "in.jfr", "ab") as end:
                for names, options in [
                    (["in.jfr", "-o", "./in.jfr"], {}), (["hard", "-o", "soft"], {}),
                    (["-", "-o", "in.jfr"], {"stdin": source}),
                    (["in.jfr", "-o", "-"], {"stdout": end}),
                ]:
                    self.assertIn("itself", self.error(*command, *names, status=2, **options))
        self.assertEqual(self.read("in.jfr"), sample())

    def test_a_growing_chunk_is_finished(self):
        whole = sample(chunks=1)
        self.write(whole[:64] + b"\5" + whole[65:] + b"unflushed")
        self.assertEqual(self.recctl("dump", "in.jfr", "-o", "-").stdout, whole)

    def test_a_cut_keeps_the_descriptions_and_only_the_constants_in_use(self):
        self.recctl("dump", "in.jfr", "-o", "out.jfr", "--since", at(12), "--until", at(14))
        events = self.events("out.jfr")
        self.assertEqual([event["type"] for event in events[:2]],
                         ["flightrec.Recording", "flightrec.Module"])
        self.assertEqual(events[2:], self.events("in.jfr", "--since", at(12), "--until", at(14)))
        self.assertEqual(sorted(re.findall(rb"web-(?:path|work)\d+", self.read("out.jfr"))),
                         [b"web-path18", b"web-path19"])

    def test_a_failure_leaves_the_old_file_and_no_other(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        (self.dir / "out.jfr").write_bytes(b"old")
        command = "dump", "in.jfr", "-o", "out.jfr"
        self.assertIn("too large", self.error(*command, status=1, preexec_fn=limit))
        self.assertIn("no events", self.error(*command, "--since", "1s", status=1))
        self.assertEqual((self.files(), self.read("out.jfr")), (["in.jfr", "out.jfr"], b"old"))

    def test_a_dump_that_is_killed_in_mid_write_leaves_no_file(self):
        with subprocess.Popen([RECCTL, "dump", "/dev/stdin", "-o", self.dir / "out.jfr"],
                              stdin=subprocess.PIPE, bufsize=0) as dump:
            for _ in range(2):  # Each is more than a pipe holds, so the first has been written.
                dump.stdin.write(sample(requests=40000))
            dump.kill()
            self.assertEqual(dump.wait(), -signal.SIGKILL)
        self.assertEqual(self.files(), ["in.jfr"])

    def test_a_fifo_and_a_link_are_written_through(self):
        os.mkfifo(self.dir / "fifo")
        with open(os.open(self.dir / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
            self.recctl("dump", "in.jfr", "-o", "fifo")
            self.assertEqual(fifo.read(), sample())
        (self.dir / "file").touch()
        (self.dir / "link").symlink_to("file")
        self.recctl("dump", "in.jfr", "-o", "link")
        self.assertEqual(self.read("file"), sample())

    def test_a_terminal_is_refused(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.assertIn("terminal", self.error("dump", "in.jfr", "-o", "-", status=2, stdout=ends[1]))


@with_jdk
class JudgedByTheJdk(Case):
    def test_recordings_with_the_same_keys_ids_and_starts_are_merged(self):
        recordings = sample(), sample("db", 201), sample("mq", 300, START + 86400 * 30)
        self.write(b"".join(b"".join(row) for row in zip(*map(split, recordings))))
        self.recctl("dump", "in.jfr", "-o", "out.jfr")
        events = self.events("in.jfr")
        self.assert_jdk_reads("out.jfr", events, slack_ns=1)
        rows = re.findall(r"(?m)^ ((?:app|flightrec)\.\w+) +(\d+)", self.jfr("summary", "out.jfr"))
        counts = collections.Counter(event["type"] for event in events)
        self.assertEqual(sorted(rows), sorted((name, str(count)) for name, count in counts.items()
                                              if name != "jdk.ActiveSetting"))

        clocks = [struct.unpack_from(">q8xq", chunk, 32) for chunk in split(self.read("out.jfr"))]
        self.assertEqual(len({start for start, _ in clocks}), 9)
        self.assertEqual(len({start - ticks for start, ticks in clocks}), 1)
        self.assertEqual(self.events("out.jfr", "--events", "app.*,flightrec.*"),
                         self.events("in.jfr", "--events", "app.*,flightrec.*"))
        settings = self.events("out.jfr", "--events", "ActiveSetting")
        self.assertEqual([event["fields"]["id"] for event in settings], [64] * 3)

    def test_keys_that_have_come_round_again_keep_both_their_meanings(self):
        first, second, _ = split(sample())
        second = second.replace(b"web-work", b"new-work").replace(b"web-thread", b"new-thread")
        self.write(first + second)
        self.assertNotIn("new-", self.jfr("print", "--events", "app.Request", "in.jfr"))
        self.recctl("dump", "in.jfr", "-o", "out.jfr")
        self.assertEqual(split(self.read("out.jfr"))[0], first)
        self.assert_jdk_reads("out.jfr", self.events("in.jfr"))


@unsanitized("recctl has one thread", "thread")
class WithSamples(support.Case):
    def setUp(self):
        """One chunk: samples at one interval, an event, and samples at another."""
        super().setUp()
        host = self.start("wall=2ms,flush=10ms,chunk-age=1h")
        self.await_samples(host)
        host("text", "mine", 1)
        host("configure", "wall=3ms")
        self.await_samples(host)
        host.finish()

    def await_samples(self, host):
        def count():
            files = [path for path in self.repo.glob("*/*.open") if path.stat().st_size > 68]
            return sum(len(self.recctl("print", path, "--json", "--events", "WallClockSample",
                                       status=(0, 1, 3)).stdout.splitlines()) for path in files)

        before = count()
        eventually(lambda: count() > before + 20, "samples")

    def test_samples_do_not_drown_a_programs_own_events(self):
        for flags in [], ["--last", 1], ["--json", "--last", 1], ["--json", "--follow"]:
            done = self.recctl("print", self.repo, *flags)
            self.assertRegex(done.stdout, r"\A.*test.Text.*\n\Z")
            self.assertRegex(done.stderr, r"\d\d+ profile samples and statistics are left out")
        for flags in ["--json"], ["--events", "*"]:
            done = self.recctl("print", self.repo, *flags)
            self.assertRegex(done.stdout, r"(?s)ActiveSetting.*WallClockSample")
            self.assertEqual(done.stderr, "")

    def test_a_cut_keeps_each_setting_in_its_place_among_the_samples(self):
        def profile(verdict):
            return [event for event in verdict.events if event["type"] == "jdk.ActiveSetting"
                    or event["type"] == "profiler.WallClockSample"]

        whole = self.dump()
        since = whole.of("profiler.WallClockSample")[10]["start"]
        cut = self.dump(self.repo, "--since",
                        at(since // SECOND - START).replace("+", f".{since % SECOND:09}+"))
        self.assertEqual(profile(cut), [event for event in profile(whole) if event["start"] >= since
                                        or event["type"] == "jdk.ActiveSetting"])
        self.assertLess(cut.total, whole.total)
        self.assertLessEqual({"2000000", "3000000"}, set(cut.fields("jdk.ActiveSetting", "value")))


if __name__ == "__main__":
    unittest.main()
