// Traces rays for a slice of time. Each thread carries one ray, and takes the next work item when that ray ends.
//
// When the time is up, threads store their rays for the next launch, so a slice is short however long a ray lives.
// A ray's path depends only on its item, and all sums are integers. Neither the slices nor the order of the threads
// can therefore change the result.

struct Ray {
    float3 origin, direction;
    float travelled;  // metres
    u32 index, group, bounce;
    u32 flat;  // the part of the BVH that it has just left, and so cannot hit
    u64 sequence;  // the key of the planes that it was mirrored in, or `SCATTERED`
};

struct Slot {
    Ray ray;
    bool alive;
};
static_assert(sizeof(Slot) == SLOT_BYTES);

#include "physics.cuh"

constexpr u32 WARP = ~0u;
constexpr int NODE_STEPS = 2;   // for each step at a leaf
constexpr int STRAGGLERS = 12;  // threads that may still be searching when the rest of their warp goes on

// What a thread has: no ray, a ray at the start or in the middle of a segment, or nothing more to do in this launch.
enum State { EMPTY, READY, SEARCHING, PAUSED, RETIRED };

__device__ inline Hit hit_in_box(const Job& job, const Ray& ray) {
    auto ahead = [](float size, float origin, float direction) {
        return direction ? ((direction > 0 ? size : 0) - origin) / direction : FAR;
    };
    float3 from = ray.origin, way = ray.direction;
    float x = ahead(job.box[0], from.x, way.x), y = ahead(job.box[1], from.y, way.y);
    float z = ahead(job.box[2], from.z, way.z), distance = fminf(x, fminf(y, z));
    u32 axis = distance == x ? 0 : distance == y ? 1 : 2;
    bool upper = (axis == 0 ? way.x : axis == 1 ? way.y : way.z) > 0;
    float inward = upper ? -1 : 1;
    float3 normal = {axis == 0 ? inward : 0, axis == 1 ? inward : 0, axis == 2 ? inward : 0};
    return {fmaxf(distance, 0), normal, 2 * axis + upper, 2 * axis + upper};
}

__device__ inline Hit hit_in_mesh(const Job& job, const Ray& ray, const Traversal& search) {
    if (search.triangle == NO_TRIANGLE) return {FAR, {}, NO_MATERIAL, 0};
    float3 normal = xyz(__ldg(job.triangles + 3 * search.triangle));
    uint4 surface = __ldg(job.surfaces + search.triangle);  // the front's material, the back's, the plane and `flat`
    bool back = dot(normal, ray.direction) > 0;
    return {search.distance, normal * (back ? -1 : 1), back ? surface.y : surface.x, surface.z, surface.w};
}

// Advances a warp's traversals until enough of them have finished.
//
// Rays need very different numbers of steps, so the warp does not wait for its slowest ones. They go on afterwards.
__device__ inline void traverse(const Job& job, const Ray& ray, bool working, Traversal& search) {
    int stragglers = __popc(__ballot_sync(WARP, working)) * STRAGGLERS / 32;
    do {
#pragma unroll
        for (int step = 0; step < NODE_STEPS; step++)
            if (search.at_node()) search.visit_node(job, ray.flat);
        if (search.at_leaf()) search.visit_leaf(job, ray.origin, ray.direction);
    } while (__popc(__ballot_sync(WARP, search.next != FINISHED)) > stragglers);
}

// Starts the items from `first` up to `stop`, as far as `cycles` of the SM's clock allow.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) trace(Job job, u64 first, u64 stop, u32 cycles) {
    extern __shared__ float4 energies[];
    Energy energy = {energies + threadIdx.x};
    u32 stack[STACK_SIZE];
    Traversal search = {stack};

    u32 thread = blockIdx.x * THREADS + threadIdx.x, deadline = u32(clock()) + cycles, segments = 0;
    Slot& slot = static_cast<Slot*>(job.slots)[thread];
    Ray ray = slot.ray;
    for (u32 quad = 0; quad < job.quads; quad++) energy.quad(quad) = job.slot_energies[thread * job.quads + quad];

    // The calls of `__syncwarp` matter only for speed. Without them, a warp stays split after a loop of atomics.
    State state = slot.alive ? READY : EMPTY;
    while (true) {
        if (state == EMPTY) {
            u64 item = first + atomicAdd(&job.progress->taken, 1);
            if (item < stop) emit(job, item, ray, energy);
            state = item < stop ? READY : RETIRED;
        }
        __syncwarp();
        if (state == READY) {
            if (!BOX) search.begin(job, ray.origin, ray.direction, job.diameter);
            state = SEARCHING;
        }
        if (!__any_sync(WARP, state == SEARCHING)) break;
        if (!BOX) traverse(job, ray, state == SEARCHING, search);

        bool arrived = state == SEARCHING && search.next == FINISHED;
        segments += __popc(__ballot_sync(WARP, arrived));
        Hit hit = BOX ? hit_in_box(job, ray) : Hit{search.triangle == NO_TRIANGLE ? FAR : search.distance};
        if (arrived) listen(job, ray, hit.distance, energy, stack);
        __syncwarp();
        if (arrived) {
            if (!BOX) hit = hit_in_mesh(job, ray, search);
            if (hit.material == NO_MATERIAL) lose(job, ray, energy);
            bool alive = hit.material != NO_MATERIAL && reflect(job, ray, hit, energy);
            bool late = int(u32(clock()) - deadline) > 0;
            state = late ? (alive ? PAUSED : RETIRED) : (alive ? READY : EMPTY);
        }
    }

    slot = {ray, state == PAUSED};
    for (u32 quad = 0; quad < job.quads; quad++) job.slot_energies[thread * job.quads + quad] = energy.quad(quad);
    if (threadIdx.x % 32 == 0) atomicAdd(job.counts, segments);
    if (state == PAUSED) job.progress->unfinished = 1;
}
