"""Loads a daemon with HTTP clients that predict and teach, beside a viewer that has stopped reading."""

import io
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx
import numpy as np
from PIL import Image


@dataclass
class Result:
    acknowledged: dict = field(default_factory=dict)
    statuses: Counter = field(default_factory=Counter)


def storm(url, token, clients, seconds):
    result, end, headers = Result(), time.monotonic() + seconds, {"Authorization": f"Bearer {token}"}

    def client(number):
        rng, statuses = np.random.default_rng(number), Counter()
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            while time.monotonic() < end:
                image = Image.fromarray(rng.integers(0, 256, (12, 16, 3), dtype=np.uint8)).resize((320, 240))
                image.save(picture := io.BytesIO(), "JPEG")
                statuses[api.post("/api/predict", content=picture.getvalue()).status_code] += 1
                answer = api.post("/api/examples", params={"label": f"class {number}"}, content=picture.getvalue())
                statuses[answer.status_code] += 1
                if answer.status_code == 201:
                    result.acknowledged[answer.json()["id"]] = f"class {number}"
        return statuses

    address = httpx.URL(url)
    with socket.create_connection((address.host, address.port)) as viewer, ThreadPoolExecutor(clients) as pool:
        viewer.sendall(f"GET /api/live HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode() * 300)
        result.statuses = sum(pool.map(client, range(clients)), Counter())
    return result
