// Gives out the numbers of work items to the grid's warps, so that the grid works through the list almost in order.
//
// One counter in device memory is too slow to serve every warp, so a block fetches a chunk of numbers at a time. Its
// warps take them through one word of shared memory, which holds the chunk's number and how much of it is taken. The
// warp that finds the chunk empty fetches the next one.
#pragma once
#include "sync.cuh"

constexpr u32 CHUNK = 32, CHUNK_SHIFT = 8;

__shared__ u32 chunk;

class WorkQueue {
    u32* chunks_fetched;

    __device__ static u32 taken(u32 word) { return word % (1 << CHUNK_SHIFT); }

    __device__ u32 take() const {
        for (;;) {
            const u32 word = atomicAdd(&chunk, 1);
            if (taken(word) < CHUNK) return (word >> CHUNK_SHIFT) * CHUNK + taken(word);
            if (taken(word) == CHUNK) {
                const u32 fresh = atomicAdd(chunks_fetched, 1);
                atomicExch(&chunk, (fresh << CHUNK_SHIFT) + 1);
                return fresh * CHUNK;
            }
            while (taken(atomicOr(&chunk, 0)) > CHUNK) {
            }
        }
    }

public:
    // The whole grid constructs a queue for each step, after a barrier. Steps alternate between two counters, so that
    // the unused one can be cleared.
    __device__ WorkQueue(const Setup& setup, u64 step)
        : chunks_fetched((u32*)&workspace(setup).chunk_counters[step % 2].value) {
        if (grid_thread() == 0) workspace(setup).chunk_counters[~step % 2].value = 0;
        if (threadIdx.x == 0) chunk = CHUNK;
        __syncthreads();
    }

    // A warp's first number is its own index, which needs no atomic. The whole warp must call `next`.
    __device__ u32 first() const { return grid_thread() / WARP; }
    __device__ u32 next() const {
        return grid_threads() / WARP + __shfl_sync(ALL_LANES, threadIdx.x % WARP ? 0 : take(), 0);
    }
};
