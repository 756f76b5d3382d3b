"""What the tests of the profilers share: programs under recctl run, and what they sampled."""

import collections
import json
import pathlib
import select
import shutil

from support import BUILD, PATIENCE, RECCTL, Case, Process, eventually, found_below, unsanitized

SUBJECT = BUILD / "tests/e2e/subject/subject"
THROWER = BUILD / "tests/e2e/subject/thrower"
PLUGIN = BUILD / "tests/e2e/subject/.libs/plugin.so"
PRELOAD = BUILD / ".libs/libflightrec-preload.so"
CPU, WALL = "jdk.ExecutionSample", "profiler.WallClockSample"

preloading = unsanitized("a sanitizer must be the first library, and have malloc() to itself")


def functions(event):
    return [frame.split("`", 1)[1] for frame in event["stack"]]


def within(events, function):
    return [event for event in events if function in functions(event)]


def last_census(verdict):
    """The live blocks at the end, by the function that allocated them."""
    end = max(event["start"] for event in verdict.of("flightrec.HeapCensus"))
    found = collections.Counter()
    for event in verdict.of("flightrec.LiveBlock"):
        if event["start"] == end:
            found[site_of(event)] += event["fields"]["weight"]
    return found


def site_of(event):
    return next(name for name in functions(event) if not name.startswith("operator new"))


class Program(Process):
    """One that says where it is, and waits to be told to go on."""

    def expect(self, line):
        select.select([self.process.stdout], [], [], PATIENCE)[0] or self.process.kill()
        found = self.process.stdout.readline().decode().strip()
        if found != line:
            raise AssertionError(f"{found!r} in place of {line!r}: {self.stderr()}")
        return self

    def proceed(self):
        self.process.stdin.write(b"\n")
        return self

    def finish(self, status=0):
        """Gives the rest of its output."""
        output = self.process.communicate(b"\n", PATIENCE)[0].decode(errors="replace")
        if self.process.returncode != status:
            raise AssertionError(f"status {self.process.returncode}: {output} {self.stderr()}")
        return output


class RunCase(Case):
    def run_with(self, settings, *command, recctl=RECCTL, **options):
        return Program(self, [recctl, "run", "-s", f"dir={self.repo}", "-s", settings, "--",
                              *command], **options)

    def play(self, settings, *scene, **options):
        """Runs a scene to its end, and gives what the JDK finds in the recording."""
        self.output = self.run_with(settings, SUBJECT, *scene, **options).finish()
        return self.dump()

    def await_recording(self, pid):
        """Until it answers by itself."""
        eventually(lambda: "storage" in self.recctl("status", pid, status=(0, 1)).stdout,
                   "the recording")

    def recordings(self):
        return sorted(path.parent for path in found_below(self.tmp, "**/2*Z-*/*")
                      if path.name in ("live", "stopping", "stopped", "crashed", "unclean"))

    def view(self, name, *flags, source=None):
        return json.loads(self.recctl("view", name, source or self.repo, "--format", "json",
                                      "--top", 0, *flags).stdout)

    def public_build(self, name="public"):
        """A copy of recctl and the libraries that another user can run."""
        top = self.tmp / name
        for path in RECCTL, PRELOAD, BUILD / ".libs/libflightrec.so.0":
            (top / path.relative_to(BUILD)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, top / path.relative_to(BUILD))
        return top / RECCTL.relative_to(BUILD)

    def assert_near(self, found, expected, share):
        self.assertAlmostEqual(found, expected, delta=expected * share)


def library(name):
    """The path of an installed library, or None."""
    return next(pathlib.Path("/usr/lib").glob(f"*-linux-gnu/{name}"), None)
