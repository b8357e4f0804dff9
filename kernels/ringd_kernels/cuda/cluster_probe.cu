// Never launched: the driver tells the largest cluster only of a kernel, so `clusters.py` asks about this one.

extern "C" __global__ void run() {}
