"""A short vector of doubles that Numba keeps in registers.

Numba vectorises only simple inner loops, and never keeps a block of sums in registers across one.
With this type the kernels do. LLVM turns it into NEON, AVX2 or AVX-512, whichever the CPU has.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from edge_runtime.lsq.layout import Array

# Four of these, the sums of one strip, take half of the CPU's vector registers.
WIDTH = 32 if "+avx512f" in binding.get_host_cpu_features().flatten() else 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ("reassoc", "contract")


class Lanes(types.Type):  # type: ignore[misc]
    """The Numba type of a vector of WIDTH doubles."""


_LANES = Lanes(f"lanes{WIDTH}")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(result: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """What `intrinsic` wants for an operation: its signature, and how to write its code."""

    def typed(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values)

        return result(*kinds), generate

    return typed


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_address(builder, data, offset), align=8)


def _store(builder: Any, data: Any, offset: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, data, offset), align=8)


def _prefetch(builder: Any, data: Any, offset: Any) -> None:
    number = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    for line in range(0, WIDTH, 8):
        address = builder.bitcast(builder.gep(data, [builder.add(offset, offset.type(line))]), cgutils.voidptr_t)
        builder.call(function, [address, number(0), number(3), number(1)])  # To read, soon, as data.


def _spread(builder: Any, data: Any, offset: Any) -> Any:
    blank = _VECTOR(None)
    first = builder.insert_element(blank, builder.load(builder.gep(data, [offset])), cgutils.int32_t(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=_FLAGS), addend, flags=_FLAGS)


def _total(builder: Any, lanes: Any) -> Any:
    double = ir.DoubleType()
    kind = ir.FunctionType(double, [double, _VECTOR])
    reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f64")
    return builder.call(reduce, [double(-0.0), lanes], fastmath=_FLAGS)


# An offset counts doubles from the start of a contiguous array, whatever its shape. It is not checked.
if TYPE_CHECKING:

    def load(array: Array, offset: int) -> Lanes:
        """Read WIDTH neighbouring elements."""

    def store(array: Array, offset: int, lanes: Lanes) -> None:
        """Write WIDTH neighbouring elements."""

    def prefetch(array: Array, offset: int) -> None:
        """Hint to the CPU that a `load` will follow. `offset` may point past the end."""

    def spread(array: Array, offset: int) -> Lanes:
        """Copy one element into every lane."""

    def fma(left: Lanes, right: Lanes, addend: Lanes) -> Lanes:
        """Compute left × right + addend in each lane."""

    def total(lanes: Lanes) -> float:
        """Sum the lanes."""

    def zeros() -> Lanes:
        """Return a vector of zeros."""

else:
    load = intrinsic(lambda _, array, offset: _instruction(_LANES, _load)(array, offset))
    store = intrinsic(lambda _, array, offset, lanes: _instruction(types.void, _store)(array, offset, lanes))
    prefetch = intrinsic(lambda _, array, offset: _instruction(types.void, _prefetch)(array, offset))
    spread = intrinsic(lambda _, array, offset: _instruction(_LANES, _spread)(array, offset))
    fma = intrinsic(lambda _, left, right, addend: _instruction(_LANES, _fma)(left, right, addend))
    total = intrinsic(lambda _, lanes: _instruction(types.float64, _total)(lanes))
    zeros = intrinsic(lambda _: _instruction(_LANES, lambda builder: _VECTOR(None))())
