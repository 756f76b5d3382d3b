"""Names, lines and inlined calls that recctl adds from binaries and debug files."""

import itertools
import json
import os
import random
import re
import shutil
import socket
import subprocess
import unittest

from reading.writer import Frame
from support import BUILD, ENVIRONMENT, RECCTL, SANITIZER, SOURCE, Case, unsanitized
from views.made import Chunk

CC, CXX = os.environ["CC"].split(), os.environ["CXX"].split()
WHOLE = ["emit", "inner", "middle", "outer", "main"]


@unsanitized("recctl has one thread", "thread")
class LaterSymbols(Case):
    def tool(self, *command):
        return subprocess.check_output(list(map(str, command)), cwd=self.tmp, text=True,
                                       env=ENVIRONMENT)

    def build(self, name, *flags, compiler=CC):
        """Leaves the program with its debug information, and `name`.debug with only that."""
        self.tool(*compiler, "-g", "-O2", "-Wl,--build-id", *flags, f"-I{SOURCE}/include",
                  *([f"-fsanitize={SANITIZER}"] if SANITIZER else []),
                  SOURCE / "tests/e2e/views/lines.c", "-o", name, f"-L{BUILD}/.libs",
                  f"-Wl,-rpath,{BUILD}/.libs", "-lflightrec")
        self.tool("objcopy", "--only-keep-debug", name, name + ".debug")

    def build_id(self, program):
        return re.search(r"Build ID: (\w+)", self.tool("readelf", "-n", program))[1]

    def record(self, program):
        """Runs a stripped copy, which is then deleted, as if that had been another machine."""
        self.tool("strip", "-o", "service", program)
        self.tool("./service", f"dir={self.repo},memory=1MiB")
        self.recctl("dump", self.repo, "-o", "far.jfr")
        shutil.rmtree(self.repo)
        (self.tmp / "service").unlink()

    def frames(self, *flags, **options):
        self.last = self.recctl("print", "far.jfr", "--json", "--events", "test.Here", *flags,
                                **options)
        frames = json.loads(self.last.stdout)["event_stack"]["frames"]
        return list(itertools.takewhile(lambda frame: frame["module"] == "service", frames))

    def names(self, *flags, **options):
        return [frame["function"] for frame in self.frames(*flags, **options)]

    def assert_unnamed(self, *flags):
        frames = self.frames(*flags)
        self.assertEqual(len(frames), 3)
        for frame in frames:
            self.assertIn("0x", frame["function"])
            self.assertFalse(frame["line"])

    def assert_as_addr2line(self, program):
        """Against the debug-only file."""
        self.record(program)
        frames = self.frames("--debug-dir", program + ".debug", "--style", "mangled")
        addresses = dict.fromkeys(hex(frame["offset"]) for frame in frames)
        lines = self.tool(shutil.which("llvm-addr2line") or "addr2line", "-fie", program,
                          *addresses).splitlines()
        self.assertEqual([(frame["function"], os.path.basename(frame["file"]), frame["line"])
                          for frame in frames],
                         [(name, "lines.c", int(re.search(r"lines\.c:(\d+)", place)[1]))
                          for name, place in zip(lines[::2], lines[1::2])
                          if "frec_write_" not in name])
        self.assertEqual([frame["inlined"] for frame in frames], [False, True, True, False, False])

    def test_names_and_lines_are_addr2lines_for_each_linker(self):
        for linker, *flags in [("bfd",), ("gold", "-no-pie", "-gdwarf-4"), ("lld", "-gz")]:
            with self.subTest(linker):
                if not shutil.which(f"ld.{linker}"):
                    self.skipTest(f"needs {linker}")
                self.build(linker, f"-fuse-ld={linker}", *flags)
                self.assert_as_addr2line(linker)
                if linker == "lld":
                    offset, address = re.search(r"LOAD +(\w+) (\w+).* R E ",
                                                self.tool("readelf", "-lW", linker)).groups()
                    self.assertNotEqual(int(offset, 16), int(address, 16))

    @unsanitized("the two compilers' runtimes do not mix")
    @unittest.skipUnless(shutil.which("clang++"), "needs clang")
    def test_clangs_cxx_has_no_address_table_and_mangled_inlined_names(self):
        self.build("app", "-xc++", compiler=["clang++"])
        self.assert_as_addr2line("app")
        self.assertEqual(self.names("--debug-dir", "."),
                         [f"shop::{name}" for name in WHOLE[:-1]] + ["main"])

    def assert_as_symbolizer(self, program, reference, *flags):
        """At addresses all over its code. The two may name a whole function by different
        aliases, so only inlined ones are compared by name."""
        start, size = (int(number, 16) for number in re.search(
            r"\.text +\w+ +(\w+) \w+ (\w+)", self.tool("readelf", "-SW", program)).groups())
        addresses = random.Random(1).sample(range(start, start + size), 300)
        chunk = Chunk().add("flightrec.Module", 0, name="app", path=str(self.tmp / program),
                            buildId=self.build_id(program))
        for time, address in enumerate(addresses):
            chunk.add("app.Miss", time, (Frame("f", "app", address),))
        (self.tmp / "in.jfr").write_bytes(bytes(chunk))
        ours = self.recctl("print", "in.jfr", "--json", "--events", "Miss", "--style", "mangled",
                           *flags).stdout.splitlines()
        theirs = json.loads(self.tool("llvm-symbolizer", "--output-style=JSON", "--no-demangle",
                                      "-e", reference, *map(hex, addresses)))
        if not any(len(entry["Symbol"]) > 1 for entry in theirs):
            self.skipTest("needs a build with debug information and inlining")
        for line, entry in zip(ours, theirs, strict=True):
            frames, calls = json.loads(line)["event_stack"]["frames"], entry["Symbol"]
            calls = [call for call in calls if "frec_write_" not in call["FunctionName"]]
            self.assertEqual([frame["line"] or 0 for frame in frames],
                             [call["Line"] for call in calls], entry)
            self.assertEqual([frame["function"] for frame in frames[:-1]],
                             [call["FunctionName"] for call in calls[:-1]])

    @unsanitized("the linkers' test has the same paths")
    @unittest.skipUnless(shutil.which("llvm-symbolizer"), "needs llvm-symbolizer")
    def test_a_large_program_reads_as_llvm_symbolizer_has_it(self):
        self.assert_as_symbolizer(RECCTL, RECCTL)

    @unsanitized("the linkers' test has the same paths")
    @unittest.skipUnless(shutil.which("llvm-symbolizer") and shutil.which("rustc"), "needs rustc")
    def test_rust_does_too(self):
        (self.tmp / "app.rs").write_text('fn main() { println!("{:?}", std::env::args()); }')
        self.tool("rustc", "-g", "-Clink-arg=-Wl,--build-id", "app.rs")
        self.assert_as_symbolizer("app", "app")

    @unittest.skipUnless(shutil.which("dwz"), "needs dwz")
    def test_what_dwz_moved_to_a_shared_file_is_found_by_its_id(self):
        self.build("app", "-gdwarf-4")
        self.record("app")
        (self.tmp / "debug").mkdir()
        for copy in "debug/one", "other":
            shutil.copy(self.tmp / "app", self.tmp / copy)
        self.tool("dwz", "-m", "shared", "-M", self.tmp / "absent", "debug/one", "other")
        self.assertEqual(self.names("--debug-dir", "debug"), ["emit", "outer", "main"])
        self.assertEqual(self.names("--debug-dir", "debug", "--debug-dir", "shared"), WHOLE)
        shutil.copy(self.tmp / "app.debug", self.tmp / "absent")
        self.assertEqual([(frame["function"], frame["line"])
                          for frame in self.frames("--debug-dir", "debug")],
                         [("emit", None), ("outer", None), ("main", None)])

    def test_only_a_file_with_the_recorded_build_id_is_used(self):
        for folder in "old é/deep", "new":
            (self.tmp / folder).mkdir(parents=True)
        self.build("old é/deep/renamed")
        self.build("new/service", "-DMOVED")
        self.record("old é/deep/renamed")
        self.assert_unnamed()
        self.assertEqual(self.last.stderr, "")

        # Upgraded in place, and offered under the right name and in the right id's place.
        build_id = self.build_id("old é/deep/renamed")
        by_id = self.tmp / f"ids/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        by_id.parent.mkdir(parents=True)
        for place in self.tmp / "service", by_id:
            shutil.copy(self.tmp / "new/service", place)
        self.assert_unnamed("--debug-dir", "new", "--debug-dir", "ids")
        self.assertIn(f"is not used for names or lines: the recorded build is {build_id}",
                      self.last.stderr)

        frames = self.frames("--debug-dir", "new", "--debug-dir", "old é")
        self.assertEqual([frame["function"] for frame in frames], WHOLE)
        self.assertLess(max(frame["line"] for frame in frames), 1000)
        self.assertEqual(self.last.stderr, "")
        shutil.copy(self.tmp / "old é/deep/renamed.debug", by_id)
        self.assertEqual(self.names("--debug-dir", "ids"), WHOLE)

        # The binary itself; with only its symbol table; and cut short.
        shutil.copy(self.tmp / "old é/deep/renamed", self.tmp / "service")
        self.assertEqual(self.names(), WHOLE)
        self.assert_unnamed("--style", "recorded")
        self.tool("strip", "--strip-debug", "service")
        self.assertEqual(self.names(), ["emit", "outer", "main"])
        os.truncate(self.tmp / "service", 3000)
        self.assert_unnamed()

    def test_no_server_is_asked_and_a_pipe_is_not_opened(self):
        os.mkfifo(self.tmp / "pipe")
        chunk = Chunk().cpu((Frame("0x10", "app", 0x11),))
        chunk.add("flightrec.Module", 0, name="app", path=str(self.tmp / "pipe"), buildId="ab" * 20)
        (self.tmp / "in.jfr").write_bytes(bytes(chunk))
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            done = self.recctl("view", "hot", "in.jfr", "--debug-dir", ".", env={
                **ENVIRONMENT, "DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": "1"})
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)
        self.assertIn("app`0x10", done.stdout)

    def test_views_show_inlined_calls_and_never_guess_between_two_builds_of_one_name(self):
        self.build("app")
        self.record("app")
        address = self.frames("--debug-dir", ".")[1]["offset"]
        build_id = self.build_id("app")
        chunk = Chunk().cpu((Frame("0x10", "app", address),))

        def hot(another):
            chunk.add("flightrec.Module", 0, name="app", path=str(self.tmp / "app"),
                      buildId=another)
            (self.tmp / "in.jfr").write_bytes(bytes(chunk))
            rows = json.loads(self.recctl("view", "hot", "in.jfr", "--style", "kind,line",
                                          "--format", "json").stdout)
            return " ".join(row["function"] for row in rows)

        self.assertRegex(hot(build_id), r"^inner \(lines.c:\d+\)_\[i\] "
                                        r"middle \(lines.c:\d+\)_\[i\] outer \(lines.c:\d+\)$")
        self.assertEqual(hot("ab" * 20), "app`0x10")

    def test_a_build_whose_binary_is_gone_is_not_a_change(self):
        self.build("app")
        self.record("app")
        address = self.frames("--debug-dir", ".")[1]["offset"]
        for name, build_id in ("old.jfr", "ab" * 20), ("new.jfr", self.build_id("app")):
            chunk = Chunk().cpu((Frame("outer", "app", address),), 100)
            chunk.add("flightrec.Module", 0, name="app", path=str(self.tmp / "app"),
                      buildId=build_id)
            (self.tmp / name).write_bytes(bytes(chunk))
        done = self.recctl("diff", "old.jfr", "new.jfr")
        self.assertEqual(("None changed" in done.stdout, done.stderr), (True, ""))
        self.assertIn("inner", self.recctl("diff", "new.jfr", "old.jfr", "--debug-dir", ".").stdout)


if __name__ == "__main__":
    unittest.main()
