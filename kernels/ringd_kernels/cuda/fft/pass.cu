// One of several passes over rows of LENGTH points: it combines transforms of DONE points into ones of DONE·RADIX.
// A block takes WIDTH neighbouring lines, so that it reads and writes runs of that many points.

#include "rows.cuh"
#include "stockham.cuh"

constexpr int WIDTH = THREADS * POINTS / RADIX, LINES = LENGTH / RADIX;
using Lines = Team<RADIX, WIDTH>;
static_assert(LINES % WIDTH == 0 && (DONE == 1 || DONE % WIDTH == 0));

// Rearranges the points so that neighbouring threads hold neighbours along a line. The first pass writes whole lines.
__device__ inline void transpose(Points& v) {
    constexpr auto place = place_in_lines<RADIX, WIDTH>;
    const unsigned write = place(Lines::line() * RADIX + Lines::first()), read = place(threadIdx.x);
    __syncthreads();
#pragma unroll
    for (int a = 0; a < POINTS; a++) tile_at(write, place(Lines::STRIDE * a)) = v[a];
    __syncthreads();
#pragma unroll
    for (int a = 0; a < POINTS; a++) v[a] = tile_at(read, place(THREADS * a));
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) run(Batch batch) {
    const unsigned row = blockIdx.x / (LINES / WIDTH), first_line = blockIdx.x % (LINES / WIDTH) * WIDTH;
    const unsigned line = first_line + Lines::line(), bin = line % DONE;
    const auto target = Row<PLANAR>::target(batch, row, LENGTH);
    Points v;

    Row<PLANAR>::source(batch, row, LENGTH).load(v, line + Lines::first() * LINES, LENGTH / POINTS);
    if constexpr (DONE == 1) {
        Lines::transform(v);
        transpose(v);
        target.store(v, first_line * RADIX + threadIdx.x, THREADS);
    } else {
        Lines::transform(v, Real(bin) / DONE);
        target.store(v, (line - bin) * RADIX + bin + Lines::first() * DONE, Lines::STRIDE * DONE);
    }
}
