"""Who may come in: the token, single-use sign-in codes, and the sessions that they open."""

import hashlib
import hmac
import logging
import os
import secrets
import threading
import time
from pathlib import Path

from edge_runtime.errors import StorageError
from edge_runtime.files import write_atomically
from edge_runtime.store.folder import TOKEN

log = logging.getLogger(__name__)

CODE_MINUTES = 10

_SIGNED_OUT = "signed-out"


class Keys:
    """Checks the token, and issues sign-in codes and sessions.

    A session is signed with the token. So it outlives a restart, and a new token ends them all. Those that were
    ended one by one are listed in a file.
    """

    def __init__(self, folder: Path) -> None:
        self._token = (os.environ.get("EDGE_RUNTIME_TOKEN", "").strip() or _stored_token(folder / TOKEN)).encode()
        self._codes: dict[bytes, float] = {}
        self._lock = threading.Lock()
        self._ended_file = folder / _SIGNED_OUT
        self._ended = _ended_sessions(self._ended_file)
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
        """Whether this is a session that was signed with the current token, and has not been ended."""
        nonce = text.partition(".")[0]
        return hmac.compare_digest(_bytes(text), _bytes(self._session(nonce))) and nonce not in self._ended

    def end_session(self, text: str) -> None:
        """Refuse this session from now on, also after a restart."""
        with self._lock:
            if self.is_session(text):
                self._ended.add(text.partition(".")[0])
                try:
                    write_atomically(self._ended_file, [f"{nonce}\n".encode() for nonce in self._ended], mode=0o640)
                except OSError as error:
                    raise StorageError(
                        f"You are signed out only until the daemon restarts, since {self._ended_file} cannot be "
                        f"written: {error.strerror}. Change the token to end every session for good."
                    ) from error

    def _session(self, nonce: str) -> str:
        return f"{nonce}.{self._sign(f'session {nonce}').hex()}"

    def _sign(self, text: str) -> bytes:
        return hmac.digest(self._token, _bytes(text), "sha256")


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _ended_sessions(path: Path) -> set[str]:
    try:
        return set(path.read_text("ascii", "ignore").split())
    except FileNotFoundError:
        pass
    except OSError as error:
        log.warning("%s cannot be read (%s), so sessions that were ended work again.", path, error.strerror)
    return set()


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
