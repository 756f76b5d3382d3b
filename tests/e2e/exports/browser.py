"""Drives headless Chromium with the DevTools protocol, over a pair of pipes."""

import base64
import fcntl
import json
import os
import pathlib
import select
import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = int(os.environ.get("PATIENCE", 120))
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
SHIFT = 8

# Gives the milliseconds from the start of the navigation until the result has been drawn.
SHOWN = """new Promise(resolve => {
    const look = () => document.body && document.body.dataset.state ?
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))) :
        setTimeout(look, 5);
    look();
})"""


class Browser:
    """One tab. `problems` and `requests` are those since the last open()."""

    def __init__(self):
        self.home = tempfile.mkdtemp(prefix="flightrec-browser-")
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        # Chromium wants them as 3 and 4, so they must first be out of the way of those.
        far = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, answers)]
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{far[0]} 4>&{far[1]}', "bash", CHROMIUM, *flags,
             f"--user-data-dir={self.home}", "about:blank"],
            pass_fds=far, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for end in (commands, answers, *far):
            os.close(end)
        self.unread, self.sent, self.session = b"", 0, {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.close(self.commands)  # That ends it.
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.answers)
            shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            more = select.select([self.answers], [], [], PATIENCE)[0] and \
                os.read(self.answers, 1 << 20)
            if not more:
                raise AssertionError("Chromium does not answer")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        if method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                        "Page.javascriptDialogOpening"):
            self.problems.append(message)
        return message

    def call(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        if "error" in answer:
            raise AssertionError(f"{method}: {answer['error']}")
        return answer["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise AssertionError(f"{expression}: {answer['exceptionDetails']}")
        return answer["result"].get("value")

    def open(self, path, scheme="light", width=1280, height=1200):
        """Returns the seconds until it was shown."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.problems, self.requests = [], []
        self.call("Page.navigate", url=pathlib.Path(path).as_uri())
        return self.value(SHOWN) / 1000

    def texts(self, selector):
        """Of the elements that are not hidden."""
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".filter(e => !e.closest('[hidden]')).map(e => e.textContent)")

    def text(self, selector):
        return "".join(self.texts(selector))

    def box(self, selector):
        """Where it is, after scrolling to it."""
        return self.value(f"{{ const e = document.querySelector({json.dumps(selector)});"
                          "e.scrollIntoView({block: 'nearest'});"
                          "e.getBoundingClientRect().toJSON() }")

    def mouse(self, kind, x, y, held=False):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, clickCount=1,
                  buttons=int(held), button="left" if held or kind != "mouseMoved" else "none")

    def drag(self, x, to_x, y):
        self.mouse("mousePressed", x, y, held=True)
        if to_x != x:
            self.mouse("mouseMoved", to_x, y, held=True)
        self.mouse("mouseReleased", to_x, y)

    def click(self, selector):
        box = self.box(selector)
        x = box["x"] + box["width"] / 2
        self.drag(x, x, box["y"] + box["height"] / 2)

    def press(self, *keys, modifiers=0):
        """Characters, or names such as ArrowDown."""
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            code = {"Tab": 9, "Enter": 13, "Escape": 27}.get(key, 0)
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers,
                          windowsVirtualKeyCode=code, **text)

    def screenshot(self, path):
        data = self.call("Page.captureScreenshot")["data"]
        pathlib.Path(path).write_bytes(base64.b64decode(data))
