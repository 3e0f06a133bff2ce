"""The daemon's memory and CPU with eight spots on two still 1080p cameras, and how soon a job takes over."""

import itertools
import os
import secrets
import statistics
import time
from contextlib import ExitStack, closing

import httpx

from edge_runtime import Learner
from edge_runtime.region import Region
from testbed.broker import Broker
from testbed.processes import Running, eventually
from testbed.webcam import serving
from tools.bench.footprint import at_rest
from tools.bench.pictures import photograph
from tools.bench.station import scratch, stocked

CAMERAS, REGIONS = ("front", "back"), [Region(x, y, 0.4, 0.4) for x in (0.05, 0.55) for y in (0.05, 0.55)]


def configure(folder, urls):
    """Half of the spots run in both jobs."""
    tables = [f'[cameras.{name}]\nsource = "{url}"' for name, url in zip(CAMERAS, urls, strict=True)]
    for number, (camera, region) in enumerate(itertools.product(CAMERAS, REGIONS)):
        stocked(folder / "state" / "spots" / f"s{number}", 200)
        with Learner.open(folder / "state", spot=f"s{number}") as learner:
            learner.set_region(region)
        jobs = ["all", "half"][: 1 + number % 2]
        tables.append(f'[spots.s{number}]\ncamera = "{camera}"\ndecide.mode = "state"\njob = {jobs}')
    (config := folder / "config.toml").write_text("\n".join(["refit.automatic = false", *tables]))
    return config


def switch(api, job):
    """The seconds until exactly the job's spots have an answer."""
    start = time.perf_counter()
    api.put("/api/job", json={"job": job}).raise_for_status()
    eventually(lambda: all(each["active"] == (each["confidence"] is not None) for each in api.get("/api/spots").json()))
    return time.perf_counter() - start


def run():
    yield "\n| eight spots on two cameras | |\n|---|---|"
    stills, token = [photograph((1920, 1080), seed) for seed in range(8)], secrets.token_hex()
    with scratch() as folder, ExitStack() as stack:
        urls = [stack.enter_context(serving(itertools.cycle(stills).__next__, 15)) for _ in CAMERAS]
        broker = stack.enter_context(closing(Broker(folder)))
        options = "--state", folder / "state", "--config", configure(folder, urls), "--mqtt", broker.url
        daemon = stack.enter_context(Running(*options, "--http", ":0", env=os.environ | {"EDGE_RUNTIME_TOKEN": token}))
        url, headers = daemon.expect("serving")["url"], {"Authorization": f"Bearer {token}"}
        api = stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False))
        switch(api, "all")
        yield f"| on still scenes | {at_rest(daemon.process.pid)} |"
        times = [switch(api, job) for job in ("half", "all") * 5][1::2]
        yield f"| from a job's switch to the answers of four more spots | {statistics.median(times):.2f} s |"
