"""Makes writes safe to repeat: one with a key that was seen before gets the first answer, and changes nothing."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from cachetools import TTLCache
from fastapi import Depends, Header
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_runtime.daemon.adapters.web.guard import PUBLIC, refusal
from edge_runtime.daemon.adapters.web.spots import ChosenSpot
from edge_runtime.store.steps import steps_made

MAX_KEY = 100

_REMEMBERED_SECONDS, _REMEMBERED_BYTES, _LEAST_BYTES = 24 * 3600, 8_000_000, 2_000
_LONGEST_WAIT = 20


class StoredAlready(Exception):
    """A repeat of a label that is on flash, and whose first answer is no longer known."""


@dataclass(frozen=True, slots=True)
class _Reply:
    request: bytes
    """A digest of what was asked."""
    messages: list[Message]

    @property
    def size(self) -> int:
        return _LEAST_BYTES + sum(len(each.get("body", b"")) for each in self.messages)


class Repeats:
    """ASGI middleware for the header `Idempotency-Key`. It also names the steps that a write made, in `Undo-Step`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._running: dict[str, asyncio.Event] = {}
        self._replies: TTLCache[str, _Reply] = TTLCache(
            _REMEMBERED_BYTES, _REMEMBERED_SECONDS, getsizeof=lambda reply: reply.size
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Carry a request out, or give it the answer that its key has had."""
        request = Request(scope, receive)
        key = request.headers.get("idempotency-key")
        if request.method in ("GET", "HEAD") or scope["path"] in PUBLIC:
            await self._app(scope, receive, send)
        elif key is None:
            await self._carry_out(scope, receive, send, lambda _: None)
        elif not 1 <= len(key) <= MAX_KEY:
            await refusal(400, f"An Idempotency-Key has 1 to {MAX_KEY} characters.")(scope, receive, send)
        else:
            await self._once(key, request, send)

    async def _once(self, key: str, request: Request, send: Send) -> None:
        scope, body = request.scope, await request.body()
        digest = hashlib.sha256(repr((request.method, scope["path"], scope["query_string"], len(body))).encode())
        await asyncio.to_thread(digest.update, body)
        if running := self._running.get(key):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(running.wait(), _LONGEST_WAIT)
        if (reply := self._replies.get(key)) and reply.request == digest.digest():
            for message in reply.messages:
                await send(dict(message))
        elif reply:
            reason = "That Idempotency-Key was used for another request. Give each its own."
            await refusal(422, reason)(scope, request.receive, send)
        elif key in self._running:
            await refusal(429, "That request is still being carried out. Ask again.")(scope, request.receive, send)
        else:
            await self._first(key, _Reply(digest.digest(), []), request, send)

    async def _first(self, key: str, reply: _Reply, request: Request, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        self._running[key] = asyncio.Event()
        try:
            await self._carry_out(request.scope, replay, send, reply.messages.append)
            # A refusal has changed nothing, so its repeat is tried afresh.
            if reply.messages[0]["status"] < 300 and reply.size <= _REMEMBERED_BYTES:
                self._replies[key] = reply
        finally:
            self._running.pop(key).set()

    async def _carry_out(self, scope: Scope, receive: Receive, send: Send, record: Callable[[Message], None]) -> None:
        with steps_made() as steps:

            async def send_with_step(message: Message) -> None:
                if steps and message["type"] == "http.response.start" and message["status"] < 300:
                    MutableHeaders(scope=message)["Undo-Step"] = ",".join(map(str, dict.fromkeys(steps)))
                record(dict(message))
                await send(message)

            await self._app(scope, receive, send_with_step)


def _receipt(spot: ChosenSpot, idempotency_key: Annotated[str | None, Header(max_length=MAX_KEY)] = None) -> str | None:
    receipt = idempotency_key and f"http/{idempotency_key}"
    if receipt and spot.learner.has_receipt(receipt):
        raise StoredAlready
    return receipt


Receipt = Annotated[str | None, Depends(_receipt)]
"""Is committed with a frame's label, so that a repeat is known after a restart, when the frame is gone."""
