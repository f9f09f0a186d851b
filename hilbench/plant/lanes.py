"""Compiles the plant's numpy equations to vector instructions, as a numba intrinsic.

The equations work on arrays of shape (rows, lanes): a row per wheel, or one row for the body,
and a lane per vehicle. They select instead of branching. So running them once on `Traced` values,
which stand for LLVM vectors, writes their machine code, with no loop left to vectorise: one
vehicle gets its four wheels side by side, and a fleet several vehicles as well. Nothing is
reordered or fused, so numpy and every width give the same bits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hilbench.plant.layout import LAYOUT, View

_DOUBLE = ir.DoubleType()
_OPERATIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "negative": "fneg",
}
_COMPARISONS = {"less": "<", "greater": ">"}
_EXTREMES = {"minimum": ">", "maximum": "<"}  # a NaN in the first argument comes through
_FUNCTIONS = {"sqrt": "sqrt", "absolute": "fabs", "rint": "rint", "copysign": "copysign"}


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """An LLVM vector that behaves as an array of shape (rows, lanes)."""

    def __init__(self, memory: _Memory, vector: ir.Value) -> None:
        self.memory, self.vector = memory, vector

    def __len__(self) -> int:
        return self.vector.type.count // self.memory.lanes

    def __getitem__(self, rows: slice | list[int]) -> Traced:
        picked = np.arange(self.vector.type.count).reshape(len(self), -1)[rows].ravel().tolist()
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picked)), picked)
        shuffled = self.memory.builder.shuffle_vector(self.vector, self.vector, mask)
        return Traced(self.memory, shuffled)

    def __bool__(self) -> bool:
        raise TypeError("the step cannot branch on a value; use np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, _method: str, *inputs: Any, **_out: Any) -> Traced:
        builder, name = self.memory.builder, ufunc.__name__
        vectors = self.memory.broadcast(inputs)
        if name in _OPERATIONS:
            result = getattr(builder, _OPERATIONS[name])(*vectors)
        elif name in _COMPARISONS:
            result = builder.fcmp_ordered(_COMPARISONS[name], *vectors)
        elif name in _EXTREMES:
            result = builder.select(builder.fcmp_ordered(_EXTREMES[name], *vectors), *vectors[::-1])
        else:
            kind = vectors[0].type
            function = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(kind, [kind] * len(vectors)),
                f"llvm.{_FUNCTIONS[name]}.v{kind.count}f64",
            )
            result = builder.call(function, vectors)
        return Traced(self.memory, result)

    def __array_function__(self, function: Any, _types: Any, inputs: Any, _options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        return Traced(self.memory, self.memory.builder.select(*self.memory.broadcast(inputs)))


class _Memory:
    """The float64 array of shape (cells, lanes) at an address, sliced by rows."""

    def __init__(self, builder: ir.IRBuilder, address: ir.Value, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.start = builder.bitcast(address, _DOUBLE.as_pointer())

    def __getitem__(self, rows: slice) -> Traced:
        kind = self._vector_type(rows.stop - rows.start)
        return Traced(self, self.builder.load(self._pointer(rows), align=8, typ=kind))

    def __setitem__(self, rows: slice, value: Traced | float) -> None:
        self.builder.store(self._widen(value, rows.stop - rows.start), self._pointer(rows), align=8)

    def broadcast(self, values: tuple[Traced | float, ...]) -> list[ir.Value]:
        rows = max(len(value) for value in values if isinstance(value, Traced))
        return [self._widen(value, rows) for value in values]

    def _widen(self, value: Traced | float, rows: int) -> ir.Value:
        if not isinstance(value, Traced):
            return ir.Constant(self._vector_type(rows), [float(value)] * (rows * self.lanes))
        return (value[[0] * rows] if len(value) == 1 < rows else value).vector

    def _vector_type(self, rows: int) -> ir.VectorType:
        return ir.VectorType(_DOUBLE, rows * self.lanes)

    def _pointer(self, rows: slice) -> ir.Value:
        first = self.builder.gep(self.start, [ir.IntType(64)(rows.start * self.lanes)])
        return self.builder.bitcast(first, self._vector_type(rows.stop - rows.start).as_pointer())


def kernel(equations: Callable[[View], None]) -> Any:
    """`equations(car)` for compiled code, which passes a CAR or a block of any width."""

    @intrinsic
    def run(_typing: Any, record: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            equations(View(_Memory(builder, args[0], lanes=record.size // LAYOUT.itemsize)))
            return context.get_dummy_value()

        return types.void(record), generate

    return run
