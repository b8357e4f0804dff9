// The hash of two children: SHA-256(left ‖ right), or SHA-256(tag ‖ left ‖ right) with a byte in front.
//
// Either message spills into a second block. For 64 bytes that block is a constant; for 65 it depends on the
// last byte alone, so its 256 schedules lie in a table.
#pragma once
#include "sha256.cuh"

struct Node {
    Block head;  // the first 64 of its 65 bytes
    u32 last;
};

// The second block's schedules, indexed by group of four rounds and then by byte, so that a warp's load stays within 4 KiB.
struct Tails {
    struct alignas(16) Quartet { u32 kw[4]; } at[16][256];
};

__device__ constexpr Tails tabulate_tails() {
    Tails tails = {};
    for (u32 last = 0; last < 256; last++) {
        Schedule schedule = closing_schedule(last << 24 | 0x800000, 65);
        for (int i = 0; i < 64; i++) tails.at[i / 4][last].kw[i % 4] = schedule.kw[i];
    }
    return tails;
}

__device__ constexpr Tails tails = tabulate_tails();
__device__ constexpr Schedule padding = closing_schedule(0x80000000, 64);

// Gives round i's constant plus its word, for the second block of a node. Call it for each i in order.
struct Tail {
    u32 last;
    Tails::Quartet quartet;

    __device__ __forceinline__ u32 operator()(int i) {
        if (i % 4 == 0) quartet = tails.at[i / 4][last];
        return quartet.kw[i % 4];
    }
};

__device__ __forceinline__ Digest hash_node(const Node& node) {
    return digest_of(rounds(compress(initial_state(), node.head), Tail{node.last}));
}

__device__ __forceinline__ Digest hash_node(u32 tag, const Digest& left, const Digest& right) {
    Node node;
    u32 before = tag << 24;
#pragma unroll
    for (int j = 0; j < 16; j++) {
        u32 raw = j < 8 ? left.raw[j] : right.raw[j - 8];
        node.head.w[j] = word_at(before, raw, 3);
        before = raw;
    }
    node.last = before >> 24;
    return hash_node(node);
}

__device__ __forceinline__ State hash_pair(const Digest& left, const Digest& right) {
    Block block;
#pragma unroll
    for (int j = 0; j < 16; j++) block.w[j] = swap_bytes(j < 8 ? left.raw[j] : right.raw[j - 8]);
    return rounds<true>(compress(initial_state(), block), [](int i) { return padding.kw[i]; });
}
