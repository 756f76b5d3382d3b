"""The commands of the README, the manual and recctl's help, run as they are written.

They run in namespaces of their own, so that they see no other process and have only loopback.
Left to others are those that install (tests/release), benchmark, or need the fleet's servers
(test_fleet.py).
"""

import re
import shlex
import shutil
import subprocess
import unittest

from installed import CC, InstalledCase, output
from support import PATIENCE, SOURCE, as_root, with_namespaces

FOLDER = SOURCE / "tests/e2e/walkthrough"
TOOLS = "go", "ip", "jfr", "jq", "lz4", "nginx", "redis-server", "sqlite3"
NOT_HERE = r"://|quickstart|\bmake\b|apt-get|systemctl|autoreconf"
# What stands for something of the reader's, and what would not end by itself.
STAND_INS = {
    r"(?<=[ ='])/var/": "$HOME/var/", r"'([^' ]*\$HOME[^']*)'": r'"\1"', r"\b4711\b": "$PID",
    "/ID/": "/$ID/", "@3f9a": "@$(readelf -n older | grep -oP 'Build ID: \\\\K....')",
    "14:03": "$(date -d -1min +%T)", "14:05": "$(date +%T)", r"\.\.5m app@5m": "..1s app@1s",
    "--follow": "--follow >followed &", r"(?m)-- (redis-server|nginx)$": r"-- \1 -v",
    r"(?m)^recctl set nginx": "recctl set app", "=/etc/app/": "=",
    r"(?m)^(recctl agent app .*?)( --once.*)?$": r"\1 --once --duration 200ms"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (SOURCE / page).read_text())


def commands(page):
    return "".join(block for block in blocks(page, "sh") if not re.search(NOT_HERE, block))


@as_root
@with_namespaces("--pid", "--fork", "--mount-proc", "--net")
@unittest.skipUnless(all(map(shutil.which, TOOLS)), f"needs {', '.join(TOOLS)}")
class Walkthrough(InstalledCase):
    def shell(self, script):
        """What it prints. Whatever it leaves running ends with it."""
        environment = {name: value for name, value in self.environment.items()
                       if name not in ("XDG_STATE_HOME", "STATE_DIRECTORY")}
        # Go would otherwise build pprof anew in each new home.
        environment |= {"HOME": str(self.tmp), "GOCACHE": output("go", "env", "GOCACHE").strip()}
        result = subprocess.run(
            ["unshare", "--pid", "--kill-child", "--mount-proc", "--net", "bash", "-exo",
             "pipefail", "-c", f"mount -t tmpfs none /dev/shm; ip link set lo up\n{script}"],
            cwd=self.tmp, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE)
        self.assertEqual(result.returncode, 0, result.stderr[-3000:])
        return result.stdout

    def test_the_readme_profiles_redis(self):
        shown = self.shell(commands("README.md"))
        self.assertRegex(shown, r"(?s)SELF.*(processCommand|aeMain|write)")
        self.assertIn("<html", (self.tmp / "redis.html").read_text())

    def test_the_page_on_profiling_does_too(self):
        # Between two commands, a reader gives Redis the time to start.
        shown = self.shell(commands("doc/profiling.md").replace(
            "\nrecctl view hot", "\nuntil recctl status redis-server && redis-cli ping; do "
            "sleep 0.1; done; redis-benchmark -q -n 10000 -t set\nrecctl view hot"))
        self.assertIn("SELF", shown)

    def test_getting_started(self):
        (self.tmp / "hello.c").write_text(blocks("doc/getting-started.md", "c")[0])
        shown = self.shell(commands("doc/getting-started.md"))
        for expected in [r"\d+ +sums ", "SELF", "Live heap", r'app.Greeting \S+ name="world" ',
                         r"\nworld +\d", r'name = "world"']:
            self.assertRegex(shown, expected)

    def help_examples(self):
        names = re.findall(r"(?m)^  (\w+)   ", self.recctl("help").stdout)
        texts = [self.recctl("help", *name.split()).stdout for name in ["", *names]]
        return [example for text in texts for example in re.findall(
            r"(?m)^  (\S.*(?:\n   .*)*)", text.split("Examples:\n")[1].split("\n\n")[0])]

    def test_the_other_pages_and_the_help(self):
        for name, level in ("app", "-O1"), ("older", "-O0"):
            output(*CC, "-g", level, "-fno-inline", FOLDER / "app.c", "-o", name,
                   *self.flags("--cflags", "--libs"), cwd=self.tmp)
        pages = [f"doc/{path.name}" for path in sorted(SOURCE.glob("doc/*.md")) if path.stem not in
                 ("getting-started", "installing", "performance", "profiling")]
        lines = [line for page in pages for block in blocks(page, "sh") if "systemctl" not in block
                 for line in block.splitlines()] + self.help_examples()
        lines = [line for line in lines if not re.search(NOT_HERE, line)]
        self.assertGreater(len(lines), 80)
        script = "\n".join(lines)
        for pattern, stand_in in STAND_INS.items():
            script = re.sub(pattern, stand_in, script)

        for page in "doc/index.md", "doc/sql.md":
            for statement in "".join(blocks(page, "sql")).split(";")[:-1]:
                script += f"\nrecctl query app -- {shlex.quote(statement)}"

        def placed(text):
            return text.replace("/usr/local/lib", str(self.library.parent)).replace("/var/", "var/")

        typed = re.findall(r"(?m)^sqlite> (.*)", blocks("doc/sql.md", "console")[0])
        (self.tmp / "flightrec.conf").write_text(placed(blocks("doc/settings.md", "ini")[0]))
        (self.tmp / "typed.sql").write_text(placed("\n".join(typed)))
        (self.tmp / "typed.py").write_text(
            f"import sqlite3\n{placed(blocks('doc/sql.md', 'python')[0])}print('rows', len(rows))")
        shown = self.shell(f". {FOLDER}/scene.sh\n{script}\nsqlite3 -bail <typed.sql\n"
                           "/usr/bin/python3 typed.py")
        self.assertRegex(shown, r"\n/cart\|\d+\nrows \d\d\d")


if __name__ == "__main__":
    unittest.main()
