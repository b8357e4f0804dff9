// The variant for grids that fit the card's shared memory: a block keeps its tile there for a whole burst, and
// trades cells with its neighbours, kernel to kernel (K2K).
//
// A trade is a trip through the L2 cache, which takes longer than a small tile's step. So such a tile has a halo of
// two cells, steps the inner one too, and trades at every other step. `routes.py` lays the tile and its halo out.
#pragma once
#include "box.cuh"
#include "halo_exchange.cuh"
#include "sources_receivers.cuh"

// One thread's quads: `tiling.run` of them, one above the other, in the tile or its rim.
class Stack {
    // Where a quad stands in the tables of `sources_receivers.cuh`, looked up once a burst.
    struct Slots {
        u32 heard : 18, driven : 14;  // moving receivers can hear more quads than 16 bits count
    };

    const Setup& setup;
    const Tiling& tiling;
    const PlaneRules* rules;
    Slots* slots;  // [k][thread]
    u32 x, y, z;   // of the lowest quad, in the grid
    u32 lowest;    // and in shared memory
    u32 kind;
    u32 stepped = 0, owned = 0, heard = 0, driven = 0;  // a bit for each quad
    u32 turns = 0;                                      // likewise, where the rule differs from the last one stepped
    QuadRule rule;
    bool west_wall, east_wall, west_far, east_far;  // a far neighbour is not in the next lane
    bool busy;                                      // any thread of the warp

    __device__ __forceinline__ u32 in_grid(u32 k) const { return ((z + k) * setup.rows + y) * setup.quads + x; }
    __device__ __forceinline__ u32 in_tile(u32 k) const { return lowest + k * tiling.sheet; }
    __device__ __forceinline__ Slots& slots_of(u32 k) const { return slots[k * blockDim.x]; }
    __device__ __forceinline__ Side plane_side(u32 k) const { return side(z + k, setup.planes); }

public:
    __device__ __forceinline__ Stack(const Setup& setup, const Tiling& tiling, const Place& place,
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
            turns |= (plane_side(k) != plane_side((k ? k : tiling.run) - 1)) << k;
            const u32 depth = depth_in_rim(tiling, 0, up + k) + depth_in_rim(tiling, 1, across);
            const bool in_box = x < setup.quads && y < setup.rows && z + k < setup.planes;
            if (!in_box || up + k >= with_rim(tiling, 0) || depth >= tiling.halo) continue;
            const u32 codes = setup.codes[in_grid(k)];
            stepped |= 1 << k, owned |= !depth << k;
            if (codes & DRIVEN) driven |= 1 << k, slots_of(k).driven = find_driven(setup, in_grid(k));
            if (codes & HEARD && !depth) heard |= 1 << k, slots_of(k).heard = find_heard(setup, in_grid(k));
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

    __device__ __forceinline__ void listen(const float4* field, u32 tick) const {
        for_each_bit(heard, [&](u32 k) { record(setup, slots_of(k).heard, tick, field[in_tile(k)]); });
    }

    // Turn the field before into the next.
    __device__ __forceinline__ void step(const float4* field, float4* other, u32 tick) {
        if (!busy) return;
        const u32 pitch = tiling.pitch, sheet = tiling.sheet;
        float4 below = field[lowest - sheet], u = field[lowest];
#pragma unroll 2
        for (u32 k = 0, i = lowest; k < tiling.run; k++, i += sheet) {
            if (__builtin_expect(turns >> k & 1, 0)) rule = rules[plane_side(k)][kind];
            float4 older = {};
            if (stepped >> k & 1) older = other[i];
            // In shared memory, a warp's west and east cells would crowd into eight banks.
            const float west = __shfl_up_sync(ALL_LANES, u.w, 1), east = __shfl_down_sync(ALL_LANES, u.x, 1);
            Around around = {west_wall ? 0 : west, east_wall ? 0 : east, field[i - pitch], field[i + pitch], below,
                             field[i + sheet]};
            if (west_far) around.west = field[i - 1].w;
            if (east_far) around.east = field[i + 1].x;
            const float4 next = rule.next(u, around, older);
            if (stepped >> k & 1) other[i] = next;
            below = u, u = around.above;
        }
        for_each_bit(driven,
                     [&](u32 k) { other[in_tile(k)] = drive(setup, slots_of(k).driven, tick, other[in_tile(k)]); });
    }
};

// Step the tile in `field` and `other`, which change places at each step. Every letter that a courier could carry
// lengthens a trade, so this settles on the smallest that will do.
template <u32 CARRIED = 1>
__device__ __forceinline__ void step_tile(const Tiling& tiling, const Place& place, Stack& stack, float4*& field,
                                          float4*& other, u32 first_step, u32 steps) {
    if constexpr (CARRIED < LETTERS)
        if (tiling.letters > CARRIED * blockDim.x)
            return step_tile<CARRIED + 1>(tiling, place, stack, field, other, first_step, steps);
    const Courier<CARRIED> courier(tiling, place);
    for (u32 tick = 0; tick < steps; tick++) {
        const bool trading = !(tick & (tiling.halo - 1));
        const u32 stamp = first_step + tick + 1;  // which no new box holds
        if (trading) __syncthreads(), courier.send(tiling, (u32*)field, stamp);
        stack.listen(field, tick);
        if (trading) courier.receive(tiling, (u32*)field, stamp);
        __syncthreads();
        stack.step(field, other, tick);
        float4* const newer = other;
        other = field, field = newer;
    }
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    extern __shared__ float4 shared[];
    float4 *field = in_register(shared), *other = field + tiling.volume;
    const PlaneRules* rules = load_box_rules(setup);
    for (u32 i = threadIdx.x; i < 2 * tiling.volume; i += blockDim.x) field[i] = {};
    __syncthreads();
    const Place place(tiling, blockIdx.x);
    Stack stack(setup, tiling, place, rules, other + tiling.volume);
    stack.load(field, other, now);
    step_tile(tiling, place, stack, field, other, first_step, steps);
    stack.store(field, other, now);
    return now;
}
