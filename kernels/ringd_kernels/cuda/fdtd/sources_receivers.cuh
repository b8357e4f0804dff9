// Sources and receivers. A flag in a quad's codes says that it has one, so the rest of the grid pays nothing.
//
// The step loop only adds and stores. All threads together evaluate the signals before a burst, and sum the receivers
// after it. A `tick` counts the steps of the current burst.
#pragma once
#include "stencil.cuh"
#include "sync.cuh"

// Return the index of the first of `count` ascending quads that is not below `quad`.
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

__device__ __forceinline__ u32 find_recorded(const Setup& setup, u32 quad) {
    return find_quad(setup.recorded_count, quad, [&](u32 i) { return setup.recorded[i]; });
}

__device__ __forceinline__ u32 find_driven(const Setup& setup, u32 quad) {
    return find_quad(setup.source_table->injection_count, quad,
                     [&](u32 i) { return setup.source_table->injections[i].quad; });
}

// Save the pressures of a RECORDED quad, which `find_recorded` found at `slot`.
__device__ __forceinline__ void record(const Setup& setup, u32 slot, u32 tick, float4 u) {
    setup.recordings[tick * setup.recorded_count + slot] = u;
}

// Add the sources to the next pressures of a DRIVEN quad, whose first injection `find_driven` found at `i`.
__device__ __forceinline__ float4 add_sources(const Setup& setup, u32 i, u32 tick, float4 next) {
    const Injection* injections = setup.source_table->injections;
#pragma unroll 1
    for (bool last = false; !last; i++) {
        last = injections[i].last;
        const float level = setup.levels[injections[i].emitter * setup.burst + tick];
        const float4 gains = *(const float4*)injections[i].gains;
        next = make_float4(fmaf(gains.x, level, next.x), fmaf(gains.y, level, next.y), fmaf(gains.z, level, next.z),
                           fmaf(gains.w, level, next.w));
    }
    return next;
}

__device__ __forceinline__ double ease(double x) {
    x = fmin(fmax(x, 0.0), 1.0);
    return x * x * x * (10 + x * (6 * x - 15));
}

__device__ __forceinline__ double fade_gain(const Fade& fade, u64 step) {
    if (step >= fade.risen && step + fade.steps <= fade.fallen) return 1;
    return ease((step - fade.risen) / fade.steps + 1) * ease((fade.fallen - step) / fade.steps);
}

// Return an emitter's signal `n` steps after its start.
__device__ __forceinline__ double signal(const Emitter& emitter, u64 n) {
    const double x = emitter.rate * (n - emitter.delay);
    if (emitter.wave == Wave::TABLE) return n < emitter.length ? __ldcv(emitter.table + n) : 0;
    if (emitter.wave == Wave::SINE) return sinpi(2 * (x - floor(x))) * fmin(x, 1.0);
    if (fabs(x) > 20) return 0;
    const bool ricker = emitter.wave == Wave::RICKER;
    return (ricker ? 1 - 2 * x * x : 1) * exp(ricker ? -x * x : -x * x / 2);
}

// Return the same after the emitter's filter, if it has one.
__device__ __forceinline__ double played(const Emitter& emitter, u64 n) {
    const u32 taps = min(u64(emitter.fir_length), n + 1);
    double sum = 0;
    if (taps && emitter.wave == Wave::TABLE) {  // this loop has no branch, so its loads overlap
        const u32 youngest = n < emitter.length ? 0 : min(n + 1 - emitter.length, u64(taps));
#pragma unroll 8
        for (u32 age = youngest; age < taps; age++) sum += double(emitter.fir[age]) * __ldcv(emitter.table + (n - age));
        return sum;
    }
#pragma unroll 1
    for (u32 age = 0; age < max(taps, 1u); age++) sum += (taps ? emitter.fir[age] : 1) * signal(emitter, n - age);
    return sum;
}

__device__ __forceinline__ void compute_levels(const Setup& setup, u64 first_step, u32 steps) {
    for (u32 i = grid_thread(); i < setup.source_table->emitter_count * steps; i += grid_threads()) {
        const u32 number = i / steps, tick = i % steps;
        const Emitter& emitter = setup.source_table->emitters[number];
        const u64 step = first_step + tick;
        const double gain = fade_gain(emitter.fade, step);
        setup.levels[number * setup.burst + tick] = gain ? played(emitter, step - emitter.start) * gain : 0;
    }
}

// Sum each receiver's samples and write them to the host. PCIe writes are posted, so the blocks do not wait for them.
__device__ __forceinline__ void deliver_samples(const Setup& setup, u64 first_step, u32 steps) {
    for (u32 i = grid_thread(); i < setup.receivers * steps; i += grid_threads()) {
        const u32 tick = i / setup.receivers, row = i % setup.receivers;
        const float* cells = (const float*)(setup.recordings + tick * setup.recorded_count);
        float sample = 0;
#pragma unroll 1
        for (u32 waypoint = 0; waypoint < MAX_WAYPOINTS; waypoint++) {
            const ReceiverTap& tap = setup.taps[row * MAX_WAYPOINTS + waypoint];
            if (!tap.count) break;
            if (first_step + tick >= tap.fade.fallen) continue;
            float there = 0;
#pragma unroll 4
            for (u32 k = 0; k < tap.count; k++) {
                const Term term = setup.terms[tap.first + k];
                there = fmaf(term.weight, cells[term.cell], there);
            }
            sample = fmaf(float(fade_gain(tap.fade, first_step + tick)), there, sample);
        }
        setup.samples[u32(first_step + tick) % setup.sample_slots * setup.receivers + row] = sample;
    }
}

// One block calls the functions below.

__device__ __forceinline__ void mark_driven(const Setup& setup, u32 injections) {
    for (u32 i = threadIdx.x; i < injections; i += blockDim.x)
        atomicOr(&setup.codes[setup.source_table->injections[i].quad], DRIVEN);
    if (threadIdx.x == 0) workspace(setup).codes_changed = true;
}

// Set the RECORDED and DRIVEN flags at a launch, since the host may have replaced the codes or moved the receivers.
__device__ __forceinline__ void mark_io_quads(const Setup& setup) {
    for (u32 i = threadIdx.x; i < setup.recorded_count; i += blockDim.x)
        atomicOr(&setup.codes[setup.recorded[i]], RECORDED);
    mark_driven(setup, setup.source_table->injection_count);
}

__device__ __forceinline__ void unmark_recorded(const Setup& setup) {
    for (u32 i = threadIdx.x; i < setup.recorded_count; i += blockDim.x)
        atomicAnd(&setup.codes[setup.recorded[i]], ~RECORDED);
}

// Load the source table that the host has staged. Its emitters from number `started` on begin at `step`.
__device__ __forceinline__ void load_sources(const Setup& setup, u32 started, u64 step) {
    SourceTable& own = *setup.source_table;
    const SourceTable& staged = setup.mailbox->source_table;
    const u32 emitters = __ldcv(&staged.emitter_count), injections = __ldcv(&staged.injection_count);
    for (u32 i = threadIdx.x; i < own.injection_count; i += blockDim.x)
        atomicAnd(&setup.codes[own.injections[i].quad], ~DRIVEN);
    __syncthreads();
    block_copy(own.emitters, staged.emitters, emitters);
    block_copy(own.injections, staged.injections, injections);
    __syncthreads();
    mark_driven(setup, injections);
    for (u32 i = started + threadIdx.x; i < emitters; i += blockDim.x) own.emitters[i].start = step;
    if (threadIdx.x == 0) own.emitter_count = emitters, own.injection_count = injections;
}
