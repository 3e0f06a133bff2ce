"""The Spots view and the choice of a spot, in Chromium, against the real daemon."""

import re

import pytest
from playwright.sync_api import expect

from testbed.samples import photographs

from .conftest import Watched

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


def row(person, name):
    return person("#cameras li", has=person.page.get_by_text(name, exact=True))


def answer(person, name):
    return row(person, name).locator(".answer")


def listed(station):
    return {each["name"]: each for each in station.api.get("/api/spots").json()}


def test_a_drawn_spot_learns_alone_and_comes_back_after_a_removal(visit, yard):
    person = visit(default := Watched(yard), view="", hand="touch")
    person.press("Add a spot on drive")
    person.drag(person(".drawing"), (0.2, 0.2), (0.7, 0.7))
    expect(person.page.get_by_label("Width")).to_have_value("50")
    person.page.get_by_label("Height").fill("30")
    person.type(person.page.get_by_label("Name"), AWKWARD)
    expect(answer(person, AWKWARD)).to_have_text("Unknown")
    assert listed(yard)[AWKWARD]["region"] == {"left": 0.2, "top": 0.2, "width": 0.5, "height": 0.3}

    person.press(person(".box", has_text=AWKWARD))
    person.press(person.add_class("roof"))
    expect(person("#decision")).to_have_text("roof")
    person.go("Examples")
    expect(person("#grid img")).not_to_have_js_property("naturalWidth", 0)
    person("#spot").select_option("door")
    expect(person("main")).to_contain_text("No examples yet")
    expect(person("#undo")).to_contain_text(f"the label “roof” at {AWKWARD}")
    assert {name for name, each in listed(yard).items() if each["examples"]} == {AWKWARD}

    person.go("Spots")
    expect(answer(person, "door")).to_have_text("Unknown")
    expect(row(person, "door").get_by_role("button")).to_have_count(0)
    person.press(f"Remove {AWKWARD}")
    expect(row(person, AWKWARD)).to_have_count(0)
    default.teach(FLOWER, "flower")
    person.press(person("#undo"))
    expect(answer(person, AWKWARD)).to_contain_text("roof")
    assert listed(yard)["default"]["examples"] == 1

    person.press(row(person, AWKWARD).get_by_role("link"))
    expect(person("#decision")).to_have_text("roof")
    default.post("spots/remove", name=AWKWARD)
    expect(person("#no-spot")).to_contain_text(f"The spot '{AWKWARD}' was removed.")


def test_a_job_is_switched_and_a_failure_leaves_no_old_answer(visit, yard, tmp_path):
    person = visit(Watched(yard, "bins"))
    expect(person("#decision")).to_have_text("Waiting for its job")
    person.press(person.page.get_by_role("link", name="Choose the job"))
    expect(answer(person, "bins")).to_have_text("Waiting for its job")
    person("#job").select_option("winter")
    expect(answer(person, "bins")).to_have_text("Unknown")

    person.page.goto(f"{person.network.url}/#health")
    expect(person.page).to_have_url(re.compile(r"\?spot=door#health$"))
    person.page.goto(f"{person.network.url}/?spot=dor#examples")
    expect(person("#no-spot")).to_contain_text("There is no spot 'dor'.")

    expect(person.page.get_by_alt_text("What shed sees")).to_be_visible()
    (tmp_path / "shed.jpg").unlink()
    expect(answer(person, "bench")).to_have_text("Unavailable")
    expect(person.page.get_by_text("This camera is unavailable")).to_be_visible()
    expect(person.page.get_by_alt_text("What drive sees")).to_be_visible()
    expect(answer(person, "door")).to_have_text("Unknown")
    yard.kill()
    expect(person(".answer")).to_have_text(["No connection"] * 3)
    expect(person.page.get_by_alt_text("What drive sees")).to_be_hidden()
