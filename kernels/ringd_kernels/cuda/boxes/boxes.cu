// Many empty boxes in one launch. `trace_boxes` sums their rays, `weigh_boxes` turns the sums into energy, and
// `synthesise_boxes` makes samples of that and of the image sources. Each does for all rooms at once what a single
// response does for one, with the same random numbers, and no room's result depends on the others.
#include "rays.cuh"
#include "synthesis.cuh"

// The grid is (blocks of rays, bands, rooms).
extern "C" __global__ void __launch_bounds__(RAY_THREADS) trace_boxes(const __grid_constant__ BoxJob job, u32 first) {
    trace_group(job, first + blockIdx.z, blockIdx.z, blockIdx.y);
}

// The grid has a block for each channel.
extern "C" __global__ void __launch_bounds__(RAY_THREADS) weigh_boxes(const __grid_constant__ BoxJob job, u32 first) {
    weigh(job, first * job.receivers + blockIdx.x, blockIdx.x);
}

// Each block has its own scratch memory, and takes channels in turn.
extern "C" __global__ void __launch_bounds__(SYNTHESIS_THREADS, SYNTHESIS_BLOCKS_PER_SM)
    synthesise_boxes(const __grid_constant__ BoxJob job, const __grid_constant__ Plan plan, u32 first, u32 channels) {
    for (u32 slot = blockIdx.x; slot < channels; slot += gridDim.x) {
        Channel channel(job, plan, first * job.receivers + slot, slot);
        synthesise(channel, plan.output + u64(slot) * plan.samples);
        __syncthreads();
    }
}
