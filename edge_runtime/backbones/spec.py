"""Says exactly which features a state holds."""

import hashlib
from functools import cached_property

import msgspec

from edge_runtime.backbones import catalogue
from edge_runtime.inputs.preprocessing import Preprocessing


class BackboneSpec(msgspec.Struct, frozen=True, dict=True):
    """The exact identity of a backbone: its weights, preprocessing and number of features."""

    name: str
    """A built-in name, or the file name of the user's own network."""
    weights: str
    """The SHA-256 of the source weights."""
    preprocessing: Preprocessing
    dimensions: int
    built_in: bool = True
    adopted: tuple[str, ...] = ()
    """The original classes, if this is the front of an adopted classifier."""
    prior: str = ""
    """The SHA-256 of what that classifier knew."""

    @classmethod
    def named(cls, name: str) -> "BackboneSpec":
        """The description of the built-in backbone with this name."""
        entry = catalogue.manifest(name)
        return cls(name, entry.sha256, entry.preprocessing, entry.dimensions)

    @property
    def stages(self) -> int:
        """How many more numbers follow the `dimensions` main features."""
        return catalogue.manifest(self.name).stages if self.built_in else 0

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for backbones whose features can be mixed. Precision and provider do not count."""
        return hashlib.sha256(
            msgspec.json.encode([self.weights, self.preprocessing, self.dimensions, *filter(None, [self.prior])])
        ).hexdigest()[:16]
