// Traverses the four-wide BVH that `tables.py` packs, one node or one leaf at a time.
//
// Distances to boxes are scaled to [1, 2), where a float's mantissa is a fixed-point number. Its top bits and a child's
// reference then share one word, called a key. Sorting keys sorts the children, and the stack needs nothing else.
#pragma once

#include "vectors.cuh"

constexpr u32 NO_KEY = ~0u, NO_TRIANGLE = ~0u;
constexpr u32 FINISHED = 0;  // the reference at the bottom of the stack

// A ray's crossings of the planes at right angles to one axis.
struct Slab {
    float slope, offset;
    u32 near, far;  // selectors for `__byte_perm`, which make a float in [1, 2) from either half of a word

    __device__ void aim(const Job& job, float origin, float direction) {
        float inverse = job.distance_scale / copysignf(fmaxf(fabsf(direction), 1e-12f), direction);
        slope = job.grid_size * inverse;
        offset = 1 - (origin + 1.5f * job.grid_size) * inverse;
        near = inverse > 0 ? 0x7104 : 0x7324;
        far = near ^ 0x0220;
    }

    // The result is a float's bits. Those that matter are positive, so they compare correctly as integers.
    __device__ int crossing(u32 bounds, u32 selector) const {
        u32 plane;
        asm("prmt.b32 %0, %1, 0x3F000000, %2;" : "=r"(plane) : "r"(bounds), "r"(selector));
        return __float_as_int(fmaf(__uint_as_float(plane), slope, offset));
    }
};

struct Traversal {
    u32* const stack;  // `STACK_SIZE` keys
    u32* top;          // past the last of them
    Slab x, y, z;
    float distance;       // to the nearest hit so far
    u32 triangle;         // of that hit
    u32 next = FINISHED;  // a reference: index << 2 for a node, and first << 2 | count for a leaf's triangles

    __device__ bool at_leaf() const { return next & 3; }
    __device__ bool at_node() const { return next != FINISHED && !at_leaf(); }

    __device__ void begin(const Job& job, float3 origin, float3 direction, float limit) {
        x.aim(job, origin.x, direction.x), y.aim(job, origin.y, direction.y), z.aim(job, origin.z, direction.z);
        distance = limit, triangle = NO_TRIANGLE, next = ROOT << 2, top = stack;
        *top++ = FINISHED;
    }

    // Goes on to the nearest child that the ray enters, and stacks the others. The child `skipped` is never entered.
    __device__ void visit_node(const Job& job, u32 skipped) {
        const uint4* node = job.nodes + next;
        uint4 xs = __ldg(node), ys = __ldg(node + 1), zs = __ldg(node + 2), children = __ldg(node + 3);
        u32 a = key(job, xs.x, ys.x, zs.x, children.x, skipped), b = key(job, xs.y, ys.y, zs.y, children.y, skipped);
        u32 c = key(job, xs.z, ys.z, zs.z, children.z, skipped), d = key(job, xs.w, ys.w, zs.w, children.w, skipped);
        order(a, b), order(c, d), order(a, c), order(b, d), order(b, c);
        if (d != NO_KEY) *top++ = d;
        if (c != NO_KEY) *top++ = c;
        if (b != NO_KEY) *top++ = b;
        next = (a != NO_KEY ? a : pop(job)) & job.reference_mask;
    }

    __device__ void visit_leaf(const Job& job, float3 origin, float3 direction) {
#pragma unroll 1
        for (u32 index = next >> 2, stop = index + (next & 3); index < stop; index++) {
            const float4* rows = job.triangles + 3 * index;
            float4 plane = __ldg(rows), along_u = __ldg(rows + 1), along_v = __ldg(rows + 2);
            float ahead = (plane.w - dot(xyz(plane), origin)) / dot(xyz(plane), direction);
            float3 point = origin + direction * ahead;
            float u = dot(xyz(along_u), point) + along_u.w, v = dot(xyz(along_v), point) + along_v.w;
            if (ahead > 0 & ahead < distance & u >= 0 & v >= 0 & u + v <= 1) distance = ahead, triangle = index;
        }
        next = pop(job) & job.reference_mask;
    }

   private:
    __device__ int scaled_limit(const Job& job) const { return __float_as_int(fmaf(distance, job.distance_scale, 1)); }

    __device__ u32 key(const Job& job, u32 xs, u32 ys, u32 zs, u32 child, u32 skipped) const {
        int enters = max(max(x.crossing(xs, x.near), y.crossing(ys, y.near)), z.crossing(zs, z.near));
        int leaves = min(min(x.crossing(xs, x.far), y.crossing(ys, y.far)), z.crossing(zs, z.far));
        enters = max(enters, __float_as_int(1)), leaves = min(leaves, scaled_limit(job));
        return enters <= leaves & child != skipped ? u32(enters) << 9 & ~job.reference_mask | child : NO_KEY;
    }

    // Takes the next key that does not lie beyond the nearest hit.
    __device__ u32 pop(const Job& job) {
        u32 limit = u32(scaled_limit(job)) << 9 | job.reference_mask;
        while (*--top > limit) {}
        return *top;
    }

    __device__ static void order(u32& a, u32& b) {
        u32 least = min(a, b);
        b = max(a, b), a = least;
    }
};

// Returns whether no triangle lies between two points.
__device__ inline bool sees(const Job& job, float3 eye, float3 target, u32* stack) {
    float3 offset = target - eye, direction = unit(offset);
    Traversal search = {stack};
    search.begin(job, eye, direction, dot(offset, direction));
    while (search.next != FINISHED && search.triangle == NO_TRIANGLE) {
        if (search.at_node()) search.visit_node(job, FINISHED);
        if (search.at_leaf()) search.visit_leaf(job, eye, direction);
    }
    return search.triangle == NO_TRIANGLE;
}
