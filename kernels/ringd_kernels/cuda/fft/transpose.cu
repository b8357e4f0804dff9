// Transposes each of a batch of matrices. This rotates the axes of a transform that has more than cuFFT takes.

#include "rows.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) run(Batch batch, Index height, Index breadth) {
    const Index size = height * breadth, item = Index(blockIdx.x) * THREADS + threadIdx.x;
    const Index matrix = item / size, i = item % size;
    if (matrix >= batch.rows) return;

    const Complex z = Row<false>::source(batch, matrix, size).load(i % height * breadth + i / height);
    Row<false>::target(batch, matrix, size).store(i, z);
}
