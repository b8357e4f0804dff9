// The part of a plane that one thread of `streaming.cuh` holds in registers: a quad in each of ROWS rows. This file
// also has the buffers through which a thread loads its cells and exchanges their edges.
#pragma once
#include "box.cuh"

struct RegisterTile {
    float4 rows[ROWS];
};

// The position of a thread's cells. A tile's threads are numbered along its rows.
struct ThreadPosition {
    u32 x, y;                   // in the grid
    u32 inside = 0, owned = 0;  // a bit per row: it is in both the box and the tile; it is also not in the rim
    u32 kinds = 0;              // a byte per row: its `kind_in_plane`
    bool mixed = false;         // whether the rows' kinds differ

    __device__ __forceinline__ ThreadPosition(const Setup& setup, const Tiling& tiling, const TilePosition& place) {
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

// Receives each thread's cells of the next plane from device memory, while the stages work.
//
// A copy is quicker if it keeps a quad in the same half of its 32-byte sector. A tile's `rim` along a row puts its
// first quad in the second half, so the buffer is offset by the same amount.
struct alignas(128) StagingBuffer {
    float4 quads[ROWS][THREADS + 8];

    // Rows that are not `wanted` arrive as zeros.
    __device__ __forceinline__ void fetch(const Setup& setup, const float4* field, u32 quad, u32 wanted, u32 rim) {
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            start_copy(&quads[row][rim + threadIdx.x], &field[quad + row * setup.quads], wanted >> row & 1);
    }

    __device__ __forceinline__ RegisterTile take(u32 rim) const {
        RegisterTile cells;
#pragma unroll
        for (int row = 0; row < ROWS; row++) cells.rows[row] = quads[row][rim + threadIdx.x];
        return cells;
    }
};

__device__ __forceinline__ void write(const Setup& setup, float4* field, u32 quad, u32 wanted,
                                      const RegisterTile& cells) {
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (wanted >> row & 1) field[quad + row * setup.quads] = cells.rows[row];
}

// The index of a neighbour beyond the tile. Its cells are all zeros.
constexpr u32 NO_NEIGHBOUR = THREADS;

struct Neighbours {
    u32 west, east, south, north;

    __device__ __forceinline__ explicit Neighbours(u32 width) {
        const u32 me = threadIdx.x;
        west = me % width > 0 ? me - 1 : NO_NEIGHBOUR;
        east = me % width + 1 < width && me + 1 < blockDim.x ? me + 1 : NO_NEIGHBOUR;
        south = me >= width ? me - width : NO_NEIGHBOUR;
        north = me + width < blockDim.x ? me + width : NO_NEIGHBOUR;
    }
};

// One cell of each row.
struct alignas(16) Edge {
    float rows[ROWS];
};

// The cells just outside a register tile.
struct Border {
    Edge west, east;
    float4 south, north;
};

// The outermost cells of every thread's register tile in one plane.
struct Edges {
    Edge west[THREADS + 1], east[THREADS + 1];
    float4 south[THREADS + 1], north[THREADS + 1];

    __device__ __forceinline__ void publish(u32 thread, const RegisterTile& cells) {
        Edge first, last;
#pragma unroll
        for (int row = 0; row < ROWS; row++) first.rows[row] = cells.rows[row].x, last.rows[row] = cells.rows[row].w;
        west[thread] = first, east[thread] = last, south[thread] = cells.rows[0], north[thread] = cells.rows[ROWS - 1];
    }

    __device__ __forceinline__ Border border(const Neighbours& beside) const {
        return {east[beside.west], west[beside.east], north[beside.south], south[beside.north]};
    }

    // Return the cells that this thread published. The outer rows are read back, so they need no registers meanwhile.
    __device__ __forceinline__ RegisterTile reload(RegisterTile cells) const {
        cells.rows[0] = south[threadIdx.x], cells.rows[ROWS - 1] = north[threadIdx.x];
        return cells;
    }
};

__device__ __forceinline__ Around around(const RegisterTile& u, int row, const Border& border,
                                         const RegisterTile& below, const RegisterTile& above) {
    return {border.west.rows[row],
            border.east.rows[row],
            row > 0 ? u.rows[row - 1] : border.south,
            row < ROWS - 1 ? u.rows[row + 1] : border.north,
            below.rows[row],
            above.rows[row]};
}
