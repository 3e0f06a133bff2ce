"""The page in Chromium, against the real daemon."""

import re

from playwright.sync_api import expect

from edge_runtime.demo import belt
from testbed.page import add_class, press
from testbed.processes import ask, replace_picture
from testbed.samples import encoded, photographs, washers

TEMPLE, FLOWER = photographs()
AWKWARD = '<b>"a/b"#+'


def test_sign_in_teach_correct_undo_draw_and_restart(page, station, start, camera):
    page.goto(station.url)
    expect(page).to_have_title("Sign in · edge-runtime")
    page.goto(ask("link")[0]["url"])
    decision = page.locator("#decision")
    expect(decision).to_have_text("Unknown")
    add_class(page, "temple").tap()
    expect(decision).to_have_text("temple")
    replace_picture(camera, FLOWER)
    expect(decision).to_have_text("Unknown")
    add_class(page, AWKWARD)
    page.keyboard.press("2")
    expect(decision).to_have_text(AWKWARD)

    press(page, "Why?")
    expect(page.locator("figcaption").first).to_have_text(f"{AWKWARD} 100% alike")
    press(page, "Close")

    page.get_by_role("link", name="Recent").click()
    page.get_by_role("button", name="Wrong").first.click()
    press(page, "temple")
    expect(page.locator("#decisions .good").first).to_have_text("Taught as temple")
    page.get_by_role("link", name="Live").click()
    expect(page.locator(".class")).to_have_count(1)
    press(page, "Undo")
    expect(decision).to_have_text(AWKWARD)

    press(page, "Set region")
    box = page.locator("#frame").bounding_box()
    finger = page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0.2), ("touchMove", 0.5), ("touchMove", 0.9), ("touchEnd", 0.9)):
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + share * box["height"]}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [] if kind == "touchEnd" else [point]})
    expect(page.get_by_label("Width")).to_have_value("70")
    press(page, "Save region")
    expect(page.locator("#toast")).to_have_text("The region is saved.")

    station.kill()
    expect(decision).to_have_text("No connection")
    with start("--source", camera, "--http", station.url):
        expect(decision).to_have_text(AWKWARD)
        page.reload()
        expect(page.locator(".class b")).to_have_text([AWKWARD, "temple"])
        assert page.locator("#region").evaluate("node => [node.style.left, node.style.height]") == ["20%", "70%"]
        camera.unlink()
        expect(decision).to_have_text("Unavailable")
        page.get_by_role("link", name="Health").click()
        expect(page.locator("#health .bad")).to_contain_text("No such file")
        press(page, "Sign out")
        expect(page).to_have_title("Sign in · edge-runtime")


def test_holding_teaches_many_frames_and_one_undo_takes_them_back(page, start, parts, tmp_path):
    (config := tmp_path / "c.toml").write_text("[camera]\npicture_seconds = 0.2")
    with start("--source", parts / "train", "--config", config):
        page.goto(ask("link")[0]["url"])
        expect(page.locator("#decision")).to_have_text("Unknown")
        button = add_class(page, "__proto__")
        button.hover()
        page.mouse.down()
        expect(button.locator(".examples")).not_to_have_text(re.compile("^[012]$"))
        page.mouse.up()
        press(page, "Undo")
        expect(page.locator(".class")).to_have_count(0)


def test_examples_are_uploaded_selected_moved_renamed_merged_and_forgotten(page, start, parts, tmp_path):
    (broken := tmp_path / "broken.jpg").write_text("no picture")
    with start() as station:
        page.goto(f"{station.url}/#examples")
        page.get_by_label("Token").fill(station.api.headers["Authorization"].split()[1])
        press(page, "Sign in")
        expect(page.locator("#decision")).to_have_text("No camera")
        page.get_by_role("link", name="Examples").click()

        def answer(name):
            page.locator("dialog input").fill(name)
            page.keyboard.press("Enter")

        chips, tiles = page.locator("#class-chips button"), page.locator("#grid input")
        page.locator("#files").set_input_files([broken, *(parts / "train").rglob("*.png")])
        answer("all")
        expect(page.locator("#toast")).to_contain_text("Taught 12 of 13 pictures. broken.jpg: This is not")
        expect(tiles).to_have_count(12)
        tiles.nth(1).click()
        tiles.nth(4).click(modifiers=["Shift"])
        press(page, "Relabel")
        answer("some")
        expect(chips).to_have_text(["all · 8", "some · 4"])
        press(page, "Rename")
        answer(AWKWARD)
        expect(chips).to_have_text([f"{AWKWARD} · 8", "some · 4"])
        press(page, "Merge")
        press(page, "some")
        expect(chips).to_have_text(["some · 12"])
        press(page, "Remove class")
        expect(chips).to_have_count(0)
        press(page, "Undo")
        press(page, "Take it back")
        expect(tiles).to_have_count(12)
        page.get_by_label("Select all").check()
        tiles.first.uncheck()
        press(page, "Forget")
        press(page, "Erase")
        expect(chips).to_have_text(["some · 1"])


def test_review_readiness_and_drift(page, start):
    with start() as station:
        for picture, kind in [*washers(24), (belt.picture(24), AWKWARD), (TEMPLE, AWKWARD)]:
            station.api.post("/api/examples", params={"label": kind}, content=encoded(picture))
        for shift in range(15):
            station.api.post("/api/predict", content=encoded(FLOWER.crop((9 * shift, 0, 500 + 9 * shift, 400))))
        assert station.expect("drift")["input"]
        assert 'edge_runtime_drift{kind="input",spot="default"} 1.0' in station.api.get("/metrics").text
        page.goto(ask("link")[0]["url"])
        expect(page.locator("#drift")).to_contain_text("The pictures have changed")
        page.get_by_role("link", name="Review").click()
        group = page.locator("#doubts .card").first
        expect(group.locator("img").nth(1)).to_be_visible()
        frames = group.locator("img").count()
        group.get_by_role("button", name="Other").click()
        page.locator("#dialog input").fill("flower")
        press(page, "OK")
        expect(group).to_contain_text(f"Taught {frames} frames as flower")
        press(page, "Undo")
        expect(page.locator("#toast")).to_have_text(f"Took back a press of {frames} examples as 'flower'.")
        suspect = page.locator("#suspects .card", has=page.get_by_alt_text("Example 25"))
        suspect.get_by_role("button", name=f"Is {belt.kind_of(24)}").click()
        expect(suspect).to_contain_text("Moved to")
        page.get_by_role("link", name="Ready?").click()
        expect(page.locator("#advice")).to_contain_text(f"Teach more of {AWKWARD}")
        expect(page.locator("#readiness h2")).to_have_text(["Classes", "Learning curve", "Confusion"])
        press(page, "Refit now")
        expect(page.locator("#toast")).to_contain_text("too few examples")
        page.goto("about:blank")  # Or a request under way would fail as the daemon stops.


def test_an_undo_that_is_confirmed_takes_back_only_the_step_that_it_named(page, station):
    station.api.post("/api/examples", params={"label": "temple"}, content=encoded(TEMPLE))
    ask("classes", "rename", "temple", "pagoda")
    page.goto(ask("link")[0]["url"])
    press(page, "Undo")
    expect(page.locator("#dialog")).to_contain_text("a rename of 'temple' to 'pagoda' with 1 example")
    station.api.post("/api/examples", params={"label": "flower"}, content=encoded(FLOWER))
    press(page, "Take it back")
    expect(page.locator("#toast")).to_contain_text("nothing was undone")
    assert ask("status")[0]["classes"] == {"flower": 1, "pagoda": 1}
    ask("undo")
    press(page, "Redo")
    expect(page.locator("#toast")).to_have_text("Brought back a teach of 1 example as 'flower'.")
