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
