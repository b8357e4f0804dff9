// The halo exchange between on-chip tiles. A packet holds three cells and a sequence number, and is stored and loaded
// atomically. The sequence number shows that a packet is fresh, so an exchange needs neither a fence nor a grid
// barrier.
//
// Two sets of slots are enough. A block that sends to another also receives from it. So it cannot begin exchange n + 2
// before the other has begun n + 1, and by then the other has read the packets of n.
#pragma once
#include "ptx.cuh"
#include "tile.cuh"

// The packets that one thread sends, and those that it receives from the same blocks.
template <u32 PACKETS>
class HaloExchange {
    static constexpr u32 NO_NEIGHBOUR = ~0u;
    Route routes[PACKETS];
    u32 destination[PACKETS];  // an index into all the blocks' slots

    __device__ __forceinline__ static uint4* slots(const Tiling& tiling, u32 sequence) {
        return tiling.slots + (sequence & tiling.halo ? gridDim.x * tiling.packets : 0);  // the halo is a power of two
    }

public:
    __device__ __forceinline__ HaloExchange(const Tiling& tiling, const TilePosition& place) {
#pragma unroll
        for (u32 i = 0; i < PACKETS; i++) {
            const u32 packet = i * blockDim.x + threadIdx.x;
            bool wanted = packet < tiling.packets;
            routes[i] = wanted ? tiling.routes[packet] : Route{};
            u32 block = 0;
#pragma unroll
            for (u32 axis = 0; axis < 3; axis++) {
                const u32 there = place.along[axis] + (routes[i].direction >> 2 * axis & 3) - 1;
                wanted &= there < tiling.tiles[axis];
                block = block * tiling.tiles[axis] + there;
            }
            destination[i] = wanted ? block * tiling.packets + routes[i].slot : NO_NEIGHBOUR;
        }
    }

    __device__ __forceinline__ void send(const Tiling& tiling, const u32* tile, u32 sequence) const {
        uint4 packets[PACKETS];
#pragma unroll
        for (u32 i = 0; i < PACKETS; i++) {
            const u16* cells = routes[i].cells;
            packets[i] = make_uint4(tile[cells[0]], tile[cells[1]], tile[cells[2]], sequence);
        }
#pragma unroll
        for (u32 i = 0; i < PACKETS; i++)
            if (destination[i] != NO_NEIGHBOUR) store_whole(slots(tiling, sequence) + destination[i], packets[i]);
    }

    // Wait for the neighbours' packets of the same step, and fill the halo from them.
    __device__ __forceinline__ void receive(const Tiling& tiling, u32* tile, u32 sequence) const {
        const uint4* own_slots = slots(tiling, sequence) + (blockIdx.x * tiling.packets + threadIdx.x);
        uint4 packets[PACKETS];
#pragma unroll
        for (u32 i = 0; i < PACKETS; i++) packets[i] = {0, 0, 0, destination[i] == NO_NEIGHBOUR ? sequence : ~sequence};
        for (bool waiting = true; waiting;) {
#pragma unroll
            for (u32 i = 0; i < PACKETS; i++)
                if (packets[i].w != sequence) packets[i] = load_whole(own_slots + i * blockDim.x);
            waiting = false;
#pragma unroll
            for (u32 i = 0; i < PACKETS; i++) waiting |= packets[i].w != sequence;
        }
#pragma unroll
        for (u32 i = 0; i < PACKETS; i++)
            if (destination[i] != NO_NEIGHBOUR) {
                const u16* ghosts = routes[i].ghosts;
                tile[ghosts[0]] = packets[i].x, tile[ghosts[1]] = packets[i].y, tile[ghosts[2]] = packets[i].z;
            }
    }
};
