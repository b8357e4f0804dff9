// Steps a cubic box's walls without reading codes. A cell's rule follows from where it lies along each axis.
// Everything outside the box stays +0, which is what `Links::uncut` puts across a cut link. So a cell at a wall takes
// the same instructions as one in open air. While the field is finite, it gets the same bits as from `Step`.
#pragma once
#include "stencil.cuh"
#include "tile.cuh"

// Where a quad lies along one axis. If the axis has only one quad, that is FIRST.
enum Side : u32 { INNER, FIRST, LAST, OUTSIDE, SIDES };

// An index before the first has wrapped around, and so is OUTSIDE too.
__device__ __forceinline__ Side side(u32 at, u32 count) {
    return at >= count ? OUTSIDE : at == 0 ? FIRST : at == count - 1 ? LAST : INNER;
}

// The rules of a quad's four cells. Those of padding, and of a quad OUTSIDE, are all zeros.
struct alignas(16) QuadRule {
    float centre[4], links[4], older[4];

    __device__ __forceinline__ float4 next(const float4& u, const Around& around, const float4& before) const {
        const auto at = [&](int lane) {
            const Rule rule = {centre[lane], links[lane], older[lane]};
            return by_rule(rule, cell(u, lane), ::links(u, around, lane).sum(), cell(before, lane));
        };
        return make_float4(at(0), at(1), at(2), at(3));
    }
};

// The rules of one plane, indexed by `kind_in_plane`.
using PlaneRules = QuadRule[SIDES * SIDES];

__device__ __forceinline__ u32 kind_in_plane(const Setup& setup, u32 y, u32 x) {
    return side(y, setup.rows) * SIDES + side(x, setup.quads);
}

// Build the table of rules, indexed by the side of their plane. The block reads each rule from the codes of one example
// quad. The caller must synchronise the block before it uses them.
__device__ __forceinline__ const PlaneRules* load_box_rules(const Setup& setup) {
    __shared__ PlaneRules table[SIDES];
    const auto example = [](u32 side, u32 count) { return side == FIRST ? 0 : side == LAST ? count - 1 : count / 2; };
    for (u32 i = threadIdx.x; i < SIDES * SIDES * SIDES; i += blockDim.x) {
        const u32 z = i / (SIDES * SIDES), y = i / SIDES % SIDES, x = i % SIDES;
        const u32 row = example(z, setup.planes) * setup.rows + example(y, setup.rows);
        const u32 codes = setup.codes[row * setup.quads + example(x, setup.quads)];
        QuadRule& rules = table[z][y * SIDES + x];
#pragma unroll
        for (u32 lane = 0; lane < 4; lane++) {
            const u32 cuts = codes >> 8 * lane & Cut::ALL;
            const bool padding = lane > 0 && cuts & Cut::WEST;
            const Rule rule = padding || z == OUTSIDE || y == OUTSIDE || x == OUTSIDE ? Rule{} : wall_rules[cuts];
            rules.centre[lane] = rule.centre, rules.links[lane] = rule.links, rules.older[lane] = rule.older;
        }
    }
    return in_register(table);
}
