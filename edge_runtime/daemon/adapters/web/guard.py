"""Every request passes here first: who sent it, from which site, how large it is, and whether there is room."""

import asyncio
import base64
import hashlib
import re
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_runtime.daemon.adapters.web.keys import Keys

PAGE = Path(__file__).parent / "page"
SIGN_IN = (PAGE / "signin.html").read_text("utf-8")

PUBLIC = ("/healthz", "/signin")

MAX_BODY = 32_000_000
MAX_JSON = 1_000_000
MAX_SIGN_IN = 4096
MAX_WRITES = 16
MAX_BUFFERED = 3 * MAX_BODY

_PICTURE_ROUTES = ("/api/predict", "/api/examples")
_BODY_SECONDS = 60


def _inline(tag: str) -> str:
    """The sign-in page has its script and style inside, so that no other file is public."""
    (text,) = re.findall(f"<{tag}[^>]*>(.*?)</{tag}>", SIGN_IN, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' {_inline('script')}; style-src 'self' {_inline('style')}; "
        "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, reason: str) -> Response:
    """An error response in JSON, with the header that its status calls for."""
    extra = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
    return JSONResponse({"error": reason}, status, extra.get(status))


class Guard:
    """ASGI middleware that turns away requests that are not signed in, from another site, too large or too many."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys
        self._writes = self._buffered = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse a request or pass it on, and add the security headers to the response."""

        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        response = self._turn_away(request)
        if response is None and request.method in ("GET", "HEAD"):
            await self._app(scope, receive, send_hardened)
        elif response := response or await self._write(request, send_hardened):
            await response(scope, receive, send_hardened)

    def _turn_away(self, request: Request) -> Response | None:
        headers, path, writes = request.headers, request.scope["path"], request.method not in ("GET", "HEAD")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and self._keys.is_token(token.strip().encode("latin-1"))
        if not (has_token or path in PUBLIC or self._keys.is_session(request.cookies.get(self._keys.cookie, ""))):
            if path == "/":
                return HTMLResponse(SIGN_IN, 401, {"WWW-Authenticate": "Bearer"})
            return refusal(401, "Send `Authorization: Bearer TOKEN`, or sign in with `edge-runtime link`.")
        # Another site's page can send our cookie, but neither our origin nor a header of its own.
        origin = headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
        if writes and (foreign or not (has_token or "x-requested-with" in headers)):
            return refusal(403, "Only the page itself, or a program with the token, may change anything.")
        return None

    async def _write(self, request: Request, send: Send) -> Response | None:
        """Reads the body within the limits and passes it on, or returns the refusal."""
        path = request.scope["path"]
        limit = MAX_BODY if path in _PICTURE_ROUTES else MAX_SIGN_IN if path in PUBLIC else MAX_JSON
        too_large = refusal(413, f"The body may have {limit:,} bytes at most.")
        size = int(request.headers.get("content-length", limit if "transfer-encoding" in request.headers else 0))
        if size > limit:
            return too_large
        # A stranger at the sign-in takes none of the places.
        places = int(path not in PUBLIC)
        if self._writes + places > MAX_WRITES or self._buffered + size > MAX_BUFFERED:
            return refusal(429, "Too many requests are under way. Try again in a moment.")
        self._writes, self._buffered = self._writes + places, self._buffered + size
        try:
            body = await asyncio.wait_for(_read(request, size), _BODY_SECONDS)
            if body is None:
                return too_large
            waiting: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return waiting.pop() if waiting else await request.receive()

            await self._app(request.scope, replay, send)
        except (asyncio.TimeoutError, ClientDisconnect):
            return refusal(408, f"The body did not arrive within {_BODY_SECONDS} s.")
        finally:
            self._writes, self._buffered = self._writes - places, self._buffered - size
        return None


async def _read(request: Request, limit: int) -> bytes | None:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)
