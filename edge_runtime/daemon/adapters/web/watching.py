"""The routes that show what the daemon sees, and label it."""

import asyncio
import base64
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.spot.recent import Changes, Decision
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.head import Prediction
from edge_runtime.head.readout import shares_of
from edge_runtime.learner.neighbours import Neighbour
from edge_runtime.region import Region
from edge_runtime.store.classes import Reference

JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}

_LONGEST_WAIT = 3


class Waiter:
    """Lets requests wait for a change. A viewer asks for each picture, so one that stalls costs nothing."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._waiting: set[asyncio.Future[None]] = set()
        changes.subscribe(self._wake)

    async def beyond(self, revision: int | None) -> None:
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.add(future)
        try:
            if revision == self._changes.revision and not self._changes.closed:
                await asyncio.wait([future], timeout=_LONGEST_WAIT)
        finally:
            self._waiting.discard(future)

    def _wake(self) -> None:
        for future in self._waiting.copy():
            with suppress(RuntimeError):  # The server has stopped.
                future.get_loop().call_soon_threadsafe(future.cancel)


def routes(spot: Spot) -> APIRouter:
    router, learner, waiter = APIRouter(prefix="/api"), spot.learner, Waiter(spot.recent.changes)

    @router.get("/live")
    async def live(after: int | None = None) -> shapes.Live:
        """The decision and its picture. With `after`, the last `revision`, it waits up to 3 s for a change."""
        await waiter.beyond(after)
        revision, showing, model = spot.recent.changes.revision, spot.current.showing, learner.model
        decision, picture, shares = None, None, {}
        if (subject := showing.subject) and (prediction := showing.prediction):
            decision = shapes.Answer(**asdict(prediction), frame=subject.id)
            picture = base64.b64encode(subject.embedding.original.preview).decode()
            shares = shares_of(prediction, model.classifier.sharpness)
        state = revision, spot.has_camera, spot.current.problem, spot.settings.mode
        return shapes.Live(*state, decision, picture, shares, spot.classes(), model.region, spot.drift.drift)

    @router.get("/camera", **JPEG)
    def camera() -> Response:
        """The camera's newest frame, whole."""
        return Response(spot.preview(), media_type="image/jpeg")

    @router.put("/region")
    def set_region(region: Region) -> shapes.Reframed:
        """Set the region of interest, and look again at the camera's examples."""
        return shapes.Reframed(learner.set_region(region), learner.model.sitting_out)

    @router.get("/decisions")
    def decisions() -> list[shapes.Recent]:
        """The latest 100 changes of decision, parts, visits and answers of `predict`, newest first."""
        now, model = time.monotonic(), learner.model
        follow = cache(model.follow)
        return [
            shapes.Recent(
                **asdict(_renamed(each, follow)),
                frame=each.subject.id,
                age=now - each.at,
                taught=learner.label_of(each.subject.example or 0),
            )
            for each in spot.recent.decisions()
        ]

    @router.get("/frames/{frame}/picture", **JPEG)
    async def frame_picture(frame: str) -> Response:
        return Response(spot.recent.find(frame).embedding.original.preview, media_type="image/jpeg")

    @router.post("/frames/{frame}/label", status_code=201)
    def label_frame(frame: str, body: shapes.Labelling) -> shapes.Stored:
        """Teach a frame, as a button would. It answers once the label is durable."""
        (taught,), command = spot.label([spot.recent.find(frame)], body.meaning, step=body.command)
        return shapes.Stored(**asdict(taught), command=command)

    @router.get("/frames/{frame}/nearest")
    def nearest(frame: str, count: Annotated[int, Query(ge=1, le=50)] = 8) -> list[Neighbour]:
        """The stored examples that are most like a frame."""
        return learner.nearest(spot.recent.find(frame).embedding, count)

    return router


def _renamed(decision: Decision, follow: Callable[[Reference], str]) -> Prediction:
    """With the names that its classes have now. A merged class has the best score of its parts."""
    prediction = decision.prediction
    names = {name: follow(decision.classes.reference(name)) for name in prediction.scores}
    scores: dict[str, float] = {}
    for name, score in prediction.scores.items():
        scores[names[name]] = max(score, scores.get(names[name], score))
    label, best = (name and names[name] for name in (prediction.label, prediction.best))
    return replace(prediction, label=label, best=best, scores=scores)
