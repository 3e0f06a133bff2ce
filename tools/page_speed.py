"""Times the page in Chromium, against a daemon of its own on loopback that holds many examples.

python -m tools.page_speed [--examples 50000]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from edge_runtime.demo import belt
from edge_runtime.inputs.pictures import small_jpeg
from testbed.page import launch
from tools.bench.timing import unit_rows
from tools.states import fill

# Milliseconds from a click until the screen has been painted with that class's new count.
TAP = """async (index) => {
  const button = document.querySelectorAll(".class")[index], start = performance.now();
  const counted = () => button.querySelector(".examples").textContent, before = counted();
  button.click();
  do await new Promise(requestAnimationFrame); while (counted() === before || !button.matches(".best"));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}"""


def timed(name, action, done):
    start = time.perf_counter()
    action()
    done()
    print(f"{name}: {1000 * (time.perf_counter() - start):.0f} ms")


def measure(page):
    page.wait_for_selector(".class:not([aria-disabled])")
    taps = []
    for turn in range(30):
        time.sleep(0.2)
        taps.append(page.evaluate(TAP, turn % 2))  # The frame moves between two classes that are otherwise empty.
    print(f"tap to effect: median {statistics.median(taps):.0f} ms, worst {max(taps):.0f} ms")
    for name in ("first why", "later why"):
        timed(name, lambda: page.dispatch_event("#why", "click"), lambda: page.wait_for_selector("figure"))
        page.keyboard.press("Escape")
        time.sleep(0.6)  # Or the next click would be half of a double tap.
    page.get_by_role("link", name="Examples").click()
    chip, older = page.locator("#class-chips button").last, page.get_by_role("button", name="Older")
    chip.wait_for()
    timed("a class's examples", lambda: chip.dispatch_event("click"), page.locator("#grid img").nth(95).wait_for)
    timed("the next page", lambda: older.dispatch_event("click"), page.get_by_text("Page 2 of").wait_for)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, default=50_000)
    count, rng = parser.parse_args().examples, np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=Path.home()) as scratch, sync_playwright() as playwright:
        labels = [f"class {number}" for number in rng.integers(0, 10, count)]
        fill(state := Path(scratch, "state"), unit_rows(rng, count, 2112), labels, picture=small_jpeg(belt.picture(1)))
        belt.picture(0).save(camera := Path(scratch, "camera.png"))
        command, options = [sys.executable, "-m", "edge_runtime"], ["--state", state, "--json"]
        run = [*command, "run", *options, "--source", camera, "--button", "1=a", "--button", "2=b"]
        with subprocess.Popen(run, stdout=subprocess.PIPE) as daemon:
            try:
                next(line for line in daemon.stdout if b"ready" in line)
                page = launch(playwright).new_page()
                page.goto(json.loads(subprocess.check_output([*command, "link", *options]))["url"])
                measure(page)
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
