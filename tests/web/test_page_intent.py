"""The page teaches and erases only what the person meant."""

import base64
import io
import re

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from testbed.processes import eventually
from testbed.samples import photographs, washers

from .conftest import Watched

TEMPLE, FLOWER = photographs()


def labels_sent(person):
    """After long enough for a press that had begun to have become a hold."""
    person.page.wait_for_timeout(1000)
    return [each for each in person.network.requests if each.startswith("POST /api/frames/")]


def test_two_fingers_or_a_pinch_on_a_class_teach_nothing(visit, new_spot):
    (spot := new_spot("moving")).post("classes", name="ok")
    person = visit(spot, hand="touch")
    button = person.class_button("ok")
    for spread in (0, 30):
        one, other = person.point(button, 0.4), person.point(button, 0.6)
        person.fingers("Start", one)
        person.fingers("Start", one, other)
        person.fingers("Move", one | {"x": one["x"] - spread}, other | {"x": other["x"] + spread})
        person.fingers("End")
        assert labels_sent(person) == []


def test_a_hold_counts_ends_with_its_finger_or_key_and_is_one_undo(visit, new_spot):
    spot = new_spot("moving", "state")
    person = visit(spot, hand="touch")
    button = person.add_class("__proto__")
    person.fingers("Start", person.point(button))
    expect(button.locator(".share")).to_have_text(re.compile(r"\+([4-9]|\d\d)"))
    person.fingers("End")
    expect(person("#news")).to_contain_text("Learned")
    stored = spot.counts()["__proto__"]
    expect(person("#undo")).to_contain_text(f"{stored} pictures as “__proto__”")
    assert len(labels_sent(person)) >= stored == spot.counts()["__proto__"]
    person.press(person("#undo"))
    expect(button).to_contain_text("0 examples")
    expect(button).to_be_enabled()
    person.page.keyboard.down("1")
    expect(button.locator(".share")).to_have_text(re.compile(r"\+([2-9]|\d\d)"))
    person.page.keyboard.up("1")
    expect(person("#news")).to_contain_text("Learned")


def test_typing_makes_classes_which_keep_their_rows_and_keys(visit, spot):
    person = visit(spot)
    person.type(person("#new-class input"), "ok\nrust\n10\n2")
    rows = person(".class .name")
    expect(rows).to_have_text(["ok", "rust", "10", "2"])
    assert spot.counts() == dict.fromkeys(["ok", "rust", "10", "2"], 0)
    person.page.reload()
    expect(person.class_button("rust")).to_be_enabled()
    person.page.keyboard.press("2")
    expect(person("#decision")).to_have_text("rust")
    expect(rows).to_have_text(["ok", "rust", "10", "2"])
    person.page.keyboard.press("u")
    expect(person("#decision")).to_have_text("Unknown")
    expect(rows).to_have_text(["ok", "rust", "10", "2"])


def test_a_double_tap_acts_once_whatever_slides_under_it(visit, spot):
    for name in "uvabcd":
        spot.post("classes", name=name)
    person = visit(spot, hand="touch", size="laptop")  # At this size a class takes each of these buttons' places.
    last = person.class_button("d")
    for action in ("Cancel", "Save region"):
        person.press("Region")
        person.double_tap(person.button(action), lambda: expect(last).to_be_enabled())
    person("#new-class input").fill("e")
    person.double_tap(person.button("Add"), lambda: expect(person.class_button("e")).to_be_enabled())
    assert labels_sent(person) == []

    person.go("Examples")
    chips = person("#class-chips button")
    person.double_tap(person.button("Remove class"), lambda: expect(person("dialog")).to_be_visible())
    person.double_tap(person.button("Remove"), lambda: expect(chips).to_have_count(6))
    person.double_tap(person("#undo"), lambda: expect(chips).to_have_count(7))
    expect(person("#undo")).to_contain_text("the class “e”")
    assert spot.counts() == dict.fromkeys("uvabcde", 0)


def test_a_label_and_its_correction_store_the_visitor_that_is_shown(visit, start, tmp_path):
    def visitor(colour):
        ImageDraw.Draw(image := TEMPLE.copy()).ellipse([170, 60, 470, 360], colour)
        return image

    def colour_of(jpeg):
        image = Image.open(io.BytesIO(jpeg))
        return ["red", "green", "blue"][np.argmax(image.getpixel((image.width // 2, image.height // 2)))]

    TEMPLE.save(camera := tmp_path / "camera.jpg")
    (config := tmp_path / "c.toml").write_text('decide = { mode = "visits", look = "region", rate = 10 }')
    with start("--source", camera, "--config", config) as station:
        spot = Watched(station, camera=camera)
        spot.post("classes", name="bird")
        spot.show(visitor("red"))
        eventually(lambda: spot.get("decisions"))
        person = visit(spot, "recent")
        card = person("#decisions .card")

        def shown():
            return colour_of(station.api.get(card.locator("img").get_attribute("src")).content)

        assert shown() == "red"
        spot.show(visitor("blue"))
        eventually(lambda: colour_of(base64.b64decode(spot.get("live")["picture"])) == "blue")
        assert (shown(), len(spot.get("decisions"))) == ("red", 1)
        person.press("Label", within=card)
        person.press("bird")
        expect(card).to_contain_text("Taught as bird")

        person.go("Live")
        picture = person.page.get_by_alt_text("What was judged").get_attribute("src")
        assert colour_of(base64.b64decode(picture.partition(",")[2])) == "red"
        person.press(person.add_class("robin"))
        expect(person("#decision")).to_have_text("robin")
        assert spot.counts() == {"robin": 1, "bird": 0}
        assert colour_of(station.api.get("/api/examples/1/picture").content) == "red"


def test_forget_erases_only_what_is_ticked_on_the_screen(visit, spot):
    first, second, third, fourth = (spot.teach(picture, "a") for picture, _ in washers(4))
    person = visit(spot, "examples")

    def tick(id_):
        person.press(person.page.get_by_role("checkbox", name=f"Example {id_}"))

    tick(first)
    person.go("Health")
    person.go("Examples")
    tick(second)
    spot.post("examples/relabel", label="b", ids=[second])
    expect(person("#grid input")).to_have_count(3)
    tick(third)
    person.press("Forget")
    expect(person("dialog img")).to_have_count(1)
    person.press("Erase")
    expect(person("#grid input")).to_have_count(2)

    tick(fourth)
    person.press("Forget")
    spot.post("examples/relabel", label="b", ids=[fourth])
    person.press("Erase")
    expect(person("#complaint")).to_contain_text("nothing was erased")
    assert [each["id"] for each in spot.get("examples")] == [fourth, second, first]


def test_undo_takes_back_this_persons_last_action_and_names_it(visit, spot):
    for name in ("mine", "theirs"):
        spot.post("classes", name=name)
    phone, laptop = visit(spot), visit(spot, "recent", size="laptop", hand="mouse")
    phone.press(phone.class_button("mine"))
    expect(phone("#decision")).to_have_text("mine")
    spot.predict(FLOWER)
    laptop.press("Show newer")
    laptop.press(laptop.button("Label").first)
    laptop.press("theirs")
    expect(laptop("#undo")).to_contain_text("the label “theirs”")
    expect(laptop(".taught").first).to_have_text("Taught as theirs")

    phone.press(phone("#undo"))
    expect(phone("#news")).to_have_text("Took back the label “mine”.")
    assert spot.counts() == {"mine": 0, "theirs": 1}
    phone.press(phone("#redo"))
    expect(phone("#news")).to_have_text("Brought back the label “mine”.")
    laptop.press(laptop("#undo"))
    expect(laptop(".card").first.locator(".taught")).to_have_count(0)
    assert spot.counts() == {"mine": 1, "theirs": 0}

    held = []
    phone.page.route("**/api/frames/*/label*", lambda route: held.append(route))
    phone.press(phone.class_button("theirs"))
    phone.press(phone("#undo"))
    eventually(lambda: phone.page.wait_for_timeout(10) or held)[0].fulfill(
        status=507, json={"error": "The disk is full."}
    )
    expect(phone("#complaint")).to_have_text("The disk is full.")
    expect(phone("#news")).to_contain_text("Nothing was taken back")
    assert spot.counts() == {"mine": 1, "theirs": 0}


def test_review_remembers_unticked_frames_and_undoes_a_skip_and_a_group(visit, spot):
    for shift in range(3):
        spot.predict(FLOWER.crop((40 * shift, 0, 500 + 40 * shift, 400)))
    person = visit(spot, "review")
    group = person("#doubts .card", has=person(".group.of-3"))
    other, boxes = person("#doubts .card", has=person(".group.of-1")).first, group.get_by_role("checkbox")
    person.press(boxes.first)
    person.press("Label", within=group)
    person.type(person("dialog input"), "flower")
    expect(group).to_contain_text("Taught 2 frames as flower")
    person.press("Skip", within=other)
    expect(other).to_contain_text("Skipped")

    person.press(person("#undo"))
    expect(person("#news")).to_have_text("Took back the skip.")
    expect(other.get_by_role("button", name="Skip")).to_be_enabled()
    assert spot.counts() == {"flower": 2}
    assert [len(each["frames"]) for each in spot.get("review")] == [1]
    person.press(person("#undo"))
    expect(person("#news")).to_have_text("Took back 2 frames as “flower”.")
    person.page.reload()
    expect(boxes).to_have_count(3)
    assert [each.is_checked() for each in boxes.all()] == [False, True, True]
