// How cells travel between on-chip tiles: in letters of three cells and the number of their step, stored and loaded
// whole. A letter thus proves itself fresh, and a trade needs neither a fence nor a grid barrier.
//
// Two sets of letter boxes are enough. A block that sends to another also hears from it, so it cannot begin trade
// n + 2 before the other has begun n + 1, and so has read the letters of n.
#pragma once
#include "box.cuh"

// The letters that one thread sends, and those that it receives from the same blocks.
template <u32 CARRIED>
class Courier {
    static constexpr u32 NOBODY = ~0u;
    Route routes[CARRIED];
    u32 addressee[CARRIED];  // a box, counted through all blocks' boxes

    __device__ __forceinline__ static uint4* boxes(const Tiling& tiling, u32 stamp) {
        return tiling.boxes + (stamp & tiling.halo ? gridDim.x * tiling.letters : 0);  // the halo is a power of two
    }

public:
    __device__ __forceinline__ Courier(const Tiling& tiling, const Place& place) {
#pragma unroll
        for (u32 i = 0; i < CARRIED; i++) {
            const u32 letter = i * blockDim.x + threadIdx.x;
            bool wanted = letter < tiling.letters;
            routes[i] = wanted ? tiling.routes[letter] : Route{};
            u32 block = 0;
#pragma unroll
            for (u32 axis = 0; axis < 3; axis++) {
                const u32 there = place.along[axis] + (routes[i].heading >> 2 * axis & 3) - 1;
                wanted &= there < tiling.tiles[axis];
                block = block * tiling.tiles[axis] + there;
            }
            addressee[i] = wanted ? block * tiling.letters + routes[i].box : NOBODY;
        }
    }

    __device__ __forceinline__ void send(const Tiling& tiling, const u32* tile, u32 stamp) const {
        uint4 letters[CARRIED];
#pragma unroll
        for (u32 i = 0; i < CARRIED; i++) {
            const u16* cells = routes[i].cells;
            letters[i] = make_uint4(tile[cells[0]], tile[cells[1]], tile[cells[2]], stamp);
        }
#pragma unroll
        for (u32 i = 0; i < CARRIED; i++)
            if (addressee[i] != NOBODY) store_whole(boxes(tiling, stamp) + addressee[i], letters[i]);
    }

    // Wait for the neighbours' letters of the same step, and fill the halo from them.
    __device__ __forceinline__ void receive(const Tiling& tiling, u32* tile, u32 stamp) const {
        const uint4* own_boxes = boxes(tiling, stamp) + (blockIdx.x * tiling.letters + threadIdx.x);
        uint4 letters[CARRIED];
#pragma unroll
        for (u32 i = 0; i < CARRIED; i++) letters[i] = {0, 0, 0, addressee[i] == NOBODY ? stamp : ~stamp};
        for (bool waiting = true; waiting;) {
#pragma unroll
            for (u32 i = 0; i < CARRIED; i++)
                if (letters[i].w != stamp) letters[i] = load_whole(own_boxes + i * blockDim.x);
            waiting = false;
#pragma unroll
            for (u32 i = 0; i < CARRIED; i++) waiting |= letters[i].w != stamp;
        }
#pragma unroll
        for (u32 i = 0; i < CARRIED; i++)
            if (addressee[i] != NOBODY) {
                const u16* ghosts = routes[i].ghosts;
                tile[ghosts[0]] = letters[i].x, tile[ghosts[1]] = letters[i].y, tile[ghosts[2]] = letters[i].z;
            }
    }
};
