// The step of a boundary cell, as `ringd_kernels/fdtd/boundaries.py` defines it.
//
// It reads the current field, but only its own cell of the other field, and the sweep skips that cell. So it may run at
// any time during the step. One warp steps one group. `ringd_kernels/fdtd/structs.py` gives the equations.
#pragma once
#include "sources_receivers.cuh"

static_assert(GROUP == WARP);

// Return a cell's branch states. Branch m has its flow at [2m·GROUP], and its displacement one GROUP further on.
__device__ __forceinline__ float* wall_states(const Setup& setup, u32 number) {
    return setup.wall_states + u64(number / GROUP) * setup.resonator_count * 2 * GROUP + number % GROUP;
}

__device__ __forceinline__ float free_flow(const Branch& branch, float v, float g) {
    return fmaf(branch.flow, v, -branch.displacement * g);
}

constexpr u32 ANY_COUNT = 0;

// One cell's branch states, in registers. Given the PAIRS that the room has, it takes a third of the instructions. If
// its count of branches is odd, the last is then a dummy with no weight.
template <u32 PAIRS = ANY_COUNT>
class Branches {
    static constexpr int COUNT = PAIRS ? 2 * PAIRS : MAX_BRANCHES;
    const Setup& setup;
    float v[COUNT] = {}, g[COUNT] = {};

    __device__ __forceinline__ bool exists(u32 m) const { return m < setup.branch_count; }
    __device__ __forceinline__ bool stepped(u32 m) const { return PAIRS || exists(m); }

    __device__ __forceinline__ float free_flow(int m) const { return ::free_flow(setup.branches[m], v[m], g[m]); }

public:
    __device__ __forceinline__ explicit Branches(const Setup& setup) : setup(setup) {}

    // Load the states of boundary cell `number`.
    __device__ __forceinline__ void load(u32 number) {
        const float* states = wall_states(setup, number);
#pragma unroll
        for (int m = 0; m < COUNT; m++)
            if (exists(m)) v[m] = __ldcs(states + 2 * m * GROUP), g[m] = __ldcs(states + (2 * m + 1) * GROUP);
    }

    __device__ __forceinline__ void store(u32 number) const {
        float* states = wall_states(setup, number);
#pragma unroll
        for (int m = 0; m < COUNT; m++)
            if (exists(m)) __stcs(states + 2 * m * GROUP, v[m]), __stcs(states + (2 * m + 1) * GROUP, g[m]);
    }

    // Call `move(at, states)` for each pair's states as one vector, which it may change. `at` is its place
    // for cell `number` in a table of [group][pair][cell of the group].
    template <class Move>
    __device__ __forceinline__ void in_pairs(float4* table, u32 number, Move move) {
        table += number / GROUP * PAIRS * GROUP + number % GROUP;
#pragma unroll
        for (int m = 0; m < COUNT; m += 2) {
            float4 states = {v[m], g[m], v[m + 1], g[m + 1]};
            move(table + m / 2 * GROUP, states);
            v[m] = states.x, g[m] = states.y, v[m + 1] = states.z, g[m + 1] = states.w;
        }
    }

    // Return what the branches take from the cell's next pressure.
    __device__ __forceinline__ float flows(const WallKind& kind) const {
        float sum = 0;
#pragma unroll
        for (int m = 0; m < COUNT; m++)
            if (stepped(m)) sum = fmaf(PAIRS ? by_vectors(kind.weights, m) : kind.weights[m], free_flow(m), sum);
        return sum;
    }

    // Step the states, given the cell's u⁺ − u⁻.
    __device__ __forceinline__ void advance(float change) {
#pragma unroll
        for (int m = 0; m < COUNT; m++)
            if (stepped(m)) {
                const float mean = fmaf(setup.branches[m].pressure, change, free_flow(m));
                v[m] = mean + mean - v[m], g[m] += mean;
            }
    }
};

// One cell's chains. Their states are too many for registers, and stay in memory. One with no weight stays at rest.
class Chains {
    const Setup& setup;
    const WallKind& kind;
    float* const states;

    __device__ __forceinline__ float free_flow(u32 m) const {
        return ::free_flow(setup.branches[m], states[2 * m * GROUP], states[(2 * m + 1) * GROUP]);
    }

    __device__ __forceinline__ void settle(u32 m, float mean) const {
        float &v = states[2 * m * GROUP], &g = states[(2 * m + 1) * GROUP];
        v = mean + mean - v, g += mean;
    }

    // Call `visit(m, weight, a)` for the head m of each chain that has a weight.
    template <class Visit>
    __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll 1
        for (u32 m = setup.branch_count; m < setup.resonator_count; m += 1 + setup.branches[m].tanks) {
            const Branch& head = setup.branches[m];
            const float weight = kind.weights[head.weight];
            if (weight == 0) continue;
            float held = 0;
#pragma unroll 2
            for (u32 tank = m + 1; tank <= m + head.tanks; tank++) held += free_flow(tank);
            visit(m, weight, fmaf(-2 * head.pressure, held, free_flow(m)));
        }
    }

public:
    __device__ __forceinline__ Chains(const Setup& setup, const WallKind& kind, u32 number)
        : setup(setup), kind(kind), states(wall_states(setup, number)) {}

    __device__ __forceinline__ float flows() const {
        float sum = 0;
        for_each([&](u32, float weight, float free) { sum = fmaf(weight, free, sum); });
        return sum;
    }

    __device__ __forceinline__ void advance(float change) const {
        for_each([&](u32 m, float, float free) {
            const float mean = fmaf(setup.branches[m].pressure, change, free);
            settle(m, mean);
#pragma unroll 1
            for (u32 tank = m + 1; tank <= m + setup.branches[m].tanks; tank++)
                settle(tank, fmaf(setup.branches[tank].pressure, mean + mean, free_flow(tank)));
        });
    }
};

// Add the sources to one cell of a DRIVEN quad, whose first injection is number `first`.
__device__ __forceinline__ float add_sources(const Setup& setup, u32 first, u32 tick, u32 lane, float next) {
    return cell(add_sources(setup, first, tick, make_float4(next, next, next, next)), lane);
}

__device__ __forceinline__ float* wall_cell(float4* field, const WallCell& wall) {
    return (float*)(field + wall.quad) + wall.kind % 4;
}

// CHAINS is set only for a room that has some, since their code would cost every other room registers.
__device__ __forceinline__ void step_wall(const Setup& setup, u32 number, u32 now, u32 tick) {
    const WallCell wall = setup.wall_cells[number];
    Branches<> branches(setup);
    branches.load(number);
    const WallKind& kind = setup.wall_kinds[wall.kind / 4];
    const long long row = 4ll * setup.quads;
    float *u = wall_cell(setup.fields[now], wall), *other = wall_cell(setup.fields[now ^ 1], wall);
    const float sum = wall_sum(kind, u, row, row * setup.rows), older = *other, centre = *u;
    const bool driven = setup.codes[wall.quad] & DRIVEN;

    float next = by_rule(kind.rule, centre, sum, older) - branches.flows(kind);
    if (CHAINS) next -= Chains(setup, kind, number).flows();
    if (driven) next = add_sources(setup, find_driven(setup, wall.quad), tick, wall.kind % 4, next);
    *other = next;
    branches.advance(next - older);
    branches.store(number);
    if (CHAINS) Chains(setup, kind, number).advance(next - older);
}

// Return the energy in a boundary cell's branches, and that of its links if `pull` leaves it out.
__device__ __forceinline__ double wall_energy(const Setup& setup, u32 number, u32 now) {
    const WallCell wall = setup.wall_cells[number];
    const WallKind& kind = setup.wall_kinds[wall.kind / 4];
    const float* states = wall_states(setup, number);
    double energy = 0;
#pragma unroll 1
    for (u32 m = 0; m < setup.resonator_count; m++) {
        const Branch& branch = setup.branches[m];
        const double v = states[2 * m * GROUP], g = states[(2 * m + 1) * GROUP];
        const float scale = kind.weights[branch.weight] / branch.pressure;
        energy += (branch.flow * v * v + 2 * branch.displacement * g * g) * scale;
    }
    const long long row = 4ll * setup.quads;
    const double pull = wall_pull(kind, wall_cell(setup.fields[now], wall), row, row * setup.rows);
    const double potential = pull * *wall_cell(setup.fields[now ^ 1], wall);
    return energy * kind.storage + CELL_VOLUME * LINK_WEIGHT * potential / 2;
}
