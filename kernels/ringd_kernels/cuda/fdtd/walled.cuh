// The variant for real rooms: any cut links, listed cells and maps. It steps in place, with a grid barrier a step.
//
// `chores.py` cuts a step into chores for a warp each: a column of open air, or a group of listed cells. It leaves out
// what no sound reaches, and puts the rest in the order of memory. Warps draw them in that order, so a group finds its
// scattered pressures in the L2 cache, where the columns around it have just left them.
#pragma once
#include "work_queue.cuh"
#include "dft_monitors.cuh"
#include "walls.cuh"

constexpr u32 ALL_LISTED = Cut::LISTED * 0x01010101u;

__device__ __forceinline__ void store_unlisted(float4* quad, float4 next, u32 codes) {
    if (!(codes & ALL_LISTED)) {
        *quad = next;
        return;
    }
#pragma unroll
    for (int lane = 0; lane < 4; lane++)
        if (!(codes >> 8 * lane & Cut::LISTED)) ((float*)quad)[lane] = cell(next, lane);
}

// A quad and those above it, each of which is loaded once for the three steps that use it. Registers allow only one
// plane's loads in flight, so the next plane's are sent to the cache meanwhile.
__device__ __forceinline__ void step_column(const Setup& setup, const Rule* rules, u32 quad, u32 planes, bool coded,
                                            u32 now, u32 tick) {
    const float4* field = setup.fields[now];
    float4* other = setup.fields[now ^ 1];
    const u32 row = setup.quads, plane = row * setup.rows;
    const auto at = [&](u32 near) -> const float4& { return field[near < quad_count(setup) ? near : quad]; };
    float4 below = at(quad - plane), u = field[quad];
#pragma unroll 1
    for (; planes; planes--, quad += plane) {
        const u32 codes = coded ? setup.codes[quad] : 0;
        Step step = {
            u, other[quad], {at(quad - 1).w, at(quad + 1).x, at(quad - row), at(quad + row), below, at(quad + plane)}};
        if (planes > 1) {
            prefetch(other + (quad + plane)), prefetch(&at(quad + 2 * plane));
            if (coded) prefetch(setup.codes + (quad + plane));
        }
        step.as_air(setup.air);
        // A listed cell has cut links too, but its rule here would go unused.
        step.mend_walls(rules, codes & ~((codes & ALL_LISTED) / Cut::LISTED * Cut::ALL));
        float4 next = step.result();
        if (__builtin_expect(codes & (DRIVEN | HEARD), 0)) {
            if (codes & DRIVEN) next = drive(setup, find_driven(setup, quad), tick, next);
            if (codes & HEARD) record(setup, find_heard(setup, quad), tick, u);
        }
        store_unlisted(other + quad, next, codes);
        below = u, u = step.around.above;
    }
}

__device__ __forceinline__ void do_chore(const Setup& setup, const Rule* rules, const WorkItem chore, u32 now, u32 tick) {
    const u32 lane = threadIdx.x % WARP;
    if (!(chore.lanes >> lane & 1)) return;
    if (chore.planes)
        step_column(setup, rules, chore.first + lane, chore.planes, chore.coded >> lane & 1, now, tick);
    else
        step_wall(setup, chore.first + lane, now, tick);
}

// Note which columns have any codes, so that a step need not read those of open air. The whole grid calls it.
__device__ __forceinline__ void note_coded(const Setup& setup, const Tiling& tiling) {
    const u32 lane = threadIdx.x % WARP;
    for (u32 number = grid_thread() / WARP; number < tiling.chore_count; number += grid_threads() / WARP) {
        const WorkItem chore = tiling.chores[number];
        u32 codes = 0;
        for (u32 up = 0; up < chore.planes && chore.lanes >> lane & 1; up++)
            codes |= setup.codes[chore.first + lane + up * setup.quads * setup.rows];
        const u32 coded = __ballot_sync(ALL_LANES, codes != 0);
        if (lane == 0) tiling.chores[number].coded = coded;
    }
    sync_grid(setup);
    if (grid_thread() == 0) workspace(setup).recoded = false;
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    const Rule* rules = in_register(wall_rules);
    const auto fetch = [&](u32 number) { return number < tiling.chore_count ? tiling.chores[number] : WorkItem{}; };
    if (workspace(setup).recoded) note_coded(setup, tiling);
    for (u32 tick = 0; tick < steps; tick++, now ^= 1) {
        if (tick) sync_grid(setup);
        const Dealer dealer(setup, first_step + tick);
        for (WorkItem chore = fetch(dealer.first()); chore.lanes;) {
            const WorkItem next = fetch(dealer.next());
            do_chore(setup, rules, chore, now, tick);
            chore = next;
        }
        survey(setup, now, first_step + tick);
    }
    return now;
}
