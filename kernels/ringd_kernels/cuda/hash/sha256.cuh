// SHA-256 (FIPS 180-4), with one thread for each message and all state in registers.
//
// Rotations and logic fill the integer pipe, and nothing else is near its limit. So additions go to the
// multiply pipe (see `add`), and a block that holds little but padding has its schedule worked out by the
// compiler.
//
// Every kernel takes a count first, and does nothing if that is zero. All arguments are 64 bits wide, which is
// how CuPy passes a Python integer.
#pragma once

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr u32 THREADS = BLOCK_THREADS;  // of every block

struct Block { u32 w[16]; };                   // 64 bytes of a message, as big-endian words
struct State { u32 h[8]; };                    // a to h
struct alignas(16) Digest { u32 raw[8]; };     // 32 bytes as they lie in memory
struct Schedule { u32 kw[64]; };               // each round's constant plus its word of the message

__device__ constexpr u32 K[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

__device__ constexpr State initial_state() {
    return {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

__device__ constexpr u32 rotate(u32 x, u32 n) { return x >> n | x << (32 - n); }
__device__ constexpr u32 sigma0(u32 x) { return rotate(x, 7) ^ rotate(x, 18) ^ x >> 3; }
__device__ constexpr u32 sigma1(u32 x) { return rotate(x, 17) ^ rotate(x, 19) ^ x >> 10; }
__device__ constexpr u32 choose(u32 x, u32 y, u32 z) { return (x & y) ^ (~x & z); }

// The schedule of a last block that holds one word and the message's length in bytes.
__device__ constexpr Schedule closing_schedule(u32 first, u32 length) {
    u32 w[64] = {first};
    w[15] = 8 * length;
    Schedule schedule = {};
    for (int i = 0; i < 64; i++) {
        if (i >= 16) w[i] = w[i - 16] + sigma0(w[i - 15]) + w[i - 7] + sigma1(w[i - 2]);
        schedule.kw[i] = K[i] + w[i];
    }
    return schedule;
}

__constant__ u32 one = 1;  // in constant memory, so that the compiler cannot fold it

// Computes x + y as a multiply-add, in PTX so that the compiler cannot regroup sums. This is faster only while `one`
// is in a uniform register, because the register file cannot feed three ordinary operands. `one` stays there only if
// neither x nor y is a constant. So use PLAIN for a sum that may have a constant operand.
template <bool PLAIN = false>
__device__ __forceinline__ u32 add(u32 x, u32 y) {
    if (PLAIN) return x + y;
    u32 sum;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(x), "r"(one), "r"(y));
    return sum;
}

// Returns round i's constant plus its word. Call it for each i in order: it updates the schedule in `block`.
template <bool PLAIN = false>
__device__ __forceinline__ u32 expand(Block& block, int i) {
    u32(&w)[16] = block.w;
    if (i >= 16) {
        u32 older = add<PLAIN>(sigma0(w[(i + 1) % 16]), w[i % 16]);
        w[i % 16] = add<PLAIN>(sigma1(w[(i + 14) % 16]), add<PLAIN>(w[(i + 9) % 16], older));
    }
    return w[i % 16] + K[i];
}

// The 64 rounds, where `kw(i)` gives what `expand` would. In the first four, the state may still be constant.
template <bool CONSTANT_WORDS = false, class Words>
__device__ __forceinline__ State rounds(const State& state, Words kw) {
    State next = state;
    auto& [a, b, c, d, e, f, g, h] = next.h;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        auto sum = [i](u32 x, u32 y) { return i < 4 ? x + y : add(x, y); };
        u32 hkw = CONSTANT_WORDS ? h + kw(i) : sum(h, kw(i));
        u32 t1 = sum(rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25), sum(choose(e, f, g), hkw));
        u32 t2 = sum(rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22), (a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = sum(t1, d);
        d = c, c = b, b = a, a = sum(t1, t2);
    }
#pragma unroll
    for (int j = 0; j < 8; j++) next.h[j] += state.h[j];
    return next;
}

template <bool CONSTANT_WORDS = false>
__device__ __forceinline__ State compress(const State& state, Block block) {
    return rounds<CONSTANT_WORDS>(state, [&](int i) { return expand<CONSTANT_WORDS>(block, i); });
}

// The big-endian word that starts `skew` bytes into `low`, where `high` follows `low` in memory.
__device__ __forceinline__ u32 word_at(u32 low, u32 high, u32 skew) {
    return __byte_perm(low, high, 0x0123 + 0x1111 * skew);
}

__device__ __forceinline__ u32 swap_bytes(u32 x) { return word_at(x, 0, 0); }

__device__ __forceinline__ Digest digest_of(const State& state) {
    Digest digest;
#pragma unroll
    for (int j = 0; j < 8; j++) digest.raw[j] = swap_bytes(state.h[j]);
    return digest;
}

// The hash of a hash, as Bitcoin takes it.
__device__ __forceinline__ State hash_again(const State& state) {
    Block block = {};
#pragma unroll
    for (int j = 0; j < 8; j++) block.w[j] = state.h[j];
    block.w[8] = 0x80000000;
    block.w[15] = 8 * 32;
    return compress<true>(initial_state(), block);
}

__device__ __forceinline__ u64 thread_index() { return u64(blockIdx.x) * THREADS + threadIdx.x; }
