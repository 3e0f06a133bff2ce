"""The routes for pictures from other programs, and for the stored examples."""

import asyncio
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.spots import JPEG, ChosenSpot
from edge_runtime.daemon.spot.stills import Still
from edge_runtime.errors import BadInput
from edge_runtime.inputs.pictures import decode, small_jpeg
from edge_runtime.limits import MAX_EXAMPLES
from edge_runtime.results.examples import ClassInfo, Example, Forgotten, Step, Taught
from edge_runtime.store.records import class_name

_Step = Annotated[int | None, Query(ge=1, le=shapes.MAX_ID)]

_SMALL, _SMALL_BYTES = (200, 200), 40_000

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PICTURE = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}


def routes(workers: Executor) -> APIRouter:
    """The routes for classifying and teaching pictures, and for the stored examples.

    `workers` decode the pictures. They are few, since each may hold a large one.
    """
    router = APIRouter(prefix="/api")

    @router.post("/predict", openapi_extra=_PICTURE)
    async def predict(spot: ChosenSpot, request: Request, afterwards: BackgroundTasks) -> shapes.Answer:
        """Classify the picture in the body."""
        subject, prediction = await asyncio.wrap_future(workers.submit(spot.predict, await _picture(request)))
        afterwards.add_task(lambda: workers.submit(spot.keep, subject).result())
        return shapes.Answer(**asdict(prediction), frame=Still.of(subject).id)

    @router.post("/examples", status_code=201, openapi_extra=_PICTURE)
    async def teach(
        spot: ChosenSpot,
        request: Request,
        label: str,
        source: Annotated[str, Query(max_length=255)] = "",
        command: _Step = None,
        move: bool = True,
    ) -> shapes.Stored:
        """Learn the picture in the body. It answers once the label is durable.

        Without `move`, a picture that is an example already keeps its label, which the answer has.
        """
        label, picture = class_name(label), await _picture(request)

        def learn() -> shapes.Stored:
            subject = spot.embed(picture, source)
            if not move and (known := spot.learner.example_of(subject.embedding)):
                return shapes.Stored(**asdict(known), command=command)
            (taught,), step = spot.label([subject], label, "teach", command)
            return shapes.Stored(**asdict(taught), command=step)

        return await asyncio.wrap_future(workers.submit(copy_context().run, learn))  # The context collects its step.

    @router.get("/examples")
    def examples(
        spot: ChosenSpot,
        label: str | None = None,
        before: Annotated[int, Query(ge=1, le=shapes.MAX_ID)] = shapes.MAX_ID,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Example]:
        """Newest first. For the next page, give the last id as `before`."""
        return spot.learner.latest_examples(label and class_name(label), before, limit)

    @router.get("/examples/ids")
    def example_ids(spot: ChosenSpot, label: str) -> list[int]:
        """The ids of all of a class's examples, newest first."""
        return [each.id for each in spot.learner.latest_examples(class_name(label), shapes.MAX_ID, MAX_EXAMPLES)]

    @router.post("/examples/relabel")
    def relabel(spot: ChosenSpot, body: shapes.Relabelling) -> list[Taught]:
        """Move examples to another class, as one step of undo."""
        return spot.learner.relabel(body.label, *body.ids)

    @router.post("/examples/forget")
    def forget_many(spot: ChosenSpot, body: shapes.Erasing) -> Forgotten:
        """Erase examples for good."""
        return spot.learner.forget(*body.ids, only_in=body.only_in)

    @router.delete("/examples/{id}")
    def forget(spot: ChosenSpot, id: shapes.PathId) -> Forgotten:
        """Erase an example for good."""
        return spot.learner.forget(id)

    @router.get("/examples/{id}/picture", **JPEG)
    def example_picture(spot: ChosenSpot, id: shapes.PathId, small: bool = False) -> Response:
        """As it is stored, or `small` for a list."""
        picture = spot.learner.picture(id)
        if small and len(picture) > _SMALL_BYTES:
            picture = small_jpeg(decode(picture, _SMALL))
        return Response(picture, media_type="image/jpeg")

    @router.get("/classes")
    def classes(spot: ChosenSpot) -> list[ClassInfo]:
        """List the classes, with their numbers, examples and former names."""
        return spot.learner.classes()

    @router.post("/classes", status_code=204)
    def add_class(spot: ChosenSpot, body: shapes.Named) -> None:
        """List a class before its first example. One that is listed already stays as it is."""
        spot.learner.add_class(body.name)

    @router.post("/classes/rename")
    def rename_class(spot: ChosenSpot, body: shapes.Renaming) -> shapes.Count:
        """Give a class a name that no other has now."""
        return shapes.Count(spot.learner.rename_class(body.name, body.to))

    @router.post("/classes/merge")
    def merge_classes(spot: ChosenSpot, body: shapes.Renaming) -> shapes.Count:
        """Move every example of a class into another that exists."""
        return shapes.Count(spot.learner.merge_classes(body.name, body.to))

    @router.post("/classes/remove")
    def remove_class(spot: ChosenSpot, body: shapes.Named) -> shapes.Count:
        """Remove a class. Its examples stay on the disk, so that an undo brings it back."""
        return shapes.Count(spot.learner.remove_class(body.name))

    @router.get("/steps")
    def steps(spot: ChosenSpot, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[Step]:
        """The latest changes, newest first, with those that are undone and can be redone."""
        return spot.learner.steps(limit)

    @router.post("/undo")
    def undo(spot: ChosenSpot, step: _Step = None, presses_only: bool = False) -> Step:
        """Take back the latest change. It is a 409 if that is not `step`, or with `presses_only` no frame's label."""
        return spot.learner.undo(step, presses_only=presses_only)

    @router.post("/redo")
    def redo(spot: ChosenSpot, step: _Step = None, presses_only: bool = False) -> Step:
        """Make the change again that the latest undo took back. The conditions are those of an undo."""
        return spot.learner.redo(step, presses_only=presses_only)

    @router.post("/steps/{id}/undo")
    def undo_only(spot: ChosenSpot, id: shapes.PathId) -> Step:
        """Take back one step and leave the later ones in force. It is a 409 if they changed the same things."""
        return spot.learner.undo_only(id)

    @router.post("/steps/{id}/redo")
    def redo_only(spot: ChosenSpot, id: shapes.PathId) -> Step:
        """Make one undone step again. It is a 409 if it builds on another that is undone."""
        return spot.learner.redo_only(id)

    return router


async def _picture(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("Send the picture itself as the body, not a form. With curl that is --data-binary @FILE.")
    return await request.body()
