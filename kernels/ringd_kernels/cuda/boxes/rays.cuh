// Traces rays in many boxes, as `raytracing/trace.cu` does in one. A slot is a room's or a channel's place in a launch.
#pragma once

#include "../raytracing/vectors.cuh"

constexpr u32 FACES = 6, GROUP = 8;  // a ray carries up to this many bands that scatter alike

__device__ inline float3 narrowed(const double* point) { return {float(point[0]), float(point[1]), float(point[2])}; }

__device__ inline float3 inside(const double* point, float3 size) {
    float3 p = narrowed(point);
    return {fminf(fmaxf(p.x, 0), size.x), fminf(fmaxf(p.y, 0), size.y), fminf(fmaxf(p.z, 0), size.z)};
}

// Returns the distance to the wall that a ray meets along one axis.
__device__ inline float to_wall(float origin, float direction, float side) {
    return direction ? __fdividef(direction > 0 ? side - origin : origin, fabsf(direction)) : 1e30f;
}

// Returns the number of bands in the group that starts at `band`, or 0 if none starts there.
__device__ inline u32 group_width(const double* scattering, u32 bands, u32 band) {
    u32 start = 0;
    for (u32 next = 1; start <= band; next++) {
        bool alike = next < bands && next - start < GROUP;
        for (u32 face = 0; alike && face < FACES; face++)
            alike = scattering[next * FACES + face] == scattering[start * FACES + face];
        if (alike) continue;
        if (start == band) return next - start;
        start = next;
    }
    return 0;
}

// What a block's rays share.
struct Group {
    float reflectance[FACES][GROUP], scattering[FACES];
    float4 spheres[MAX_BOX_RECEIVERS];  // the centre, and the first bin
    u32 width;
};

__device__ inline void trace_ray(const BoxJob& job, const Box& box, const Group& group, u64* sums, u32 ray) {
    const float3 size = narrowed(box.size);
    const float radius_squared = box.radius * box.radius, bins_per_metre = 1 / box.bin_metres, scale = box.scale;
    const float reach = job.bins * box.bin_metres + box.radius;
    const u64 key = box.seed[0];
    float3 origin = inside(box.source, size), direction = emitted(key, ray);
    float energy[GROUP], travelled = 0;
    for (u32 band = 0; band < GROUP; band++) energy[band] = 1;
    bool is_image = true;  // whether an image source carries the path so far

    for (u32 bounce = 0;;) {
        float3 ahead = {to_wall(origin.x, direction.x, size.x), to_wall(origin.y, direction.y, size.y),
                        to_wall(origin.z, direction.z, size.z)};
        float distance = fminf(ahead.x, fminf(ahead.y, ahead.z));
        u32 axis = distance == ahead.x ? 0 : distance == ahead.y ? 1 : 2;
        u32 upper = (axis == 0 ? direction.x : axis == 1 ? direction.y : direction.z) > 0, face = 2 * axis + upper;
        distance = fmaxf(distance, 0);
        u64 bits = mix(key, u64(ray) << 32 | bounce);

        for (u32 receiver = 0; receiver < job.receivers && !is_image; receiver++) {
            float4 sphere = group.spheres[receiver];
            float3 offset = xyz(sphere) - origin;
            float along = dot(offset, direction), miss_squared = dot(offset, offset) - along * along;
            if (miss_squared >= radius_squared) continue;
            float half = sqrtf(radius_squared - miss_squared);
            float chord = fminf(along + half, distance) - fmaxf(along - half, 0);
            float metres = sqrtf((travelled + along) * (travelled + along) + fmaxf(miss_squared, 0));
            u32 bin = fmaxf(metres * bins_per_metre, sphere.w);
            if (chord <= 0 || bin >= job.bins) continue;
            float rounding = fraction(mix(bits, 0), 1);  // which keeps the faintest rays unbiased
            u64* first = sums + receiver * job.bands * job.bins + bin;
#pragma unroll
            for (u32 band = 0; band < GROUP; band++)
                if (band < group.width) atomicAdd(first + band * job.bins, u64(energy[band] * chord * scale + rounding));
        }

        float loudest = 0;
#pragma unroll
        for (u32 band = 0; band < GROUP; band++) loudest = fmaxf(loudest, energy[band] *= group.reflectance[face][band]);
        travelled += fmaxf(distance, MIN_STEP), bounce++;
        if (loudest < SILENCE || travelled >= reach) return;

        float inward = 1 - 2.0f * upper;
        float3 normal = {axis == 0 ? inward : 0, axis == 1 ? inward : 0, axis == 2 ? inward : 0};
        bool scatters = fraction(bits, 0) < group.scattering[face];
        origin = origin + direction * distance;
        direction = scatters ? unit(on_sphere(fraction(bits, 1), fraction(bits, 2)) + normal * 1.0001f)
                             : direction - normal * (2 * dot(direction, normal));
        is_image = is_image && !scatters && bounce <= job.image_order;
    }
}

__device__ inline void trace_group(const BoxJob& job, u32 room, u32 slot, u32 band) {
    __shared__ Group group;
    const Box& box = job.rooms[room];
    const double* scattering = job.scattering + u64(room) * job.bands * FACES;
    const double* reflectance = job.reflectance + (u64(room) * job.bands + band) * FACES;
    if (blockIdx.x * blockDim.x >= box.rays) return;
    if (!threadIdx.x) group.width = group_width(scattering, job.bands, band);
    __syncthreads();
    if (!group.width) return;
    for (u32 i = threadIdx.x; i < FACES * GROUP; i += blockDim.x) {
        group.reflectance[i % FACES][i / FACES] = i / FACES < group.width ? reflectance[i] : 0;
        if (i < FACES) group.scattering[i] = scattering[band * FACES + i];
    }
    for (u32 i = threadIdx.x; i < job.receivers; i += blockDim.x) {
        const Microphone& microphone = job.microphones[room * job.receivers + i];
        float3 centre = inside(microphone.position, narrowed(box.size));
        group.spheres[i] = {centre.x, centre.y, centre.z, float(microphone.first_bin)};
    }
    __syncthreads();
    u64* sums = job.sums + (u64(slot) * job.receivers * job.bands + band) * job.bins;
    for (u32 ray = blockIdx.x * blockDim.x + threadIdx.x; ray < box.rays; ray += gridDim.x * blockDim.x)
        trace_ray(job, box, group, sums, ray);
}

// Divides a channel's sums by the volume of the part of its sphere that is in the room, and clears them.
__device__ inline void weigh(const BoxJob& job, u32 channel, u32 slot) {
    __shared__ u64 filled;  // in fixed point, so that the order of the additions does not matter
    const Box& box = job.rooms[channel / job.receivers];
    float3 size = narrowed(box.size), centre = inside(job.microphones[channel].position, size);
    if (!threadIdx.x) filled = 0;
    __syncthreads();
    u64 own = 0;
    for (u32 i = threadIdx.x; i < job.directions; i += blockDim.x) {
        float3 way = xyz(job.quadrature + 3 * i);
        float clear = fminf(to_wall(centre.x, way.x, size.x), to_wall(centre.y, way.y, size.y));
        float share = fminf(fminf(clear, to_wall(centre.z, way.z, size.z)) / float(box.radius), 1);
        own += u64(share * share * share * 0x1p40f);
    }
    atomicAdd(&filled, own);
    __syncthreads();
    double cube = box.radius * box.radius * box.radius * double(filled) * 0x1p-40 / job.directions;
    double unit = 3 / (box.rays * box.scale * cube);
    u64 first = u64(slot) * job.bands * job.bins;
    for (u32 i = threadIdx.x; i < job.bands * job.bins; i += blockDim.x)
        job.energy[first + i] = job.sums[first + i] * unit, job.sums[first + i] = 0;
}
