"""Everything that computes: the ring protocol, devices and kernels. Private to ringd, so any name may change."""
