"""The close look on drawn scenes: a door under varied light, and how small a hole is found."""

from testbed.inspection import garage, plate
from tools.defects.bench import bench, means

RADII = 1, 2, 3, 4, 6, 8


def door(options):
    def one_draw(presses, seed):
        closed, opened = ([(garage, 1000 + 100 * seed + 50 * up + n, up) for n in range(presses)] for up in (0, 1))
        with state.taught(closed=closed, open=opened):
            return {
                f"closed at {up:.0%} up": state.share([(garage, light, up) for light in range(40)], "closed")
                for up in (0, 0.15, 0.5)
            }

    with bench(options, [garage(0, 0)]) as state:
        for presses in (1, 5, 20):
            yield f"{presses} a class", means(one_draw(presses, seed) for seed in range(options.draws))


def sizes(options):
    """Dark holes in a plate, in frames of 640 × 480."""

    def one_draw(seed):
        with state.taught(ok=[(plate, (10 * seed + n) % 90) for n in range(50)]):
            found = {"rejects": state.share([(plate, n) for n in range(100, 140)], None)}
            for radius in RADII:
                found[f"{2 * radius + 1} px"] = state.share([(plate, n, radius) for n in range(200, 220)], None)
            return found

    with bench(options, [plate(0)]) as state:
        yield "holes found", means(one_draw(seed) for seed in range(options.draws))
