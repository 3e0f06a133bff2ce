"""The routes for pictures from other programs, and for the stored examples."""

import asyncio
from concurrent.futures import Executor
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from edge_runtime.daemon.desk import Desk
from edge_runtime.daemon.web import shapes
from edge_runtime.daemon.web.watching import JPEG
from edge_runtime.errors import BadInput
from edge_runtime.store.records import Example, Taught, Undone, class_name

_Id = Annotated[int, Path(ge=1, le=shapes.MAX_ID)]

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PICTURE = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}


def routes(desk: Desk, workers: Executor) -> APIRouter:
    """`workers` decode the pictures. They are few, since each may hold a large one."""
    router, learner = APIRouter(prefix="/api"), desk.learner

    @router.post("/predict", openapi_extra=_PICTURE)
    async def predict(request: Request) -> shapes.Answer:
        """Classify the picture in the body."""
        subject, prediction = await asyncio.wrap_future(workers.submit(desk.predict, await _picture(request)))
        return shapes.Answer(**asdict(prediction), frame=subject.id)

    @router.post("/examples", status_code=201, openapi_extra=_PICTURE)
    async def teach(
        request: Request,
        label: str,
        source: Annotated[str, Query(max_length=255)] = "",
        command: Annotated[int | None, Query(ge=1, le=shapes.MAX_ID)] = None,
    ) -> shapes.Stored:
        """Learn the picture in the body. It answers once the label is durable."""
        label, picture = class_name(label), await _picture(request)
        work = workers.submit(lambda: desk.label(desk.look(picture, source), label, "teach", command))
        taught, command = await asyncio.wrap_future(work)
        return shapes.Stored(**asdict(taught), command=command)

    @router.get("/examples")
    def examples(
        label: str | None = None,
        before: Annotated[int, Query(ge=1, le=shapes.MAX_ID)] = shapes.MAX_ID,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Example]:
        """Newest first. For the next page, give the last id as `before`."""
        return learner.latest_examples(label and class_name(label), before, limit)

    @router.post("/examples/relabel")
    def relabel(body: shapes.Relabelling) -> list[Taught]:
        return learner.relabel(body.label, *body.ids)

    @router.post("/examples/forget")
    def forget_many(body: shapes.Selection) -> shapes.Count:
        """Erase examples for good."""
        return shapes.Count(learner.forget(*body.ids))

    @router.delete("/examples/{id}")
    def forget(id: _Id) -> shapes.Count:
        """Erase an example for good."""
        return shapes.Count(learner.forget(id))

    @router.get("/examples/{id}/picture", **JPEG)
    def example_picture(id: _Id) -> Response:
        return Response(learner.picture(id), media_type="image/jpeg")

    @router.post("/classes/rename")
    def rename_class(body: shapes.Renaming) -> shapes.Count:
        return shapes.Count(learner.rename_class(body.name, body.to))

    @router.post("/classes/merge")
    def merge_classes(body: shapes.Renaming) -> shapes.Count:
        return shapes.Count(learner.merge_classes(body.name, body.to))

    @router.post("/classes/remove")
    def remove_class(body: shapes.Named) -> shapes.Count:
        return shapes.Count(learner.remove_class(body.name))

    @router.post("/undo")
    def undo(presses_only: bool = False) -> Undone:
        """Take back the latest command. With `presses_only`, any but a frame's label gets a 409."""
        return desk.undo(presses_only=presses_only)

    return router


async def _picture(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("Send the picture itself as the body, not a form. With curl that is --data-binary @FILE.")
    return await request.body()
