"""Maps of a field's spectrum over a plane, which the kernel sums as it steps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Survey:
    """For each cell of a plane and each tone, Σ p(t)·exp(−(2πi·frequency + decay)·t) over all steps, from step 0."""

    axis: int
    position: float  # metres along that axis, within the grid; the two nearest planes of cells are interpolated
    frequencies: tuple[float, ...]
    decays: tuple[float, ...]  # nepers a second, one for each frequency
    every: int = 1  # only each so many-th step is taken, and it counts that many times
