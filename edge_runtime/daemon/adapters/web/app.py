"""Puts the routes together, behind the guard."""

from concurrent.futures import Executor
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from edge_runtime.daemon.adapters.web import inspecting, keeping_up, reviewing, shapes, teaching, watching
from edge_runtime.daemon.adapters.web.guard import PAGE, SIGN_IN, Guard, refusal
from edge_runtime.daemon.adapters.web.keys import Keys
from edge_runtime.daemon.adapters.web.repeats import Repeats, StoredAlready
from edge_runtime.daemon.adapters.web.spots import ChosenSpot
from edge_runtime.daemon.adapters.web.spots import routes as spot_routes
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.station import Station
from edge_runtime.errors import BadInput, EdgeRuntimeError, NotFound, SpotNotOpen, StateBusy, StorageError, WrongStep
from edge_runtime.learner.spots import Spots
from edge_runtime.results.status import Status

_STATUSES = {
    BadInput: 400,
    NotFound: 404,
    WrongStep: 409,
    StateBusy: 409,
    SpotNotOpen: 409,
    StorageError: 507,
    EdgeRuntimeError: 500,
}

_SESSION_SECONDS = 365 * 24 * 3600


def build(station: Station, spots: Spots, metrics: Metrics, keys: Keys, workers: Executor) -> ASGIApp:
    """Build the ASGI application: the API and the page, behind the guard."""
    # FastAPI's own documentation pages load scripts from another site.
    app = FastAPI(
        title="edge-runtime",
        version=version("edge-runtime"),
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": shapes.Problem}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for error, status in _STATUSES.items():
        app.add_exception_handler(error, partial(_explain, status))
    app.add_exception_handler(RequestValidationError, _explain_invalid)
    app.add_exception_handler(StoredAlready, _confirm)
    app.state.station = station
    app.include_router(_public_routes(keys))
    described = [Security(HTTPBearer(auto_error=False))]  # The guard enforces it.
    for router in (
        _own_routes(station, metrics, keys),
        spot_routes(station, spots),
        watching.routes(),
        teaching.routes(workers),
        reviewing.routes(),
        inspecting.routes(),
        keeping_up.routes(),
    ):
        app.include_router(router, dependencies=described)
    app.mount("/page", StaticFiles(directory=PAGE))
    return Guard(Repeats(app), keys)


def _public_routes(keys: Keys) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> dict[str, bool]:
        """Answer if the server is running. It needs no token."""
        return {"ok": True}

    @router.get("/signin", response_class=HTMLResponse)
    async def sign_in_page() -> str:
        """The page that signs a browser in."""
        return SIGN_IN

    @router.post("/signin", status_code=204)
    async def sign_in(body: shapes.SignIn, request: Request) -> Response:
        """Trade the token, or the code of a link, for a session cookie."""
        if not (session := keys.open_session(body.key.strip())):
            return refusal(401, "That link was used or is too old, or the token is wrong. Run `edge-runtime link`.")
        response = Response(status_code=204)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(keys.cookie, session, _SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)
        return response

    return router


def _own_routes(station: Station, metrics: Metrics, keys: Keys) -> APIRouter:
    router = APIRouter()

    @router.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        """The main page."""
        return FileResponse(PAGE / "index.html")

    @router.get("/api/status")
    def status(spot: ChosenSpot, readiness: bool = True) -> Status:
        """A spot's classes, settings, readiness and health. It is quicker without the readiness."""
        return spot.status(with_readiness=readiness)

    @router.get("/metrics", response_class=PlainTextResponse)
    def exposition() -> Response:
        """Every spot's metrics, in Prometheus's text format."""
        working = {each.name: (each.learner.model.readout.counts, each.health()) for each in station.spots}
        text = metrics.exposition(dict.fromkeys(station.problems) | working)
        return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")

    @router.post("/api/signout", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        """End this browser's session for good, and delete its cookie."""
        keys.end_session(request.cookies.get(keys.cookie, ""))
        response.delete_cookie(keys.cookie)

    return router


async def _explain(status: int, _request: Request, error: Exception) -> Response:
    return refusal(status, str(error))


async def _confirm(_request: Request, _error: Exception) -> Response:
    return Response(status_code=208)


async def _explain_invalid(_request: Request, error: Any) -> Response:
    """Without the input, which FastAPI would repeat, and which may be the token."""
    return refusal(422, " ".join(map(_sentence, error.errors()[:5])))


def _sentence(fault: dict[str, Any]) -> str:
    if isinstance(cause := fault.get("ctx", {}).get("error"), BadInput):
        return str(cause)
    place, *path = fault["loc"]
    if fault["type"] == "json_invalid":
        return "The body is not JSON. /openapi.json describes it."
    name = f"'{path[0]}'" if path else f"The {place}"
    if fault["type"] == "missing":
        return f"{name} is missing. /openapi.json describes the request."
    return f"{name} cannot be used. {fault['msg']}."
