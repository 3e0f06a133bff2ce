"""An image classifier that keeps learning where it is installed."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_runtime.learner.learner import Learner

__all__ = ["Learner"]


def __getattr__(name: str) -> Any:
    # On demand, so that the command line can set up NumPy's threads before NumPy loads.
    if name == "Learner":
        from edge_runtime.learner.learner import Learner

        return Learner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
