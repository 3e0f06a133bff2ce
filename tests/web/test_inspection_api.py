"""The close look over HTTP: boxes, heat maps, strictness, detail and marks."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from testbed.inspection import HOLE, plate
from testbed.processes import eventually, replace_picture
from testbed.samples import encoded

AT = 0.6, 0.55


def covers(box, point):
    return box[0] <= point[0] <= box[0] + box[2] and box[1] <= point[1] <= box[1] + box[3]


def redness(jpeg, point):
    image = Image.open(io.BytesIO(jpeg))
    red, green, _ = image.getpixel(tuple(map(int, np.multiply(point, image.size))))
    return red - green


@pytest.fixture
def api(start, tmp_path):
    plate(100).save(camera := tmp_path / "camera.jpg")
    with start("--source", camera) as station:
        for seed in range(20):
            station.api.post("/api/examples?label=ok", content=encoded(plate(seed), "JPEG"))
        yield station.api


def test_every_answer_says_where_in_the_whole_frame_and_a_label_can_carry_a_mark(api, tmp_path):
    holed = plate(101, hole=HOLE, at=AT)
    assert covers(api.post("/api/predict", content=encoded(holed)).json()["where"][0], AT)

    # Frames are judged against files that show just the region.
    region = {"left": 0.3, "top": 0.25, "width": 0.7, "height": 0.75}
    api.put("/api/region", json=region).raise_for_status()
    framed = Image.new("RGB", holed.size)
    framed.paste(holed.resize((448, 360)), (192, 120))
    replace_picture(tmp_path / "camera.jpg", framed)
    at = 0.3 + 0.7 * AT[0], 0.25 + 0.75 * AT[1]

    def flagged():
        live = api.get("/api/live?heat=true").json()
        return live["decision"] and any(covers(box, at) for box in live["decision"]["where"]) and live

    live = eventually(flagged)
    frame = f"/api/frames/{live['decision']['frame']}"
    assert redness(api.get(f"{frame}/picture").content, at) < 10
    assert redness(base64.b64decode(live["picture"]), at) > 40
    assert redness(api.get(f"{frame}/heat").content, at) > 40
    judged = api.get(frame).json()
    assert (covers(judged["where"][0], at), judged["normal"], judged["region"]) == (True, "ok", region)
    api.put("/api/strictness", json={"percent": 5})  # The queue judges its frames again.
    assert any(covers(box, at) for each in api.get("/api/review").json() for box in each["where"])

    outside = api.post(f"{frame}/label", json={"label": "hole", "mark": [0.1, 0.1]})
    assert (outside.status_code, len(api.get("/api/classes").json())) == (400, 1)
    id_ = api.post(f"{frame}/label", json={"label": "hole", "mark": at}).json()["id"]
    assert api.get("/api/marks").json() == {str(id_): list(at)}
    api.post("/api/undo")
    assert api.get("/api/marks").json() == {}


def test_strictness_detail_and_marks_are_set_and_undone(api):
    default = api.get("/api/strictness").json()
    assert (default["is_default"], default["classes"]["ok"]["enough_defects"]) == (True, False)
    assert api.put("/api/strictness", json={"percent": 10}).json()["percent"] == 10
    assert "from 0.1 to 50" in api.put("/api/strictness", json={"percent": 0}).json()["error"]
    assert api.delete("/api/strictness").json() == default

    assert api.get("/api/detail").json() == {"size": None, "own_size": [224, 224]}
    assert api.put("/api/detail", json={"size": [5000, 5000]}).status_code == 400
    assert api.put("/api/detail", json={"size": 320}).json()["size"] == [320, 240]
    api.post("/api/undo")
    assert api.get("/api/detail").json()["size"] is None

    assert api.put("/api/examples/3/mark", json={"mark": [0.5, 2]}).status_code == 400
    assert api.put("/api/examples/99/mark", json={"mark": [0.5, 0.5]}).status_code == 404
    api.put("/api/examples/3/mark", json={"mark": [0.5, 0.25]})
    api.delete("/api/examples/3/mark")
    assert api.get("/api/marks").json() == {}
    api.post("/api/undo")
    assert api.get("/api/marks").json() == {"3": [0.5, 0.25]}
