"""Measures the page of recctl export html for a million samples: its size, and its time to open.

Usage: page.py BUILD_DIR
"""

import os
import pathlib
import sys
import tempfile
import time

SOURCE = pathlib.Path(__file__).resolve().parents[2]
SAMPLES, CHUNKS, ROUNDS = 1_000_000, 20, 5
SIZE_MAX, SECONDS_MAX = 10_000_000, 2


def measure(browser, folder, stacks):
    from exports.scenes import ExportCase, crowd

    with open(folder / "in.jfr", "wb") as file:
        for chunk in crowd(SAMPLES, stacks, CHUNKS):
            file.write(bytes(chunk))
    case, page = ExportCase(), folder / "page.html"
    case.tmp = folder
    began = time.monotonic()
    memory = case.peak_memory("export", "html", "in.jfr", "-o", page)
    export, size = time.monotonic() - began, page.stat().st_size
    opening = sorted(browser.open(page) for _ in range(ROUNDS))[ROUNDS // 2]
    shown = browser.text("#total")
    if f"{SAMPLES:,} samples" not in shown or browser.problems:
        sys.exit(f"page.py: the page shows '{shown}' {browser.problems}")
    met = size < SIZE_MAX and opening < SECONDS_MAX
    print(f"{stacks:>7,}  {size / 1e6:5.1f} MB  {opening:6.2f} s  {export:5.1f} s  "
          f"{memory >> 20:4} MiB  {'met' if met else 'MISSED'}", flush=True)
    return met


def main(build):
    # The tests' helpers read these when they are imported.
    os.environ.update(BUILD_DIR=os.path.abspath(build), SOURCE_DIR=str(SOURCE))
    # In place of this folder, whose reading.py would hide the tests' package of that name.
    sys.path[0] = str(SOURCE / "tests/e2e")
    from exports.browser import CHROMIUM, Browser

    if not CHROMIUM:
        sys.exit("page.py: needs Chromium on the PATH")
    print(f"The page for {SAMPLES:,} samples. Target: under {SIZE_MAX // 10**6} MB, and open "
          f"within {SECONDS_MAX} s (median of {ROUNDS}).")
    print(" STACKS      SIZE  OPENS IN   EXPORT    MEMORY", flush=True)
    browser = Browser()
    try:
        with tempfile.TemporaryDirectory(prefix="flightrec-bench-") as folder:
            return all([measure(browser, pathlib.Path(folder), stacks)
                        for stacks in (5000, 200_000)])
    finally:
        browser.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(0 if main(sys.argv[1]) else 1)
