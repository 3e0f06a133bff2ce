"""The routes that say where a label would help, and that start a refit."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.results.reports import Refitted, Suspect


def routes(spot: Spot) -> APIRouter:
    router, learner = APIRouter(prefix="/api"), spot.learner

    @router.get("/review")
    def review() -> list[shapes.Doubt]:
        """The frames most worth a label, the worthiest first, with their look-alikes."""
        return [
            shapes.Doubt(**asdict(group.prediction), frames=[each.id for each in group.subjects], seen=group.sightings)
            for group in spot.recent.review.groups(learner.model)
        ]

    @router.post("/review/label", status_code=201)
    def label_frames(body: shapes.GroupLabelling) -> list[shapes.Stored]:
        """Teach several frames as one step of undo: all of them, or none. It answers once they are durable."""
        taught, command = spot.label([spot.recent.find(frame) for frame in body.frames], body.meaning)
        return [shapes.Stored(**asdict(each), command=command) for each in taught]

    @router.delete("/review/{frame}", status_code=204)
    def dismiss(frame: str) -> None:
        """Take a frame and its look-alikes out of the queue, unlabelled."""
        spot.recent.review.dismiss(frame)

    @router.get("/suspects")
    def suspects(limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[Suspect]:
        """Stored examples whose labels the others contradict, the most doubtful first."""
        return learner.suspects(limit)

    @router.post("/refit")
    def refit() -> Refitted:
        """Look for a better model now. It answers when that is done, which may take minutes."""
        return spot.refit()

    @router.post("/refit/rollback")
    def roll_back() -> Refitted:
        """Go back to the model before the latest refit. Every label stays."""
        return learner.roll_back()

    return router
