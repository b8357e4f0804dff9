// The baseline of every FDTD ratio: one thread per cell and one launch per step, on a box whose outer shell is solid.
// One byte per cell picks its three coefficients. The host sets NX, NY and NZ; x runs fastest.
extern "C" __global__ void plain(const float* __restrict__ p, float* __restrict__ older,
                                 const unsigned char* __restrict__ codes, const float4* __restrict__ table) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x >= NX - 1 || y >= NY - 1 || z >= NZ - 1) return;
    const size_t i = ((size_t)z * NY + y) * NX + x;
    const float sum = p[i - 1] + p[i + 1] + (p[i - NX] + p[i + NX]) + (p[i - NX * NY] + p[i + NX * NY]);
    const float4 k = table[codes[i]];
    older[i] = fmaf(k.x, p[i], fmaf(k.y, sum, k.z * older[i]));
}
