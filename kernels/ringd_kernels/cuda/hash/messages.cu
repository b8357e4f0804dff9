// Hashes messages of any length and alignment, with one thread for each message.
//
// `data` is aligned to 4 bytes and may be read up to the next multiple of 4. A message can only be hashed serially,
// so one longer than `LONGEST_MESSAGE` is skipped and left to the host.
#include "sha256.cuh"

// Pads a block after its first `left` bytes, for a message of `length` bytes. `left` may be zero or negative.
__device__ __forceinline__ void pad(Block& block, int left, int length) {
#pragma unroll
    for (int j = 0; j < 16; j++) {
        int bits = 8 * (left - 4 * j);
        if (bits < 0) block.w[j] = 0;
        else if (bits < 32) block.w[j] = (block.w[j] & ~(~0u >> bits)) | 0x80000000u >> bits;
    }
    if (left < 56) block.w[15] = 8 * length;
}

// Hashes `data[start:stop]`, after a zero byte if `prefixed`. If `twice`, it hashes the digest again.
__device__ __forceinline__ Digest hash_message(const u32* data, int start, int stop, bool prefixed, bool twice) {
    static_assert(LONGEST_MESSAGE < 1 << 27, "a length in bits must fit an int");
    start -= prefixed;  // include the previous byte, which is zeroed below
    State state = initial_state();
    for (int at = start; at < stop + 9; at += 64) {
        u32 raw[17];
#pragma unroll
        for (int j = 0; j < 17; j++) {
            int word = (at >> 2) + j;
            raw[j] = word >= 0 && 4 * word < stop ? data[word] : 0;
        }
        Block block;
#pragma unroll
        for (int j = 0; j < 16; j++) block.w[j] = word_at(raw[j], raw[j + 1], at & 3);
        if (prefixed && at == start) block.w[0] &= 0x00ffffff;
        if (stop - at < 64) pad(block, stop - at, stop - start);
        state = compress(state, block);
    }
    return digest_of(twice ? hash_again(state) : state);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    sha256_fixed(u64 count, const u32* data, u64 length, u64 prefixed, u64 twice, Digest* digests) {
    if (u64 i = thread_index(); i < count && length <= LONGEST_MESSAGE)
        digests[i] = hash_message(data, i * length, (i + 1) * length, prefixed, twice);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    sha256_ragged(u64 count, const u32* data, const int* offsets, u64 prefixed, u64 twice, Digest* digests) {
    if (u64 i = thread_index(); i < count && offsets[i + 1] - offsets[i] <= LONGEST_MESSAGE)
        digests[i] = hash_message(data, offsets[i], offsets[i + 1], prefixed, twice);
}
