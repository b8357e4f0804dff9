// The variant for grids that only device memory can hold: DEPTH steps for each trip through it.
//
// A block marches a tile along the planes. Its stages form a pipeline: when plane z arrives from memory, stage t
// takes plane z − 1 − t from step t to step t + 1, and hands it to the next stage in registers. A stage also keeps the
// two planes before in registers, and only the edges of each thread's patch pass through shared memory.
//
// Errors creep in from a tile's rim by a cell a step, so tiles overlap by DEPTH cells and each writes only the part
// that it owns. As the others still read the old values, it writes to a second pair of fields.
#pragma once
#include "streaming_io.cuh"
#include "register_tile.cuh"
#include "sweep.cuh"

static_assert(DEPTH <= 4, "the rim along a row is one quad");
static_assert(DEPTH > 1, "the other stages' barriers publish the edges that a stage shows");

// `plans.py` counts its bytes.
struct Shared {
    Inbox field, before;
    Edges edges[DEPTH];
    Lookout lookouts[THREADS];
};

__device__ __forceinline__ void march(const Setup& setup, const Tiling& tiling, const PlaneRules* rules,
                                      const Place& place, u32 now, u32 first_tick) {
    extern __shared__ Shared memory[];
    Shared& shared = *in_register(memory);
    const Seat seat(setup, tiling, place);
    const Neighbours beside(with_rim(tiling, 2));
    const int first = place.along[0] * tiling.tile[0], top = setup.planes - 1;
    const Span owned = {first, int(min(first + tiling.tile[0] - 1, top))};
    const Span read = {max(owned.first - DEPTH, 0), min(owned.last + DEPTH, top)};
    const u32 rim = tiling.rim[2];

    const auto quad_in = [&](int z) { return z * (setup.rows * setup.quads) + (seat.y * setup.quads + seat.x); };
    const auto rows_read = [&](int z) { return read.holds(z) ? seat.inside : 0; };
    const auto rows_owned = [&](int z) { return owned.holds(z) ? seat.owned : 0; };
    const auto fetch = [&](int z) {
        shared.field.fetch(setup, setup.fields[now], quad_in(z), rows_read(z), rim);
        shared.before.fetch(setup, setup.fields[now ^ 1], quad_in(z - 1), rows_read(z - 1), rim);
    };

    fetch(read.first);
    for (Edges& edges : shared.edges) {
        edges.show(threadIdx.x, {});
        if (threadIdx.x == 0) edges.show(NOBODY, {});
    }
    post_lookouts(setup, tiling, place, read, shared.lookouts);
    const Span tapped = shared.lookouts[threadIdx.x].planes;

    QuadRule rule = rules[INNER][seat.kind(0)];
    Patch below[DEPTH] = {}, middle[DEPTH] = {};
#pragma unroll 1
    for (int z = read.first; z <= owned.last + DEPTH; z++) {
        await_copies();
        Patch above = shared.field.take(rim), older = shared.before.take(rim);
        // Away from the walls one rule serves: the one that the last stage looked up for plane 1.
        const bool near_wall = seat.mixed || z <= DEPTH + 1 || z > top;
#pragma unroll
        for (int t = 0; t < DEPTH; t++) {
            const int at = z - 1 - t;
            const Border border = shared.edges[t].border(beside);
            const Patch u = shared.edges[t].recall(middle[t]);
            __syncthreads();
            shared.edges[t].show(threadIdx.x, above);
            // These go where there is arithmetic to hide them.
            if (t == 0) fetch(z + 1);
            if (t == DEPTH - 1) write(setup, setup.fields[now ^ 3], quad_in(at + 1), rows_owned(at + 1), above);

            const PlaneRules& plane_rules = rules[side(at, setup.planes)];
            Patch next;
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                if (near_wall) rule = plane_rules[seat.kind(row)];
                next.rows[row] = rule.next(u.rows[row], around(u, row, border, below[t], above), older.rows[row]);
            }
            if (__builtin_expect(tapped.holds(at), 0)) {
                Patch heard = u, driven = next;  // copies, since what a call refers to cannot stay in registers
                const u32 rows = shared.lookouts[threadIdx.x].rows;
                tap(setup, quad_in(at), first_tick + t, rows, rows_owned(at), heard, driven);
                next = driven;
            }
            older = below[t], below[t] = u, middle[t] = above, above = next;
        }
        write(setup, setup.fields[now ^ 2], quad_in(z - DEPTH), rows_owned(z - DEPTH), above);
    }
    await_copies();
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64, u32 steps) {
    const u32 tiles = tiling.tiles[0] * tiling.tiles[1] * tiling.tiles[2];
    const PlaneRules* rules = load_box_rules(setup);
    for (u32 tick = 0; tick < steps;) {
        if (tick) sync_grid(setup);
        if (steps - tick >= DEPTH) {
            for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x)
                march(setup, tiling, rules, Place(tiling, tile), now, tick);
            now ^= 2, tick += DEPTH;
        } else {
            sweep(setup, now, tick);
            now ^= 1, tick += 1;
        }
    }
    return now;
}
