"""Reads a WAV file as one channel of samples.

libsndfile decodes it. It takes whatever samples a truncated file still has, and reads padded samples as noise. So the
header is checked here first.
"""

import io
import math
from typing import Literal, NamedTuple

import numpy as np
import soundfile

from ringd.errors import Invalid, TooLarge
from ringd_kernels.util.arrays import Float32Array

MAX_SAMPLE_RATE = 1_000_000
_ENCODINGS = "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"
_UNCOMPRESSED_TAGS = 1, 3, 0xFFFE  # PCM, float and WAVE_FORMAT_EXTENSIBLE
_CONVERT = "convert it to a WAV of 16, 24 or 32-bit PCM, or float"
# A program that writes to a pipe cannot seek back. It leaves a size of 0, or one near the largest integer.
_PLACEHOLDERS, _PLACEHOLDER_SLACK = (2**31, 2**32, 2**63, 2**64), 1 << 17
_CLEARER = dict.fromkeys((24, 29), "Its sample rate or sample size is not valid.")  # by libsndfile's error number
_MAX_CHUNKS = 1000
_BLOCK_SAMPLES = 1 << 18


class Sound(NamedTuple):
    samples: Float32Array
    rate: int


def read_wav(file: bytes, max_seconds: float = np.inf) -> Sound:
    """Return the mean of a file's channels, with PCM scaled to ±1. Raises `Invalid` or `TooLarge`, with the cause."""
    try:
        with soundfile.SoundFile(io.BytesIO(_with_true_size(file))) as wav:
            _check_format(wav, max_seconds)
            samples, rate = np.empty(wav.frames, np.float32), wav.samplerate
            step = _BLOCK_SAMPLES // wav.channels
            with np.errstate(all="ignore"):
                for start in range(0, len(samples), step):
                    samples[start : start + step] = wav.read(step, always_2d=True).mean(axis=1)
    except soundfile.LibsndfileError as error:
        cause = _CLEARER.get(error.code, error.error_string)
        raise Invalid(f"the WAV cannot be read: {cause} If it is compressed, {_CONVERT}") from None
    if not (finite := np.isfinite(samples)).all():
        first = int(finite.argmin())
        raise Invalid(f"the WAV's sample {first}, at {first / rate:.3f} s, is not finite: {samples[first]}")
    return Sound(samples, rate)


def _check_format(wav: soundfile.SoundFile, max_seconds: float) -> None:
    if wav.subtype not in _ENCODINGS:
        raise Invalid(f"the WAV is compressed, as {wav.subtype_info}; {_CONVERT}")
    if wav.samplerate > MAX_SAMPLE_RATE:
        raise Invalid(f"the WAV's sample rate is {wav.samplerate} Hz, and should be at most {MAX_SAMPLE_RATE}")
    if not wav.frames:
        raise Invalid("the WAV is empty: it has a header but no samples")
    if wav.frames > max_seconds * wav.samplerate:
        raise TooLarge(
            f"the WAV lasts {wav.frames / wav.samplerate:.10g} seconds, and the limit is {max_seconds:g}; "
            "send a shorter one, or raise --max-audio-seconds"
        )


def _with_true_size(file: bytes) -> bytes:
    """Reject a truncated file, and fill in the size of the samples if the file was streamed without it."""
    if not file:
        raise Invalid("the file is empty, and should be a WAV")
    if file[:4] not in (b"RIFF", b"RIFX", b"RF64") or not b"WAVE".startswith(file[8:12]):
        raise Invalid(f"the file is not a WAV: it starts with {file[:12]!r}; {_CONVERT}")
    order: Literal["big", "little"] = "big" if file.startswith(b"RIFX") else "little"
    start = _find_samples(file, order)
    # RF64 keeps both sizes in its first chunk, in 64 bits.
    whole, data = (slice(20, 28), slice(28, 36)) if file.startswith(b"RF64") else (slice(4, 8), slice(start - 4, start))
    declared, present = int.from_bytes(file[data], order), len(file) - start
    is_complete = int.from_bytes(file[whole], order) == len(file) - 8
    is_placeholder = any(abs(declared - size) <= _PLACEHOLDER_SLACK for size in _PLACEHOLDERS)
    if (is_placeholder and declared >= present) or not (declared or is_complete):
        return b"".join((file[: data.start], present.to_bytes(len(file[data]), order), memoryview(file)[data.stop :]))
    if declared > present:
        raise Invalid(f"the WAV is truncated: its header promises {declared} bytes of samples, and it has {present}")
    return file


def _find_samples(file: bytes, order: Literal["big", "little"]) -> int:
    """Return the offset of the data chunk's first sample, and check the format chunk on the way."""
    offset = 12
    for _ in range(_MAX_CHUNKS):
        if offset + 8 > len(file):
            raise Invalid("the WAV is truncated or broken: it ends before its data chunk, which holds the samples")
        if file.startswith(b"data", offset):
            return offset + 8
        size = int.from_bytes(file[offset + 4 : offset + 8], order)
        if file.startswith(b"fmt ", offset):
            _check_packing(file[offset + 8 : offset + 24], order)
        offset += 8 + size + size % 2
    raise Invalid(f"the WAV is broken: none of its first {_MAX_CHUNKS} chunks is the data chunk")


def _check_packing(format: bytes, order: Literal["big", "little"]) -> None:
    """Reject samples that are padded, when the header does not say at which end. ALSA's S24_LE is one such format."""
    tag, channels, frame, bits = (int.from_bytes(format[at : at + 2], order) for at in (0, 2, 12, 14))
    if tag in _UNCOMPRESSED_TAGS and frame > channels * math.ceil(bits / 8) > 0:
        raise Invalid(
            f"the WAV's samples have {bits} bits but take {frame / channels:g} bytes each, and its header does not say "
            f"which bytes to read; {_CONVERT}"
        )
