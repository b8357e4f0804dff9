// Recovers the spectrum of a real row of 2M points from its transform as M complex points.
#pragma once

#include "complex.cuh"

// Returns twice bin k of the real row, from bins k and M − k of the complex row and w = exp(−iπk/M).
// Applied to conjugates the formula is its own inverse, so the inverse transform uses it too.
__device__ inline Complex unpack_real(Complex bin, Complex mirror, Complex w) {
    return multiply_add(times_minus_i(w), bin - conjugate(mirror), bin + conjugate(mirror));
}
