"""The routes that show what the daemon sees, and label it."""

import asyncio
import base64
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from typing import Annotated

from fastapi import APIRouter, Query, Response

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.spots import JPEG, ChosenSpot
from edge_runtime.daemon.spot.recent import Changes, Decision
from edge_runtime.head import Prediction
from edge_runtime.head.readout import shares_of
from edge_runtime.region import Region
from edge_runtime.results.answers import Neighbour
from edge_runtime.store.classes import Reference

_LONGEST_WAIT = 3


async def _change(changes: Changes, revision: int | None) -> None:
    """Wait until there is something newer. A viewer asks for each picture, so one that stalls costs nothing."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # The server has stopped.
            loop.call_soon_threadsafe(changed.set)

    with changes.subscribed(wake), suppress(asyncio.TimeoutError):
        if revision == changes.revision and not changes.closed:
            await asyncio.wait_for(changed.wait(), _LONGEST_WAIT)


def routes() -> APIRouter:
    """The routes for the live view, the recent decisions and their labels."""
    router = APIRouter(prefix="/api")

    @router.get("/live")
    async def live(spot: ChosenSpot, after: int | None = None) -> shapes.Live:
        """The decision and its picture. With `after`, the last `revision`, it waits up to 3 s for a change."""
        await _change(spot.recent.changes, after)
        revision, showing, model = spot.recent.changes.revision, spot.current.showing, spot.learner.model
        decision, picture, shares = None, None, {}
        if (subject := showing.subject) and (prediction := showing.prediction):
            decision = shapes.Answer(**asdict(prediction), frame=subject.id)
            picture = base64.b64encode(subject.embedding.original.preview).decode()
            shares = shares_of(prediction, model.classifier.sharpness)
        return shapes.Live(
            revision=revision,
            camera=spot.camera is not None,
            idle=spot.current.is_idle,
            problem=spot.current.problem,
            mode=spot.settings.mode,
            decision=decision,
            picture=picture,
            shares=shares,
            classes=spot.classes(),
            region=model.region,
            drift=spot.drift.drift,
        )

    @router.get("/camera", **JPEG)
    def camera(spot: ChosenSpot) -> Response:
        """The camera's newest frame, whole."""
        return Response(spot.preview(), media_type="image/jpeg")

    @router.put("/region")
    def set_region(spot: ChosenSpot, region: Region) -> shapes.Reframed:
        """Set the region of interest, and look again at the camera's examples."""
        return shapes.Reframed(spot.learner.set_region(region), spot.learner.model.sitting_out)

    @router.get("/decisions")
    def decisions(spot: ChosenSpot) -> list[shapes.Recent]:
        """The latest 100 changes of decision, parts, visits and answers of `predict`, newest first."""
        now, model = time.monotonic(), spot.learner.model
        follow = cache(model.follow)
        return [
            shapes.Recent(
                **asdict(_renamed(each, follow)),
                frame=each.subject.id,
                age=now - each.at,
                taught=spot.learner.label_of(each.subject.example or 0),
            )
            for each in spot.recent.decisions()
        ]

    @router.get("/frames/{frame}/picture", **JPEG)
    async def frame_picture(spot: ChosenSpot, frame: str) -> Response:
        """A small JPEG of a recent frame."""
        return Response(spot.recent.find(frame).embedding.original.preview, media_type="image/jpeg")

    @router.post("/frames/{frame}/label", status_code=201)
    def label_frame(spot: ChosenSpot, frame: str, body: shapes.Labelling) -> shapes.Stored:
        """Teach a frame, as a button would. It answers once the label is durable."""
        (taught,), command = spot.label([spot.recent.find(frame)], body.meaning, step=body.command)
        return shapes.Stored(**asdict(taught), command=command)

    @router.get("/frames/{frame}/nearest")
    def nearest(spot: ChosenSpot, frame: str, count: Annotated[int, Query(ge=1, le=50)] = 8) -> list[Neighbour]:
        """The stored examples that are most like a frame."""
        return spot.learner.nearest(spot.recent.find(frame).embedding, count)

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
