// The variant for real rooms: any cut links, listed cells and maps. It steps in place, with a grid barrier a step.
//
// `chores.py` cuts a step into chores for a warp each: a column of open air, or a group of listed cells. It leaves out
// what no sound reaches, and puts the rest in the order of memory. Warps draw them in that order, so a group finds its
// scattered pressures in the L2 cache, where the columns around it have just left them.
#pragma once
#include "surveys.cuh"
#include "walls.cuh"

#ifndef DEAL
#define DEAL 3
#endif
#ifndef AHEAD
#define AHEAD 0
#endif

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

// A quad and those above it, each of which is loaded once for the three steps that use it.
__device__ __forceinline__ void step_column(const Setup& setup, const Rule* rules, u32 quad, u32 planes, u32 now, u32 tick) {
    const float4* field = setup.fields[now];
    float4* other = setup.fields[now ^ 1];
    const u32 row = setup.quads, plane = row * setup.rows;
    const auto at = [&](u32 near) -> const float4& { return field[near < quad_count(setup) ? near : quad]; };
    float4 below = at(quad - plane), u = field[quad];
#pragma unroll 1
    for (; planes; planes--, quad += plane) {
        const u32 codes = setup.codes[quad];
        Step step = {u, other[quad], {at(quad - 1).w, at(quad + 1).x, at(quad - row), at(quad + row), below, at(quad + plane)}};
#if AHEAD
        if (planes > 1) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(other + (quad + plane)));
            asm volatile("prefetch.global.L2 [%0];" ::"l"(&at(quad + 2 * plane)));
            asm volatile("prefetch.global.L2 [%0];" ::"l"(setup.codes + (quad + plane)));
        }
#endif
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

__device__ __forceinline__ void do_chore(const Setup& setup, const Rule* rules, const Chore chore, u32 now, u32 tick) {
    const u32 lane = threadIdx.x % WARP;
    if (!(chore.lanes >> lane & 1)) return;
    if (chore.planes)
        step_column(setup, rules, chore.first + lane, chore.planes, now, tick);
    else
        step_wall(setup, chore.first + lane, now, tick);
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    const Rule* rules = in_register(wall_rules);
    const u32 warps = blockDim.x / WARP, lane = threadIdx.x % WARP, count = tiling.chore_count;
    const auto fetch = [&](u32 number) { return number < count ? tiling.chores[number] : Chore{}; };
    for (u32 tick = 0; tick < steps; tick++, now ^= 1) {
        if (tick) sync_grid(setup);
        const u32 parity = (first_step + tick) & 1;
        u32* tickets = (u32*)&workspace(setup).tickets[parity].value;
        if (grid_thread() == 0) workspace(setup).tickets[parity ^ 1].value = 0;
        const u32 mine = grid_thread() / WARP, all = grid_threads() / WARP;
#if DEAL == 0
        Chore next = fetch(mine);
        for (u32 number = mine; number < count; number += all) {
            const Chore chore = next;
            next = fetch(number + all);
            do_chore(setup, rules, chore, now, tick);
        }
#elif DEAL == 1
        Chore chore = fetch(mine);
        for (u32 number = mine + all; chore.lanes;) {
            const Chore next = fetch(number);
            if (lane == 0 && number < count) number = 2 * all + atomicAdd(tickets, 1);
            do_chore(setup, rules, chore, now, tick);
            chore = next, number = __shfl_sync(ALL_LANES, number, 0);
        }
#elif DEAL == 2
        __shared__ u32 drawn;
        if (threadIdx.x == 0) drawn = warps;
        __syncthreads();
        for (Chore chore = fetch(mine); chore.lanes;) {
            u32 n = 0;
            if (lane == 0) n = atomicAdd(&drawn, 1);
            n = __shfl_sync(ALL_LANES, n, 0);
            const Chore next = fetch(n / warps * all + blockIdx.x * warps + n % warps);
            do_chore(setup, rules, chore, now, tick);
            chore = next;
        }
#else
        // The block draws a hand of 32 chores at a time, and its warps share it out through one word: the hand's
        // number, and how many of it are taken. The warp that takes the first too many draws the next.
        __shared__ u32 hand;
        if (threadIdx.x == 0) hand = WARP;
        __syncthreads();
        for (Chore chore = fetch(mine); chore.lanes;) {
            u32 number = 0;
            if (lane == 0)
                for (;;) {
                    const u32 taken = atomicAdd(&hand, 1);
                    number = all + taken / 256 * WARP + taken % 256;
                    if (taken % 256 < WARP) break;
                    if (taken % 256 == WARP) {
                        const u32 drawn = atomicAdd(tickets, 1);
                        atomicExch(&hand, drawn * 256 + 1);
                        number = all + drawn * WARP;
                        break;
                    }
                    while (*(volatile u32*)&hand % 256 > WARP) {}
                }
            const Chore next = fetch(__shfl_sync(ALL_LANES, number, 0));
            do_chore(setup, rules, chore, now, tick);
            chore = next;
        }
#endif
        survey(setup, now, first_step + tick);
    }
    return now;
}
