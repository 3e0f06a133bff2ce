"""Tells systemd how the daemon is doing. Without systemd it does nothing."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Send systemd a message such as READY=1. It never waits, and a failure is ignored."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def watchdog_interval() -> float | None:
    """How often to report in, which is well within what systemd allows."""
    allowed = os.environ.get("WATCHDOG_USEC")
    return int(allowed) / 4e6 if allowed else None
