"""Checks that CUDA and TensorRT give the CPU's features and patches, for each built-in backbone.

    python -m tools.check_providers [FOLDER] [--backbone NAME]... [--provider NAME]...

It compares on drawn washers and on up to 100 pictures of FOLDER, at the backbone's own size and in tiles at a higher
detail. Both sides run the float graph. Where a CPU would run int8, one more line shows how far that is from float.
TensorRT's engine is built, loaded from its cache, and built again after damage. The exit status is 1 if anything
differs or a provider does not start.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edge_runtime.backbones import catalogue
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.demo import belt
from edge_runtime.errors import BackboneError
from edge_runtime.inputs.folders import find_pictures
from edge_runtime.inputs.pictures import decode

# Room for rounding, such as TF32's, but not for a wrong operator. Each patch must pass.
LEAST_OF_FEATURES, LEAST_OF_PATCHES = 0.999, 0.99


def looks(backbone, pictures):
    """A look at each picture and a tiled one at the first, and the median milliseconds of a look."""
    size = tuple(2 * side for side in backbone.preprocessing.size)
    found, times = [], []
    for picture in pictures:
        pixels, start = backbone.view(picture).pixels, time.perf_counter()
        found.append(backbone.look(pixels))
        times.append(1000 * (time.perf_counter() - start))
    detailed = backbone.preprocessing.resize(decode(pictures[0], size), size=size)
    return [*found, backbone.look(backbone.view(pictures[0]).pixels, detailed)], statistics.median(times)


def least_cosine(these, those):
    """Over all pairs of vectors along the last axis. NaN, which passes no limit, if a vector is zero."""
    ours, theirs = (
        np.concatenate([np.reshape(each, (-1, each.shape[-1])) for each in arrays]) for arrays in (these, those)
    )
    ours, theirs = ours.astype(float), theirs.astype(float)
    return np.min((ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1))


def compared(expected, found):
    """Whether two lists of looks agree, and the figures as text."""
    features = least_cosine([each.features for each in expected], [each.features for each in found])
    patches = least_cosine([each.patches for each in expected], [each.patches for each in found])
    agrees = features >= LEAST_OF_FEATURES and patches >= LEAST_OF_PATCHES
    return agrees, f"least cosine {features:.6f} of features, {patches:.6f} of patches"


def starts(graph, preprocessing, provider):
    """Each way in which the provider can start, with the backbone that it gives."""
    with tempfile.TemporaryDirectory() as engines:
        for start in ("built", "cached", "damaged") if provider == "tensorrt" else ("loaded",):
            for path in Path(engines).glob("*.engine") if start == "damaged" else ():
                path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
            began = time.perf_counter()
            backbone = Backbone(graph, preprocessing, provider=provider, engines=Path(engines))
            yield f"{start} in {time.perf_counter() - began:.1f} s", backbone


def check(name, providers, pictures):
    """Print one line for each start of each provider, and return whether all agree with the CPU."""
    folder, preprocessing = catalogue.models_folder(), catalogue.manifest(name).preprocessing
    graph, verdicts = catalogue.graph(name, folder, int8=False), []
    expected, cpu_time = looks(Backbone(graph, preprocessing), pictures)
    if (int8 := catalogue.graph_for(name, folder, "cpu")) != graph:
        found, _ = looks(Backbone(int8, preprocessing), pictures)
        print(f"note   {name} in int8 on cpu: {compared(expected, found)[1]}")
    for provider in providers:
        try:
            for start, backbone in starts(graph, preprocessing, provider):
                found, taken = looks(backbone, pictures)
                agrees, figures = compared(expected, found)
                verdicts.append(agrees)
                print(
                    f"{'ok' if agrees else 'FAILED':7}{name} on {backbone.provider}, {start}: {figures}; "
                    f"{taken:.1f} ms a look, CPU {cpu_time:.1f} ms"
                )
        except BackboneError as error:
            print(f"FAILED {name} on {provider}: {error}")
            verdicts.append(False)
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--backbone", action="append", choices=catalogue.names())
    parser.add_argument("--provider", action="append", choices=["cuda", "tensorrt", "cpu"])
    arguments = parser.parse_args()
    pictures = [belt.picture(index) for index in range(6)]
    pictures += find_pictures([arguments.folder])[:100] if arguments.folder else []
    providers = arguments.provider or ["cuda", "tensorrt"]
    verdicts = [check(name, providers, pictures) for name in arguments.backbone or catalogue.names()]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
