"""Stand-ins for a running daemon's objects, whose methods go through its socket."""

from collections.abc import Callable
from typing import Any, TypeVar

from edge_runtime.daemon.adapters.socket.channel import Channel
from edge_runtime.daemon.adapters.socket.signatures import described, methods_of
from edge_runtime.learner.commands import Commands
from edge_runtime.learner.fleet import Fleet

_Served = TypeVar("_Served")


def remote(kind: type[_Served], channel: Channel, spot: str | None = None) -> _Served:
    """An object of a class that the daemon serves. It has the methods only."""
    served: type = kind

    def forwarding(name: str) -> Callable[..., Any]:
        def call(self: object, *arguments: object, **keywords: object) -> Any:
            method = described(served, name)
            _, *given = method.signature.bind(self, *arguments, **keywords).arguments.items()
            return channel.call(kind.__name__, name, method.result, spot, **dict(given))

        return call

    stand_in: _Served = object.__new__(
        type(kind.__name__, (kind,), {name: forwarding(name) for name in methods_of(served)})
    )
    return stand_in


def remote_learner(channel: Channel, spot: str | None = None) -> Commands:
    """One spot's learner in the daemon, with its fleet."""
    learner = remote(Commands, channel, spot)
    learner.fleet = remote(Fleet, channel, spot)
    return learner
