"""Updates consecutive cells with vector instructions.

LLVM also vectorises the plain loop, but at half this speed, because it cannot know that most vectors contain no wall.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ringd_kernels.util.jit import intrinsic

LANES = 8
# Arithmetic on subnormals is many times slower, so a decaying field is flushed well before it reaches them.
NEGLIGIBLE = 2.0**-110


class _Vectors:
    """Writes the instructions for some cells from `i` on, in the current field `u`."""

    def __init__(self, builder: Any, lanes: int, u: Any, i: Any) -> None:
        self.b, self.i, self._lanes, self._u = builder, i, lanes, u
        self._floats = ir.VectorType(ir.FloatType(), lanes)
        self.zeros = ir.Constant(self._floats, None)

    def load(self, index: Any) -> Any:
        return self.b.load(self._at(self._u, index), align=4)

    def pair(self, index: Any, stride: Any) -> Any:
        """Return the sum of the cells one stride before and one after an index."""
        return self.b.fadd(self.load(self.b.sub(index, stride)), self.load(self.b.add(index, stride)))

    def update(self, rule: Any, around: Any, skipped: Any, other: Any) -> None:
        b, codes = self.b, ir.VectorType(ir.IntType(8), self._lanes)
        of_centre, of_links, of_older = map(self._spread, cgutils.unpack_tuple(b, rule))
        centre, older = self.load(self.i), b.load(self._at(other, self.i), align=4)
        value = self._call("fma", of_centre, centre, self._call("fma", of_links, around, b.fmul(of_older, older)))
        tiny = b.fcmp_ordered("<", self._call("fabs", value), self._spread(ir.FloatType()(NEGLIGIBLE)))
        word = b.trunc(skipped, ir.IntType(8 * self._lanes))
        stepped = b.icmp_unsigned("==", b.bitcast(word, codes), ir.Constant(codes, None))
        # Adding zero changes nothing, but avoids a masked store, which is slow on AMD's cores.
        result = b.select(stepped, b.select(tiny, self.zeros, value), b.fadd(older, self.zeros))
        b.store(result, self._at(other, self.i), align=4)

    def _at(self, field: Any, index: Any) -> Any:
        return self.b.bitcast(self.b.gep(field, [index]), self._floats.as_pointer())

    def _call(self, name: str, *values: Any) -> Any:
        kind = ir.FunctionType(self._floats, [self._floats] * len(values))
        function = cgutils.get_or_insert_function(self.b.module, kind, f"llvm.{name}.v{self._lanes}f32")
        return self.b.call(function, values)

    def _spread(self, value: Any) -> Any:
        first = self.b.insert_element(self.zeros, value, ir.IntType(32)(0))
        return self.b.shuffle_vector(first, self.zeros, ir.Constant(ir.VectorType(ir.IntType(32), self._lanes), None))


def _cubic_sum(v: _Vectors, cuts: Any, row: Any, plane: Any) -> Any:
    b, i = v.b, v.i

    def across(bit: int, index: Any) -> Any:
        """Load the neighbours across a link. Those across a cut link may lie outside the grid, and are not read."""
        cut = b.trunc(b.lshr(cuts, cuts.type(bit)), ir.IntType(1))
        return b.select(cut, v.zeros, v.load(b.select(cut, i, index)))

    x, y, z = (
        b.fadd(across(2 * axis, b.sub(i, stride)), across(2 * axis + 1, b.add(i, stride)))
        for axis, stride in enumerate((i.type(1), row, plane))
    )
    return b.fadd(b.fadd(x, y), z)


def _fcc_sum(v: _Vectors, shift: Any, row: Any, plane: Any) -> Any:
    b, i = v.b, v.i
    diagonal = b.fadd(v.pair(b.sub(i, plane), row), v.pair(b.add(i, plane), row))
    here, shifted = (b.fadd(v.pair(index, plane), v.pair(index, row)) for index in (i, b.add(i, shift)))
    return b.fadd(diagonal, b.fadd(here, shifted))


def _stepper(lanes: int, sum_of_links: Callable[[_Vectors, Any, Any, Any], Any]) -> Any:
    """Return a function that applies `stencil.next_pressure` to that many cells from `i` on, all with the same rule.

    Its argument `links` is their cut links on the cubic grid, and their row's shift on the FCC grid. A cell is left
    unchanged if its byte of the word `skipped` is not zero.
    """

    def step(typing: Any, rule: Any, links: Any, skipped: Any, u: Any, other: Any, i: Any, row: Any, plane: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            rule, links, skipped, u, other, i, row, plane = arguments
            vectors = _Vectors(builder, lanes, u, i)
            vectors.update(rule, sum_of_links(vectors, links, row, plane), skipped, other)

        whole = types.int64
        return types.void(rule, whole, whole, u, other, whole, whole, whole), generate

    return intrinsic(step)


step_cubic_vector = _stepper(LANES, _cubic_sum)
step_fcc_vector = _stepper(LANES, _fcc_sum)
step_fcc_quad = _stepper(4, _fcc_sum)
