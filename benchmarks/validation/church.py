"""Compares a real room with PFFDTD's results for it, and the two grids with each other."""

import json
import time

import numpy as np

MAX_LEVEL_DIFFERENCE = 1.5
T20_RATIOS = 0.78, 1.12
BETWEEN_GRIDS = 1.0, 0.1  # the largest difference in mean level, in dB, and in mean T20, as a share


def compare(client, directory, grid, max_frequency):
    """Simulate the church. Return ringd's and PFFDTD's values for each receiver, in each band that both have."""
    reference = json.loads((directory / "pffdtd.json").read_bytes())
    started = time.perf_counter()
    mesh = client.upload_mesh(directory / "church.obj", unit="m")
    with client.create_response(
        mesh=mesh.id,
        materials=json.loads((directory / "materials.json").read_bytes()),
        source=reference["source"],
        receivers=[{"name": str(number), "position": at} for number, at in enumerate(reference["receivers"], 1)],
        grid=grid,
        max_frequency=max_frequency,
        sound_speed=343.2,
        duration=1.5,
        progress_interval=1000,
    ) as response:
        acoustics, info = response.acoustics(), response.info()
    client.delete_mesh(mesh.id)
    ours = {
        str(band): {name: [getattr(item, name)[index] for item in acoustics.items] for name in ("level", "t20")}
        for index, band in enumerate(acoustics.bands)
    }
    bands = {
        band: {"ours": ours[band], "theirs": theirs} for band, theirs in reference["bands"].items() if band in ours
    }
    run = {"grid": grid, "max_frequency": max_frequency, "shape": info.shape, "seconds": time.perf_counter() - started}
    return run | {"bands": bands, "ours": ours, "warnings": info.warnings + acoustics.warnings}


def differences(band):
    """Return the mean absolute difference of the levels, and the ratio of the mean T20s. A null makes either NaN."""
    ours, theirs = ({name: np.array(band[who][name], float) for name in band["ours"]} for who in ("ours", "theirs"))
    return np.abs(ours["level"] - theirs["level"]).mean(), ours["t20"].mean() / theirs["t20"].mean()


def passes(run):
    pairs = map(differences, run["bands"].values())
    return all(level <= MAX_LEVEL_DIFFERENCE and T20_RATIOS[0] <= ratio <= T20_RATIOS[1] for level, ratio in pairs)


def between_grids(runs):
    """Return, by `max_frequency` and band, the mean level of `fcc` over that of `cubic`, and their mean T20s' ratio."""

    def mean(band, name):
        return float(np.array(band[name], float).mean())

    cubic = {run["max_frequency"]: run["ours"] for run in runs if run["grid"] == "cubic"}
    return {
        run["max_frequency"]: {
            band: (mean(fcc, "level") - mean(other, "level"), mean(fcc, "t20") / mean(other, "t20"))
            for (band, fcc), other in zip(run["ours"].items(), cubic[run["max_frequency"]].values(), strict=True)
        }
        for run in runs
        if run["grid"] == "fcc" and run["max_frequency"] in cubic
    }


def grids_agree(bands):
    return all(abs(level) <= BETWEEN_GRIDS[0] and abs(ratio - 1) <= BETWEEN_GRIDS[1] for level, ratio in bands.values())
