// The variant for cubic boxes with flat walls that fit in the GPU's shared memory.
//
// An exchange goes through the L2 cache, and takes longer than a small tile's step. So such a tile has a halo of two
// cells, steps the inner one too, and exchanges at every other step.
#pragma once
#include "box.cuh"
#include "shared_tile.cuh"

class BoxStack : public Stack {
    const PlaneRules* rules;
    u32 kind;
    u32 new_rule = 0;  // a bit for each quad whose rule differs from the last
    QuadRule rule;

    __device__ __forceinline__ Side plane_side(u32 k) const { return side(z + k, setup.planes); }

public:
    __device__ __forceinline__ BoxStack(const Stack& stack, const PlaneRules* rules)
        : Stack(stack), rules(rules), kind(kind_in_plane(setup, y, x)), rule(rules[plane_side(0)][kind]) {
        for (u32 k = 0; k < tiling.run; k++) new_rule |= (plane_side(k) != plane_side((k ? k : tiling.run) - 1)) << k;
    }

    __device__ __forceinline__ void while_exchanging(u32) const {}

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

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    const PlaneRules* rules = load_box_rules(setup);
    float4 *field = cleared_fields(tiling), *other = field + tiling.volume;
    const TilePosition place(tiling, blockIdx.x);
    BoxStack stack(Stack(setup, tiling, place, other + tiling.volume), rules);
    stack.load(field, other, now);
    step_tile(tiling, place, stack, field, other, first_step, steps);
    stack.store(field, other, now);
    return now;
}
