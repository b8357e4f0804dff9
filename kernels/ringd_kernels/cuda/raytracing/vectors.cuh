// Vectors, random numbers and the directions of rays. `raytracing/vectors.py` draws the same numbers on the CPU.
#pragma once

__device__ inline float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline float3 operator*(float3 a, float factor) { return {a.x * factor, a.y * factor, a.z * factor}; }
__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float3 unit(float3 a) { return a * rsqrtf(dot(a, a)); }
__device__ inline float3 xyz(float4 a) { return {a.x, a.y, a.z}; }
__device__ inline float3 xyz(const float* a) { return {a[0], a[1], a[2]}; }

// Returns 64 random bits for a key and a counter, by SplitMix64. It also serves as a hash.
__device__ inline u64 mix(u64 key, u64 counter) {
    u64 bits = key + (counter + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

// Returns one of the three independent numbers between 0 and 1 that 64 random bits hold.
__device__ inline float fraction(u64 bits, int which) {
    return (float(u32(bits >> 21 * which) & 0x1FFFFF) + 0.5f) * 0x1p-21f;
}

// Maps the unit square to the unit sphere, preserving areas.
__device__ inline float3 on_sphere(float u, float v) {
    float z = 2 * u - 1, angle = 6.28318531f * v, radius = sqrtf(fmaxf(1 - z * z, 0));
    return {radius * __cosf(angle), radius * __sinf(angle), z};
}

// Returns the direction in which a ray leaves the source, from the R2 low-discrepancy sequence.
__device__ inline float3 emitted(u64 key, u32 ray) {
    u32 u = u32(key) + ray * 0xC13FA9A9, v = u32(key >> 32) + ray * 0x91E10DA5;
    return unit(on_sphere(float(u) * 0x1p-32f, float(v) * 0x1p-32f));
}

// Returns the cell of equal area that a unit vector points into. `raytracing/directions.py` describes the cells.
__device__ inline u32 cell_of(float3 direction, u32 side) {
    float radius = sqrtf(fmaxf(1 - fabsf(direction.z), 0));
    float turned = radius * atan2f(fabsf(direction.y), fabsf(direction.x)) * 0.636619772f, rest = radius - turned;
    float u = direction.z < 0 ? 1 - turned : rest, v = direction.z < 0 ? 1 - rest : turned;
    u32 row = (1 + copysignf(u, direction.x)) * (0.5f * side), column = (1 + copysignf(v, direction.y)) * (0.5f * side);
    return min(row, side - 1) * side + min(column, side - 1);
}
