// The variant for rooms in device memory, with any cut links, boundary cells and DFT monitors. It steps in place, with
// one grid barrier per step.
//
// `work_list.py` cuts a step into work items for one warp each. An item is a column of open air, or a group of boundary
// cells. Cells that no sound reaches are left out, and the items are sorted in memory order. Warps take them in that
// order, so a group finds its scattered pressures in the L2 cache, where the columns around it have just left them.
#pragma once
#include "dft_monitors.cuh"
#include "sweep.cuh"
#include "walls.cuh"
#include "work_queue.cuh"

__device__ __forceinline__ void step_item(const Setup& setup, const Rule* rules, const WorkItem item, u32 now,
                                          u32 tick) {
    const u32 lane = threadIdx.x % WARP;
    if (!(item.lanes >> lane & 1)) return;
    if (item.planes)
        step_column(setup, rules, item.first + lane, item.planes, item.coded >> lane & 1, now, tick);
    else
        step_wall(setup, item.first + lane, now, tick);
}

// Mark the columns that have any codes, so that a step need not read the codes of open air. The whole grid calls this.
__device__ __forceinline__ void mark_coded(const Setup& setup, const Tiling& tiling) {
    const u32 lane = threadIdx.x % WARP;
    for (u32 number = grid_thread() / WARP; number < tiling.work_item_count; number += grid_threads() / WARP) {
        const WorkItem item = tiling.work_items[number];
        u32 codes = 0;
        for (u32 up = 0; up < item.planes && item.lanes >> lane & 1; up++)
            codes |= setup.codes[item.first + lane + up * setup.quads * setup.rows];
        const u32 coded = __ballot_sync(ALL_LANES, codes != 0);
        if (lane == 0) tiling.work_items[number].coded = coded;
    }
    sync_grid(setup);
    if (grid_thread() == 0) workspace(setup).codes_changed = false;
}

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    const Rule* rules = in_register(wall_rules);
    const auto fetch = [&](u32 number) {
        return number < tiling.work_item_count ? tiling.work_items[number] : WorkItem{};
    };
    if (workspace(setup).codes_changed) mark_coded(setup, tiling);
    for (u32 tick = 0; tick < steps; tick++, now ^= 1) {
        if (tick) sync_grid(setup);
        const WorkQueue queue(setup, first_step + tick);
        for (WorkItem item = fetch(queue.first()); item.lanes;) {
            const WorkItem next = fetch(queue.next());
            step_item(setup, rules, item, now, tick);
            item = next;
        }
        accumulate_dft(setup, now, first_step + tick);
    }
    return now;
}
