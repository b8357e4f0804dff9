// Turns a channel's few bands into energy at every frequency and time, as `acoustics/rays/spectrogram.py` does.
#pragma once

#include "channel.cuh"

constexpr double LEAST_ENERGY = 1e-100;

// Splits each level's energy into the logarithm of a smooth trend, and the fine detail that multiplies it.
__device__ inline void split_energy(const Channel& channel) {
    const Plan& plan = channel.plan;
    const int bins = channel.job.bins, reach = TREND_BINS / 2;
    double *trend = channel.part<double>(plan.parts.trend), *detail = channel.part<double>(plan.parts.detail);
    EACH(i, plan.levels * bins) {
        const float* row = channel.energy + plan.nearest[i / bins] * bins;
        double sum = 0;
        for (int away = -reach; away <= reach; away++)
            sum += double(row[min(max(int(i % bins) + away, 0), bins - 1)]) * (1 + cospif(away / (reach + 1.0f)));
        trend[i] = sum / (TREND_BINS + 1);
    }
    __syncthreads();
    EACH(bin, bins) {
        double most = 0;
        for (u32 level = 0; level < plan.levels; level++) most = fmax(most, trend[level * bins + bin]);
        for (u32 level = 0, i = bin; level < plan.levels; level++, i += bins) {
            double smooth = fmax(trend[i], 1e-8 * most + LEAST_ENERGY);
            detail[i] = channel.energy[plan.nearest[level] * bins + bin] / smooth, trend[i] = log(smooth);
        }
    }
    __syncthreads();
}

// Corrects the trends until each level's filter hears what was traced. Round 0 finds what that is.
__device__ inline void fit_trends(const Channel& channel) {
    const Plan& plan = channel.plan;
    const u32 bins = channel.job.bins, times = (bins + STRIDE - 1) / STRIDE;
    double *trend = channel.part<double>(plan.parts.trend), *fitted = channel.part<double>(plan.parts.fitted);
    double *traced = channel.part<double>(plan.parts.traced), *at_nodes = channel.part<double>(plan.parts.at_nodes);
    for (u32 round = 0; round <= FIT_ROUNDS; round++) {
        EACH(i, plan.node_count * times) {
            Tone node = plan.nodes[i / times];
            double air = exp(-2.0 * STRIDE * BIN_SECONDS * (i % times) * node.air) + LEAST_ENERGY;
            at_nodes[i] = round ? air * exp(blend(fitted + i % times, times, node)) : air;
        }
        __syncthreads();
        EACH(i, plan.levels * times) {
            const double* filter = plan.filters + i / times * plan.node_count;
            double heard = 0, start = trend[i / times * bins + i % times * STRIDE];
            for (u32 node = 0; node < plan.node_count; node++) heard += filter[node] * at_nodes[node * times + i % times];
            if (!round) traced[i] = start + log(heard);
            double correction = round ? fitted[i] - start + traced[i] - log(heard) : 0;
            fitted[i] = start + fmin(fmax(correction, -MAX_CORRECTION), MAX_CORRECTION);
        }
        __syncthreads();
    }
    EACH(i, plan.levels * times) {
        double* row = trend + i / times * bins;
        u32 first = i % times * STRIDE;
        double correction = fitted[i] - row[first];
        for (u32 bin = first; bin < min(first + STRIDE, bins); bin++) row[bin] += correction;
    }
    __syncthreads();
}

// Returns the rays' energy at a tone between two times, which are in bins.
__device__ inline float rays_between(const Channel& channel, Tone tone, double from, double to) {
    const u32 bins = channel.job.bins;
    const double *trend = channel.part<double>(channel.plan.parts.trend),
                 *detail = channel.part<double>(channel.plan.parts.detail);
    double sum = 0;
    for (u32 bin = fmax(from, 0.0); bin < bins && bin < to; bin++) {
        double air = 2 * tone.air * (bin + 0.5) * BIN_SECONDS, share = fmin(to, bin + 1.0) - fmax(from, double(bin));
        sum += share * blend(detail + bin, bins, tone) * exp(blend(trend + bin, bins, tone) - air);
    }
    return sum;
}
