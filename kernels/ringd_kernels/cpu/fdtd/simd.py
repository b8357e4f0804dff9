"""The update of eight cells in a row, as vector instructions.

LLVM vectorises the plain loop too, but at half this speed: it cannot know that most octets have no wall in them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ringd_kernels.util.jit import intrinsic

OCTET = 8
# Arithmetic on subnormals is many times slower, so a decaying field is flushed well before it reaches them.
NEGLIGIBLE = 2.0**-110

_FLOATS, _BYTES = ir.VectorType(ir.FloatType(), OCTET), ir.VectorType(ir.IntType(8), OCTET)


@intrinsic
def step_octet(typing: Any, rule: Any, cuts: Any, spared: Any, u: Any, other: Any, i: Any, row: Any, plane: Any) -> Any:
    """`stencil.next_pressure` for the cells from `i` on, all with that rule and those cut links.

    A cell whose byte of the word `spared` is not zero is left as it is.
    """

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        rule, cuts, spared, u, other, i, row, plane = arguments
        zeros = ir.Constant(_FLOATS, None)

        def call(name: str, *values: Any) -> Any:
            kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
            return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{OCTET}f32"), values)

        def at(field: Any, index: Any) -> Any:
            return b.bitcast(b.gep(field, [index]), _FLOATS.as_pointer())

        def across(bit: int, index: Any) -> Any:
            """What lies across a cut link may lie outside the grid, so it is not even loaded."""
            cut = b.trunc(b.lshr(cuts, cuts.type(bit)), ir.IntType(1))
            return b.select(cut, zeros, b.load(at(u, b.select(cut, i, index)), align=4))

        def spread(value: Any) -> Any:
            first = b.insert_element(zeros, value, ir.IntType(32)(0))
            return b.shuffle_vector(first, zeros, ir.Constant(ir.VectorType(ir.IntType(32), OCTET), None))

        x, y, z = (
            b.fadd(across(2 * axis, b.sub(i, stride)), across(2 * axis + 1, b.add(i, stride)))
            for axis, stride in enumerate((i.type(1), row, plane))
        )
        of_centre, of_links, of_older = map(spread, cgutils.unpack_tuple(b, rule))
        centre, older = b.load(at(u, i), align=4), b.load(at(other, i), align=4)
        value = call("fma", of_centre, centre, call("fma", of_links, b.fadd(b.fadd(x, y), z), b.fmul(of_older, older)))
        value = b.select(b.fcmp_ordered("<", call("fabs", value), spread(ir.FloatType()(NEGLIGIBLE))), zeros, value)
        stepped = b.icmp_unsigned("==", b.bitcast(spared, _BYTES), ir.Constant(_BYTES, None))
        # Adding zero changes nothing, but averts a masked store, which is slow on AMD's cores.
        b.store(b.select(stepped, value, b.fadd(older, zeros)), at(other, i), align=4)

    whole = types.int64
    return types.void(rule, whole, whole, u, other, whole, whole, whole), generate
