"""The page shows nothing old as current."""

import re
import signal
import socket

from PIL import Image, ImageDraw
from playwright.sync_api import expect

from testbed.processes import ask, eventually
from testbed.samples import noise, photographs, washers

from .conftest import Watched

TEMPLE, FLOWER = photographs()

SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def shows_anything_live(person):
    """At this very moment."""
    return person(".picture, .class:not([aria-disabled]), .share:not(:empty), #confidence:not(:empty)").count() > 0


def test_a_frozen_or_dead_daemon_leaves_no_picture_answer_or_green_light(visit, station, start, camera):
    (spot := Watched(station)).teach(TEMPLE, "temple")
    person = visit(spot)
    decision = person("#decision")

    def freeze_during(leave, come_back):
        expect(decision).to_have_text("temple")
        assert shows_anything_live(person)
        leave()
        station.process.send_signal(signal.SIGSTOP)
        come_back()
        expect(decision).to_be_attached()
        assert not shows_anything_live(person)
        person.page.keyboard.press("1")
        station.process.send_signal(signal.SIGCONT)

    freeze_during(lambda: person.go("Recent"), lambda: person.go("Live"))
    freeze_during(lambda: person.page.evaluate(SET_HIDDEN, True), lambda: person.page.evaluate(SET_HIDDEN, False))
    freeze_during(lambda: None, lambda: expect(decision).to_have_text("No connection", timeout=6000))
    assert not any(each.startswith("POST /api/frames/") for each in person.network.requests)

    person.go("Health")
    expect(person("#health .good").first).to_be_visible()
    station.process.send_signal(signal.SIGSTOP)
    expect(person("#health .good")).to_have_count(0, timeout=6000)
    expect(person("#offline")).to_be_visible()
    station.kill()
    (deaf := socket.socket()).bind(("127.0.0.1", 0))
    with deaf, start("--source", camera, "--http", station.url, "--mqtt", f"mqtt://127.0.0.1:{deaf.getsockname()[1]}"):
        expect(person("#health .bad").filter(has_text="refused")).to_be_visible()
        expect(person("#health")).not_to_contain_text("Errno")
        person.go("Live")
        expect(decision).to_have_text("temple")
        camera.unlink()
        expect(decision).to_have_text("Unavailable")


def test_a_past_visit_has_its_age_gives_way_to_the_camera_and_ends_with_its_region(visit, start, tmp_path):
    TEMPLE.save(camera := tmp_path / "camera.jpg")
    (config := tmp_path / "c.toml").write_text(
        'decide = { mode = "visits", look = "region", quiet = 0.3, label_within = 1 }\nbuttons = { 1 = "ball" }'
    )
    with start("--source", camera, "--config", config) as station:
        spot = Watched(station, camera=camera)
        person = visit(spot)
        decision, ball = person("#decision"), person.class_button("ball")
        expect(decision).to_have_text("Waiting for a visit")
        ImageDraw.Draw(image := TEMPLE.copy()).ellipse([170, 60, 470, 360], "red")
        spot.show(image)
        expect(decision).to_have_text("Unknown")
        spot.show(TEMPLE)
        expect(person("#confidence")).to_have_text(re.compile(r"^([2-9]|\d\d) s ago$"))
        expect(person.page.get_by_alt_text("What the camera sees")).to_be_visible()
        expect(ball).to_be_disabled()
        person.press("Last visit")
        expect(person(".badge")).to_contain_text("Last visit")
        person.press(ball)
        expect(decision).to_have_text("ball")
        spot.call("PUT", "region", json={"width": 0.9})
        expect(decision).to_have_text("Waiting for a visit")


def test_recent_ages_go_on_and_a_correction_leaves_the_devices_answer(visit, spot):
    spot.teach(TEMPLE, "wrong")
    spot.show(FLOWER)
    eventually(lambda: spot.get("decisions")[0]["label"] is None and len(spot.get("decisions")) > 1)
    person = visit(spot, "recent")
    newest = person("#decisions .card").first
    age = newest.locator(".age").text_content()
    person.press("Label", within=newest)
    person.type(person("dialog input"), "right")
    eventually(lambda: spot.get("live")["decision"]["label"] == "right")
    expect(newest.locator(".age")).not_to_have_text(age)
    person.page.reload()
    expect(newest.locator(".taught")).to_have_text("Taught as right")
    expect(newest.locator(".line b")).to_have_text("Unknown")


def test_ready_follows_each_change_and_a_refit_shows_its_progress_and_result(visit, spot):
    for picture, kind in [*washers(66), (FLOWER, "gone")]:
        spot.teach(picture, kind)
    person = visit(spot, "ready")
    table = person(".card", has_text="Mistaken for")
    expect(table).to_contain_text("gone")
    person.network.lose = lambda request: "/readiness" in request
    spot.post("classes/remove", name="gone")
    expect(table.locator("[aria-busy=true]")).to_be_visible()
    person.network.mend()
    expect(table).not_to_contain_text("gone")

    person.press("Refit now")
    expect(person("#refit")).to_contain_text(re.compile(r"Refitting for \d+ s"))
    result = re.compile(r"^Latest refit: .* \d+\.\d%")
    expect(person("#refit")).to_contain_text(result, timeout=240_000)  # It runs only when a core is idle.
    person.page.reload()
    expect(person("#refit")).to_contain_text(result)


def test_counts_pages_and_the_budget_agree_under_a_window_and_select_all_takes_every_page(visit, start):
    with start() as station:
        spot = Watched(station)
        for seed in range(100):
            spot.teach(Image.fromarray(noise(seed)), "a")
        ask("window", 10)
        ask("budget", "50MB")
        person = visit(spot)
        expect(person.class_button("a")).to_contain_text("100 examples")
        person.go("Health")
        expect(person("#health")).to_contain_text(f"{spot.get('status')['stored_bytes'] / 1e6:.1f} MB of 50.0 MB used")
        person.go("Examples")
        expect(person("#class-chips")).to_have_text("a 100")
        expect(person("#counting")).to_contain_text("100 stored here. 10 in use")
        expect(person("#place")).to_have_text("Page 1 of 2")
        person.press("Older")
        expect(person("#place")).to_have_text("Page 2 of 2")
        person.press(person("#select-all"))
        expect(person("#selected")).to_have_text("100 selected, 96 on other pages")
        person.press("Relabel")
        person.type(person("dialog input"), "b")
        expect(person("#class-chips")).to_have_text("b 100")
