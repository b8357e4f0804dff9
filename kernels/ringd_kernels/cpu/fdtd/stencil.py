"""What the update of a cell has in common on both grids, as in `cuda/fdtd/stencil.cuh`.

The operations and their order are the same as on the GPU, so the two backends differ only where values are tiny.
"""

from typing import Any

import numpy as np

from ringd_kernels.util.jit import internal

from .native import fma, pointer
from .simd import NEGLIGIBLE

EACH = 0x0101010101010101  # repeats one code in each byte of a word
ZERO = np.float32(0)
_NEGLIGIBLE = np.float32(NEGLIGIBLE)


@internal()
def next_pressure(rule: Any, centre: Any, around: Any, older: Any) -> Any:
    value = fma(rule[0], centre, fma(rule[1], around, rule[2] * older))
    return ZERO if abs(value) < _NEGLIGIBLE else value


@internal()
def coefficients(rule: Any) -> Any:
    return rule.centre, rule.links, rule.older


@internal()
def strides(setup: Any) -> tuple[Any, Any, Any]:
    """Return the cells in a row, in a plane and in the grid."""
    row = 4 * np.int64(setup.quads)
    return row, row * setup.rows, row * setup.rows * setup.planes


@internal()
def codes_at(codes: Any, cell: int) -> Any:
    """Return eight cells' codes as one word. The array is padded, so this may read past the last cell."""
    return pointer(np.int64(codes) + cell, np.int64)[0]
