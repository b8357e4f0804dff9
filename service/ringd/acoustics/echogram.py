"""What the geometric solver gives for one receiver."""

from dataclasses import dataclass

from ringd_kernels.util.arrays import Float64Array


@dataclass(frozen=True, eq=False)
class Echogram:
    """The rays' energy by band and time, and the image sources. Neither includes the absorption of the air."""

    frequencies: Float64Array  # (bands,): rising centres of octaves or thirds; the nearest holds beyond the ends
    bin_seconds: float  # bin i holds what arrives from i to i + 1 times this after the emission
    energy: Float64Array  # (bands, bins), in units of the free field at 1 m
    times: Float64Array  # (images,): seconds after the emission, in any order
    amplitudes: Float64Array  # (images, bands): signed, and including 1/r
