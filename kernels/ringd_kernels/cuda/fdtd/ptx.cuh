// Wrappers for the few PTX instructions that CUDA C++ does not expose.
#pragma once

__device__ __forceinline__ u64 nanoseconds() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Store sixteen bytes atomically, so that another block sees all of them or none.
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

// Return the same shared-memory address, in a form that the assembler must keep in a register. It would otherwise
// derive the address at each use from a special register, which is slow to read. Only whole warps may call this.
template <class T>
__device__ __forceinline__ T* in_register(T* shared) {
    return (T*)__cvta_shared_to_generic(__shfl_sync(~0u, u32(__cvta_generic_to_shared(shared)), 0));
}

__device__ __forceinline__ void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Start to copy a quad from device memory to shared memory, or to zero it there if it is not `wanted`. Before sm_80 the
// copy is synchronous.
__device__ __forceinline__ void start_copy(float4* target, const float4* source, bool wanted) {
#if __CUDA_ARCH__ >= 800
    const u32 address = __cvta_generic_to_shared(target);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(wanted ? 16 : 0)
                 : "memory");
#else
    *target = wanted ? __ldcg(source) : float4{};
#endif
}

// Wait for all the copies that this thread has started.
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
