// Records the size of its clusters in x, y and z, and how many there are along each axis.
// `clusters.py` never launches it, but needs a kernel to query the driver for the largest cluster size.

extern "C" __global__ void run(uint3* found) {
#if __CUDA_ARCH__ >= 900
    found[0] = __clusterDim(), found[1] = __clusterGridDimInClusters();
#endif
}
