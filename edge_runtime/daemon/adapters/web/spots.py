"""The routes for the spots as a whole, and the parameter by which every other route chooses one."""

from dataclasses import fields
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.station import Station
from edge_runtime.errors import NotFound
from edge_runtime.learner.spots import Spots
from edge_runtime.results.spots import DEFAULT_SPOT, Jobs, SpotInfo
from edge_runtime.results.words import nearest
from edge_runtime.store.steps import steps_made

JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


async def _chosen(request: Request, spot: Annotated[str, Query(max_length=100)] = DEFAULT_SPOT) -> Spot:
    station: Station = request.app.state.station
    return station.find(spot) or await run_in_threadpool(station.spot, spot)


ChosenSpot = Annotated[Spot, Depends(_chosen)]


def routes(station: Station, spots: Spots) -> APIRouter:
    """The routes for listing, adding and removing spots, for cameras, and for the job."""
    router = APIRouter(prefix="/api")

    @router.get("/spots")
    def list_spots() -> list[shapes.Watched]:
        """Each spot at a glance, with what it sees now."""
        ages = {each.name: each.age_of(each.current.showing) for each in station.spots}
        return [shapes.Watched(**_fields(each), age=ages.get(each.name)) for each in spots.all()]

    @router.post("/spots", status_code=201)
    def add_spot(body: shapes.NewSpot) -> SpotInfo:
        """Start to watch another spot. One that was removed comes back with its examples."""
        name = spots.add(body.name, body.camera, body.mode, body.job).name
        if body.region:
            with steps_made():  # This step is the new spot's, and `Undo-Step` names the default spot's.
                station.spot(name).learner.set_region(body.region)
        return next(each for each in spots.all() if each.name == name)

    @router.post("/spots/remove")
    def remove_spot(body: shapes.Named) -> SpotInfo:
        """Stop watching a spot. An undo in the default spot brings it back."""
        return spots.remove(body.name)

    @router.get("/cameras")
    async def cameras() -> dict[str, str | None]:
        """Each camera with its problem, or null while it works."""
        return {name: camera.problem for name, camera in station.cameras.items()}

    @router.get("/cameras/picture", **JPEG)
    def camera_picture(camera: str) -> Response:
        """A preview of a camera's newest frame."""
        if camera not in station.cameras:
            raise NotFound(f"There is no camera '{camera}'.{nearest(camera, station.cameras)}")
        return Response(station.cameras[camera].preview(), media_type="image/jpeg")

    @router.get("/job")
    def job() -> Jobs:
        """The job that is chosen, and those that can be."""
        return spots.job()

    @router.put("/job")
    def set_job(body: shapes.JobChoice) -> Jobs:
        """Switch the job. It is in force when this answers."""
        return spots.set_job(body.job)

    return router


def _fields(info: SpotInfo) -> dict[str, Any]:
    """Unlike `asdict`, it leaves the region a `Region`."""
    return {each.name: getattr(info, each.name) for each in fields(info)}
