"""Ties a state to one backbone, since the features of two cannot be mixed."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import BackboneError, StorageError
from edge_runtime.files import write_atomically
from edge_runtime.head.prior import Prior
from edge_runtime.lsq import archive
from edge_runtime.store.folder import OWN_BACKBONE
from edge_runtime.store.journal import Journal
from edge_runtime.vision import catalogue
from edge_runtime.vision.backbone import Backbone
from edge_runtime.vision.custom import OwnBackbone
from edge_runtime.vision.spec import BackboneSpec


@dataclass(frozen=True, slots=True)
class Prepared:
    """A backbone, with what a state must keep of it: an own network's graph, and an adopted one's prior."""

    spec: BackboneSpec
    graph: bytes | None = None
    prior: bytes | None = None


Choice = str | os.PathLike[str] | OwnBackbone | Prepared
"""A built-in backbone's name, an ONNX file, or an adopted classifier."""


class Binding:
    """The first backbone stays for as long as the state holds examples."""

    def __init__(self, folder: Path, journal: Journal, choice: Choice | None) -> None:
        self._file, self._journal = folder / OWN_BACKBONE, journal
        self._stored = journal.setting("backbone", BackboneSpec)
        chosen = resolve(choice, self._stored)
        self.spec, self._graph, self._prior = chosen.spec, chosen.graph, chosen.prior
        # An adoption is worth keeping even with no examples, until another replaces it.
        if self._stored and (not journal.is_empty() or (self._stored.adopted and not chosen.prior)):
            require_same(self._stored, self.spec, folder)
            self.spec = self._stored

    def store(self) -> None:
        """Make the choice last. A user's own graph is copied, so that the state needs no other file."""
        if self._graph and self._graph != self._copy():
            try:
                write_atomically(self._file, [self._graph])
            except OSError as error:
                raise StorageError(f"{self._file} cannot be written: {error.strerror}.") from error
        self._graph = None
        if self._stored != self.spec:
            with self._journal.database.writing():
                self._journal.set("backbone", self.spec)
                self._journal.set("prior", self._prior or b"")
            self._stored, self._prior = self.spec, None

    def prior(self) -> Prior | None:
        if not self.spec.adopted:
            return None
        stored = self._prior or self._journal.setting("prior", bytes) or b""
        if hashlib.sha256(stored).hexdigest() != self.spec.prior:
            raise self._journal.database.damaged("the adopted classifier's weights fail their checksum")
        return Prior.from_arrays(self.spec.adopted, archive.decode(stored))

    def load(self, models: Path, threads: int | None, provider: str) -> Backbone:
        name = self.spec.name
        graph = catalogue.graph_for(name, models, provider) if self.spec.built_in else self._graph or self._copy()
        if not graph:
            raise BackboneError(
                f"{self._file} is missing or damaged. Restore it, or run `teach` once with --backbone {name}."
            )
        engines = models / "engines" / self.spec.fingerprint
        return Backbone(graph, self.spec.preprocessing, threads, provider, engines)

    def _copy(self) -> bytes | None:
        graph = self._file.read_bytes() if self._file.is_file() else b""
        return graph if hashlib.sha256(graph).hexdigest() == self.spec.weights else None


def resolve(choice: Choice | None, stored: BackboneSpec | None) -> Prepared:
    if isinstance(choice, Prepared):
        return choice
    if choice is None:
        if stored and not stored.built_in:
            return Prepared(stored)
        choice = stored.name if stored else catalogue.DEFAULT
    if isinstance(choice, str) and not is_file(choice):
        return Prepared(BackboneSpec.named(choice.lower()))
    own = choice if isinstance(choice, OwnBackbone) else OwnBackbone(choice)
    spec, graph = own.read()
    # The same file again needs no second statement of its preprocessing.
    return Prepared(
        stored if stored and stored.weights == spec.weights and not own.states_preprocessing else spec, graph
    )


def is_file(choice: str) -> bool:
    return choice.lower().endswith(".onnx") or "/" in choice


def require_same(stored: BackboneSpec, asked: BackboneSpec, folder: Path) -> None:
    if stored.fingerprint == asked.fingerprint:
        return
    if asked.adopted:
        raise BackboneError(f"{folder} holds examples already. Adopt into a new folder, with --state.")
    if stored.weights == asked.weights:
        difference = f"'{stored.name}' on {stored.preprocessing}, not on {asked.preprocessing}"
    else:
        difference = f"'{stored.name}', not " + ("this file" if asked.name == stored.name else f"'{asked.name}'")
    raise BackboneError(
        f"{folder} was taught with {difference}. Leave out --backbone, or teach a new folder with --state."
    )
