// Builds several levels of a Merkle tree in one launch.
//
// Each level lies straight after the one below it, and all are kept, since proofs need them. A block owns the
// subtree over `span` nodes and reads back only what it wrote itself, so blocks never wait for one another.
// `height` is at most log2(span), unless the block is the only one.
#include "node.cuh"

enum class Join : u64 { LEVEL, TAGGED, PLAIN, TWICE };  // as in plan.py
enum class Odd : u64 { PROMOTE, DUPLICATE, PAD };

__device__ __forceinline__ bool operator==(const Digest& x, const Digest& y) {
    u32 difference = 0;
#pragma unroll
    for (int j = 0; j < 8; j++) difference |= x.raw[j] ^ y.raw[j];
    return difference == 0;
}

__device__ __forceinline__ Digest parent_of(Join join, u32 level, const Digest& left, const Digest& right) {
    if (join == Join::LEVEL || join == Join::TAGGED) return hash_node(join == Join::LEVEL ? level : 1, left, right);
    State state = hash_pair(left, right);
    return digest_of(join == Join::TWICE ? hash_again(state) : state);
}

// `pads` has one node for each level from `level` up. With Odd::DUPLICATE, `mutated` is set if two real siblings are
// equal, because a different list of leaves then has the same root.
extern "C" __global__ void __launch_bounds__(THREADS) merkle_fold(
    u64 count, u64 span, u64 level, u64 height, Join join, Odd odd,
    Digest* children, const Digest* pads, u32* mutated) {
    for (u32 done = 0; done < height; done++) {
        Digest* parents = children + count;
        span = (span + 1) / 2;
        u64 first = blockIdx.x * span;
        for (u64 i = first + threadIdx.x; i < first + span && 2 * i < count; i += THREADS) {
            bool paired = 2 * i + 1 < count;
            Digest left = children[2 * i];
            Digest right = *(paired ? &children[2 * i + 1] : odd == Odd::PAD ? &pads[done] : &children[2 * i]);
            if (odd == Odd::DUPLICATE && paired && left == right) atomicOr(mutated, 1);
            if (paired || odd != Odd::PROMOTE) parents[i] = parent_of(join, level + done, left, right);
            else parents[i] = left;
        }
        children = parents, count = (count + 1) / 2;
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    merkle_gather(u64 count, const Digest* nodes, const u64* wanted, Digest* found) {
    if (u64 i = thread_index(); i < count) found[i] = nodes[wanted[i]];
}
