"""Whole and named stacks in recordings, as the JDK reads them."""

import json
import os
import pathlib
import shutil
import signal
import subprocess
import unittest

from support import BUILD, ENVIRONMENT, PATIENCE, QUICK_JVM, RECCTL, SOURCE, Case, unsanitized

LOADER = SOURCE / "tests/e2e/stacks/loader.c"
PLUGIN = SOURCE / "tests/unit/unwind/plugin.c"
SCRIPT = """
function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
function work() { JSON.parse("[1]", () => fibonacci(20)); }
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 400000;) work();
"""


class StackCase(Case):
    def run_program(self, *command, status=0, **environment):
        """Gives what it printed, and removes its perf map after the test."""
        with subprocess.Popen(command, cwd=self.tmp, env={**ENVIRONMENT, **environment}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            self.addCleanup(pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
            try:
                output, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        self.assertEqual(process.returncode, status, errors)
        return output


class GeneratedCode(StackCase):
    def generate(self, *steps, status=0):
        self.run_program(BUILD / "tests/e2e/stacks/generator",
                         f"dir={self.repo},memory=1MiB,flush=1h", *steps, status=status)

    def callers(self, verdict):
        stacks = [event["stack"] for event in verdict.of("test.Called")]
        for stack in stacks:
            self.assertEqual((stack[0], stack[2]), ("generator`emit", "generator`main"))
        return [stack[1] for stack in stacks]

    def test_a_stack_follows_the_names_that_its_code_is_given(self):
        self.generate("emit", "flush", "first one", "emit", "flush", "second", "emit", "flush",
                      "first one", "emit")
        unnamed, *named = self.callers(self.dump())
        self.assertRegex(unnamed, r"^\[unknown\]`0x[0-9a-f]+$")
        self.assertEqual(named, [f"[generated]`{name}"
                                 for name in ("first one", "second", "first one")])

    @unsanitized("a JVM's start is not worth repeating")
    def test_its_frame_type_is_jit_compiled(self):
        self.generate("handler", "emit")
        self.dump()
        printed = self.run_program("jfr", *(f"-J{flag}" for flag in QUICK_JVM), "print", "--json",
                                   "--events", "test.Called", self.last_dump)
        frames = json.loads(printed)["recording"]["events"][0]["values"]["stackTrace"]["frames"]
        self.assertEqual([frame["type"] for frame in frames[:3]], ["C++", "JIT compiled", "C++"])

    def test_salvage_names_it_after_the_process_is_gone(self):
        self.generate("flush", "handler", "emit", "kill", status=-signal.SIGKILL)
        self.assertEqual(self.callers(self.dump()), ["[generated]`handler"])

    @unsanitized("it takes signals over", "thread")
    def test_a_crash_dump_names_it(self):
        self.generate("handler", "crash", status=-signal.SIGABRT)
        crash, = self.crash_dump().of("flightrec.Crash")
        self.assertIn("[generated]`handler", crash["stack"])


@unsanitized("it preloads the library")
class Profiles(StackCase):
    def profile(self, *command):
        return self.run_program(RECCTL, "run", "-s", f"dir={self.repo},cpu=1ms", "--", *command)

    def stacks(self):
        """Each sample's, the innermost frame first."""
        stacks = [event["stack"] for event in self.dump().of("jdk.ExecutionSample")]
        self.assertGreater(len(stacks), 50)
        return stacks

    def compile(self, name, *arguments):
        (self.tmp / name).parent.mkdir(exist_ok=True)
        self.run_program(os.environ["CC"], "-O2", "-g", "-Wl,--build-id", "-o", name, *arguments)

    def build_loader(self):
        """Only the library's own run path leads to the plugins."""
        self.compile("libloader.so", "-shared", "-fPIC", LOADER,
                     "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins")
        self.compile("program", "-DPROGRAM", LOADER, "-L.", "-lloader",
                     "-Wl,--enable-new-dtags,-rpath,$ORIGIN")

    def build_plugin(self, name, *flags):
        self.compile(f"plugins/{name}.so", "-shared", "-fPIC", f"-DWORK=work_{name}",
                     f"-DFRAME={128 * len(name)}", PLUGIN, *flags)

    def callers_of_burn(self):
        """In the order of their first samples."""
        burning = [stack for stack in self.stacks() if stack[0] == "libloader.so`burn"]
        for stack in burning:
            self.assertEqual(stack[-1], "program`_start")
        return list(dict.fromkeys(stack[1] for stack in burning))

    def test_plugins_found_by_a_run_path_keep_their_names_when_others_take_their_place(self):
        self.build_loader()
        for name in "one", "three":
            self.build_plugin(name)
        places = self.profile("./program", *["one.so", "three.so"] * 2).split()
        self.assertTrue(set(places[::2]) & set(places[1::2]), "no plugin took another's place")
        self.assertEqual(self.callers_of_burn(), ["one.so`work_one", "three.so`work_three"])

    def test_each_linkers_stripped_plugin_is_named_and_placed_by_its_debug_file(self):
        self.build_loader()
        linkers = [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
        for name in linkers:
            self.build_plugin(name, f"-fuse-ld={name}")
            plugin, debug = f"plugins/{name}.so", f"plugins/{name}.debug"
            self.run_program("objcopy", "--only-keep-debug", plugin, debug)
            self.run_program("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", plugin)
        self.profile("./program", *(f"{name}.so" for name in linkers))
        self.assertEqual(self.callers_of_burn(), [f"{name}.so`work_{name}" for name in linkers])
        printed = self.recctl("print", self.last_dump, "--json", "--events", "jdk.ExecutionSample")
        offsets = {frame["module"]: frame["offset"] for line in printed.stdout.splitlines()
                   for frame in json.loads(line)["event_stack"]["frames"]
                   if frame["function"].startswith("work_")}
        line = PLUGIN.read_text().splitlines().index("\tcallback();") + 1
        for name in linkers:
            self.assertRegex(self.run_program("addr2line", "-fe", f"plugins/{name}.debug",
                                              hex(offsets[f"{name}.so"])),
                             rf"^work_{name}\n.*/plugin\.c:{line}\b")

    def test_recovery_takes_no_names_from_a_file_that_was_upgraded(self):
        self.build_plugin("one")
        generator = shutil.copy(BUILD / "tests/e2e/stacks/generator", self.tmp)
        notes = self.run_program("readelf", "-n", generator)
        self.run_program(generator, f"dir={self.repo},memory=1MiB,flush=1h", "flush", "emit",
                         "kill", status=-signal.SIGKILL)
        os.replace(self.tmp / "plugins/one.so", generator)
        verdict = self.dump()
        self.assertRegex(verdict.of("test.Called")[0]["stack"][0], "^generator`0x[0-9a-f]+$")
        build_id, = {module["fields"]["buildId"] for module in verdict.of("flightrec.Module")
                     if module["fields"]["name"] == "generator"}
        self.assertIn(f"Build ID: {build_id}\n", notes)

    @unittest.skipUnless(shutil.which("node"), "needs Node.js")
    def test_stacks_cross_and_name_javascript(self):
        for flags in (["--perf-basic-prof"],
                      ["--perf-basic-prof-only-functions", "--interpreted-frames-native-stack"]):
            with self.subTest(flags):
                self.afresh()
                self.profile("node", *flags, "--no-short-builtin-calls", "-e", SCRIPT)
                stacks = self.stacks()
                whole = [stack for stack in stacks if "[truncated" not in stack[-1]]
                self.assertGreater(len(whole), 0.95 * len(stacks))
                inside = [stack for stack in whole if "fibonacci" in stack[0]]
                self.assertGreater(len(inside), len(stacks) / 4)
                named = [stack for stack in inside if stack[0].startswith("[generated]`")
                         and any("JsonParse" in frame for frame in stack)
                         and not any(frame.startswith("[unknown]") for frame in stack)]
                self.assertGreater(len(named), 0.9 * len(inside))


if __name__ == "__main__":
    unittest.main()
