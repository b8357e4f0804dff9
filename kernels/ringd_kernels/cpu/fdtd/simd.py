"""Updates eight consecutive cells with vector instructions.

LLVM also vectorises the plain loop, but at half this speed, because it cannot know that most vectors contain no wall.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ringd_kernels.util.jit import intrinsic

LANES = 8
# Arithmetic on subnormals is many times slower, so a decaying field is flushed well before it reaches them.
NEGLIGIBLE = 2.0**-110

_FLOATS, _BYTES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(8), LANES)


@intrinsic
def step_vector(
    typing: Any, rule: Any, cuts: Any, skipped: Any, u: Any, other: Any, i: Any, row: Any, plane: Any
) -> Any:
    """Apply `stencil.next_pressure` to eight cells from `i` on, all with the same rule and cut links.

    A cell is left unchanged if its byte of the word `skipped` is not zero.
    """

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        rule, cuts, skipped, u, other, i, row, plane = arguments
        zeros = ir.Constant(_FLOATS, None)

        def call(name: str, *values: Any) -> Any:
            kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
            return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{LANES}f32"), values)

        def at(field: Any, index: Any) -> Any:
            return b.bitcast(b.gep(field, [index]), _FLOATS.as_pointer())

        def across(bit: int, index: Any) -> Any:
            """Load the neighbours across a link. Those across a cut link may lie outside the grid, and are not read."""
            cut = b.trunc(b.lshr(cuts, cuts.type(bit)), ir.IntType(1))
            return b.select(cut, zeros, b.load(at(u, b.select(cut, i, index)), align=4))

        def spread(value: Any) -> Any:
            first = b.insert_element(zeros, value, ir.IntType(32)(0))
            return b.shuffle_vector(first, zeros, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

        x, y, z = (
            b.fadd(across(2 * axis, b.sub(i, stride)), across(2 * axis + 1, b.add(i, stride)))
            for axis, stride in enumerate((i.type(1), row, plane))
        )
        of_centre, of_links, of_older = map(spread, cgutils.unpack_tuple(b, rule))
        centre, older = b.load(at(u, i), align=4), b.load(at(other, i), align=4)
        value = call("fma", of_centre, centre, call("fma", of_links, b.fadd(b.fadd(x, y), z), b.fmul(of_older, older)))
        value = b.select(b.fcmp_ordered("<", call("fabs", value), spread(ir.FloatType()(NEGLIGIBLE))), zeros, value)
        stepped = b.icmp_unsigned("==", b.bitcast(skipped, _BYTES), ir.Constant(_BYTES, None))
        # Adding zero changes nothing, but avoids a masked store, which is slow on AMD's cores.
        b.store(b.select(stepped, value, b.fadd(older, zeros)), at(other, i), align=4)

    whole = types.int64
    return types.void(rule, whole, whole, u, other, whole, whole, whole), generate
