"""Cameras on HTTP: an MJPEG stream, or a snapshot address that gives one picture for each request."""

import logging
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from email.message import Message
from itertools import chain

import httpx

from edge_runtime.inputs.cameras import video
from edge_runtime.inputs.cameras.source import OPEN_TIMEOUT, TIMEOUT, CameraOptions, EncodedFrame, Renders, SourceLost
from edge_runtime.inputs.cameras.splitter import MAX_FRAME, START, JpegSplitter
from edge_runtime.inputs.cameras.tls import Trust

# httpx logs each address, and cameras take passwords in the query.
logging.getLogger("httpx").setLevel(logging.WARNING)

# A camera encodes a picture for each request, and small ones stall when they are asked without a pause.
_MOST_REQUESTS = 5

_HEADERS = {"Cache-Control": "no-cache", "Accept-Encoding": "identity"}


class _OtherVideo(Exception):
    """The response is neither a picture nor MJPEG, so it is FFmpeg's to play."""


def camera(address: str, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield the frames at an http:// or https:// address. Raises SourceLost if it fails or falls silent."""
    url, trust = httpx.URL(address), Trust(options.certificate)
    client = httpx.Client(
        auth=httpx.DigestAuth(url.username, url.password) if url.userinfo else None,
        headers=_HEADERS,
        verify=trust.context,
        timeout=httpx.Timeout(OPEN_TIMEOUT, read=options.silence),
        follow_redirects=True,
        trust_env=False,
    )
    try:
        with client:
            yield from _poll(client, url, trust, options, stopped)
    except _OtherVideo:
        yield from video.stream(address, options, stopped)


def _poll(
    client: httpx.Client, url: httpx.URL, trust: Trust, options: CameraOptions, stopped: threading.Event
) -> Renders:
    """Ask again whenever a response ends."""
    snapshot_at = -TIMEOUT
    while not stopped.is_set():
        asked_at, count = time.monotonic(), 0
        try:
            with _explained(url, trust), closing(_request(client, url)) as response:
                for picture in _pictures(response, options.silence):
                    count += 1
                    yield EncodedFrame(picture)
            if not count:
                raise SourceLost("its answer holds no picture")
            snapshot_at = time.monotonic()
        except SourceLost:
            # A busy camera fails a request now and then, which is no more than a dropped frame.
            if time.monotonic() - snapshot_at >= TIMEOUT:
                raise
        stopped.wait(asked_at + 1 / min(options.fps, _MOST_REQUESTS) - time.monotonic())


def _request(client: httpx.Client, url: httpx.URL) -> httpx.Response:
    """A successful response, still unread. The password goes as plain text only to a camera that has no digest."""
    request = client.build_request("GET", url.copy_with(userinfo=b""))
    response = client.send(request, stream=True)
    offers_digest = "digest " in response.headers.get("WWW-Authenticate", "").lower()
    if response.status_code == 401 and isinstance(client.auth, httpx.DigestAuth) and not offers_digest:
        response.close()
        client.auth = httpx.BasicAuth(url.username, url.password)
        response = client.send(request, stream=True)
    if not response.is_success:
        response.close()
        code = response.status_code
        advice = "the user and the password" if code in (401, 403) else "the address"
        raise SourceLost(f"it answers {code} {httpx.codes.get_reason_phrase(code)}. Check {advice}")
    return response


def _pictures(response: httpx.Response, silence: float) -> Iterator[bytes]:
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "")
    kind, rest = header.get_content_type(), response.iter_bytes()
    first = next(rest, b"")
    chunks = chain([first], rest)
    is_jpeg = first.startswith(START)
    if kind.startswith("multipart/") or first.lstrip().startswith(b"--"):
        yield from _split(chunks, JpegSplitter(header.get_boundary("").encode()), silence)
    elif is_jpeg and "Content-Length" not in response.headers:  # It may be one picture, or an endless row of them.
        yield from _split(chunks, JpegSplitter(), silence)
    elif first.lstrip().startswith((b"<", b"{")) and kind in ("text/html", "application/json"):
        raise SourceLost("it answers with a web page. Give the address of the camera's stream or snapshot")
    elif first and (is_jpeg or kind.startswith("image/")):
        yield _whole(chunks)
    elif first:
        raise _OtherVideo


def _split(chunks: Iterable[bytes], splitter: JpegSplitter, silence: float) -> Iterator[bytes]:
    last = time.monotonic()
    for chunk in chunks:
        for picture in splitter.feed(chunk):
            yield picture
            last = time.monotonic()
        if time.monotonic() - last > silence:
            raise SourceLost("its stream holds no JPEG frames")
    yield from splitter.finish()


def _whole(chunks: Iterable[bytes]) -> bytes:
    picture = bytearray()
    for chunk in chunks:
        picture += chunk
        if len(picture) > MAX_FRAME:
            raise SourceLost(f"its picture is larger than {MAX_FRAME // 10**6} MB. Ask the camera for a smaller one")
    return bytes(picture)


@contextmanager
def _explained(url: httpx.URL, trust: Trust) -> Iterator[None]:
    """Only the cause is passed on, since a message may quote the address with its password."""
    try:
        yield
    except httpx.ConnectTimeout:
        raise SourceLost("it does not answer") from None
    except httpx.TimeoutException:
        raise SourceLost("it sends no frames") from None
    except httpx.HTTPError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OSError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLError) and isinstance(error, httpx.ConnectError):
            raise SourceLost(trust.explain(cause, url.host, url.port or 443)) from None
        raise SourceLost(getattr(cause, "strerror", None) or f"its answer is broken ({type(error).__name__})") from None
    except (KeyError, NotImplementedError):  # How httpx meets a digest that it does not know.
        raise SourceLost("its kind of sign-in is not supported. Set it to digest with MD5 or SHA-256") from None
