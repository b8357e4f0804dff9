"""Boxes and ducts with known solutions. The tests run each of these on a coarser grid."""

import itertools
import math
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from ringd.geometry.materials import MATERIALS as BUILT_IN
from ringd.rooms.admittance import admittance_of, bank, fit
from ringd_client.models.grids import GRIDS

SPEED = 343
SIZE = np.array([5.2, 4.03, 2.86])
MATERIALS = "carpet_on_foam", "mineral_wool", "plasterboard"
DUCT_WIDTHS = {"cubic": 1, "fcc": 4}  # points; a wider duct would have cross modes within the band
TILT = Rotation.from_euler("zyx", [31, 24, 17], degrees=True)


def modes(client, grid, max_frequency, top):
    """Pair each mode that is found below `top` with the matching mode of the closed form."""
    admittance = 0.004
    corners = [{"name": str(at), "position": SIZE * at} for at in itertools.product((0.02, 0.98), repeat=3)]
    fields = {"size": SIZE, "grid": grid, "max_frequency": max_frequency, "walls": {"admittance": admittance}}
    with client.create_response(**fields, source=(0.1, 0.1, 0.1), receivers=corners, duration=2) as response:
        found, size = [mode for mode in response.modes() if mode.frequency < top], np.array(response.info().size)
    orders = np.array(list(itertools.product(range(12), repeat=3)))[1:]
    frequencies = SPEED / 2 * np.linalg.norm(orders / size, axis=1)
    t60s = math.log(1000) / (SPEED * admittance * (np.where(orders, 2, 1) / size).sum(1))
    misses = [np.abs(frequencies / mode.frequency - 1) + 0.1 * np.abs(t60s / mode.t60 - 1) for mode in found]
    _, nearest = linear_sum_assignment(misses)  # two modes may share a frequency
    return {
        "size": size.tolist(),
        "count": int(np.count_nonzero(frequencies < top)),
        "found": {"frequency": [mode.frequency for mode in found], "t60": [mode.t60 for mode in found]},
        "exact": {"frequency": frequencies[nearest].tolist(), "t60": t60s[nearest].tolist()},
    }


def reflection(client, grid, material, max_frequency):
    """Measure the reflection at the end of a duct, and compare it with |(1 − Y)/(1 + Y)| of the fitted admittance."""
    cell_size, width = SPEED / (GRIDS[grid].points_per_wavelength * max_frequency), DUCT_WIDTHS[grid]
    cells, walls = round(70 / cell_size), {"x0": "anechoic", "x1": {"material": material}}
    across = list(itertools.product((np.arange(width) + 0.5) * cell_size, repeat=2))
    ears = [{"name": str(at), "position": ((cells // 2 + 0.5) * cell_size, *at)} for at in across]
    with client.create_simulation(
        shape=(cells, width, width), grid=grid, max_frequency=max_frequency, walls=walls, receivers=ears
    ) as duct:
        for at in across:
            duct.set_source(str(at), {"type": "ricker", "frequency": max_frequency / 2.3}, position=(0, *at))
        window = round(cells * cell_size / SPEED / duct.dt)  # the pulse passes in the first, and its echo in the second
        duct.run(2 * window)
        incident, reflected = np.fft.rfft(duct.receivers().mean(axis=0).reshape(2, window))
    frequencies = np.fft.rfftfreq(window, duct.dt)
    band = (frequencies >= 40) & (frequencies <= max_frequency)
    table = tuple((float(centre), absorption) for centre, absorption in BUILT_IN[material].absorption.items())
    admittance_at = partial(admittance_of, fit(table, max_frequency), bank(max_frequency))
    admittance = admittance_at(frequencies[band])
    # The scheme takes a wall's pressure from its cell's centre, half a cell before the wall, and steps its branches by
    # the trapezoid rule. No link of the FCC grid runs along the duct's edges, which makes its air less stiff.
    courant, turn = SPEED * duct.dt / cell_size, 2 * np.pi * frequencies[band] * duct.dt
    stiffness = 1 - 1 / width**2 if grid == "fcc" else 1
    shift = np.exp(2j * np.arcsin(np.sin(turn / 2) / (courant * stiffness**0.5)))  # a wave's factor from cell to cell
    loss = 1j * admittance_at(np.tan(turn / 2) / (np.pi * duct.dt)) * np.sin(turn) / (courant * stiffness) - 1
    return {
        "material": material,
        "frequencies": frequencies[band].tolist(),
        "found": np.abs(reflected[band] / incident[band]).tolist(),
        "exact": np.abs((1 - admittance) / (1 + admittance)).tolist(),
        "on_the_grid": np.abs((loss + 1 / shift) / (loss + shift)).tolist(),
    }


def tilt(client, grid, max_frequency):
    """Measure the decay of a box-shaped mesh, once aligned with the grid and once rotated about all three axes."""
    places = SIZE * np.random.default_rng(0).uniform(0.15, 0.85, (17, 3))
    return {
        name: _decay(client, grid, rotation, places, max_frequency)
        for name, rotation in {"aligned": Rotation.identity(), "tilted": TILT}.items()
    }


def free_field(client, grid, max_frequency):
    """Measure the level over 1/r in open air, in random directions, ending before any wall is heard."""
    chance, wavelength = np.random.default_rng(0), SPEED / max_frequency
    directions = Rotation.random(64, chance).apply((1, 0, 0))
    distances, source = chance.uniform(1, 2, 64) * wavelength, chance.uniform(5.4, 5.6, 3) * wavelength
    ears = [{"name": str(n), "position": at} for n, at in enumerate(source + directions * distances[:, None])]
    fields = {"size": [11 * wavelength] * 3, "grid": grid, "max_frequency": max_frequency, "receivers": ears}
    with client.create_response(**fields, source=source, duration=8.5 / max_frequency) as response:
        spectrum = response.spectrum(step=max_frequency / 40)
    levels = np.array([item.level for item in spectrum.items]) + 20 * np.log10(distances)[:, None]
    return {"shares": np.divide(spectrum.frequencies, max_frequency).tolist(), "levels": levels.tolist()}


def long_run(client, grid, steps):
    """Measure how a rigid room's energy and loudest pressure change over many steps, as a box and as a tilted mesh."""
    size, changes = SIZE / 10, {}
    mesh = _upload_box(client, TILT, size)
    rooms = {
        "box": ({"size": size}, Rotation.identity()),
        "tilted": ({"mesh": mesh.id, "materials": {"*": "rigid"}}, TILT),
    }
    for name, (fields, rotation) in rooms.items():
        with client.create_simulation(**fields, grid=grid, cell_size=0.05, progress_interval=steps) as room:
            chance = np.random.default_rng(0)
            for place in rotation.apply(size * chance.uniform(0.1, 0.9, (20, 3))):
                room.inject(chance.standard_normal(), position=place)
            energy, peak = room.run(1000).energy, np.abs(room.field()).max()
            changes[name] = {
                "energy": room.run(steps).energy / energy,
                "peak": float(np.abs(room.field()).max() / peak),
            }
    client.delete_mesh(mesh.id)
    return changes


def _upload_box(client, rotation, size):
    corners = rotation.apply(size * list(itertools.product((0, 1), repeat=3)))
    faces = "1 2 4 3", "5 6 8 7", "1 2 6 5", "3 4 8 7", "1 3 7 5", "2 4 8 6"
    obj = "".join([*(f"v {x} {y} {z}\n" for x, y, z in corners), *(f"f {face}\n" for face in faces)])
    return client.upload_mesh(obj.encode(), unit="m", format="obj")


def _decay(client, grid, rotation, places, max_frequency):
    mesh = _upload_box(client, rotation, SIZE)
    source, *ears = rotation.apply(places)
    with client.create_response(
        mesh=mesh.id,
        materials={"*": {"absorption": 0.15}},
        source=source,
        receivers=[{"name": str(number), "position": ear} for number, ear in enumerate(ears)],
        grid=grid,
        max_frequency=max_frequency,
        duration=0.8,
    ) as response:
        acoustics, decay = response.acoustics(), response.decay()
    client.delete_mesh(mesh.id)
    return {
        "bands": acoustics.bands,
        "t20": np.mean([item.t20 for item in acoustics.items], 0).tolist(),
        "level": np.mean([item.level for item in acoustics.items], 0).tolist(),
        "times": decay.times,
        "curves": np.mean([item.levels for item in decay.items], 0).tolist(),
    }
