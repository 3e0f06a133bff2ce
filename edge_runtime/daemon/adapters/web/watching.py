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
from fastapi.concurrency import run_in_threadpool

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.repeats import Receipt
from edge_runtime.daemon.adapters.web.spots import JPEG, ChosenSpot
from edge_runtime.daemon.spot.recent import Changes, Decision
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.spot.stills import Still
from edge_runtime.head import Prediction
from edge_runtime.head.readout import shares_of
from edge_runtime.region import Region
from edge_runtime.results.answers import Neighbour
from edge_runtime.store.classes import Reference

_LONGEST_WAIT = 3


async def _change(changes: Changes, revision: int | None, seconds: float) -> None:
    """Wait until there is something newer. A viewer asks for each picture, so one that stalls costs nothing."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # The server has stopped.
            loop.call_soon_threadsafe(changed.set)

    with changes.subscribed(wake), suppress(asyncio.TimeoutError):
        if revision == changes.revision and not changes.closed:
            await asyncio.wait_for(changed.wait(), seconds)


def routes() -> APIRouter:
    """The routes for the live view, the recent decisions and their labels."""
    router = APIRouter(prefix="/api")

    @router.get("/live")
    async def live(
        spot: ChosenSpot,
        after: int | None = None,
        wait: Annotated[float, Query(ge=0, le=_LONGEST_WAIT)] = _LONGEST_WAIT,
        heat: bool = False,
        fresh: bool = False,
    ) -> shapes.Live:
        """The decision and its picture. With `after`, the last `revision`, it waits up to `wait` s for a change.

        With `heat`, a picture in which something stands out has its heat map. With `fresh`, the modes that rest on a
        still scene look at the newest frame for this answer.
        """
        await _change(spot.recent.changes, after, wait)
        return await run_in_threadpool(_live, spot, heat, fresh) if heat or fresh else _live(spot, False, False)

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
        follow, listed = cache(model.follow), spot.recent.decisions()
        spot.recent.held.hold(stills := [Still.of(each.subject) for each in listed])
        return [
            shapes.Recent(
                **asdict(_renamed(decision, follow)),
                frame=still.id,
                age=now - decision.at,
                taught=spot.learner.label_of(still.example or 0),
            )
            for decision, still in zip(listed, stills, strict=True)
        ]

    @router.get("/frames/{frame}/picture", **JPEG)
    async def frame_picture(spot: ChosenSpot, frame: str) -> Response:
        """A small JPEG of a recent frame."""
        return Response(spot.recent.still(frame).embedding.original.preview, media_type="image/jpeg")

    @router.post("/frames/{frame}/label", status_code=201)
    def label_frame(spot: ChosenSpot, frame: str, body: shapes.Labelling, receipt: Receipt) -> shapes.Stored:
        """Teach a frame, as a button would. It answers once the label is durable."""
        (taught,), command = spot.label_stills(
            [spot.recent.still(frame)], body.meaning, step=body.command, receipt=receipt, mark=body.mark
        )
        return shapes.Stored(**asdict(taught), command=command)

    @router.get("/frames/{frame}/nearest")
    def nearest(spot: ChosenSpot, frame: str, count: Annotated[int, Query(ge=1, le=50)] = 8) -> list[Neighbour]:
        """The stored examples that are most like a frame."""
        return spot.learner.nearest(spot.recent.still(frame).embedding, count)

    return router


def _live(spot: Spot, heat: bool, fresh: bool) -> shapes.Live:
    revision, showing, model = spot.recent.changes.revision, spot.current.showing, spot.learner.model
    subject, prediction = showing.subject, showing.prediction
    if fresh and subject and spot.settings.mode in ("frames", "state"):
        subject, prediction = spot.look_now()
    decision, picture, shares, is_crop = None, None, {}, False
    # A part from before a new region or backbone is not judged again, so its answer is withdrawn.
    if subject and prediction and model.space.gave(subject.embedding):
        spot.recent.held.hold_briefly(still := Still.of(subject))
        decision = shapes.Answer(**asdict(prediction), frame=still.id)
        embedding = still.embedding
        jpeg = spot.learner.draw_heat(embedding) if heat and prediction.where else embedding.original.preview
        picture, is_crop = base64.b64encode(jpeg).decode(), embedding.region is None
        shares = shares_of(prediction, model.classifier.sharpness)
    return shapes.Live(
        revision=revision,
        camera=spot.camera is not None,
        idle=spot.current.is_idle,
        problem=spot.current.problem,
        mode=spot.settings.mode,
        decision=decision,
        picture=picture,
        is_crop=is_crop,
        age=spot.age_of(showing) if decision else None,
        is_past=time.monotonic() > showing.until,
        visitors=spot.current.visitors if spot.settings.mode == "visits" else 0,
        shares=shares,
        classes=spot.classes(),
        region=model.region,
        drift=spot.drift.drift,
    )


def _renamed(decision: Decision, follow: Callable[[Reference], str]) -> Prediction:
    """With the names that its classes have now. A merged class has the best score of its parts."""
    prediction = decision.prediction
    names = {name: follow(decision.classes.reference(name)) for name in prediction.scores}
    scores: dict[str, float] = {}
    for name, score in prediction.scores.items():
        scores[names[name]] = max(score, scores.get(names[name], score))
    label, best = (name and names[name] for name in (prediction.label, prediction.best))
    return replace(prediction, label=label, best=best, scores=scores)
