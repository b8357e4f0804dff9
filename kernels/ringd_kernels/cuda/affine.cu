// Computes scale·x + bias with a single rounding. It is pipelined: one tile loads while the previous one is processed.
// The arrays may have any length and start at any float, and the target may be the source.

using Index = long long;

// Starts an asynchronous copy to shared memory. Before sm_80 the copy is synchronous.
template <class T>
__device__ inline void fetch(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = __cvta_generic_to_shared(to);
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
#else
    *to = *from;
#endif
}

// Commits the group of copies that this warp has just started, and waits for the group before it.
__device__ inline void await_previous() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group 1;" ::: "memory");
#endif
    __syncwarp();
}

// Fetches vector `at` into this thread's slot. Each warp fetches its own vectors, so warps never wait for each other.
__device__ inline void fetch_vectors(float4* slot, const float* source, Index at, Index vectors) {
    if ((size_t)source % sizeof(float4) == 0) {
        if (at < vectors) fetch(slot, (const float4*)source + at);
        return;
    }
    const int lane = threadIdx.x % 32;
    const Index first = 4 * (at - lane);
    __syncwarp();  // the other lanes have read their slots
#pragma unroll
    for (int part = 0; part < 4; part++) {  // one float at a time, but still coalesced
        const int i = 32 * part + lane;
        if (first + i < 4 * vectors) fetch((float*)(slot - lane) + i, source + first + i);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
run(const float* source, float* target, Index count, float scale, float bias) {
    __shared__ float4 tiles[2][THREADS];
    const auto apply = [=](float x) { return fmaf(scale, x, bias); };

    // The pipeline writes vectors from the start of a cache line on, which leaves a few floats at either end.
    const Index head = min(count, Index(-(size_t)target % 128 / sizeof(float))), vectors = (count - head) / 4;
    if (blockIdx.x == 0 && threadIdx.x < count - 4 * vectors) {
        const Index i = threadIdx.x < head ? threadIdx.x : threadIdx.x + 4 * vectors;
        target[i] = apply(source[i]);
    }

    Index at = Index(blockIdx.x) * TILES * THREADS + threadIdx.x;
    fetch_vectors(&tiles[0][threadIdx.x], source + head, at, vectors);
    await_previous();
#pragma unroll
    for (int tile = 0; tile < TILES; tile++, at += THREADS) {
        if (tile + 1 < TILES) fetch_vectors(&tiles[(tile + 1) % 2][threadIdx.x], source + head, at + THREADS, vectors);
        await_previous();
        if (at >= vectors) continue;
        const float4 x = tiles[tile % 2][threadIdx.x];
        ((float4*)(target + head))[at] = {apply(x.x), apply(x.y), apply(x.z), apply(x.w)};
    }
}
