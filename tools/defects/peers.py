"""anomalib's PaDiM and PatchCore with ResNet-18 on the same draws. Run it with a Python that has anomalib."""

import argparse
import json
import time

import numpy as np
import torch
from anomalib.models.components import KCenterGreedy
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from PIL import Image

from tools.defects import data

_MEAN, _STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def tensor(path):
    """As anomalib's default pre-processor makes it."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize((256, 256), Image.Resampling.BILINEAR))
    return torch.from_numpy(((pixels / 255 - _MEAN) / _STD).astype(np.float32)).permute(2, 0, 1)[None]


def padim():
    model = PadimModel(backbone="resnet18", layers=["layer1", "layer2", "layer3"])
    return model, model.fit


def patchcore():
    model = PatchcoreModel(backbone="resnet18", layers=["layer2", "layer3"])
    return model, lambda: model.subsample_embedding(0.1)


def select_in_batches(sampler):
    """The greedy choice of anomalib's coreset, with the distances updated for many centres at a time."""
    sampler.model.fit(sampler.embedding)
    points = sampler.model.transform(sampler.embedding)
    chosen, new = [], [int(torch.randint(len(points), (1,)))]
    distances = torch.full((len(points),), torch.inf)
    while len(chosen := chosen + new) < sampler.coreset_size:
        distances = torch.minimum(distances, torch.cdist(points, points[new]).min(dim=1).values)
        farthest, places = distances.topk(1024)
        between, bound, new = torch.cdist(points[places], points[places]), farthest[-1], []
        while farthest[best := farthest.argmax()] >= bound:
            new.append(int(places[best]))
            farthest = torch.minimum(farthest, between[best])
    return chosen[: sampler.coreset_size]


def run(make, parts, seed):
    """One more example costs `fit` again. The network's runs on the other examples are not counted in it."""
    torch.manual_seed(seed)
    draw, (model, fit) = parts.draw(seed), make()
    model.train()
    for place in draw.taught:
        model(tensor(parts.good[place]))
    start = time.process_time()
    fit()
    fitting, deciding = time.process_time() - start, []
    model.eval()

    def score(path):
        picture, start = tensor(path), time.process_time()
        result = float(model(picture).pred_score)
        deciding.append(time.process_time() - start)
        return result

    auroc = data.auroc([score(parts.good[place]) for place in draw.fresh], [score(path) for path in parts.bad])
    return {"auroc": auroc, "fit": fitting, "decide": float(np.median(deciding))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_options(parser)
    parser.add_argument("--quick", action="store_true", help="Choose the same coreset sooner. Its time means nothing.")
    options = parser.parse_args()
    if options.quick:
        KCenterGreedy.select_coreset_idxs = select_in_batches
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for seed in range(options.draws):
        for parts in data.chosen(options):
            for make in (padim, patchcore):
                facts = {"peer": make.__name__, "set": parts.name, "draw": seed}
                print(json.dumps(facts | run(make, parts, seed)), flush=True)


if __name__ == "__main__":
    main()
