"""The Spots view and the choice of a spot, in Chromium, against the real daemon."""

import re

import pytest
from playwright.sync_api import expect

from testbed.page import add_class, press
from testbed.samples import encoded, photographs

from .conftest import TOKEN

TEMPLE, FLOWER = photographs()
AWKWARD = "<b>a/b&c #1"


@pytest.fixture
def yard(start, camera, tmp_path):
    """Two cameras and three spots, of which one has a job. The default spot is unused."""
    FLOWER.save(shed := tmp_path / "shed.jpg")
    (config := tmp_path / "yard.toml").write_text(f"""
        cameras.drive.source = "{camera}"
        cameras.shed.source = "{shed}"
        spots.door = {{ camera = "drive" }}
        spots.bins = {{ camera = "drive", job = "winter" }}
        spots.bench = {{ camera = "shed" }}
    """)
    with start("--config", config) as running:
        yield running


def sign_in(page, url):
    page.goto(url)
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")


def row(page, name):
    return page.locator("#cameras li", has=page.get_by_text(name, exact=True))


def answer(page, name):
    return row(page, name).locator(".answer")


def go(page, view):
    page.locator("nav").get_by_role("link", name=view).click()


def listed(station):
    return {each["name"]: each for each in station.api.get("/api/spots").json()}


def test_a_drawn_spot_learns_alone_and_comes_back_after_a_removal(page, yard):
    sign_in(page, yard.url)
    press(page, "Add a spot on drive")
    expect(frame := page.locator(".frame.drawing")).to_be_visible()
    box, finger = frame.bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0.2), ("touchMove", 0.5), ("touchMove", 0.7), ("touchEnd", 0.7)):
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + share * box["height"]}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [] if kind == "touchEnd" else [point]})
    expect(page.locator("#cameras").get_by_label("Width")).to_have_value("50")
    page.locator("#cameras").get_by_label("Height").fill("30")
    page.get_by_label("Name").fill(AWKWARD)
    press(page, "Add spot")
    expect(answer(page, AWKWARD)).to_have_text("Unknown")
    assert listed(yard)[AWKWARD]["region"] == {"left": 0.2, "top": 0.2, "width": 0.5, "height": 0.3}

    page.locator(".box", has_text=AWKWARD).tap()
    expect(page.locator("#decision")).to_have_text("Unknown")
    add_class(page, "roof").tap()
    expect(page.locator("#decision")).to_have_text("roof")
    for view, pictures in (("Recent", "#decisions img"), ("Examples", "#grid img")):
        go(page, view)
        expect(page.locator(pictures).first).not_to_have_js_property("naturalWidth", 0)
    page.locator("#spot").select_option("door")
    expect(page.locator("#grid")).to_contain_text("no examples")
    assert {name for name, each in listed(yard).items() if each["examples"]} == {AWKWARD}

    go(page, "Spots")
    expect(answer(page, "door")).to_have_text("Unknown")
    expect(row(page, "door").get_by_role("button")).to_have_count(0)
    for is_overtaken in (False, True):
        press(page, f"Remove {AWKWARD}")
        expect(row(page, AWKWARD)).to_have_count(0)
        if is_overtaken:
            yard.api.post("/api/examples", params={"label": "flower"}, content=encoded(FLOWER))
        press(page, "Undo")
        expect(answer(page, AWKWARD)).to_contain_text("roof")
        (latest,) = yard.api.get("/api/steps", params={"limit": 1}).json()
        assert (latest["kind"], latest["undone"]) == (
            ("spot addition", False) if is_overtaken else ("spot removal", True)
        )
    assert listed(yard)["default"]["examples"] == 1

    row(page, AWKWARD).get_by_role("link").click()
    expect(page.locator("#decision")).to_have_text("roof")
    yard.api.post("/api/spots/remove", json={"name": AWKWARD})
    expect(page.get_by_role("alert")).to_contain_text(f"The spot '{AWKWARD}' was removed.")


def test_a_job_is_switched_and_a_failure_leaves_no_old_answer(page, yard, tmp_path):
    sign_in(page, f"{yard.url}/?spot=bins")
    expect(page.locator("#decision")).to_have_text("Waiting for its job")
    page.get_by_role("link", name="Choose the job").click()
    expect(answer(page, "bins")).to_have_text("Waiting for its job")
    page.locator("#job").select_option("winter")
    expect(answer(page, "bins")).to_have_text("Unknown")
    go(page, "Live")
    expect(page.locator("#decision")).to_have_text("Unknown")
    expect(page.locator("#idle")).to_be_hidden()

    page.goto(f"{yard.url}/#health")
    expect(page).to_have_url(re.compile(r"\?spot=door#health$"))
    page.goto(f"{yard.url}/?spot=dor#examples")
    expect(page.get_by_role("alert")).to_contain_text("There is no spot 'dor'.")

    expect(page.get_by_alt_text("What shed sees")).to_be_visible()
    (tmp_path / "shed.jpg").unlink()
    expect(answer(page, "bench")).to_have_text("Unavailable")
    expect(page.get_by_text("This camera is unavailable")).to_be_visible()
    expect(page.get_by_alt_text("What drive sees")).to_be_visible()
    expect(answer(page, "door")).to_have_text("Unknown")
    yard.kill()
    expect(page.locator(".answer")).to_have_text(["No connection"] * 3)
    expect(page.get_by_alt_text("What drive sees")).to_be_hidden()


def test_one_spot_opens_on_live_with_no_selectors(page, station):
    sign_in(page, station.url)
    expect(page.locator("#decision")).to_have_text("Unknown")
    expect(page.locator("#spot")).to_be_hidden()
    go(page, "Spots")
    expect(answer(page, "default")).to_have_text("Unknown")
    expect(page.locator("#job")).to_be_hidden()
