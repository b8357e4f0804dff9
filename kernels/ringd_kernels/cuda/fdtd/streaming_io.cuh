// Sources and receivers under `streaming.cuh`, which reads no codes. Before it marches a tile, the block goes through
// the tables of `sources_receivers.cuh`, and tells each thread which of its planes and rows to check.
#pragma once
#include "register_tile.cuh"
#include "sources_receivers.cuh"

struct Span {
    int first, last;

    __device__ __forceinline__ bool holds(int plane) const { return plane >= first && plane <= last; }
};

// The planes and rows that hold all of a thread's sources and receivers.
struct IoRegion {
    Span planes;
    u32 rows;  // a bit for each
};

// Fill in each thread's region, for these planes of a tile. The whole block calls this.
__device__ __forceinline__ void find_io_regions(const Setup& setup, const Tiling& tiling, const TilePosition& place,
                                                Span planes, IoRegion* io_regions) {
    io_regions[threadIdx.x] = {{planes.last + 1, -1}, 0};
    __syncthreads();
    for (u32 i = threadIdx.x; i < setup.recorded_count + setup.source_table->injection_count; i += blockDim.x) {
        const u32 quad = i < setup.recorded_count ? setup.recorded[i]
                                                  : setup.source_table->injections[i - setup.recorded_count].quad;
        const u32 x = quad % setup.quads, y = quad / setup.quads % setup.rows, z = quad / setup.quads / setup.rows;
        const u32 along = x - place.start(tiling, 2), across = y - place.start(tiling, 1);
        if (along < with_rim(tiling, 2) && across < with_rim(tiling, 1) && planes.holds(z)) {
            IoRegion& region = io_regions[across / ROWS * with_rim(tiling, 2) + along];
            atomicMin(&region.planes.first, z), atomicMax(&region.planes.last, z);
            atomicOr(&region.rows, 1 << across % ROWS);
        }
    }
    __syncthreads();
}

// Record the `owned` ones among these `rows` of `u`, and add the sources to those of `next`. It searches the tables,
// which are in the L1 cache by now while the codes are not. It runs rarely, and would crowd the instruction cache if it
// were inlined.
__device__ __noinline__ void record_and_inject(const Setup& setup, u32 first_quad, u32 tick, u32 rows, u32 owned,
                                               const RegisterTile& u, RegisterTile& next) {
    for_each_bit(rows, [&](u32 row) {
        const u32 quad = first_quad + row * setup.quads;
        const u32 slot = find_recorded(setup, quad), i = find_driven(setup, quad);
        if (owned >> row & 1 && slot < setup.recorded_count && setup.recorded[slot] == quad)
            record(setup, slot, tick, u.rows[row]);
        if (i < setup.source_table->injection_count && setup.source_table->injections[i].quad == quad)
            next.rows[row] = add_sources(setup, i, tick, next.rows[row]);
    });
}
