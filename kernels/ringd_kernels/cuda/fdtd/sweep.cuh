// One step of the whole grid, straight from device memory. It works in place, since a thread reads the previous field
// only where it writes the next one.
#pragma once
#include "sources_receivers.cuh"

__device__ __forceinline__ void sweep(const Setup& setup, u32 now, u32 tick) {
    const float4* field = setup.fields[now];
    float4* other = setup.fields[now ^ 1];
    const Rule* rules = in_register(wall_rules);
    for (u32 quad = grid_thread(); quad < quad_count(setup); quad += grid_threads()) {
        const u32 codes = setup.codes[quad];
        Step step = {field[quad], other[quad], load_around(setup, field, quad)};
        step.as_air(setup.air);
        step.redo_walls(rules, codes);
        float4 next = step.result();
        if (codes & DRIVEN) next = add_sources(setup, find_driven(setup, quad), tick, next);
        if (codes & RECORDED) record(setup, find_recorded(setup, quad), tick, step.u);
        other[quad] = next;
    }
}
