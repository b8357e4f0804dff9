// What happens to a ray: emission, reception and reflection. `cpu/raytracing.py` does the same on the CPU.
#pragma once

#include "bvh.cuh"

constexpr u64 SCATTERED = 0;  // in place of a sequence's key, once no image source can carry the path
constexpr u32 NO_MATERIAL = ~0u;
constexpr float FAR = 1e30f;

// A ray's energy in each of its group's bands. It is in shared memory, four bands to a vector.
struct Energy {
    float4* shared;  // this thread's column

    __device__ float4& quad(u32 index) const { return shared[index * THREADS]; }
    __device__ float operator[](u32 band) const { return (&quad(band / 4).x)[band % 4]; }
};

struct Hit {
    float distance;
    float3 normal;  // on the ray's side
    u32 material, plane;
    u32 flat;  // the largest part of the BVH around the hit that lies wholly in its plane
};

__device__ inline void emit(const Job& job, u64 item, Ray& ray, Energy energy) {
    ray.group = item / job.rays, ray.index = item - u64(ray.group) * job.rays;
    ray.origin = xyz(job.source), ray.direction = emitted(job.key, ray.index);
    ray.travelled = 0, ray.bounce = 0, ray.sequence = DIRECT, ray.flat = FINISHED;
#pragma unroll 1
    for (u32 quad = 0; quad < job.quads; quad++) energy.quad(quad) = {1, 1, 1, 1};
    if (!DIRECTIONS || !job.emission) return;
    float3 way = ray.direction;
    float3 local = {dot(xyz(job.axes), way), dot(xyz(job.axes + 3), way), dot(xyz(job.axes + 6), way)};
    const float4* emission = job.emission + (cell_of(local, DEPARTURE_SIDE) * job.groups + ray.group) * job.quads;
#pragma unroll 1
    for (u32 quad = 0; quad < job.quads; quad++) energy.quad(quad) = __ldg(emission + quad);
}

__device__ inline bool images_carry(const Job& job, u64 sequence) {
    if (BOX || sequence == SCATTERED) return sequence != SCATTERED;
    for (u32 slot = sequence;; slot++) {
        u64 found = job.image_keys[slot & job.image_mask];
        if (found == sequence || !found) return found;
    }
}

// Returns the 64 random bits of a ray's current segment.
__device__ inline u64 random_bits(const Job& job, const Ray& ray) {
    return mix(job.key, u64(ray.index) << 32 | ray.bounce);
}

// Where a ray's line comes closest to a point.
struct Approach {
    float along, miss_squared;

    __device__ Approach(const Ray& ray, float3 point) {
        float3 offset = point - ray.origin;
        along = dot(offset, ray.direction);
        float3 miss = offset - ray.direction * along;
        miss_squared = dot(miss, miss);
    }
};

__device__ inline void deposit(u64* sums, u32 bands, Energy energy, float chord, float scale, float rounding) {
#pragma unroll 1
    for (u32 band = 0; band < bands; band++)  // random rounding keeps the faintest rays unbiased
        atomicAdd(sums + band, u64(energy[band] * chord * scale + rounding));
}

// Adds a segment's energy to a receiver, if it crosses the part of the sphere that the receiver sees.
__device__ inline void receive(const Job& job, u32 receiver, const Ray& ray, float distance, Energy energy,
                               u32* stack) {
    float4 sphere = __ldg(job.spheres + receiver);  // its centre and its clear radius
    auto [along, miss_squared] = Approach(ray, xyz(sphere));
    float half = sqrtf(fmaxf(job.radius_squared - miss_squared, 0)), enters = fmaxf(along - half, 0);
    float chord = fminf(along + half, distance) - enters;
    if (chord <= 0) return;

    // One random point of the chord decides whether the receiver sees it.
    u64 bits = mix(random_bits(job, ray), 0);
    float3 point = ray.origin + ray.direction * (enters + chord * fraction(bits, 0)), apart = point - xyz(sphere);
    if (!BOX && dot(apart, apart) > sphere.w * sphere.w && !sees(job, xyz(sphere), point, stack)) return;
    atomicAdd(job.hits + (ray.index % HIT_SHARDS * job.groups + ray.group) * job.receivers + receiver, 1);
    if (images_carry(job, ray.sequence)) return;

    // The time is that of a spherical wave at the centre, which is exact for a specular path.
    float path = ray.travelled + along;
    u32 bin = max(u32(sqrtf(path * path + miss_squared) * job.bins_per_metre), job.first_bins[receiver]);
    if (bin >= job.bins) return;
    u32 first = job.group_starts[ray.group], bands = job.group_starts[ray.group + 1] - first;
    u64* sums = job.energy + (u64(receiver) * job.bins + bin) * job.columns + first;
    deposit(sums, bands, energy, chord, job.scale, fraction(bits, 1));
    int number = DIRECTIONS ? job.directional[receiver] : -1;
    if (number < 0) return;
    u64 frame = u64(number) * job.frame_count + job.frames[u64(number) * job.bins + bin];
    u64 cell = frame * (ARRIVAL_SIDE * ARRIVAL_SIDE) + cell_of(ray.direction * -1, ARRIVAL_SIDE);
    deposit(job.arrivals + cell * job.columns + first, bands, energy, chord, job.frame_scale, fraction(bits, 1));
}

// Offers a segment to every receiver. Few are near it, so a warp first lists those, and then serves them together.
__device__ inline void listen(const Job& job, const Ray& ray, float distance, Energy energy, u32* stack) {
    for (u32 first = 0; first < job.receivers; first += 32) {
        u32 near = 0, count = min(job.receivers - first, 32);
#pragma unroll 2
        for (u32 index = 0; index < count; index++) {
            auto [along, miss_squared] = Approach(ray, xyz(__ldg(job.spheres + first + index)));
            float beyond = along - fminf(fmaxf(along, 0), distance);
            if (miss_squared + beyond * beyond < 1.01f * job.radius_squared) near |= 1 << index;
        }
        for (; near; near &= near - 1) receive(job, first + __ffs(near) - 1, ray, distance, energy, stack);
    }
}

__device__ inline void lose(const Job& job, const Ray& ray, Energy energy) {
    u32 first = job.group_starts[ray.group], bands = job.group_starts[ray.group + 1] - first;
#pragma unroll 1
    for (u32 band = 0; band < bands; band++) atomicAdd(job.lost_energy + first + band, u64(energy[band] * LOST_SCALE));
    atomicAdd(job.counts + 1, 1);
}

// The wall absorbs its share, and then either scatters the ray or mirrors it. Returns whether the ray goes on.
__device__ inline bool reflect(const Job& job, Ray& ray, const Hit& hit, Energy energy) {
    u64 random = random_bits(job, ray);
    u32 row = ray.group * job.materials + hit.material;
    bool scatters = fraction(random, 0) < __ldg(job.scattering + row);
    float loudest = 0;
#pragma unroll 1
    for (u32 quad = 0; quad < job.quads; quad++) {
        float4 kept = __ldg(job.reflectance + row * job.quads + quad), left = energy.quad(quad);
        energy.quad(quad) = left = {left.x * kept.x, left.y * kept.y, left.z * kept.z, left.w * kept.w};
        loudest = fmaxf(fmaxf(fmaxf(left.x, left.y), fmaxf(left.z, left.w)), loudest);
    }
    // As `rebound` in `raytracing/mesh.py` does.
    float slope = -dot(ray.direction, hit.normal);
    float back = fminf(__fdividef(job.epsilon, fmaxf(slope, MIN_SLOPE)), hit.distance);
    ray.origin = ray.origin + ray.direction * (hit.distance - back) + hit.normal * (job.epsilon - back * slope);
    float3 lambert = on_sphere(fraction(random, 1), fraction(random, 2)) + hit.normal * 1.0001f;
    float3 mirrored = ray.direction + hit.normal * (2 * slope);
    ray.direction = unit(scatters ? lambert : mirrored);
    ray.travelled += fmaxf(hit.distance, MIN_STEP), ray.bounce++, ray.flat = hit.flat;
    bool specular = ray.sequence != SCATTERED && !scatters && ray.bounce <= job.image_order;
    ray.sequence = specular ? mix(ray.sequence, hit.plane) : SCATTERED;
    return loudest >= SILENCE && ray.travelled < job.reach;
}
