// Turns one receiver's recording of a pulse into a transfer function, as `acoustics/waves/impulse_response.py` does.
#pragma once

// Undoes the pulse's trough, and takes out the drift with a Butterworth filter of the third order, unless `k` is zero.
class DriftFilter {
    double pole, k, first_gain, second_gain, x1 = 0, x2 = 0, y1 = 0, y2 = 0, z1 = 0;

public:
    __device__ DriftFilter(double pole, double k)
        : pole(pole), k(k), first_gain(1 / (1 + k + k * k)), second_gain(1 / (1 + k)) {}

    __device__ double operator()(double x) {
        const double y = (x - 2 * pole * x1 + pole * pole * x2 - (1 - k + k * k) * y2 + 2 * (1 - k * k) * y1) * first_gain;
        z1 = (y - y1 + (1 - k) * z1) * second_gain;
        x2 = x1, x1 = x, y2 = y1, y1 = y;
        return z1;
    }
};

// Whether the pressure does not drift, as in open air.
__device__ inline bool is_steady(const float* recording, u32 steps, const double* crest, u32 taps, double pole) {
    DriftFilter undo(pole, 0);
    double sum = 0, energy = 0, crest_energy = 0;
    for (u32 step = 0; step < steps; step++) {
        const double bare = undo(recording[step]);
        sum += bare, energy += bare * bare;
    }
    for (u32 tap = 0; tap < taps; tap++) crest_energy += crest[tap] * crest[tap];
    return sum * sum * crest_energy <= STEADY_SUM * STEADY_SUM * energy;
}

// Evaluates a polynomial at a complex number, by Horner's rule.
__device__ inline double2 sum_powers(const double* values, u32 count, double2 z) {
    double2 sum = {0, 0};
#pragma unroll 8
    for (u32 i = count; i--;) sum = {fma(sum.x, z.x, fma(-sum.y, z.y, values[i])), fma(sum.x, z.y, sum.y * z.x)};
    return sum;
}

__device__ inline void decode(const WaveJob& job, u32 room, u32 receiver) {
    const u32 channel = room * job.receiver_count + receiver, steps = job.rooms[room].steps;
    const Pulse pulse = job.pulses[room];
    const double* crest = job.crests + room * job.taps;
    const float* __restrict__ recording = job.recordings + u64(channel) * job.steps;
    double* heard = job.filtered + u64(channel) * job.steps;
    if (!threadIdx.x) {
        const bool is_bare = job.is_brief[channel] && is_steady(recording, steps, crest, job.taps, pulse.pole);
        DriftFilter filter(pulse.pole, is_bare ? 0 : pulse.corner);
#pragma unroll 8
        for (u32 step = 0; step < steps; step++) heard[step] = filter(__ldg(recording + step));
    }
    __syncthreads();
    for (u32 left = threadIdx.x; left < steps && left * pulse.dt * job.top < 1; left += DECODE_THREADS) {
        const double sine = sinpi(left * pulse.dt * job.top / 2);
        heard[steps - 1 - left] *= sine * sine;
    }
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < job.bins; bin += DECODE_THREADS) {
        double2 delay;
        sincospi(-2.0 * bin * pulse.dt / job.period, &delay.y, &delay.x);
        const double kept = exp(-job.decays[bin] * pulse.dt);
        const double2 a = sum_powers(heard, steps, {kept * delay.x, kept * delay.y}), b = sum_powers(crest, job.taps, delay);
        const double power = b.x * b.x + b.y * b.y;
        job.transfer[u64(channel) * job.bins + bin] = {float((a.x * b.x + a.y * b.y) / power),
                                                       float((a.y * b.x - a.x * b.y) / power)};
    }
}
