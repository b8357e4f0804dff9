// The reference variant, with one sweep and one grid barrier per step. It needs two fields where streaming needs four.
#pragma once
#include "dft_monitors.cuh"
#include "sweep.cuh"
#include "walls.cuh"

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling&, u32 now, u64 first_step, u32 steps) {
    for (u32 tick = 0; tick < steps; tick++, now ^= 1) {
        if (tick) sync_grid(setup);
        sweep(setup, now, tick);
        for (u32 number = grid_thread(); number < setup.wall_count; number += grid_threads())
            step_wall(setup, number, now, tick);
        accumulate_dft(setup, now, first_step + tick);
    }
    return now;
}
