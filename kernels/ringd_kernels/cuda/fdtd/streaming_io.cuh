// Sources and receivers under `streaming.cuh`, which reads no codes. Before a tile's march the block goes through the
// tables of `sources_receivers.cuh`, and tells each thread where to look out for them.
#pragma once
#include "register_tile.cuh"
#include "sources_receivers.cuh"

struct Span {
    int first, last;

    __device__ __forceinline__ bool holds(int plane) const { return plane >= first && plane <= last; }
};

// All of a thread's taps lie in these planes and rows.
struct Lookout {
    Span planes;
    u32 rows;  // a bit for each
};

// Fill in each thread's lookout, for those planes of a tile. Called by the whole block.
__device__ __forceinline__ void post_lookouts(const Setup& setup, const Tiling& tiling, const Place& place, Span planes,
                                              Lookout* lookouts) {
    lookouts[threadIdx.x] = {{planes.last + 1, -1}, 0};
    __syncthreads();
    for (u32 i = threadIdx.x; i < setup.heard_count + setup.wiring->drive_count; i += blockDim.x) {
        const u32 quad = i < setup.heard_count ? setup.heard[i] : setup.wiring->drives[i - setup.heard_count].quad;
        const u32 x = quad % setup.quads, y = quad / setup.quads % setup.rows, z = quad / setup.quads / setup.rows;
        const u32 along = x - place.start(tiling, 2), across = y - place.start(tiling, 1);
        if (along < with_rim(tiling, 2) && across < with_rim(tiling, 1) && planes.holds(z)) {
            Lookout& lookout = lookouts[across / ROWS * with_rim(tiling, 2) + along];
            atomicMin(&lookout.planes.first, z), atomicMax(&lookout.planes.last, z);
            atomicOr(&lookout.rows, 1 << across % ROWS);
        }
    }
    __syncthreads();
}

// Record the `owned` among those `rows` of `u`, and drive those of `next`. The tables are in the L1 cache by now, and
// the codes are not. This is rare, and inlined it would crowd the instruction cache.
__device__ __noinline__ void tap(const Setup& setup, u32 first_quad, u32 tick, u32 rows, u32 owned, const Patch& u,
                                 Patch& next) {
    for_each_bit(rows, [&](u32 row) {
        const u32 quad = first_quad + row * setup.quads;
        const u32 slot = find_heard(setup, quad), i = find_driven(setup, quad);
        if (owned >> row & 1 && slot < setup.heard_count && setup.heard[slot] == quad)
            record(setup, slot, tick, u.rows[row]);
        if (i < setup.wiring->drive_count && setup.wiring->drives[i].quad == quad)
            next.rows[row] = drive(setup, i, tick, next.rows[row]);
    });
}
