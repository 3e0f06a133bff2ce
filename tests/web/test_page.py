"""The page's main paths in Chromium, against the real daemon."""

import re

from playwright.sync_api import expect

from edge_runtime.demo import belt
from testbed.inspection import HOLE, plate
from testbed.processes import ask, eventually, replace_picture
from testbed.samples import photographs, washers

from .conftest import TOKEN, Watched

TEMPLE, FLOWER = photographs()
AWKWARD = '<b>"a/b"#+'

# What the oldest browsers that the page supports do not have.
OLD_BROWSER = """
for (const [owner, names] of [
  [AbortSignal, "any timeout"], [AbortSignal.prototype, "throwIfAborted"], [Crypto.prototype, "randomUUID"],
  [Array.prototype, "findLast findLastIndex toSorted toReversed toSpliced with"], [Object, "groupBy"], [Map, "groupBy"],
  [Set.prototype, "union intersection difference isSubsetOf"], [Promise, "withResolvers try"],
  [Iterator.prototype, "map filter find some every toArray forEach"], [window, "structuredClone requestIdleCallback"],
]) for (const name of names.split(" ")) delete owner[name];
"""


def test_the_guide_leads_from_a_link_to_a_right_answer_in_an_old_browser(visit, station, camera):
    person = visit(Watched(station), is_signed_in=False, prepare=OLD_BROWSER)
    expect(person.page).to_have_title("Sign in · edge-runtime")
    person.page.goto(ask("link")[0]["url"].replace(station.url, person.network.url))
    decision, guide = person("#decision"), person("#guide h2")
    expect(guide).to_contain_text("Aim the camera")
    expect(person("#spot")).to_have_count(0)
    temple = person.add_class("temple")
    expect(guide).to_contain_text("Teach the first class")
    person.press(temple)
    expect(guide).to_contain_text("Show it something else")
    replace_picture(camera, FLOWER)
    expect(decision).to_have_text("Unknown")
    flower = person.add_class(AWKWARD)
    expect(guide).to_contain_text("Teach the second class")
    person.press(flower)
    expect(guide).to_contain_text("Try it")
    replace_picture(camera, TEMPLE)
    expect(decision).to_have_text("temple")

    person.press("Why?")
    expect(person("figcaption")).to_contain_text(["temple 100% alike", AWKWARD])
    person.press("Close")
    person.go("Health")
    (cookie,) = person.context.cookies()
    person.press("Sign out")
    expect(person.page).to_have_title("Sign in · edge-runtime")
    person.context.add_cookies([cookie])
    person.page.reload()
    expect(person.page).to_have_title("Sign in · edge-runtime")
    person.type(person.page.get_by_label("Token"), TOKEN)
    expect(person("#health")).to_contain_text("OK")


def test_a_region_is_drawn_and_complains_in_per_cent(visit, spot):
    person = visit(spot, hand="touch")
    person.press("Region")
    person.page.get_by_label("Left").fill("50")
    expect(person(".advice")).to_have_text("Left and width add up to 150%. They may have 100% at most.")
    expect(person.button("Save region")).to_be_disabled()
    person.drag(person(".drawing"), (0.5, 0.5), (0.99, 0.99))
    expect(person.page.get_by_label("Width")).to_have_value(re.compile("^(49|50)$"))
    person.press("Save region")
    expect(person("#news")).to_have_text("The region is saved.")
    assert (spot.get("live")["region"]["left"], spot.get("live")["region"]["top"]) == (0.5, 0.5)
    person.press(person("#undo"))
    expect(person(".picture .region")).to_have_count(0)


def test_examples_are_selected_moved_renamed_merged_and_forgotten(visit, spot):
    for picture, _ in washers(12):
        spot.teach(picture, "all")
    person = visit(spot, "examples")
    chips, tiles = person("#class-chips button"), person("#grid input")
    person.press(tiles.nth(1))
    person.pause()
    tiles.nth(4).click(modifiers=["Shift"])
    person.press("Relabel")
    person.type(person("dialog input"), "some")
    expect(chips).to_have_text(["all 8", "some 4"])
    person.press("Rename")
    person.type(person("dialog input"), AWKWARD)
    expect(chips).to_have_text([f"{AWKWARD} 8", "some 4"])
    person.press("Merge")
    person.press("some")
    expect(chips).to_have_text(["some 12"])
    person.press(person("#select-all"))
    expect(person("#selected")).to_have_text("12 selected")
    person.press(tiles.first)
    person.press("Forget")
    person.press("Erase")
    expect(chips).to_have_text(["some 1"])

    spot.post("classes/rename", name="some", to="theirs")
    person.press("History")
    person.press("Take back", within=person("dialog li", has_text="to 'theirs'"))
    person.press("Take it back")
    expect(chips).to_have_text(["some 1"])


def test_a_suspect_is_enlarged_kept_for_good_and_forgotten(visit, spot):
    for picture, kind in washers(24):
        spot.teach(picture, kind)
    spot.teach(TEMPLE, AWKWARD)
    kept, erased = (spot.teach(belt.picture(part), AWKWARD) for part in (24, 25))
    person = visit(spot, "review")

    def card(id_):
        return person("#suspects .card", has=person.page.get_by_alt_text(f"Example {id_}", exact=True))

    person.press(person(".segments button").last)
    expect(person("#suspects .card").first).to_be_in_viewport()
    person.press("Keep", within=card(kept))
    expect(card(kept)).to_contain_text(f"Kept as {AWKWARD}")
    person.page.reload()
    person.press(person(".segments button").last)
    person.press("Enlarge", within=card(erased))
    expect(card(kept)).to_have_count(0)
    expect(person("dialog .picture img")).to_have_js_property("naturalWidth", belt.picture(0).width)
    person.press("Forget")
    person.press("Erase")
    expect(person("#suspects")).to_contain_text("No longer an example")
    assert spot.counts()[AWKWARD] == 2


def test_heat_marks_strictness_and_detail(visit, spot):
    for seed in range(16):
        spot.teach(plate(seed), "good")
    spot.show(plate(100, hole=HOLE, at=(0.5, 0.5)))
    eventually(lambda: spot.get("live")["decision"]["best"] == "good" and spot.get("live")["decision"]["where"])
    person = visit(spot)
    picture, requests = person(".picture img"), person.network.requests

    def shows_heat():
        red, green = picture.evaluate("""(image) => {
            const pen = document.createElement("canvas").getContext("2d");
            pen.drawImage(image, 0, 0, 21, 21);
            return [...pen.getImageData(10, 10, 1, 1).data.slice(0, 2)];
        }""")
        return red > green + 40

    eventually(shows_heat)
    person.press("Heat")
    eventually(lambda: not shows_heat())
    assert not any("/heat" in each for each in requests)

    def mark(choose):
        person.press("Why?")
        expect(person("dialog .marking")).to_be_in_viewport()
        if person.hand == "keyboard":
            person("dialog .marking").press("ArrowUp")
        else:
            person.press(person("dialog .marking"))
        choose()
        expect(person("#news")).to_contain_text("Marked the place")
        (point,) = spot.get("marks").values()
        assert all(abs(share - 0.5) < 0.02 for share in point)

    mark(lambda: person.press("Harmless: it is good"))
    expect(person("#decision")).to_have_text("good")
    person.press(person("#undo"))
    expect(person("#decision")).to_have_text("Unknown")
    mark(lambda: person.type(person("dialog input"), "hole"))
    assert spot.counts() == {"good": 16, "hole": 1}
    person.go("Recent")
    expect(person("#decisions img").first).to_have_attribute("src", re.compile("/heat"))

    person.go("Ready?")
    expect(person("#tradeoff svg")).to_be_visible()
    expect(person("#tradeoff .notice")).to_contain_text("Too few defects to tell how many escape: 1 so far.")
    person.page.get_by_label("Strictness").press("Home")
    expect(person("#tradeoff .notice")).to_contain_text("Too few good pictures to tell")
    person.press("Apply")
    eventually(lambda: spot.get("strictness")["percent"] == 0.1)
    person.press("Default")
    expect(person("#strictness")).to_contain_text("(the default)")
    person.page.get_by_label("Detail").select_option("320")
    person.press("Set detail")
    expect(person("#detail")).to_contain_text("320 × 240")


def test_long_names_and_large_text_leave_everything_in_its_place(visit, spot):
    names = [f"{number}{'W' * 99}" for number in range(6)]
    for number, (picture, _) in enumerate(washers(18)):
        spot.teach(picture, names[number % 6])
    spot.predict(belt.picture(0))
    person = visit(spot)
    last = person.class_button(names[-1])
    for factor in (1, 2):
        person.enlarge_text(factor)
        person.point(last)
        expect(person(".picture")).to_be_in_viewport(ratio=1)
        assert person.misfits() == []
    person.press("Why?")
    expect(person("dialog figure").first).to_be_attached()
    expect(person.page.get_by_alt_text("The picture that was asked about")).to_be_in_viewport(ratio=1)
    person.press("Close")
    for view, content in (("recent", ".card"), ("review", ".card"), ("examples", ".tile"), ("ready", "table")):
        person.page.evaluate(f"location.hash = '{view}'")
        expect(person(f"#{view}-view {content}").first).to_be_attached()
        assert person.misfits() == []
