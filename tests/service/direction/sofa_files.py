"""SOFA files for tests: made-up ones whose patterns are known, and two measured heads."""

import io
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.paths import ROOT

_HEADS = {
    "kemar": Path("/usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa"),  # from Debian's libmysofa1
    "ku100": ROOT.parent / "shared" / "sounds" / "FHK_HRIR_L2354.sofa",
}
AXES = np.concatenate([np.eye(3), -np.eye(3)])


def measured_head(name):
    if not _HEADS[name].exists():
        pytest.skip(f"there is no {_HEADS[name]}")
    return _HEADS[name]


def spherical(vectors):
    """Azimuth and elevation in degrees, and radius."""
    x, y, z = np.transpose(vectors)
    angles = np.degrees([np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))])
    return np.stack([*angles, np.linalg.norm(vectors, axis=1)], axis=1)


def unit_vectors(positions):
    azimuth, elevation = np.radians(positions[:, :2]).T
    return np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], 1)


def sofa(conventions, variables, edit=lambda file: None):
    """A file's bytes. A variable may be a pair of its `Type` and its values, and `None` leaves it out."""
    contents = io.BytesIO()
    with h5py.File(contents, "w") as file:
        file.attrs["SOFAConventions"] = conventions
        for name, values in variables.items():
            if isinstance(values, tuple):
                file.create_dataset(name, data=values[1]).attrs["Type"] = values[0]
            elif values is not None:
                file[name] = values
        edit(file)
    return contents.getvalue()


def ear_gains(directions):
    """The made-up head's (directions, ears). No two of the axes have the same pair."""
    return 1 + directions @ np.array([[0.1, 0.1], [0.5, -0.5], [0.2, 0.3]])


def head(changes=None, edit=lambda file: None, conventions="SimpleFreeFieldHRIR"):
    """A head that is measured along the `AXES`, each of whose responses is its `ear_gains` at sample 2."""
    variables = {
        "Data.IR": ear_gains(AXES)[..., None] * np.eye(8)[2],
        "Data.SamplingRate": [48_000.0],
        "SourcePosition": ("spherical", spherical(1.5 * AXES)),
    }
    return sofa(conventions, variables | (changes or {}), edit)


def loudspeaker_gains(directions):
    return 1 + directions @ [0.5, 0.2, 0.1]


def loudspeaker(changes=None):
    """A directivity that is its `loudspeaker_gains` along the `AXES`, in octave bands."""
    real = loudspeaker_gains(AXES)[None, :, None] * np.ones(8)
    variables = {
        "Data.Real": real,
        "Data.Imag": 0 * real,
        "N": 62.5 * 2.0 ** np.arange(8),
        "ReceiverPosition": ("spherical", spherical(2 * AXES)),
    }
    return sofa("FreeFieldDirectivityTF", variables | (changes or {}))


SMALL_HEAD = head()
