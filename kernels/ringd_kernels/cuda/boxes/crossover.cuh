// Joins a channel's wave band to its geometric sound, as `acoustics/hybrid.py` does.
#pragma once

#include "images.cuh"

// Changes one bin of the early and the late sound, which have passed the `lowpass` that ends the whole band.
__device__ inline void cross_over(const Channel& channel, u32 bin, float2 lowpass, float2& early, float2& late) {
    const Plan& plan = channel.plan;
    const BoxJob& job = channel.job;
    const float2 taken = plan.crossovers[channel.microphone.crossover * plan.overlap + bin];
    const float gain = fminf(sqrtf(power_of(taken)), 1);
    const float2 share = taken * float2{lowpass.x, -lowpass.y} * (1 / fmaxf(power_of(lowpass), 0.25f));
    const float2 lag = phasor(channel.microphone.lag * plan.lags[bin] * -0.159154943f);
    const float* times = channel.part<float>(plan.parts.times);
    float2 direct = {0, 0};
    for (u32 image = 0; image < plan.image_count; image++)
        if (times[image] <= times[0] * float(COINCIDENT)) direct = direct + image_at(channel, image, bin, plan.tones[bin]) * lowpass;
    early = (early - direct) * (1 - gain) + direct * (float2{1, 0} - share) * lag;
    late = late * sqrtf(1 - gain * gain);
    if (bin < job.low_bins) early = early + job.low_bands[(&channel.microphone - job.microphones) * job.low_bins + bin] * taken;
}
