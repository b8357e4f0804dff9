// Hashes the top of QMDB twigs, one thread each: L2, L3 and the root, from four L1 nodes and the left root.
#include "node.cuh"

// One copy of the rounds serves all four hashes; four would overflow the instruction cache.
__device__ __noinline__ Digest twig_node(u32 level, Digest left, Digest right) {
    return hash_node(level, left, right);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    twigs_fused(u64 count, const Digest* l1, const Digest* left_roots, Digest* l2, Digest* l3, Digest* roots) {
    u64 i = thread_index();
    if (i >= count) return;
    Digest low = twig_node(9, l1[4 * i], l1[4 * i + 1]);
    Digest high = twig_node(9, l1[4 * i + 2], l1[4 * i + 3]);
    Digest top = twig_node(10, low, high);
    l2[2 * i] = low, l2[2 * i + 1] = high, l3[i] = top;
    roots[i] = twig_node(11, left_roots[i], top);
}
