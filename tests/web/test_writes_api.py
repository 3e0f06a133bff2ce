"""Writes that are repeated, that name their step, or that come with a condition."""

from concurrent.futures import ThreadPoolExecutor

import httpx

from testbed.samples import encoded, photographs

from .conftest import TOKEN

TEMPLE, FLOWER = map(encoded, photographs())


def test_a_repeated_write_counts_once_also_at_the_same_time_and_after_a_restart(start):
    with start() as station:
        api = station.api
        frame = api.post("/api/predict", content=TEMPLE).json()["frame"]
        label = {"url": f"/api/frames/{frame}/label", "json": {"label": "a"}, "headers": {"Idempotency-Key": "label"}}
        first, again = api.post(**label), api.post(**label)
        assert (first.json(), first.headers["Undo-Step"]) == (again.json(), again.headers["Undo-Step"])
        assert first.json()["previous"] is None
        assert api.post(**label | {"json": {"label": "b"}}).status_code == 422
        assert api.post(**label | {"headers": {"Idempotency-Key": "x" * 101}}).status_code == 400

        api.post("/api/examples?label=b", content=FLOWER)
        with ThreadPoolExecutor(4) as pool:
            undos = list(pool.map(lambda _: api.post("/api/undo", headers={"Idempotency-Key": "undo"}), range(4)))
        assert [each.json()["classes"] for each in undos] == [{"b": 1}] * 4
    with start() as station:
        assert station.api.post(**label).status_code == 208
        assert [each["label"] for each in station.api.get("/api/examples").json()] == ["a"]


def test_each_write_names_its_own_step_and_conditions_are_kept(start):
    with start() as station:
        api = station.api
        writes = [
            api.post("/api/examples?label=b", content=TEMPLE),
            api.post("/api/classes", json={"name": "10"}),
            api.post("/api/classes", json={"name": "2"}),
            api.put("/api/region", json={"width": 0.5}),
            api.post("/api/examples/relabel", json={"label": "2", "ids": [1]}),
        ]
        assert [int(each.headers["Undo-Step"]) for each in writes] == [1, 2, 3, 4, 5]
        assert [(each["name"], each["examples"]) for each in api.get("/api/rows").json()] == [("10", 0), ("2", 1)]
        assert [api.post(f"/api/steps/{step}/undo").status_code for step in (1, 4, 2)] == [409, 200, 200]

        frame = api.post("/api/predict", content=TEMPLE).json()["frame"]
        marked = api.post(f"/api/frames/{frame}/label", json={"label": "c", "mark": [0.5, 0.5]})
        assert marked.headers["Undo-Step"] == "6,7"
        assert [api.post(f"/api/steps/{step}/undo").status_code for step in (7, 6)] == [200, 200]
        assert api.post("/api/spots", json={"name": "a", "region": {"width": 0.5}}).headers["Undo-Step"] == "8"

        stays = api.post("/api/examples?label=c&move=false", content=TEMPLE)
        assert (stays.json()["label"], "Undo-Step" in stays.headers) == ("2", False)
        assert api.post("/api/examples/forget", json={"ids": [1], "only_in": "b"}).status_code == 409
        assert api.post("/api/standing", json={"frames": ["gone"], "examples": [1, 9]}).json() == {
            "frames": {},
            "examples": {"1": "2", "9": None},
        }
        assert api.put("/api/region", json={"width": 5}).json()["error"].startswith("A region is")
        assert api.post("/api/classes", json={}).json()["error"].startswith("'name' is missing.")


def test_a_session_that_signed_out_stays_out_and_others_stay_in(start):
    def status(station, cookies):
        return httpx.get(f"{station.url}/api/heartbeat", cookies=cookies, trust_env=False).status_code

    with start() as station:
        own = {"headers": {"X-Requested-With": "page"}, "trust_env": False}
        phone, laptop = (dict(httpx.post(f"{station.url}/signin", json={"key": TOKEN}, **own).cookies) for _ in "ab")
        httpx.post(f"{station.url}/api/signout", cookies=phone, **own).raise_for_status()
        assert (status(station, phone), status(station, laptop)) == (401, 200)
    with start() as station:
        assert (status(station, phone), status(station, laptop)) == (401, 200)
