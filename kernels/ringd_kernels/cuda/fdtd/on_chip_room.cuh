// The variant for rooms whose fields fit in the GPU's shared memory, on either grid.
//
// `tile_walls.py` lists each tile's cells at walls. A step first takes those, and then sweeps the open air around them.
// Their branches are stepped while the halo's packets are on their way.
#pragma once
#include "shared_tile.cuh"
#include "walls.cuh"

// The cells at walls in a block's tile. Each belongs to one thread.
//
// During a burst their branch states are kept in the order of this list, since in the grid's order neighbouring tiles
// would share sectors of memory. Spare shared memory takes the list first, and then as many states as fit.
class TileWalls {
    static constexpr u16 NOT_DRIVEN = 0xFFFF;
    const Setup& setup;
    const Tiling& tiling;
    TileWall* walls;
    float4 *shared_states, *other_states;  // [pair of branches][wall]
    u32 count, held;                       // the first `held` walls have their states in shared memory

    template <class Visit>
    __device__ __forceinline__ void for_each(Visit visit) const {
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) visit(i, TileWall(walls[i]));
    }

    __device__ __forceinline__ Branches take(u32 i) const {
        Branches branches(setup);
        if (i < held)
            branches.in_pairs([&](u32 pair, float4& states) { states = shared_states[pair * held + i]; });
        else
            branches.in_pairs([&](u32 pair, float4& states) { states = __ldcg(other_states + (pair * count + i)); });
        return branches;
    }

    // Keep a cell's states, and have it carry their flows.
    __device__ __forceinline__ void keep(u32 i, const TileWall& wall, Branches& branches) const {
        walls[i].carried = branches.flows(setup.wall_kinds[wall.kind]);
        if (i < held)
            branches.in_pairs([&](u32 pair, float4& states) { shared_states[pair * held + i] = states; });
        else
            branches.in_pairs([&](u32 pair, float4& states) { __stcg(other_states + (pair * count + i), states); });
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
        held = listed && pairs ? (tiling.spare_quads - count) / pairs / WARP * WARP : 0;
        shared_states = spare + count, other_states = tiling.wall_states + first * pairs;
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            TileWall wall = tiling.walls[first + i];
            const u32 at = wall.cell / 4, z = place.start(tiling, 0) + at / tiling.sheet - 1;
            const u32 y = place.start(tiling, 1) + at % tiling.sheet / tiling.pitch - 1;
            const u32 quad = (z * setup.rows + y) * setup.quads + place.start(tiling, 2) + at % tiling.pitch;
            wall.driven = setup.codes[quad] & DRIVEN ? find_driven(setup, quad) : NOT_DRIVEN;
            walls[i] = wall;
            if (wall.number == NO_BRANCHES) continue;
            Branches branches(setup);
            branches.load(wall.number);
            keep(i, wall, branches);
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

    // What each cell carries turns from u⁺ − u⁻ to its next flows. After the LAST step its states go back to the grid's.
    template <bool LAST = false>
    __device__ __forceinline__ void step_branches() const {
        for_each([&](u32 i, const TileWall wall) {
            if (wall.number == NO_BRANCHES) return;
            Branches branches = take(i);
            branches.advance(wall.carried);
            LAST ? branches.store(wall.number) : keep(i, wall, branches);
        });
    }
};

class RoomStack : public Stack {
    // A quad's surroundings in the tile, as a `Column` reads them.
    struct Cells {
        const RoomStack& stack;
        const float4* quad;

        __device__ __forceinline__ const float4& at(int planes, int rows, int quads) const {
            return quad[planes * int(stack.tiling.sheet) + rows * int(stack.tiling.pitch) + quads];
        }

        // It comes by a shuffle where it can, since in shared memory such values would fall into only eight banks.
        template <class Load>
        __device__ __forceinline__ float beside(bool east, float offered, Load load) const {
            const float shuffled = __shfl_sync(ALL_LANES, offered, threadIdx.x + (east ? 1 : -1));
            return (east ? stack.east_far : stack.west_far) ? load() : shuffled;
        }

        __device__ __forceinline__ bool in_odd_row() const { return (stack.y + stack.z) % 2; }
    };

    const TileWalls walls;
    u64 in_air = 0;  // a bit for each cell of each quad

public:
    __device__ __forceinline__ RoomStack(const Stack& stack, const TileWalls& walls) : Stack(stack), walls(walls) {
        for_each_bit(stepped, [&](u32 k) {
            const u32 codes = setup.codes[in_grid(k)] & (CUTS | ALL_BOUNDARY);
            for (u32 lane = 0; lane < 4; lane++) in_air |= u64(!(codes >> 8 * lane & 0xFF)) << (4 * k + lane);
        });
    }

    __device__ __forceinline__ void while_exchanging(u32 tick) const {
        if (tick) walls.step_branches();
    }

    // Overwrite the previous field with the next one.
    __device__ __forceinline__ void step(const float4* field, float4* other, u32 tick) const {
        walls.step_pressures((const float*)field, (float*)other, tick);
        __syncthreads();
        if (!busy) return;
        Column column(Cells{*this, field + lowest});
        u64 air = in_air;
#pragma unroll 2
        for (u32 k = 0, i = lowest; k < tiling.run; k++, i += tiling.sheet, air >>= 4) {
            float4 older = {};
            if (air & 15) older = other[i];
            const float4 u = column.u;
            float4 next = next_in_air(setup.air, u, column.advance(Cells{*this, field + i}), older);
            if (__builtin_expect(driven >> k & 1, 0)) next = add_sources(setup, slots_of(k).driven, tick, next);
            if (air & 15)
                other[i] = make_float4(air & 1 ? next.x : older.x, air & 2 ? next.y : older.y,
                                       air & 4 ? next.z : older.z, air & 8 ? next.w : older.w);
        }
    }
};

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    float4 *field = cleared_fields(tiling), *other = field + tiling.volume;
    float4* const spare = other + tiling.volume;
    const TilePosition place(tiling, blockIdx.x);
    const TileWalls walls(setup, tiling, place, spare);
    RoomStack stack(Stack(setup, tiling, place, spare + tiling.spare_quads), walls);
    stack.load(field, other, now);
    step_tile(tiling, place, stack, field, other, first_step, steps);
    walls.step_branches<true>();
    stack.store(field, other, now);
    return now;
}
