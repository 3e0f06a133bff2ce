"""The features of a folder of classes, computed once by the product's own path and then cached."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import platformdirs

from edge_runtime.backbones import catalogue
from edge_runtime.backbones.backbone import Backbone, default_threads
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.inputs.folders import find_pictures

CACHE = platformdirs.user_cache_path("edge-runtime") / "features"


def labelled(folder):
    paths = find_pictures([folder])
    return paths, np.array([path.relative_to(folder).parts[0] for path in paths])


def load_backbone(name, threads=1, exact=False):
    """As a CPU runs it, or with `exact` in float."""
    graph = catalogue.graph(name, catalogue.models_folder(), int8=catalogue.manifest(name).int8 and not exact)
    return Backbone(graph, catalogue.manifest(name).preprocessing, threads)


def features_of(paths, name, alter=None, stages=False, exact=False):
    """`alter` is a named function that changes each decoded picture first."""
    spec = BackboneSpec.named(name)
    identity = [spec.fingerprint, spec.stages, alter and alter.__name__, *(path.resolve() for path in paths)]
    identity += ["float"] * exact
    file = CACHE / f"{name}-{hashlib.sha256(str(identity).encode()).hexdigest()[:16]}.npy"
    if not file.exists():
        backbone = load_backbone(name, exact=exact)

        def look(path):
            view = backbone.view(path)
            return backbone.features(backbone.view(alter(view.image)) if alter else view)

        with ThreadPoolExecutor(default_threads()) as pool:
            features = np.array(list(pool.map(look, paths)))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(file, features)
    return np.load(file)[:, : None if stages else spec.dimensions]
