"""The daemon's memory, CPU and flash writes, with a 1080p stream, a viewer of the page and MQTT."""

import io
import itertools
import threading
import time
from contextlib import contextmanager

import httpx
from PIL import Image, ImageChops

from testbed.webcam import serving
from tools.bench.pictures import photograph
from tools.bench.station import scratch, station, stocked, usage

LABELS = 1100


@contextmanager
def viewer(api):
    """Asks as the page does."""

    def watch():
        revision = None
        with httpx.Client(base_url=api.base_url, headers=api.headers, timeout=60, trust_env=False) as page:
            while not leaving.is_set():
                revision = page.get("/api/live", params={"after": revision} if revision else {}).json()["revision"]
                time.sleep(0.03)

    leaving, thread = threading.Event(), threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join()


def at_rest(pid):
    time.sleep(5)
    before, _, after = usage(pid), time.sleep(20), usage(pid)
    share, written = (after.seconds - before.seconds) / 20, after.written - before.written
    memory = f"{after.resident / 1e6:.0f} MB resident ({after.most / 1e6:.0f} at most)"
    return f"{memory}, {share:.1%} of a core, {written} bytes written"


def shifted(jpeg, pixels):
    ImageChops.offset(Image.open(io.BytesIO(jpeg)), pixels, 0).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


def run():
    yield "\n| daemon | |\n|---|---|"
    stills, moving = [photograph((1920, 1080), seed) for seed in range(8)], threading.Event()
    frames = itertools.cycle(zip(stills, map(shifted, stills, range(0, 800, 100)), strict=True))
    with scratch() as folder, serving(lambda: next(frames)[moving.is_set()], 15) as url:
        stocked(folder / "state", 200)
        (config := folder / "config.toml").write_text("refit.after = 15")
        with station(folder, url, "--config", config) as there, viewer(there.api):
            pid = there.daemon.process.pid
            there.daemon.expect("refit")
            yield f"| on a still scene | {at_rest(pid)} |"
            before = usage(pid)
            for seed in range(LABELS):
                picture = photograph((640, 360), seed)
                there.api.post("/api/examples", params={"label": seed % 6}, content=picture).raise_for_status()
            for path in ("status", "review", "suspects"):
                there.api.get(f"/api/{path}").raise_for_status()
            kept = len(there.api.get(f"/api/examples/{LABELS}/picture").content)
            each = (usage(pid).written - before.written) / LABELS
            beyond = f"{(each - kept) / 1e3:.0f} KB written for each, beyond the picture"
            yield f"| {LABELS:,} labels with a picture of {kept / 1e3:.0f} KB | {beyond} |"
            there.daemon.expect("refit")
            yield f"| after those, every view and a refit | {at_rest(pid)} |"
            moving.set()
            time.sleep(20)
            yield f"| on a moving scene, with frames of {len(stills[0]) / 1e3:.0f} KB | {at_rest(pid)} |"
