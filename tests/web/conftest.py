import httpx
import pytest

from testbed.processes import Running
from testbed.samples import photographs

TOKEN = "a-token-for-the-tests"


class Station(Running):
    """A daemon, and a client of its API that has the token."""

    def __init__(self, *arguments):
        super().__init__("--http", "127.0.0.1:0", *arguments)
        self.url = self.expect("serving")["url"]
        self.api = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False
        )
        self.expect("ready")

    def kill(self):
        self.api.close()
        super().kill()


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("EDGE_RUNTIME_TOKEN", TOKEN)
    return Station


@pytest.fixture
def camera(tmp_path):
    photographs()[0].save(path := tmp_path / "camera.jpg")
    return path


@pytest.fixture
def station(start, camera):
    with start("--source", camera) as running:
        yield running
