// A test kernel for `ringd doctor`. Like the real ones, it needs the toolkit's headers, libcu++ and mapped host memory.

#include <cooperative_groups.h>
#include <cuda/atomic>

extern "C" __global__ void write_marker(unsigned* mapped) {
    if (cooperative_groups::this_thread_block().thread_rank() == 0) {
        cuda::atomic_ref<unsigned, cuda::thread_scope_system>(*mapped).store(MARKER, cuda::memory_order_release);
    }
}
