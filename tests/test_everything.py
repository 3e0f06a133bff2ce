"""Seeded walks through every command, on a running daemon with a wired output, beside a model of what a user expects.

After each command a fresh part passes. Its scores must be NumPy's for the expected examples, and the expected output
must fire. That also shows that undo and redo restore both, that a failed call changed nothing, and that a backup
restores.
"""

import itertools
import os
import random
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from edge_runtime import Learner
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.choice import resolve
from edge_runtime.daemon.adapters.socket.channel import Channel
from edge_runtime.daemon.adapters.socket.client import remote_learner
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.inputs.preprocessing import Preprocessing
from edge_runtime.learner.restoring import unpacked
from edge_runtime.region import WHOLE, Region
from testbed.line import REJECT, SAFE, Line, part
from testbed.samples import files_with, save_network, solved_scores

REGIONS = WHOLE, Region(0, 0, 0.5, 1), Region(0.3, 0.2, 0.6, 0.7)
SIDES = 4, 5  # Of the two backbones. The peer has the first.
FINAL = "forget", "fleet leave"


@dataclass(frozen=True)
class Values:
    examples: dict = field(default_factory=dict)  # A part's seed → its id, label, and whether the camera saw it
    region: Region = WHOLE
    window: int | None = None
    budget: int | None = None
    side: int = SIDES[0]
    former_side: int | None = None
    renamed: dict = field(default_factory=dict)
    removed: frozenset = frozenset()
    peer: tuple = ()  # The seeds in its contribution

    def follow(self, name):
        return self.follow(self.renamed[name]) if name in self.renamed else name

    @property
    def classes(self):
        return sorted({label for _, label, _ in self.examples.values()})

    def without(self, seeds):
        return replace(self, examples={seed: each for seed, each in self.examples.items() if seed not in seeds})

    def moving(self, moves):
        """`moves` gives a label its new one, or None."""
        moved = {seed: (id_, moves(seed, label), camera) for seed, (id_, label, camera) in self.examples.items()}
        return replace(self, examples={seed: each for seed, each in moved.items() if each[1]})


@dataclass(frozen=True)
class World:
    """A step is its kind and the other side of it: values, or for a restore a whole world."""

    now: Values = field(default_factory=Values)
    done: tuple = ()
    undone: tuple = ()

    def without(self, seeds):
        done, undone = (
            tuple((kind, other.without(seeds)) for kind, other in each) for each in (self.done, self.undone)
        )
        return World(self.now.without(seeds), done, undone)


class Walk:
    def __init__(self, folder, seed):
        self.folder, self.state, self.rng = folder, folder / "state", random.Random(seed)
        self.networks = {side: save_network(folder / f"{side}.onnx", (1, 3, side, side)) for side in SIDES}
        self.backbones = {side: Backbone(path, Preprocessing(side, side)) for side, path in self.networks.items()}
        self.world, self.backups, self.is_dropped, self.peer_seeds = World(), [], False, ()
        self.seeds, self.names = itertools.count(), (f"class {number}" for number in itertools.count())
        self.peer = Learner.open(folder / "peer", self.networks[SIDES[0]])
        self.line = Line(self.state, self.networks[SIDES[0]])
        self.channel = Channel.connect(self.state)
        self.remote = remote_learner(self.channel)

    def close(self):
        self.channel.close(), self.line.close(), self.peer.close()

    @property
    def now(self):
        return self.world.now

    @property
    def counted_peer(self):
        return self.now.peer if self.now.side == SIDES[0] and not self.is_dropped else ()

    def step(self, kind, values, *, even_if_equal=False):
        if values != self.now or even_if_equal:
            self.world = World(values, (*self.world.done, (kind, self.now)))

    def refused(self, call, error=BadInput):
        steps = self.remote.steps(99)
        with pytest.raises(error):
            call()
        assert self.remote.steps(99) == steps

    def some_examples(self):
        return self.rng.sample(sorted(self.now.examples), min(self.rng.randint(1, 3), len(self.now.examples)))

    def check(self):
        now, frame = self.now, part(next(self.seeds))
        answer, outputs = self.line.inspect(frame)
        held = [(seed, "peer", False) for seed in self.counted_peer]
        for name in now.classes:
            members = sorted(
                (id_, seed, camera) for seed, (id_, label, camera) in now.examples.items() if label == name
            )
            held += [(seed, name, camera) for _, seed, camera in members[-(now.window or 999) :]]
        backbone, names = self.backbones[now.side], sorted({label for _, label, _ in held})
        looks = [(part(seed), now.region if camera else WHOLE) for seed, _, camera in held] + [(frame, now.region)]
        rows = np.array([backbone.features(backbone.view(*look)) for look in looks], float)
        scores = solved_scores(rows[:-1], [label for _, label, _ in held], rows[-1:])[0] if held else []
        assert answer.scores == pytest.approx(dict(zip(names, scores, strict=True)), abs=1e-6)
        defect = now.follow("scratches")
        if answer.label is None or (defect in now.removed and defect not in names):
            assert outputs == {SAFE}
        else:
            assert outputs == ({REJECT} if answer.label == defect else set())
        status = self.remote.status()
        assert (status.region, status.window, status.budget) == (now.region, now.window, now.budget)
        stored = {each.id: each.label for each in self.remote.examples(None)}
        assert stored == {id_: label for id_, label, _ in now.examples.values()}

    def press(self):
        button = self.rng.choice([1, 2])
        seed = next(seed for seed in self.seeds if seed % 3 == button - 1)
        self.line.inspect(part(seed))
        assert self.line.press(button) == (not self.now.budget)
        if not self.now.budget:
            example = self.remote.examples(None)[-1].id, self.now.follow(["ok", "scratches"][button - 1]), True
            self.step("press", replace(self.now, examples=self.now.examples | {seed: example}))

    def teach(self):
        label = self.rng.choice([*self.now.classes, next(self.names)])
        seeds = [next(self.seeds) for _ in range(self.rng.randint(1, 4))]

        def teach():
            return list(self.remote.teach_many((part(seed), label) for seed in seeds))

        if self.now.budget:
            return self.refused(teach, StorageError)
        new = {seed: (each.id, label, False) for seed, each in zip(seeds, teach(), strict=True)}
        return self.step("teach", replace(self.now, examples=self.now.examples | new))

    def relabel(self):
        if seeds := self.some_examples():
            name, ids = self.rng.choice(self.now.classes), [self.now.examples[seed][0] for seed in seeds]
            self.refused(lambda: self.remote.relabel(name, *ids, 10**6))
            self.remote.relabel(name, *ids)
            self.step("relabel", self.now.moving(lambda seed, label: name if seed in seeds else label))

    def edit_class(self):
        now = self.now
        if not now.classes:
            return self.refused(lambda: self.remote.remove_class("ok"))
        name = self.rng.choice([*now.classes, *[now.follow("scratches")] * (now.follow("scratches") in now.classes)])
        new = self.rng.choice([None, next(self.names), next(self.names), self.rng.choice(now.classes)])
        moved = now.moving(lambda _, label: new if label == name else label)
        if new is None:
            self.remote.remove_class(name)
            return self.step("remove", replace(moved, removed=now.removed | {name}))
        is_merge = new in now.classes
        (self.remote.merge_classes if is_merge else self.remote.rename_class)(name, new)
        removed = now.removed | {new} if name in now.removed and not is_merge else now.removed
        if new != name:
            self.step(
                "merge" if is_merge else "rename", replace(moved, renamed=now.renamed | {name: new}, removed=removed)
            )
        return None

    def forget(self):
        if seeds := self.some_examples():
            self.remote.forget(*(self.now.examples[seed][0] for seed in seeds))
            self.step("forget", self.now, even_if_equal=True)
            self.world = self.world.without(seeds)
            assert not any(files_with(part(seed)[-1500:-1400], self.state) for seed in seeds)

    def setting(self):
        kind = self.rng.choice(["region", "region", "window", "budget"])
        choices = {"region": REGIONS, "window": (None, None, 2, 5), "budget": (None, None, None, 1)}
        value = None if kind == "budget" and self.now.budget else self.rng.choice(choices[kind])
        getattr(self.remote, f"set_{kind}")(value)
        self.step(kind, replace(self.now, **{kind: value}))

    def refit(self):
        now, other = self.now, sum(SIDES) - self.now.side
        if self.rng.random() < 0.4:
            call, kind, values = self.remote.roll_back, "rollback", replace(now, side=other, former_side=None)
        else:
            call, kind = lambda: self.remote.refit(resolve(self.networks[other], None)), "refit"
            values = replace(now, side=other, former_side=now.side)
        if self.counted_peer or (kind == "rollback" and not now.former_side):
            return self.refused(call)
        call()
        return self.step(kind, values)

    def fleet(self):
        now, chance = self.now, self.rng.random()
        if now.peer and chance < 0.2:
            self.remote.fleet.leave(False)
            self.step("fleet leave", replace(now, peer=()))
            self.is_dropped = False
        elif now.peer and chance < 0.6:
            self.is_dropped = not self.is_dropped
            self.remote.fleet.set_dropped("peer", self.is_dropped)
            self.step("fleet drop" if self.is_dropped else "fleet admit", now, even_if_equal=True)
        elif len(self.peer_seeds) < 6:
            self.peer_seeds += (next(self.seeds),)
            self.peer.teach(part(self.peer_seeds[-1]), "peer")
            data = [self.peer.fleet.export("peer").data]
            if now.side != SIDES[0]:
                assert "another backbone" in self.remote.fleet.merge(data, False)[0]
            elif now.budget:
                self.refused(lambda: self.remote.fleet.merge(data, False), StorageError)
            else:
                self.remote.fleet.merge(data, False)
                self.step("fleet merge", replace(now, peer=self.peer_seeds))

    def backup(self):
        if not self.is_dropped:  # A verdict belongs to the fleet, and no restore takes it back.
            self.line.learner.backup(file := self.folder / f"{len(self.backups)}.backup")
            self.backups.append((file, self.world))

    def restore(self):
        if self.backups and not any(kind.startswith("fleet ") and kind != "fleet merge" for kind, _ in self.world.done):
            file, saved = self.rng.choice(self.backups)
            if any(kind in ("fleet drop", "fleet admit") for kind, _ in (*saved.done, *self.world.undone)):
                return
            with unpacked(file, self.state):
                _, kept = self.remote.install_unpacked()
            self.world = World(saved.now, (*saved.done, ("restore", self.world))) if kept else saved

    def restart(self):
        self.channel.close(), self.line.close()
        self.line = Line(self.state)
        self.channel = Channel.connect(self.state)
        self.remote = remote_learner(self.channel)
        assert self.remote.verify().ok

    def undo(self):
        done, finals = list(self.world.done), set()
        while done and (done[-1][0] in FINAL or self.is_empty(*done[-1])):
            finals |= {done.pop()[0]} & {*FINAL}
        if not done or (finals and done[-1][0] != "remove"):
            self.refused(lambda: self.remote.undo(None))
        if not done or "fleet leave" in finals:
            return
        kind, other = done.pop()
        step = next(each for each in self.remote.steps(999) if not (each.undone or each.final))
        self.refused(lambda: self.remote.undo(step.step + 1))
        if not finals and self.rng.random() < 0.5:
            assert self.line.press(3) == (kind == "press")
        if not self.is_undone(step):
            assert self.remote.undo(step.step if finals else None).kind == kind
        if kind == "restore":
            self.world = replace(other, undone=((kind, replace(self.world, done=tuple(done))),))
        else:
            self.world = World(other, tuple(done), (*self.world.undone, (kind, self.now)))
        self.is_dropped ^= kind in ("fleet drop", "fleet admit")

    def redo(self):
        if not self.world.undone:
            return self.refused(lambda: self.remote.redo(None))
        *undone, (kind, other) = self.world.undone
        assert self.remote.redo(None).kind == kind
        if kind == "restore":
            self.world = replace(other, done=(*other.done, (kind, replace(self.world, undone=()))))
        else:
            self.world = World(other, (*self.world.done, (kind, self.now)), tuple(undone))
        self.is_dropped ^= kind in ("fleet drop", "fleet admit")
        return None

    def is_empty(self, kind, before):
        """A step whose examples have all been forgotten since."""
        return kind in ("teach", "press", "relabel") and before.examples == self.now.examples

    def is_undone(self, step):
        return any(each.undone for each in self.remote.steps(999) if each.step == step.step)


COMMANDS = {
    **{Walk.press: 8, Walk.teach: 3, Walk.relabel: 2, Walk.edit_class: 4, Walk.forget: 1.5, Walk.setting: 3},
    **{
        Walk.refit: 0.7,
        Walk.fleet: 2,
        Walk.backup: 1,
        Walk.restore: 1.5,
        Walk.restart: 0.7,
        Walk.undo: 8,
        Walk.redo: 4,
    },
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "4"))))
def test_any_mix_of_commands_gives_the_expected_answers_and_outputs(tmp_path, seed):
    with closing(Walk(tmp_path, seed)) as walk:
        for command in walk.rng.choices(list(COMMANDS), list(COMMANDS.values()), k=100):
            print(command.__name__, end=" ")
            command(walk)
            walk.check()
        assert walk.remote.verify().ok
