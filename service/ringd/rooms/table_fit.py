"""The compiled loops that fit weights on a bank of branches to absorption coefficients. A batch fits thousands."""

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.impedance import COSINES, SHARES
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.jit import internal, loop

_ROUNDS = 12
_MAX_PIVOTS = 1000


def fit_weights(
    basis: NDArray[np.complex128], wanted: Float64Array, guesses: Float64Array, importance: Float64Array
) -> Float64Array:
    """Return a row of weights, none negative, for each row of `wanted` coefficients, by the Gauss–Newton method.

    `basis` has a row for each frequency. `guesses` are the real admittances that absorb as much as is wanted.
    """
    count = basis.shape[1]
    weights, equations = np.empty((len(wanted), count)), np.empty((2, count, count + 1))
    row, is_free = np.empty(count + 1), np.empty(count, np.bool_)
    _fit(basis.real.copy(), basis.imag.copy(), wanted, guesses, importance, weights, equations, row, is_free)
    return weights


@loop
def _fit(
    real: Float64Array,
    imag: Float64Array,
    wanted: Float64Array,
    guesses: Float64Array,
    importance: Float64Array,
    weights: Float64Array,
    equations: Float64Array,
    row: Float64Array,
    is_free: NDArray[np.bool_],
) -> None:
    """Fit each table's weights. The last three arguments are scratch memory.

    The first round fits the real part to the guesses.
    """
    count, normal = real.shape[1], equations[0]
    for table in range(len(wanted)):
        for i in range(count):
            weights[table, i], is_free[i] = 0, True
        for round in range(_ROUNDS + 1):
            for i in range(count):
                for j in range(count + 1):
                    normal[i, j] = 0
            for point in range(len(real)):
                x = y = 0.0
                for i in range(count):
                    x += real[point, i] * weights[table, i]
                    y += imag[point, i] * weights[table, i]
                by_x, by_y, row[count] = 1.0, 0.0, guesses[table, point]
                if round:
                    absorbed, by_x, by_y = _absorption(x, y)
                    row[count] = wanted[table, point] - absorbed + by_x * x + by_y * y
                for i in range(count):
                    row[i] = by_x * real[point, i] + by_y * imag[point, i]
                for i in range(count):
                    for j in range(count + 1):
                        normal[i, j] += importance[table, point] ** 2 * row[i] * row[j]
            _solve_nonnegative(normal, equations[1], is_free, row)
            for i in range(count):  # half steps, since whole ones overshoot where the absorption is near its peak
                weights[table, i] += (max(row[i], 0.0) - weights[table, i]) * (0.5 if round else 1.0)


@internal(fastmath={"reassoc"})
def _absorption(x: float, y: float) -> tuple[float, float, float]:
    """Return `diffuse_absorption` of the admittance x + jy, and its derivatives by x and y."""
    absorbed = by_x = by_y = 0.0
    for angle in range(len(COSINES)):
        inverse = 1 / ((COSINES[angle] + x) ** 2 + y * y)
        share = SHARES[angle] * inverse
        absorbed += share * x
        by_x += share * (1 - 2 * x * (COSINES[angle] + x) * inverse)
        by_y -= share * 2 * x * y * inverse
    return absorbed, by_x, by_y


@internal()
def _solve_nonnegative(normal: Float64Array, work: Float64Array, is_free: NDArray[np.bool_], x: Float64Array) -> None:
    """Solve least squares for an `x` with no negative value, by Murty's principal pivoting.

    `normal` holds the normal equations, with their right side as its last column. `is_free` says which values are not
    held at zero. It starts as a guess.
    """
    count = len(normal)
    for _ in range(_MAX_PIVOTS):
        for i in range(count):
            for j in range(count + 1):
                work[i, j] = normal[i, j]
        for pivot in range(count):  # Gauss–Jordan elimination, which leaves the others' residuals in the last column
            for i in range(count if is_free[pivot] else 0):
                factor = work[i, pivot] / work[pivot, pivot] if i != pivot else 0.0
                for j in range(count + 1):
                    work[i, j] -= factor * work[pivot, j]
        wrong = -1
        for i in range(count):
            x[i] = work[i, count] / work[i, i] if is_free[i] else 0.0
            if x[i] < 0 or (not is_free[i] and work[i, count] > 1e-12 * abs(normal[i, count])):
                wrong = i
        if wrong < 0:
            return
        is_free[wrong] = not is_free[wrong]
