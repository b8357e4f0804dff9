// Measures the scheme's conserved energy and Σp², in float64.
//
// The grid is split into parts by its size alone, and one warp computes each partial sum. So the order of every
// addition, and with it the result, is the same under any variant, tile or GPU.
#pragma once
#include "stencil.cuh"
#include "sync.cuh"
#include "walls.cuh"

#define UNMEASURED (Measurement{__longlong_as_double(-1), __longlong_as_double(-1)})  // not a number

__device__ __forceinline__ u32 partial_count(const Setup& setup) {
    const u32 warps = (quad_count(setup) + WARP - 1) / WARP;
    // One warp adds them up in the end, so a small grid gets fewer.
    return min(warps, u32(warps < 32 * MAX_PARTIALS ? MAX_PARTIALS / 2 : MAX_PARTIALS));
}

__device__ __forceinline__ Measurement sum_warp(Measurement sum) {
    for (u32 distance = WARP / 2; distance; distance /= 2) {
        sum.energy += __shfl_xor_sync(ALL_LANES, sum.energy, distance);
        sum.squares += __shfl_xor_sync(ALL_LANES, sum.squares, distance);
    }
    return sum;
}

// Compute the partial sums. Summed by parts, the links' ½·Σ Δu·Δu⁻ is ½·Σ u⁻·(K·u − Σ) over cells, which needs no
// neighbour of u⁻.
__device__ __forceinline__ void measure_partials(const Setup& setup, u32 now) {
    const float4 *field = setup.fields[now], *before = setup.fields[now ^ 1];
    const u32 partials = partial_count(setup), lane = threadIdx.x % WARP;
    for (u32 index = threadIdx.x / WARP * gridDim.x + blockIdx.x; index < partials; index += grid_threads() / WARP) {
        double kinetic = 0, potential = 0, squares = 0;
        for (u32 quad = index * WARP + lane; quad < quad_count(setup); quad += partials * WARP) {
            const float4 u = field[quad];
            const u32 coming = quad + partials * WARP;
            if (coming < quad_count(setup)) prefetch(field + coming);
            if (setup.track_energy) {
                if (coming < quad_count(setup)) prefetch(before + coming), prefetch(setup.codes + coming);
                const float4 older = before[quad];
                const u32 codes = setup.codes[quad];
                const DeviceCells cells = {setup, field, quad};
                const Around around = Column(cells).advance(cells);
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const double change = double(cell(u, i)) - cell(older, i);
                    kinetic = fma(change, change, kinetic);
                    potential = fma(double(cell(older, i)), pull(codes >> 8 * i, u, around, i), potential);
                }
            }
#pragma unroll
            for (int i = 0; i < 4; i++) squares = fma(double(cell(u, i)), double(cell(u, i)), squares);
        }
        double energy = CELL_VOLUME * (kinetic / setup.courant_squared + LINK_WEIGHT * potential) / 2;
        for (u32 number = index * WARP + lane; number < setup.wall_count && setup.track_energy;
             number += partials * WARP)
            energy += wall_energy(setup, number, now);
        const Measurement sum = sum_warp({energy, CELL_VOLUME * squares});
        if (lane == 0) workspace(setup).partials[index] = sum;
    }
}

// Add up the partial sums. One whole warp calls this.
__device__ __forceinline__ Measurement sum_partials(const Setup& setup) {
    Measurement sum = {setup.track_energy ? 0 : UNMEASURED.energy, 0};
#pragma unroll 8
    for (u32 index = threadIdx.x; index < partial_count(setup); index += WARP) {
        const Measurement part = workspace(setup).partials[index];
        sum.energy += part.energy, sum.squares += part.squares;
    }
    return sum_warp(sum);
}
