// Deals numbers to the grid's warps as they ask, so that the grid works through a list in order, on a narrow front.
//
// One counter in device memory cannot serve every warp, so a block draws a hand of numbers at a time. Its warps share
// the hand out through one word of shared memory, which holds the hand's number and how much of it is taken. The warp
// that asks for the first too many draws the next.
#pragma once
#include "sync.cuh"

constexpr u32 HAND = 32, HAND_SHIFT = 8;

__shared__ u32 hand;

class Dealer {
    u32* hands_drawn;

    __device__ static u32 taken(u32 word) { return word % (1 << HAND_SHIFT); }

    __device__ u32 draw() const {
        for (;;) {
            const u32 word = atomicAdd(&hand, 1);
            if (taken(word) < HAND) return (word >> HAND_SHIFT) * HAND + taken(word);
            if (taken(word) == HAND) {
                const u32 fresh = atomicAdd(hands_drawn, 1);
                atomicExch(&hand, (fresh << HAND_SHIFT) + 1);
                return fresh * HAND;
            }
            while (taken(atomicOr(&hand, 0)) > HAND) {
            }
        }
    }

public:
    // The whole grid makes one for each step, after a barrier. Two counters take turns, so the idle one can be cleared.
    __device__ Dealer(const Setup& setup, u64 step) : hands_drawn((u32*)&workspace(setup).tickets[step % 2].value) {
        if (grid_thread() == 0) workspace(setup).tickets[~step % 2].value = 0;
        if (threadIdx.x == 0) hand = HAND;
        __syncthreads();
    }

    // A warp's first number costs nothing. The whole warp asks for the next.
    __device__ u32 first() const { return grid_thread() / WARP; }
    __device__ u32 next() const {
        return grid_threads() / WARP + __shfl_sync(ALL_LANES, threadIdx.x % WARP ? 0 : draw(), 0);
    }
};
