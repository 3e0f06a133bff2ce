"""Ties a state to one backbone, since the features of two cannot be mixed."""

import hashlib
import os
from pathlib import Path

from edge_runtime.errors import BackboneError, StorageError
from edge_runtime.files import write_atomically
from edge_runtime.store.folder import OWN_BACKBONE
from edge_runtime.store.journal import Journal
from edge_runtime.vision import catalogue
from edge_runtime.vision.backbone import Backbone
from edge_runtime.vision.custom import OwnBackbone
from edge_runtime.vision.spec import BackboneSpec

Choice = str | os.PathLike[str] | OwnBackbone
"""A built-in backbone's name, or an ONNX file."""


class Binding:
    """The first backbone stays for as long as the state holds examples."""

    def __init__(self, folder: Path, journal: Journal, choice: Choice | None) -> None:
        self._file, self._journal = folder / OWN_BACKBONE, journal
        self._stored = journal.setting("backbone", BackboneSpec)
        self.spec, self._graph = resolve(choice, self._stored)
        if self._stored and not journal.is_empty():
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
            self._journal.set("backbone", self.spec)
            self._stored = self.spec

    def load(self, models: Path, threads: int | None, provider: str) -> Backbone:
        name = self.spec.name
        graph = catalogue.graph_for(name, models, provider) if self.spec.built_in else self._graph or self._copy()
        if not graph:
            raise BackboneError(f"{self._file} is missing or damaged. Run `teach` once with --backbone {name}.")
        engines = models / "engines" / self.spec.fingerprint
        return Backbone(graph, self.spec.preprocessing, threads, provider, engines)

    def _copy(self) -> bytes | None:
        graph = self._file.read_bytes() if self._file.is_file() else b""
        return graph if hashlib.sha256(graph).hexdigest() == self.spec.weights else None


def resolve(choice: Choice | None, stored: BackboneSpec | None) -> tuple[BackboneSpec, bytes | None]:
    """What a choice means, and the graph if it is a file."""
    if choice is None:
        if stored and not stored.built_in:
            return stored, None
        choice = stored.name if stored else catalogue.DEFAULT
    if isinstance(choice, str) and not is_file(choice):
        return BackboneSpec.named(choice.lower()), None
    own = choice if isinstance(choice, OwnBackbone) else OwnBackbone(choice)
    spec, graph = own.read()
    # The same file again needs no second statement of its preprocessing.
    return (stored if stored and stored.weights == spec.weights and not own.states_preprocessing else spec, graph)


def is_file(choice: str) -> bool:
    return choice.lower().endswith(".onnx") or "/" in choice


def require_same(stored: BackboneSpec, asked: BackboneSpec, folder: Path) -> None:
    if stored.fingerprint == asked.fingerprint:
        return
    if stored.weights == asked.weights:
        difference = f"'{stored.name}' on {stored.preprocessing}, not on {asked.preprocessing}"
    else:
        difference = f"'{stored.name}', not " + ("this file" if asked.name == stored.name else f"'{asked.name}'")
    raise BackboneError(
        f"{folder} was taught with {difference}. Leave out --backbone, or teach a new folder with --state."
    )
