// Converts between the spectrum of a real row of 2·half points and a complex transform of `half` points, for rows
// that do not fit a block. It runs after that transform if FROM_REAL, and otherwise before it.
// Each thread handles one bin and its mirror bin.

#include "rows.cuh"
#include "real_unpack.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) run(Batch batch, Index half) {
    const Index pairs = half / 2 + 1, item = Index(blockIdx.x) * THREADS + threadIdx.x;
    const Index row = item / pairs, k = item % pairs;
    if (row >= batch.rows) return;

    const auto source = Row<PLANAR && !FROM_REAL>::source(batch, row, half + !FROM_REAL);
    const auto target = Row<PLANAR && FROM_REAL>::target(batch, row, half + FROM_REAL);
    Complex bin = source.load(k), mirror = source.load(FROM_REAL && k == 0 ? 0 : half - k);
    if (!FROM_REAL && k == 0) bin.im = mirror.im = 0;

    const Complex w = half_turns(Real(k) / Real(half));
    const Real weight = FROM_REAL ? 0.5 : 1;
    target.store(k, weight * unpack_real(bin, mirror, w));
    if (FROM_REAL || k > 0) target.store(half - k, weight * unpack_real(mirror, bin, {-w.re, w.im}));
}
