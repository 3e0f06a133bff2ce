"""Checks the graphs that the product writes against timm and transformers.

    pip install torch timm transformers scikit-learn
    python -m tools.check_backbones [FOLDER] [--save]

It compares on scikit-learn's two photographs and on up to 100 pictures of FOLDER. `--save` stores the
reference features of the two photographs for the tests.
"""

import argparse
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images
from torch.nn.functional import normalize
from transformers import AutoModel

from edge_runtime.backbones import catalogue
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.inputs.folders import find_pictures

REFERENCE = Path(__file__).parent.parent / "tests" / "backbones" / "reference.npz"
LEAST_COSINE = {False: 0.9999, True: 0.99}


def timm_model(repository):
    # timm imports torchvision only for transforms, and it does not load beside every build of torch.
    for module in ("", ".transforms", ".transforms.functional", ".ops", ".ops.misc", ".datasets"):
        sys.modules[f"torchvision{module}"] = MagicMock(FrozenBatchNorm2d=type("Frozen", (), {}))
    import timm

    return timm.create_model(f"hf-hub:{repository}", pretrained=True).eval()


def joined(main, stages):
    return torch.cat([normalize(main), normalize(torch.cat([normalize(stage) for stage in stages], dim=1))], dim=1)


def watched(modules):
    """Each module's latest output."""
    outputs = {}
    for key, module in enumerate(modules):
        module.register_forward_hook(lambda _, __, output, key=key: outputs.update({key: output}))
    return outputs


def fast(repository):
    maps = watched((model := timm_model(repository)).blocks)

    def features(batch):
        last = model.forward_head(model.forward_features(batch), pre_logits=True)
        means = {stage: normalize(maps[stage].mean((2, 3))) for stage in range(1, 6)}
        strengths = [maps[stage].square().mean((2, 3)).sqrt() for stage in range(1, 6)]
        main = torch.cat([normalize(last), 0.6 * means[4], 0.4 * means[2]], dim=1)
        return joined(main, [means[1], means[3], means[5], *strengths])

    return features


def resnet18(repository):
    model = timm_model(repository)
    maps = watched([model.layer2, model.layer3])

    def features(batch):
        last = model.forward_head(model.forward_features(batch), pre_logits=True)
        return joined(last, [maps[stage].mean((2, 3)) for stage in (0, 1)])

    return features


def accurate(repository):
    model = AutoModel.from_pretrained(repository).eval()

    def features(batch):
        layers = model(pixel_values=batch, output_hidden_states=True).hidden_states
        last, ninth, eleventh = (model.layernorm(layers[index]) for index in (12, 9, 11))
        main = torch.cat([last[:, 0], last[:, 1:].mean(dim=1)], dim=1)
        return joined(main, [ninth[:, 0], ninth[:, 1:].mean(dim=1), eleventh[:, 0]])

    return features


def as_tensor(image):
    pixels = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR)) / 255
    normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(normalised, dtype=torch.float32).permute(2, 0, 1)[None]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--save", action="store_true")
    arguments = parser.parse_args()
    paths = find_pictures([arguments.folder]) if arguments.folder else []
    images = [Image.fromarray(photograph) for photograph in load_sample_images().images]
    images += [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths[:: len(paths) // 100 + 1]]

    references, passed = {}, True
    for build in (accurate, fast, resnet18):
        name = build.__name__
        manifest = catalogue.manifest(name)
        reference = build(manifest.repository)
        with torch.no_grad():
            expected = torch.cat([reference(as_tensor(image)) for image in images]).numpy()
        references[name] = expected[:2]
        for int8 in sorted({False, manifest.int8}):
            backbone = Backbone(catalogue.graph(name, catalogue.models_folder(), int8=int8), manifest.preprocessing)
            ours = np.array([backbone.features(backbone.view(image)) for image in images], dtype=np.float64)
            parts = zip(*(np.hsplit(each, [manifest.dimensions]) for each in (ours, expected)), strict=True)
            cosines = np.array([(a * b).sum(axis=1) / np.linalg.norm(a, axis=1) for a, b in parts])
            passed &= cosines.min() >= LEAST_COSINE[int8]
            precision = "int8" if int8 else "float"
            for part, each in zip(("features", "stages"), cosines, strict=True):
                print(f"{name:9} {precision:6} {part:9} least {each.min():.6f}, mean {each.mean():.6f} of {len(each)}")
    if arguments.save:
        np.savez(REFERENCE, **references)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
