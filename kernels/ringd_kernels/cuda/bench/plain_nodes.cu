// The baseline for 65-byte nodes: SHA-256 as the standard writes it, with one thread per node, all of one level.
#include "hash/sha256.cuh"  // for the constants alone

__device__ __forceinline__ u32 ror(u32 x, int n) { return __funnelshift_r(x, x, n); }

__device__ __forceinline__ void plain_compress(u32 (&s)[8], u32 (&w)[16]) {
    u32 a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
#pragma unroll
    for (int i = 0; i < 64; i++) {
        if (i >= 16) {
            u32 x = w[(i + 1) & 15], y = w[(i + 14) & 15];
            w[i & 15] += (ror(x, 7) ^ ror(x, 18) ^ x >> 3) + w[(i + 9) & 15] + (ror(y, 17) ^ ror(y, 19) ^ y >> 10);
        }
        u32 t1 = h + (ror(e, 6) ^ ror(e, 11) ^ ror(e, 25)) + ((e & f) ^ (~e & g)) + K[i] + w[i & 15];
        u32 t2 = (ror(a, 2) ^ ror(a, 13) ^ ror(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    s[0] += a, s[1] += b, s[2] += c, s[3] += d, s[4] += e, s[5] += f, s[6] += g, s[7] += h;
}

extern "C" __global__ void baseline(const uint4* children, uint4* digests, u32 level) {
    u64 i = thread_index();
    u32 m[16], w[16];
    State s = initial_state();
#pragma unroll
    for (int j = 0; j < 4; j++) *(uint4*)&m[4 * j] = children[4 * i + j];
#pragma unroll
    for (int j = 0; j < 16; j++) w[j] = __byte_perm(m[j], j ? m[j - 1] : level << 24, 0x7012);
    plain_compress(s.h, w);
    u32 tail[16] = {(m[15] & 0xFF000000u) | 0x800000u};
    tail[15] = 65 * 8;
    plain_compress(s.h, tail);
#pragma unroll
    for (int j = 0; j < 8; j++) s.h[j] = __byte_perm(s.h[j], 0, 0x0123);
    digests[2 * i] = *(uint4*)&s.h[0];
    digests[2 * i + 1] = *(uint4*)&s.h[4];
}
