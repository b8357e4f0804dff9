// An empty kernel that is never launched. `clusters.py` needs one to query the driver for the largest cluster size.

extern "C" __global__ void run() {}
