"""Which folder may use which, by their includes and by what their objects call."""

import graphlib
import os
import re
import unittest

from installed import output, plain_build
from support import BUILD, SOURCE

LAYERS = ["include", "storage", "checkpoint", "repository", "profiler", "recorder", "preload"]
MAY_USE = {folder: LAYERS[:level + 1] for level, folder in enumerate(LAYERS)}
MAY_USE["recctl"] = [*MAY_USE["repository"], "recctl"]
# Beyond those, recctl has the table of settings and the control protocol.
SHARED_WITH_RECCTL = {"recorder/settings", "recorder/keys", "recorder/protocol"}


def is_allowed(user, used):
    """Both are paths below the top of the tree."""
    folder = user.split("/")[0]
    return used.split("/")[0] in MAY_USE[folder] or (
        folder == "recctl" and os.path.splitext(used)[0] in SHARED_WITH_RECCTL)


def includes():
    """Pairs of a source and a file of this tree that it includes, however that is spelt."""
    for folder in MAY_USE:
        for path in (SOURCE / folder).glob("**/*.[ch]"):
            for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.*?)[">]', path.read_text()):
                for base in path.parent, SOURCE, SOURCE / "include":
                    if (base / name).is_file():
                        yield str(path.relative_to(SOURCE)), os.path.relpath(base / name, SOURCE)
                        break


@plain_build
class Layout(unittest.TestCase):
    maxDiff = None

    def test_every_folder_of_sources_has_its_place(self):
        folders = {path.parent.name for path in SOURCE.glob("*/Makefile.inc")}
        self.assertEqual(folders - {"doc", "tests"}, set(MAY_USE) - {"include"})

    def test_includes_point_one_way(self):
        found = list(includes())
        self.assertIn(("recorder/service.c", "recorder/service.h"), found)
        self.assertEqual([pair for pair in found if not is_allowed(*pair)], [])

    def test_the_folders_of_recctl_include_each_other_without_a_cycle(self):
        def part(path):
            """The files beside the folders, with output/, are the base that all may use."""
            return "/".join(path.split("/")[:-1][:2]).removesuffix("/output")

        sorter = graphlib.TopologicalSorter()
        for user, used in includes():
            if user.startswith("recctl/") and user != "recctl/main.c" and part(user) != part(used):
                sorter.add(part(user), part(used))
        order = list(sorter.static_order())
        self.assertLess(order.index("recctl/source"), order.index("recctl/commands"))

    def test_no_header_has_a_hook_since_the_build_would_not_see_it(self):
        self.assertEqual({used for _, used in includes()
                          if re.search(r"FR_HOOK(_VALUE)?\(", (SOURCE / used).read_text())},
                         {"storage/hook.h"})

    def test_calls_point_one_way(self):
        defined, needed = {}, []
        objects = [str(path.relative_to(BUILD)) for folder in MAY_USE
                   for path in (BUILD / folder).glob("**/.libs/*.o") if "hooked" not in path.name]
        for line in output("nm", "-gAP", *objects, cwd=BUILD).splitlines():
            path, name, kind = line.replace("/.libs", "").replace(":", "", 1).split()[:3]
            if kind in "Uw":
                needed.append((path, name))
            elif not path.startswith("preload/"):  # Its names are the C library's.
                defined[name] = path
        self.assertIn("frec_start", defined)
        self.assertEqual([(path, name, defined[name]) for path, name in needed
                          if name in defined and not is_allowed(path, defined[name])], [])


if __name__ == "__main__":
    unittest.main()
