// The update of one quad. The file that STENCIL names supplies what differs between the grids:
//
//   Around       what a quad's update needs from its neighbours
//   Column       loads that for one quad after another, across the planes
//   next_quad    the update of a quad, by its cells' codes; `next_in_air` is that of open air
//   wall_sum     a boundary cell's Σ
//   pull         a cell's K·u − Σ for the energy; `wall_pull` is what a boundary cell adds to that
//
// These spell out each rounding, so that a result never depends on the variant, the tile or where a run was split.
#pragma once
#include "ptx.cuh"

// Each byte of a quad's codes has a spare bit. Two of them say that the quad is in a table of `sources_receivers.cuh`.
constexpr u32 RECORDED = 0x80, DRIVEN = 0x8000;
constexpr u32 CUTS = Cut::ALL * 0x01010101u, ALL_BOUNDARY = Cut::BOUNDARY * 0x01010101u;

__shared__ Rule wall_rules[LINK_MASKS];

__device__ __forceinline__ void load_rules(const Setup& setup) {
    for (u32 i = threadIdx.x; i < LINK_MASKS; i += blockDim.x) wall_rules[i] = setup.rules[i];
}

// `lane` must be known at compile time, here and below.
__device__ __forceinline__ float cell(const float4& quad, int lane) {
    return lane == 0 ? quad.x : lane == 1 ? quad.y : lane == 2 ? quad.z : quad.w;
}

// Return an item of an array that is aligned to 16 bytes. Four constant indices then share one load.
__device__ __forceinline__ float by_vectors(const float* array, int index) {
    return cell(float4(((const float4*)array)[index / 4]), index % 4);
}

__device__ __forceinline__ float by_rule(const Rule& rule, float u, float sum, float older) {
    return fmaf(rule.centre, u, fmaf(rule.links, sum, rule.older * older));
}

__device__ __forceinline__ u32 quad_count(const Setup& setup) { return setup.planes * setup.rows * setup.quads; }

// A quad's surroundings in device memory, as a `Column` reads them.
struct DeviceCells {
    const Setup& setup;
    const float4* field;
    u32 quad;

    // A quad beyond the array lies behind a wall, so this one is returned instead.
    __device__ __forceinline__ const float4& at(int planes, int rows, int quads) const {
        const u32 other = quad + planes * (setup.quads * setup.rows) + rows * setup.quads + quads;
        return field[other < quad_count(setup) ? other : quad];
    }

    // Load the cell just east or west of a quad. The result must go through `either`.
    __device__ __forceinline__ float beside(bool east, int planes = 0, int rows = 0) const {
        return ((const float*)&at(planes, rows, east ? 1 : -1))[east ? 0 : 3];
    }

    // Return a value of the quad to the east or west: as it was `loaded`, or as that quad's thread has `offered` it.
    __device__ __forceinline__ float either(bool east, float loaded, float offered) const { return loaded; }

    __device__ __forceinline__ bool in_odd_row() const {
        const u32 row = quad / setup.quads;
        return (row / setup.rows + row % setup.rows) % 2;
    }
};

#include STENCIL
