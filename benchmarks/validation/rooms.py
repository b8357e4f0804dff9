"""Simulates rooms that were measured, and scores the results in just-noticeable differences (JND)."""

import json
import math
import time
from typing import NamedTuple

import numpy as np


class Room(NamedTuple):
    materials: str  # the file with its tables
    duration: float  # seconds; a little more than its reverberation time
    bounds: dict[str, float]  # the largest error that each method may have


ROOMS = {
    "studio": Room("materials.json", 1.5, {"geometric": 1.65, "hybrid": 1.9}),
    "elmia": Room("materials.json", 3.0, {"geometric": 2.05, "hybrid": 2.25}),
    "seminar": Room("materials_fitted.json", 2.5, {"geometric": 1.3, "hybrid": 1.55}),
}
BANDS = 125, 250, 500, 1000, 2000, 4000
JND = {"T30": 0.05, "EDT": 0.05, "C80": 1.0, "D50": 0.05}
RELATIVE = "T30", "EDT"  # their JND is a share of the measured value
NULL_ERROR = 20.0  # JND for a figure that ringd does not give, as if a decay time were wrong by 100%


def simulate(client, directory, method, **settings):
    """Simulate each source of a room. Return the simulated and measured values, by parameter, pair and band."""
    room, measured = ROOMS[directory.name], json.loads((directory / "measured.json").read_bytes())
    materials = json.loads((directory / room.materials).read_bytes())
    receivers = [{"name": name, "position": position} for name, position in measured["receivers"].items()]
    request = {"method": method, "materials": materials, "receivers": receivers, "duration": room.duration}
    started, mesh = time.perf_counter(), client.upload_mesh(directory / "room.obj", unit="m")
    figures, warnings = {}, []
    for source, position in measured["sources"].items():
        with client.create_response(
            mesh=mesh.id, source=position, **request | weather(measured) | settings
        ) as response:
            acoustics, info = response.acoustics(), response.info()
        warnings += info.warnings + acoustics.warnings
        for item in acoustics.items:
            for name in JND:
                figures[source, item.receiver, name] = dict(
                    zip(acoustics.bands, getattr(item, name.lower()), strict=True)
                )
    client.delete_mesh(mesh.id)

    pairs = measured["pairs"]
    return {
        "room": directory.name,
        "method": method,
        "settings": settings,
        "crossover": info.max_frequency,
        "rays": info.rays,
        "seconds": time.perf_counter() - started,
        "warnings": list(dict.fromkeys(warnings)),
        "simulated": {
            name: [[figures[pair["source"], pair["receiver"], name].get(band) for band in BANDS] for pair in pairs]
            for name in JND
        },
        "measured": {name: [[pair[name][str(band)] for band in BANDS] for pair in pairs] for name in JND},
    }


def weather(measured):
    """Return the air and the speed of sound of a measurement. Air that was not recorded is 20 °C and 50%."""
    temperature = measured["temperature_c"] or 20.0
    air = {"temperature": temperature, "humidity": measured["humidity_percent"] or 50.0}
    air |= {"pressure": measured["pressure_hpa"] / 10} if "pressure_hpa" in measured else {}
    return {"air": air, "sound_speed": 343.2 * math.sqrt((273.15 + temperature) / 293.15)}


def differences(run):
    """Return simulated minus measured in JND, by parameter, pair and band. Only what was not measured is masked."""
    simulated, measured = (np.array([run[side][name] for name in JND], float) for side in ("simulated", "measured"))
    steps = np.array([JND[name] * values ** (name in RELATIVE) for name, values in zip(JND, measured, strict=True)])
    return np.ma.array(np.nan_to_num((simulated - measured) / steps, nan=NULL_ERROR), mask=np.isnan(measured))


def score(run):
    """Return a run's mean error in JND: over everything, by parameter and by band."""
    errors = abs(differences(run))
    return {
        "error": float(errors.mean()),
        "by_parameter": dict(zip(JND, errors.mean(axis=(1, 2)).tolist(), strict=True)),
        "by_band": dict(zip(map(str, BANDS), errors.mean(axis=(0, 1)).tolist(), strict=True)),
        "nulls": sum(value is None for table in run["simulated"].values() for row in table for value in row),
    }


def passes(run):
    """Whether a run is within its room's bound, with no null figure."""
    scored = score(run)
    return scored["error"] <= ROOMS[run["room"]].bounds[run["method"]] and not scored["nulls"]
