"""Daemons and browsers for the tests of the API and the page.

The page's tests run as a phone by touch. PAGE_TRIAL chooses another size, theme, hand or network, such as
PAGE_TRIAL="laptop dark keyboard poor".
"""

import itertools
import os
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from edge_runtime.demo import belt
from testbed.network import Network
from testbed.page import SIZES, Person, find_chromium, launch
from testbed.processes import Running, eventually, replace_picture
from testbed.samples import encoded, photographs

TOKEN = "a-token-for-the-tests"

TRIAL = set(os.environ.get("PAGE_TRIAL", "").split())
CHOICES = {"size": SIZES, "theme": ("light", "dark"), "hand": ("touch", "mouse", "keyboard")}
assert {"poor", *itertools.chain(*CHOICES.values())} >= TRIAL, "PAGE_TRIAL has a word that means nothing"


class Station(Running):
    """A daemon, and a client of its API that has the token."""

    def __init__(self, *arguments):
        super().__init__("--http", "127.0.0.1:0", *arguments, env=os.environ | {"EDGE_RUNTIME_TOKEN": TOKEN})
        self.url = self.expect("serving")["url"]
        self.api = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False
        )
        self.expect("ready")

    def kill(self):
        self.api.close()
        super().kill()


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("EDGE_RUNTIME_TOKEN", TOKEN)
    return Station


@pytest.fixture
def camera(tmp_path):
    photographs()[0].save(path := tmp_path / "camera.jpg")
    return path


@pytest.fixture
def station(start, camera):
    with start("--source", camera) as running:
        yield running


expect.set_options(timeout=20_000)


class Watched:
    """One spot of a daemon, as a test sets it up and checks it."""

    def __init__(self, station, name="default", camera=None):
        self.url, self.name, self._api, self._camera = station.url, name, station.api, camera

    def call(self, method, path, query=None, **options):
        query = {"spot": self.name} | (query or {})
        answer = self._api.request(method, f"/api/{path}", params=query, **options).raise_for_status()
        return answer.json() if answer.content else None

    def get(self, path, **query):
        return self.call("GET", path, query)

    def post(self, path, **body):
        return self.call("POST", path, json=body)

    def teach(self, image, label):
        return self.call("POST", "examples", {"label": label}, content=encoded(image, "JPEG"))["id"]

    def predict(self, image):
        return self.call("POST", "predict", content=encoded(image, "JPEG"))

    def show(self, image):
        replace_picture(self._camera, image)

    def counts(self):
        return {each["name"]: each["examples"] for each in self.get("classes")}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon for a module's tests, with a still camera and a moving one. Each test adds a spot of its own."""
    folder = tmp_path_factory.mktemp("shared")
    (folder / "belt").mkdir()
    for step in range(60):
        belt.picture(step * 1.07).save(folder / "belt" / f"{step:02}.jpg")
    photographs()[0].save(folder / "still.jpg")
    (config := folder / "config.toml").write_text(f"""
        refit.automatic = false
        spots.first = {{ camera = "still" }}
        cameras.still.source = "{folder / "still.jpg"}"
        cameras.moving = {{ source = "{folder / "belt"}", picture_seconds = 0.15 }}
    """)
    with Station("--state", folder / "state", "--config", config) as running:
        yield running, folder / "still.jpg", itertools.count(1)


@pytest.fixture
def new_spot(shared):
    station, camera, numbers = shared
    replace_picture(camera, photographs()[0])
    with ExitStack() as stack:

        def add(source="still", mode="frames"):
            name = f"spot {next(numbers)}"
            station.api.post("/api/spots", json={"name": name, "camera": source, "mode": mode}).raise_for_status()
            stack.callback(station.api.post, "/api/spots/remove", json={"name": name})
            spot = Watched(station, name, camera)
            eventually(lambda: mode not in ("frames", "state") or spot.get("live")["decision"])
            return spot

        yield add


@pytest.fixture
def spot(new_spot):
    return new_spot()


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("install Chromium to test the page")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a spot's view for a new person, through a `network` of their own. The page must raise no error."""
    people = []
    with ExitStack() as stack:

        def open_page(spot, view="live", *, size="phone", is_signed_in=True, prepare=None, **choices):
            chosen = {name: word for name, words in CHOICES.items() for word in TRIAL if word in words}
            people.append(person := Person(browser, **{"size": size} | chosen | choices))
            person.network = stack.enter_context(Network(spot.url, *((0.3, 0.1) if "poor" in TRIAL else ())))
            stack.callback(person.context.close)
            if is_signed_in:
                person.sign_in(person.network.url, TOKEN)
            if prepare:
                person.page.add_init_script(prepare)
            query = "" if spot.name == "default" else f"?{httpx.QueryParams(spot=spot.name)}"
            person.page.goto(f"{person.network.url}/{query}{view and f'#{view}'}")
            return person

        yield open_page
    assert [fault for person in people for fault in person.faults] == []
