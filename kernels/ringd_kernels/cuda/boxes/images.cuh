// A box's image sources and their spectrum, as in `raytracing/images.py` and `acoustics/rays/image_spectrum.py`.
#pragma once

#include "channel.cuh"

// Finds each image's time, and its amplitude at each level. One that arrives too late gets no amplitude.
__device__ inline void find_images(const Channel& channel) {
    const Plan& plan = channel.plan;
    const BoxJob& job = channel.job;
    EACH(i, plan.image_count * plan.levels) {
        u32 image = i / plan.levels;
        u64 walls = (u64(channel.room) * job.bands + plan.nearest[i % plan.levels]) * 6;
        double squared = 0, gain = 1;
        for (u32 axis = 0; axis < 3; axis++) {
            int cell = plan.images[3 * image + axis];
            double side = channel.box.size[axis], source = channel.box.source[axis];
            double offset = cell * side + (cell & 1 ? side - source : source) - channel.microphone.position[axis];
            squared += offset * offset;
            for (int upper = 0, face = 2 * axis; upper < 2; upper++, face++) {
                double kept = job.reflectance[walls + face] * (1 - job.scattering[walls + face]);
                for (int hits = abs((cell + upper) >> 1); hits; hits--) gain *= channel.box.sign[face] * sqrt(kept);
            }
        }
        double distance = sqrt(squared), time = distance / plan.sound_speed;
        channel.part<float>(plan.parts.amplitudes)[i] = time < plan.duration ? gain / distance : 0;
        if (i % plan.levels) continue;
        channel.part<float>(plan.parts.times)[image] = fmin(time, plan.duration);
        channel.part<u32>(plan.parts.delays)[image] = u32(fmin(time, plan.duration) / plan.period * 0x1p32 + 0.5);
    }
    __syncthreads();
}

__device__ inline float amplitude_of(const Channel& channel, u32 image, Tone tone) {
    const Plan& plan = channel.plan;
    float air = __expf(-tone.air * channel.part<float>(plan.parts.times)[image]);
    return air * blend(channel.part<float>(plan.parts.amplitudes) + image * plan.levels, 1, tone);
}

// Returns an image's share of a bin of the spectrum. A delay is in 2⁻³² of the period, so whole turns overflow.
__device__ inline float2 image_at(const Channel& channel, u32 image, u32 bin, Tone tone) {
    float angle = int(channel.part<u32>(channel.plan.parts.delays)[image] * bin) * (-6.28318531f * 0x1p-32f);
    return float2{__cosf(angle), __sinf(angle)} * amplitude_of(channel, image, tone);
}

__device__ inline void sum_images(const Channel& channel, float2* spectrum) {
    EACH(bin, channel.plan.tone_count) {
        Tone tone = channel.plan.tones[bin];
        float2 sum = {0, 0};
        for (u32 image = 0; image < channel.plan.image_count; image++) sum = sum + image_at(channel, image, bin, tone);
        spectrum[bin] = sum;
    }
    __syncthreads();
}

// Returns the images' energy at one sample of a sub-band. Each is shared by the samples on either side of its time.
__device__ inline float images_near(const Channel& channel, const SubBand& band, u32 sample) {
    const float* times = channel.part<float>(channel.plan.parts.times);
    float rate = band.size / channel.plan.period, sum = 0;
    for (u32 image = 0; image < channel.plan.image_count; image++) {
        float share = 1 - fabsf(times[image] * rate - sample);
        if (share <= 0) continue;
        float amplitude = amplitude_of(channel, image, band.tone);
        sum += share * amplitude * amplitude;
    }
    return sum;
}
