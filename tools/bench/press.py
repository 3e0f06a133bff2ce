"""From a press on the serial line to its durable acknowledgement, beside retraining."""

import os
import statistics
import threading
import time
import tty
import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier

from edge_runtime import Learner
from edge_runtime.daemon.config.settings import FramesMode, Settings
from edge_runtime.daemon.service import Daemon, Startup
from edge_runtime.inputs.cameras.source import EncodedFrame, Source
from tools.bench.pictures import photograph
from tools.bench.station import scratch
from tools.bench.timing import Result, race, unit_rows
from tools.states import fill, made_up_patches

STORED, PRESSES = 2000, 60


def time_presses(learner, size):
    """Each press labels a new frame."""
    wire, far = os.openpty()
    tty.setraw(far)
    wanted, stored = threading.Semaphore(), len(learner.examples())

    def frames(stopped):
        for seed in range(PRESSES + 1):
            render = EncodedFrame(photograph(size, seed))
            while not wanted.acquire(timeout=0.1) and not stopped.is_set():
                pass
            yield render

    settings = Settings(serial=os.ttyname(far), http="off", buttons={1: "0"}, decide=FramesMode(1000, still_rate=1000))
    daemon = Daemon(settings, lambda _: None, Startup(learner, Source("bench", frames)))
    (thread := threading.Thread(target=daemon.run)).start()
    times = []
    time.sleep(0.5)
    with os.fdopen(wire, "r+b", buffering=0) as port:
        for _ in range(PRESSES):
            time.sleep(0.2)
            start = time.perf_counter()
            port.write(b"PRESS 1\n")
            assert port.read(99).startswith(b"ACK")
            times.append(time.perf_counter() - start)
            wanted.release()
        daemon.stop()
        thread.join()
    assert len(learner.examples()) == stored + PRESSES
    return statistics.median(times)


def run():
    rng = np.random.default_rng(0)
    features, labels = unit_rows(rng, STORED, 2112).astype(np.float32), rng.integers(0, 6, STORED).astype(str)
    with scratch() as state:
        fill(state, features, labels, patches=made_up_patches())
        with Learner.open(state, threads=1) as learner:
            ours = {size: time_presses(learner, size) for size in ((480, 270), (1920, 1080))}
    warnings.filterwarnings("ignore", module="sklearn")
    dense = MLPClassifier([128], batch_size=32, max_iter=50, n_iter_no_change=50)
    (theirs,) = race(lambda: dense.fit(features[:, :1432], labels), rounds=3)
    for (width, height), seconds in ours.items():
        work = f"press on {width} × {height} to durable ACK, 2,000 stored"
        yield Result(work, "128-unit dense head, 50 epochs", seconds, theirs)
