// The Stockham FFT from which every kernel is built, with POINTS points in each thread's registers.
//
// It computes X[k] = Σ x[n]·exp(−2πi·n·(k + shift)/N). A shift of zero gives the DFT. A shift of j/M makes it
// the next step of a longer transform, for bin j of the M that earlier steps left, with the twiddle factors between
// the steps included. So stages within a block, across a cluster and across passes all use the same code.
//
// Twiddle factors are computed, not read: a stage needs one sine and cosine for each doubling, of an exact argument.
#pragma once

#include "complex.cuh"

using Points = Complex[POINTS];

extern __shared__ __align__(128) Complex tile[];  // POINTS for each thread of the block

constexpr int BANKS = 128 / sizeof(Complex);  // consecutive elements of `tile` that have no bank conflict

// A type that says at compile time that the shift is zero, which makes the first stage's factors constants.
struct Unshifted {
    __device__ operator Real() const { return 0; }
};
template <class Shift>
constexpr bool SHIFTED = true;
template <>
constexpr bool SHIFTED<Unshifted> = false;

// a ± w·b in six fused operations.
__device__ inline void butterfly(Complex a, Complex b, Complex w, Complex& sum, Complex& difference) {
    sum = multiply_add(w, b, a);
    difference = {fma(Real(2), a.re, -sum.re), fma(Real(2), a.im, -sum.im)};
}

// Transforms each of the POINTS/R interleaved sequences in `v`, and leaves them one after the other.
// Each level joins transforms of M points in pairs.
template <int R, int M = 1, class Shift>
__device__ inline void butterflies(Points& v, Shift shift) {
    if constexpr (M < R) {
        const Real angle = Real(shift) * (Real(1) / M);
        const Complex base = M >= 4 ? small_half_turns(angle) : half_turns(angle);  // a shift is below 1
        Points next;
#pragma unroll
        for (int j = 0; j < POINTS / 2; j++) {
            const int k = j % M;
            const Complex a = v[j], b = v[j + POINTS / 2];
            Complex &sum = next[2 * j - k], &difference = next[2 * j - k + M];
            if (SHIFTED<Shift>) butterfly(a, b, turned<M>(base, k), sum, difference);
            else if (2 * k % M) butterfly(a, b, half_turns<M>(k), sum, difference);
            else sum = a + turned<M>(b, k), difference = a - turned<M>(b, k);
        }
#pragma unroll
        for (int j = 0; j < POINTS; j++) v[j] = next[j];
        butterflies<R, 2 * M>(v, shift);
    }
}

// Returns the element of `tile` at an index given as two swizzled parts that share no bits. In this form, the high
// bits of the constant part compile to an instruction's immediate offset.
__device__ inline Complex& tile_at(unsigned variable, unsigned constant) {
    return tile[(variable ^ (constant % BANKS)) + constant / BANKS * BANKS];
}

// Returns the swizzled index in `tile` of element i of WIDTH consecutive lines of N points. Neighbours along a line
// fall in different banks, and so do neighbours across the lines.
template <int N, int WIDTH>
__device__ inline unsigned place_in_lines(unsigned i) {
    return i ^ (i / N * (WIDTH < BANKS ? BANKS / WIDTH : 1) % BANKS);
}

// A team of threads that transforms WIDTH interleaved lines of N points. A block holds one team or several.
// Before and after `transform`, a thread's v[a] is element `first() + STRIDE·a` of line `line()`.
template <int N, int WIDTH = 1>
struct Team {
    static constexpr int STRIDE = N / POINTS, SIZE = STRIDE * WIDTH;

    __device__ static unsigned number() { return SIZE == THREADS ? 0 : threadIdx.x / SIZE; }
    __device__ static unsigned member() { return SIZE == THREADS ? threadIdx.x : threadIdx.x % SIZE; }
    __device__ static unsigned line() { return member() % WIDTH; }
    __device__ static unsigned first() { return member() / WIDTH; }

    __device__ static void sync() {
        if constexpr (SIZE <= 32) __syncwarp();
        else __syncthreads();
    }

    // Runs the stage that starts from transforms of M points, and then all later stages. `tile` must be free on entry.
    // `after_reads` is called once this thread has read `tile` for the last time.
    template <int M = 1, class Shift, class Hook>
    __device__ static void transform(Points& v, Shift shift, Hook after_reads) {
        constexpr int R = radix(N / M);
        if constexpr (M * R == N) after_reads();
        if constexpr (M == 1) butterflies<R>(v, shift);
        else butterflies<R>(v, (first() % M + Real(shift)) * (Real(1) / M));
        if constexpr (M * R < N) {
            if constexpr (M > 1) sync();
            exchange<M * WIDTH, R>(v);
            transform<M * R>(v, shift, after_reads);
        }
    }

    template <class Shift = Unshifted>
    __device__ static void transform(Points& v, Shift shift = {}) {
        transform(v, shift, [] {});
    }

private:
    // Returns the next stage's radix. A smaller radix goes first, where a thread's sequences share their factors.
    __device__ static constexpr int radix(int left) { return left > POINTS ? radix(left / POINTS) : left; }

    // Swizzles an index to avoid bank conflicts. Threads write runs of RUN neighbours that lie RUN·R apart, and read
    // neighbours. This spreads those runs over all banks, and also teams that are too small to fill the banks.
    template <int RUN, int R>
    __device__ static unsigned swizzle(unsigned i) {
        constexpr int PERIOD = RUN * R > BANKS ? RUN * R : BANKS;
        return i ^ (i / PERIOD * RUN % BANKS) ^ (i / (SIZE * POINTS) * SIZE % BANKS);
    }

    template <int RUN, int R>
    __device__ static void exchange(Points& v) {
        constexpr auto place = swizzle<RUN, R>;
        const unsigned ours = number() * SIZE * POINTS;
        const unsigned write = place(ours + member() / RUN * RUN * R + member() % RUN);
        const unsigned read = place(ours + member());
#pragma unroll
        for (int a = 0; a < POINTS; a++) tile_at(write, place(a / R * SIZE * R + a % R * RUN)) = v[a];
        sync();
#pragma unroll
        for (int a = 0; a < POINTS; a++) v[a] = tile_at(read, place(a * SIZE));
    }
};
