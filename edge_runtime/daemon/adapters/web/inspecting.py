"""The routes of the close look: heat maps, strictness, detail and marks."""

from dataclasses import asdict

from fastapi import APIRouter, Response

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.spots import JPEG, ChosenSpot
from edge_runtime.errors import NotFound
from edge_runtime.head.close.examples import Point
from edge_runtime.results.answers import Strictness


def routes() -> APIRouter:
    """The routes that show where a picture is odd, and that set how closely it is looked at."""
    router = APIRouter(prefix="/api")

    @router.get("/frames/{frame}")
    def judge_frame(spot: ChosenSpot, frame: str) -> shapes.Explained:
        """A recent frame as today's model judges it."""
        still, model = spot.recent.still(frame), spot.learner.model
        spot.recent.held.hold([still])
        if not (look := model.look_of(still.embedding)):
            raise NotFound("That frame is from before the region or the backbone changed. Ask about a newer one.")
        region = still.embedding.region and model.region
        prediction = model.predict(look.features, look.patches, region)
        normal = None
        if model.judge and prediction.best and look.patches is not None:
            normal = model.judge.host_of(prediction.best) or prediction.best
        return shapes.Explained(**asdict(prediction), frame=still.id, normal=normal, region=region)

    @router.get("/frames/{frame}/heat", **JPEG)
    def heat(spot: ChosenSpot, frame: str) -> Response:
        """A recent frame's preview under today's heat map and boxes. It is drawn only when asked for."""
        return Response(spot.learner.draw_heat(spot.recent.still(frame).embedding), media_type="image/jpeg")

    @router.get("/strictness")
    def strictness(spot: ChosenSpot) -> Strictness:
        """The share of normal pictures that may be called unknown, with rejects against escapes."""
        return spot.learner.strictness()

    @router.put("/strictness")
    def set_strictness(spot: ChosenSpot, body: shapes.Percentage) -> Strictness:
        """Let this percentage of normal pictures be called unknown."""
        spot.learner.set_strictness(body.percent)
        return spot.learner.strictness()

    @router.delete("/strictness")
    def reset_strictness(spot: ChosenSpot) -> Strictness:
        """Go back to the default strictness."""
        spot.learner.set_strictness(None)
        return spot.learner.strictness()

    @router.get("/detail")
    def detail(spot: ChosenSpot) -> shapes.CloseLook:
        """The size at which the close look sees pictures."""
        encoder = spot.learner.model.encoder
        return shapes.CloseLook(encoder.detail, encoder.spec.preprocessing.size if encoder.grid_shape else None)

    @router.put("/detail")
    def set_detail(spot: ChosenSpot, body: shapes.DetailChoice) -> shapes.Refocused:
        """Look closely at another size, past pictures included. It answers when that is done."""
        too_small = spot.learner.set_detail(body.size)
        return shapes.Refocused(**asdict(detail(spot)), too_small=too_small)

    @router.get("/marks")
    def marks(spot: ChosenSpot) -> dict[int, Point]:
        """The marked place of each example that has one, by its id."""
        return spot.learner.marks()

    @router.put("/examples/{id}/mark", status_code=204)
    def mark(spot: ChosenSpot, id: shapes.PathId, body: shapes.Marking) -> None:
        """Say which place an example's label is about: where a defect is, or what is harmless on a good part."""
        spot.learner.mark(id, body.mark)

    @router.delete("/examples/{id}/mark", status_code=204)
    def unmark(spot: ChosenSpot, id: shapes.PathId) -> None:
        """Take an example's mark off."""
        spot.learner.mark(id, None)

    return router
