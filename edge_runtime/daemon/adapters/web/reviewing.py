"""The routes that say where a label would help, and that start a refit."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.repeats import Receipt
from edge_runtime.daemon.adapters.web.spots import ChosenSpot
from edge_runtime.daemon.spot.stills import Still, subject_of
from edge_runtime.results.answers import Readiness, Suspect
from edge_runtime.results.status import Refitted


def routes() -> APIRouter:
    """The routes for the review queue, suspect labels and refits."""
    router = APIRouter(prefix="/api")

    @router.get("/review")
    def review(spot: ChosenSpot) -> list[shapes.Doubt]:
        """The frames most worth a label, the worthiest first, with their look-alikes."""
        doubts = []
        for group in spot.recent.review.groups(spot.learner.model):
            spot.recent.held.hold(stills := list(map(Still.of, group.subjects)))
            frames = [each.id for each in stills]
            doubts.append(shapes.Doubt(**asdict(group.prediction), frames=frames, seen=group.sightings))
        return doubts

    @router.post("/review/label", status_code=201)
    def label_frames(spot: ChosenSpot, body: shapes.GroupLabelling, receipt: Receipt) -> list[shapes.Stored]:
        """Teach several frames as one step of undo: all of them, or none. It answers once they are durable."""
        stills = [spot.recent.still(frame) for frame in body.frames]
        taught, command = spot.label_stills(stills, body.meaning, receipt=receipt)
        return [shapes.Stored(**asdict(each), command=command) for each in taught]

    @router.delete("/review/{frame}", status_code=204)
    def dismiss(spot: ChosenSpot, frame: str) -> None:
        """Take a frame and its look-alikes out of the queue, unlabelled."""
        spot.recent.review.dismiss(subject_of(frame))

    @router.put("/review/{frame}", status_code=204)
    def recall(spot: ChosenSpot, frame: str) -> None:
        """Put a group that was skipped back into the queue."""
        spot.recent.review.recall(subject_of(frame))

    @router.get("/suspects")
    def suspects(spot: ChosenSpot, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[Suspect]:
        """Stored examples whose labels the others contradict, the most doubtful first."""
        return spot.learner.suspects(limit)

    @router.post("/suspects/{id}/keep", status_code=204)
    def keep(spot: ChosenSpot, id: shapes.PathId) -> None:
        """Confirm an example's label, so that it is no suspect while it stays in that class."""
        spot.learner.keep_label(id)

    @router.get("/readiness")
    def readiness(spot: ChosenSpot) -> Readiness:
        """How good each class is, as of the latest change. In a large state that takes some seconds."""
        return spot.learner.readiness(patient=True)

    @router.post("/refit")
    def refit(spot: ChosenSpot) -> Refitted:
        """Look for a better model now. It answers when that is done, which may take minutes."""
        return spot.learner.refit()

    @router.post("/refit/rollback")
    def roll_back(spot: ChosenSpot) -> Refitted:
        """Go back to the model before the latest refit. Every label stays."""
        return spot.learner.roll_back()

    return router
