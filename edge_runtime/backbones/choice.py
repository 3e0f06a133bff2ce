"""Turns what a user names as a backbone into its exact description."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.backbones import catalogue
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BackboneError


@dataclass(frozen=True, slots=True)
class Prepared:
    """A backbone, with what a state must keep of it: an own network's graph, and an adopted one's prior."""

    spec: BackboneSpec
    graph: bytes | None = None
    prior: bytes | None = None


Choice = str | os.PathLike[str] | OwnBackbone | Prepared
"""A built-in backbone's name, an ONNX file, or an adopted classifier."""


def resolve(choice: Choice | None, stored: BackboneSpec | None) -> Prepared:
    """Turn a user's choice into an exact backbone. With no choice it is the stored one, or else the default."""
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
    """Whether a choice is a path, rather than the name of a built-in backbone."""
    return choice.lower().endswith(".onnx") or "/" in choice


def require_same(stored: BackboneSpec, asked: BackboneSpec, folder: Path) -> None:
    """Raise BackboneError, with the way out, unless the asked backbone gives the same features as the stored one."""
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
