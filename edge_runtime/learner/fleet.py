"""Shares learning between devices: each gives a summary of its own examples, and adds up everyone else's."""

import hashlib
import secrets
import socket
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.backbones.embedding import detail_text
from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.config import STANDARD
from edge_runtime.learner.erasure import Eraser
from edge_runtime.learner.framing import own_framing
from edge_runtime.learner.rosters import marks_by_class, roster
from edge_runtime.learner.shared_patches import largest, pieces_of, require_possible
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import State
from edge_runtime.limits import MAX_CLASSES, MAX_DEVICES, SAMPLE
from edge_runtime.results.fleet import Export, FleetStatus, Meeting, Member, Merged
from edge_runtime.results.words import count
from edge_runtime.store.changes import Change
from edge_runtime.store.contribution import FORMER_NAMES, Contribution, Facts
from edge_runtime.store.members import Membership
from edge_runtime.store.selection import quotas
from edge_runtime.store.traces import Erasure

COPIED = (
    "has this device's id, so one state is a copy of the other. Run `edge-runtime fleet leave --new-id` on the copy."
)


class Fleet:
    """One state's part in a fleet: it exports its own contribution, and merges the others'. Thread-safe."""

    def __init__(self, state: State, eraser: Eraser) -> None:
        self._state, self._eraser = state, eraser

    def status(self) -> FleetStatus:
        """This device's id and revision, and the members whose contributions it holds."""
        with self._state.locked() as journal:
            own = journal.members.membership()
            return FleetStatus(
                device=own.device,
                revision=own.revision,
                has_news=own.exported != self._news(),
                members=[self._member(each, own) for each in journal.members.all().values()],
                has_forgotten=0 < own.revision <= own.erased,
                has_left=own.has_left,
                meeting=own.meeting,
            )

    def export(self, name: str | None = None) -> Export:
        """Make this device's contribution, under `name` or else the host's name."""
        return self._state.without_lock(lambda: self._export((name or socket.gethostname())[:100]))

    def merge(self, contributions: Sequence[bytes], automatic: bool = False) -> list[Merged | str]:
        """Merge contributions in one commit, which unless `automatic` is one step of undo.

        One that is refused gives the reason in its place.
        """
        state, outcomes, replaced = self._state, list[Merged | str](), dict[str, int]()
        with state.changing() as journal:
            before = journal.members.membership()
            if automatic and before.has_left:
                return ["This device has left the fleet."] * len(contributions)
            known = {each.device: each for each in journal.members.all().values()}
            classes = set(state.model.readout.classes)
            for data in contributions:
                try:
                    outcomes.append(self._merge(data, known, classes, replaced))
                except BadInput as error:
                    outcomes.append(str(error))
            after = journal.members.membership()
            dropped = {
                each: not now for each in after.verdicts if (now := after.has_dropped(each)) != before.has_dropped(each)
            }
            _follow_classes(self._state)
            if (replaced or dropped) and not automatic:
                words = " and ".join(_described(known[device]) for device in list(replaced)[:3]) or "verdicts"
                words += f" and {count(len(replaced) - 3, 'more device')}" * (len(replaced) > 3)
                journal.steps.begin("fleet merge", Change(f"of {words}", contributions=replaced, dropped=dropped))
        with state.locked():
            state.publish(*(each for each in outcomes if isinstance(each, Merged) and each.result == "merged"))
        self._eraser.finish()
        return outcomes

    def set_dropped(self, device: str, dropped: bool) -> Member:
        """Drop or admit a device, given by its id or name. The verdict reaches the others with the next export."""
        with self._state.locked() as journal:
            found = [each for each in journal.members.all().values() if device in (each.device, each.name)]
            if not found:
                raise NotFound(f"There is no device '{device}' in the fleet. `edge-runtime fleet` lists them.")
            if len(found) > 1:
                raise BadInput(f"Several devices are named '{device}'. Give an id, as `edge-runtime fleet` lists them.")
            if journal.members.membership().has_dropped(found[0].device) != dropped:
                with self._state.changing():
                    before = swap_members(self._state, Change(dropped={found[0].device: dropped}))
                    step = replace(before, words=f"of {_described(found[0])}")
                    journal.steps.begin("fleet drop" if dropped else "fleet admit", step)
            return self._member(found[0], journal.members.membership())

    def leave(self, new_id: bool = False) -> int:
        """Erase the others' contributions, and stop sharing through a broker. Returns how many devices they were of.

        With `new_id` it goes on sharing, as another device.
        """
        with self._state.changing() as journal:
            own, devices = journal.members.membership(), len(journal.members.all())
            if new_id:
                disowned = (*own.disowned, *filter(None, [own.device]))
                journal.members.set_membership(Membership(secrets.token_hex(6), disowned=disowned))
            else:
                journal.members.set_membership(replace(own, verdicts={}, exported="", has_left=True))
            if devices or (own.device and not own.has_left):
                journal.members.clear()
                journal.steps.begin("fleet leave", Change(f"from {count(devices, 'device')}"))
                journal.settings.owe(Erasure())
        self._eraser.finish()
        return devices

    def join(self) -> None:
        """Share through a broker again, after `leave`."""
        with self._state.locked() as journal:
            if (own := journal.members.membership()).has_left:
                journal.members.set_membership(replace(own, has_left=False))

    def note_meeting(self, meeting: Meeting | None) -> None:
        """Note the broker that is about to retain this device's contribution, or with None that it no longer does."""
        with self._state.locked() as journal:
            if (own := journal.members.membership()).meeting != meeting:
                journal.members.set_membership(replace(own, meeting=meeting))

    def hear_of(self, revision: int) -> bool:
        """Note that the fleet knows this revision of this very device.

        Returns False if only a copy of the state can have made it.
        """
        with self._state.locked() as journal:
            own = journal.members.membership()
            if revision <= own.revision:
                return True
            # The next export overtakes it. After a restore that is due at once, since the fleet is out of date.
            if own.restored:
                journal.members.set_membership(replace(own, revision=revision, exported="", restored=False))
            elif revision > own.heard:
                journal.members.set_membership(replace(own, heard=revision))
            return own.restored

    def _member(self, facts: Facts, own: Membership) -> Member:
        is_other = facts.fingerprint != self._state.encoder.spec.fingerprint
        examples = sum(facts.counts.values())
        return Member(facts.device, facts.name, facts.revision, examples, own.has_dropped(facts.device), is_other)

    def _news(self) -> str:
        position, window = self._state.journal.position(), self._state.journal.settings.window()
        encoder, marks = self._state.encoder, zlib.crc32(repr(self._state.journal.settings.marks()).encode())
        return f"{encoder.spec.fingerprint} {position.number} {position.stamp} {window} {encoder.detail} {marks}"

    def _first_id(self) -> str:
        """The same again if a backup from before joining is restored here, and another on a cloned card."""
        seed = self._state.journal.settings.get("seed", str) or secrets.token_hex()
        return hashlib.sha256(f"{seed} {uuid.getnode()} {self._state.folder.resolve()!a}".encode()).hexdigest()[:12]

    def _export(self, name: str) -> Export:
        state = self._state
        with state.locked() as journal:
            selection = journal.selection
            model, own = state.model, journal.members.membership()
            if not own.device or own.exported != self._news():
                # By the clock as well, for a state folder that was copied back by hand.
                revision = max(own.revision + 1, own.heard + 1, time.time_ns() // 1_000_000)
                own = replace(own, device=own.device or self._first_id(), revision=revision, exported=self._news())
                journal.members.set_membership(own)
            held, head = selection.held(model.cutoffs), state.network.new_head(STANDARD)
            counts = dict(sorted(Counter(held.values()).items()))
            shares = quotas(counts, SAMPLE) if head.is_calibrated_on_examples else {}
            lots = {
                id_: lot for each, share in shares.items() for lot, id_ in selection.drawn(each, share, model.cutoffs)
            }
            library, marked = model.shelf.library, marks_by_class(journal, journal.settings.marks(), model.cutoffs)
            rosters = {
                each: roster(journal, each, library.space, model.cutoffs, (), marked.get(each, []))
                for each in largest(counts if model.judge else {})
            }
            patch_lots = {id_: lot for each in rosters.values() for lot, id_, _ in selection.lots(each.ids)}
            heard = {each.device: each.revision for each in journal.members.all().values()}
            framing = own_framing(journal)
        sample, spec = {id_: held.pop(id_) for id_ in lots}, model.encoder.spec
        rest = dict(sorted(Counter(held.values()).items()))
        summary = head.summarise(rest, state.blocks(model, held, STANDARD))
        rows = [np.zeros((0, spec.dimensions)), *(block for block, _ in state.blocks(model, sample, STANDARD))]
        facts = Facts(
            device=str(own.device),
            name=name,
            revision=own.revision,
            backbone=spec.name[:255],
            fingerprint=spec.fingerprint,
            dimensions=spec.dimensions,
            counts=dict.fromkeys(spec.adopted, 0) | counts,
            verdicts=own.verdicts,
            heard=heard,
            erased=own.erased,
            formerly=_former_names(model, list(counts)),
            has_sample=head.is_calibrated_on_examples,
            sample=[(label, lots[id_]) for id_, label in sample.items()],
            detail=detail_text(model.encoder.detail),
            framing=framing,
        )
        contribution = Contribution(
            facts, summary, np.concatenate(rows, dtype=np.float32), pieces_of(library.apart(), rosters, patch_lots)
        )
        return Export(facts.device, facts.revision, contribution.examples, contribution.encode())

    def _merge(self, data: bytes, known: dict[str, Facts], classes: set[str], replaced: dict[str, int]) -> Merged:
        contribution = Contribution.decode(data)
        facts, own = contribution.facts, self._state.journal.members.membership()
        self._check(contribution)
        held, is_own = known.get(facts.device), facts.device == own.device
        if not self.hear_of(facts.revision if is_own else facts.heard.get(str(own.device), 0)) and is_own:
            raise BadInput(f"'{facts.name}' {COPIED}")
        result = "own" if is_own else "unchanged" if held and held.revision >= facts.revision else "merged"
        own = (before := self._state.journal.members.membership()).hearing(facts.verdicts)
        if max(len(own.verdicts), len(known) + (result == "merged" and not held)) > MAX_DEVICES:
            raise BadInput(f"A fleet has {MAX_DEVICES:,} devices at most. Split it into several.")
        if result == "merged":
            if len(classes | facts.counts.keys()) > MAX_CLASSES:
                raise BadInput(f"With '{facts.name}' there would be more than {MAX_CLASSES:,} classes.")
            has_forgotten = facts.erased > (held.erased if held else 0)
            if not (held and has_forgotten):  # No budget keeps a forget from arriving.
                self._state.journal.require_room(len(data))
            if has_forgotten:
                self._state.journal.settings.owe(Erasure(contributions={facts.device: facts.erased}))
            replaced.setdefault(facts.device, self._state.journal.members.put(contribution))
            known[facts.device] = facts
            classes.update(facts.counts)
        if own != before:
            self._state.journal.members.set_membership(own)
        result = "dropped" if result == "merged" and own.has_dropped(facts.device) else result
        return Merged(facts.device, facts.name, facts.revision, contribution.examples, result)

    def _check(self, contribution: Contribution) -> None:
        facts, summary, spec = contribution.facts, contribution.summary, self._state.encoder.spec
        if (facts.fingerprint, facts.dimensions) != (spec.fingerprint, spec.dimensions):
            raise BadInput(
                f"'{facts.name}' uses another backbone ('{facts.backbone}') than this device ('{spec.name}'). "
                "A fleet shares one: move either with `edge-runtime refit --backbone`."
            )
        if not self._state.replica.could_come_from_examples(summary):
            raise BadInput(f"The numbers from '{facts.name}' cannot come from examples. Export it again.")
        if contribution.pieces:
            encoder = self._state.encoder
            is_used = facts.detail == detail_text(encoder.detail)
            require_possible(contribution.pieces, encoder.grid_shape if is_used else None, facts.name)


def swap_members(state: State, change: Change) -> Change:
    """Put a step's contributions and verdicts in force, and return those before. The caller holds the lock."""
    own = state.journal.members.membership()
    displaced = Change(
        contributions={
            device: state.journal.members.put_back(device, id_) for device, id_ in change.contributions.items()
        },
        dropped={device: own.has_dropped(device) for device in change.dropped},
    )
    for device, dropped in change.dropped.items():
        own = own.judging(device, dropped)
    state.journal.members.set_membership(own)
    _follow_classes(state)
    return displaced


def _follow_classes(state: State) -> None:
    """Number the fleet's classes. One that all its teachers have renamed keeps its number."""
    settings, foreign = state.journal.settings, state.journal.members.counts()
    classes = settings.classes()
    for name, former in state.journal.members.former_names().items():
        for old in sorted(former) if name in foreign and name not in classes.by_name else ():
            is_vacant = old not in foreign and old not in state.encoder.spec.adopted
            if old in classes.by_name and is_vacant and not state.journal.examples(old, limit=1):
                classes, _ = classes.moved(old, name, merging=False)
                break
    settings.set_classes(classes.including(foreign))


def _former_names(model: Snapshot, present: list[str]) -> dict[str, list[str]]:
    classes, names = model.classes, set(present)
    kin = {name: (classes.by_number[number] for number in sorted(classes.kin([name]))) for name in present}
    former = {name: [old for each in found for old in each.names if old not in names] for name, found in kin.items()}
    return {name: list(dict.fromkeys(old))[:FORMER_NAMES] for name, old in former.items() if old}


def _described(facts: Facts) -> str:
    return f"'{facts.name}' with {count(sum(facts.counts.values()), 'example')}"
