"""The properties of a GPU, as the driver reports them."""

from dataclasses import dataclass

SPARE_SMS = 4  # left to batches, so that small ones run beside a resident actor


@dataclass(frozen=True)
class GpuProperties:
    name: str
    arch: int  # 90 for sm_90
    sms: int
    shared_per_block: int  # bytes, for a kernel that opts in to more than 48 KiB
    registers_per_block: int
    blocks_per_sm: int
    l2_bytes: int
    bandwidth: float  # peak, of device memory, in bytes a second
    cooperative_launch: bool
    memory_pools: bool
    watchdog: bool
    max_cluster_size: int  # 1 on a GPU without clusters

    @property
    def actor_blocks(self) -> int:
        """The number of SMs that an actor may use, with one block on each."""
        return self.sms - min(SPARE_SMS, self.sms // 8)


def _typical(arch: int, sms: int, shared_kib: int, max_cluster_size: int = 1) -> GpuProperties:
    return GpuProperties(
        name=f"sm_{arch}",
        arch=arch,
        sms=sms,
        shared_per_block=shared_kib << 10,
        registers_per_block=64 << 10,
        blocks_per_sm=16,
        l2_bytes=4 << 20,
        bandwidth=1e12,
        cooperative_launch=True,
        memory_pools=True,
        watchdog=False,
        max_cluster_size=max_cluster_size,
    )


# One GPU of each architecture, to plan for where there is none. A kernel's code depends only on the architecture, the
# shared memory and the size of clusters, so the other figures are rough.
TYPICAL_GPUS = {
    gpu.arch: gpu
    for gpu in (
        _typical(75, sms=40, shared_kib=64),
        _typical(80, sms=108, shared_kib=163),
        _typical(86, sms=28, shared_kib=99),
        _typical(89, sms=128, shared_kib=99),
        _typical(90, sms=132, shared_kib=227, max_cluster_size=16),
        _typical(100, sms=148, shared_kib=227, max_cluster_size=16),
        _typical(120, sms=170, shared_kib=99, max_cluster_size=8),
    )
}
