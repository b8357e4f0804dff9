// Copies and scales rows from the form SOURCE to the form TARGET, for transforms that take only interleaved pairs.
//
// A source that is narrower than its target is the half spectrum of a real row. It is padded with zeros, and each bin
// whose mirror bin is left out is doubled. The real part of the inverse transform is then the row.

#include "rows.cuh"

enum Form { REALS, PAIRS, PLANES };

extern "C" __global__ void __launch_bounds__(THREADS)
run(Batch batch, Index source_width, Index target_width, Index rows_per_item) {
    const Index item = Index(blockIdx.x) * THREADS + threadIdx.x;
    const Index row = item / target_width, k = item % target_width;
    if (row >= batch.rows) return;

    Complex z = {};
    if constexpr (SOURCE == REALS) z.re = batch.source[item];
    else if (k < source_width) z = Row<SOURCE == PLANES>::source(batch, row, source_width).load(k);

    if (source_width < target_width) {
        if (2 * k % target_width) z = z + z;
        else if (rows_per_item == 1) z.im = 0;  // it has no effect, unless it is infinite or NaN
    }

    if constexpr (TARGET == REALS) batch.target[item] = z.re * Real(batch.scale);
    else Row<TARGET == PLANES>::target(batch, row, target_width).store(k, z);
}
