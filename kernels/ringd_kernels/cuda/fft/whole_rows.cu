// The steps before, between and after the transforms of a convolution that transforms its rows whole.
// Each kernel works on `pairs` pairs. The signals' rows come first in memory, and then the filters'.

#include "convolution.cuh"

__device__ inline Index thread_number() { return Index(blockIdx.x) * THREADS + threadIdx.x; }

extern "C" __global__ void __launch_bounds__(THREADS)
pad(const __grid_constant__ Convolution c, Real* rows, Index period, Index first_pair, Index pairs) {
    const Index item = thread_number(), row = item / period, i = item % period;
    if (row >= 2 * pairs) return;
    const Operand& operand = row < pairs ? c.signal : c.filter;
    rows[item] = i < operand.length ? c.row(operand, first_pair + (row < pairs ? row : row - pairs))[i] : 0;
}

// The signals have `bins` bins in all, which the products replace.
extern "C" __global__ void __launch_bounds__(THREADS) multiply(Complex* spectra, Index bins) {
    const Index k = thread_number();
    if (k < bins) spectra[k] = spectra[k] * spectra[bins + k];
}

extern "C" __global__ void __launch_bounds__(THREADS)
crop(const __grid_constant__ Convolution c, const Real* rows, Index period, Index first_pair, Index pairs) {
    const Index item = thread_number(), row = item / c.length, i = item % c.length;
    if (row < pairs) c.target[first_pair * c.length + item] = rows[row * period + c.start + i];
}
