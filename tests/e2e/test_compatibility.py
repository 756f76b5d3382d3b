"""This build against the released ABI, and against the files of each released format."""

import collections
import json
import shutil
import subprocess
import unittest

from compatibility.baselines import (ABI, FOLDER, ArchiveCase, current_abi, current_archive,
                                     reading)
from installed import output, plain_build
from support import Case, Verdict, eventually


@plain_build
@unittest.skipUnless(shutil.which("abidiff"), "needs abigail-tools")
class Abi(Case):
    def differences(self, baseline):
        current = current_abi()
        if "<function-decl" not in current:
            self.skipTest("needs a build with -g")
        (self.tmp / "old").write_text(baseline)
        (self.tmp / "new").write_text(current)
        result = subprocess.run(["abidiff", "--no-default-suppression", "old", "new"],
                                cwd=self.tmp, capture_output=True, text=True)
        return result.returncode and f"{result.stdout}{result.stderr}"

    def test_it_is_that_of_the_baseline(self):
        found = self.differences(ABI.read_text())
        self.assertFalse(found, f"\n{found}\nIf all of this only adds, run: make baselines")

    def test_a_lost_function_and_a_changed_type_would_show(self):
        for old, new, named in [("frec_stop", "frec_halt", "frec_halt"),
                                ("'double' size-in-bits='64'", "'float' size-in-bits='32'",
                                 "frec_value")]:
            self.assertIn(named, self.differences(ABI.read_text().replace(old, new)) or "")


class Formats(ArchiveCase):
    def each_archive(self):
        self.assertTrue(current_archive().exists(), "a new version needs: make baselines")
        for archive in sorted(FOLDER.glob("*.tar.xz")):
            self.afresh()
            yield self.unpack(archive)

    def test_recctl_reads_in_each_chunk_and_dump_what_the_jdk_did(self):
        for known in self.each_archive():
            self.assertGreaterEqual(len(known["files"]), 7)
            for name, expected in known["files"].items():
                printed = self.recctl("print", name, "--json", "--events", "*")
                # This machine's libraries need not be the builds that were recorded.
                for line in printed.stderr.splitlines():
                    self.assertRegex(line, "is not used for names or lines|--debug-dir names")
                counts = collections.Counter(json.loads(line)["type"]
                                             for line in printed.stdout.splitlines())
                self.assertEqual(counts, Verdict(self.tmp / name).counts, name)
                # With a time given, every event is decoded and written anew.
                self.dump(name, "--since", "2000-01-01")
                found = reading(self.last_dump)
                self.assertEqual(found["runs"], expected["runs"], name)
                self.assertCountEqual(found["events"], expected["events"], name)

    def test_the_index_gives_its_rows_as_it_is_and_once_rebuilt(self):
        for known in self.each_archive():
            for flags in [], ["--rebuild"]:
                self.assertEqual(self.recctl("index", "ended", *flags).stderr, "")
                for table, rows in known["index"].items():
                    self.assertCountEqual(
                        self.query(f"SELECT {', '.join(rows[0])} FROM {table}", "ended"),
                        [list(row.values()) for row in rows], table)

    def test_the_arenas_give_every_event_and_the_crash(self):
        for known in self.each_archive():
            self.assertEqual(self.salvaged(), known["salvaged"])
            self.assertEqual(list((self.tmp / "arenas").iterdir()), [])
            self.assertCountEqual(self.query("SELECT state FROM recordings", "killed"),
                                  [["crashed"], ["unclean"]])
            self.recctl("dump", "killed", "-o", "killed.jfr")
            runs = Verdict(self.tmp / "killed.jfr", strict=False).runs | self.dump("ended").runs
            self.assertEqual(runs, {int(lane): [[0, count]]
                                    for lane, count in known["emitted"].items()})

    def test_a_new_run_goes_on_in_the_old_repositories(self):
        for _ in self.each_archive():
            for name, old in ("ended", 3), ("killed", 2):
                self.repo = self.tmp / name
                host = self.start(f"arena={self.tmp}/arenas,max-age=5000w")
                host("kinds")
                eventually(lambda: len(list(self.repo.glob("*/live"))) == 1, "recovery")
                host.finish()
                self.assertEqual(
                    output("sqlite3", self.repo / "index.db",
                           "SELECT count(DISTINCT recording_id) FROM chunks"), f"{old + 1}\n")

    @plain_build
    def test_a_program_with_the_old_header_records_through_this_library(self):
        for known in self.each_archive():
            self.assertEqual(self.run_program(), known["program"])


if __name__ == "__main__":
    unittest.main()
