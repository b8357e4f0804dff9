// The wave band of many empty boxes. `step_boxes` records each room's pulse, and `decode_boxes` turns the recordings
// into transfer functions. No room's result depends on the others, or on how many blocks share it.
#include "decoding.cuh"
#include "stepping.cuh"

// Each team of blocks takes one room of `job.order`. Its share lies in shared memory, unless there is `scratch`.
extern "C" __global__ void __launch_bounds__(STEP_THREADS, 1)
    step_boxes(const __grid_constant__ WaveJob job, const __grid_constant__ Launch launch) {
    extern __shared__ __align__(16) float on_chip[];
    __shared__ Tables tables;
    const u32 room = job.order[launch.first + blockIdx.x / launch.team], rank = blockIdx.x % launch.team;
    if (launch.scratch)
        step_room(job, launch, room, tables, Team<false>{launch.scratch + u64(blockIdx.x) * launch.words, rank, launch});
    else
        step_room(job, launch, room, tables, Team<true>{on_chip, rank, launch});
}

// The grid has a block for each receiver of each room.
extern "C" __global__ void __launch_bounds__(DECODE_THREADS)
    decode_boxes(const __grid_constant__ WaveJob job, const __grid_constant__ Launch launch) {
    decode(job, job.order[launch.first + blockIdx.x / job.receiver_count], blockIdx.x % job.receiver_count);
}
