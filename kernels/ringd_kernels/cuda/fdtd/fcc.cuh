// The face-centred grid's stencil, as `stencil.cuh` describes. Every cell at a wall is a boundary cell.
//
// With A = u[y − 1] + u[y + 1] on each plane x, and T = u[x − 1] + u[x + 1] + A[x], the twelve neighbours of cell i in a
// row sum to A[x − 1] + A[x + 1] + T[i] + T[i ± 1]. The sign is + in an odd row. So a column loads three rows in each
// plane, as on the cubic grid.
#pragma once

constexpr double CELL_VOLUME = 2, LINK_WEIGHT = 0.25;
constexpr int LINKS = 12;

__device__ __forceinline__ float4 operator+(const float4& a, const float4& b) {
    return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

struct Around {
    float4 sum;
};

struct Column {
    float4 below, u, beside_below, beside_u;  // the last two are A
    bool odd;

    template <class Cells>
    __device__ __forceinline__ explicit Column(const Cells& cells)
        : below(cells.at(-1, 0, 0)),
          u(cells.at(0, 0, 0)),
          beside_below(rows_beside(cells, -1)),
          beside_u(rows_beside(cells, 0)),
          odd(cells.in_odd_row()) {}

    // Return the neighbours of `u`, and move up by one plane.
    template <class Cells>
    __device__ __forceinline__ Around advance(const Cells& cells) {
        const float4 above = cells.at(1, 0, 0), beside_above = rows_beside(cells, 1), t = (below + above) + beside_u;
        const auto at = [&](int planes, int rows) { return cells.beside(odd, planes, rows); };
        const float edge = cells.either(odd, (at(-1, 0) + at(1, 0)) + (at(0, -1) + at(0, 1)), odd ? t.x : t.w);
        const float4 shifted = odd ? make_float4(t.y, t.z, t.w, edge) : make_float4(edge, t.x, t.y, t.z);
        const Around around = {(beside_below + beside_above) + (t + shifted)};
        below = u, u = above, beside_below = beside_u, beside_u = beside_above, odd = !odd;
        return around;
    }

private:
    template <class Cells>
    __device__ __forceinline__ static float4 rows_beside(const Cells& cells, int planes) {
        return cells.at(planes, -1, 0) + cells.at(planes, 1, 0);
    }
};

__device__ __forceinline__ float4 next_in_air(const Rule& air, float4 u, const Around& around, float4 older) {
    const auto at = [&](int lane) { return by_rule(air, cell(u, lane), cell(around.sum, lane), cell(older, lane)); };
    return make_float4(at(0), at(1), at(2), at(3));
}

__device__ __forceinline__ float4 next_quad(const Rule& air, const Rule*, u32, float4 u, const Around& around,
                                            float4 older) {
    return next_in_air(air, u, around, older);
}

// The links are in the order of `stencils.FCC`. A cut link may lead out of the grid, so it is not read. But it never
// leads out of an on-chip tile's halo, whose strides are `int`s, and there it is quicker to read it.
template <class Stride>
__device__ __forceinline__ float wall_sum(const WallKind& kind, const float* u, Stride row, Stride plane) {
    constexpr bool ON_CHIP = sizeof(Stride) == sizeof(int);
    const int west = kind.odd - 1;  // the lower of the two neighbours in each row beside the cell's
    float sum = 0;
#pragma unroll
    for (int link = 0; link < LINKS; link++) {
        const int a = link & 2 ? 1 : -1, b = link & 1 ? 1 : -1;
        const Stride offset = link < 4 ? a * plane + b * row : a * (link < 8 ? plane : row) + west + (b > 0);
        const float coupling = ON_CHIP ? by_vectors(kind.couplings, link) : kind.couplings[link];
        sum = fmaf(coupling, ON_CHIP || coupling ? u[offset] : 0, sum);
    }
    return sum;
}

__device__ __forceinline__ double pull(u32 code, const float4& u, const Around& around, int lane) {
    return code & Cut::BOUNDARY ? 0 : double(cell(u, lane)) * LINKS - cell(around.sum, lane);
}

__device__ __forceinline__ double wall_pull(const WallKind& kind, const float* u, long long row, long long plane) {
    return double(*u) * kind.rule.degree - wall_sum(kind, u, row, plane);
}
