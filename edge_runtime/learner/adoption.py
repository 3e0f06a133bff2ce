"""Takes over a trained classifier: its last layer becomes the head, and the rest the backbone."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from edge_runtime.backbones import surgery
from edge_runtime.backbones.backbone import Backbone, default_threads
from edge_runtime.backbones.choice import Prepared
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.backbones.embedding import Features
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.head.prior import Prior, with_constant
from edge_runtime.lsq import archive
from edge_runtime.lsq.layout import Array
from edge_runtime.store.records import MAX_LABEL, class_name
from edge_runtime.tables.labels import embedded_labels, read_labels

_PROBES, _CHECKED, _BLOCK = 64, 8, 256


def prepare(
    network: OwnBackbone,
    labels: Path | None,
    data: Sequence[Path] = (),
    trained_on: int | None = None,
    progress: Callable[[Iterable[Features | None]], Iterable[Features | None]] = iter,
    failed: Callable[[Path, str], None] = lambda path, reason: None,
) -> Prepared:
    """Split a trained classifier into a backbone and a prior, to give `Learner.open` as its backbone.

    `data` is a sample of the `trained_on` training pictures. With no `labels`, the network must hold its names.
    """
    model = network.load()
    split = surgery.split(model)
    spec, layer = network.describe(split.front), split.layer
    if layer.shape[1] == 1:  # sigmoid(z) is the softmax of (0, z).
        layer = np.column_stack([np.zeros(len(layer)), layer])
    if labels:
        names = read_labels(labels, layer.shape[1])
    else:
        names = embedded_labels({each.key: each.value for each in model.metadata_props}, layer.shape[1], spec.name)
    # ImageNet's names run on with their synonyms.
    names = [class_name(name[:MAX_LABEL]) for name in names]
    if len(set(names)) < len(names):
        raise BadInput(f"{labels or spec.name} must name each class differently.")
    backbone, original = (Backbone(graph, spec.preprocessing, threads=1) for graph in (split.front, split.whole))
    views = [backbone.view(picture) for picture in probe_pictures()]
    probes = np.array([backbone.features(view) for view in views], dtype=np.float64)
    logits = np.array([original.outputs(view.pixels)[0].ravel() for view in views[:_CHECKED]], dtype=np.float64)
    if not _reproduces(split, probes[:_CHECKED], logits):
        raise BackboneError("This network cannot be adopted: its last layer is not applied to one row of features.")

    def look(path: Path) -> Features | None:
        try:
            return backbone.features(backbone.view(path))
        except BadInput as error:
            failed(path, str(error))
            return None

    if data:
        with ThreadPoolExecutor(default_threads()) as pool:
            chunks = (pool.map(look, data[start : start + _BLOCK]) for start in range(0, len(data), _BLOCK))
            blocks = _in_blocks(progress(features for chunk in chunks for features in chunk))
            prior = Prior.from_data(names, layer, blocks, (trained_on or len(data)) / len(data))
    else:
        prior = Prior.from_probes(names, layer, probes)
    stored = archive.encode(prior.to_arrays())
    return Prepared(replace(spec, adopted=tuple(names), prior=hashlib.sha256(stored).hexdigest()), split.front, stored)


def probe_pictures() -> Iterator[Image.Image]:
    """Blotches of colour at several scales, which stir a network's features roughly as photographs do."""
    rng = np.random.default_rng(0)
    for _ in range(_PROBES):
        layers = (Image.fromarray(rng.integers(0, 256, (side, side, 3), dtype=np.uint8)) for side in (2, 5, 14, 56))
        enlarged = [np.asarray(layer.resize((224, 224), Image.Resampling(rng.choice([0, 3])))) for layer in layers]
        yield Image.fromarray(np.tensordot(rng.dirichlet([1] * 4), np.array(enlarged), 1).astype(np.uint8))


def _reproduces(split: surgery.Split, features: Array, logits: Array) -> bool:
    """Whether the layer that was read gives the network's own logits."""
    if (features.shape[1] + 1, logits.shape[1]) != split.layer.shape:
        return False
    errors = np.abs(with_constant(features) @ split.layer - logits)
    # A quantised layer rounds its logits, and clips those beyond the range that it was calibrated on.
    error, tolerance = (np.median(errors), 0.1) if split.is_quantised else (errors.max(), 0.01)
    return bool(error <= tolerance * np.abs(logits).max())


def _in_blocks(features: Iterable[Features | None]) -> Iterator[Array]:
    block: list[Features] = []
    for row in features:
        if row is not None:
            if len(block) == _BLOCK:
                yield np.array(block, dtype=np.float64)
                block = []
            block.append(row)
    if not block:
        raise BadInput("None of the pictures in --data can be read.")
    yield np.array(block, dtype=np.float64)
