"""Work that is begun on the page can be finished, whatever the camera and the network do."""

from PIL import Image
from playwright.sync_api import expect

from edge_runtime.daemon.spot.recent import FRAMES
from testbed.processes import eventually
from testbed.samples import encoded, noise, washers


def files(pictures):
    return [
        {"name": f"{number}.jpg", "mimeType": "image/jpeg", "buffer": encoded(picture, "JPEG")}
        for number, picture in enumerate(pictures)
    ]


def upload(person, chosen, label):
    person("#files").set_input_files(chosen)
    person.type(person("dialog input"), label)
    return person(".upload").first


def lose_uploads_after(person, spot, examples):
    person.network.lose = lambda request: (
        request.startswith("POST /api/examples") and spot.counts().get("a") == examples
    )


def test_a_card_can_be_labelled_long_after_its_frame_has_left_the_queue(visit, spot):
    frame = spot.predict(washers(1)[0][0])["frame"]
    person = visit(spot, "review")
    expect(card := person("#doubts .card", has=person(f"img[src*='{frame}']"))).to_be_visible()
    spot.call("PUT", "region", json={"width": 0.9})  # It empties the queue.
    for seed in range(FRAMES + 1):
        spot.predict(Image.fromarray(noise(seed)))
    assert frame not in str([spot.get("review"), spot.get("decisions")])
    person.press("Label", within=card)
    person.type(person("dialog input"), "washer")
    expect(card).to_contain_text("Taught 1 frame as washer")


def test_a_lost_reply_is_no_failure_and_stores_one_label(visit, new_spot):
    (spot := new_spot("moving")).post("classes", name="a")
    person = visit(spot)
    person.network.lose_reply = lambda request: request.startswith("POST")
    person.press(person.class_button("a"))
    expect(person("#news")).to_have_text("Not confirmed yet. Trying again…")
    eventually(lambda: sum(each.startswith("POST /api/frames/") for each in person.network.requests) > 2)
    person.network.mend()
    expect(person("#news")).to_have_text("Learned as “a”.")
    assert spot.counts() == {"a": 1}
    person.press(person("#undo"))
    expect(person.class_button("a")).to_contain_text("0 examples")


def test_an_upload_resumes_names_every_failure_moves_nothing_and_its_result_stays(visit, spot):
    pictures = [picture for picture, _ in washers(10)]
    spot.teach(pictures[0], "other")
    broken = [{"name": f"broken {n}.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"} for n in range(8)]
    person = visit(spot, "examples")
    lose_uploads_after(person, spot, 3)
    panel = upload(person, [*files([*pictures, pictures[1]]), *broken], "a")
    expect(panel).to_contain_text("The upload goes on when it does")
    with person.page.expect_event("dialog") as warning:
        person.page.evaluate("() => void setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()
    person.network.mend()
    expect(panel.locator("h2")).to_have_text("Taught 9 of 19 pictures as “a”")

    person.page.reload()
    expect(panel).to_contain_text("1 was in this class already.")
    expect(panel.locator("li")).to_contain_text(
        ["0.jpg It is in “other”.", *(f"broken {n}.jpg This" for n in range(8))]
    )
    assert spot.counts() == {"a": 9, "other": 1}
    person.press("Move it here")
    expect(person("#class-chips")).to_have_text("a 10")


def test_an_upload_is_cancelled_resumed_and_undone_in_the_middle(visit, spot):
    person = visit(spot, "examples")
    lose_uploads_after(person, spot, 2)
    panel = upload(person, files(picture for picture, _ in washers(8)), "a")
    expect(panel.locator("h2")).to_have_text("Uploading as “a”: 2 of 8")
    person.press("Cancel")
    lose_uploads_after(person, spot, 5)
    expect(panel.locator("h2")).to_have_text("Taught 3 of 8 pictures as “a”")
    person.press("Resume")
    expect(panel.locator("h2")).to_have_text("Uploading as “a”: 5 of 8")
    person.press(person("#undo"))
    person.network.mend()
    expect(panel).to_contain_text("3 taken back since.")
    expect(panel.locator("h2")).to_have_text("Taught 3 of 8 pictures as “a”")
    assert spot.counts() == {"a": 3}
