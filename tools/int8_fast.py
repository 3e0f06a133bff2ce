"""Tries `fast` in calibrated int8, with more and more of its sensitive layers left in float.

python -m tools.int8_fast FOLDER
"""

import logging
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.runtime import onnxruntime
from tools.bench.accuracy import EVERYTHING, evaluate
from tools.bench.timing import race
from tools.features import labelled, load_backbone


def quantised(exact, model, layers, views):
    """Per channel for the weights, and from the range that real pictures give for the activations."""
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    tensors = ({"pictures": exact.preprocessing.tensor(view.pixels)} for view in views)
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, source := Path(scratch, "float.onnx"))
        options = {"per_channel": True, "activation_type": QuantType.QUInt8, "nodes_to_quantize": layers}
        reader = SimpleNamespace(get_next=lambda: next(tensors, None))
        quantize_static(source, target := Path(scratch, "int8.onnx"), reader, QuantFormat.QDQ, **options)
        return Backbone(target.read_bytes(), exact.preprocessing, threads=1)


def main():
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    (paths, labels), exact = labelled(Path(sys.argv[1])), load_backbone("fast")
    model, sample = onnx.load(exact.graph), [exact.view(path) for path in paths[:: len(paths) // 64]]
    for node in model.graph.node:
        node.name = node.output[0]

    def features(backbone, views):
        return np.array([backbone.features(view)[:1432] for view in views])

    def cosine(backbone, views):
        return (features(backbone, views) * features(exact, views)).sum(axis=1).mean()

    convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
    harmless_first = sorted(
        convolutions, key=lambda name: -cosine(quantised(exact, model, [name], sample[::8]), sample[4::8])
    )
    print("| layers in int8 | cosine | accuracy | time beside float |\n|---:|---:|---:|---:|")
    for count in (0, 32, 48, 56, len(convolutions)):
        backbone = quantised(exact, model, harmless_first[:count], sample) if count else exact
        accuracy = evaluate(features(backbone, map(exact.view, paths)), labels, [EVERYTHING] * len(set(labels)))[0]
        ours, plain = race(*(lambda each=each: each.features(sample[0]) for each in (backbone, exact)), rounds=100)
        print(f"| {count} | {cosine(backbone, sample):.3f} | {accuracy:.1%} | {ours / plain:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
