"""Walks through the page's main paths in WebKit, over a poor network, and photographs each view.

xvfb-run -s "-screen 0 1400x900x24" python -m tools.page_webkit FOLDER

It needs Debian's webkit2gtk-driver. Playwright cannot drive that WebKit, so this speaks WebDriver.
"""

import argparse
import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from PIL import ImageGrab

from testbed.inspection import flange
from testbed.network import Network
from testbed.page import MISFITS, SIZES
from testbed.processes import eventually
from tools.page_shots import workshop

ENTER = "\ue007"

_FIND = """const [selector, text] = arguments;
const found = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)];
const node = found.find((each) => !each.matches("[aria-disabled]") && each.textContent.includes(text));
node?.scrollIntoView({ block: "nearest" });
return node;"""

_WATCH = """window.faults = [];
addEventListener("error", ({ message }) => faults.push(message));
addEventListener("unhandledrejection", ({ reason }) => faults.push(String(reason)));"""


class WebKit:
    """One WebDriver session."""

    def __init__(self, client):
        self._client = client

    def send(self, path, body=None):
        answer = self._client.request("GET" if body is None else "POST", path, json=body)
        assert answer.is_success, answer.text
        return answer.json()["value"]

    def run(self, script, *arguments):
        return self.send("execute/sync", {"script": script, "args": arguments})

    def find(self, selector, text=""):
        """Wait for an enabled element with this text."""
        return eventually(lambda: time.sleep(0.1) or self.run(_FIND, selector, text))

    def press(self, text, selector="button, nav a", *, seconds=0.05, times=1):
        time.sleep(0.6)  # Or it would be half of a double click.
        move = {"type": "pointerMove", "origin": self.find(selector, text), "x": 0, "y": 0}
        wait = {"type": "pause", "duration": round(1000 * seconds)}
        click = [{"type": "pointerDown", "button": 0}, wait, {"type": "pointerUp", "button": 0}]
        self.send("actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": [move, *click * times]}]})

    def type(self, selector, text):
        (id_,) = self.find(selector).values()
        self.send(f"element/{id_}/value", {"text": text})

    def photograph(self, path):
        """From the display, since the driver's own screenshot never returns under Xvfb."""
        x, y, width, height = (self.send("window/rect")[side] for side in ("x", "y", "width", "height"))
        ImageGrab.grab((x, y, x + width, y + height)).save(path)

    def resize(self, width, height):
        self.send("window/rect", {"width": width, "height": height})
        time.sleep(0.5)
        inner = self.run("return [innerWidth, innerHeight]")
        self.send("window/rect", {"width": 2 * width - inner[0], "height": 2 * height - inner[1]})


@contextmanager
def webkit():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def session():
        with suppress(httpx.ConnectError):
            return httpx.post(f"{url}/session", json={"capabilities": {}}, timeout=60, trust_env=False).json()["value"]

    software = os.environ | {"WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
    with subprocess.Popen(["WebKitWebDriver", f"--port={port}"], env=software, stderr=subprocess.DEVNULL) as driver:
        try:
            opened = eventually(session)
            print(opened["capabilities"]["browserName"], opened["capabilities"]["browserVersion"])
            url = f"{url}/session/{opened['sessionId']}"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                try:
                    yield WebKit(client)
                finally:
                    client.delete(url)
        finally:
            driver.terminate()


def walk(browser, api):
    """Yield the name of each path once it has worked."""

    def count(name):
        return next(each["examples"] for each in api.get("/api/classes").json() if each["name"] == name)

    browser.type("#new-class input", f"rust{ENTER}dent{ENTER}")
    browser.press("rust", ".class")
    browser.find("#decision", "rust")
    assert (count("rust"), count("dent")) == (1, 0)
    yield "typing two classes, and a tap"
    browser.press("Undo", times=2)
    browser.find("#news", "Took back the label")
    assert (count("rust"), count("dent")) == (0, 0)
    yield "a double click on Undo"
    browser.press("dent", ".class", seconds=2)
    browser.find("#news", "Learned 1 picture")
    browser.press("Undo")
    browser.find("#decision", "scratch")
    yield "a hold, and its undo"
    browser.press("", ".picture")
    browser.press("Harmless")
    browser.find("#decision", "good")
    assert all(abs(share - 0.5) < 0.02 for (point,) in [api.get("/api/marks").json().values()] for share in point)
    browser.press("Undo")
    yield "a mark"
    browser.press("Examples")
    browser.press("", "#select-all")
    browser.find("#selected", "40 selected")
    yield "select all"
    with tempfile.NamedTemporaryFile(suffix=".jpg") as file:
        flange(999).save(file.name)
        browser.type("#files", file.name)
        browser.press("flange")
        browser.find(".upload", "Taught 1 of 1")
    browser.press("Close")
    yield "an upload"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    (folder := parser.parse_args().folder).mkdir(parents=True, exist_ok=True)
    with workshop() as (url, token, api), Network(url, latency=0.3, loss=0.1) as network, webkit() as browser:
        browser.send("url", {"url": network.url})
        browser.type("input", token + ENTER)
        browser.find("#decision", "scratch")
        browser.run(_WATCH)
        for name in walk(browser, api):
            print(f"works: {name}")
        network.latency = network.loss = 0
        for size, sides in SIZES.items():
            browser.resize(*sides)
            for view in ("Spots", "Recent", "Review", "Examples", "Ready?", "Health", "Live", "Why?"):
                browser.press(view)
                time.sleep(1.5)
                browser.photograph(folder / f"{size}-{view.lower().strip('?')}.png")
                for fault in browser.run(f"return [...({MISFITS})(), ...faults.splice(0)]"):
                    print(f"{size}, {view}: {fault}")
            browser.press("", "dialog header button")


if __name__ == "__main__":
    main()
