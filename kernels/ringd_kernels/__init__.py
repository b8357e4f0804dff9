"""All that computes: the ring protocol, devices and kernels. Private to ringd; any name may change."""
