import os
import re
import select
import socket
from contextlib import ExitStack, suppress
from unittest import SkipTest

import httpx
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis.errors import Unsatisfiable
from prometheus_client.parser import text_string_to_metric_families

from edge_runtime.daemon.adapters.web import guard, server
from testbed.load import storm
from testbed.processes import Running, ask, eventually, replace_picture
from testbed.samples import encoded, photographs

TEMPLE, FLOWER = photographs()
AWKWARD = '<b>"a/b"#+\\'


def stranger(station, **options):
    return httpx.Client(base_url=station.url, trust_env=False, **options)


def connect(station):
    return socket.create_connection(("127.0.0.1", int(station.url.rpartition(":")[2])), timeout=60)


def test_with_no_camera_it_is_a_learning_service(start):
    with start() as station:
        api = station.api
        taught = api.post("/api/examples", params={"label": AWKWARD}, content=encoded(TEMPLE))
        assert (taught.status_code, taught.json()["id"]) == (201, 1)
        answer = api.post("/api/predict", content=encoded(FLOWER, "JPEG")).json()
        assert (answer["label"], answer["best"]) == (None, AWKWARD)
        api.post(f"/api/frames/{answer['frame']}/label", json={"label": "flower"})
        assert api.get("/api/decisions").json()[0]["taught"] == "flower"
        assert api.post("/api/predict", content=encoded(FLOWER)).json()["label"] == "flower"
        assert [each["id"] for each in api.get(f"/api/frames/{answer['frame']}/nearest").json()] == [2, 1]

        samples = [
            each for family in text_string_to_metric_families(api.get("/metrics").text) for each in family.samples
        ]
        values = {(each.name, *each.labels.values()): each.value for each in samples}
        assert values["edge_runtime_examples", AWKWARD, "default"] == 1
        assert values["edge_runtime_events_total", "learned", "default"] == 2
        assert values["edge_runtime_learning_seconds_count", "default"] == 2

        assert [api.delete("/api/examples/1").status_code for _ in range(2)] == [200, 404]
        assert [each["id"] for each in api.get(f"/api/frames/{answer['frame']}/nearest").json()] == [2]
        status, (printed,) = api.get("/api/status").json(), ask("status")
        assert status | {"daemon": None} == printed | {"daemon": None}
        assert "--data-binary" in api.post("/api/predict", files={"file": encoded(FLOWER)}).json()["error"]
        assert station.stop() == 0
    assert station.log == []


def test_recent_decisions_and_their_cards_follow_a_rename_and_go_with_a_forget(start):
    with start() as station:
        api = station.api

        def recent():
            return [(each["label"], *each["scores"]) for each in api.get("/api/decisions").json()]

        for image, label in ((TEMPLE, "scratches"), (FLOWER, "ok")):
            api.post("/api/examples", params={"label": label}, content=encoded(image))
        frame = api.post("/api/predict", content=encoded(TEMPLE)).json()["frame"]
        api.post("/api/classes/rename", json={"name": "scratches", "to": "scratch"})
        assert recent() == [("scratch", "ok", "scratch")]
        assert api.post(f"/api/frames/{frame}/label", json={"label": "scratches"}).json()["label"] == "scratch"
        api.post("/api/classes/merge", json={"name": "scratch", "to": "ok"})
        assert recent() == [("ok", "ok")]
        stored = api.post(f"/api/frames/{frame}/label", json={"label": "scratch", "new": True}).json()
        assert [(each["name"], each["number"]) for each in api.get("/api/classes").json()] == [
            ("ok", 2),
            ("scratch", 3),
        ]
        assert api.post("/api/undo", params={"step": stored["command"] - 1}).status_code == 409
        assert api.post("/api/undo").json()["classes"] == api.post("/api/redo").json()["classes"] == {"scratch": 1}
        assert api.delete(f"/api/examples/{stored['id']}").json() == {"examples": 1, "unreached": []}
        assert (recent(), api.get(f"/api/frames/{frame}/picture").status_code) == ([], 404)


def test_a_group_that_the_budget_cuts_short_stores_nothing(start):
    with start() as station:
        pictures = [encoded(TEMPLE.rotate(angle)) for angle in range(6)]
        frames = [station.api.post("/api/predict", content=each).json()["frame"] for each in pictures]
        ask("budget", f"{ask('budget')[0]['used'] // 1000 + 600}KB")
        assert station.api.post("/api/review/label", json={"label": "a", "frames": frames}).status_code == 507
        assert station.api.get("/api/examples").json() == []
        assert station.api.post("/api/review/label", json={"label": "a", "frames": frames[:2]}).status_code == 201


def test_a_label_goes_to_the_frame_that_it_names(station, camera):
    first, seen = station.api.get("/api/live").json(), camera.read_bytes()
    replace_picture(camera, FLOWER)
    eventually(
        lambda: station.api.get("/api/live", params={"after": first["revision"]}).json()["picture"] != first["picture"]
    )
    id_ = station.api.post(f"/api/frames/{first['decision']['frame']}/label", json={"label": "temple"}).json()["id"]
    assert station.api.get(f"/api/examples/{id_}/picture").content == seen
    assert station.api.post("/api/frames/0123456789abcdef/label", json={"label": "temple"}).status_code == 404


def test_examples_come_in_pages(station):
    for seed in range(5):
        station.api.post("/api/examples?label=a", content=encoded(TEMPLE.rotate(seed)))
    pages = [station.api.get(f"/api/examples?label=a&limit=2{more}").json() for more in ("", "&before=4", "&before=2")]
    assert [[each["id"] for each in page] for page in pages] == [[5, 4], [3, 2], [1]]


def test_every_route_refuses_a_missing_or_wrong_token(station):
    described = station.api.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub(r"{\w+}", "1", path)) for path, methods in described.items() for method in methods]
    routes += [("get", path) for path in ("/", "/openapi.json", "/page/main.js", "/docs", "/signin/../metrics")]
    name = (
        httpx.post(
            f"{station.url}/signin", json={"key": os.environ["EDGE_RUNTIME_TOKEN"]}, headers={"X-Requested-With": "x"}
        )
        .headers["set-cookie"]
        .partition("=")[0]
    )
    assert len(routes) > 25
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}, {"Cookie": f"{name}=00.00"}):
        with stranger(station, headers=headers | {"X-Requested-With": "test"}) as client:
            open_routes = {path for method, path in routes if client.request(method, path).status_code != 401}
        assert open_routes == {"/healthz", "/signin"}


def test_a_link_works_once_and_its_session_cannot_be_used_from_another_site(station):
    key, own = {"key": ask("link")[0]["url"].partition("#")[2]}, {"X-Requested-With": "page"}
    with stranger(station) as browser:
        first, second = (browser.post("/signin", json=key, headers=own) for _ in range(2))
        assert (first.status_code, second.status_code) == (204, 401)
        assert "HttpOnly" in first.headers["set-cookie"]
        assert "default-src 'none'" in browser.get("/").raise_for_status().headers["content-security-policy"]

        def write(headers):
            return browser.post("/api/examples?label=a", content=encoded(TEMPLE), headers=headers).status_code

        foreign = [{}, own | {"Origin": "http://127.0.0.1:1"}, own | {"Origin": "null"}]
        assert [write(headers) for headers in foreign] == [403] * 3
        assert write(own | {"Origin": station.url}) == 201


def test_by_default_it_listens_on_loopback_with_a_lasting_token_that_is_never_logged(state):
    tokens = []
    for _ in range(2):
        with Running() as daemon:
            url = daemon.expect("serving")["url"]
            tokens.append((state / "token").read_text().strip())
            httpx.get(
                f"{url}/api/status", headers={"Authorization": f"Bearer {tokens[0]}"}, trust_env=False
            ).raise_for_status()
            daemon.expect("ready")
            assert url.startswith("http://127.0.0.1:")
            assert ask("link")[0]["local_only"]
        assert tokens[-1] not in str([daemon.events, daemon.log])
    assert (state / "token").stat().st_mode & 0o007 == 0


def test_input_past_the_limits_is_refused_at_once(station):
    def head(length):
        fields = f"Host: x\r\nAuthorization: {station.api.headers['Authorization']}\r\nContent-Length: {length}"
        return f"POST /api/predict HTTP/1.1\r\n{fields}\r\n\r\n".encode()

    with connect(station) as huge:
        huge.sendall(head(guard.MAX_BODY + 1))
        assert huge.recv(12) == b"HTTP/1.1 413"
    assert station.api.post("/api/examples/forget", content=iter([b" " * 600_000] * 2)).status_code == 413
    assert station.api.post("/api/examples", params={"label": "x" * 101}, content=encoded(TEMPLE)).status_code == 400
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(station)) for _ in range(guard.MAX_WRITES + 1)]
        for each in stalled:
            each.sendall(head(1000))
        assert [each.recv(12) for each in select.select(stalled, [], [], 60)[0]] == [b"HTTP/1.1 429"]
        assert station.api.get("/api/live").status_code == 200
    eventually(lambda: station.api.post("/api/predict", content=b"x").status_code == 400)


def test_silent_connections_get_others_a_503_and_are_dropped(station):
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(station)) for _ in range(server.MAX_CONNECTIONS)]
        eventually(lambda: station.api.get("/healthz").status_code == 503)
        assert silent[-1].recv(1) == b""
        eventually(lambda: station.api.get("/healthz").status_code == 200)


def test_clients_beside_a_stalled_viewer_lose_no_acknowledged_label(station):
    result = storm(station.url, os.environ["EDGE_RUNTIME_TOKEN"], clients=8, seconds=3)
    station.kill()
    assert result.acknowledged
    assert {each["id"]: each["label"] for each in ask("examples")} == result.acknowledged
    assert result.statuses.keys() <= {200, 201}


def test_schemathesis_finds_no_server_error(station):
    for label, image in (("a", TEMPLE), ("b", FLOWER)):
        station.api.post("/api/examples", params={"label": label}, content=encoded(image))
    schema = schemathesis.openapi.from_dict(station.api.get("/openapi.json").json())
    headers = {"Authorization": station.api.headers["Authorization"]}
    for operation in schema.get_all_operations():
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=20, suppress_health_check=list(HealthCheck))
            @given(operation.ok().as_strategy(generation_mode=mode))
            def probe(case):
                assert case.call(base_url=station.url, headers=headers).status_code < 500

            with suppress(Unsatisfiable, SkipTest):  # An operation with no input has no wrong input.
                probe()
    assert station.log == []
