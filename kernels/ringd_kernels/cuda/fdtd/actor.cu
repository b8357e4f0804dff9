// The resident FDTD kernel. Each multiprocessor runs one block. All are resident at once, and repeat this:
//
//   1. One thread, the coordinator, executes commands until there is work for the grid, and posts it as an order.
//   2. Every block does its share of the order: a burst of steps, a measurement, or both.
//
// Between orders the whole field is in device memory, in the same form under every variant. So commands, energy
// and parking are written once, and a variant supplies only `advance`.
//
// The host prepends the definitions of `structs.py`, and `program.py` sets the macros.
#include "coordinator.cuh"
#include "energy.cuh"
#include "sync.cuh"
#include "sources_receivers.cuh"
#include VARIANT

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    actor(const __grid_constant__ Setup setup, const __grid_constant__ Tiling tiling) {
    __shared__ Coordinator coordinator;
    __shared__ Order order;
    const bool leading = blockIdx.x == 0;
    Workspace& common = workspace(setup);

    load_rules(setup);
    if (leading) {
        mark_io_quads(setup);
        coordinator.unpark(setup);
    }
    for (;;) {
        if (leading && threadIdx.x == 0) common.order = coordinator.next_order(setup);
        sync_grid(setup);
        if (threadIdx.x == 0) order = common.order;
        __syncthreads();
        if (order.exit) break;

        if (order.load_sources && leading) load_sources(setup, order.started, order.step);
        u32 now = order.now;
        if (order.steps) {
            if (setup.source_table->emitter_count) {
                compute_levels(setup, order.step, order.steps);
                sync_grid(setup);
            }
            now = advance(setup, tiling, now, order.step, order.steps);
            if (setup.receivers || order.measure) sync_grid(setup);
            deliver_samples(setup, order.step, order.steps);
        }
        if (order.measure) measure_partials(setup, now);
        sync_grid(setup);

        if (leading && threadIdx.x < WARP) {
            const Measurement measurement = order.measure ? sum_partials(setup) : UNMEASURED;
            if (threadIdx.x == 0) {
                coordinator.count_halo_messages(setup, tiling, order);
                coordinator.finish_order(setup, order, now, measurement);
            }
        }
    }
    if (leading) {
        unmark_recorded(setup);
        coordinator.park(setup);
    }
}
