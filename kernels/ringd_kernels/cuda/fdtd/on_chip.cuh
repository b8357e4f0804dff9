// The variant for grids that fit in the GPU's shared memory. A block keeps its tile there for a whole burst, and
// exchanges halos directly with its neighbours, kernel to kernel (K2K).
//
// An exchange goes through the L2 cache, and takes longer than a small tile's step. So such a tile has a halo of two
// cells, steps the inner one too, and exchanges at every other step. `halo_layout.py` lays out the tile and its halo.
#pragma once
#include "box.cuh"
#include "halo_exchange.cuh"
#include "sources_receivers.cuh"

// One thread's quads: `tiling.run` of them, one above the other, in the tile or its rim.
class Stack {
    // A quad's indices in the tables of `sources_receivers.cuh`, which are looked up once per burst.
    struct Slots {
        u32 recorded : 18, driven : 14;  // moving receivers can record more quads than 16 bits count
    };

    const Setup& setup;
    const Tiling& tiling;
    const PlaneRules* rules;
    Slots* slots;  // [k][thread]
    u32 x, y, z;   // of the lowest quad, in the grid
    u32 lowest;    // and in shared memory
    u32 kind;
    u32 stepped = 0, owned = 0, recorded = 0, driven = 0;  // a bit for each quad
    u32 new_rule = 0;                                      // a bit for each quad whose rule differs from the last
    QuadRule rule;
    bool west_wall, east_wall, west_far, east_far;  // a far neighbour is not in the next lane
    bool busy;                                      // whether any thread of the warp has quads to step

    __device__ __forceinline__ u32 in_grid(u32 k) const { return ((z + k) * setup.rows + y) * setup.quads + x; }
    __device__ __forceinline__ u32 in_tile(u32 k) const { return lowest + k * tiling.sheet; }
    __device__ __forceinline__ Slots& slots_of(u32 k) const { return slots[k * blockDim.x]; }
    __device__ __forceinline__ Side plane_side(u32 k) const { return side(z + k, setup.planes); }

public:
    __device__ __forceinline__ Stack(const Setup& setup, const Tiling& tiling, const TilePosition& place,
                                     const PlaneRules* rules, void* scratch)
        : setup(setup), tiling(tiling), rules(rules), slots((Slots*)scratch + threadIdx.x) {
        const u32 width = with_rim(tiling, 2), height = with_rim(tiling, 1), lane = threadIdx.x % WARP;
        const u32 along = threadIdx.x % width, across = threadIdx.x / width % height;
        const u32 up = threadIdx.x / (width * height) * tiling.run;
        x = place.start(tiling, 2) + along, y = place.start(tiling, 1) + across, z = place.start(tiling, 0) + up;
        lowest = (up < with_rim(tiling, 0) ? up + 1 : 1) * tiling.sheet + (across + 1) * tiling.pitch + along;
        kind = kind_in_plane(setup, y, x), rule = rules[plane_side(0)][kind];
        west_wall = x == 0, west_far = !west_wall && (lane == 0 || along == 0);
        east_wall = x + 1 >= setup.quads, east_far = !east_wall && (lane == WARP - 1 || along + 1 == width);

        for (u32 k = 0; k < tiling.run; k++) {
            new_rule |= (plane_side(k) != plane_side((k ? k : tiling.run) - 1)) << k;
            const u32 depth = depth_in_rim(tiling, 0, up + k) + depth_in_rim(tiling, 1, across);
            const bool in_box = x < setup.quads && y < setup.rows && z + k < setup.planes;
            if (!in_box || up + k >= with_rim(tiling, 0) || depth >= tiling.halo) continue;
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

    // Overwrite the previous field with the next one.
    __device__ __forceinline__ void step(const float4* field, float4* other, u32 tick) {
        if (!busy) return;
        const u32 pitch = tiling.pitch, sheet = tiling.sheet;
        float4 below = field[lowest - sheet], u = field[lowest];
#pragma unroll 2
        for (u32 k = 0, i = lowest; k < tiling.run; k++, i += sheet) {
            if (__builtin_expect(new_rule >> k & 1, 0)) rule = rules[plane_side(k)][kind];
            float4 older = {};
            if (stepped >> k & 1) older = other[i];
            // The west and east cells come by shuffles, since in shared memory they would fall into only eight banks.
            const float west = __shfl_up_sync(ALL_LANES, u.w, 1), east = __shfl_down_sync(ALL_LANES, u.x, 1);
            Around around = {west_wall ? 0 : west, east_wall ? 0 : east, field[i - pitch], field[i + pitch], below,
                             field[i + sheet]};
            if (west_far) around.west = field[i - 1].w;
            if (east_far) around.east = field[i + 1].x;
            const float4 next = rule.next(u, around, older);
            if (stepped >> k & 1) other[i] = next;
            below = u, u = around.above;
        }
        for_each_bit(driven, [&](u32 k) {
            other[in_tile(k)] = add_sources(setup, slots_of(k).driven, tick, other[in_tile(k)]);
        });
    }
};

// Step the tile in `field` and `other`, which swap at each step. Each packet that a thread could send lengthens an
// exchange, so this picks the smallest PACKETS that is enough.
template <u32 PACKETS = 1>
__device__ __forceinline__ void step_tile(const Tiling& tiling, const TilePosition& place, Stack& stack, float4*& field,
                                          float4*& other, u32 first_step, u32 steps) {
    if constexpr (PACKETS < MAX_PACKETS)
        if (tiling.packets > PACKETS * blockDim.x)
            return step_tile<PACKETS + 1>(tiling, place, stack, field, other, first_step, steps);
    const HaloExchange<PACKETS> exchange(tiling, place);
    for (u32 tick = 0; tick < steps; tick++) {
        const bool exchanging = !(tick & (tiling.halo - 1));
        const u32 sequence = first_step + tick + 1;  // never 0, which a new slot holds
        if (exchanging) __syncthreads(), exchange.send(tiling, (u32*)field, sequence);
        stack.record_receivers(field, tick);
        if (exchanging) exchange.receive(tiling, (u32*)field, sequence);
        __syncthreads();
        stack.step(field, other, tick);
        float4* const newer = other;
        other = field, field = newer;
    }
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    extern __shared__ float4 shared[];
    float4 *field = in_register(shared), *other = field + tiling.volume;
    const PlaneRules* rules = load_box_rules(setup);
    for (u32 i = threadIdx.x; i < 2 * tiling.volume; i += blockDim.x) field[i] = {};
    __syncthreads();
    const TilePosition place(tiling, blockIdx.x);
    Stack stack(setup, tiling, place, rules, other + tiling.volume);
    stack.load(field, other, now);
    step_tile(tiling, place, stack, field, other, first_step, steps);
    stack.store(field, other, now);
    return now;
}
