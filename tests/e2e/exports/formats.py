"""Reads what recctl export writes: by Google's pprof, and by Python's own parsers."""

import base64
import collections
import csv
import gzip
import io
import itertools
import json
import re
import shutil
import subprocess
import unittest


FORMATS = ["html", "folded", "pprof", "perfetto", "jsonl", "csv"]

with_pprof = unittest.skipUnless(shutil.which("go"), "needs Go, for its pprof")


def folded(data):
    lines = [line.rsplit(" ", 1) for line in data.decode().split("\n")[:-1]]
    stacks = {stack: int(weight) for stack, weight in lines}
    assert len(stacks) == len(lines), "a stack is there twice"
    return stacks


def rows(data):
    header, *found = csv.reader(io.StringIO(data.decode(), newline=""), strict=True)
    assert len(set(header)) == len(header), header
    return [dict(zip(header, row, strict=True)) for row in found]


def trace(data):
    return json.loads(data.decode(), parse_constant=int)["traceEvents"]


def pprof(path, *flags):
    return subprocess.run(["go", "tool", "pprof", *flags, path], capture_output=True, check=True,
                          timeout=120).stdout.decode()


def pprof_top(path, *flags):
    """Self and total by function, in nanoseconds, bytes or ones."""
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", "-unit=ns", *flags)
    found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  "
                       r"(.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in found}


def page_data(data):
    packed = re.search(rb'<script id="data"[^>]*>([^<]*)<', data)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed + b"==")).decode(),
                      parse_constant=int)


def page_stacks(data, label, first=0, end=None):
    """One profile of a page's data, as folded() gives it, from some buckets or all."""
    paths = []
    for node, (up, frame) in enumerate(zip(data["ups"], data["frames"])):
        paths.append(f"{paths[node - up]};{data['names'][frame]}" if up else str(node))
    root, = (f"{each['root']};" for each in data["profiles"] if each["label"] == label)
    stacks = collections.Counter()
    for start, stop in list(itertools.pairwise([0, *data["cellEnds"]]))[first:end]:
        for node, weight in zip(itertools.accumulate(data["gaps"][start:stop]),
                                data["weights"][start:stop]):
            if paths[node].startswith(root):
                stacks[paths[node][len(root):]] += weight
    return dict(stacks)
