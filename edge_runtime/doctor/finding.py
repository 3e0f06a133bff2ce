"""What a check gives, and whom it may ask."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one check, with the words that explain it."""

    check: str
    ok: bool | None
    """None if it was skipped."""
    detail: str

    def __str__(self) -> str:
        mark = {True: "ok", False: "FAILED", None: "skipped"}[self.ok]
        return f"{mark:8} {self.check}: {self.detail}"


@dataclass(frozen=True, slots=True)
class Person:
    """Someone at the device."""

    tell: Callable[[str], None]
    confirm: Callable[[str], bool]
