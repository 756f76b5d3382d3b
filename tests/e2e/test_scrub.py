"""recctl scrub on our own recordings, with the JDK as the judge of what is left."""

import re
import socket
import unittest

from support import Case, Verdict, unsanitized


@unsanitized("recctl has one thread", "thread")
class Scrub(Case):
    def record(self, *commands, settings=""):
        host = self.start(settings)
        for command in commands:
            host(*command)
            self.rotate(host)
        host.finish()
        self.before = self.dump()

    def scrub(self, *flags, gone=()):
        """What is `gone` must have been in the recording. Gives the JDK's view of the rest."""
        self.clean_file = self.tmp / "clean é.jfr"
        self.said = self.recctl("scrub", self.repo, "-o", self.clean_file, *flags).stdout
        for secret in gone:
            self.assertIn(secret.encode(), self.last_dump.read_bytes())
            self.assertNotIn(secret.encode(), self.clean_file.read_bytes())
        return Verdict(self.clean_file)

    def test_a_type_goes_with_its_labels_its_declaration_and_the_notes_that_name_it(self):
        self.record(["text", "swordfish", 1], ["kinds"], ["span", 2000],
                    settings="test.Span.dump-over=1ms,dump-after=0s")
        after = self.scrub("--drop-events", " TEXT , test.sp*",
                           gone=["swordfish", "test.Text", "test.Span", "least"])
        self.assertEqual(after.of("test.Kinds"), self.before.of("test.Kinds"))
        self.assertRegex(self.said, r"(?m)^event type +test.Text +1$")

    def test_a_field_goes_but_a_label_that_another_event_uses_stays(self):
        self.record(["text", "swordfish", 1], ["text", "one", 1], ["kinds"])
        after = self.scrub("--drop-fields", "Text.label", "--drop-fields", "str,strn",
                           gone=["swordfish", "café", "strn"])
        self.assertEqual([event["fields"] for event in after.of("test.Text")], [{}, {}])
        for event in self.before.of("test.Kinds"):
            del event["fields"]["str"], event["fields"]["strn"]
        self.assertEqual(after.of("test.Kinds"), self.before.of("test.Kinds"))
        self.assertIn("one", after.fields("test.Kinds", "label"))
        self.assertRegex(self.said, r"(?m)^field +test.Text.label +2$")

    def test_a_thread_goes_by_name_or_id_with_its_events(self):
        self.record(["emit", 2, 5, "plain", 0], ["text", "swordfish", 1, "tenant [7]"])
        tid = self.before.of("test.Text")[0]["tid"]
        for pattern in "Tenant [7]", "ten*", tid:
            after = self.scrub("--drop-threads", pattern, gone=["swordfish", "tenant"])
            self.assertEqual(after.runs, self.before.runs)
        self.assertEqual(list(self.scrub("--drop-threads", "lane-1", gone=["lane-1"]).runs), [2])

    def test_the_names_of_threads_can_go_alone(self):
        self.record(["text", "swordfish", 1, "tenant"])
        after = self.scrub("--drop-fields", "Thread.osName", gone=["tenant"])
        self.assertEqual(after.fields("test.Text", "str"), ["swordfish"])

    def test_functions_and_modules_go_with_the_last_stack_that_has_them(self):
        self.record(["emit", 1, 20, "rich", 0], ["nest", "emit.reserved", 1])
        after = self.scrub("--drop-events", "Rich", gone=["emit_rich", "turn_0", "label-"])
        self.assertEqual(after.of("test.Nested"), self.before.of("test.Nested"))
        self.assertEqual(set(after.fields("flightrec.Module", "name")),
                         {frame.split("`")[0] for event in after.of("test.Nested")
                          for frame in event["stack"]})
        after = self.scrub("--drop-events", "Rich", "--drop-fields", "stackTrace",
                           gone=self.before.fields("flightrec.Module", "path"))
        self.assertEqual({event["stack"] for event in after.of("test.Nested")}, {None})

    def test_the_environment_and_the_arguments_are_not_recorded_to_begin_with(self):
        host = self.start("cpu=1ms,stats=on", environment={"PASSWORD": "swordfish"},
                          prefix=["sh", "-c", 'exec "$0" --password=swordfish'])
        host("kinds")
        self.assertIn(b"swordfish", host.proc("cmdline").read_bytes())
        host.finish()
        self.dump()
        for path in self.last_dump, *self.repo.glob("**/*"):
            self.assertFalse(path.is_file() and b"swordfish" in path.read_bytes(), path)

    def test_a_field_of_a_built_in_type_is_emptied_in_its_place(self):
        self.record(["kinds"], settings="service=tenant-service")
        after = self.scrub("--drop-fields", "Recording.service,host", gone=["tenant-service"])
        before, = self.before.of("flightrec.Recording")[:1]
        self.assertEqual(before["fields"]["host"], socket.gethostname())
        self.assertEqual(list(after.of("flightrec.Recording")[0]["fields"].items()),
                         list({**before["fields"], "service": None, "host": None}.items()))

    def test_a_pattern_that_matches_nothing_fails_and_lets_no_byte_out(self):
        self.record(["text", "swordfish", 1])
        for flag, what in [("--drop-events", "event type"), ("--drop-fields", "field"),
                           ("--drop-threads", "thread")]:
            for output in "clean.jfr", "-":
                done = self.recctl("scrub", self.repo, "-o", output, "--drop-events", "Kinds",
                                   flag, "startTime", status=1)
                self.assertIn(f"no {what} matches 'startTime'", done.stderr)
                self.assertEqual(done.stdout, "")
        self.assertFalse(list(self.tmp.glob("*clean*")) + list(self.tmp.glob(".recctl*")))
        for flags in [], ["--drop-events", " , "]:
            self.recctl("scrub", self.repo, "-o", "clean.jfr", *flags, status=2)
        for flag, advice in ("--drop-events", "-o FILE"), ("--events", "mean '--drop-events'"):
            self.assertIn(advice, self.recctl("scrub", self.repo, flag, "Text", status=2).stderr)

    def test_a_pattern_that_matches_only_a_type_without_events_is_pointed_out(self):
        self.record(["text", "swordfish", 1])
        said = self.recctl("scrub", self.repo, "-o", "clean.jfr", "--drop-events", "Crash,Text",
                           "--drop-fields", "host,signalName,str").stderr
        self.assertEqual(re.findall(r"'(.*)' removed nothing", said), ["Crash", "signalName"])

    def test_a_chunk_of_the_source_is_not_written_over(self):
        self.record(["text", "swordfish", 1])
        chunk = self.chunks()[0]
        before = chunk.read_bytes()
        self.recctl("scrub", self.repo, "-o", chunk, "--drop-events", "Text", status=2)
        self.assertEqual(chunk.read_bytes(), before)


if __name__ == "__main__":
    unittest.main()
