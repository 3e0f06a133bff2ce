"""Opens ONNX Runtime sessions that use the best hardware, are quiet when idle and report to nobody."""

import logging
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from edge_runtime.backbones.engines import load_with_cache
from edge_runtime.errors import BackboneError

# It must be set before the import: the Linux wheels send telemetry otherwise.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

log = logging.getLogger(__name__)

_PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def providers(asked: str) -> list[str]:
    """The providers to use, best first. The later ones take over what the first cannot run."""
    offered = [name for name, provider in _PROVIDERS.items() if provider in onnxruntime.get_available_providers()]
    if asked == "auto":
        return offered
    if asked not in offered:
        raise BackboneError(
            f"The provider '{asked}' is missing: this ONNX Runtime offers {', '.join(offered)}. "
            "Install the GPU build of ONNX Runtime for your board, or ask for auto."
        )
    return offered[offered.index(asked) :]


def provider_of(session: Any) -> str:
    """The short name of the best execution provider that a session uses."""
    return next(name for name, provider in _PROVIDERS.items() if provider in session.get_providers())


def open_session(
    graph: Path | bytes, threads: int, asked: str = "cpu", engines: Path | None = None, trial: Any = None
) -> Any:
    """Load a graph into an ONNX Runtime session.

    `engines` is a folder for this graph's TensorRT engines, which take minutes to build. TensorRT is tried on the
    input `trial`, since it loads the engine of a graph with open dimensions only at the first run.
    """
    names = providers(asked)
    if engines and names[0] == "tensorrt":
        try:
            return load_with_cache(engines, onnxruntime.__version__, partial(_tried, graph, threads, engines, trial))
        except BackboneError as error:
            if asked != "auto":
                raise
            names = names[1:]
            log.warning("%s Going on without TensorRT.", error)
    session = _load(graph, threads, names)
    if provider_of(session) != names[0]:
        if asked != "auto":
            raise BackboneError(_not_started(names[0]))
        log.warning("%s Using %s.", _not_started(names[0]), provider_of(session))
    return session


def _tried(graph: Path | bytes, threads: int, engines: Path, trial: Any) -> Any:
    """A session in which TensorRT has started and run."""
    session = _load(graph, threads, providers("tensorrt"), engines)
    if provider_of(session) != "tensorrt":
        raise BackboneError(_not_started("tensorrt"))
    try:
        if trial is not None:
            session.run(None, {session.get_inputs()[0].name: trial})
    except Exception as error:  # Its errors share no base.
        raise BackboneError(f"TensorRT cannot run the backbone: {error}") from error
    return session


def _not_started(name: str) -> str:
    return f"The provider '{name}' did not start. Check that its driver and libraries are installed."


def _load(graph: Path | bytes, threads: int, names: list[str], engines: Path | None = None) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Left to choose, it pins its threads to cores, which fails in a cpuset.
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if "vnni" not in Path("/proc/cpuinfo").read_text():
        # Older x86 multiplies int8 with an instruction that saturates. The exact way is slower.
        options.add_session_config_entry("session.x64quantprecision", "1")
    settings: dict[str, dict[str, str]] = {"cuda": {"cudnn_conv_algo_search": "HEURISTIC"}}
    if engines:
        settings["tensorrt"] = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(engines)}
    try:
        chosen = [(_PROVIDERS[name], settings.get(name, {})) for name in names]
        with redirect_stdout(sys.stderr):  # It prints why a provider failed, and standard output may be JSON.
            session = onnxruntime.InferenceSession(graph, options, providers=chosen)
    except Exception as error:  # Its errors share no base.
        raise BackboneError(f"ONNX Runtime cannot load the backbone: {error}") from error
    session.disable_fallback()
    return session
