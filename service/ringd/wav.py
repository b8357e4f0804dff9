"""WAV files of float32 samples."""

import io

import numpy as np
from numpy.typing import NDArray


def wav_bytes(samples: NDArray[np.float32], rate: int) -> bytes:
    """A channel for each row, at the level that it has."""
    from scipy.io import wavfile

    file = io.BytesIO()
    wavfile.write(file, rate, np.ascontiguousarray(samples.T))
    return file.getvalue()
