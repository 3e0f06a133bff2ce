"""Who may come in: the token, single-use sign-in codes, and the sessions that they open."""

import hashlib
import hmac
import logging
import os
import secrets
import threading
import time
from pathlib import Path

from edge_runtime.files import write_atomically
from edge_runtime.store.folder import TOKEN

log = logging.getLogger(__name__)

CODE_MINUTES = 10


class Keys:
    """Checks the token, and issues sign-in codes and sessions.

    A session is signed with the token. So it outlives a restart, and a new token ends them all.
    """

    def __init__(self, folder: Path) -> None:
        self._token = (os.environ.get("EDGE_RUNTIME_TOKEN", "").strip() or _stored_token(folder / TOKEN)).encode()
        self._codes: dict[bytes, float] = {}
        self._lock = threading.Lock()
        # Cookies ignore ports, so two daemons on one machine need two names.
        self.cookie = f"edge_runtime_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"

    def is_token(self, text: bytes) -> bool:
        """Whether this is the token, compared in constant time."""
        return hmac.compare_digest(text, self._token)

    def new_code(self) -> str:
        """Make a sign-in code that works once, within `CODE_MINUTES`."""
        code, now = secrets.token_urlsafe(16), time.monotonic()
        with self._lock:
            self._codes = {key: until for key, until in self._codes.items() if until > now}
            self._codes[self._sign(code)] = now + 60 * CODE_MINUTES
        return code

    def open_session(self, key: str) -> str | None:
        """A session for the token or an unused code."""
        with self._lock:
            is_code = self._codes.pop(self._sign(key), 0) > time.monotonic()
        return self._session(secrets.token_hex(8)) if is_code or self.is_token(_bytes(key)) else None

    def is_session(self, text: str) -> bool:
        """Whether this is a session that was signed with the current token."""
        return hmac.compare_digest(_bytes(text), _bytes(self._session(text.partition(".")[0])))

    def _session(self, nonce: str) -> str:
        return f"{nonce}.{self._sign(f'session {nonce}').hex()}"

    def _sign(self, text: str) -> bytes:
        return hmac.digest(self._token, _bytes(text), "sha256")


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _stored_token(path: Path) -> str:
    fresh = secrets.token_urlsafe(32)
    try:
        # A file that is empty or cut short must not become a token that anyone can guess.
        if path.exists() and len(stored := path.read_text("ascii", "ignore").strip("\0 \r\n")) >= 16:
            return stored
        write_atomically(path, [f"{fresh}\n".encode()], mode=0o640)
    except OSError as error:
        log.warning("%s cannot be used (%s), so only `edge-runtime link` lets you in.", path, error.strerror)
    return fresh
