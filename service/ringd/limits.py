"""The limits that requests are held to. Each has a flag and an environment variable, and `GET /v1/info` shows it.

The supervisor imports this module too, so it must stay light.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from ringd_kernels.util import host

KiB, MiB, TiB = 1 << 10, 1 << 20, 1 << 40


@dataclass(frozen=True)
class Rule:
    """What a limit means, and the values that it may take."""

    meaning: str
    least: int
    most: int
    side: str  # whether it is a "max" or a "min"


def _limit(
    default: int | Callable[[], int], meaning: str, *, least: int = 1, most: int = 2**53 - 1, side: str = "max"
) -> Any:
    metadata = {"rule": Rule(meaning, least, most, side)}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def _half_the_memory() -> int:
    return host.memory_total() // 2


@dataclass(frozen=True)
class Limits:
    header_bytes: int = _limit(128 * KiB, "A request's line and headers.", least=KiB)
    header_seconds: int = _limit(30, "Time for a request's headers to arrive.", most=86_400)
    stall_seconds: int = _limit(60, "Time for which an upload or a download may stall.", most=86_400)
    json_bytes: int = _limit(16 * MiB, "A JSON body, a WebSocket message, or a batch's JSON response.", least=KiB)
    json_depth: int = _limit(64, "Levels of lists and objects in JSON.", least=8, most=127)
    mesh_bytes: int = _limit(256 * MiB, "An uploaded mesh's file.")
    mesh_triangles: int = _limit(4_000_000, "Triangles of one mesh.")
    sofa_bytes: int = _limit(256 * MiB, "An uploaded SOFA file.")
    audio_bytes: int = _limit(256 * MiB, "A WAV file to auralize.", most=1 << 30)
    audio_seconds: int = _limit(600, "The sound in a WAV file to auralize.")

    connections: int = _limit(4096, "Connections that are open at once.", most=1 << 19)
    simulations: int = _limit(1024, "Simulations that exist at once, with responses until they complete.")
    responses: int = _limit(100_000, "Impulse responses that exist at once.")
    meshes: int = _limit(1024, "Meshes that exist at once.")
    sofas: int = _limit(1024, "SOFA files that exist at once.")
    buffers: int = _limit(4096, "Buffers that exist at once.")
    jobs: int = _limit(1024, "Jobs that are not yet collected.")
    unfinished_batches: int = _limit(256, "Batches that are arriving, queued or at work.")

    sources: int = _limit(256, "Sources of one simulation.", most=256)
    receivers: int = _limit(4096, "Receivers of one simulation.", most=4096)
    signal_steps: int = _limit(1 << 24, "Steps of a samples signal, once it is resampled.", most=1 << 30)
    pending_commands: int = _limit(4096, "Commands of one simulation that await its kernel.")
    subscribers: int = _limit(1024, "Event streams and WebSockets of one simulation.")
    event_backlog: int = _limit(1024, "Events that one subscriber may fall behind.", least=16)
    stream_bytes: int = _limit(64 * MiB, "Receiver samples that one subscriber may fall behind.", least=64 * KiB)

    batch_bytes: int = _limit(_half_the_memory, "Host memory for requests, responses and shared buffers.", least=MiB)
    mesh_cache_bytes: int = _limit(256 * MiB, "Host memory for meshes that are not in use.", least=0)
    disk_bytes: int = _limit(TiB, "All that is in the data directory.", least=MiB)
    free_disk_bytes: int = _limit(64 * MiB, "What is left free on the data directory's disk.", least=0, side="min")
    replay_seconds: int = _limit(60, "Work that a restart may have to do again, roughly.", most=86_400)

    def published(self) -> dict[str, int]:
        """Return these limits and those that are built into the kernels, as `GET /v1/info` shows them."""
        from ringd_kernels.fdtd.grid import MAX_QUADS, QUAD
        from ringd_kernels.fdtd.limits import MAX_RUNS

        return asdict(self) | {"cells": MAX_QUADS * QUAD, "unfinished_runs": MAX_RUNS}
