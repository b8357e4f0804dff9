// The update of one quad. Every variant calls it, and it spells out each rounding, so that a result never depends
// on the variant, the tile or where a run was split.
//
// What lies across a cut link is never used, not even as a factor of zero. Callers may pass anything there.
#pragma once
#include "ptx.cuh"

// A quad's word of codes has two bits to spare in each byte. These say that it is in a table of `taps.cuh`.
constexpr u32 HEARD = 0x80, DRIVEN = 0x8000, CUTS = Cut::ALL * 0x01010101u;

__shared__ Rule rules[LINK_MASKS];

__device__ __forceinline__ void load_rules(const Setup& setup) {
    for (u32 i = threadIdx.x; i < LINK_MASKS; i += blockDim.x) rules[i] = setup.rules[i];
}

struct Around {
    float west, east;
    float4 south, north, below, above;
};

struct Links {
    float west, east, south, north, below, above;

    __device__ __forceinline__ float sum() const { return (west + east) + (south + north) + (below + above); }

    __device__ __forceinline__ Links uncut(u32 cuts) const {
        return {cuts & Cut::WEST ? 0 : west,   cuts & Cut::EAST ? 0 : east,   cuts & Cut::SOUTH ? 0 : south,
                cuts & Cut::NORTH ? 0 : north, cuts & Cut::BELOW ? 0 : below, cuts & Cut::ABOVE ? 0 : above};
    }
};

// `lane` must be known at compile time, here and below.
__device__ __forceinline__ float cell(const float4& quad, int lane) {
    return lane == 0 ? quad.x : lane == 1 ? quad.y : lane == 2 ? quad.z : quad.w;
}

__device__ __forceinline__ Links links(const float4& u, const Around& around, int lane) {
    return {lane == 0 ? around.west : cell(u, lane - 1), lane == 3 ? around.east : cell(u, lane + 1),
            cell(around.south, lane), cell(around.north, lane), cell(around.below, lane), cell(around.above, lane)};
}

__device__ __forceinline__ float apply(const Rule& rule, float u, float sum, float older) {
    return fmaf(rule.centre, u, fmaf(rule.links, sum, rule.older * older));
}

// All four cells step as open air, and those at a wall are then done again. A warp that meets a wall across its
// rows thus pays for one more cell, not for four.
__device__ __forceinline__ float4 step_quad(const Setup& setup, u32 codes, float4 u, float4 older, const Around& around) {
    float next[4];
#pragma unroll
    for (int lane = 0; lane < 4; lane++)
        next[lane] = apply(setup.air, cell(u, lane), links(u, around, lane).sum(), cell(older, lane));
    if (codes) {
        codes = opaque(codes);
#pragma unroll
        for (int lane = 0; lane < 4; lane++)
            if (const u32 cuts = codes >> 8 * lane & Cut::ALL)
                next[lane] = apply(rules[cuts], cell(u, lane), links(u, around, lane).uncut(cuts).sum(), cell(older, lane));
    }
    return make_float4(next[0], next[1], next[2], next[3]);
}

__device__ __forceinline__ u32 quad_count(const Setup& setup) { return setup.planes * setup.rows * setup.quads; }

// A quad's neighbours in device memory. One beyond the array lies across a cut link, so the quad stands in for it.
__device__ __forceinline__ Around load_around(const Setup& setup, const float4* field, u32 quad) {
    const u32 row = setup.quads, plane = row * setup.rows;
    const auto at = [&](u32 other) -> const float4& { return field[other < quad_count(setup) ? other : quad]; };
    return {at(quad - 1).w, at(quad + 1).x, at(quad - row), at(quad + row), at(quad - plane), at(quad + plane)};
}
