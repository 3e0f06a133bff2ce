"""What commands say about a fleet."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Member:
    """Another device of the fleet, as of the contribution that this one holds."""

    device: str
    name: str
    revision: int
    examples: int
    dropped: bool
    other_backbone: bool
    """Its contribution is from another backbone than this device has now, so it does not count."""


@dataclass(frozen=True, slots=True)
class Meeting:
    """Where a fleet meets. It holds no password."""

    fleet: str
    url: str
    user: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


@dataclass(frozen=True, slots=True)
class FleetStatus:
    """This device's place in its fleet, and the other members."""

    device: str | None
    """This device's id, once it has exported."""
    revision: int
    has_news: bool
    """Whether its examples have changed since that revision."""
    members: list[Member]
    has_forgotten: bool
    """Whether that revision holds something that is now forgotten."""
    has_left: bool
    meeting: Meeting | None
    """Where a broker retains its contribution."""


@dataclass(frozen=True, slots=True)
class Export:
    """This device's contribution, encoded for a file or a broker."""

    device: str
    revision: int
    examples: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Merged:
    """What became of one contribution that was offered for merging."""

    device: str
    name: str
    revision: int
    examples: int
    result: str
    """`merged`, `unchanged` for one that is no newer, `own`, or `dropped` for one that is kept but not counted."""
