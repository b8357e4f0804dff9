// The few instructions that CUDA C++ has no word for.
#pragma once

__device__ __forceinline__ u64 nanoseconds() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Sixteen bytes that another block sees whole or not at all.
__device__ __forceinline__ void store_whole(uint4* address, uint4 value) {
    asm volatile(
        "{ .reg .b64 low, high; .reg .b128 whole;"
        "  mov.b64 low, {%1, %2}; mov.b64 high, {%3, %4}; mov.b128 whole, {low, high};"
        "  st.relaxed.gpu.global.b128 [%0], whole; }" ::"l"(address),
        "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w));
}

__device__ __forceinline__ uint4 load_whole(const uint4* address) {
    uint4 value;
    asm volatile(
        "{ .reg .b64 low, high; .reg .b128 whole;"
        "  ld.relaxed.gpu.global.b128 whole, [%4];"
        "  mov.b128 {low, high}, whole; mov.b64 {%0, %1}, low; mov.b64 {%2, %3}, high; }"
        : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
        : "l"(address));
    return value;
}

// The same address in shared memory, but one that the assembler must keep in a register. It would otherwise derive
// it at each use from a special register, which is slow to read. Called by whole warps.
template <class T>
__device__ __forceinline__ T* in_register(T* shared) {
    return (T*)__cvta_shared_to_generic(__shfl_sync(~0u, u32(__cvta_generic_to_shared(shared)), 0));
}

__device__ __forceinline__ void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
