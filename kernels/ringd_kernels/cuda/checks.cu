// The smallest kernel that needs what the real ones do: the toolkit's headers, libcu++ and mapped host memory.

#include <cooperative_groups.h>
#include <cuda/atomic>

extern "C" __global__ void answer(unsigned* mapped) {
    if (cooperative_groups::this_thread_block().thread_rank() == 0) {
        cuda::atomic_ref<unsigned, cuda::thread_scope_system>(*mapped).store(ANSWER, cuda::memory_order_release);
    }
}
