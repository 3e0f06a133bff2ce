"""The errors that a user can act on. Each message names the cause and the way out."""


class EdgeRuntimeError(Exception):
    """The base of every error that the product raises on purpose."""


class BadInput(EdgeRuntimeError, ValueError):
    """A picture, label, array or option cannot be used. Nothing was changed."""


class NotFound(BadInput):
    """An example, class or frame does not exist, or no longer does."""


class WrongStep(BadInput):
    """An undo or a redo has met another step than the one that it was meant for."""


class BackboneError(EdgeRuntimeError):
    """A backbone cannot be had or run, or is not the one that the state was taught with."""


class BackboneLost(BackboneError):
    """Damage has hidden which backbone a state was taught with."""


class StorageError(EdgeRuntimeError):
    """The disk refused: it is full, read-only or closed to this user. Nothing was changed."""


class SpotNotOpen(EdgeRuntimeError):
    """A daemon runs, but does not have this spot's state open. The message says why."""


class StateBusy(EdgeRuntimeError):
    """Another process is writing to the state."""


class StateDamaged(EdgeRuntimeError):
    """The journal is missing, broken or of a newer format."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or message
        """Without the file's name and the way out."""
