// A pass like pass.cu, whose tile is the combined shared memory of CLUSTER blocks along x: WIDTH neighbouring lines
// of RADIX points. If RADIX is LENGTH, the one line is a whole row, and the transform takes one pass over memory.
//
// Read a line as a matrix of HEIGHT by BREADTH. Each block transforms its share of the columns and sends every bin to
// the block that owns that strip of the matrix; then each transforms its strips, whose bins interleave in the result.

#include "../cluster.cuh"
#include "rows.cuh"
#include "stockham.cuh"

constexpr int WIDTH = CLUSTER * THREADS * POINTS / RADIX, LINES = LENGTH / RADIX;
constexpr int BREADTH = RADIX / HEIGHT, OWN_COLUMNS = BREADTH / CLUSTER, OWN_STRIPS = HEIGHT / CLUSTER;
using Columns = Team<HEIGHT, OWN_COLUMNS * WIDTH>;
using Strips = Team<BREADTH, OWN_STRIPS * WIDTH>;
static_assert(Columns::SIZE == THREADS && Strips::SIZE == THREADS);
static_assert(LINES % WIDTH == 0 && (DONE == 1 || DONE % WIDTH == 0));

// The line and the strip that a thread finishes. Neighbouring threads must write neighbouring points, which in the
// first pass lie along a line, and in a later one across the lines.
__device__ inline unsigned own_line() { return DONE == 1 ? Strips::line() / OWN_STRIPS : Strips::line() % WIDTH; }
__device__ inline unsigned own_strip() { return DONE == 1 ? Strips::line() % OWN_STRIPS : Strips::line() / WIDTH; }

// Sends the columns' bins to the blocks that own their strips, and loads the strips that this block owns.
// In `tile` the lines' strips are interleaved, and `across` is this thread's place in them.
__device__ inline void exchange_bins(Points& v, unsigned across, cluster::Inbox& inbox) {
    constexpr int STRIP = BREADTH * WIDTH, READ_TOGETHER = DONE == 1 ? OWN_STRIPS : (BANKS + WIDTH - 1) / WIDTH;
    constexpr auto place = place_in_lines<STRIP, READ_TOGETHER>;
    const unsigned first = Columns::first(), write = place(first % OWN_STRIPS * STRIP + across);
    cluster::wait();  // until every block has finished reading its tile
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        const unsigned step = Columns::STRIDE * a, owner = first / OWN_STRIPS + step / OWN_STRIPS;
        inbox.send(owner, &tile_at(write, place(step % OWN_STRIPS * STRIP)), v[a].re, v[a].im);
    }
    inbox.wait_for(THREADS * sizeof(Points));
    const unsigned read = place(own_strip() * STRIP + Strips::first() * WIDTH + own_line());
#pragma unroll
    for (int a = 0; a < POINTS; a++) v[a] = tile_at(read, Strips::STRIDE * WIDTH * a);
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) run(Batch batch) {
    __shared__ cluster::Inbox inbox;
    const unsigned number = blockIdx.x / CLUSTER, rank = blockIdx.x % CLUSTER;
    const unsigned row = number / (LINES / WIDTH), first_line = number % (LINES / WIDTH) * WIDTH;
    const unsigned across = rank * OWN_COLUMNS * WIDTH + Columns::line();
    const unsigned read_line = first_line + across % WIDTH, read_point = Columns::first() * BREADTH + across / WIDTH;
    const auto release_tile = [] {
        __syncthreads();
        cluster::arrive();
    };
    Points v;

    Row<PLANAR>::source(batch, row, LENGTH).load(v, read_line + read_point * LINES, LENGTH / POINTS);
    inbox.open();
    if constexpr (DONE == 1) Columns::transform(v, Unshifted{}, release_tile);
    else Columns::transform(v, Real(read_line % DONE) / DONE, release_tile);

    exchange_bins(v, across, inbox);

    const unsigned line = first_line + own_line(), bin = line % DONE;
    const unsigned strip = rank * OWN_STRIPS + own_strip(), point = Strips::first() * HEIGHT + strip;
    Strips::transform(v, Real(strip * DONE + bin) / (HEIGHT * DONE));
    Row<PLANAR>::target(batch, row, LENGTH).store(v, (line - bin) * RADIX + bin + point * DONE, RADIX / POINTS * DONE);
}
