"""Where the state lives, and who may write to it."""

import fcntl
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from edge_runtime.errors import StateBusy, StorageError
from edge_runtime.files import make_folder, make_shared_folder, opened_folder

SERVICE_STATE = Path("/var/lib/edge-runtime")

JOURNAL = "journal.sqlite"
CHECKPOINT = "checkpoint.bin"
PICTURES = "pictures"
TALLY = "tally"
NOTE = "status.note"
FITS = "adjust"
OWN_BACKBONES = "backbone*.onnx"
REFIT = "refit"
RESTORE = "restore"
SALVAGE = "salvage"
REWRITE = "rewrite"
REPLACED = "replaced-*.backup"
DAMAGED = "damaged-*"
BACKUPS = "backups.note"
SOCKET = "daemon.sock"
TOKEN = "token"
SPOTS = "spots"
SPOT_LIST = "spots.json"

_LEAST_FREE = 50_000_000


def command_for(folder: Path, command: str) -> str:
    """A command as a message shows it, with `--spot` if the folder is a named spot's."""
    spot = f" --spot {shlex.quote(unquote(folder.name))}" if folder.parent.name == SPOTS else ""
    return f"`edge-runtime {command}{spot}`"


def locate(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The chosen folder, else the environment's, else the installed service's, else the user's."""
    named = chosen or os.environ.get("EDGE_RUNTIME_STATE")
    if named:
        folder = Path(named).expanduser().absolute()
    else:
        folder = SERVICE_STATE if SERVICE_STATE.is_dir() else platformdirs.user_data_path("edge-runtime")
    try:
        os.scandir(folder).close()
    except FileNotFoundError:
        pass
    except PermissionError as error:
        raise StorageError(f"You may not read {folder}. Join its group, or choose another with --state.") from error
    except OSError as error:
        raise StorageError(f"{folder} cannot be a state folder: {error.strerror}. Choose one with --state.") from error
    return folder


def unused(folder: Path, pattern: str) -> Path:
    """A new path from a pattern, with a number for the star that is above all in use."""
    before, _, after = pattern.partition("*")
    numbers = (path.name.removeprefix(before).removesuffix(after) for path in folder.glob(pattern))
    return folder / f"{before}{max((int(each) for each in numbers if each.isdecimal()), default=0) + 1}{after}"


def storage_problem(folder: Path) -> str | None:
    """Why labels are refused there, or soon will be."""
    if not os.access(folder, os.W_OK):
        return f"{folder} is read-only, so labels are refused."
    if (free := shutil.disk_usage(folder).free) < _LEAST_FREE:
        return f"{folder} has only {free / 1e6:.0f} MB free. Make room, or labels will be refused."
    return None


@contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Be the state's only writer for the length of a block, or raise StateBusy.

    The lock is held on the folder itself, so it needs no free space, and it ends with the process.
    """
    try:
        make_folder(folder, mode=0o750)
    except OSError as error:
        raise StorageError(f"{folder} cannot be created: {error.strerror}. Choose another with --state.") from error
    with opened_folder(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateBusy(
                f"{folder} is in use by another process. Wait for it to end, stop it, or choose another state."
            ) from None
        yield


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder that goes afterwards. It is locked, by which `clear_leftovers` tells it from one after a kill."""
    make_shared_folder(path)
    with writer_lock(path):
        try:
            for entry in path.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def clear_leftovers(folder: Path) -> bool:
    """Remove the copies of examples that killed work has left. Returns whether there were any. For the writer."""
    leftovers = [folder / name for name in (RESTORE, REWRITE, SALVAGE) if (folder / name).is_dir()]
    for path in leftovers:
        with suppress(StateBusy, StorageError, OSError), writer_lock(path):
            shutil.rmtree(path)
    for path in folder.glob("*.backup.draft"):
        with suppress(OSError):
            path.unlink()
    return bool(leftovers)
