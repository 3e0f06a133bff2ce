"""Tells from what the user typed which kind of source it is."""

import re
import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import ribbon, stills
from edge_runtime.inputs.cameras.source import CameraOptions, Renders, Source, SourceLost
from edge_runtime.inputs.folders import SUFFIXES, find_pictures

_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_SCHEMES = ("rtsp", "rtsps", "http", "https")
_RIBBON = re.compile(r"(picamera|jetson)(?::(\d+))?", re.IGNORECASE)


def choose_source(text: str, options: CameraOptions) -> Source:
    """The source that the user's text names.

    A camera need not be there yet. A file must, since a missing one is most likely mistyped.
    """
    if match := _RIBBON.fullmatch(text):
        frames = partial(ribbon.pi if is_pi_camera(text) else ribbon.jetson, int(match[2] or 0), options)
        return Source(text, frames, patience=options.patience, closing=ribbon.CLOSING)
    path = Path(f"/dev/video{text}" if text.isdecimal() else text)
    if not is_path(text) or (path.parts[:2] == ("/", "dev") and path.parts[2:3] != ("shm",)):
        return _live(text, path, options)
    if not path.exists():
        raise BadInput(
            f"The source {without_secrets(text)} does not exist. Give a device such as /dev/video0, picamera, "
            "jetson, an rtsp:// or http:// address, a video file, a folder or a picture."
        )
    if path.is_dir():
        if not (paths := find_pictures([path])):
            raise BadInput(f"There are no pictures in {path}.")
        return Source(text, partial(stills.slideshow, paths, options), options.once)
    if path.suffix.lower() in SUFFIXES:
        stills.load_settled(path)
        return Source(text, partial(stills.still, path, options), options.once)
    _need_pyav()
    from edge_runtime.inputs.cameras import video

    video.check_file(path)
    return Source(text, partial(video.file, path, options), options.once, options.patience)


def choose_source_later(text: str, options: CameraOptions) -> Source:
    """The same, but a file that is missing or unreadable is a camera that is away, and is tried again."""

    def frames(stopped: threading.Event) -> Renders:
        try:
            source = choose_source(text, options)
        except BadInput as error:
            raise SourceLost(str(error).rstrip(".")) from error
        yield from source.open(stopped)

    try:
        return choose_source(text, options)
    except BadInput:
        if not is_path(text) or options.once:
            raise
        return Source(text, frames, patience=options.patience)


def is_path(text: str) -> bool:
    """Whether a source is a path, and not a URL, a ribbon camera or a camera's number."""
    return not (_URL.fullmatch(text) or _RIBBON.fullmatch(text) or text.isdecimal())


def is_pi_camera(text: str) -> bool:
    """Whether a source is a Raspberry Pi's ribbon camera."""
    return bool(_RIBBON.fullmatch(text)) and text.lower().startswith("picamera")


def is_encrypted(text: str) -> bool:
    """Whether a source is reached through TLS."""
    return text.lower().startswith(("https://", "rtsps://"))


def without_secrets(text: str) -> str:
    """Only the scheme and host of an address: cameras also take passwords in the path and the query.

    >>> without_secrets("rtsp://admin:p@ss/word@cam.local:554/stream?token=x")
    'rtsp://cam.local:554'
    """
    match = _URL.fullmatch(text)
    if not match and "@" not in text:
        return text
    scheme, rest = (f"{match[1]}://", match[2]) if match else ("", text)
    before, _, after = rest.rpartition("@")
    host = re.match(r"([\w.-]+|\[[\w:]+\])(:\d+)?(?=/|\?|\Z)", after)
    # After an equals sign, the last @ may be part of a password in the query.
    return scheme + (host[0] if host and "=" not in before else "…")


def _live(text: str, device: Path, options: CameraOptions) -> Source:
    _need_pyav()
    from edge_runtime.inputs.cameras import tls, video

    if not (match := _URL.fullmatch(text)):
        return Source(str(device), partial(video.device, device, options), patience=options.patience)
    if (scheme := match[1].lower()) not in _SCHEMES:
        raise BadInput(f"A source's address starts with {', '.join(_SCHEMES)}, not with {match[1]}.")
    _check_address(address := f"{scheme}://{match[2]}")
    if options.certificate:
        tls.Trust(options.certificate)  # A mistyped file is refused at the start.
    if scheme.startswith("rtsp"):
        return Source(without_secrets(text), partial(video.stream, address, options), patience=options.patience)
    from edge_runtime.inputs.cameras import web

    return Source(without_secrets(text), partial(web.camera, address, options), patience=options.patience)


def _check_address(address: str) -> None:
    try:
        url = urlsplit(address)
        if not url.hostname or url.port == 0:
            raise ValueError
    except ValueError:  # The text is not repeated, since it may hold a password.
        raise BadInput(
            "The camera's address has no valid host and port. In a password, write @ / # ? as %40 %2F %23 %3F."
        ) from None


def _need_pyav() -> None:
    if not (find_spec("av") and find_spec("httpx")):
        raise BadInput(
            "Cameras, streams and video files need PyAV and httpx. In the clone, run `pip install '.[camera]'`."
        )
