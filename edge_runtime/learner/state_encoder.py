"""Ties a state to one backbone, since the features of two cannot be mixed."""

import copy
import hashlib
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from edge_runtime.backbones import catalogue
from edge_runtime.backbones.backbone import Backbone, View
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BackboneError, BackboneLost
from edge_runtime.files import save_file
from edge_runtime.head.prior import Prior
from edge_runtime.inputs.pictures import Picture, decode
from edge_runtime.lsq import archive
from edge_runtime.store.folder import OWN_BACKBONES
from edge_runtime.store.journal import Journal
from edge_runtime.store.settings import Tuning


@dataclass(frozen=True, slots=True)
class Prepared:
    """A backbone, with what a state must keep of it: an own network's graph, and an adopted one's prior."""

    spec: BackboneSpec
    graph: bytes | None = None
    prior: bytes | None = None


Choice = str | os.PathLike[str] | OwnBackbone | Prepared
"""A built-in backbone's name, an ONNX file, or an adopted classifier."""


@dataclass(frozen=True, slots=True)
class Hardware:
    models: str
    """The folder of the built-in backbones."""
    threads: int | None
    provider: str


class StateEncoder:
    """The first backbone stays for as long as the state holds examples, or until a refit moves them."""

    spec: BackboneSpec
    _graph: bytes | None
    _prior: bytes | None
    _backbone: Backbone | None
    _loading: "threading.Lock"

    def __init__(self, folder: Path, journal: Journal, choice: Choice | None, hardware: Hardware) -> None:
        self._folder, self._journal, self.hardware = folder, journal, hardware
        self._stored, self._first = journal.settings.backbone(), journal.settings.tuning().first_backbone
        chosen = resolve(choice, self._stored)
        # An adoption is worth keeping even with no examples, until another replaces it.
        holds_examples = not journal.is_empty() or journal.members.all()
        if self._stored and (holds_examples or (self._stored.adopted and not chosen.prior)):
            # A configuration that names the backbone of before a refit must not keep the daemon from starting.
            if not (self._first and self._first.weights == chosen.spec.weights != self._stored.weights):
                require_same(self._stored, chosen.spec, folder)
            chosen = (
                replace(chosen, spec=self._stored)
                if chosen.spec.weights == self._stored.weights
                else Prepared(self._stored)
            )
        elif not self._stored and holds_examples and (choice is None or not _may_have_taught(chosen.spec, journal)):
            raise BackboneLost(
                f"{folder} has lost the name of its backbone. "
                "Give the one that it was taught with: `edge-runtime repair --backbone NAME|FILE.onnx`."
            )
        self._choose(chosen)

    @staticmethod
    def file_name(graph: bytes) -> str:
        return OWN_BACKBONES.replace("*", f"-{hashlib.sha256(graph).hexdigest()[:16]}")

    @property
    def is_loaded(self) -> bool:
        return self._backbone is not None

    @property
    def backbone(self) -> Backbone:
        with self._loading:
            self._backbone = self._backbone or self._load()
            return self._backbone

    def moved(self, chosen: Prepared) -> "StateEncoder":
        """The same state on another backbone. It is for the caller to store the change."""
        other = copy.copy(self)
        other._choose(chosen)
        other._stored, other._first = chosen.spec, self._first or self.spec
        return other

    def digest(self, picture: Picture, view: View) -> bytes:
        """A picture stays the same example after a move to a backbone that sees other pixels of it."""
        first, now = (self._first or self.spec).preprocessing, self.spec.preprocessing
        if (first.size, first.enlarging) == (now.size, now.enlarging):
            return view.digest
        return replace(view, pixels=first.resize(decode(picture, first.size))).digest

    def store(self) -> None:
        """Make the choice last."""
        self.keep_graph()
        if self._stored != self.spec:
            journal, settings = self._journal, self._journal.settings
            with journal.database.writing():
                settings.set("backbone", self.spec)
                settings.set("prior", self._prior or b"")
                settings.set_classes(settings.classes().including(self.spec.adopted))
                if self._stored:  # It starts afresh.
                    settings.set("tuning", Tuning())
                    journal.steps.drop_undone()
                    journal.steps.drop_kinds("refit", "rollback")
                    journal.purge_examples()
                journal.contents.name_backbone(self.spec.fingerprint)
                journal.contents.settle()
            self._stored, self._first, self._prior = self.spec, None, None
            self.drop_unused_graphs()

    def keep_graph(self) -> None:
        """A user's own graph is copied, so that the state needs no other file."""
        if self._graph and not self._copy():
            file = self._folder / self.file_name(self._graph)
            save_file(file, self._graph)
        self._graph = None

    def drop_unused_graphs(self) -> None:
        """All but today's, and those that a rollback, an undo or a redo would go to."""
        steps = [each.tuned for each in self._journal.steps.changes("refit", "rollback") if each.tuned]
        formers = filter(None, [self._journal.settings.tuning().former, *(each.former for each in steps)])
        specs = [self.spec, *(each.backbone for each in steps), *(each.backbone for each in formers)]
        needed = {spec.weights for spec in specs if spec}
        for path in self._folder.glob(OWN_BACKBONES):
            if hashlib.sha256(path.read_bytes()).hexdigest() not in needed:
                path.unlink()

    def check(self) -> None:
        """Whether the state has all that it needs of its backbone."""
        self.prior()
        if not self.spec.built_in:
            self._own_graph()

    def prior(self) -> Prior | None:
        if not self.spec.adopted:
            return None
        stored = self._prior or self._journal.settings.get("prior", bytes) or b""
        if hashlib.sha256(stored).hexdigest() != self.spec.prior:
            raise self._journal.database.damaged("the adopted classifier's weights fail their checksum")
        return Prior.from_arrays(self.spec.adopted, archive.decode(stored))

    def _choose(self, chosen: Prepared) -> None:
        self.spec, self._graph, self._prior = chosen.spec, chosen.graph, chosen.prior
        self._backbone = None
        self._loading = threading.Lock()

    def _load(self) -> Backbone:
        spec, models, provider = self.spec, Path(self.hardware.models), self.hardware.provider
        graph = catalogue.graph_for(spec.name, models, provider) if spec.built_in else self._own_graph()
        engines = models / "engines" / spec.fingerprint
        return Backbone(graph, spec.preprocessing, self.hardware.threads, provider, engines, spec.fingerprint)

    def _own_graph(self) -> bytes:
        if not (graph := self._graph or self._copy()):
            raise BackboneError(
                f"The copy of {self.spec.name} in {self._folder} is missing or damaged. "
                f"Restore a backup, or run `teach` once with --backbone {self.spec.name}."
            )
        return graph

    def _copy(self) -> bytes | None:
        graphs = (path.read_bytes() for path in self._folder.glob(OWN_BACKBONES))
        return next((graph for graph in graphs if hashlib.sha256(graph).hexdigest() == self.spec.weights), None)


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


def _may_have_taught(spec: BackboneSpec, journal: Journal) -> bool:
    known = journal.contents.backbones() | {each.fingerprint for each in journal.members.all().values()}
    if "" not in known:
        return spec.fingerprint in known
    widths = [len(journal.contents.all_features(id_)) for id_ in journal.selection.after(0, 1)]
    return set(widths) <= {spec.dimensions, spec.dimensions + spec.stages}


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
        f"{folder} was taught with {difference}. Leave out --backbone, "
        f"or move its examples with `edge-runtime refit --backbone {asked.name}`."
    )
