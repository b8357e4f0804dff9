// What both `on_chip` variants share. A block keeps its tile in shared memory for a whole burst, and exchanges halos
// directly with its neighbours, kernel to kernel (K2K). `halo_layout.py` lays out the tile and its halo.
#pragma once
#include "halo_exchange.cuh"
#include "sources_receivers.cuh"

// One thread's quads: `tiling.run` of them, one above the other, in the tile or its rim.
class Stack {
protected:
    // A quad's indices in the tables of `sources_receivers.cuh`, which are looked up once per burst.
    struct Slots {
        u32 recorded : 18, driven : 14;  // moving receivers can record more quads than 16 bits count
    };

    const Setup& setup;
    const Tiling& tiling;
    Slots* slots;  // [k][thread]
    u32 x, y, z;   // of the lowest quad, in the grid
    u32 lowest;    // and in shared memory
    u32 stepped = 0, owned = 0, recorded = 0, driven = 0;  // a bit for each quad
    bool west_wall, east_wall, west_far, east_far;  // a far neighbour is not in the next lane
    bool busy;                                      // whether any thread of the warp has quads to step

    __device__ __forceinline__ u32 in_grid(u32 k) const { return ((z + k) * setup.rows + y) * setup.quads + x; }
    __device__ __forceinline__ u32 in_tile(u32 k) const { return lowest + k * tiling.sheet; }
    __device__ __forceinline__ Slots& slots_of(u32 k) const { return slots[k * blockDim.x]; }

public:
    __device__ __forceinline__ Stack(const Setup& setup, const Tiling& tiling, const TilePosition& place, void* scratch)
        : setup(setup), tiling(tiling), slots((Slots*)scratch + threadIdx.x) {
        const u32 width = with_rim(tiling, 2), height = with_rim(tiling, 1), lane = threadIdx.x % WARP;
        const u32 along = threadIdx.x % tiling.row_threads, across = threadIdx.x / tiling.row_threads % height;
        const u32 up = threadIdx.x / (tiling.row_threads * height) * tiling.run;
        x = place.start(tiling, 2) + along, y = place.start(tiling, 1) + across, z = place.start(tiling, 0) + up;
        lowest = (up < with_rim(tiling, 0) ? up + 1 : 1) * tiling.sheet + (across + 1) * tiling.pitch + along;
        west_wall = x == 0, west_far = !west_wall && (lane == 0 || along == 0);
        east_wall = x + 1 >= setup.quads, east_far = !east_wall && (lane == WARP - 1 || along + 1 == width);

        for (u32 k = 0; k < tiling.run; k++) {
            const u32 depth = depth_in_rim(tiling, 0, up + k) + depth_in_rim(tiling, 1, across);
            const bool in_box = x < setup.quads && y < setup.rows && z + k < setup.planes;
            if (!in_box || along >= width || up + k >= with_rim(tiling, 0) || depth >= tiling.halo) continue;
            const u32 codes = setup.codes[in_grid(k)];
            stepped |= 1 << k, owned |= !depth << k;
            if (codes & DRIVEN) driven |= 1 << k, slots_of(k).driven = find_driven(setup, in_grid(k));
            if (codes & RECORDED && !depth) recorded |= 1 << k, slots_of(k).recorded = find_recorded(setup, in_grid(k));
        }
        busy = __any_sync(ALL_LANES, stepped);
    }

    __device__ __forceinline__ void load(float4* field, float4* other, u32 now) const {
        for_each_bit(owned, [&](u32 k) {
            field[in_tile(k)] = setup.fields[now][in_grid(k)], other[in_tile(k)] = setup.fields[now ^ 1][in_grid(k)];
        });
    }

    __device__ __forceinline__ void store(const float4* field, const float4* other, u32 now) const {
        for_each_bit(owned, [&](u32 k) {
            setup.fields[now][in_grid(k)] = field[in_tile(k)], setup.fields[now ^ 1][in_grid(k)] = other[in_tile(k)];
        });
    }

    __device__ __forceinline__ void record_receivers(const float4* field, u32 tick) const {
        for_each_bit(recorded, [&](u32 k) { record(setup, slots_of(k).recorded, tick, field[in_tile(k)]); });
    }
};

// Step the tile in `field` and `other`, which swap at each step. Each packet that a thread could send lengthens an
// exchange, so this picks the smallest PACKETS that is enough.
template <class Kind, u32 PACKETS = 1>
__device__ __forceinline__ void step_tile(const Tiling& tiling, const TilePosition& place, Kind& stack, float4*& field,
                                          float4*& other, u32 first_step, u32 steps) {
    if constexpr (PACKETS < MAX_PACKETS)
        if (tiling.packets > PACKETS * blockDim.x)
            return step_tile<Kind, PACKETS + 1>(tiling, place, stack, field, other, first_step, steps);
    const HaloExchange<PACKETS> exchange(tiling, place);
    for (u32 tick = 0; tick < steps; tick++) {
        const bool exchanging = !(tick & (tiling.halo - 1));
        const u32 sequence = first_step + tick + 1;  // never 0, which a new slot holds
        if (exchanging) __syncthreads(), exchange.send(tiling, (u32*)field, sequence);
        stack.record_receivers(field, tick);
        stack.while_exchanging(tick);
        if (exchanging) exchange.receive(tiling, (u32*)field, sequence);
        __syncthreads();
        stack.step(field, other, tick);
        float4* const newer = other;
        other = field, field = newer;
    }
}

// Return the two fields of the block's tile, cleared. The rest of shared memory follows them.
__device__ __forceinline__ float4* cleared_fields(const Tiling& tiling) {
    extern __shared__ float4 shared[];
    float4* const fields = in_register(shared);
    for (u32 i = threadIdx.x; i < 2 * tiling.volume; i += blockDim.x) fields[i] = {};
    __syncthreads();
    return fields;
}
