"""The header, the installed libraries, and what the library's objects may refer to."""

import pathlib
import re
import signal
import subprocess
import sys
import unittest

from installed import CC, CXX, STRICT, InstalledCase, output, plain_build
from support import BUILD, ENVIRONMENT, SOURCE, Case, Verdict

OUTSIDE = SOURCE / "tests/e2e/outside"


class Installed(InstalledCase):
    def build(self, compile_flags, link_flags):
        flags = [*STRICT, *self.flags("--cflags"), *compile_flags]
        output(*CC, "-std=c11", *flags, "-c", OUTSIDE / "part.c", cwd=self.tmp)
        output(*CXX, "-std=c++11", *flags, OUTSIDE / "main.cc", "part.o", "-o", "outside",
               *link_flags, cwd=self.tmp)

    def run_program(self, *arguments, status=0):
        result = subprocess.run([self.tmp / "outside", *arguments], capture_output=True, env={
            **ENVIRONMENT, "FLIGHTREC": f"dir={self.repo}", "LD_LIBRARY_PATH": self.library.parent})
        self.assertEqual(result.returncode, status, result)
        return result

    def assert_recorded(self):
        self.assertEqual(self.run_program().stdout, b"caught\n")
        verdict = Verdict(*self.chunks())
        self.assertEqual(verdict.counts["outside.None"], 2)
        self.assertEqual(verdict.of("outside.Few")[0]["fields"],
                         {"a": -1, "b": 2.5, "c": True, "d": 4})
        for event, language in zip(verdict.of("outside.All"), ("C", "C++"), strict=True):
            del event["fields"]["i"]
            self.assertEqual(list(event["fields"].values()), [
                True, -2, -3, 4, 5, 6.5, 7, 8, language, "cut", "label", 13, 14, 15, 16])
        self.assertEqual([event["stack"][0] for event in verdict.events if event["stack"]], [
            "outside`shop::cart::total", "outside`from_c", "outside`shop::Cart<int>::add"])
        self.assertIn("_ZN4shop4CartIiE3addEi", verdict.fields("flightrec.Symbol", "mangled"))
        self.assertEqual(output("sqlite3", self.repo / "index.db", "SELECT state FROM recordings"),
                         "stopped\n")

    def test_c_and_cxx_share_events_through_the_shared_library(self):
        for level in "-O0", "-O2":
            self.afresh()
            self.build([level], self.flags("--libs"))
            self.assert_recorded()

    def test_the_static_library_works_too(self):
        self.build(["-O2"], self.static_flags())
        self.assertNotIn("libflightrec", output("readelf", "-d", self.tmp / "outside"))
        self.assert_recorded()

    def test_a_host_with_its_own_sqlite_lz4_and_unwinder_is_served_by_those(self):
        self.build(["-O2"], [*self.flags("--libs"), "-rdynamic", "-static-libgcc",
                             "-static-libstdc++", "-Wl,--whole-archive", "-l:libsqlite3.a",
                             "-l:liblz4.a", "-Wl,--no-whole-archive", "-lxxhash"])
        self.assertRegex(output("nm", "-D", self.tmp / "outside"), r" T sqlite3_open_v2\n")
        self.assert_recorded()

    def test_a_crash_dump_keeps_mangled_names_and_recctl_demangles_them(self):
        self.build(["-O2"], self.flags("--libs"))
        self.run_program("crash", status=-signal.SIGABRT)
        self.assertEqual(self.crash_dump().of("outside.All")[1]["stack"][0],
                         "outside`_ZN4shop4CartIiE3addEi")
        self.assertIn("at shop::Cart<int>::add",
                      self.recctl("print", next(self.repo.glob("dumps/*"))).stdout)

    def test_frec_disable_needs_no_library(self):
        self.build(["-DFREC_DISABLE", "-O2"], [])
        self.assertEqual(self.run_program().stdout, b"caught\n")
        self.assertNotIn("frec", output("nm", self.tmp / "outside"))
        self.assertFalse(self.repo.exists())

    def test_a_wrong_count_or_type_of_arguments_is_a_diagnostic(self):
        def complaint(compiler, language, statement):
            program = f'#include "events.h"\nvoid from_c(void) {{ {statement}; }}'
            return subprocess.run([*compiler, "-fsyntax-only", f"-I{OUTSIDE}", "-x", language, "-",
                                   *self.flags("--cflags")], input=program, text=True,
                                  capture_output=True).stderr

        for compiler, language in (CC, "c"), (CXX, "c++"):
            self.assertEqual(complaint(compiler, language, "FREC_EMIT(unused, 1)"), "")
            for statement in ["FREC_EMIT(unused)", "FREC_EMIT(unused, 1, 2)", "FREC_EMIT(none, 1)",
                              'FREC_EMIT(unused, "text")', "(void)FREC_BEGIN(none)",
                              "FREC_END(unused, 0, 1)", "FREC_EMIT(missing)"]:
                self.assertRegex(complaint(compiler, language, statement), "error|warning",
                                 statement)

    def test_recctl_run_finds_the_libraries_where_they_were_installed(self):
        maps = self.recctl("run", "-s", f"dir={self.repo}", "cat", "/proc/self/maps").stdout
        self.assertEqual([pathlib.Path(path).parent for path in
                          set(re.findall(r"/.*libflightrec.*", maps))], [self.library.parent] * 2)

    def test_recctl_run_records_and_the_sqlite3_shell_loads_the_extension(self):
        self.recctl("run", "-s", f"dir={self.repo},cpu=1ms,service=busy", sys.executable, "-c",
                    "import time\nwhile time.process_time() < 0.3: pass")
        samples = Verdict(*self.chunks()).counts["jdk.ExecutionSample"]
        shown = output("sqlite3", ":memory:", f".load {self.library.parent}/flightrec/flightrec",
                       f"SELECT flightrec_open('{self.repo}') > 0",
                       'SELECT count(*) FROM "jdk.ExecutionSample"', env=ENVIRONMENT)
        self.assertEqual(shown.split(), ["1", str(samples)])

    def test_the_library_needs_nothing_of_recctls(self):
        needed = re.findall(r"NEEDED.*\[(lib\w+)", output("readelf", "-d", self.library))
        self.assertEqual(set(needed) - {"libm"}, {"libc", "libsqlite3", "liblz4"})

    def test_the_preload_library_exports_only_names_of_the_c_and_cxx_libraries(self):
        def exported(path):
            lines = output("nm", "-D", "--defined-only", path).splitlines()
            return {line.split()[-1].split("@")[0] for line in lines}

        theirs = {"free_sized", "free_aligned_sized"}  # Of C23, which an older glibc lacks.
        theirs |= {"__asan_default_options", "__tsan_default_options"}
        for name in "libc.so.6", "libstdc++.so.6":
            theirs |= exported(output(*CXX, f"-print-file-name={name}").strip())
        ours = exported(self.library.with_name("libflightrec-preload.so"))
        self.assertIn("malloc", ours)
        self.assertEqual(ours - theirs, set())

    def test_the_static_library_defines_only_names_with_our_prefixes(self):
        names = re.findall(r"(?m)^\w+ [^VW] (\S+)$", output(
            "nm", "-g", "--defined-only", self.library.with_suffix(".a")))
        self.assertIn("frec_start", names)
        self.assertEqual([name for name in names if not re.match("fr(ec)?_", name)], [])

    def test_only_the_api_is_exported_and_no_unwinder_is_used(self):
        header = (SOURCE / "include/flightrec.h").read_text()
        symbols = [line.split()[-2:] for line in output("nm", "-D", self.library).splitlines()]
        self.assertEqual({name.split("@")[0] for kind, name in symbols if kind not in "UwA"
                          and "@@FLIGHTREC_PRIVATE" not in name},
                         set(re.findall(r"(?m)^FREC_API_ .*?(frec_\w+)\(", header)))
        self.assertEqual([name for _, name in symbols if re.search("Unwind|backtrace", name)], [])

    def test_another_language_loads_it_late_and_emits_without_macros(self):
        output(sys.executable, "-c", f"""if True:
            import ctypes, struct
            frec, event = ctypes.CDLL({str(self.library)!r}), ctypes.c_void_p()
            frec.frec_begin.restype = ctypes.c_uint64
            assert frec.frec_start({b"dir=" + bytes(self.repo)!r}) == 0
            assert frec.frec_define(b"py.Call", 1, b"i32 n, strn s", ctypes.byref(event)) == 0
            text = ctypes.create_string_buffer(b"hello")
            frec.frec_end(event, ctypes.c_uint64(frec.frec_begin(event)),
                          struct.pack("qQQ", -1, ctypes.addressof(text), 4))""", env=ENVIRONMENT)
        self.assertEqual(Verdict(*self.chunks()).of("py.Call")[0]["fields"], {"n": -1, "s": "hell"})


@plain_build
class Objects(unittest.TestCase):
    # System calls, and functions that touch only their arguments.
    SAFE = """__errno_location _dl_find_object _r_debug access clock_gettime close close_range
        dlsym faccessat fchmod fcntl flock fstat fstatat ftruncate futimens getauxval getcontext
        getdents64
        geteuid getpagesize getpid getrandom getrlimit gettid LZ4_decompress_safe_partial madvise
        makecontext memchr memcmp memcpy memmove memset mkdir mkdirat mmap mprotect munmap open
        openat posix_fallocate prctl pread pthread_self pthread_setcancelstate pthread_setspecific
        pthread_sigmask pwrite read readlink renameat sigaction sigaddset sigaltstack sigemptyset
        sigdelset sigfillset sigismember stat stpcpy strchr strcmp strcspn strerrordesc_np strlen
        strncmp strnlen strrchr strspn strstr swapcontext syscall tgkill uname unlinkat write
        _GLOBAL_OFFSET_TABLE_ __stack_chk_fail __stack_chk_guard __tsan_init __udivti3
        __divti3 fstatfs kill mremap munlock strtol __isoc23_strtol
        AnnotateIgnoreWritesBegin AnnotateIgnoreWritesEnd""".split()
    # Their objects also hold code that only runs at the start.
    AT_START = {"thread": "pthread_key_create pthread_key_delete sysconf",
                "threads": "pthread_attr_destroy pthread_attr_init pthread_attr_setstacksize"
                           " pthread_create pthread_detach pthread_join __lsan_disable"
                           " dl_iterate_phdr dlopen getenv"}

    def test_emit_and_the_crash_path_use_no_malloc_stdio_or_lock(self):
        defined, needed = {}, {}
        for folder in "storage", "checkpoint", "repository", "profiler", "recorder":
            for path in (BUILD / folder).glob("**/.libs/*.o"):
                if "hooked" not in path.name:
                    symbols = [line.split()[-2:] for line in output("nm", "-g", path).splitlines()]
                    needed[path] = {name for kind, name in symbols if kind in "Uw"}
                    defined.update({name: path for kind, name in symbols if kind not in "Uw"})
        reached, waiting, strangers = set(), [defined["fr_crash_at_exit"], defined["frec_emit"]], {}
        while waiting:
            path = waiting.pop()
            reached.add(path)
            for name in needed[path] - {"fr_own_events"}:
                plain = re.sub(r"^__(\w+?)(_chk|_2)$|^__aarch64_.*", r"\1", name)
                if name in defined and defined[name] not in reached:
                    waiting.append(defined[name])
                elif name not in defined and plain and plain not in self.SAFE \
                        and plain not in self.AT_START.get(path.stem, "").split():
                    strangers[name] = path.name
        self.assertEqual(strangers, {})
        self.assertLessEqual({"salvage", "transcode", "symbols", "dump"},
                             {path.stem for path in reached})


@plain_build
class Licence(Case):
    def test_only_objects_of_libiberty_that_permit_linking_are_taken(self):
        output(*CC, "-shared", "-o", "whole.so", "-Wl,--whole-archive", BUILD / ".libs/libcore.a",
               BUILD / ".libs/librecctl.a", "-Wl,--no-whole-archive", "-liberty", "-Wl,-Map=map",
               cwd=self.tmp)
        taken = (self.tmp / "map").read_text()
        self.assertEqual(set(re.findall(r"libiberty\.a\((.*?)\)", taken)),
                         {"cp-demangle.o", "rust-demangle.o"})

    def test_our_table_of_characters_is_the_one_that_it_stands_in_for(self):
        def table(*libraries):
            output(*CC, "-xc", "-", "-xnone", *libraries, "-liberty", cwd=self.tmp, input="""
                #include <unistd.h>
                extern const unsigned short _sch_istable[256];
                int main(void) { return write(1, _sch_istable, sizeof(_sch_istable)) < 0; }""")
            return (subprocess.check_output(self.tmp / "a.out"),
                    "_sch_tolower" in output("nm", self.tmp / "a.out"))

        theirs, ours = table(), table(BUILD / ".libs/libcore.a")
        self.assertEqual((theirs[1], ours[1]), (True, False))
        self.assertEqual(ours[0], theirs[0])


@plain_build
class Demo(unittest.TestCase):
    def test_the_demo_runs_to_its_end(self):
        shown = output(SOURCE / "doc/examples/demo", BUILD, stderr=subprocess.STDOUT)
        self.assertIn("flightrec.Crash", shown)
        self.assertEqual(Verdict(*BUILD.glob("demo/**/crash-*.jfr")).counts["flightrec.Crash"], 1)


if __name__ == "__main__":
    unittest.main()
