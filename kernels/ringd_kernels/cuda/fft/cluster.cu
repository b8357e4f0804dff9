// Transforms rows that fit the combined shared memory of CLUSTER blocks, in one pass over memory.
//
// Read a row as a matrix of HEIGHT by BREADTH. Each block transforms its share of the columns and sends every bin to
// the block that owns that line of the matrix; then each transforms its lines, whose bins interleave in the result.

#include "../cluster.cuh"
#include "rows.cuh"
#include "stockham.cuh"

constexpr int BREADTH = LENGTH / HEIGHT, OWN_COLUMNS = BREADTH / CLUSTER, OWN_LINES = HEIGHT / CLUSTER;
using Columns = Team<HEIGHT, OWN_COLUMNS>;
using Lines = Team<BREADTH, OWN_LINES>;
static_assert(Columns::SIZE == THREADS && Lines::SIZE == THREADS);

// Sends the columns' bins to the blocks that own their lines, and loads the lines that this block owns.
__device__ inline void exchange_bins(Points& v, unsigned column, cluster::Inbox& inbox) {
    constexpr auto place = place_in_lines<BREADTH, OWN_LINES>;
    const unsigned first = Columns::first(), write = place(first % OWN_LINES * BREADTH + column);
    cluster::wait();  // until every block has finished reading its tile
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        const unsigned step = Columns::STRIDE * a, owner = first / OWN_LINES + step / OWN_LINES;
        inbox.send(owner, &tile_at(write, place(step % OWN_LINES * BREADTH)), v[a].re, v[a].im);
    }
    inbox.wait_for(THREADS * sizeof(Points));
    const unsigned read = place(Lines::line() * BREADTH + Lines::first());
#pragma unroll
    for (int a = 0; a < POINTS; a++) v[a] = tile_at(read, Lines::STRIDE * a);
    __syncthreads();
}

extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS, BLOCKS_PER_SM) run(Batch batch) {
    __shared__ cluster::Inbox inbox;
    const unsigned row = blockIdx.x / CLUSTER, rank = blockIdx.x % CLUSTER;
    const unsigned column = rank * OWN_COLUMNS + Columns::line();
    Points v;

    Row<PLANAR>::source(batch, row, LENGTH).load(v, Columns::first() * BREADTH + column, LENGTH / POINTS);
    inbox.open();
    Columns::transform(v, Unshifted{}, [] {
        __syncthreads();
        cluster::arrive();
    });

    exchange_bins(v, column, inbox);

    const unsigned line = rank * OWN_LINES + Lines::line();
    Lines::transform(v, Real(line) / HEIGHT);
    Row<PLANAR>::target(batch, row, LENGTH).store(v, Lines::first() * HEIGHT + line, LENGTH / POINTS);
}
