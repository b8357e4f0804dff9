"""WAV files, with a channel for each row of samples."""

import io

import numpy as np
from numpy.typing import NDArray

from ringd.errors import Invalid

MAX_CHANNELS = 1024  # the most that libsndfile opens, and most audio programs read through it
_SILENCE_SECONDS = 0.2  # on either side, since players swallow the first moments of a sound
PEAK = 0.9 * 32767  # of a normalised 16-bit file, which is about 1 dB below full scale


def check_channels(count: int) -> None:
    """Raise if a WAV with this many channels could not be opened."""
    if not 1 <= count <= MAX_CHANNELS:
        raise Invalid(
            f"Accept: a WAV holds from 1 to {MAX_CHANNELS} channels, and this one would have {count}; "
            "choose receivers with ?receiver=, or ask for application/x-npy"
        )


def audible_wav(samples: NDArray[np.float32], rate: int) -> bytes:
    """Write a normalised 16-bit WAV, which any player can open."""
    loud = samples / (np.abs(samples).max() or 1) * PEAK
    return wav_bytes(np.pad(loud, ((0, 0), (round(_SILENCE_SECONDS * rate),) * 2)).round().astype(np.int16), rate)


def wav_bytes(samples: NDArray[np.float32] | NDArray[np.int16], rate: int) -> bytes:
    """Write the samples as they are, with no scaling and no change of type."""
    from scipy.io import wavfile

    check_channels(len(samples))
    file = io.BytesIO()
    wavfile.write(file, rate, np.ascontiguousarray(samples.T))
    return file.getvalue()
