"""Many devices on a real Mosquitto, which must all end as one device that was taught everything.

    python -m tools.fleet [--devices 100]

Each device is a state and a link of its own, in one process, with a tiny backbone. Devices and the broker are
restarted, labels are undone, and old messages come again. Then it times one device with the real backbone.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np

from testbed.fleet import simulate
from tools.bench.timing import duration, unit_rows
from tools.states import made_up_patches, taught


def costs():
    rng, patches = np.random.default_rng(0), made_up_patches()
    print("| examples on a device | bytes | export | merge | merge of its next revision |\n|---:|---:|---:|---:|---:|")
    for count in (20, 200, 2000, 20_000):
        features = unit_rows(rng, count + 100, 2112).astype(np.float32)
        labels = np.arange(len(features)) % 6
        with (
            taught(features[100:], labels[100:], patches=patches) as giver,
            taught(features[:100], labels[:100], patches=patches) as taker,
        ):
            times = []
            for learner in (giver, taker):
                learner.warm_up()
            for _ in range(2):
                start, data, middle = time.perf_counter(), giver.fleet.export().data, time.perf_counter()
                taker.fleet.merge([data])
                times += [middle - start, time.perf_counter() - middle]
                giver.relabel("other", 1)
        print(f"| {count:,} | {len(data):,} |", *(f"{duration(times[index])} |" for index in (0, 1, 3)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--devices", type=int, default=100)
    logging.disable(logging.WARNING)  # Each device would report each lost connection.
    count, start = parser.parse_args().devices, time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        error = simulate(Path(scratch), count)
    print(f"{count} devices ended within {error:.1e} of one, after {time.monotonic() - start:.0f} s")
    costs()
