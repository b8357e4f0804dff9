// The step of a boundary cell, which lies at a mesh or at a wall whose admittance depends on the frequency.
//
// It reads the current field, but only its own cell of the other field, and the sweep skips that cell. So it may run at
// any time during the step. One warp steps one group. `ringd_kernels/fdtd/structs.py` gives the equations.
#pragma once
#include "sources_receivers.cuh"

static_assert(GROUP == WARP);

// Return a cell's branch states. Branch m has its flow at [2m·GROUP], and its displacement one GROUP further on.
__device__ __forceinline__ float* wall_states(const Setup& setup, u32 number) {
    return setup.wall_states + u64(number / GROUP) * setup.branch_count * 2 * GROUP + number % GROUP;
}

__device__ __forceinline__ void step_wall(const Setup& setup, u32 number, u32 now, u32 tick) {
    const WallCell wall = setup.wall_cells[number];
    float* const states = wall_states(setup, number);
    float v[MAX_BRANCHES] = {}, g[MAX_BRANCHES] = {};
#pragma unroll
    for (u32 m = 0; m < MAX_BRANCHES; m++)
        if (m < setup.branch_count) v[m] = __ldcs(states + 2 * m * GROUP), g[m] = __ldcs(states + (2 * m + 1) * GROUP);

    const WallKind& kind = setup.wall_kinds[wall.kind / 4];
    const u32 lane = wall.kind % 4, cuts = kind.cuts;
    const long long row = 4ll * setup.quads, plane = row * setup.rows;
    const float* u = (const float*)(setup.fields[now] + wall.quad) + lane;
    float* other = (float*)(setup.fields[now ^ 1] + wall.quad) + lane;
    const auto across = [&](u32 link, long long offset) { return cuts & link ? 0 : u[offset]; };
    const Links links = {across(Cut::WEST, -1),   across(Cut::EAST, 1),       across(Cut::SOUTH, -row),
                         across(Cut::NORTH, row), across(Cut::BELOW, -plane), across(Cut::ABOVE, plane)};
    const float older = *other, centre = *u;
    const bool driven = setup.codes[wall.quad] & DRIVEN;

    const auto free_flow = [&](u32 m) {
        return fmaf(setup.branches[m].flow, v[m], -setup.branches[m].displacement * g[m]);
    };
    float flows = 0;
#pragma unroll
    for (u32 m = 0; m < MAX_BRANCHES; m++)
        if (m < setup.branch_count) flows = fmaf(kind.weights[m], free_flow(m), flows);
    const Rule rule = kind.rule;
    float next = fmaf(rule.centre, centre, fmaf(rule.links, links.sum(), rule.older * older)) - flows;
    if (driven)
        next = cell(add_sources(setup, find_driven(setup, wall.quad), tick, make_float4(next, next, next, next)), lane);
    *other = next;

#pragma unroll
    for (u32 m = 0; m < MAX_BRANCHES; m++)
        if (m < setup.branch_count) {
            const float mean = fmaf(setup.branches[m].pressure, next - older, free_flow(m));
            __stcs(states + 2 * m * GROUP, mean + mean - v[m]);
            __stcs(states + (2 * m + 1) * GROUP, g[m] + mean);
        }
}

__device__ __forceinline__ double stored_energy(const Setup& setup, u32 number) {
    const WallKind& kind = setup.wall_kinds[setup.wall_cells[number].kind / 4];
    const float* states = wall_states(setup, number);
    double energy = 0;
#pragma unroll 1
    for (u32 m = 0; m < setup.branch_count; m++) {
        const Branch& branch = setup.branches[m];
        const double v = states[2 * m * GROUP], g = states[(2 * m + 1) * GROUP];
        energy += (branch.flow * v * v + 2 * branch.displacement * g * g) * (kind.weights[m] / branch.pressure);
    }
    return energy * kind.storage;
}
