// The cubic grid's stencil, as `stencil.cuh` describes.
//
// It never uses what lies across a cut link, not even as a factor of zero. Callers may pass anything there.
#pragma once

constexpr double CELL_VOLUME = 1, LINK_WEIGHT = 1;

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

__device__ __forceinline__ Links links(const float4& u, const Around& around, int lane) {
    return {lane == 0 ? around.west : cell(u, lane - 1),
            lane == 3 ? around.east : cell(u, lane + 1),
            cell(around.south, lane),
            cell(around.north, lane),
            cell(around.below, lane),
            cell(around.above, lane)};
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

struct Column {
    float4 below, u;

    template <class Cells>
    __device__ __forceinline__ explicit Column(const Cells& cells) : below(cells.at(-1, 0, 0)), u(cells.at(0, 0, 0)) {}

    // Return the neighbours of `u`, and move up by one plane.
    template <class Cells>
    __device__ __forceinline__ Around advance(const Cells& cells) {
        const Around around = {cells.either(false, cells.beside(false), u.w),
                               cells.either(true, cells.beside(true), u.x),
                               cells.at(0, -1, 0),
                               cells.at(0, 1, 0),
                               below,
                               cells.at(1, 0, 0)};
        below = u, u = around.above;
        return around;
    }
};

__device__ __forceinline__ float4 next_in_air(const Rule& air, float4 u, const Around& around, float4 older) {
    Step step = {u, older, around};
    step.as_air(air);
    return step.result();
}

__device__ __forceinline__ float4 next_quad(const Rule& air, const Rule* rules, u32 codes, float4 u,
                                            const Around& around, float4 older) {
    Step step = {u, older, around};
    step.as_air(air);
    // A boundary cell has cut links too, but they are masked out, since its result here is not stored.
    step.redo_walls(rules, codes & ~((codes & ALL_BOUNDARY) / Cut::BOUNDARY * Cut::ALL));
    return step.result();
}

template <class Stride>
__device__ __forceinline__ float wall_sum(const WallKind& kind, const float* u, Stride row, Stride plane) {
    const u32 cuts = kind.cuts;
    const auto across = [&](u32 link, Stride offset) { return cuts & link ? 0 : u[offset]; };
    const Links links = {across(Cut::WEST, -1),   across(Cut::EAST, 1),       across(Cut::SOUTH, -row),
                         across(Cut::NORTH, row), across(Cut::BELOW, -plane), across(Cut::ABOVE, plane)};
    return links.sum();
}

__device__ __forceinline__ double pull(u32 code, const float4& u, const Around& around, int lane) {
    const Links l = links(u, around, lane).uncut(code);
    const double pulled = double(cell(u, lane)) * wall_rules[code & Cut::ALL].degree;
    return pulled - l.west - l.east - l.south - l.north - l.below - l.above;
}

// A boundary cell's code names its cut links, so `pull` has counted it.
__device__ __forceinline__ double wall_pull(const WallKind&, const float*, long long, long long) { return 0; }
