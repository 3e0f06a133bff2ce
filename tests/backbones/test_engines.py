"""TensorRT's cache, with a stand-in for the provider that refuses a bad engine as ONNX Runtime does."""

from pathlib import Path

import pytest

from edge_runtime.backbones import runtime
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.errors import BackboneError
from edge_runtime.inputs.preprocessing import Preprocessing
from testbed.samples import save_network

TENSORRT, CPU = "TensorrtExecutionProvider", "CPUExecutionProvider"


@pytest.fixture(params=["raises", "falls back", "raises at the first run"])
def start(request, tmp_path, monkeypatch):
    """Loads a backbone. Its `builds` counts the engines that were built."""

    class Session(runtime.onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers):
            super().__init__(graph, options, providers=[CPU])
            self.names, self.is_broken = [name for name, _ in providers], False
            if self.names[0] == TENSORRT:
                engine = Path(providers[0][1]["trt_engine_cache_path"], "graph.engine")
                if not engine.exists():
                    engine.write_text(start.engine)
                    start.builds += 1
                self.is_broken = engine.read_text() != "whole"
            if self.is_broken and request.param == "raises":
                raise RuntimeError("could not deserialize engine")
            if self.is_broken and request.param == "falls back":
                self.names = [CPU]

        def get_providers(self):
            return self.names

        def run(self, *arguments):
            assert not self.is_broken, "could not deserialize engine"
            return super().run(*arguments)

    def start(provider="tensorrt"):
        return Backbone(graph, Preprocessing(4, 4), provider=provider, engines=tmp_path / "engines")

    graph, start.builds, start.engine = save_network(tmp_path / "own.onnx"), 0, "whole"
    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: [TENSORRT, CPU])
    return start


@pytest.mark.parametrize("fault", [None, "damaged", "unfinished", "upgraded"])
def test_an_engine_is_built_again_only_after_a_fault(start, tmp_path, monkeypatch, fault):
    start()
    if fault == "damaged":
        (tmp_path / "engines/graph.engine").write_text("who")
    elif fault == "unfinished":
        (tmp_path / "engines/built-by").unlink()
    elif fault == "upgraded":
        monkeypatch.setattr(runtime.onnxruntime, "__version__", "99.0")
    assert [start().provider, start("auto").provider] == ["tensorrt"] * 2
    assert start.builds == (2 if fault else 1)


def test_a_tensorrt_that_never_works_is_an_error_only_if_it_was_asked_for(start, caplog):
    start.engine = "broken"
    with pytest.raises(BackboneError, match=r"deserialize|did not start"):
        start()
    assert start("auto").provider == "cpu"
    assert "without TensorRT" in caplog.text
