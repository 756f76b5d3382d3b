"""The installed manual pages and the completion against the program and the header, and the
links of the manual."""

import os
import pathlib
import re
import shutil
import subprocess
import unittest

from installed import InstalledCase, output, plain_build
from support import SOURCE, Process, eventually

BASH_COMPLETION = pathlib.Path("/usr/share/bash-completion/bash_completion")
HEADER = (SOURCE / "include/flightrec.h").read_text()


def squeezed(text):
    return " ".join(text.split())


class Helped(InstalledCase):
    def help(self, *command):
        return self.recctl("help", *command).stdout

    def commands(self):
        names = re.findall(r"(?m)^  (\w+) ", self.help().split("Commands:")[1].split("\n\n")[0])
        self.assertIn("query", names)
        return names

    def keys(self):
        """From the manual's table, which a unit test holds against the code."""
        table = (SOURCE / "doc/settings.md").read_text().split("## Keys")[1].split("\n## ")[0]
        names = re.findall(r"(?m)^\| `(.*?)`", table)
        self.assertIn("max-age", names)
        return names


@unittest.skipUnless(shutil.which("man"), "needs man")
class Pages(Helped):
    def page(self, section, name):
        result = subprocess.run(
            ["man", "-M", self.prefix / "share/man", "--warnings=w", "-I", section, name],
            capture_output=True, text=True, env={**self.environment, "MANWIDTH": "1000"})
        self.assertEqual((result.returncode, result.stderr), (0, ""), name)
        return squeezed(result.stdout)

    def test_each_function_has_a_page_with_its_prototype(self):
        prototypes = re.findall(r"(?m)^FREC_API_ ([^(]*?(frec_\w+[a-z])\([^)]*\))", HEADER)
        self.assertGreaterEqual(len(prototypes), 13)
        for prototype, name in prototypes:
            self.assertIn(squeezed(prototype) + ";", self.page("3", name))

    def test_each_macro_and_flag_is_described(self):
        for name in "FREC_EMIT", "FREC_BEGIN", "FREC_END":
            self.assertEqual(self.page("3", name), self.page("3", "FREC_EVENT"))
        pattern = r"\bFREC_\w*[A-Z0-9]\b"
        self.assertEqual(set(re.findall(pattern, self.page("3", "FREC_EVENT"))),
                         set(re.findall(pattern, HEADER)))

    def test_recctls_page_has_every_paragraph_of_the_help(self):
        page = self.page("1", "recctl")
        for command in self.commands():
            for paragraph in self.help(command).removeprefix("Usage: ").split("\n\n"):
                self.assertIn(squeezed(paragraph), page)

    def test_the_page_of_settings_has_every_key_and_no_markdown(self):
        page = self.page("7", "flightrec-settings")
        for key in self.keys():
            self.assertIn(f" {key} (default: ", page)
        self.assertNotRegex(page, r"`|\]\(|\||##|\*\*")

    def test_the_overview_leads_to_pages_that_exist(self):
        references = set(re.findall(r"([\w-]+)\((\d)\)", self.page("7", "flightrec")))
        self.assertIn(("frec_start", "3"), references)
        for name, section in references - {("FLIGHTREC", "7")}:
            self.page(section, name)


@unittest.skipUnless(BASH_COMPLETION.exists(), "needs bash-completion")
class Completion(Helped):
    def offers(self, line):
        """What a tab at the end of the line offers. Bash splits words at = too."""
        words = re.findall(r"[^ =]+|=", line) + [""] * line.endswith(" ")
        script = """. "$1"; . "$2"; COMP_LINE=$3 COMP_POINT=${#3}; shift 3
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            compopt() { :; }
            _recctl recctl; printf '%s\\n' "${COMPREPLY[@]}" """
        return set(output("bash", "-c", script, "-", BASH_COMPLETION,
                          self.prefix / "share/bash-completion/completions/recctl", line, *words,
                          cwd=self.tmp, env=self.environment).splitlines()) - {""}

    def test_commands_and_all_their_options(self):
        self.assertEqual(self.offers("recctl help "), set(self.commands()))
        self.assertEqual(self.offers("recctl s"), {"scrub", "set", "status", "summary"})
        for command in self.commands():
            options = re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", self.help(command))
            self.assertEqual(self.offers(f"recctl {command} --"), {"--help", *options})
        self.assertEqual(self.offers("recctl nonsense "), set())

    def test_views_formats_and_the_values_of_options(self):
        for line, expected in {
            "view l": "leaks locks", "export p": "pprof perfetto", "export -o x f": "folded",
            "query app --format ": "table csv json", "query app --format=c": "csv",
            "view hot app --by ": "self total", "view hot --profile l": "live locks",
            "print --since y": "yesterday", "print --last ": "",
            "print --style library,s": "library,short library,signature",
            "agent --types cpu,": "cpu,cpu cpu,wall cpu,heap", "agent --label ": "",
        }.items():
            self.assertEqual(self.offers(f"recctl {line}"), set(expected.split()), line)

    def test_settings(self):
        keys = {f"{key}=" for key in self.keys() if not key.startswith("EVENT")}
        self.assertEqual(self.offers("recctl set app "), keys)
        self.assertEqual(self.offers("recctl run -s "), keys)
        self.assertEqual(self.offers("recctl set app cpu=on max-a"), {"max-age="})
        (self.tmp / "zz.conf").touch()
        self.assertEqual(self.offers("recctl set app config=zz"), {"zz.conf"})
        self.assertEqual(self.offers("recctl run -s cpu=on,config=zz"), {"zz.conf"})

    def test_run_completes_the_program_and_then_as_that_program_does(self):
        for before in "", "-- ", "-s cpu=1ms ", "--settings=cpu=1ms -- ":
            self.assertEqual(self.offers(f"recctl run {before}recct"), {"recctl"}, before)
            self.assertEqual(self.offers(f"recctl run {before}recctl su"), {"summary"}, before)

    def test_a_source_is_a_recording_or_a_live_process_whose_name_stays_text(self):
        for name in "zz.jfr", "zz.jfr.lz4", "zz.txt":
            (self.tmp / name).touch()
        (self.tmp / "zz-dir").mkdir()
        service = f"zz{os.getpid()}"
        pids = {str(Process(self, [self.prefix / "bin/recctl", "run", "-s",
                                   f"dir={self.repo},service={name}", "cat"]).pid)
                for name in (service, "zz$(>planted)")}
        eventually(lambda: pids <= self.offers("recctl print "))
        for line in "view hot", "agent one --once":
            self.assertEqual(self.offers(f"recctl {line} zz"),
                             {"zz.jfr", "zz.jfr.lz4", "zz-dir", service})
        self.assertEqual(self.offers("recctl query --clickhouse URL zz"), set())
        self.assertEqual(self.offers("recctl index zz"), {"zz-dir"})
        self.assertFalse((self.tmp / "planted").exists())


@plain_build
class Links(unittest.TestCase):
    pages = [SOURCE / "README.md", *SOURCE.glob("doc/*.md")]

    def test_each_link_leads_to_a_file_and_a_heading(self):
        broken = []
        for page in self.pages:
            prose = re.sub(r"(?s)```.*?```", "", page.read_text())
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / name if name else page
                if not target.exists() or anchor and anchor not in [
                        re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                        for heading in re.findall(r"(?m)^#+ (.*)", target.read_text())]:
                    broken.append(f"{page.name}: {name}#{anchor}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"(?m)^\| \[.*?\]\(doc/(.*?)\)", self.pages[0].read_text())
        self.assertCountEqual(listed, [page.name for page in self.pages[1:]])


if __name__ == "__main__":
    unittest.main()
