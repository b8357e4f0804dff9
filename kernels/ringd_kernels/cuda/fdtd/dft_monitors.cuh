// DFT monitors: a running Fourier sum of the field over a plane, for each of some frequencies.
#pragma once
#include "sync.cuh"

// Add the field of `step` to the sums. Each sum always belongs to the same thread and the field is only read, so no
// barrier is needed.
__device__ __forceinline__ void accumulate_dft(const Setup& setup, u32 now, u64 step) {
    const float* u = (const float*)setup.fields[now];
    for (u32 number = 0; number < setup.dft_bin_count; number++) {
        const DftBin& bin = setup.dft_bins[number];
        const u32 cells = bin.counts[0] * bin.counts[1];
        if (grid_thread() >= cells || step % bin.every) continue;
        const double cycles = bin.cycles * step, size = bin.every * exp(-bin.decay * step);
        double sine, cosine;
        sincospi(-2 * (cycles - floor(cycles)), &sine, &cosine);
        const float real = size * cosine, imaginary = size * sine;
        for (u32 at = grid_thread(); at < cells; at += grid_threads()) {
            const u64 i = bin.first + at / bin.counts[1] * bin.strides[0] + at % bin.counts[1] * bin.strides[1];
            const float share = ((const unsigned char*)setup.codes)[i] & bin.cut ? rintf(bin.share) : bin.share;
            const float pressure = share ? fmaf(share, u[i + bin.strides[2]] - u[i], u[i]) : u[i];
            const float2 sum = bin.sums[at];
            bin.sums[at] = make_float2(fmaf(real, pressure, sum.x), fmaf(imaginary, pressure, sum.y));
        }
    }
}
