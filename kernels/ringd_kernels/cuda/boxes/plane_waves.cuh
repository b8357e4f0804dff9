// The phases and directions of the late sound's plane waves. They are those that `acoustics/rays/late_directions.py` draws.
#pragma once

using u128 = unsigned __int128;

// NumPy's PCG64, which can jump ahead. A step is a multiplication and an addition, and so is any number of steps.
struct Pcg {
    struct Jump {
        u128 factor, term;
    };

    u128 state;
    Jump step;

    __device__ Pcg(const u64* seed) {
        step = {u128(0x2360ED051FC65DA4) << 64 | 0x4385DF649FCCF645, (u128(seed[2]) << 64 | seed[3]) << 1 | 1};
        state = step.term + (u128(seed[0]) << 64 | seed[1]);
        advance(step);
    }

    __device__ Jump jump(u32 steps) const {
        Jump whole = {1, 0};
        for (Jump part = step; steps; steps >>= 1, part = {part.factor * part.factor, (part.factor + 1) * part.term})
            if (steps & 1) whole = {whole.factor * part.factor, whole.term * part.factor + part.term};
        return whole;
    }

    __device__ u64 advance(Jump by) {
        state = state * by.factor + by.term;
        u64 folded = u64(state >> 64) ^ u64(state);
        u32 turn = state >> 122;
        return folded >> turn | folded << (-turn & 63);
    }
};

// Returns the direction that a wave comes from. `shift` is the generator's first number.
__device__ inline float3 direction_of(u32 wave, u64 shift) {
    float u = (((u32(shift) + wave * 0xC13FA9A9) >> 16) + 0.5f) * 0x1p-15f - 1;
    float v = (((u32(shift >> 32) + wave * 0x91E10DA5) >> 16) + 0.5f) * 0x1p-15f - 1;
    float height = 1 - fabsf(u) - fabsf(v), radius = 1 - fabsf(height), across = radius * sqrtf(2 - radius * radius);
    float sine, cosine;
    sincospif(((fabsf(v) - fabsf(u)) / radius + 1) / 4, &sine, &cosine);
    return {copysignf(across * cosine, u), copysignf(across * sine, v), copysignf(1 - radius * radius, height)};
}
