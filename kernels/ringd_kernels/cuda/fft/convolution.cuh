// The arrays of a convolution, and the rows that each pair of its batch reads and writes.
#pragma once

#include "complex.cuh"

struct Operand {
    const Real* data;  // the row of the first pair
    Index length;
    Index strides[MAX_AXES];  // in rows, for each axis of the batch; zero where the operand is broadcast
};

// The first argument of every kernel. The target gets `length` samples of the full convolution, from `start` on.
struct Convolution {
    Operand signal, filter;
    Real* target;
    Index start, length;
    Index axes, batch[MAX_AXES];

    __device__ const Real* row(const Operand& operand, Index pair) const {
        Index row = 0;
#pragma unroll 1
        for (int axis = axes - 1; axis > 0; axis--) {
            row += pair % batch[axis] * operand.strides[axis];
            pair /= batch[axis];
        }
        return operand.data + (row + pair * operand.strides[0]) * operand.length;
    }
};
