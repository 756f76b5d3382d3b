"""The examples of doc/examples, built against an installation as a user would, and run."""

import re
import shutil
import subprocess
import sys
import unittest

from installed import CC, CXX, STRICT, InstalledCase, output
from support import SOURCE, Verdict

EXAMPLES = SOURCE / "doc/examples"


class Examples(InstalledCase):
    def run_example(self, *command, settings=""):
        """What it prints. Unless the settings say otherwise, it records into self.repo."""
        return output(*command, cwd=self.tmp, stderr=subprocess.STDOUT,
                      env={**self.environment, "FLIGHTREC": settings})

    def recorded(self):
        return [(event["type"], event["fields"]) for event in Verdict(*self.chunks()).events
                if event["type"].startswith("app.")]

    def each_linkage(self, compiler, source):
        for shared in True, False:
            self.afresh()
            output(*compiler, *STRICT, *self.flags("--cflags"), EXAMPLES / source,
                   *(self.flags("--libs") if shared else self.static_flags()), cwd=self.tmp)
            self.assertEqual("[libflightrec" in output("readelf", "-d", self.tmp / "a.out"), shared)
            yield "./a.out"

    def test_c(self):
        for program in self.each_linkage([*CC, "-std=c11"], "hello.c"):
            self.assertEqual(self.run_example(program), "Hello, world\n")
            self.assertEqual(self.recorded(), [("app.Greeting", {"name": "world", "length": 13})])

    def test_the_manual_shows_the_c_example_as_it_is(self):
        page = (SOURCE / "doc/getting-started.md").read_text()
        self.assertIn((EXAMPLES / "hello.c").read_text(), re.findall(r"(?s)```c\n(.*?)```", page))

    def test_the_cxx_guard_ends_its_event_once_on_return_and_on_a_throw(self):
        for program in self.each_linkage([*CXX, "-std=c++11", "-fno-elide-constructors"],
                                         "scope.cc"):
            self.assertEqual(self.run_example(program), "42\n'many' is no number\n")
            self.assertEqual(self.recorded(), [("app.Parse", {"text": "42", "valid": True}),
                                               ("app.Parse", {"text": "many", "valid": False})])

    @unittest.skipUnless(shutil.which("rustc"), "needs rustc")
    def test_rust(self):
        output("rustc", "--edition", "2021", "-D", "warnings", EXAMPLES / "jobs.rs",
               *self.flags("--libs-only-L"), cwd=self.tmp)
        self.assertEqual(self.run_example("./jobs"), "2.5\n2.25\n")
        self.assertEqual(self.recorded(), [("app.Job", {"id": 1, "name": "root", "result": 2.5}),
                                           ("app.Job", {"id": 2, "name": "Größe", "result": 2.25})])
        self.assertIn("jobs`jobs::main", Verdict(*self.chunks()).of("app.Job")[0]["stack"])
        self.assertRegex(self.run_example("./jobs", settings="colour=red"),
                         "^not recording: .*colour.*\n2.5\n")

    def test_python(self):
        command = sys.executable, "-B", EXAMPLES / "jobs.py"
        self.assertEqual(self.run_example(*command), "42\n")
        self.assertEqual(self.recorded(), [("app.Job", {"id": 1, "name": "42"}),
                                           ("app.Job", {"id": 2, "name": "Größe"}),
                                           ("app.Failure", {"error": "ValueError"})])
        self.assertRegex(self.run_example(*command, settings="colour=red"),
                         "^not recording: .*colour.*\n42\n")


if __name__ == "__main__":
    unittest.main()
