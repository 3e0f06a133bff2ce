"""The built-in backbones: their manifests, and their graphs in the models folder."""

import fcntl
import hashlib
import logging
import os
import tempfile
import zlib
from functools import cache
from pathlib import Path

import msgspec
import platformdirs

from edge_runtime.backbones import runtime
from edge_runtime.errors import BackboneError
from edge_runtime.files import make_folder, opened_folder, write_atomically
from edge_runtime.inputs.preprocessing import Preprocessing

log = logging.getLogger(__name__)

DEFAULT = "fast"

_MANIFESTS = Path(__file__).parent / "manifests"

# Raise this when `networks` writes other graphs for the same features, so that cached ones are replaced.
_GRAPH_REVISION = 3


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in backbone's description: where its weights come from, and what it takes and gives."""

    description: str
    repository: str
    revision: str
    sha256: str
    megabytes: int
    licence: str
    architecture: str
    dimensions: int
    stages: int
    """The width of the second output."""
    int8: bool
    """Whether a CPU runs it in int8."""
    preprocessing: Preprocessing


def names() -> list[str]:
    """The names of the built-in backbones, sorted."""
    return sorted(path.stem for path in _MANIFESTS.glob("*.toml"))


@cache
def manifest(name: str) -> Manifest:
    """Read a built-in backbone's manifest. Raises BackboneError for an unknown name."""
    if name not in names():
        raise BackboneError(f"There is no backbone '{name}'. Choose {', '.join(names())}, or an .onnx file.")
    return msgspec.toml.decode((_MANIFESTS / f"{name}.toml").read_bytes(), type=Manifest)


def models_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The folder of the built-in backbones: the chosen one, else the environment's, else the user's cache."""
    return Path(
        chosen or os.environ.get("EDGE_RUNTIME_MODELS") or platformdirs.user_cache_path("edge-runtime") / "models"
    )


def is_pulled(name: str, folder: Path) -> bool:
    """Whether the folder has an intact graph of this backbone, in either precision."""
    return any(_cached_graph(name, folder, int8=int8) for int8 in (True, False))


def _cached_graph(name: str, folder: Path, *, int8: bool) -> Path | None:
    """A file's name ends in its checksum, so a damaged one is never run."""
    for path in folder.glob(f"{_stem(name, int8)}-*.onnx"):
        if path.stem.endswith(f"-{zlib.crc32(path.read_bytes()):08x}"):
            return path
    return None


def graph(name: str, folder: Path, *, int8: bool) -> Path:
    """The backbone's ONNX file. Only the first call downloads the weights and writes it."""
    try:
        if path := _cached_graph(name, folder, int8=int8):
            return path
        make_folder(folder)
        with opened_folder(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return _cached_graph(name, folder, int8=int8) or _write_graph(name, folder, int8)
    except OSError as error:
        raise BackboneError(
            f"The models folder {folder} cannot be used: {error.strerror}. Choose another with --models."
        ) from error


def graph_for(name: str, folder: Path, provider: str) -> Path:
    """The graph that suits the provider: dynamic int8 is for CPUs only."""
    return graph(name, folder, int8=manifest(name).int8 and runtime.providers(provider)[0] == "cpu")


def _stem(name: str, int8: bool) -> str:
    return f"{name}-{'int8' if int8 else 'float'}-{manifest(name).sha256[:8]}-r{_GRAPH_REVISION}"


def _write_graph(name: str, folder: Path, int8: bool) -> Path:
    from safetensors.numpy import load

    from edge_runtime.backbones import networks

    entry = manifest(name)
    weights = load(_weights(entry, folder / f"{name}.safetensors"))
    model = networks.build(
        entry.architecture, weights, entry.preprocessing.width, (entry.dimensions, entry.stages), int8=int8
    )
    data = model.SerializeToString()
    path = folder / f"{_stem(name, int8)}-{zlib.crc32(data):08x}.onnx"
    write_atomically(path, [data])
    for earlier in set(folder.glob(f"{_stem(name, int8).rpartition('-')[0]}-*.onnx")) - {path}:
        earlier.unlink(missing_ok=True)
    return path


def _weights(entry: Manifest, path: Path) -> bytes:
    if path.exists():
        if hashlib.sha256(data := path.read_bytes()).hexdigest() == entry.sha256:
            return data
        log.warning("%s does not match its checksum.", path)
    data = _download(entry, path)
    if hashlib.sha256(data).hexdigest() != entry.sha256:
        raise BackboneError(f"The download of {entry.repository} does not match its checksum. Try again.")
    write_atomically(path, [data])
    return data


def _download(entry: Manifest, path: Path) -> bytes:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    log.warning("Downloading %s (%d MB) from huggingface.co, once.", entry.repository, entry.megabytes)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        try:
            fetched = hf_hub_download(
                entry.repository, "model.safetensors", revision=entry.revision, local_dir=scratch, token=False
            )
        except Exception as error:  # Each release of the hub's client has other network errors.
            raise BackboneError(
                f"{entry.repository} could not be downloaded ({type(error).__name__}). Connect once and run "
                f"`edge-runtime models pull {path.stem}`, or save "
                f"https://huggingface.co/{entry.repository}/resolve/{entry.revision}/model.safetensors as {path}"
            ) from error
        return Path(fetched).read_bytes()
