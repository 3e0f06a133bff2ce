"""Photographs every view of the page at each size and in both themes, with drawn parts, and names what does not fit.

python -m tools.page_shots FOLDER [--sizes phone] [--themes dark] [--large-text] [--readme docs/images/page.png]
"""

import argparse
import io
import itertools
import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

from testbed.inspection import empty_belt, flange, plate
from testbed.page import SIZES, Person, launch
from testbed.processes import Running, replace_picture
from testbed.samples import encoded

LESSONS = {
    "good": [lambda seed: plate(seed)] * 40,
    "hole": [lambda seed: plate(seed, hole=20)] * 6,
    "scratch": [lambda seed: plate(seed, scratch=90)] * 6,
    "flange": [flange] * 8,
    "empty belt": [empty_belt] * 5,
}


@contextmanager
def workshop():
    """A daemon that inspects plates, with recent decisions, frames to review, a wrong label and an untaught spot.

    Yields its address and token.
    """
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGE_RUNTIME_TOKEN"] = token = secrets.token_hex()
        plate(0).save(camera := Path(scratch, "camera.jpg"))
        with Running("--state", Path(scratch, "state"), "--source", camera, "--http", "127.0.0.1:0") as daemon:
            url, seeds = daemon.expect("serving")["url"], itertools.count(1)
            daemon.expect("ready")
            with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api:

                def send(path, image, **query):
                    api.post(
                        f"/api/{path}", params=query, content=encoded(image, "JPEG"), timeout=60
                    ).raise_for_status()

                for label, drawers in LESSONS.items():
                    for draw in drawers:
                        send("examples", draw(next(seeds)), label=label)
                send("examples", flange(next(seeds)), label="empty belt")
                for seed in range(200, 212):
                    flaw = [{}, {"hole": 14 + seed % 20}, {}, {"scratch": 90}][seed % 4]
                    send("predict", flange(seed) if seed % 6 == 0 else plate(seed, **flaw))
                replace_picture(camera, plate(300, scratch=90, at=(0.56, 0.52)))
                daemon.expect("prediction")
                yield url, token, api


def tour(person, url):
    """Visit each view and dialog, and yield its name once it has loaded."""

    def at(name):
        person.page.wait_for_timeout(700)
        expect(person(".loading")).to_have_count(0)
        return name

    person.page.goto(url)
    person("#why:not([aria-disabled])").wait_for()
    yield at("live")
    person.press("Why?")
    yield at("why")
    person.press(person("dialog .picture"))
    yield at("mark")
    person.press("Close")
    person.press("Region")
    yield at("region")
    for view in ("Recent", "Review", "Examples", "Ready?", "Health", "Spots"):
        person.go(view)
        yield at(view.lower().strip("?"))
        if view == "Review":
            person.press(person(".segments button").last)
            yield at("suspects")
        elif view == "Examples":
            person.press(person("#grid .corner").first)
            yield at("example")
            person.press("Close")
    person.press(person.page.get_by_role("button", name="Add a spot"))
    yield at("new-spot")
    person.page.goto(f"{url}/?spot=new#live")
    yield at("first-time")


def readme_picture(browser, url, token, path):
    shots = []
    for size, view, theme, hand in (("laptop", "live", "light", "mouse"), ("phone", "recent", "dark", "touch")):
        person = Person(browser, size, theme, hand)
        person.page.set_viewport_size({"width": 1140 if size == "laptop" else 360, "height": 600})
        person.sign_in(url, token)
        person.page.goto(f"{url}/#{view}")
        person.page.wait_for_timeout(3000)
        shots.append(Image.open(io.BytesIO(person.page.screenshot())))
        person.context.close()
    sheet, left = Image.new("RGBA", (sum(each.width for each in shots) + 24, 600)), 0
    for shot in shots:
        corners = (0, 0, shot.width - 1, shot.height - 1)
        ImageDraw.Draw(mask := Image.new("L", shot.size)).rounded_rectangle(corners, 12, 255)
        ImageDraw.Draw(shot).rounded_rectangle(corners, 12, outline=(190, 198, 210))
        sheet.paste(shot, (left, 0), mask)
        left += shot.width + 24
    sheet.save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--themes", nargs="+", choices=["light", "dark"], default=["light", "dark"])
    parser.add_argument("--large-text", action="store_true", help="at 200%%, and with a very long class name")
    parser.add_argument("--readme", type=Path, help="also write the README's picture there")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=30_000)
    with workshop() as (url, token, api), sync_playwright() as playwright:
        browser = launch(playwright)
        if options.readme:
            readme_picture(browser, url, token, options.readme)
        api.post("/api/spots", json={"name": "new", "region": {"left": 0.2, "top": 0.2, "width": 0.3, "height": 0.4}})
        api.post("/api/classes", json={"name": "bent"})
        if options.large_text:
            api.post("/api/classes/rename", json={"name": "scratch", "to": "scratch_" * 12})
        for size, theme in itertools.product(options.sizes, options.themes):
            person = Person(browser, size, theme, "mouse" if size == "laptop" else "touch")
            person.sign_in(url, token)
            for number, name in enumerate(tour(person, url)):
                person.enlarge_text(2 if options.large_text else 1)
                person.page.screenshot(path=options.folder / f"{size}-{theme}-{number:02}-{name}.png")
                for fault in [*person.misfits(), *person.faults]:
                    print(f"{size}, {theme}, {name}: {fault}")
            person.context.close()


if __name__ == "__main__":
    main()
