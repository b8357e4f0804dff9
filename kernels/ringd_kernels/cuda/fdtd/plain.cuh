// The reference variant, with one sweep and one grid barrier per step. It needs two fields where streaming needs four.
#pragma once
#include "sweep.cuh"

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller adds the last grid barrier.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling&, u32 now, u64, u32 steps) {
    for (u32 tick = 0; tick < steps; tick++, now ^= 1) {
        if (tick) sync_grid(setup);
        sweep(setup, now, tick);
    }
    return now;
}
