// Splits a spectrum into the sub-bands of `acoustics/rays/late_sound.py`, and joins them again.
#pragma once

#include "channel.cuh"

// The signal that is being worked on, and as much spare memory. A pass of a transform swaps the two.
struct Signal {
    float2 *values, *spare;
};

// Transforms each of some bands of any lengths, by Stockham's method. `sign` is that of the exponent.
//
// A thread computes one output of a butterfly, by Horner's rule. That takes more arithmetic than an FFT should, but
// the transforms are a small part of a room's time.
__device__ inline void transform(Signal& signal, const SubBand* bands, const int* band_of, u32 count, u32 passes,
                                 float sign) {
    for (u32 pass = 0; pass < passes; pass++) {
        EACH(i, count) {
            const SubBand& band = bands[band_of ? band_of[i] : 0];
            u32 done = 1, radix = band.radices[pass], output = i - band.first, stride = band.size / radix;
            for (u32 earlier = 0; earlier < pass; earlier++) done *= band.radices[earlier];
            u32 length = done * radix;
            const float2* inputs = signal.values + band.first + output / length * done + output % done;
            float2 turn = phasor(sign * (output % length) / length), sum = inputs[(radix - 1) * stride];
            for (u32 input = radix - 1; input--;) sum = sum * turn + inputs[input * stride];
            signal.spare[i] = sum;
        }
        __syncthreads();
        signal = {signal.spare, signal.values};
    }
}

__device__ inline void split(const Plan& plan, const float2* spectrum, Signal& signal) {
    EACH(i, plan.wave_count) {
        const SubBand& band = plan.sub_bands[plan.band_of_sample[i]];
        u32 bin = band.first_bin + min(i - band.first, band.width - 1);
        signal.values[i] = spectrum[bin] * (plan.windows[i] * rsqrtf(band.size));
    }
    __syncthreads();
    transform(signal, plan.sub_bands, plan.band_of_sample, plan.wave_count, plan.passes, 1);
}

__device__ inline void join(const Plan& plan, Signal& signal, float2* spectrum) {
    transform(signal, plan.sub_bands, plan.band_of_sample, plan.wave_count, plan.passes, -1);
    EACH(bin, plan.tone_count) {
        float2 sum = {0, 0};
        for (int upper = plan.band_of_bin[bin], number = max(upper - 1, 0); number <= upper; number++) {
            const SubBand& band = plan.sub_bands[number];
            u32 within = bin - band.first_bin, i = band.first + within;
            if (within < band.width) sum = sum + signal.values[i] * (plan.windows[i] * rsqrtf(band.size));
        }
        spectrum[bin] = sum;
    }
    __syncthreads();
}
