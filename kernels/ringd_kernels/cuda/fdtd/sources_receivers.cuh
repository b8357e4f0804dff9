// Sources and receivers. A flag in a quad's codes says that it has one, so the rest of the grid pays nothing.
//
// The step loop only adds and stores. Signals are evaluated before a burst, and receivers summed after it, by all
// threads at once. A `tick` counts the steps of the present burst.
#pragma once
#include "stencil.cuh"
#include "sync.cuh"

// The first of `count` ascending quads that is not below `quad`.
template <class QuadAt>
__device__ __forceinline__ u32 find_quad(u32 count, u32 quad, QuadAt quad_at) {
    u32 low = 0;
    while (low < count) {
        const u32 middle = (low + count) / 2;
        if (quad_at(middle) < quad)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

__device__ __forceinline__ u32 find_heard(const Setup& setup, u32 quad) {
    return find_quad(setup.heard_count, quad, [&](u32 i) { return setup.heard[i]; });
}

__device__ __forceinline__ u32 find_driven(const Setup& setup, u32 quad) {
    return find_quad(setup.wiring->drive_count, quad, [&](u32 i) { return setup.wiring->drives[i].quad; });
}

// Record the pressures of a HEARD quad, which `find_heard` found at `slot`.
__device__ __forceinline__ void record(const Setup& setup, u32 slot, u32 tick, float4 u) {
    setup.taps[tick * setup.heard_count + slot] = u;
}

// Add the sources to the next pressures of a DRIVEN quad, whose first drive `find_driven` found at `i`.
__device__ __forceinline__ float4 drive(const Setup& setup, u32 i, u32 tick, float4 next) {
    const Drive* drives = setup.wiring->drives;
#pragma unroll 1
    for (bool last = false; !last; i++) {
        last = drives[i].last;
        const float level = setup.levels[drives[i].voice * setup.burst + tick];
        const float4 gains = *(const float4*)drives[i].gains;
        next = make_float4(fmaf(gains.x, level, next.x), fmaf(gains.y, level, next.y), fmaf(gains.z, level, next.z),
                           fmaf(gains.w, level, next.w));
    }
    return next;
}

__device__ __forceinline__ double ease(double x) {
    x = fmin(fmax(x, 0.0), 1.0);
    return x * x * x * (10 + x * (6 * x - 15));
}

__device__ __forceinline__ double share(const Fade& fade, u64 step) {
    if (step >= fade.risen && step + fade.steps <= fade.fallen) return 1;
    return ease((step - fade.risen) / fade.steps + 1) * ease((fade.fallen - step) / fade.steps);
}

__device__ __forceinline__ double signal(const Voice& voice, u64 step) {
    const u64 n = step - voice.start;
    const double x = voice.rate * (n - voice.delay);
    if (voice.wave == Wave::TABLE) return n < voice.length ? __ldcv(voice.table + n) : 0;
    if (voice.wave == Wave::SINE) return sinpi(2 * (x - floor(x))) * fmin(x, 1.0);
    if (fabs(x) > 20) return 0;
    const bool ricker = voice.wave == Wave::RICKER;
    return (ricker ? 1 - 2 * x * x : 1) * exp(ricker ? -x * x : -x * x / 2);
}

__device__ __forceinline__ void compute_levels(const Setup& setup, u64 first_step, u32 steps) {
    for (u32 i = grid_thread(); i < setup.wiring->voice_count * steps; i += grid_threads()) {
        const u32 number = i / steps, tick = i % steps;
        const Voice& voice = setup.wiring->voices[number];
        const u64 step = first_step + tick;
        setup.levels[number * setup.burst + tick] = signal(voice, step) * share(voice.fade, step);
    }
}

// Writes to the host are posted, so unlike reads they cost the blocks no wait.
__device__ __forceinline__ void deliver_samples(const Setup& setup, u64 first_step, u32 steps) {
    for (u32 i = grid_thread(); i < setup.receivers * steps; i += grid_threads()) {
        const u32 tick = i / setup.receivers, receiver = i % setup.receivers;
        const float* cells = (const float*)(setup.taps + tick * setup.heard_count);
        float sample = 0;
#pragma unroll 1
        for (u32 stop = 0; stop < MAX_STOPS; stop++) {
            const Pickup& pickup = setup.pickups[receiver * MAX_STOPS + stop];
            if (!pickup.count) break;
            float there = 0;
            for (u32 corner = 0; corner < pickup.count; corner++)
                there = fmaf(pickup.weights[corner], cells[pickup.cells[corner]], there);
            sample = fmaf(float(share(pickup.fade, first_step + tick)), there, sample);
        }
        setup.samples[u32(first_step + tick) % setup.sample_slots * setup.receivers + receiver] = sample;
    }
}

// The rest is done by one block.

__device__ __forceinline__ void mark_driven(const Setup& setup, u32 drives) {
    for (u32 i = threadIdx.x; i < drives; i += blockDim.x) atomicOr(&setup.codes[setup.wiring->drives[i].quad], DRIVEN);
    if (threadIdx.x == 0) workspace(setup).recoded = true;
}

// While the kernel is parked, the host may replace the codes and move the receivers.
__device__ __forceinline__ void mark_taps(const Setup& setup) {
    for (u32 i = threadIdx.x; i < setup.heard_count; i += blockDim.x) atomicOr(&setup.codes[setup.heard[i]], HEARD);
    mark_driven(setup, setup.wiring->drive_count);
}

__device__ __forceinline__ void unmark_heard(const Setup& setup) {
    for (u32 i = threadIdx.x; i < setup.heard_count; i += blockDim.x) atomicAnd(&setup.codes[setup.heard[i]], ~HEARD);
}

// Adopt the wiring that the host has staged, whose voice number `started` begins at `step`.
__device__ __forceinline__ void rewire(const Setup& setup, u32 started, u64 step) {
    Wiring& own = *setup.wiring;
    const Wiring& staged = setup.mailbox->wiring;
    const u32 voices = __ldcv(&staged.voice_count), drives = __ldcv(&staged.drive_count);
    for (u32 i = threadIdx.x; i < own.drive_count; i += blockDim.x)
        atomicAnd(&setup.codes[own.drives[i].quad], ~DRIVEN);
    __syncthreads();
    block_copy(own.voices, staged.voices, voices);
    block_copy(own.drives, staged.drives, drives);
    __syncthreads();
    mark_driven(setup, drives);
    if (threadIdx.x == 0) {
        own.voice_count = voices, own.drive_count = drives;
        if (started < voices) own.voices[started].start = step;
    }
}
