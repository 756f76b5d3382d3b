"""The page of recctl export html, used with mouse and keyboard in headless Chromium."""

import re
import signal
import unittest

import support
from exports.browser import CHROMIUM, SHIFT, Browser
from exports.scenes import HOSTILE, SHOWN, Chunk, ExportCase, hostile, service
from reading.writer import SECOND
from support import ENVIRONMENT, unsanitized

GUTTER, ROW = 104, 19  # Pixels, as timeline.js and flame.js have them.

with_browser = unittest.skipUnless(CHROMIUM, "needs Chromium")
once = unsanitized("test_exports.py makes pages under sanitizers, and Chromium is not ours")


def setUpModule():
    global browser
    if CHROMIUM and not support.SANITIZER:
        browser = Browser()
        unittest.addModuleCleanup(browser.close)


class PageCase(unittest.TestCase):
    def open(self, path, **options):
        """From here on, any error or request fails the test."""
        browser.open(path, **options)
        self.assertEqual(browser.value("document.body.dataset.state"), "ready", browser.problems)
        self.addCleanup(self.assert_quiet, path)

    def assert_quiet(self, path):
        browser.value("new Promise(resolve => setTimeout(resolve))")
        self.assertEqual(browser.problems, [])
        self.assertEqual(browser.requests, [path.as_uri()])


@with_browser
@once
class Page(ExportCase, PageCase):
    def show(self, *chunks, **options):
        self.write(*chunks)
        self.open(self.save("html"), **options)

    def drag(self, start, end):
        """In seconds, of ten."""
        box = browser.box("#timeline")
        browser.drag(*(box["x"] + GUTTER + (box["width"] - GUTTER) * time / 10
                       for time in (start, end)), box["y"] + 20)

    def point(self, row, share):
        box = browser.box("#flame")
        return box["x"] + box["width"] * share, box["y"] + (row + 0.5) * ROW

    def click_frame(self, row, share):
        x, y = self.point(row, share)
        browser.drag(x, x, y)

    def frame_at(self, row, share):
        browser.mouse("mouseMoved", *self.point(row, share))
        return browser.text("#tip p:first-child")

    def colour_at(self, row, share):
        """From a copy, since Chromium warns when a canvas is read twice."""
        return browser.value(
            "{ const flame = document.querySelector('#flame');"
            "const copy = new OffscreenCanvas(1, 1).getContext('2d');"
            f"copy.drawImage(flame, -Math.round(flame.width * {share}), {-row * ROW - 1});"
            "[...copy.getImageData(0, 0, 1, 1).data] }")

    def functions(self):
        cells = browser.texts("#functions td")
        return {cells[i]: cells[i + 1:i + 4] for i in range(0, len(cells), 4)}

    def test_it_opens_with_all_the_time_and_the_cpu(self):
        self.show(*service())
        self.assertEqual(browser.text("h1"), "app")
        self.assertRegex(browser.text("#about"), r"^2023-11-14 22:13:20 UTC . 10.0s . 2 events")
        self.assertEqual(browser.text("#total"), "8.00s in 800 samples")
        self.assertEqual(self.functions(), {
            "parse": ["3.00s", "37.5%", "37.5%"], "compress": ["2.00s", "25.0%", "25.0%"],
            "walk": ["2.00s", "25.0%", "25.0%"], "write": ["1.00s", "12.5%", "12.5%"]})
        self.assertEqual([self.frame_at(3, share) for share in (0.24, 0.26, 0.63, 0.76)],
                         ["compress", "parse", "write", "walk"])
        self.assertEqual(browser.texts("#legend li"), ["app", "libc.so.6"])
        self.assertEqual(browser.texts(".notice, .crash"), [])

    def test_each_profile_that_has_samples_can_be_chosen(self):
        self.show(*service())
        totals = {}
        for number, label in enumerate(browser.texts("#profiles button"), 1):
            browser.click(f"#profiles button:nth-child({number})")
            self.assertEqual(browser.text("[aria-pressed=true]"), label)
            totals[label] = browser.text("#total")
        self.assertEqual(totals, {
            "CPU": "8.00s in 800 samples", "Wall clock": "1.00s in 2 samples",
            "Allocations": "3.00MiB in 3 samples", "Live heap": "1.00MiB in 1 sample",
            "Locks": "2.00s in 1 wait", "Page faults": "7 faults"})

    def test_a_dragged_range_changes_the_graph_and_the_lists(self):
        self.show(*service())
        self.assertEqual(browser.texts("summary b"), ["2.00s", "900ms", "30.0ms"])
        self.drag(4.5, 0)
        self.assertEqual(browser.text("#total"), "4.00s in 400 samples")
        self.assertEqual([self.frame_at(3, share) for share in (0.01, 0.99)], ["parse", "write"])
        self.assertEqual(browser.texts("summary b"), ["30.0ms"])
        self.drag(2, 9)
        self.assertEqual(set(self.functions()), {"compress", "walk"})
        self.drag(4.2, 5)
        self.assertEqual(browser.text("#no-samples"), "No samples in this range.")
        browser.click("#everything")
        self.assertEqual(browser.text("#total"), "8.00s in 800 samples")

    def test_the_flags_of_a_range_give_recctl_the_same_samples_in_any_zone(self):
        self.write(*service())
        self.open(self.save("html", env={**ENVIRONMENT, "TZ": "NST3:30"}))
        self.drag(1.23, 7.77)
        self.assertRegex(browser.text("#range"), r"^18:43:21\.2")
        hot = self.rows("view", "hot", "in.jfr", *browser.text("#flags").split())
        self.assertIn(f" in {sum(row['samples'] for row in hot)} samples", browser.text("#total"))

    def test_a_click_zooms_in_and_out(self):
        self.show(*service())
        self.click_frame(2, 0.9)
        self.assertEqual(self.frame_at(4, 0.01), "walk")
        self.assertEqual(set(self.functions()), {"walk"})
        self.click_frame(1, 0.5)
        self.assertEqual(self.frame_at(4, 0.01), "")
        browser.click("#unzoom")
        self.assertEqual(browser.texts("#unzoom"), [])

    def test_search_marks_frames_and_counts_each_stack_once(self):
        self.show(*service())
        plain = self.colour_at(3, 0.5)
        for query, answer in {"/^(write|walk)$/": "37.5% match", "/(/": "Not a valid regex",
                              "(": "No match", "E": "75.0% match", " PARS ": "37.5% match"}.items():
            browser.click("h1")
            browser.press("/", *query)
            self.assertEqual(browser.text("#matches"), answer)
        self.assertEqual(self.colour_at(3, 0.5), [0xd6, 0x24, 0x9f, 255])
        self.assertNotEqual(plain, self.colour_at(3, 0.5))
        browser.press("Enter")
        self.assertEqual(set(self.functions()), {"parse"})
        browser.press("Escape")
        browser.click("#functions tr:last-child button")
        self.assertEqual(browser.text("#matches"), "12.5% match")

    def test_the_keyboard_selects_walks_and_zooms(self):
        self.show(*service())
        browser.press("Tab", "Tab", "ArrowRight")
        self.assertEqual(browser.text("#total"), "1.00s in 100 samples")
        browser.press("ArrowRight", modifiers=SHIFT)
        self.assertEqual(browser.text("#range"), "22:13:20.000 to 22:13:21.256 (1.26s)")
        browser.press("End")
        self.assertEqual(set(self.functions()), {"compress", "walk"})
        browser.press("Escape", *["Tab"] * 8, *["ArrowDown"] * 3)
        self.assertRegex(browser.text("#frame"), r"^parse . app . total 3.00s \(37.5%\)")
        browser.press("ArrowRight", "Enter")
        self.assertEqual(set(self.functions()), {"write"})
        browser.press("ArrowUp", "Enter")
        self.assertEqual(set(self.functions()), {"compress", "parse", "write"})
        browser.press("Escape")
        self.assertEqual(len(self.functions()), 4)

    def test_a_deep_stack_scrolls_with_the_cursor(self):
        self.show(Chunk().cpu(tuple(f"f{depth}" for depth in range(2000, 0, -1))), height=600)
        browser.press("/", *"f1999", "Enter", "ArrowDown")
        self.assertRegex(browser.text("#frame"), "^f2000 ")
        box = browser.box("#flame")
        browser.mouse("mouseMoved", box["x"] + 9, box["bottom"] - 9)
        self.assertEqual(browser.text("#tip p:first-child"), "f2000")

    def test_a_slow_event_shows_its_stack_and_selects_its_time(self):
        self.show(*service())
        browser.click("details:nth-child(2) summary")
        self.assertEqual(browser.texts("details[open] pre, details[open] li"),
                         ['path="/late" status=-1', "serve", "main"])
        browser.click("details[open] button")
        self.assertEqual(browser.text("#range"), "22:13:27.000 to 22:13:27.904 (904ms)")

    def test_the_theme_follows_the_system_and_the_button(self):
        def lightness():
            ground = browser.value("getComputedStyle(document.body).backgroundColor")
            return [sum(colour[:3]) > 400 for colour in
                    (list(map(int, re.findall(r"\d+", ground))), self.colour_at(1, 0.5))]

        self.show(*service(), scheme="dark")
        self.assertEqual(lightness(), [False, False])
        browser.click("#theme")
        self.assertEqual(lightness(), [True, True])

    def test_it_fits_a_narrow_window(self):
        self.show(*service(), hostile(), width=420)
        self.drag(1, 5)
        self.assertLessEqual(browser.value("document.documentElement.scrollWidth"), 420)

    def test_losses_and_problems_get_notices_and_a_page_without_samples_says_so(self):
        chunk = Chunk(types={"flightrec.UnsampledThread": "eventThread:thread cause:string"})
        chunk.add("flightrec.UnsampledThread", 0, cause="it is shy", times=2)
        chunk.add("flightrec.Problem", 0, message=HOSTILE)
        self.show(chunk.add("flightrec.Loss", SECOND, count=12, times=2))
        lost, *problems = browser.texts(".notice")
        self.assertRegex(lost, "^24 events lost")
        self.assertEqual(problems, ["A thread named worker could not be sampled: it is shy",
                                    f"The recorder says: {SHOWN}"])
        self.assertIn("recctl run", browser.text("#no-samples"))
        self.drag(1, 5)
        browser.press("/", "x", "Enter")

    def test_recorded_text_stays_text(self):
        self.show(hostile())
        self.assertEqual(self.frame_at(2, 0.5), SHOWN)
        self.assertEqual(list(self.functions()), [SHOWN])
        self.assertEqual(browser.texts("#legend li"), [SHOWN, "app"])
        self.assertEqual(browser.text(".crash h2"), f"Crashed with {SHOWN}")
        self.assertEqual(browser.texts(".crash li"), [SHOWN, "=cmd"])
        self.assertEqual(browser.text("details p"), f"thread {SHOWN} (tid 7) of pid 100")
        self.assertIn('path="</script><!--<img src=//a.invalid/', browser.text("details pre"))
        browser.click("#functions button")
        self.assertEqual(browser.text("#matches"), "100.0% match")
        self.assertEqual(browser.value("document.images.length"), 0)


@with_browser
@once
class RealRecording(support.Case, PageCase):
    def test_a_crash_is_at_the_top_with_its_stack(self):
        host = self.start()
        host("span", 1000)
        self.assertEqual(host.end("crash", "segv"), -signal.SIGSEGV)
        self.recctl("export", "html", self.repo, "-o", "page.html")
        self.open(self.tmp / "page.html")
        self.assertEqual(browser.text(".crash h2"), "Crashed with SIGSEGV")
        self.assertIn(f"pid {host.pid}", browser.text(".crash p"))
        self.assertTrue(any(line.startswith("main") for line in browser.texts(".crash li")))
        self.assertIn("test.Span", browser.text("#slowest summary"))


if __name__ == "__main__":
    unittest.main()
