// Steps one box on the FCC grid, from its first step to its last, without leaving the chip.
//
// A team of blocks, which is a cluster, divides the cells' indices into equal spans. A block keeps both fields of its
// span and the states of its walls. After each step it copies the ends of its neighbours' spans, as its halos.
#pragma once

#if CLUSTERS
#include "../cluster.cuh"
#endif

#define EACH_THREAD(index, count) for (u32 index = threadIdx.x; index < (count); index += STEP_THREADS)

constexpr u32 LANES = 16;  // that share a receiver
static_assert(SPREAD_CELLS < LANES && MAX_BOX_RECEIVERS * LANES <= STEP_THREADS && KINDS <= 1 << 7);

// The blocks that share a room, and this one's memory.
template <bool ON_CHIP>
struct Team {
    float* memory;
    u32 rank;
    const Launch& launch;

    // Returns the same place in another block's memory.
    __device__ const float* in(u32 other, const float* place) const {
#if CLUSTERS
        if (ON_CHIP) return cluster::pointer_in(other, place);
#endif
        return place + (int(other) - int(rank)) * (long long)launch.words;
    }

    __device__ void sync() const {
#if CLUSTERS
        ON_CHIP ? cluster::arrive() : cluster::arrive_with_global_writes();
        cluster::wait();
#else
        __syncthreads();
#endif
    }
};

struct Tables {
    BoxKind kinds[KINDS];
    Branch branches[MAX_BRANCHES];
    float gains[LANES];  // of the source's cells, and then zero
    u32 listed;
};

// A cell at a wall or of the source. All others are open air, or lie outside the room and stay zero.
struct alignas(4) Listed {
    u32 cell : 21, kind : 7, source : 4;
};
static_assert(sizeof(Listed) == 4 && 2 * MAX_CELLS <= 1 << 21);  // the zeros between rows have indices too

// A block's share of a room. `_shares_of` in `wave_program.py` gives its size.
struct Share {
    u32 span, reach, half_plane, half_row, slots;
    float2* states;  // (branches, slots): each listed cell's flow and displacement
    float* changes;  // of its pressure in the last step, by which its branches have yet to advance
    Listed* listed;
    u32* is_air;     // a bit for each cell
    float* fields;   // two, each with a halo at both ends

    __device__ Share(const BoxGrid& grid, uint2 size, float* memory)
        : span(size.x),
          reach(grid.reach),
          half_plane(grid.plane / 2),
          half_row(grid.row / 2),
          slots(size.y),
          states((float2*)memory),
          changes(memory + 2 * grid.branch_count * slots),
          listed((Listed*)(changes + slots)),
          is_air((u32*)(listed + slots)),
          fields((float*)(is_air + span / 32)) {}

    __device__ float* field(u32 number) const { return fields + number * (span + 2 * reach) + reach; }

    // Returns the sums across the four links that are square to each axis.
    __device__ float3 link_sums(const float* u) const {
        const int row = half_row, plane = half_plane, near = plane - row, far = reach;
        return {(u[-row - 1] + u[-row]) + (u[row] + u[row + 1]),
                (u[-plane - 1] + u[-plane]) + (u[plane] + u[plane + 1]),
                (u[-far] + u[-near]) + (u[near] + u[far])};
    }
};

__device__ inline u32 place_of(u32 point, u32 count) { return point < count - 2 ? min(point, 2u) : point - count + PLACES; }

// Marks the open air of a span that starts at the index `first`, and lists its other cells.
__device__ inline void sort_cells(const BoxGrid& grid, const Term* source, u32 first, const Share& share, Tables& tables) {
    EACH_THREAD(cell, share.span) {
        const u32 point = 2 * (first + cell), x = point / grid.plane, within = point % grid.plane;
        const u32 y = within / grid.row, z = within % grid.row;
        const u32 a = place_of(x, grid.shape[0]), b = place_of(y, grid.shape[1]), c = place_of(z, grid.shape[2]);
        u32 term = 0;
        while (term < SPREAD_CELLS && source[term].cell != first + cell) term++;
        const bool is_air = min(min(a, b), c) > 0 && max(max(a, b), c) < PLACES - 1 && term == SPREAD_CELLS;
        const bool is_listed = !is_air && max(max(a, b), c) < PLACES;
        const u32 air = __ballot_sync(~0u, is_air), listed = __ballot_sync(~0u, is_listed), lane = cell % 32;
        u32 slot = 0;
        if (!lane) share.is_air[cell / 32] = air, slot = atomicAdd(&tables.listed, __popc(listed));
        slot = __shfl_sync(~0u, slot, 0) + __popc(listed & (1u << lane) - 1);
        if (is_listed) share.listed[slot] = {cell, (a * PLACES + b) * PLACES + c, term};
    }
}

__device__ inline float next_pressure(const Rule& rule, float now, float around, float before) {
    return fmaf(rule.links, around, fmaf(rule.centre, now, rule.older * before));
}

__device__ inline void step_air(const Share& share, Rule rule, const float* __restrict__ now, float* __restrict__ other) {
#pragma unroll 2
    EACH_THREAD(cell, share.span) {
        const float3 sums = share.link_sums(now + cell);
        const float pressure = next_pressure(rule, now[cell], sums.x + sums.y + sums.z, other[cell]);
        if (share.is_air[cell / 32] >> cell % 32 & 1) other[cell] = pressure;
    }
}

__device__ inline void step_listed(const Share& share, const Tables& tables, u32 branches, float level, const float* now,
                                   float* other) {
    // The last threads come first, since they had the least air.
    for (u32 slot = STEP_THREADS - 1 - threadIdx.x; slot < tables.listed; slot += STEP_THREADS) {
        const Listed listed = share.listed[slot];
        const BoxKind& kind = tables.kinds[listed.kind];
        const float change = share.changes[slot], before = other[listed.cell];
        const float3 sums = share.link_sums(now + listed.cell);
        const float around = fmaf(kind.planes[0], sums.x, fmaf(kind.planes[1], sums.y, kind.planes[2] * sums.z));
        float pressure = fmaf(tables.gains[listed.source], level, next_pressure(kind.rule, now[listed.cell], around, before));
        for (u32 number = 0; number < branches; number++) {
            const Branch branch = tables.branches[number];
            float2 state = share.states[number * share.slots + slot];
            const float mean = fmaf(branch.pressure, change, fmaf(branch.flow, state.x, -branch.displacement * state.y));
            share.states[number * share.slots + slot] = state = {mean + mean - state.x, state.y + mean};
            pressure = fmaf(-kind.weights[number], fmaf(branch.flow, state.x, -branch.displacement * state.y), pressure);
        }
        other[listed.cell] = pressure, share.changes[slot] = pressure - before;
    }
}

template <bool ON_CHIP>
__device__ inline void copy_halos(const Share& share, const Team<ON_CHIP>& team, float* field) {
    EACH_THREAD(i, 2 * share.reach) {
        const bool is_upper = i >= share.reach;
        const u32 neighbour = team.rank + (is_upper ? 1 : -1);
        float* halo = field + int(is_upper ? share.span + i - share.reach : i - share.reach);
        if (neighbour < team.launch.team) *halo = *team.in(neighbour, is_upper ? halo - share.span : halo + share.span);
    }
}

template <bool ON_CHIP>
__device__ __forceinline__ void step_room(const WaveJob& job, const Launch& launch, u32 room, Tables& tables,
                                          const Team<ON_CHIP>& team) {
    const BoxGrid& grid = job.rooms[room];
    const Share share(grid, job.shares[room], team.memory);
    const Term* source = job.sources + room * SPREAD_CELLS;
    EACH_THREAD(i, launch.words) team.memory[i] = 0;
    EACH_THREAD(i, KINDS) tables.kinds[i] = job.kinds[room * KINDS + i];
    EACH_THREAD(i, MAX_BRANCHES) tables.branches[i] = grid.branches[i];
    EACH_THREAD(i, LANES) tables.gains[i] = i < SPREAD_CELLS ? source[i].weight : 0;
    if (!threadIdx.x) tables.listed = 0;
    __syncthreads();
    sort_cells(grid, source, team.rank * share.span, share, tables);
    __syncthreads();

    // The blocks deal out the receivers. Each lane reads one cell, from whichever block has it.
    const u32 receiver = threadIdx.x / LANES * launch.team + team.rank, lane = threadIdx.x % LANES;
    const bool is_heard = receiver < job.receiver_count, is_tap = is_heard && lane < SPREAD_CELLS;
    const bool has_receiver = __any_sync(~0u, is_heard);
    const u32 channel = room * job.receiver_count + receiver;
    const Term tap = is_tap ? job.receivers[channel * SPREAD_CELLS + lane] : Term{};

    const Rule air = tables.kinds[AIR].rule;
    const u32 steps = grid.steps, branches = grid.branch_count, owner = tap.cell / share.span, at = tap.cell % share.span;
    for (u32 step = 1; step < steps; step++) {  // the first sample is silence
        float *now = share.field(step & 1), *other = share.field(~step & 1);
        const float level = job.signals[u64(room) * job.steps + step - 1];
        step_air(share, air, now, other);
        step_listed(share, tables, branches, level, now, other);
        team.sync();
        float heard = is_tap ? *team.in(owner, other + at) : 0;
        copy_halos(share, team, other);
        __syncthreads();
        if (!has_receiver) continue;
        heard *= tap.weight;
        for (u32 apart = LANES / 2; apart; apart /= 2) heard += __shfl_xor_sync(~0u, heard, apart);
        if (is_heard && !lane) job.recordings[u64(channel) * job.steps + step] = heard;
    }
    team.sync();  // no block may leave while another reads its memory
}
