"""Numbers for Numba code that hold `LANES` values each, and live in vector registers.

`Real` and `Complex` have Python's arithmetic, lane by lane and in single precision. A plain number stands for itself in
every lane. No operation mixes lanes, so what one lane computes never depends on the others. LLVM lowers the vectors to
whatever the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.jit import intrinsic

LANES = 8

Real: TypeAlias = Any
Complex: TypeAlias = Any
Lanes: TypeAlias = Any  # an array of either

_FLOATS, _INTEGERS, _BITS = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(1)))
_FUSED = ("contract",)
_CACHE_LINE = 64


class _LaneType(types.Type):  # type: ignore[misc]
    pass


_REAL, _COMPLEX, _MASK = map(_LaneType, ("RealLanes", "ComplexLanes", "MaskLanes"))
_STORED_AS = {_REAL: _FLOATS, _COMPLEX: ir.ArrayType(_FLOATS, 2), _MASK: _BITS}


@register_model(_LaneType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LaneType) -> None:
        super().__init__(manager, kind, _STORED_AS[kind])


def allocate(*shape: int) -> Float32Array:
    """Return zeros for `reals`, or for `complexes` if the shape ends with 2. No vector straddles a cache line."""
    size = 4 * LANES * int(np.prod(shape))
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(np.float32).reshape(*shape, LANES)


def _viewer(kind: _LaneType, axes: int) -> Any:
    """Make a function that views a contiguous float32 array as one of `kind`, which takes up its last axes."""

    def view(typing: Any, array: Any) -> Any:
        assert array.dtype == types.float32 and array.layout == "C"
        result = types.Array(kind, array.ndim - axes, "C", aligned=False)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            old = context.make_array(array)(context, builder, *arguments)
            new = context.make_array(result)(context, builder)
            shape, strides = (cgutils.unpack_tuple(builder, each)[:-axes] for each in (old.shape, old.strides))
            data = builder.bitcast(old.data, new.data.type)
            context.populate_array(
                new, data=data, shape=shape, strides=strides, itemsize=4 * LANES * axes, meminfo=None
            )
            return new._getvalue()

        return result(array), generate

    return intrinsic(view)


reals, complexes = _viewer(_REAL, 1), _viewer(_COMPLEX, 2)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Spread plain numbers over the lanes. A complex operand becomes a pair of vectors."""

    def spread(value: Any, kind: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), _index(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    def operand(kind: Any, value: Any) -> Any:
        if kind == _COMPLEX or isinstance(kind, types.Complex):
            parts = builder.extract_value(value, 0), builder.extract_value(value, 1)
            return parts if kind == _COMPLEX else tuple(spread(part, kind.underlying_float) for part in parts)
        return value if isinstance(kind, _LaneType) else spread(value, kind)

    return list(map(operand, kinds, values))


def _generator(emit: Callable[..., Any]) -> Any:
    """Wrap a function that takes an LLVM builder and the operands, and emits an operation."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = emit(builder, *_operands(context, builder, signature.args, arguments))
        return cgutils.pack_array(builder, result) if isinstance(result, tuple) else result

    return generate


def _extend(function: Any, arity: int, emit: Callable[..., Any], result: _LaneType | None = None) -> None:
    """Make one of Python's functions work on lanes. By default the result is of the widest kind of its operands."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, keywords: Any) -> Any:
            if len(kinds) != arity or not any(isinstance(kind, _LaneType) for kind in kinds):
                return None
            is_complex = any(kind == _COMPLEX or isinstance(kind, types.Complex) for kind in kinds)
            return (result or (_COMPLEX if is_complex else _REAL))(*map(types.unliteral, kinds))

    either = [(_LaneType,)] if arity == 1 else [(_LaneType,) * 2, (_LaneType, types.Number), (types.Number, _LaneType)]
    for kinds in either:
        lower_builtin(function, *kinds)(_generator(emit))


def _index(number: int) -> Any:
    return ir.IntType(32)(number)


def _by_parts(instruction: str) -> Callable[..., Any]:
    def emit(b: Any, x: Any, y: Any) -> Any:
        apply = getattr(b, instruction)
        if type(x) is tuple:
            return tuple(apply(*pair, flags=_FUSED) for pair in zip(x, y, strict=True))
        return apply(x, y, flags=_FUSED)

    return emit


_add, _subtract = _by_parts("fadd"), _by_parts("fsub")


def _multiply(b: Any, x: Any, y: Any) -> Any:
    if type(x) is tuple and type(y) is tuple:
        (real, imag), (of_real, of_imag) = _multiply(b, x, y[0]), _multiply(b, x, y[1])
        return _subtract(b, real, of_imag), _add(b, imag, of_real)
    if type(y) is tuple:
        x, y = y, x
    return tuple(b.fmul(part, y, flags=_FUSED) for part in x) if type(x) is tuple else b.fmul(x, y, flags=_FUSED)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(b: Any, x: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{LANES}f32"), [x])

    return emit


for _function, _emit in {
    operator.add: _add,
    operator.iadd: _add,
    operator.sub: _subtract,
    operator.isub: _subtract,
    operator.mul: _multiply,
    operator.imul: _multiply,
    operator.truediv: lambda b, x, y: b.fdiv(x, y),
    min: lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y),  # like `max`, it gives the second for a NaN
    max: lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y),
}.items():
    _extend(_function, 2, _emit)
_extend(abs, 1, _llvm("fabs"))
_extend(np.sqrt, 1, _llvm("sqrt"))
_extend(np.floor, 1, _llvm("floor"))
_extend(operator.neg, 1, lambda b, x: b.fneg(x))
_extend(operator.lt, 2, lambda b, x, y: b.fcmp_ordered("<", x, y), _MASK)
_extend(operator.gt, 2, lambda b, x, y: b.fcmp_ordered(">", x, y), _MASK)
_extend(operator.eq, 2, lambda b, x, y: b.fcmp_ordered("==", x, y), _MASK)


def _function_of(result: Any, emit: Callable[..., Any]) -> Any:
    """Make a function for compiled code, of as many operands as `emit` takes after its builder."""
    generate = _generator(emit)
    definitions = (
        lambda typing, x: (result(x), generate),
        lambda typing, x, y: (result(x, y), generate),
        lambda typing, x, y, z: (result(x, y, z), generate),
    )
    return intrinsic(definitions[emit.__code__.co_argcount - 2])


def _pick(b: Any, table: Any, places: Any) -> Any:
    numbers, picked = b.fptosi(places, _INTEGERS), _FLOATS(None)
    for lane in map(_index, range(LANES)):
        picked = b.insert_element(picked, b.extract_element(table, b.extract_element(numbers, lane)), lane)
    return picked


spread = _function_of(_REAL, lambda b, number: number)
where = _function_of(_REAL, lambda b, mask, x, y: b.select(mask, x, y))
pick = _function_of(_REAL, _pick)  # for each lane, the lane of a table whose number it holds
rect = _function_of(_COMPLEX, lambda b, real, imag: (real, imag))
real = _function_of(_REAL, lambda b, number: number[0])
imag = _function_of(_REAL, lambda b, number: number[1])
bits_of = _function_of(types.int64, lambda b, mask: b.zext(b.bitcast(mask, ir.IntType(LANES)), ir.IntType(64)))
# These two read a float's bit pattern as a whole number, and the other way round.
pattern_of = _function_of(_REAL, lambda b, x: b.sitofp(b.bitcast(x, _INTEGERS), _FLOATS))
with_pattern = _function_of(_REAL, lambda b, x: b.bitcast(b.fptosi(x, _INTEGERS), _FLOATS))


@intrinsic
def lane_of(typing: Any, row: Any, index: Any, lane: Any) -> Any:
    """Read one lane of `row[index]`, which is a `Real`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.gep(context.make_array(row)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.gep(builder.bitcast(vector, ir.FloatType().as_pointer()), [arguments[2]]))

    return types.float32(row, types.intp, types.intp), generate
