// Synchronisation with the host, by libcu++ or by fences, and between blocks, by cooperative groups or by a counter.
#pragma once

#if COOPERATIVE
#include <cooperative_groups.h>
#endif
#if LIBCUXX
#include <cuda/atomic>
#endif

constexpr u32 WARP = 32, ALL_LANES = ~0u;

__device__ __forceinline__ Workspace& workspace(const Setup& setup) { return *(Workspace*)setup.workspace; }
__device__ __forceinline__ u32 grid_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ __forceinline__ u32 grid_threads() { return gridDim.x * blockDim.x; }

// Relaxed loads and stores can cross PCIe together. One later acquire or earlier fence then orders them all.
#if LIBCUXX
using HostWord = cuda::atomic_ref<u64, cuda::thread_scope_system>;

__device__ __forceinline__ u64 load_relaxed(Counter& counter) {
    return HostWord(counter.value).load(cuda::memory_order_relaxed);
}
__device__ __forceinline__ u64 acquire(Counter& counter) {
    return HostWord(counter.value).load(cuda::memory_order_acquire);
}
__device__ __forceinline__ void store_relaxed(Counter& counter, u64 value) {
    HostWord(counter.value).store(value, cuda::memory_order_relaxed);
}
__device__ __forceinline__ void release_fence() {
    cuda::atomic_thread_fence(cuda::memory_order_release, cuda::thread_scope_system);
}
#else
__device__ __forceinline__ u64 load_relaxed(Counter& counter) { return *(volatile u64*)&counter.value; }
__device__ __forceinline__ u64 acquire(Counter& counter) {
    const u64 value = load_relaxed(counter);
    __threadfence_system();
    return value;
}
__device__ __forceinline__ void store_relaxed(Counter& counter, u64 value) { *(volatile u64*)&counter.value = value; }
__device__ __forceinline__ void release_fence() { __threadfence_system(); }
#endif

// A grid barrier. Every thread's earlier writes are visible to every thread after it.
__device__ __forceinline__ void sync_grid(const Setup& setup) {
#if COOPERATIVE
    cooperative_groups::this_grid().sync();
#else
    // The blocks' arrivals add up to the top bit, so the last one flips it and leaves the rest of the word zero.
    constexpr u32 PHASE = 1u << 31;
    __syncthreads();
    if (threadIdx.x == 0) {
        u32* arrivals = (u32*)&workspace(setup).arrivals.value;
        __threadfence();
        const u32 before = atomicAdd(arrivals, blockIdx.x ? 1 : PHASE - (gridDim.x - 1));
        while (!((*(volatile u32*)arrivals ^ before) & PHASE)) {
        }
        __threadfence();
    }
    __syncthreads();
#endif
}

// The block copies `count` items whose size is a multiple of 16 bytes.
template <class Item>
__device__ __forceinline__ void block_copy(Item* target, const Item* source, u32 count) {
    static_assert(sizeof(Item) % sizeof(uint4) == 0);
    for (u32 i = threadIdx.x; i < count * (sizeof(Item) / sizeof(uint4)); i += blockDim.x)
        ((uint4*)target)[i] = __ldcv((const uint4*)source + i);
}
