// The update of one quad. Every variant calls `Links::sum` and `by_rule`, which spell out each rounding, so that a
// result never depends on the variant, the tile or where a run was split.
//
// `Step` never uses what lies across a cut link, not even as a factor of zero. Callers may pass anything there.
#pragma once
#include "ptx.cuh"

// Each byte of a quad's codes has a spare bit. Two of them say that the quad is in a table of `sources_receivers.cuh`.
constexpr u32 RECORDED = 0x80, DRIVEN = 0x8000, CUTS = Cut::ALL * 0x01010101u;

__shared__ Rule wall_rules[LINK_MASKS];

__device__ __forceinline__ void load_rules(const Setup& setup) {
    for (u32 i = threadIdx.x; i < LINK_MASKS; i += blockDim.x) wall_rules[i] = setup.rules[i];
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
    return {lane == 0 ? around.west : cell(u, lane - 1),
            lane == 3 ? around.east : cell(u, lane + 1),
            cell(around.south, lane),
            cell(around.north, lane),
            cell(around.below, lane),
            cell(around.above, lane)};
}

__device__ __forceinline__ float by_rule(const Rule& rule, float u, float sum, float older) {
    return fmaf(rule.centre, u, fmaf(rule.links, sum, rule.older * older));
}

// The state of one quad's update. All four cells are first stepped as open air, and those at a wall are then redone. A
// block is only as fast as its slowest warp, so cells are redone in pairs, with no branch inside a pair. A wall across
// the rows needs only the outer pair.
struct Step {
    float4 u, older;
    Around around;
    float next[4];

    __device__ __forceinline__ void as_air(const Rule& air) {
#pragma unroll
        for (int lane = 0; lane < 4; lane++) step_cell(air, links(u, around, lane), lane);
    }

    __device__ __forceinline__ void redo_walls(const Rule* rules, u32 codes) {
        if (codes & CUTS & 0xFF0000FF) at_wall(rules, codes, 0), at_wall(rules, codes, 3);
        if (codes & CUTS & 0x00FFFF00) at_wall(rules, codes, 1), at_wall(rules, codes, 2);
    }

    __device__ __forceinline__ float4 result() const { return make_float4(next[0], next[1], next[2], next[3]); }

private:
    __device__ __forceinline__ void step_cell(const Rule rule, const Links& links, int lane) {
        next[lane] = by_rule(rule, cell(u, lane), links.sum(), cell(older, lane));
    }

    __device__ __forceinline__ void at_wall(const Rule* rules, u32 codes, int lane) {
        const u32 cuts = codes >> 8 * lane & Cut::ALL;
        step_cell(rules[cuts], links(u, around, lane).uncut(cuts), lane);
    }
};

__device__ __forceinline__ u32 quad_count(const Setup& setup) { return setup.planes * setup.rows * setup.quads; }

// Load a quad's neighbours from device memory. One beyond the array lies across a cut link, so the quad itself is
// loaded instead.
__device__ __forceinline__ Around load_around(const Setup& setup, const float4* field, u32 quad) {
    const u32 row = setup.quads, plane = row * setup.rows;
    const auto at = [&](u32 other) -> const float4& { return field[other < quad_count(setup) ? other : quad]; };
    return {at(quad - 1).w, at(quad + 1).x, at(quad - row), at(quad + row), at(quad - plane), at(quad + plane)};
}
