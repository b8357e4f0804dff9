// Transforms rows that fit one block, in one pass over memory. Short rows share a block.
// LENGTH counts complex points, so a real row has twice as many; PLANAR describes its spectrum.

#include "rows.cuh"
#include "stockham.cuh"
#include "real_unpack.cuh"

using Line = Team<LENGTH>;
constexpr int STRIDE = Line::STRIDE;

// Loads the spectrum of a real row. Its first and last bins are real, so their imaginary parts are ignored.
__device__ inline void load_spectrum(Points& v, Row<PLANAR> row) {
    const Index first = Line::first();
    const Complex w = half_turns(Real(Line::first()) / LENGTH);
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        Complex bin = row.from(first).load(STRIDE * a), mirror = row.from(-first).load(LENGTH - STRIDE * a);
        if (a == 0 && first == 0) bin.im = mirror.im = 0;
        v[a] = unpack_real(bin, mirror, turned<POINTS>(w, a));
    }
}

// Stores the spectrum of a real row. Each bin needs its mirror bin, which another thread passes through `tile`.
__device__ inline void store_spectrum(const Points& v, Row<PLANAR> row, bool exists) {
    const unsigned first = Line::first();
    const Complex w = half_turns(Real(first) / LENGTH);
    Complex* bins = tile + Line::number() * LENGTH;
    Line::sync();
#pragma unroll
    for (int a = 0; a < POINTS; a++) bins[first + STRIDE * a] = v[a];
    Line::sync();
    if (!exists) return;
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        const Complex mirror = bins[a == 0 && first == 0 ? 0 : LENGTH - first - STRIDE * a];
        row.from(first).store(STRIDE * a, Real(0.5) * unpack_real(v[a], mirror, turned<POINTS>(w, a)));
    }
    if (first == 0) row.store(LENGTH, {v[0].re - v[0].im, 0});
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) run(Batch batch) {
    const Index row = Index(blockIdx.x) * (THREADS / Line::SIZE) + Line::number();
    const bool exists = THREADS == Line::SIZE || row < batch.rows;  // other threads only join the barriers
    const Index source = exists ? row : 0;
    Points v;

    if constexpr (TO_REAL) load_spectrum(v, Row<PLANAR>::source(batch, source, LENGTH + 1));
    else Row<PLANAR && !FROM_REAL>::source(batch, source, LENGTH).load(v, Line::first(), STRIDE);

    Line::transform(v);

    if constexpr (FROM_REAL) store_spectrum(v, Row<PLANAR>::target(batch, row, LENGTH + 1), exists);
    else if (exists) Row<PLANAR && !TO_REAL>::target(batch, row, LENGTH).store(v, Line::first(), STRIDE);
}
