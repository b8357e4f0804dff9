// What an actor must never do.

extern "C" __global__ void illegal_address() { *reinterpret_cast<volatile int*>(1ull << 20) = 1; }

__device__ volatile int never = 0;

extern "C" __global__ void hang() {
    while (!never) __nanosleep(1000);
}
