// Steps all but the boundary cells, straight from device memory. It works in place, since a thread reads the previous
// field only where it writes the next one.
#pragma once
#include "sources_receivers.cuh"

__device__ __forceinline__ void store_except_boundary(float4* quad, float4 next, u32 codes) {
    if (!(codes & ALL_BOUNDARY)) {
        *quad = next;
        return;
    }
#pragma unroll
    for (int lane = 0; lane < 4; lane++)
        if (!(codes >> 8 * lane & Cut::BOUNDARY)) ((float*)quad)[lane] = cell(next, lane);
}

// Step a quad and those above it. Each is loaded once for the three updates that use it. There are registers for only
// one plane's loads in flight, so the next plane's are prefetched into the cache meanwhile.
__device__ __forceinline__ void step_column(const Setup& setup, const Rule* rules, u32 quad, u32 planes, bool coded,
                                            u32 now, u32 tick) {
    float4* other = setup.fields[now ^ 1];
    const u32 plane = setup.quads * setup.rows;
    Column column(DeviceCells{setup, setup.fields[now], quad});
#pragma unroll 1
    for (; planes; planes--, quad += plane) {
        const DeviceCells cells = {setup, setup.fields[now], quad};
        const u32 codes = coded ? setup.codes[quad] : 0;
        const float4 u = column.u, older = other[quad];
        if (planes > 1) {
            prefetch(other + (quad + plane)), prefetch(&cells.at(2, 0, 0));
            if (coded) prefetch(setup.codes + (quad + plane));
        }
        float4 next = next_quad(setup.air, rules, codes, u, column.advance(cells), older);
        if (__builtin_expect(codes & (DRIVEN | RECORDED), 0)) {
            if (codes & DRIVEN) next = add_sources(setup, find_driven(setup, quad), tick, next);
            if (codes & RECORDED) record(setup, find_recorded(setup, quad), tick, u);
        }
        store_except_boundary(other + quad, next, codes);
    }
}

__device__ __forceinline__ void sweep(const Setup& setup, u32 now, u32 tick) {
    const Rule* rules = in_register(wall_rules);
    for (u32 quad = grid_thread(); quad < quad_count(setup); quad += grid_threads())
        step_column(setup, rules, quad, 1, true, now, tick);
}
