"""What the tests of recctl agent share."""

import os
import pathlib
import re
import select
import signal
import subprocess

from support import BUILD, ENVIRONMENT, PATIENCE, RECCTL, Case, Process, eventually

OLDER, NEWER = BUILD / "tests/e2e/agent/older", BUILD / "tests/e2e/agent/newer"

# Whoever runs the tests may have real servers and credentials in these.
for name in list(ENVIRONMENT):
    if re.match(r"AWS_|CLICKHOUSE_|FLIGHTREC_PYROSCOPE_|SSL_CERT_|\w+_proxy$", name, re.I):
        del ENVIRONMENT[name]
LIBCURL_DIR = os.environ.get("LIBCURL_DIR")
if LIBCURL_DIR:
    ENVIRONMENT["LD_LIBRARY_PATH"] = LIBCURL_DIR


class Agent(Process):
    def __init__(self, case, arguments, environment=None, prefix=()):
        self.log = case.tmp / f"agent-{len(list(case.tmp.glob('agent-*')))}.log"
        self.log.touch()
        super().__init__(case, [*prefix, "sh", "-c", 'exec "$@" >>"$0"', self.log, RECCTL, "agent",
                                "--state", case.tmp / "state", *arguments], environment)

    def said(self):
        return self.log.read_text() + self.stderr()

    def await_saying(self, pattern, times=1):
        def has_said():
            ended = self.process.poll() is not None
            found = re.findall(pattern, self.said())
            if ended and len(found) < times:
                raise AssertionError(f"the agent ended without {pattern!r}: {self.said()}")
            return len(found) >= times and found
        try:
            return eventually(has_said, repr(pattern))
        except AssertionError as error:
            raise AssertionError(f"{error}; the agent said: {self.said()}") from None

    def jobs(self):
        children = pathlib.Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in children.split()]

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, status=0):
        if self.process.wait(PATIENCE) != status:
            raise AssertionError(f"status {self.process.returncode}: {self.said()}")
        return self.said()

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """Only the first process; the others must follow by themselves."""
        jobs = [os.pidfd_open(pid) for pid in self.jobs()]
        self.signal(signal.SIGKILL)
        self.wait(-signal.SIGKILL)
        for job in jobs:
            ended = select.select([job], [], [], PATIENCE)[0]
            os.close(job)
            if not ended:
                raise AssertionError("a job has outlived the agent")


class AgentCase(Case):
    environment = {}

    def agent(self, *arguments, environment=None, **options):
        return Agent(self, arguments, {**self.environment, **(environment or {})}, **options)

    def once(self, *arguments, status=0, **options):
        """All that it said."""
        return self.agent(*arguments, "--once", **options).wait(status)

    def serve(self, *steps, host="web-1", build=OLDER, settings="", repo=None, status=0,
              days_ago=0):
        """Runs the fleet's service to its end."""
        result = subprocess.run(
            [build, host, *steps], timeout=PATIENCE, capture_output=True,
            env={**ENVIRONMENT, "FLIGHTREC": f"dir={repo or self.repo},{settings}",
                 "DAYS_AGO": str(days_ago)})
        self.assertEqual(result.returncode, status, result.stderr)

    def setting(self, host, key):
        return re.search(rf"\b{key}=([^,\s]+)", self.status(host.pid)["settings"])[1]
