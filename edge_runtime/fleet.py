"""Shares learning between devices: each gives a summary of its own examples, and adds up everyone else's."""

import secrets
import socket
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.recipe import STANDARD
from edge_runtime.keeper import Keeper
from edge_runtime.limits import MAX_CLASSES, MAX_DEVICES
from edge_runtime.replay import new_head
from edge_runtime.reports import Export, Fleet, Member, Merged
from edge_runtime.store.contribution import Contribution, Facts
from edge_runtime.store.members import Membership


class Sharing:
    """Any thread may call it."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._members = keeper, keeper.journal.members

    def status(self) -> Fleet:
        with self._keeper.turn:
            own = self._members.membership()
            members = [
                Member(each.device, each.name, each.revision, sum(each.counts.values()), own.has_dropped(each.device))
                for each in self._members.all()
            ]
            return Fleet(own.device, own.revision, own.exported != self._news(), members)

    def export(self, name: str | None = None) -> Export:
        return self._keeper.at_leisure(lambda: self._export((name or socket.gethostname())[:100]))

    def merge(self, contributions: Sequence[bytes]) -> list[Merged | str]:
        """One commit. One that is refused gives the reason in its place."""
        keeper, outcomes = self._keeper, list[Merged | str]()
        with keeper.changing():
            known, classes = {each.device: each for each in self._members.all()}, set(keeper.model.readout.classes)
            for data in contributions:
                try:
                    outcomes.append(self._merge(data, known, classes))
                except BadInput as error:
                    outcomes.append(str(error))
        return outcomes

    def set_dropped(self, device: str, dropped: bool) -> Member:
        """`device` is an id or a name. The verdict reaches the others with the next export."""
        with self._keeper.turn:
            found = [each for each in self.status().members if device in (each.device, each.name)]
            if not found:
                raise NotFound(f"There is no device '{device}' in the fleet. `edge-runtime fleet` lists them.")
            if len(found) > 1:
                raise BadInput(f"Several devices are named '{device}'. Give an id, as `edge-runtime fleet` lists them.")
            member, own = found[0], self._members.membership()
            if member.dropped != dropped:
                verdicts = own.verdicts | {member.device: own.verdicts.get(member.device, 0) + 1}
                with self._keeper.changing():
                    self._members.set_membership(replace(own, verdicts=verdicts, exported=""))
        return Member(member.device, member.name, member.revision, member.examples, dropped)

    def leave(self, new_id: bool = False) -> int:
        """Returns how many devices' contributions went."""
        with self._keeper.changing():
            own, count = self._members.membership(), len(self._members.all())
            self._members.clear()
            self._members.set_membership(Membership() if new_id else Membership(own.device, own.revision))
        return count

    def _news(self) -> str:
        edition = self._keeper.journal.edition(self._keeper.binding.spec.fingerprint)
        return f"{edition.fingerprint} {edition.position.number} {edition.position.stamp} {edition.window}"

    def _export(self, name: str) -> Export:
        keeper = self._keeper
        with keeper.turn:
            model, own = keeper.model, self._members.membership()
            if not own.device or own.exported != self._news():
                # By the clock as well, so that a state from a backup does not fall behind what it once sent.
                revision = max(own.revision + 1, time.time_ns() // 1_000_000)
                own = Membership(own.device or secrets.token_hex(6), revision, self._news(), own.verdicts)
                self._members.set_membership(own)
            held, prior = keeper.journal.selection.held(model.cutoffs), model.binding.prior()
        counts, spec = dict(sorted(Counter(held.values()).items())), model.binding.spec
        summary = new_head(spec, prior, STANDARD).summarise(counts, keeper.blocks(model, held, STANDARD))
        device, backbone = str(own.device), (spec.name[:255], spec.fingerprint, spec.dimensions)
        facts = Facts(device, name, own.revision, *backbone, summary.counts, own.verdicts)
        return Export(device, own.revision, len(held), Contribution(facts, summary).encode())

    def _merge(self, data: bytes, known: dict[str, Facts], classes: set[str]) -> Merged:
        contribution = Contribution.decode(data)
        facts, own = contribution.facts, self._members.membership()
        self._check(contribution)
        held = known.get(facts.device)
        if facts.device == own.device and facts.revision > own.revision:
            raise BadInput(
                f"'{facts.name}' has this device's id, so one state is a copy of the other. "
                "Run `edge-runtime fleet leave --new-id` on the copy."
            )
        result = (
            "own"
            if facts.device == own.device
            else "unchanged"
            if held and held.revision >= facts.revision
            else "merged"
        )
        verdicts = own.verdicts | {device: n for device, n in facts.verdicts.items() if n > own.verdicts.get(device, 0)}
        if max(len(verdicts), len(known) + (result == "merged" and not held)) > MAX_DEVICES:
            raise BadInput(f"A fleet has {MAX_DEVICES:,} devices at most. Split it into several.")
        if result == "merged":
            if len(classes | facts.counts.keys()) > MAX_CLASSES:
                raise BadInput(f"With '{facts.name}' there would be more than {MAX_CLASSES:,} classes.")
            self._keeper.journal.require_room(len(data))
            self._members.put(facts, data)
            known[facts.device] = facts
            classes.update(facts.counts)
        if verdicts != own.verdicts:
            self._members.set_membership(own := replace(own, verdicts=verdicts))
        result = "dropped" if result == "merged" and own.has_dropped(facts.device) else result
        return Merged(facts.device, facts.name, facts.revision, contribution.summary.examples, result)

    def _check(self, contribution: Contribution) -> None:
        facts, summary, spec = contribution.facts, contribution.summary, self._keeper.binding.spec
        if (facts.fingerprint, facts.dimensions) != (spec.fingerprint, spec.dimensions):
            raise BadInput(
                f"'{facts.name}' uses another backbone ('{facts.backbone}') than this device ('{spec.name}'). "
                "A fleet shares one: move either with `edge-runtime refit --backbone`."
            )
        # Products that any true examples have: 1ᵀ1 = n, and for the centred head YᵀY = diag(counts) and ‖x‖ ≤ 1.
        count, errors = summary.examples, [np.square(summary.ones).sum() - summary.examples]
        if not spec.adopted:
            targets, counts = summary.targets(list(facts.counts)), np.array(list(facts.counts.values()))
            errors += [*(summary.ones @ targets - counts), *(np.square(targets).sum(axis=0) - counts)]
            errors += [max(np.square(summary.features).sum() - count, 0), np.count_nonzero(counts == 0) * (count + 1)]
        if np.abs(errors).max() > 1e-9 * count:
            raise BadInput(f"The numbers from '{facts.name}' cannot come from examples. Export it again.")
