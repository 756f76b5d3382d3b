"""What later builds are held against. "make baselines" runs this, which describes the ABI anew
and adds an archive for the current formats if there is none. An archive holds:

    ended/      a repository with its index: a stopped run, its forked child, and a crashed run
    killed/     one whose two processes left their last events, and a crash, in arenas/
    saved.jfr   written by frec_dump()
    program/    the header, and a program that uses it
    known.json  what the JDK and SQLite read in all that when it was made
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import sqlite3
import unittest

from installed import CC, CXX, output
from support import BUILD, ENVIRONMENT, HOST, SOURCE, Case, Verdict, eventually, found_below

FOLDER = SOURCE / "tests/e2e/compatibility"
ABI = FOLDER / "libflightrec.abi"
TABLES = "recordings", "chunks", "chunk_events", "dumps"


def current_abi():
    """Without what the preload library uses, which belongs to one release."""
    text = output("abidw", "--headers-dir", SOURCE / "include", "--drop-private-types",
                  "--exported-interfaces-only", "--no-corpus-path", "--no-comp-dir-path",
                  "--no-show-locs", "--short-locs", "--no-architecture", "--no-elf-needed",
                  "--no-parameter-names", "--type-id-style", "hash", "--suppressions",
                  FOLDER / "private.abignore", BUILD / ".libs/libflightrec.so")
    return re.sub(r".*<elf-symbol name='fr_shared_.*\n", "", text)


def current_archive():
    headers = "storage/arena.h", "repository/identity.h", "repository/index/index.h"
    text = "".join((SOURCE / header).read_text() for header in headers)
    versions = re.findall(r"#define FR_(\w+)_VERSION (\d+)", text)
    return FOLDER / ("-".join(name.lower() + number for name, number in versions) + ".tar.xz")


def reading(*paths, salvaged=False):
    """All that the JDK finds. Salvage names functions by the binaries of the machine that it runs
    on, so only their modules count then."""
    verdict = Verdict(*paths, strict=not salvaged)
    events = verdict.events
    if salvaged:
        events = [{**event, "stack": [frame.split("`")[0] for frame in event["stack"] or []]}
                  for event in events if event["type"] != "flightrec.Symbol"]
    return {"runs": {str(lane): runs for lane, runs in verdict.runs.items()}, "events": events}


def replace_in_identities(top, old, new):
    """Their texts are padded with zeros, so this needs no knowledge of a version's layout."""
    size = max(len(old), len(new)) + 1
    for path in found_below(top, "**/2*/[a-z]*"):
        if path.name != "arena" and path.is_file():
            path.write_bytes(path.read_bytes().replace(old.encode().ljust(size, b"\0"),
                                                       new.encode().ljust(size, b"\0")))


class ArchiveCase(Case):
    def unpack(self, archive):
        """Into self.tmp, as if it had been made there. Returns known.json."""
        output("tar", "-xf", archive, "--no-same-owner", "-C", self.tmp)
        known = json.loads((self.tmp / "known.json").read_text())
        for name in "ended", "killed", "arenas":
            replace_in_identities(self.tmp, f"{known['directory']}/{name}", str(self.tmp / name))
        return known

    def salvaged(self):
        """What the JDK finds in each recording and dump of killed/, once it is recovered."""
        self.assertEqual(self.recctl("recover", "killed").stderr, "")
        return {path.name: reading(*found_below(path, "*.lz4") or [path], salvaged=True)
                for path in [*self.tmp.glob("killed/2*"), *self.tmp.glob("killed/dumps/*")]}

    def run_program(self):
        """Builds program/ with its own header and this library. Returns what it records."""
        output(*CC, "-O2", "-Iprogram", "-c", "program/part.c", cwd=self.tmp)
        output(*CXX, "-O2", "-Iprogram", "program/main.cc", "part.o", f"-L{BUILD}/.libs",
               f"-Wl,-rpath,{BUILD}/.libs", "-lflightrec", cwd=self.tmp)
        output("./a.out", cwd=self.tmp, env={**ENVIRONMENT, "FLIGHTREC": f"dir={self.repo}"})
        # The field i is an address on the stack.
        return [[event["type"], {**event["fields"], "i": None}, (event["stack"] or [])[:1]]
                for event in Verdict(*self.chunks()).events if event["type"].startswith("outside.")]


class Make(ArchiveCase):
    def begin(self, repository):
        host = self.launch(program=self.tmp / "host")
        return host, (f"dir={self.tmp}/{repository},arena={self.tmp}/arenas,memory=1MiB,heap=4KiB,"
                      "cpu=10ms,dump-after=0,stats=off,test.Stamp.rate=1")

    def exercise(self, host):
        """Something of each kind that the formats can hold."""
        for words in [("here", 50), ("kinds",), ("emit", 1, 20, "rich"), ("text", "Größe ", 1000),
                      ("span", 100), ("stamp",), ("stamp",), ("nest", "emit.writing", 3),
                      ("keep", 0, 20), ("work", 30)]:
            host(*words)

    def make_ended(self):
        host, settings = self.begin("ended")
        host("start", settings + ",stats=10ms,wall=10ms")
        self.exercise(host)
        host("trigger", "on purpose")
        eventually(lambda: found_below(self.tmp, "ended/dumps/trigger-*.jfr"))
        host("fork")
        host("here", 200)  # More than its parent takes.
        host("exit", 0)
        host("dump", self.tmp / "saved.jfr")
        host.finish()

        host, settings = self.begin("ended")
        host("start", settings)
        self.exercise(host)
        self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
        self.recctl("index", "ended")

    def make_killed(self):
        """Both live until the end, or the second would recover the first."""
        (killed, settings), (faulting, _) = self.begin("killed"), self.begin("killed")
        faulting("handler", signal.SIGSEGV.value, "_exit")
        for host in killed, faulting:
            host("start", settings + ",flush=1h")
            self.exercise(host)
            self.rotate(host)
            host("here", 10)
            before = self.status(host.pid)["events"]
            host("configure", "flush=1ms")
            eventually(lambda: self.status(host.pid)["events"] != before)
            host("configure", "flush=1h")
            self.status(host.pid)
            self.exercise(host)
        killed.kill()
        self.assertEqual(faulting.end("crash", "segv"), 42)

    def pack(self, archive, known):
        (self.tmp / "known.json").write_text(json.dumps(known))
        output("tar", "-cJf", archive, "--owner=0", "--group=0", "--numeric-owner",
               "--exclude=control", "ended", "killed", "arenas", "saved.jfr", "program",
               "known.json", cwd=self.tmp)

    @unittest.skipIf(current_archive().exists(), "the current formats have their archive")
    def test_archive(self):
        (self.tmp / "arenas").mkdir()
        shutil.copytree(SOURCE / "tests/e2e/outside", self.tmp / "program")
        shutil.copy(SOURCE / "include/flightrec.h", self.tmp / "program")
        shutil.copy(HOST, self.tmp)
        self.make_ended()
        self.make_killed()
        os.unlink(self.tmp / "host")
        # So that it is from another boot on this machine too.
        boot = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        replace_in_identities(self.tmp, boot, re.sub(r"\w", "0", boot))

        known = {"directory": str(self.tmp), "emitted": self.emitted(),
                 "program": self.run_program()}
        known["files"] = {name: reading(self.tmp / name) for name in [
            "saved.jfr", *(str(path.relative_to(self.tmp))
                           for path in found_below(self.tmp, "ended/*/*.jfr*"))]}
        with contextlib.closing(sqlite3.connect(self.tmp / "ended/index.db")) as index:
            index.row_factory = sqlite3.Row
            known["index"] = {table: [dict(row) for row in index.execute(f"SELECT * FROM {table}")]
                              for table in TABLES}
        unrecovered = self.tmp / "unrecovered.tar.xz"
        self.pack(unrecovered, known)
        known["salvaged"] = self.salvaged()
        for name in "killed", "arenas":
            shutil.rmtree(self.tmp / name)
        self.unpack(unrecovered)
        self.pack(current_archive(), known)

    def test_abi(self):
        ABI.write_text(current_abi())


if __name__ == "__main__":
    unittest.main()
