"""Writes the close look's heat maps as ONNX operators, for `export`."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from edge_runtime.backbones.networks.graph import Graph
from edge_runtime.backbones.patches import COLOUR_STEP, FAINTEST_COLOUR, MONOCHROME, PatchMaker
from edge_runtime.errors import BadInput
from edge_runtime.head.close.check import ClassCheck
from edge_runtime.head.close.left_out import LEAST
from edge_runtime.learner.snapshot import Snapshot

MOST_MAPS = 16


class HeatMaps:
    """The checks of a model's largest classes, but not of those that are defects of another."""

    def __init__(self, model: Snapshot) -> None:
        judge, maker, counts = model.judge, model.encoder.backbone.patch_maker, model.readout.counts
        if not (judge and maker):
            raise BadInput(f"'{model.encoder.spec.name}' takes no close look, so there is no map to export.")
        if model.encoder.detail:
            raise BadInput("A map in tiles cannot be exported. Run `edge-runtime detail --off` first, then `undo`.")
        self._maker, self._checks = maker, dict[str, tuple[ClassCheck, float]]()
        for name in sorted(counts, key=lambda name: -counts[name]):
            if len(self._checks) < MOST_MAPS and not judge.host_of(name) and (each := judge.check(name)) and each.model:
                self._checks[name] = each, each.tail.scale(judge.close_share(name)).one
        if not self._checks:
            raise BadInput(f"A map needs a class with {LEAST} examples or more. Teach some more.")
        self.classes = sorted(self._checks)
        self.shape = [len(self.classes), maker.rows, maker.columns]

    def write(self, graph: Graph, pictures: str, feature_maps: Sequence[str]) -> str:
        """Add the steps from a backbone's feature maps to N × classes × rows × columns, where 1 is the threshold."""
        patches, maps = _patches(graph, self._maker, pictures, feature_maps), []
        for name in self.classes:
            check, threshold = self._checks[name]
            assert check.model
            whitened = graph.op("MatMul", graph.op("Sub", patches, check.model.means), check.model.whitener.T)
            distances = graph.op("MatMul", graph.op("Mul", whitened, whitened), np.ones((check.shape[2], 1)))
            heat = graph.op("Mul", distances, check.weights[:, None] / threshold)
            maps.append(graph.reshape(heat, 0, 1, *self.shape[1:]))
        return graph.op("Concat", *maps, axis=1)


def _patches(graph: Graph, maker: PatchMaker, pictures: str, feature_maps: Sequence[str]) -> str:
    """The steps of `PatchMaker.grid` and `rounded`: N × positions × channels."""
    grids = []
    for stage, output in zip(maker.stages, feature_maps, strict=True):
        layout, cells = stage.layout, graph.op("Cast", output, to=TensorProto.FLOAT)
        if layout.channels_first:
            cells = graph.op("Transpose", graph.reshape(cells, 0, layout.depth, -1), perm=[0, 2, 1])
        else:
            cells = graph.reshape(cells, 0, -1, layout.depth)
            cells = graph.op("Gather", cells, (layout.leading or 0) + np.arange(layout.rows * layout.columns), axis=1)
        mixed = graph.op("MatMul", graph.op("LpNormalization", cells), np.pad(stage.mixing, [(0, 0), (0, 1)]))
        grids.append(graph.op("MatMul", np.kron(stage.down, stage.across), mixed))
    whole = graph.op("Clip", graph.op("Round", graph.op("Sum", *grids)), np.array(-127.0), np.array(127.0))
    differences = 255 * np.array([[1.0, -1, 0], [0, -1, 1]]).reshape(2, 3, 1, 1)
    colour = graph.op("Abs", graph.op("Conv", pictures, differences, strides=[COLOUR_STEP] * 2))
    most = graph.op("GlobalMaxPool", graph.reshape(colour, 0, 1, -1))
    is_grey = graph.op("Cast", graph.op("Less", most, np.array(FAINTEST_COLOUR - 0.5)), to=TensorProto.FLOAT)
    return graph.op("Add", whole, graph.op("Mul", is_grey, MONOCHROME * np.eye(maker.channels + 1)[-1]))
