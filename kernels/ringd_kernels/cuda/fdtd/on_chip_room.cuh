// The variant for rooms whose fields fit in the GPU's shared memory, on either grid.
//
// `tile_walls.py` lists each tile's cells at walls. A step first takes those, and then sweeps the open air around them.
// Their branches are stepped while the halo's packets are on their way.
#pragma once
#include "shared_tile.cuh"
#include "walls.cuh"

enum class Moment { BEFORE_BURST, BETWEEN_STEPS, AFTER_BURST };

// The cells at walls in a block's tile. Each belongs to one thread.
//
// During a burst their branch states are kept in the order of this list, since in the grid's order neighbouring tiles
// would share sectors of memory. Spare shared memory takes the list first, and then as many states as fit.
class TileWalls {
    static constexpr u16 NOT_DRIVEN = 0xFFFF;
    const Setup& setup;
    const Tiling& tiling;
    TileWall* walls;
    float4 *shared_states, *other_states;  // as `Branches::in_pairs` lays them out
    u32 count, held;                       // the first `held` walls have their states in shared memory

    template <class Visit>
    __device__ __forceinline__ void for_each(Visit visit) const {
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            const uint4 whole = ((const uint4*)walls)[i];
            visit(i, TileWall{u16(whole.x), u16(whole.x >> 16), whole.y, whole.z, __uint_as_float(whole.w)});
        }
    }

    template <u32 PAIRS>
    __device__ __forceinline__ void take(u32 i, Branches<PAIRS>& branches) const {
        if (i < held)
            branches.in_pairs(shared_states, i, [](float4* at, float4& states) { states = *at; });
        else
            branches.in_pairs(other_states, i, [](float4* at, float4& states) { states = __ldcg(at); });
    }

    // Keep a cell's states, and have it carry their flows.
    template <u32 PAIRS>
    __device__ __forceinline__ void keep(u32 i, const TileWall& wall, Branches<PAIRS>& branches) const {
        if (i < held)
            branches.in_pairs(shared_states, i, [](float4* at, float4& states) { *at = states; });
        else
            branches.in_pairs(other_states, i, [](float4* at, float4& states) { __stcg(at, states); });
        walls[i].carried = branches.flows(setup.wall_kinds[wall.kind]);
    }

public:
    __device__ __forceinline__ TileWalls(const Setup& setup, const Tiling& tiling, const TilePosition& place,
                                         float4* spare)
        : setup(setup), tiling(tiling) {
        static_assert(sizeof(TileWall) == sizeof(float4));
        const u32 first = tiling.wall_starts[blockIdx.x], pairs = (setup.branch_count + 1) / 2;
        count = tiling.wall_starts[blockIdx.x + 1] - first;
        const bool listed = count <= tiling.spare_quads;
        walls = listed ? (TileWall*)spare : tiling.walls + first;
        held = listed && pairs ? (tiling.spare_quads - count) / pairs / GROUP * GROUP : 0;
        shared_states = spare + count, other_states = tiling.wall_states + (first / GROUP + blockIdx.x) * GROUP * pairs;
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            TileWall wall = tiling.walls[first + i];
            const u32 at = wall.cell / 4, z = place.start(tiling, 0) + at / tiling.sheet - 1;
            const u32 y = place.start(tiling, 1) + at % tiling.sheet / tiling.pitch - 1;
            const u32 quad = (z * setup.rows + y) * setup.quads + place.start(tiling, 2) + at % tiling.pitch;
            wall.driven = setup.codes[quad] & DRIVEN ? find_driven(setup, quad) : NOT_DRIVEN;
            walls[i] = wall;
        }
    }

    // Overwrite each cell's previous pressure with its next one. What it carries turns from its flows to u⁺ − u⁻.
    __device__ __forceinline__ void step_pressures(const float* field, float* other, u32 tick) const {
        for_each([&](u32 i, const TileWall wall) {
            const WallKind& kind = setup.wall_kinds[wall.kind];
            const float sum = wall_sum<int>(kind, field + wall.cell, 4 * tiling.pitch, 4 * tiling.sheet);
            const float older = other[wall.cell];
            float next = by_rule(kind.rule, field[wall.cell], sum, older) - wall.carried;
            if (wall.driven != NOT_DRIVEN) next = add_sources(setup, wall.driven, tick, wall.cell % 4, next);
            other[wall.cell] = next;
            if (wall.number != NO_BRANCHES) walls[i].carried = next - older;
        });
    }

    // What each cell carries turns from u⁺ − u⁻ to its next flows.
    template <Moment MOMENT, u32 PAIRS = 1>
    __device__ __forceinline__ void step_branches() const {
        if constexpr (2 * PAIRS < MAX_BRANCHES)
            if (setup.branch_count > 2 * PAIRS) return step_branches<MOMENT, PAIRS + 1>();
        for_each([&](u32 i, const TileWall wall) {
            if (wall.number == NO_BRANCHES) return;
            Branches<PAIRS> branches(setup);
            if (MOMENT == Moment::BEFORE_BURST)
                branches.load(wall.number);
            else
                take(i, branches), branches.advance(wall.carried);
            if (MOMENT == Moment::AFTER_BURST)
                branches.store(wall.number);
            else
                keep(i, wall, branches);
        });
    }
};

class RoomStack : public Stack {
    // A quad's surroundings in the tile, as a `Column` reads them.
    struct Cells {
        const RoomStack& stack;
        const float4 *quad, *any_quad;

        __device__ __forceinline__ const float4& at(int planes, int rows, int quads) const {
            return quad[planes * int(stack.tiling.sheet) + rows * int(stack.tiling.pitch) + quads];
        }

        // Such cells fall into only eight banks, so they come by a shuffle where they can. Those threads then all load
        // the same cell, which is quicker than a branch.
        __device__ __forceinline__ float beside(bool east, int planes = 0, int rows = 0) const {
            const float* const cell = far(east) ? (const float*)quad + (east ? 4 : -1) : (const float*)any_quad;
            return cell[4 * (planes * int(stack.tiling.sheet) + rows * int(stack.tiling.pitch))];
        }

        __device__ __forceinline__ float either(bool east, float loaded, float offered) const {
            const float shuffled = __shfl_sync(ALL_LANES, offered, threadIdx.x + (east ? 1 : -1));
            return far(east) ? loaded : shuffled;
        }

        __device__ __forceinline__ bool far(bool east) const { return east ? stack.east_far : stack.west_far; }
        __device__ __forceinline__ bool in_odd_row() const { return (stack.y + stack.z) % 2; }
    };

    const TileWalls walls;
    u64 in_air = 0;  // a bit for each cell of each quad

    __device__ __forceinline__ static float4 choose(u32 bits, const float4& set, const float4& clear) {
        return {bits & 1 ? set.x : clear.x, bits & 2 ? set.y : clear.y, bits & 4 ? set.z : clear.z,
                bits & 8 ? set.w : clear.w};
    }

public:
    __device__ __forceinline__ RoomStack(const Stack& stack, const TileWalls& walls) : Stack(stack), walls(walls) {
        for_each_bit(stepped, [&](u32 k) {
            const u32 codes = setup.codes[in_grid(k)] & (CUTS | ALL_BOUNDARY);
            for (u32 lane = 0; lane < 4; lane++) in_air |= u64(!(codes >> 8 * lane & 0xFF)) << (4 * k + lane);
        });
    }

    __device__ __forceinline__ void while_exchanging(u32 tick) const {
        if (tick) walls.step_branches<Moment::BETWEEN_STEPS>();
    }

    // Overwrite the previous field with the next one.
    __device__ __forceinline__ void step(const float4* field, float4* other, u32 tick) const {
        walls.step_pressures((const float*)field, (float*)other, tick);
        __syncthreads();
        if (!busy) return;
        const auto around = [&](u32 i) { return Cells{*this, field + i, field + tiling.sheet}; };
        Column column(around(lowest));
        u64 air = in_air;
#pragma unroll 2
        for (u32 k = 0, i = lowest; k < tiling.run; k++, i += tiling.sheet, air >>= 4) {
            float4 older = {};
            if (air & 15) older = other[i];
            const float4 u = column.u, next = next_in_air(setup.air, u, column.advance(around(i)), older);
            if (air & 15) other[i] = choose(air, next, older);
        }
        for_each_bit(driven, [&](u32 k) {
            float4& next = other[in_tile(k)];
            next = choose(in_air >> 4 * k, add_sources(setup, slots_of(k).driven, tick, next), next);
        });
    }
};

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    float4 *field = cleared_fields(tiling), *other = field + tiling.volume;
    u32* const slots = tiling.io_slots + blockIdx.x * tiling.run * blockDim.x;  // shared memory is kept for the walls
    const TilePosition place(tiling, blockIdx.x);
    const TileWalls walls(setup, tiling, place, other + tiling.volume);
    RoomStack stack(Stack(setup, tiling, place, slots), walls);
    stack.load(field, other, now);
    walls.step_branches<Moment::BEFORE_BURST>();
    step_tile(tiling, place, stack, field, other, first_step, steps);
    walls.step_branches<Moment::AFTER_BURST>();
    stack.store(field, other, now);
    return now;
}
