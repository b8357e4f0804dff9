// Thread-block clusters, from sm_90 on: their barrier, and access to another block's shared memory.
#pragma once

namespace cluster {

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Maps a pointer into this block's shared memory to the same location in block `rank` of the cluster.
__device__ inline unsigned address_in(unsigned rank, const void* pointer) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(rank));
    return address;
}

// The same, as a pointer that can be read like any other.
__device__ inline const float* pointer_in(unsigned rank, const float* pointer) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(pointer) : "r"(rank));
    return pointer;
}

// The two halves of the cluster barrier. Arriving orders only the accesses to this block's shared memory, which avoids
// a GPU-wide fence. Without that much, another block's write could overtake a load that is still queued here.
__device__ inline void arrive() {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}
__device__ inline void arrive_with_global_writes() { asm volatile("barrier.cluster.arrive.aligned;" ::: "memory"); }
__device__ inline void wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// An mbarrier that counts the bytes sent to a block, so that the block waits only for its own data.
// It must be at the same shared-memory address in each block, and is used once. All threads call each method.
class Inbox {
    unsigned long long barrier;

public:
    // Initialises the barrier. Call it before a cluster barrier at which the senders wait.
    __device__ void open() {
        if (threadIdx.x > 0) return;
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    // Writes a pair to `place` in block `rank`, and counts it in that block's inbox.
    __device__ void send(unsigned rank, void* place, float x, float y) {
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];"
                     ::"r"(address_in(rank, place)), "f"(x), "f"(y), "r"(address_in(rank, this)) : "memory");
    }

    __device__ void send(unsigned rank, void* place, double x, double y) {
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f64 [%0], {%1, %2}, [%3];"
                     ::"r"(address_in(rank, place)), "d"(x), "d"(y), "r"(address_in(rank, this)) : "memory");
    }

    __device__ void wait_for(unsigned bytes) {
        if (threadIdx.x == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                         ::"r"(shared_address(this)), "r"(bytes) : "memory");
        for (unsigned full = 0; !full;)
            asm volatile(
                "{ .reg .pred p;"
                "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], 0;"
                "selp.u32 %0, 1, 0, p; }" : "=r"(full) : "r"(shared_address(this)) : "memory");
    }
};

}  // namespace cluster
