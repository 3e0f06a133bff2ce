"""Ties a state to one backbone, since the features of two cannot be mixed."""

import copy
import hashlib
from dataclasses import replace
from pathlib import Path

from edge_runtime.backbones.choice import Choice, Prepared, require_same, resolve
from edge_runtime.backbones.embedding import Detail
from edge_runtime.backbones.encoder import Encoder, Hardware
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BackboneError, BackboneLost
from edge_runtime.files import save_file
from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.centred import Head
from edge_runtime.head.config import HeadConfig
from edge_runtime.head.prior import Prior
from edge_runtime.head.protocol import AnyHead
from edge_runtime.lsq import archive
from edge_runtime.store.folder import OWN_BACKBONES
from edge_runtime.store.journal import Journal
from edge_runtime.store.settings import Tuning


class StateNetwork:
    """A state's backbone: which one it is, its copy in the folder, and the encoder that runs it.

    The first backbone stays for as long as the state holds examples, or until a refit moves them.
    """

    spec: BackboneSpec
    encoder: Encoder
    _graph: bytes | None
    _prior: bytes | None

    def __init__(self, folder: Path, journal: Journal, choice: Choice | None, hardware: Hardware) -> None:
        self._folder, self._journal, self._hardware = folder, journal, hardware
        self._stored, self._first = journal.settings.backbone(), journal.settings.tuning().first_backbone
        chosen, self._detail = resolve(choice, self._stored), journal.settings.detail()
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
        """The name of an own graph's copy in the state folder, which has its hash in it."""
        return OWN_BACKBONES.replace("*", f"-{hashlib.sha256(graph).hexdigest()[:16]}")

    def moved(self, chosen: Prepared) -> "StateNetwork":
        """The same state on another backbone. It is for the caller to store the change."""
        other = copy.copy(self)
        other._stored, other._first = chosen.spec, self._first or self.spec
        other._choose(chosen)
        return other

    def at_detail(self, detail: Detail | None) -> "StateNetwork":
        """The same state with another detail. It is for the caller to store the change."""
        other, encoder = copy.copy(self), self.encoder
        other._detail = detail
        other.encoder = Encoder(self.spec, self._hardware, other._own_graph, encoder.first, detail)
        return other

    def new_head(self, config: HeadConfig) -> AnyHead:
        """An empty head for this backbone: an adopted network's own last layer, or else the centred one."""
        if prior := self.prior():
            return AdoptedHead(prior)
        return Head(config.inputs(self.spec.dimensions, self.spec.stages) + config.lift, config.ridge)

    def store(self) -> None:
        """Store the chosen backbone in the state, so that later starts use it."""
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
        """Copy a user's own graph into the state folder, so that the state needs no other file."""
        if self._graph and not self._copy():
            file = self._folder / self.file_name(self._graph)
            save_file(file, self._graph)
        self._graph = None

    def drop_unused_graphs(self) -> None:
        """Delete the copies of graphs, except today's and those that a rollback, an undo or a redo would go to."""
        steps = [each.tuned for each in self._journal.steps.changes("refit", "rollback") if each.tuned]
        formers = filter(None, [self._journal.settings.tuning().former, *(each.former for each in steps)])
        specs = [self.spec, *(each.backbone for each in steps), *(each.backbone for each in formers)]
        needed = {spec.weights for spec in specs if spec}
        for path in self._folder.glob(OWN_BACKBONES):
            if hashlib.sha256(path.read_bytes()).hexdigest() not in needed:
                path.unlink()

    def check(self) -> None:
        """Raise an error unless the state has all that it needs of its backbone."""
        self.prior()
        if not self.spec.built_in:
            self._own_graph()

    def prior(self) -> Prior | None:
        """The adopted classifier's prior, checked against its checksum, or None for any other backbone."""
        if not self.spec.adopted:
            return None
        stored = self._prior or self._journal.settings.get("prior", bytes) or b""
        if hashlib.sha256(stored).hexdigest() != self.spec.prior:
            raise self._journal.database.damaged("the adopted classifier's weights fail their checksum")
        return Prior.from_arrays(self.spec.adopted, archive.decode(stored))

    def _choose(self, chosen: Prepared) -> None:
        self.spec, self._graph, self._prior = chosen.spec, chosen.graph, chosen.prior
        first = self._first if chosen.spec == self._stored else None
        self.encoder = Encoder(chosen.spec, self._hardware, self._own_graph, first, self._detail)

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


def _may_have_taught(spec: BackboneSpec, journal: Journal) -> bool:
    known = journal.contents.backbones() | {each.fingerprint for each in journal.members.all().values()}
    if "" not in known:
        return spec.fingerprint in known
    widths = [len(journal.contents.all_features(id_)) for id_ in journal.selection.after(0, 1)]
    return set(widths) <= {spec.dimensions, spec.dimensions + spec.stages}
