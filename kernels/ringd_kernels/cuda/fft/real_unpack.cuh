// A real row of 2M points is transformed as M complex ones, and the two halves' spectra are then told apart.
#pragma once

#include "complex.cuh"

// Twice bin k of the real row, from bins k and M − k of the complex one and w = exp(−iπk/M). On conjugates the
// same formula leads back, so it serves the inverse too.
__device__ inline Complex untangle(Complex bin, Complex mirror, Complex w) {
    return multiply_add(times_minus_i(w), bin - conjugate(mirror), bin + conjugate(mirror));
}
