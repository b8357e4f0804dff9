// Convolves by uniformly partitioned overlap-save, with real transforms of WINDOW samples that fit one block.
//
// The filter is cut into partitions, and the result into segments of `hop` samples. Window j of the signal ends where
// segment j does. That segment is the end of the inverse transform of Σ window[j − p]·partition[p].
// `analyse` makes those spectra, and `synthesise` multiplies and sums them as it loads its transform's points.
//
// A spectrum has LENGTH bins. The Nyquist bin is real, and takes the place of the imaginary part of bin 0.

#include "convolution.cuh"
#include "real_unpack.cuh"
#include "stockham.cuh"

using Line = Team<LENGTH>;
constexpr int STRIDE = Line::STRIDE, WINDOW = 2 * LENGTH;

// A range of segments of a range of pairs. For each pair, `spectra` holds its partitions and then its windows.
struct Chunk {
    Complex* spectra;
    Index first_pair, first_segment;
    int pairs, segments, partitions, hop;  // with several partitions, each is `hop` long

    __device__ int spectra_per_pair() const { return segments + 2 * partitions - 1; }
};

// Returns the number of this thread's transform in the grid. Short transforms share a block.
__device__ inline int transform_number() { return blockIdx.x * (THREADS / Line::SIZE) + Line::number(); }

// Applies `unpack_real` to every bin but bin 0. Each needs its mirror bin, which another thread passes through `tile`.
__device__ inline void unpack_bins(Points& v) {
    const unsigned first = Line::first();
    const Complex w = half_turns(Real(first) / LENGTH);
    Complex* bins = tile + Line::number() * LENGTH;
#pragma unroll
    for (int a = 0; a < POINTS; a++) bins[first + STRIDE * a] = v[a];
    Line::sync();
#pragma unroll
    for (int a = 0; a < POINTS; a++)
        if (a > 0 || first > 0) v[a] = unpack_real(v[a], bins[LENGTH - first - STRIDE * a], turned<POINTS>(w, a));
}

// Loads the window that starts at sample `begin` of a row. Samples before 0 and from `end` on are zero.
__device__ inline void load_window(Points& v, const Real* row, Index begin, Index end) {
    const int low = min(max(-begin, 0ll), Index(WINDOW)), high = min(max(end - begin, 0ll), Index(WINDOW));
    const Real* window = row + begin;
    const auto sample = [&](int i) { return low <= i && i < high ? window[i] : Real(0); };
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        const int i = 2 * (Line::first() + STRIDE * a);
        v[a] = {sample(i), sample(i + 1)};
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
analyse(const __grid_constant__ Convolution c, Chunk chunk) {
    const int number = transform_number(), per_pair = chunk.spectra_per_pair();
    const bool exists = number < chunk.pairs * per_pair;  // other threads only join the barriers
    const Index pair = chunk.first_pair + (exists ? number / per_pair : 0);
    const int slot = number % per_pair;
    const bool is_partition = slot < chunk.partitions;

    const Index segment = chunk.first_segment + slot - (2 * chunk.partitions - 1);
    const Index begin = is_partition ? Index(slot) * chunk.hop : c.start + (segment + 1) * chunk.hop - WINDOW;
    const Operand& operand = is_partition ? c.filter : c.signal;
    const Index end = slot < chunk.partitions - 1 ? begin + chunk.hop : operand.length;
    Points v = {};

    // A window outside the signal has a spectrum of zeros. A team that shares its block must still join the barriers.
    if (Line::SIZE < THREADS || (begin > -WINDOW && begin < end)) {
        load_window(v, c.row(operand, pair), begin, end);
        Line::transform(v);
        Line::sync();
        unpack_bins(v);
        if (Line::first() == 0) v[0] = Real(2) * Complex{v[0].re + v[0].im, v[0].re - v[0].im};
    }

    if (!exists) return;
    Complex* bins = chunk.spectra + Index(number) * LENGTH + Line::first();
#pragma unroll
    for (int a = 0; a < POINTS; a++) bins[STRIDE * a] = Real(0.5) * v[a];
}

// Sums the products of the partitions with the windows, which run backwards from `window`.
__device__ inline void load_products(Points& v, const Complex* partition, const Complex* window, int partitions) {
#pragma unroll
    for (int a = 0; a < POINTS; a++) v[a] = {};
#pragma unroll 1
    for (int p = 0; p < partitions; p++, partition += LENGTH, window -= LENGTH) {
#pragma unroll
        for (int a = 0; a < POINTS; a++) {
            const Complex h = partition[STRIDE * a], x = window[STRIDE * a];
            if (a == 0 && Line::first() == 0) v[0] = {fma(h.re, x.re, v[0].re), fma(h.im, x.im, v[0].im)};
            else v[a] = multiply_add(h, x, v[a]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
synthesise(const __grid_constant__ Convolution c, Chunk chunk) {
    const int number = transform_number();
    const bool exists = number < chunk.pairs * chunk.segments;
    const int pair = exists ? number / chunk.segments : 0, segment = number % chunk.segments;
    const Complex* spectra = chunk.spectra + Index(pair) * chunk.spectra_per_pair() * LENGTH + Line::first();
    Points v;
    load_products(v, spectra, spectra + Index(2 * chunk.partitions - 1 + segment) * LENGTH, chunk.partitions);

    // The inverse transform is the conjugate of the forward transform of the conjugates.
    if (Line::first() == 0) v[0] = {v[0].re + v[0].im, v[0].re - v[0].im};
#pragma unroll
    for (int a = 0; a < POINTS; a++) v[a] = conjugate(v[a]);
    unpack_bins(v);
    Line::sync();
    Line::transform(v);

    if (!exists) return;
    const Index begin = (chunk.first_segment + segment) * chunk.hop;
    const unsigned count = min(c.length - begin, Index(chunk.hop));
    Real* target = c.target + (chunk.first_pair + pair) * c.length + begin;
#pragma unroll
    for (int a = 0; a < POINTS; a++) {
        const int i = 2 * int(Line::first() + STRIDE * a) - (WINDOW - chunk.hop);
        if (unsigned(i) < count) target[i] = v[a].re * (Real(1) / WINDOW);
        if (unsigned(i + 1) < count) target[i + 1] = v[a].im * (Real(-1) / WINDOW);
    }
}
