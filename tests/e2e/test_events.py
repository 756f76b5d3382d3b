"""What is emitted comes back from the JDK: values, threads, stacks and times."""

import errno
import itertools
import json
import math
import subprocess
import unittest

from support import BUILD, ENVIRONMENT, Case, Verdict, eventually, scaled

CUT = "\u2026[cut]"


class EndToEnd(Case):
    def test_a_million_events_over_many_rotations_are_each_found_once(self):
        host = self.start("memory=128MiB,chunk-size=256KiB,flush=20ms")
        host("emit", 4, scaled(250_000), "mixed", 200)
        verdict = self.dump(host.pid)
        self.assert_whole(verdict)
        self.assertEqual(verdict.numbered, scaled(1_000_000))
        self.assertEqual((verdict.markers, verdict.backwards), (0, 0))
        self.assertEqual(self.value("SELECT sum(events) FROM chunks", host.pid), verdict.total)
        self.assertEqual(dict(self.query("SELECT type, sum(count) FROM chunk_events GROUP BY 1")),
                         verdict.counts)
        host.finish()

        self.assertGreater(len(self.chunks()), scaled(60))
        alone = [Verdict(chunk) for chunk in self.chunks()]
        self.assertEqual([[chunk.total] for chunk in alone],
                         self.query("SELECT events FROM chunks ORDER BY id"))
        self.assertEqual(sum(chunk.numbered for chunk in alone), verdict.numbered)

    def test_the_jfr_and_lz4_tools_open_every_kind_of_file(self):
        host = self.start()
        host("here", 20)
        host("kinds")
        host("dump", "api.jfr")
        self.dump(host.pid)
        host.end("crash", "segv")
        self.recctl("recover", self.repo)
        subprocess.run(["lz4", "-qd", self.chunks()[0], self.tmp / "chunk.jfr"], check=True)
        files = [*self.tmp.glob("*.jfr"), *self.repo.glob("dumps/*.jfr")]
        self.assertEqual(len(files), 4)
        for file in files:
            text = subprocess.check_output(["jfr", "print", file], env=ENVIRONMENT, text=True)
            self.assertIn("host.emit_rich()", text)
            self.assertIn("size = 4.0 kB", text)
            self.assertRegex(text, "address = 0x0*DEADBEEF")

    def test_every_field_kind_keeps_its_value(self):
        host = self.start()
        host("kinds")
        verdict = self.dump(host.pid)
        self.assertEqual([list(event["fields"].values()) for event in verdict.of("test.Kinds")], [
            [True, -2**31, -2**63 + 1, 2**32 - 1, -1, -1.5e300, 4096, -5, 0xdeadbeef,
             "caf\u00e9 \U0001F680", "a\0b", "one"],
            [False, 2**31 - 1, 2**63 - 1, 0, 0, math.inf, 0, 0, 0, "", "", ""],
            [False, -1, -1, 1, 1, 0.1, 1, 1, 0, None, None, None],
        ])
        self.assertEqual(verdict.counts["test.Empty"], 1)
        printed = self.recctl("print", host.pid, "--json", "--events", "Kinds").stdout
        self.assertEqual(json.loads(printed.splitlines()[0])["fields"]["u64"], 2**64 - 1)

    def test_every_number_of_fields_takes_the_tuned_path_intact(self):
        host = self.start()
        for count in range(17):
            for timed in (0, 1):
                fields = ",".join(f"u64 f{i}" for i in range(count))
                for _ in range(2):
                    host("define", f"shape.N{count}_{timed}", timed, fields)
        events = [event for event in self.dump(host.pid).events if "shape" in event["type"]]
        self.assertEqual([list(event["fields"].values()) for event in events],
                         [[7] * count for count in range(17) for _ in range(4)])
        self.assertEqual({event["duration"] for event in events}, {0})

    def test_numbers_of_every_length_keep_their_values(self):
        def signed(value, bits):
            return (value + 2**(bits - 1)) % 2**bits - 2**(bits - 1)

        host = self.start()
        host("powers", ",".join(f"u64 f{i}" for i in range(16)))
        verdict = self.dump()
        values = [2**power - less for power in range(64) for less in (0, 1)]
        self.assertEqual([list(event["fields"].values()) for event in verdict.of("test.Numbers")],
                         [[signed(value, 64), value % 2**32, signed(-value, 64), signed(-value, 32)]
                          for value in values])
        self.assertEqual([list(event["fields"].values()) for event in verdict.of("test.Wide")],
                         [[signed(value, 64)] * 16 for value in values])

    def test_a_timed_event_has_its_duration_and_may_end_on_another_thread(self):
        host = self.start()
        most = [int(host("span", 3000)), int(host("span", 1)), int(host("span", 3000, "there"))]
        spans = self.dump(host.pid).of("test.Span")
        self.assertEqual([span["thread"] for span in spans], ["host", "host", "ender"])
        for span, limit in zip(spans, most):
            self.assertGreater(span["duration"], span["fields"]["least"] - 10_000)
            self.assertLess(span["duration"], limit + 10_000)
        self.assertEqual(self.query("SELECT total_duration_ns, max_duration_ns FROM chunk_events"
                                    " WHERE type = 'test.Span'"),
                         [[sum(span["duration"] for span in spans),
                           max(span["duration"] for span in spans)]])

    def test_a_thread_that_blocks_for_good_has_its_event_in_the_dump(self):
        host = self.start("flush=1h")
        host("blocked")
        host("dump", "now.jfr")
        self.assert_whole(Verdict(self.tmp / "now.jfr"))

    def test_a_dump_with_nothing_emitted_is_a_valid_file(self):
        host = self.start()
        host("dump", "now.jfr")
        self.assertEqual(Verdict(self.tmp / "now.jfr").fields("flightrec.Recording", "pid"),
                         [host.pid])

    def test_a_renamed_thread_keeps_its_old_name_on_earlier_events(self):
        host = self.start()
        host("text", "a", 1, "before")
        self.rotate(host)
        host("text", "b", 1, "after")
        self.assertEqual([(event["thread"], event["tid"]) for event in self.dump().of("test.Text")],
                         [("before", host.pid), ("after", host.pid)])


class Strings(Case):
    def test_one_string_of_any_kind_length_and_place_takes_the_tuned_path_intact(self):
        host = self.start()
        shapes = list(itertools.product(("str", "strn", "label"), (0, 1), (0, 2), (0, 2)))
        for number, (kind, timed, before, after) in enumerate(shapes):
            host("sweep", f"shape.N{number}", timed, ",".join(
                f"{kind if i == before else 'u64'} f{i}" for i in range(before + 1 + after)))
        verdict = self.dump()
        for number, (_, _, before, after) in enumerate(shapes):
            self.assertEqual(
                [list(event["fields"].values()) for event in verdict.of(f"shape.N{number}")],
                [["".join(chr(48 + (k + length) % 75) for k in range(length))
                  if i == before else length + i for i in range(before + 1 + after)]
                 for length in range(71) for _ in range(2)], shapes[number])

    def test_a_string_over_the_limit_is_cut_at_a_character_and_marked(self):
        host = self.start()
        cases = [("x", 4096, "x" * 4096), ("x", 4097, "x" * 4096 + CUT),
                 ("\u20ac", 100_000, "\u20ac" * 1365 + CUT),
                 ("a\U0001F680", 1000, "a\U0001F680" * 819 + "a" + CUT)]
        for text, repeats, _ in cases:
            host("text", text, repeats)
        self.assertEqual([event["fields"] for event in self.dump().of("test.Text")],
                         [{"str": expected, "label": expected} for _, _, expected in cases])

    def test_an_event_of_sixteen_longest_strings_fits_the_smallest_arena(self):
        host = self.start("memory=1MiB")
        host("define", "test.Huge", 3, ",".join(f"str s{i}" for i in range(16)), "y" * 5000)
        self.assertEqual(list(self.dump().of("test.Huge")[0]["fields"].values()),
                         ["y" * 4096 + CUT] * 16)

    def test_bad_utf8_spoils_only_its_own_characters(self):
        host = self.start()
        host("text", b"a\xffb\x1b[2J", 1, b"name\xc3")
        event, = self.dump().of("test.Text")
        self.assertEqual((event["fields"]["label"], event["thread"]),
                         ("a\ufffdb\x1b[2J", "name\ufffd"))
        self.assertIn(r'label="a\xffb\x1b[2J"', self.recctl("print", self.repo).stdout)
        printed = json.loads(self.recctl("print", self.repo, "--json", "--events", "Text").stdout)
        self.assertEqual(printed["event_thread"], "name\ufffd")


class Definitions(Case):
    def test_a_bad_definition_is_refused_with_its_cause_and_spoils_nothing(self):
        host = self.start()
        for name, fields, cause in [
            ("nodot", "", "needs a dot"), ("app.new", "", "Java keyword"),
            ("http.2xx", "", "start with a digit"), ("app..x", "", "empty"),
            ("app.caf\u00e9", "", "only letters"), ("a." + "x" * 200, "", "longer than 128"),
            ("JDK.Thing", "", "reserved"), ("flightrec.Loss", "", "reserved"),
            ("app.A", "u64 Duration", "every event has"), ("app.A", "u64 start_ns", "every event"),
            ("app.A", "u64 id, str ID", "two fields"), ("app.A", "int id", "not a kind"),
            ("app.A", "u64", "not a list"), ("app.A", "u64 a b", "not a list"),
            ("app.A", "u64 a-b", "only letters"),
            ("app.A", ",".join(f"u64 f{i}" for i in range(17)), "more than 16"),
            ("TEST.empty", "", "letter case"), ("test.Empty", "u64 id", "already defined"),
        ]:
            code, text = host.attempt("define", name, 0, fields)
            self.assertIn(code, (-errno.EINVAL, -errno.EEXIST), name)
            self.assertIn(cause, text)
        host("define", "app.New", 0, " U64  id ,\r Size bytes, ")
        verdict = self.dump()
        self.assertEqual([event["fields"] for event in verdict.events if "app" in event["type"]],
                         [{"id": 7, "bytes": 7}])
        self.assertIn("needs a dot", verdict.fields("flightrec.Problem", "message")[0])
        self.assertIn("needs a dot", self.status(host.pid)["refused"])

    def test_types_that_arrive_by_dlopen_outlive_their_library(self):
        host = self.start("flush=5ms")
        host("here", 1)
        eventually(lambda: self.status(host.pid)["events"].startswith("1 "))
        for _ in range(2):
            host("plugin", BUILD / "tests/e2e/host/.libs/plugin.so")
        self.assertNotIn("plugin.so", host.proc("maps").read_text())
        verdict = self.dump()
        self.assertEqual([(event["fields"]["what"], event["stack"][0])
                          for event in verdict.of("plugin.Work")],
                         [("in the plugin's own memory", "plugin.so`plugin_work")] * 2)
        self.assertIn("plugin.so", verdict.fields("flightrec.Module", "name"))
        self.assert_whole(verdict)

    def test_types_are_refused_at_their_limit_and_all_before_it_are_read(self):
        host = self.start()
        defined = 0
        while not (answer := host.attempt("define", f"many.T{defined}", 0, "u64 id"))[0]:
            defined += 1
        self.assertEqual(answer[0], -errno.ENOSPC)
        self.assertGreater(defined, 3000)
        self.assertEqual([event["type"] for event in self.dump().events if "many" in event["type"]],
                         [f"many.T{i}" for i in range(defined)])


class Filters(Case):
    def test_arguments_are_evaluated_only_while_the_event_is_enabled(self):
        host = self.launch()
        self.assertEqual(host("evaluations"), "0")
        host("start", f"dir={self.repo},stats=off,disable=TEST.S*")
        self.assertEqual(host("evaluations"), "0")
        host("configure", "enable=test.Span")
        self.assertEqual(host("evaluations"), "1")
        host("stop")
        self.assertEqual(host("evaluations"), "0")
        self.assertEqual(self.dump().counts.keys() - {"flightrec.Recording"}, {"test.Span"})

    def test_a_threshold_keeps_only_the_slow_and_a_stack_can_be_switched_on(self):
        host = self.start("test.Span.threshold=1h,test.*.stack=on")
        host("span", 100)
        host("configure", "test.Span.threshold=2ms")
        host("span", 3000)
        host("configure", "test.Span.stack=off")
        host("span", 3000)
        spans = self.dump().of("test.Span")
        self.assertEqual([span["stack"] and span["stack"][0] for span in spans],
                         ["host`timed", None])

    def test_a_flood_is_throttled_and_counted_while_a_rare_type_survives(self):
        host = self.start("memory=1MiB,test.Rich.rate=100/s")
        host("begin", 2, -1, "rich", 0)
        for _ in range(20):
            host("span", 10_000)
        host("halt")
        verdict = self.dump()
        span = self.value("SELECT (max(end_ns) - min(start_ns)) / 1e9 FROM chunks")
        self.assertEqual((verdict.counts["test.Span"], verdict.lost), (20, 0))
        self.assertTrue(100 <= verdict.numbered <= 100 * (span + 1), verdict.numbered)
        self.assertEqual(set(verdict.fields("flightrec.Throttled", "type")), {"test.Rich"})
        self.assertEqual(verdict.numbered + verdict.sum_of("flightrec.Throttled"),
                         sum(self.emitted().values()))


class Clocks(Case):
    def assert_on_time(self, afters):
        stamps = self.dump().of("test.Stamp")
        self.assertEqual(len(stamps), len(afters))
        for stamp, after in zip(stamps, afters):
            self.assertGreater(stamp["start"], stamp["fields"]["before"] - 100_000)
            self.assertLess(stamp["start"], after + 100_000)

    def stamp_for_a_while(self, host, rounds):
        afters = []
        for _ in range(rounds):
            afters.append(int(host("stamp")))
            host("span", 25_000)
        return afters

    def test_times_agree_with_the_wall_clock_within_100_microseconds(self):
        self.assert_on_time(self.stamp_for_a_while(self.start("chunk-age=100ms"), 60))

    def test_an_untrusted_counter_is_never_used(self):
        host = self.launch()
        host("hook", "clock.counter-is-unstable", "value", 1)
        host("start", f"dir={self.repo}")
        self.assertEqual(self.status(host.pid)["clock"], "CLOCK_MONOTONIC")
        self.assert_on_time(self.stamp_for_a_while(host, 3))

    def test_the_counter_is_given_up_when_the_kernel_gives_it_up(self):
        host = self.start("flush=5ms")
        afters = self.stamp_for_a_while(host, 2)
        host("hook", "clock.counter-is-unstable", "value", 1)
        afters += self.stamp_for_a_while(host, 2)
        eventually(lambda: self.status(host.pid)["clock"] == "CLOCK_MONOTONIC")
        self.assert_on_time(afters + self.stamp_for_a_while(host, 2))
        for span in Verdict(self.last_dump).of("test.Span"):
            self.assertTrue(24_900_000 < span["duration"] < 100 * 10**9, span)

    def test_a_step_of_the_wall_clock_ends_the_chunk_and_expires_nothing(self):
        host = self.start("flush=5ms,max-age=1h")
        afters = [int(host("stamp"))]
        for count, step in enumerate((-3600, 86400), 1):
            host("step-clock", step)
            eventually(lambda: self.dump().counts.get("flightrec.ClockStep") == count)
            afters.append(int(host("stamp")))
        host.finish()
        self.assert_on_time(afters)
        steps = Verdict(self.last_dump).fields("flightrec.ClockStep", "step")
        self.assertEqual([round(step / 1e9) for step in steps], [-3600, 86400])
        for chunk in self.chunks():
            self.assertLessEqual(Verdict(chunk).counts.get("test.Stamp", 0), 1)
        recent = self.dump(self.repo, "--since", "5m", "--until", "now").of("test.Stamp")
        self.assertEqual(len(recent), 1)
        self.assertAlmostEqual(recent[0]["start"], afters[0], delta=10**9)


if __name__ == "__main__":
    unittest.main()
