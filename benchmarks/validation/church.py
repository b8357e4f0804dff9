"""Compares a real room with PFFDTD's results for it."""

import json
import time

import numpy as np

MAX_LEVEL_DIFFERENCE = 1.5
T20_RATIOS = 0.78, 1.12


def compare(client, directory, max_frequency):
    """Simulate the church. Return ringd's and PFFDTD's values for each receiver, in each band that both have."""
    reference = json.loads((directory / "pffdtd.json").read_bytes())
    started = time.perf_counter()
    mesh = client.upload_mesh(directory / "church.obj", unit="m")
    with client.create_response(
        mesh=mesh.id,
        materials=json.loads((directory / "materials.json").read_bytes()),
        source=reference["source"],
        receivers=[{"name": str(number), "position": at} for number, at in enumerate(reference["receivers"], 1)],
        max_frequency=max_frequency,
        sound_speed=343.2,
        duration=1.5,
        progress_interval=1000,
    ) as response:
        acoustics, info = response.acoustics(), response.info()
    client.delete_mesh(mesh.id)
    bands = {
        str(band): {
            "ours": {name: [getattr(item, name)[index] for item in acoustics.items] for name in ("level", "t20")},
            "theirs": reference["bands"][str(band)],
        }
        for index, band in enumerate(acoustics.bands)
        if str(band) in reference["bands"]
    }
    run = {"max_frequency": max_frequency, "shape": info.shape, "seconds": time.perf_counter() - started}
    return run | {"bands": bands, "warnings": info.warnings + acoustics.warnings}


def differences(band):
    """Return the mean absolute difference of the levels, and the ratio of the mean T20s. A null makes either NaN."""
    ours, theirs = ({name: np.array(band[who][name], float) for name in band["ours"]} for who in ("ours", "theirs"))
    return np.abs(ours["level"] - theirs["level"]).mean(), ours["t20"].mean() / theirs["t20"].mean()


def passes(run):
    pairs = map(differences, run["bands"].values())
    return all(level <= MAX_LEVEL_DIFFERENCE and T20_RATIOS[0] <= ratio <= T20_RATIOS[1] for level, ratio in pairs)
