// The variant for grids that fit only in device memory. It takes DEPTH steps in each pass through memory.
//
// A block marches a tile along the planes. Its stages form a pipeline: when plane z arrives from memory, stage t takes
// plane z − 1 − t from step t to step t + 1, and passes it to the next stage in registers. A stage also keeps the two
// previous planes in registers. Only the edges of each thread's register tile pass through shared memory.
//
// Invalid values spread inwards from a tile's edge by one cell per step. So tiles overlap by a rim of DEPTH cells, and
// each writes only the part that it owns. It writes to a second pair of fields, since other tiles still read the old
// values.
#pragma once
#include "streaming_io.cuh"
#include "register_tile.cuh"
#include "sweep.cuh"

static_assert(DEPTH <= 4, "the rim along a row is one quad");
static_assert(DEPTH > 1, "the other stages' barriers make a stage's edges visible");

// `plans.py` computes the size of this struct, and must change with it.
struct Shared {
    StagingBuffer field, before;
    Edges edges[DEPTH];
    IoRegion io_regions[THREADS];
};

__device__ __forceinline__ void march(const Setup& setup, const Tiling& tiling, const PlaneRules* rules,
                                      const TilePosition& place, u32 now, u32 first_tick) {
    extern __shared__ Shared memory[];
    Shared& shared = *in_register(memory);
    const ThreadPosition thread(setup, tiling, place);
    const Neighbours beside(with_rim(tiling, 2));
    const int first = place.along[0] * tiling.tile[0], top = setup.planes - 1;
    const Span owned = {first, int(min(first + tiling.tile[0] - 1, top))};
    const Span read = {max(owned.first - DEPTH, 0), min(owned.last + DEPTH, top)};
    const u32 rim = tiling.rim[2];

    const auto quad_in = [&](int z) { return z * (setup.rows * setup.quads) + (thread.y * setup.quads + thread.x); };
    const auto rows_read = [&](int z) { return read.holds(z) ? thread.inside : 0; };
    const auto rows_owned = [&](int z) { return owned.holds(z) ? thread.owned : 0; };
    const auto fetch = [&](int z) {
        shared.field.fetch(setup, setup.fields[now], quad_in(z), rows_read(z), rim);
        shared.before.fetch(setup, setup.fields[now ^ 1], quad_in(z - 1), rows_read(z - 1), rim);
    };

    fetch(read.first);
    for (Edges& edges : shared.edges) {
        edges.publish(threadIdx.x, {});
        if (threadIdx.x == 0) edges.publish(NO_NEIGHBOUR, {});
    }
    find_io_regions(setup, tiling, place, read, shared.io_regions);
    const Span io_planes = shared.io_regions[threadIdx.x].planes;

    QuadRule rule = rules[INNER][thread.kind(0)];
    RegisterTile below[DEPTH] = {}, middle[DEPTH] = {};
#pragma unroll 1
    for (int z = read.first; z <= owned.last + DEPTH; z++) {
        await_copies();
        RegisterTile above = shared.field.take(rim), older = shared.before.take(rim);
        // Away from the walls every row has the same rule, which the last stage looked up for plane 1.
        const bool near_wall = thread.mixed || z <= DEPTH + 1 || z > top;
#pragma unroll
        for (int t = 0; t < DEPTH; t++) {
            const int at = z - 1 - t;
            const Border border = shared.edges[t].border(beside);
            const RegisterTile u = shared.edges[t].reload(middle[t]);
            __syncthreads();
            shared.edges[t].publish(threadIdx.x, above);
            // The copies and stores are placed where there is arithmetic to hide their latency.
            if (t == 0) fetch(z + 1);
            if (t == DEPTH - 1) write(setup, setup.fields[now ^ 3], quad_in(at + 1), rows_owned(at + 1), above);

            const PlaneRules& plane_rules = rules[side(at, setup.planes)];
            RegisterTile next;
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                if (near_wall) rule = plane_rules[thread.kind(row)];
                next.rows[row] = rule.next(u.rows[row], around(u, row, border, below[t], above), older.rows[row]);
            }
            if (__builtin_expect(io_planes.holds(at), 0)) {
                // These are copies, since a call's reference arguments cannot stay in registers.
                RegisterTile recorded = u, driven = next;
                const u32 rows = shared.io_regions[threadIdx.x].rows;
                record_and_inject(setup, quad_in(at), first_tick + t, rows, rows_owned(at), recorded, driven);
                next = driven;
            }
            older = below[t], below[t] = u, middle[t] = above, above = next;
        }
        write(setup, setup.fields[now ^ 2], quad_in(z - DEPTH), rows_owned(z - DEPTH), above);
    }
    await_copies();
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64, u32 steps) {
    const u32 tiles = tiling.tiles[0] * tiling.tiles[1] * tiling.tiles[2];
    const PlaneRules* rules = load_box_rules(setup);
    for (u32 tick = 0; tick < steps;) {
        if (tick) sync_grid(setup);
        if (steps - tick >= DEPTH) {
            for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x)
                march(setup, tiling, rules, TilePosition(tiling, tile), now, tick);
            now ^= 2, tick += DEPTH;
        } else {
            sweep(setup, now, tick);
            now ^= 1, tick += 1;
        }
    }
    return now;
}
