"""Which methods the socket serves, and their types. Both come from the classes themselves, so mypy checks each call."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import GenericAlias
from typing import Any, get_type_hints

from edge_runtime.backbones.choice import Prepared
from edge_runtime.learner.bulk import Bulk

# The daemon opens no path for a client, so a picture travels as its bytes and a backbone as prepared.
_AS_SENT = {"Picture": bytes, "Lesson": tuple[bytes, str, str], "Choice": Prepared}


@dataclass(frozen=True, slots=True)
class Method:
    """One method that can be called through the socket."""

    signature: inspect.Signature
    parameters: dict[str, Any]
    result: Any


@cache
def methods_of(kind: type) -> dict[str, Callable[..., Any]]:
    """The public methods of a class and its bases. Those of `Bulk` only make batches, and run in the client."""
    return {
        name: member
        for base in reversed(kind.__mro__)
        if base not in (Bulk, object)
        for name, member in vars(base).items()
        if inspect.isfunction(member) and not name.startswith("_")
    }


@cache
def described(kind: type, name: str) -> Method:
    """A method's types, from its annotations. Raises KeyError if it is not served."""
    function = methods_of(kind)[name]
    signature, hints = inspect.signature(function), get_type_hints(function, localns=_AS_SENT)
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            hints[parameter.name] = GenericAlias(tuple, (hints[parameter.name], ...))
    return Method(signature, hints, hints.pop("return"))
