// Three kernels that hash batches of 65-byte nodes.
//
// `rows` is aligned to 16 bytes and may be read up to the next multiple of 16.
#include "node.cuh"

constexpr u32 ROW = 65;

// Returns row `wanted` of this block's `PER_BLOCK` rows. Rows of 65 bytes are not aligned, so the block first loads
// them all into shared memory in whole vectors.
template <u32 PER_BLOCK>
__device__ __forceinline__ Node fetch_row(const uint4* rows, u64 count, u32 wanted) {
    static_assert(PER_BLOCK * ROW % sizeof(uint4) == 0, "a block's rows must start on a vector");
    constexpr u32 VECTORS = PER_BLOCK * ROW / sizeof(uint4);
    __shared__ uint4 staged[VECTORS];
    u64 first = u64(blockIdx.x) * VECTORS;
#pragma unroll
    for (u32 done = 0; done < VECTORS; done += THREADS) {
        u32 v = done + threadIdx.x;
        if (v < VECTORS && (first + v) * sizeof(uint4) < count * ROW) staged[v] = rows[first + v];
    }
    __syncthreads();

    const u32* words = reinterpret_cast<const u32*>(staged) + wanted * ROW / 4;
    u32 skew = wanted * ROW % 4;
    Node node;
#pragma unroll
    for (int j = 0; j < 16; j++) node.head.w[j] = word_at(words[j], words[j + 1], skew);
    node.last = word_at(words[16], 0, skew) >> 24;
    return node;
}

// Array of structures: one thread for each row.
extern "C" __global__ void __launch_bounds__(THREADS) nodes_aos(u64 count, const uint4* rows, Digest* digests) {
    Node node = fetch_row<THREADS>(rows, count, threadIdx.x);
    if (u64 i = thread_index(); i < count) digests[i] = hash_node(node);
}

// Structure of arrays: one thread for each node. The children are aligned and need no staging.
extern "C" __global__ void __launch_bounds__(THREADS)
    nodes_soa(u64 count, const u8* levels, const Digest* lefts, const Digest* rights, Digest* digests) {
    if (u64 i = thread_index(); i < count) {
        Digest left = lefts[i], right = rights[i];
        digests[i] = hash_node(levels[i], left, right);
    }
}

// The 64 rounds, shared by two neighbouring lanes: the `front` one holds a to d, and the other e to h.
// Since Maj(a, b, c) = Ch(a ^ c, b, c), both run the same instructions, and then swap d and T1.
template <class Words>
__device__ __forceinline__ uint4 shared_rounds(uint4 state, bool front, Words kw) {
    u32 r0 = front ? 2 : 6, r1 = front ? 13 : 11, r2 = front ? 22 : 25, mask = front ? ~0u : 0u;
    auto [x, y, z, w] = state;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        u32 sigma = __funnelshift_r(x, x, r0) ^ __funnelshift_r(x, x, r1) ^ __funnelshift_r(x, x, r2);
        u32 t = add(sigma, add(choose(x ^ (z & mask), y, z), add(w, kw(i)) & ~mask));
        u32 traded = __shfl_xor_sync(~0u, front ? w : t, 1);
        w = z, z = y, y = x, x = add(t, traded);
    }
    return {state.x + x, state.y + y, state.z + z, state.w + w};
}

// Warp-cooperative: two lanes for each row. Lanes past the end hash garbage, since all lanes must shuffle.
extern "C" __global__ void __launch_bounds__(THREADS) nodes_warp(u64 count, const uint4* rows, uint4* halves) {
    Node node = fetch_row<THREADS / 2>(rows, count, threadIdx.x / 2);
    bool front = threadIdx.x % 2 == 0;
    auto [a, b, c, d, e, f, g, h] = initial_state().h;
    uint4 half = front ? uint4{a, b, c, d} : uint4{e, f, g, h};
    half = shared_rounds(half, front, [&](int i) { return expand(node.head, i); });
    half = shared_rounds(half, front, Tail{node.last});
    if (u64 i = thread_index(); i < 2 * count)
        halves[i] = {swap_bytes(half.x), swap_bytes(half.y), swap_bytes(half.z), swap_bytes(half.w)};
}
