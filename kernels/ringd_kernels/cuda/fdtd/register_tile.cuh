// A thread's share of a plane in `streaming.cuh`: a quad in each of ROWS rows, and the ways in which it comes by them.
#pragma once
#include "box.cuh"

struct Patch {
    float4 rows[ROWS];
};

// Where a thread's patches lie, in a tile whose threads are counted along its rows.
struct Seat {
    u32 x, y;                   // in the grid
    u32 inside = 0, owned = 0;  // a bit for each row: whether it is in both the box and the tile, and not in the rim
    u32 kinds = 0;              // a byte for each: its `kind_in_plane`
    bool mixed = false;         // whether they differ

    __device__ __forceinline__ Seat(const Setup& setup, const Tiling& tiling, const Place& place) {
        const u32 along = threadIdx.x % with_rim(tiling, 2), across = threadIdx.x / with_rim(tiling, 2) * ROWS;
        x = place.start(tiling, 2) + along, y = place.start(tiling, 1) + across;
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            kinds |= kind_in_plane(setup, y + row, x) << 8 * row;
            mixed |= kind(row) != kind(0);
            if (x >= setup.quads || y + row >= setup.rows || across + row >= with_rim(tiling, 1)) continue;
            inside |= 1 << row;
            owned |= (!depth_in_rim(tiling, 2, along) && !depth_in_rim(tiling, 1, across + row)) << row;
        }
    }

    __device__ __forceinline__ u32 kind(int row) const { return kinds >> 8 * row & 255; }
};

// Each thread's next patch of a field, on its way from device memory while the stages work.
//
// A copy is quicker if it keeps a quad in the same half of its 32-byte sector. A tile's `rim` along a row puts its
// first quad in the second half, and so it does here.
struct alignas(128) Inbox {
    float4 quads[ROWS][THREADS + 8];

    // Rows that are not `wanted` arrive as zeros.
    __device__ __forceinline__ void fetch(const Setup& setup, const float4* field, u32 quad, u32 wanted, u32 rim) {
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            start_copy(&quads[row][rim + threadIdx.x], &field[quad + row * setup.quads], wanted >> row & 1);
    }

    __device__ __forceinline__ Patch take(u32 rim) const {
        Patch patch;
#pragma unroll
        for (int row = 0; row < ROWS; row++) patch.rows[row] = quads[row][rim + threadIdx.x];
        return patch;
    }
};

__device__ __forceinline__ void write(const Setup& setup, float4* field, u32 quad, u32 wanted, const Patch& patch) {
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (wanted >> row & 1) field[quad + row * setup.quads] = patch.rows[row];
}

// The threads with the four patches beside this one's. Beyond the tile is NOBODY, whose patch is all zeros.
constexpr u32 NOBODY = THREADS;

struct Neighbours {
    u32 west, east, south, north;

    __device__ __forceinline__ explicit Neighbours(u32 width) {
        const u32 me = threadIdx.x;
        west = me % width > 0 ? me - 1 : NOBODY;
        east = me % width + 1 < width && me + 1 < blockDim.x ? me + 1 : NOBODY;
        south = me >= width ? me - width : NOBODY;
        north = me + width < blockDim.x ? me + width : NOBODY;
    }
};

struct alignas(16) Column {
    float rows[ROWS];
};

// The cells just outside a patch.
struct Border {
    Column west, east;
    float4 south, north;
};

// The outermost cells of every thread's patch of one plane.
struct Edges {
    Column west[THREADS + 1], east[THREADS + 1];
    float4 south[THREADS + 1], north[THREADS + 1];

    __device__ __forceinline__ void show(u32 thread, const Patch& patch) {
        Column first, last;
#pragma unroll
        for (int row = 0; row < ROWS; row++) first.rows[row] = patch.rows[row].x, last.rows[row] = patch.rows[row].w;
        west[thread] = first, east[thread] = last, south[thread] = patch.rows[0], north[thread] = patch.rows[ROWS - 1];
    }

    __device__ __forceinline__ Border border(const Neighbours& beside) const {
        return {east[beside.west], west[beside.east], north[beside.south], south[beside.north]};
    }

    // The patch that this thread showed. Its outer rows come from here, and so need no registers meanwhile.
    __device__ __forceinline__ Patch recall(Patch shown) const {
        shown.rows[0] = south[threadIdx.x], shown.rows[ROWS - 1] = north[threadIdx.x];
        return shown;
    }
};

__device__ __forceinline__ Around around(const Patch& u, int row, const Border& border, const Patch& below,
                                         const Patch& above) {
    return {border.west.rows[row],
            border.east.rows[row],
            row > 0 ? u.rows[row - 1] : border.south,
            row < ROWS - 1 ? u.rows[row + 1] : border.north,
            below.rows[row],
            above.rows[row]};
}
