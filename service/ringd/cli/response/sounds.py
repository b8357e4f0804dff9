"""The names of the WAV files, and the dry sound as the receivers hear it."""

import io
import itertools
import re
import tempfile
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile

from ringd.export.wav import PEAK

Key = tuple[str, ...]
T = TypeVar("T", bound=np.generic)

_NAME_BYTES, _STEM_BYTES = 100, 230


class HeardSounds:
    """Keeps sounds on disk until the loudest is known, and then gives them all at one gain."""

    def __init__(self, folder: Path) -> None:
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)
        self._rates: dict[Key, int] = {}
        self._peak = 0.0

    def add(self, key: Key, wav: bytes) -> None:
        self._rates[key], samples = wavfile.read(io.BytesIO(wav))
        self._peak = max(self._peak, float(np.abs(samples).max()))
        np.save(self._spool, np.atleast_2d(samples.T))

    def scaled(self) -> Iterator[tuple[Key, NDArray[np.int16], int]]:
        """Yield each sound's key, its samples with a row for each channel, and its sample rate."""
        self._spool.seek(0)
        for key, rate in self._rates.items():
            yield key, (np.load(self._spool) / (self._peak or 1) * PEAK).round().astype(np.int16), rate

    def close(self) -> None:
        self._spool.close()


def playable(channels: NDArray[T]) -> NDArray[T]:
    """Return the channels of a receiver that headphones can play: both ears, or an Ambisonic one's pressure."""
    return channels if len(channels) <= 2 else channels[:1].copy()


def sound_names(*parts: Collection[str], taken: Iterable[str] = ()) -> dict[Key, str]:
    """Choose a WAV file name for each combination of `parts` that is valid and distinct on any file system."""
    names, used = {}, {name.casefold() for name in taken}
    for key in itertools.product(*parts):
        named = list(filter(None, key))
        stem = "-".join(_plain(part, min(_NAME_BYTES, _STEM_BYTES // len(named))) for part in named)
        tries = itertools.chain([f"{stem}.wav"], (f"{stem}-{number}.wav" for number in itertools.count(2)))
        names[key] = next(name for name in tries if name.casefold() not in used)
        used.add(names[key].casefold())
    return names


def _plain(name: str, most_bytes: int) -> str:
    plain = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", name)).strip("_-")
    return plain.encode()[:most_bytes].decode(errors="ignore") or "_"
