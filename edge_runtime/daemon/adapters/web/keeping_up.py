"""The small routes by which a page keeps what it shows true: what has changed, and how things stand now."""

from contextlib import suppress

from fastapi import APIRouter

from edge_runtime.daemon.adapters.web import shapes
from edge_runtime.daemon.adapters.web.spots import ChosenSpot
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.errors import NotFound


def routes() -> APIRouter:
    """The routes for a spot's heartbeat, its class rows, and the standing of frames and examples."""
    router = APIRouter(prefix="/api")

    @router.get("/heartbeat")
    async def heartbeat(spot: ChosenSpot) -> shapes.Heartbeat:
        """What tells a viewer to ask again for the rest. It waits for no lock."""
        newest = next((each.subject.id for each in spot.recent.decisions()), None)
        return shapes.Heartbeat(spot.edits, newest, spot.learner.refitter.progress, spot.learner.refitter.latest)

    @router.get("/rows")
    def rows(spot: ChosenSpot) -> list[shapes.ClassRow]:
        """The classes that can be taught, in an order that lasts: by their buttons, and then by their numbers."""
        model, stored = spot.learner.model, spot.learner.own_counts()
        classes = {each.name: each for each in sorted(spot.learner.classes(), key=lambda each: each.number)}
        buttons = [name for _, name in sorted(Routing(spot.settings, model).button_classes.items())]
        return [
            shapes.ClassRow(
                name=name,
                examples=classes[name].examples if name in classes else 0,
                stored=stored.get(name, 0),
                counting=model.readout.counts.get(name, 0),
                is_editable=name not in model.encoder.spec.adopted and (name in stored or name in model.classes.added),
            )
            for name in dict.fromkeys([*buttons, *classes])
        ]

    @router.post("/standing")
    def standing(spot: ChosenSpot, body: shapes.OnShow) -> shapes.Standing:
        """The labels that frames and examples have now. It changes nothing, but holds the frames for longer."""
        stills = {}
        for frame in body.frames:
            with suppress(NotFound):
                stills[frame] = spot.recent.still(frame)
        spot.recent.held.hold(stills.values())
        label_of = spot.learner.label_of
        return shapes.Standing(
            frames={frame: label_of(id_) if (id_ := still.example) else None for frame, still in stills.items()},
            examples={id_: label_of(id_) for id_ in body.examples},
        )

    return router
