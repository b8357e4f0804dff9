// Maps: a running Fourier sum of the field over a plane, for each of some frequencies.
#pragma once
#include "sync.cuh"

// Add the field of `step`. A sum always falls to the same thread, and the field is only read, so no barrier is needed.
__device__ __forceinline__ void survey(const Setup& setup, u32 now, u64 step) {
    const float* u = (const float*)setup.fields[now];
    for (u32 number = 0; number < setup.tone_count; number++) {
        const Tone& tone = setup.tones[number];
        const u32 cells = tone.counts[0] * tone.counts[1];
        if (grid_thread() >= cells || step % tone.every) continue;
        const double turns = tone.turns * step, size = tone.every * exp(-tone.decay * step);
        double sine, cosine;
        sincospi(-2 * (turns - floor(turns)), &sine, &cosine);
        const float real = size * cosine, imaginary = size * sine;
        for (u32 at = grid_thread(); at < cells; at += grid_threads()) {
            const u64 i = tone.first + at / tone.counts[1] * tone.strides[0] + at % tone.counts[1] * tone.strides[1];
            const float share = ((const unsigned char*)setup.codes)[i] & tone.cut ? rintf(tone.share) : tone.share;
            const float pressure = share ? fmaf(share, u[i + tone.strides[2]] - u[i], u[i]) : u[i];
            const float2 sum = tone.sums[at];
            tone.sums[at] = make_float2(fmaf(real, pressure, sum.x), fmaf(imaginary, pressure, sum.y));
        }
    }
}
