// The variant for grids that only device memory can hold: DEPTH steps for each trip through it.
//
// A block marches a tile along the planes. Its stages form a pipeline: when plane z arrives from memory, stage t
// takes plane z − 1 − t from step t to step t + 1, and hands it to the next stage in registers. Each stage keeps its
// middle plane in shared memory, where threads find their neighbours, in two copies so that one barrier a plane is
// enough.
//
// Errors creep in from a tile's rim by a cell a step, so tiles overlap by DEPTH cells and each writes only the part
// that it owns. As the others still read the old values, it writes to a second pair of fields.
#pragma once
#include "sweep.cuh"

static_assert(DEPTH <= 4, "the overlap along a row is one quad");

using Plane = float4[ROWS][THREADS];

__device__ __forceinline__ void march(const Setup& setup, const Tiling& tiling, u32 tile, u32 now, u32 first_tick) {
    extern __shared__ float4 shared[];
    const auto stages = (Plane(*)[DEPTH])in_register(shared);
    const Rule* rules = in_register(wall_rules);

    const int rim_quads = tiling.tiles[2] > 1, rim_rows = tiling.tiles[1] > 1 ? DEPTH : 0;
    const int width = tiling.tile[2] + 2 * rim_quads, me = threadIdx.x;
    const int south = max(me - width, 0), north = min(me + width, THREADS - 1);
    const int west = max(me - 1, 0), east = min(me + 1, THREADS - 1);

    const int tile_x = me % width - rim_quads, tile_y = me / width * ROWS - rim_rows;
    const u32 x = tile % tiling.tiles[2] * tiling.tile[2] + tile_x;  // both wrap, and so fail the test of `inside`
    const u32 y = tile / tiling.tiles[2] % tiling.tiles[1] * tiling.tile[1] + tile_y;
    const int z_first = tile / (tiling.tiles[2] * tiling.tiles[1]) * tiling.tile[0];
    const int z_last = min(z_first + tiling.tile[0], setup.planes);
    const int z_start = max(z_first - DEPTH, 0);
    const u32 plane = setup.rows * setup.quads;

    bool inside[ROWS], owned[ROWS];
    u32 codes[DEPTH][ROWS] = {}, fetched_codes[ROWS] = {};
    float4 below[DEPTH][ROWS] = {}, fetched[ROWS] = {}, fetched_older[ROWS] = {};
    u32 first_quad = z_start * plane + y * setup.quads + x;  // of this thread, in plane z
    const auto quad = [&](int row, int planes_on) { return first_quad + row * setup.quads + planes_on * plane; };
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        inside[row] = x < setup.quads && y + row < setup.rows && tile_y + row < int(tiling.tile[1]) + rim_rows;
        owned[row] = inside[row] && u32(tile_x) < tiling.tile[2] && u32(tile_y + row) < tiling.tile[1];
        if (inside[row]) fetched[row] = __ldcg(setup.fields[now] + quad(row, 0));
    }

#pragma unroll 2
    for (int z = z_start; z < z_last + DEPTH; z++, first_quad += plane) {
        float4 above[ROWS], older[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            above[row] = fetched[row], older[row] = fetched_older[row];
#pragma unroll
            for (int t = DEPTH - 1; t > 0; t--) codes[t][row] = codes[t - 1][row];
            codes[0][row] = fetched_codes[row];
            fetched_codes[row] = 0;
            if (inside[row] && z + 1 < int(setup.planes)) fetched[row] = __ldcg(setup.fields[now] + quad(row, 1));
            if (inside[row] && z < int(setup.planes)) {
                fetched_older[row] = __ldcg(setup.fields[now ^ 1] + quad(row, 0));
                fetched_codes[row] = __ldcg(setup.codes + quad(row, 0));
            }
        }
        __syncthreads();
#pragma unroll
        for (int t = 0; t < DEPTH; t++) {
            const Plane& middle = stages[z & 1][t];
            Step steps[ROWS];
            u32 any_code = 0;
#pragma unroll
            for (int row = 0; row < ROWS; row++) steps[row].u = middle[row][me];
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                steps[row].older = older[row];
                steps[row].around = {middle[row][west].w,
                                     middle[row][east].x,
                                     row > 0 ? steps[row - 1].u : middle[ROWS - 1][south],
                                     row < ROWS - 1 ? steps[row + 1].u : middle[0][north],
                                     below[t][row],
                                     above[row]};
                any_code |= codes[t][row];
            }
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                stages[~z & 1][t][row][me] = above[row];
                steps[row].as_air(setup.air);
            }
            if (any_code) {
#pragma unroll
                for (int row = 0; row < ROWS; row++) steps[row].mend_walls(rules, codes[t][row]);
            }
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                above[row] = steps[row].result(), older[row] = below[t][row], below[t][row] = steps[row].u;
            if (__builtin_expect(any_code & (DRIVEN | HEARD), 0)) {
                const bool own_plane = z - 1 - t >= z_first && z - 1 - t < z_last;
#pragma unroll
                for (int row = 0; row < ROWS; row++) {
                    const u32 here = quad(row, -1 - t), tick = first_tick + t;
                    if (codes[t][row] & DRIVEN) above[row] = drive(setup, find_driven(setup, here), tick, above[row]);
                    if (codes[t][row] & HEARD && owned[row] && own_plane)
                        record(setup, find_heard(setup, here), tick, below[t][row]);
                }
            }
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (owned[row] && z - DEPTH >= z_first) {
                setup.fields[now ^ 2][quad(row, -DEPTH)] = above[row];
                setup.fields[now ^ 3][quad(row, -DEPTH)] = below[DEPTH - 1][row];
            }
    }
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64, u32 steps) {
    const u32 tiles = tiling.tiles[0] * tiling.tiles[1] * tiling.tiles[2];
    for (u32 tick = 0; tick < steps;) {
        if (tick) sync_grid(setup);
        if (steps - tick >= DEPTH) {
            for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x) march(setup, tiling, tile, now, tick);
            now ^= 2, tick += DEPTH;
        } else {
            sweep(setup, now, tick);
            now ^= 1, tick += 1;
        }
    }
    return now;
}
