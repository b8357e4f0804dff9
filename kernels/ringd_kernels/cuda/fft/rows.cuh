// Loads and stores rows in device memory. Every kernel computes only the forward transform. For the inverse, the
// loads and stores conjugate the values. The stores also apply the norm.
#pragma once

#include "complex.cuh"

// The first argument of every kernel. `target` may be `source` if the rows keep their size.
struct Batch {
    Real* source;
    Real* target;
    Index rows;
    double scale;
    bool inverse;
};

// A row of complex numbers: pairs, or if planar all the real parts and then all the imaginary ones.
template <bool IS_PLANAR>
struct Row {
    Real* start;
    Index length;
    Real re_factor, im_factor;

    __device__ static Row source(const Batch& batch, Index row, Index length) {
        return {batch.source + 2 * row * length, length, 1, Real(batch.inverse ? -1 : 1)};
    }

    __device__ static Row target(const Batch& batch, Index row, Index length) {
        const Real scale = batch.scale;
        return {batch.target + 2 * row * length, length, scale, batch.inverse ? -scale : scale};
    }

    // The same row, with indices counted from `first`. A constant index then costs no arithmetic.
    __device__ Row from(Index first) const {
        return {start + (IS_PLANAR ? 1 : 2) * first, length, re_factor, im_factor};
    }

    __device__ Complex load(Index i) const {
        const Complex z = IS_PLANAR ? Complex{start[i], start[length + i]} : ((const Complex*)start)[i];
        return {z.re, z.im * im_factor};
    }

    __device__ void store(Index i, Complex z) const {
        z = {z.re * re_factor, z.im * im_factor};
        if constexpr (IS_PLANAR) start[i] = z.re, start[length + i] = z.im;
        else ((Complex*)start)[i] = z;
    }

    template <int N>
    __device__ void load(Complex (&v)[N], Index first, int stride) const {
#pragma unroll
        for (int a = 0; a < N; a++) v[a] = from(first).load(stride * a);
    }

    template <int N>
    __device__ void store(const Complex (&v)[N], Index first, int stride) const {
#pragma unroll
        for (int a = 0; a < N; a++) from(first).store(stride * a, v[a]);
    }
};
