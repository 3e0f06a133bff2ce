import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from testbed.processes import Running
from testbed.samples import photographs

TOKEN = "a-token-for-the-tests"


class Station(Running):
    """A daemon, and a client of its API that has the token."""

    def __init__(self, *arguments):
        super().__init__("--http", "127.0.0.1:0", *arguments)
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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install Chromium to test the page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    context.close()
    assert faults == []
