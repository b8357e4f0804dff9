// Where a thread block's tile lies in the grid.
#pragma once

// The position of a tile among the others, along planes, rows and quads.
struct TilePosition {
    u32 along[3];

    __device__ __forceinline__ TilePosition(const Tiling& tiling, u32 tile)
        : along{tile / (tiling.tiles[1] * tiling.tiles[2]), tile / tiling.tiles[2] % tiling.tiles[1],
                tile % tiling.tiles[2]} {}

    // Return the tile's first plane, row or quad, rim included. This too may wrap around.
    __device__ __forceinline__ u32 start(const Tiling& tiling, int axis) const {
        return along[axis] * tiling.tile[axis] - tiling.rim[axis];
    }
};

// Return the number of a tile's planes, rows or quads, rim included.
__device__ __forceinline__ u32 with_rim(const Tiling& tiling, int axis) {
    return tiling.tile[axis] + 2 * tiling.rim[axis];
}

// Return how deep in the rim a plane, row or quad lies, or 0 if the tile owns it.
__device__ __forceinline__ u32 depth_in_rim(const Tiling& tiling, int axis, u32 at) {
    const u32 first = tiling.rim[axis], last = first + tiling.tile[axis] - 1;
    return at < first ? first - at : at > last ? at - last : 0;
}

template <class Visit>
__device__ __forceinline__ void for_each_bit(u32 bits, Visit visit) {
    for (; bits; bits &= bits - 1) visit(__ffs(bits) - 1);
}
