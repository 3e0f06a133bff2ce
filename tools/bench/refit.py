"""Frame times while a refit runs, beside those before it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edge_runtime import Learner
from tools.bench.pictures import photograph
from tools.bench.station import scratch, stocked
from tools.bench.timing import Result


def frame_times(learner, picture, goes_on):
    times = []
    while goes_on():
        start = time.perf_counter()
        learner.predict(picture)
        times.append(time.perf_counter() - start)
        time.sleep(0.02)
    return times


def run():
    picture = photograph((1280, 720))
    with scratch() as folder, Learner.open(stocked(folder, 20_000)) as learner, ThreadPoolExecutor() as pool:
        learner.warm_up()
        quiet = frame_times(learner, picture, iter(range(600, -1, -1)).__next__)
        refit = pool.submit(learner.refit)
        busy = frame_times(learner, picture, lambda: not refit.done())
        work = f"99th percentile of a frame, in a refit of {len(learner.examples()):,}"
        refit.result()
    yield Result(work, "with none", *(np.percentile(times, 99) for times in (busy, quiet)))
