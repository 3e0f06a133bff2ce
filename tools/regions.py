"""Accuracy on fine textures in a tenth of a 1080p frame's width, by when the region is set.

python -m tools.regions
"""

import tempfile

import numpy as np

from edge_runtime import Learner
from edge_runtime.region import Region
from testbed.samples import answer_to_frame, press
from testbed.scenes import NUDGED, SPOT, as_mjpeg, texture_frame

DRAWS, TAUGHT, FRESH = 5, 20, 200


def draw(camera, first, **kind):
    frames = [
        (camera(frame), label) for frame, label in (texture_frame(first + n, **kind) for n in range(TAUGHT + FRESH))
    ]
    for regions in ([SPOT, None], [None, SPOT], [SPOT, None, NUDGED]):  # None is the teaching.
        with tempfile.TemporaryDirectory() as state, Learner.open(state) as learner:
            for region in regions:
                if region:
                    learner.set_region(Region(*region))
                else:
                    for lesson in frames[:TAUGHT]:
                        press(learner, *lesson)
            yield np.mean([answer_to_frame(learner, frame).best == label for frame, label in frames[TAUGHT:]])


if __name__ == "__main__":
    print("| camera | stripes | set before | set after | moved by 2 pixels |\n|---|---|---:|---:|---:|")
    for name, camera in {"JPEG": as_mjpeg, "raw": lambda frame: frame}.items():
        for stripes, kind in {"clear": {}, "faint": {"contrast": 8, "grain": 10}}.items():
            means = np.mean([list(draw(camera, 1000 * number, **kind)) for number in range(DRAWS)], axis=0)
            print(f"| {name} | {stripes} |", *(f"{100 * mean:.1f} |" for mean in means), flush=True)
