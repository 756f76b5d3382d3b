"""Names, lines and inlined calls that recctl adds from binaries and debug files."""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import unittest

from support import BUILD, ENVIRONMENT, SANITIZER, SOURCE, Case, unsanitized
from views.made import Chunk, Frame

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

    def test_only_a_file_with_the_recorded_build_id_is_used(self):
        for folder in "old é/deep", "new":
            (self.tmp / folder).mkdir(parents=True)
        self.build("old é/deep/renamed")
        self.build("new/service", "-DMOVED")
        self.record("old é/deep/renamed")
        self.assert_unnamed()
        self.assertEqual(self.last.stderr, "")

        # Upgraded in place, and offered under the right name and in the right id's place.
        build_id = re.search(r"Build ID: (\w+)", self.tool("readelf", "-n", "old é/deep/renamed"))[1]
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
        build_id = re.search(r"Build ID: (\w+)", self.tool("readelf", "-n", "app"))[1]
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


if __name__ == "__main__":
    unittest.main()
