// One step of the whole grid, straight from device memory and in place: a thread reads the field before only where
// it writes the next.
#pragma once
#include "taps.cuh"

__device__ __forceinline__ void sweep(const Setup& setup, u32 now, u32 tick) {
    const float4* field = setup.fields[now];
    float4* other = setup.fields[now ^ 1];
    for (u32 quad = grid_thread(); quad < quad_count(setup); quad += grid_threads()) {
        const u32 codes = setup.codes[quad];
        const float4 u = field[quad];
        float4 next = step_quad(setup, codes, u, other[quad], load_around(setup, field, quad));
        if (codes & DRIVEN) next = drive(setup, quad, tick, next);
        if (codes & HEARD) record(setup, quad, tick, u);
        other[quad] = next;
    }
}
