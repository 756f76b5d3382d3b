"""PostgreSQL under recctl run: a server that forks for each connection, and needs /dev/shm."""

import contextlib
import os
import pathlib
import re
import signal
import socket
import struct
import tempfile
import unittest

from running import CPU, Program, RunCase, preloading, within
from support import NOBODY, PATIENCE, as_root, eventually, found_below, with_namespaces
from test_servers import has_ended, output

# Debian keeps each version's programs apart, and out of PATH.
BIN = max((path.parent for path in pathlib.Path("/usr/lib/postgresql").glob("*/bin/pgbench")
           if (path.parent / "postgres").exists()),
          key=lambda path: float(path.parent.name), default=None)
# The server refuses to run as root.
UNPRIVILEGED = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                "--clear-groups"] * (os.geteuid() == 0)
CONNECTIONS = 90
MIB = 1 << 20
PERIOD = 0.01  # Seconds for each sample, by default.


def family_of(pid):
    """It and its children."""
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return {pid, *map(int, children.split())}


def proc_field(pid, file, name):
    """Sizes are in KiB."""
    return int(re.search(rf"(?m)^{name}:\s*(\d+)",
                         pathlib.Path(f"/proc/{pid}/{file}").read_text())[1])


def give_away(folder):
    """Lets the server's user write there."""
    if UNPRIVILEGED:
        os.chown(folder, NOBODY, NOBODY)


class Cluster:
    """A new database in a directory, which is served on a Unix socket there."""

    def __init__(self, folder):
        self.folder = folder
        give_away(folder)
        output(*UNPRIVILEGED, BIN / "initdb", "--no-sync", "--auth=trust", "--username=test",
               "--no-locale", folder, cwd="/")
        with open(folder / "postgresql.conf", "a") as file:
            print(f"listen_addresses = ''\nunix_socket_directories = '{folder}'\nport = 5432\n"
                  "fsync = off\nautovacuum = off\njit = off", file=file)
        self.server = [BIN / "postgres", "-D", folder]

    def command(self, program, *arguments):
        return list(map(str, [BIN / program, "-h", self.folder, "-p", 5432, "-U", "test",
                              *arguments, "postgres"]))

    def sql(self, text):
        return output(*self.command("psql", "-XAtq", "-c", text)).strip()

    def pgbench(self, *arguments):
        return self.command("pgbench", "--select-only", "--no-vacuum", *arguments)

    def await_server(self):
        """Its pid."""
        def ready():
            with contextlib.suppress(FileNotFoundError):
                lines = (self.folder / "postmaster.pid").read_text().split()
                return "ready" in lines and int(lines[0])
        return eventually(ready, "the server")

    def connect(self, stack):
        """Leaves a connection idle until the stack is closed. psql would take a process."""
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(PATIENCE)
        connection.connect(str(self.folder / ".s.PGSQL.5432"))
        greeting = b"user\0test\0database\0postgres\0\0"
        connection.sendall(struct.pack("!IHH", 8 + len(greeting), 3, 0) + greeting)
        with connection.makefile("rb") as answers:
            kind = None
            while kind != b"Z":  # ReadyForQuery
                kind, size = struct.unpack("!cI", answers.read(5))
                body = answers.read(size - 4)
                if kind == b"E":
                    raise ConnectionError(body)


def shut_down(pid, how=signal.SIGINT):
    """Unlike SIGKILL, this ends the backends too, and frees the server's shared memory."""
    if not has_ended(pid):
        os.kill(pid, how)
    eventually(lambda: has_ended(pid), "the server's end")


@preloading
@unittest.skipUnless(BIN, "needs postgresql")
class Postgres(RunCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="flightrec-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.cluster = Cluster(pathlib.Path(folder.name))

    def run_server(self, *command, prefix=()):
        give_away(self.tmp)
        program = Program(self, [*prefix, *UNPRIVILEGED, self.public_build(), "run", "-s",
                                 f"dir={self.repo}", "--", *(command or self.cluster.server)])
        self.postmaster = self.cluster.await_server()
        self.addCleanup(shut_down, self.postmaster, signal.SIGQUIT)
        return program

    def crowd(self):
        """Connects until the test ends, and waits until each backend has its own recording."""
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        for _ in range(CONNECTIONS):
            self.cluster.connect(stack)
        eventually(lambda: len(self.recordings()) >= len(family_of(self.postmaster)),
                   "a recording of each process")

    def assert_ends_cleanly(self):
        shut_down(self.postmaster)
        self.assertEqual(self.shadows(), [])
        self.assertEqual(set(self.states()), {"stopped"})

    def test_idle_connections_take_one_thread_and_little_memory_each(self):
        self.run_server()
        self.crowd()
        family = family_of(self.postmaster)
        # A keeper may still be at its first job.
        eventually(lambda: sum(proc_field(pid, "status", "Threads") for pid in family) <= 190,
                   "at most 190 threads")
        self.assertLessEqual(sum(proc_field(pid, "smaps_rollup", "Pss") for pid in family) * 1024,
                             260 * MIB)
        self.assert_ends_cleanly()

    @as_root
    @with_namespaces("--mount")
    def test_a_small_dev_shm_has_room_for_a_parallel_hash_join_and_is_left_empty(self):
        mount = 'mount -t tmpfs -o size=64m shm /dev/shm && exec "$@"'
        self.run_server(prefix=["unshare", "--mount", "sh", "-c", mount, "sh"])
        # The descriptor keeps the file system when its last process has gone.
        shm = os.open(f"/proc/{self.postmaster}/root/dev/shm", os.O_RDONLY)
        self.addCleanup(os.close, shm)
        self.crowd()
        self.cluster.sql("CREATE UNLOGGED TABLE numbers AS SELECT generate_series(1, 400000) n;"
                         "ANALYZE numbers")
        plan = self.cluster.sql("""
            SET work_mem = '32MB'; SET parallel_setup_cost = 0;
            EXPLAIN ANALYZE SELECT count(*) FROM numbers a JOIN numbers b USING (n)""")
        self.assertIn("Parallel Hash Join", plan)
        self.assertRegex(plan, "Workers Launched: [1-9]")
        self.assert_ends_cleanly()
        self.assertEqual(found_below(pathlib.Path(f"/proc/self/fd/{shm}"), "**"), [])

    def test_the_server_that_pg_ctl_starts_is_recorded(self):
        self.run_server(BIN / "pg_ctl", "start", "-D", self.cluster.folder, "-l", "log").finish()
        self.await_recording(self.postmaster)
        backend = self.cluster.sql("SELECT pg_backend_pid() FROM generate_series(1, 2000000) n "
                                   "HAVING sum(n) > 0")
        self.assert_ends_cleanly()
        self.assertIn(int(backend),
                      {event["tid"] for event in within(self.dump().of(CPU), "PostgresMain")})

    def test_the_profile_has_most_of_the_time_of_backends_that_serve_one_query(self):
        server = self.run_server()
        self.await_recording(self.postmaster)
        output(*self.cluster.command("pgbench", "--initialize"))
        output(*self.cluster.pgbench("--connect", "--transactions", 1200),
               env={**os.environ, "PGOPTIONS": "-c log_statement_stats=on"})
        self.assert_ends_cleanly()
        # By each backend's own account, since the kernel's work to end it cannot be sampled.
        server.errors.seek(0)
        accounts = re.findall(rb"(?s)\[(\d+)\] DETAIL.*?\[(\S+) s user, (\S+) s system total",
                              server.errors.read())
        used = {int(pid): float(user) + float(system) for pid, user, system in accounts}
        verdict = self.dump()
        samples = [event for event in verdict.of(CPU) if event["tid"] in used]
        self.assertGreater(len(samples) * PERIOD, 0.5 * sum(used.values()))
        self.assertGreater(len(within(samples, "PostgresMain")), 0.5 * len(samples))
        self.assertEqual(verdict.lost, 0)


if __name__ == "__main__":
    unittest.main()
