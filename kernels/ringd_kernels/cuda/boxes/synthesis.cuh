// Makes one channel's samples, as `acoustics/rays/late_sound.py` and `acoustics/rays/geometric.py` do.
#pragma once

#include "crossover.cuh"
#include "images.cuh"
#include "plane_waves.cuh"
#include "spectrogram.cuh"
#include "sub_bands.cuh"
#include "../raytracing/vectors.cuh"

constexpr float TINY = 1e-30f;

// Sums the values near one sample of a sub-band, weighted by a Hann window that closes `reach` samples away.
template <int reach, typename Value>
__device__ inline float smoothed(const SubBand& band, u32 i, Value value) {
    float sum = 0;
#pragma unroll
    for (int away = 1 - reach; away < reach; away++)
        if (i + away - band.first < band.size) sum += value(i + away) * (0.5f + 0.5f * cospif(float(away) / reach));
    return sum;
}

// Draws the plane waves with the rays' energy, and works out what equalising aims for at each sample.
__device__ inline void draw_waves(const Channel& channel, Signal signal) {
    const Plan& plan = channel.plan;
    float2 *energies = signal.spare, *aims = channel.part<float2>(plan.parts.aims);
    const double *at = channel.microphone.position, *from = channel.box.source;
    float3 lead = float3{float(at[0] - from[0]), float(at[1] - from[1]), float(at[2] - from[2])} * (1 / plan.sound_speed);
    Pcg generator(channel.box.seed);
    u64 shift = generator.advance(generator.step), bits = generator.advance(generator.jump(2 + threadIdx.x));
    Pcg::Jump stride = generator.jump(blockDim.x);
    EACH(i, plan.wave_count) {
        const SubBand& band = plan.sub_bands[plan.band_of_sample[i]];
        u32 sample = i - band.first;
        double step = plan.period / band.size / BIN_SECONDS;
        float rays = rays_between(channel, band.tone, (sample - 0.5) * step, (sample + 0.5) * step);
        if (!(rays > TINY)) rays = 0;
        float turns = u32(bits >> 32) * 0x1p-32f + dot(direction_of(i, shift), lead) * band.centre;
        signal.values[i] = channel.part<float2>(plan.parts.waves)[i] = phasor(turns) * sqrtf(rays * band.size);
        energies[i] = float2{rays, rays + images_near(channel, band, sample)} * band.power;
        bits = generator.advance(stride);
    }
    __syncthreads();
    EACH(i, plan.wave_count) {
        const SubBand& band = plan.sub_bands[plan.band_of_sample[i]];
        float rays = smoothed<2>(band, i, [=](u32 near) { return energies[near].x; }) / 2;
        aims[i] = {smoothed<SMOOTHING>(band, i, [=](u32 near) { return energies[near].y; }), MAX_CREST * sqrtf(rays)};
    }
    __syncthreads();
}

// Adjusts the noise, so that its sum with the images comes nearer to the traced energy.
__device__ inline void approach(const Channel& channel, Signal& signal) {
    const Plan& plan = channel.plan;
    const float2 *images = channel.part<float2>(plan.parts.images), *noise = signal.values;
    EACH(i, plan.wave_count) {
        const SubBand& band = plan.sub_bands[plan.band_of_sample[i]];
        auto [wanted, limit] = channel.part<float2>(plan.parts.aims)[i];
        float found = smoothed<SMOOTHING>(band, i, [=](u32 near) { return power_of(images[near] + noise[near]); });
        float2 value = (images[i] + noise[i]) * sqrtf(wanted / fmaxf(found, wanted / 100 + TINY)) - images[i];
        signal.spare[i] = value * (limit / (fmaxf(sqrtf(power_of(value)), limit) + TINY));
    }
    __syncthreads();
    signal = {signal.spare, signal.values};
}

// Makes the spectrum of the late sound, given that of the images.
__device__ inline void make_late_sound(const Channel& channel, Signal& signal, const float2* early, float2* late) {
    const Plan& plan = channel.plan;
    float2* waves = channel.part<float2>(plan.parts.waves);
    split(plan, early, signal);
    EACH(i, plan.wave_count) channel.part<float2>(plan.parts.images)[i] = signal.values[i];
    __syncthreads();
    draw_waves(channel, signal);
    for (u32 round = 0; round < ROUNDS; round++) {
        join(plan, signal, late);
        split(plan, late, signal);
        if (!round) EACH(i, plan.wave_count) waves[i] = waves[i] - signal.values[i];
        approach(channel, signal);
    }
    EACH(i, plan.wave_count) signal.values[i] = signal.values[i] + waves[i];
    __syncthreads();
    join(plan, signal, late);
}

// Returns the seconds until which the late sound is silent.
__device__ inline double late_from(const Channel& channel) {
    __shared__ u32 first;
    const u32 bins = channel.job.bins;
    if (!threadIdx.x) first = bins;
    __syncthreads();
    EACH(bin, bins) {
        for (u32 level = 0; level < channel.plan.levels && bin < first; level++)
            if (channel.energy[channel.plan.nearest[level] * bins + bin]) atomicMin(&first, bin);
    }
    __syncthreads();
    return fmax(first * BIN_SECONDS, channel.microphone.distance / channel.plan.sound_speed);
}

__device__ inline void synthesise(const Channel& channel, float* samples) {
    const Plan& plan = channel.plan;
    const SubBand& whole = *plan.whole;
    float2 *early = channel.part<float2>(plan.parts.early), *late = channel.part<float2>(plan.parts.late);
    Signal signal = {channel.part<float2>(plan.parts.values), channel.part<float2>(plan.parts.spare)};
    split_energy(channel);
    fit_trends(channel);
    find_images(channel);
    sum_images(channel, early);
    make_late_sound(channel, signal, early, late);

    // One complex transform gives the early sound as its real part, and the late sound as its imaginary part.
    const float2* lowpass = plan.lowpasses + u64(channel.microphone.lowpass) * whole.width;
    EACH(i, whole.size) {
        u32 bin = min(i, whole.size - i);
        float side = !bin || 2 * bin == whole.size ? 0 : bin == i ? 1 : -1;
        float2 a = {0, 0}, b = {0, 0};
        if (bin < whole.width) a = early[bin] * lowpass[bin], b = late[bin] * lowpass[bin];
        if (bin < plan.overlap) cross_over(channel, bin, lowpass[bin], a, b);
        signal.values[i] = float2{a.x - side * b.y, side * a.y + b.x} * (1.0f / whole.size);
    }
    __syncthreads();
    transform(signal, &whole, nullptr, whole.size, plan.whole_passes, 1);
    double start = late_from(channel);
    EACH(i, plan.samples) {
        float risen = fmin(fmax((i / plan.rate - start) / FADE_SECONDS, 0.0), 1.0);
        samples[i] = signal.values[i].x + signal.values[i].y * sinpif(risen / 2);
    }
}
