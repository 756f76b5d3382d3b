"""Memory, descriptors and disk stay flat over many rotations of ever-new strings, stacks and
threads. Run by "make check-soak"."""

import contextlib
import os
import unittest

from support import Case, Verdict

ROTATIONS = int(os.environ.get("ROTATIONS", 10_000))
MIB = 1 << 20


class Soak(Case):
    def measure(self, host):
        self.store(host)
        disk = 0
        for path in self.repo.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                disk += path.stat().st_size
        return {
            "rotations": int(self.status(host.pid)["chunks"].split()[0]),
            "memory": host.memory(),
            "mappings": len(host.proc("maps").read_text().splitlines()),
            "descriptors": len(os.listdir(host.threads()["frec-recorder"] / "fd"))
            + len(os.listdir(host.proc("fd"))),
            "disk": disk,
        }

    def test_nothing_grows(self):
        host = self.start("flush=1ms,chunk-age=1ms,max-size=8MiB")
        samples = []
        while len(samples) < 8 or samples[-1]["rotations"] < ROTATIONS:
            for _ in range(50):
                host("emit", 2, 300, "unique", 2000)
                host("brief", 8, 4)
            samples.append(self.measure(host))
        early, late = samples[1:len(samples) // 2], samples[len(samples) // 2:]
        print(f"\nfirst: {early[0]}\nlast:  {late[-1]}\nevents: {sum(self.emitted().values())}")
        for name, slack in ("memory", 2 * MIB), ("mappings", 100), ("descriptors", 6):
            self.assertLessEqual(max(sample[name] for sample in late),
                                 max(sample[name] for sample in early) + slack, name)
        self.assertLessEqual(max(sample["disk"] for sample in samples), 9 * MIB)
        self.assertIn(" 0 lost", self.status(host.pid)["events"])
        host.finish()
        self.assertGreater(Verdict(*self.chunks()).numbered, 0)


if __name__ == "__main__":
    unittest.main()
