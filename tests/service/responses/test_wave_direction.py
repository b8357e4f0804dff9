"""Directional sources and receivers in the wave band of a response. The boxes are too large for a reflection."""

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.service.acoustics.echograms import decibels, dft
from tests.service.direction import sofa_files
from tests.service.direction.closed_forms import SPEED, harmonics_near, near_field, piston, sphere, sphere_near, unit
from tests.service.geometry.shapes import box, obj, turned, two_rooms
from tests.service.responses.test_direction import upload_sofa
from tests.service.responses.test_full_band import finished, read, samples, upload
from tests.service.store.scripts import Response
from tests.wire import assert_problem

RATE, MIDDLE = 8000, np.array([2.01, 2.02, 1.99])
OPEN_AIR = {"size": [4, 4, 4], "max_frequency": 1000, "grid": "fcc", "duration": 0.0095}
PATH = np.array([0.71, 0.52, -0.43])
DISTANCE = np.linalg.norm(PATH)
TURNED = {"facing": [0, 2, 0], "up": [-1, 1, 0]}  # its left is −z
LOCAL = np.array([PATH[1], -PATH[2], -PATH[0]])
UPPER_OCTAVE = np.linspace(500, 1000, 6)
GRIDS = ["fcc", pytest.param("cubic", marks=pytest.mark.slow)]


def spectra(response, frequencies=UPPER_OCTAVE):
    heard = samples(response, sample_rate=RATE)
    fade = np.sin(np.pi / 2 * np.minimum(np.linspace(2.5, 0, heard.shape[1]), 1)) ** 2
    return dft((heard * fade).T, RATE, frequencies).T


def hear(http, *receivers, frequencies=UPPER_OCTAVE, path=PATH, **changes):
    """Each channel over an `omni` receiver in the same place."""
    at = {"position": list(MIDDLE - path / 2)}
    receivers = [{"name": str(number)} | at | each for number, each in enumerate([{}, *receivers])]
    heard = spectra(
        Response(http, **OPEN_AIR | changes, source=list(MIDDLE + path / 2), receivers=receivers), frequencies
    )
    return heard[1:] / heard[0]


def radiate(http, directivity, directions, frequencies=UPPER_OCTAVE, **changes):
    """The sound 1.3 m away in each direction of the source's frame, over that of an `omni` source."""
    room = OPEN_AIR | {"size": [5, 5, 5], "duration": 0.0105} | changes
    places = MIDDLE + 0.5 + 1.3 * unit(directions) @ [[0, 1, 0], [0, 0, -1], [-1, 0, 0]]
    receivers = [{"name": str(number), "position": list(place)} for number, place in enumerate(places)]
    aimed, omni = (
        spectra(Response(http, **room, source={"position": list(MIDDLE + 0.5)} | own, receivers=receivers), frequencies)
        for own in (TURNED | {"directivity": directivity}, {})
    )
    return aimed / omni


@pytest.mark.parametrize("grid", GRIDS)
def test_receivers_have_their_patterns_with_the_near_field(http, grid):
    types = {"type": "ambisonic", "order": 3}, {"type": "cardioid"}, {"type": "figure8"}, {"type": "binaural"}
    heard = hear(http, *(each | TURNED for each in types), grid=grid)
    expected = harmonics_near(3, LOCAL, UPPER_OCTAVE)
    ears = [sphere_near(side * unit(LOCAL)[1], DISTANCE, UPPER_OCTAVE) for side in (1, -1)]
    assert abs(heard - [*expected, (1 + expected[3]) / 2, expected[3], *ears]).max() < 0.07


@pytest.mark.slow
@pytest.mark.parametrize("grid", ["fcc", "cubic"])
def test_order_7_holds_at_the_top_of_the_band(http, grid):
    heard = hear(http, {"type": "ambisonic", "order": 7}, frequencies=[750, 1000], grid=grid)
    assert abs(heard - harmonics_near(7, PATH, [750, 1000])).max() < 0.12


@pytest.mark.slow
def test_the_first_order_holds_at_low_frequencies(http):
    frequencies, path = [40, 60, 100, 200], 3 * PATH
    room = {"size": [50, 50, 50], "max_frequency": 200, "grid": "fcc", "duration": 0.14}
    receivers = [{"name": "it", "position": [25, 25, 25], "type": "ambisonic"}]
    heard = spectra(Response(http, **room, source=list(25 + path), receivers=receivers), frequencies)
    assert abs(heard / heard[0] - harmonics_near(1, path, frequencies)).max() < 0.06


@pytest.mark.slow
def test_a_measured_head_gives_its_own_response(http):
    file = sofa_files.measured_head("kemar")
    with h5py.File(file) as kemar:
        directions = sofa_files.unit_vectors(kemar["SourcePosition"][:])
        nearest = np.argmax(directions @ unit([1, 1, 0.3]))
        expected = dft(kemar["Data.IR"][nearest].T, 44_100, UPPER_OCTAVE).T
    head, middle = {"name": "head", "type": "binaural", "hrtf": upload_sofa(http, file.read_bytes())}, np.full(3, 5)
    receivers = [each | {"position": list(middle - 1.5 * directions[nearest])} for each in ({"name": "omni"}, head)]
    room = OPEN_AIR | {"size": [10, 10, 10], "duration": 0.028}
    heard = spectra(Response(http, **room, source=list(middle + 1.5 * directions[nearest]), receivers=receivers))
    assert abs(heard[1:] / heard[0] - expected).max() < 0.1 * abs(expected).max()


@pytest.mark.parametrize("grid", GRIDS)
def test_a_receiver_beside_a_wall_hears_the_source_and_its_image(http, grid):
    at, source = np.array([0.07, 2, 2]), np.array([0.8, 2.6, 1.7])
    receivers = [{"name": "it", "position": list(at), "type": "ambisonic", "order": 2}]
    heard = spectra(Response(http, **OPEN_AIR | {"grid": grid}, source=list(source), receivers=receivers))
    paths = source - at, source * [-1, 1, 1] - at
    distances = np.linalg.norm(paths, axis=1)[:, None]
    pressures = np.exp(-2j * np.pi * UPPER_OCTAVE * distances / SPEED) / distances
    expected = sum(harmonics_near(2, path, UPPER_OCTAVE) * each for path, each in zip(paths, pressures, strict=True))
    turn = heard[0] / expected[0] / abs(heard[0] / expected[0])  # by the grid's dispersion
    assert abs(heard / turn - expected).max() < 0.2


@pytest.mark.slow
def test_the_steps_of_a_slanted_wall_do_not_swamp_the_higher_orders(http):
    """In SN3D, the channels of each order together have the energy of the pressure in a diffuse field."""
    degrees = 13, 7, 25
    mesh, rotation = upload(http, obj(turned(box((3, 2.4, 2)), degrees))), Rotation.from_euler("xyz", degrees, True)
    room = {
        "mesh": mesh,
        "materials": {"*": {"admittance": 0.03}},
        "max_frequency": 500,
        "grid": "fcc",
        "duration": 0.3,
    }
    receivers = [{"name": "it", "position": list(rotation.apply([0.03, 1.5, 1.1])), "type": "ambisonic", "order": 3}]
    response = Response(http, **room, source=list(rotation.apply([2.2, 0.5, 0.7])), receivers=receivers)
    energies = np.square(abs(spectra(response, np.arange(250, 500, 2)))).sum(axis=1)
    assert abs(10 * np.log10(np.add.reduceat(energies, [1, 4, 9]) / energies[0])).max() < 5
    assert any("holds only to order" in warning for warning in response.created["warnings"])


def test_cells_behind_a_wall_stay_out_of_both_balls(http):
    room = {"mesh": upload(http, obj(two_rooms())), "materials": {"*": "rigid"}, "max_frequency": 800, "grid": "fcc"}
    source = {"position": [0.93, 0.8, 0.5], "directivity": "talker"}
    receivers = [
        {"name": "here", "position": [0.3, 0.3, 0.5]},
        {"name": "beyond", "position": [1.07, 0.2, 0.5], "type": "ambisonic", "order": 2},
    ]
    heard = samples(Response(http, **room, duration=0.02, source=source, receivers=receivers), sample_rate=RATE)
    assert heard[0].any() and heard.shape == (10, 160) and not heard[1:].any()


@pytest.mark.parametrize("grid", GRIDS)
def test_a_cardioid_source_has_its_pattern(http, grid):
    directions = np.array([[1, 0, 0], [1, 1, 1], [0, 1, 0], [-1, 0, 2], [-1, 0, 0]])
    expected = (1 + unit(directions)[:, :1] * near_field([1], 1.3, UPPER_OCTAVE)) / 2
    assert abs(radiate(http, "cardioid", directions, grid=grid) - expected).max() < 0.06


def test_a_talker_radiates_what_an_ear_in_its_mouth_would_hear(http):
    directions = np.array([[1, 0, 0], [1, 1, 1], [0, 1, 0], [-1, 0, 2], [-1, 0, 0]])
    expected = [sphere_near(cosine, 1.3, UPPER_OCTAVE) / sphere(1, UPPER_OCTAVE) for cosine in unit(directions)[:, 0]]
    assert abs(radiate(http, "talker", directions) - expected).max() < 0.04


@pytest.mark.slow
def test_a_piston_beams_ahead_and_is_nearly_silent_behind(http):
    ahead, aside, *behind = radiate(http, {"piston": 0.15}, [[1, 0, 0], [1, 1, 0], [-1, 1, 0], [-1, 0, 0]])
    assert abs(decibels(ahead)).max() < 1
    assert abs(abs(aside) - piston(0.15, 0.5**0.5, UPPER_OCTAVE)).max() < 0.15
    assert decibels(behind).max() < -15


def test_receivers_near_a_piston_get_a_warning(http):
    source = {"position": [0.5, 1, 1], "directivity": {"piston": 0.1}}
    receivers = [{"name": "near", "position": [1.7, 1, 1]}, {"name": "far", "position": [3, 1, 1]}]
    response = Response(http, size=[3.5, 2, 2], max_frequency=400, duration=0.02, source=source, receivers=receivers)
    (warning,) = (each for each in response.created["warnings"] if "piston" in each)
    assert "'near'" in warning and "'far'" not in warning and "180 Hz" in warning


@pytest.mark.slow
def test_a_measured_source_has_its_gains(http):
    heard = radiate(http, {"sofa": upload_sofa(http, sofa_files.loudspeaker())}, sofa_files.AXES)
    assert abs(abs(heard) - sofa_files.loudspeaker_gains(sofa_files.AXES)[:, None]).max() < 0.16


@pytest.mark.slow
@pytest.mark.parametrize("directivity", ["omni", "talker"])
def test_the_bands_join_without_a_step(http, directivity):
    frequencies, path, middle = np.geomspace(250, 2000, 30), 3 * PATH, np.full(3, 8.0)
    room = {
        "method": "hybrid",
        "size": [16, 16, 16],
        "max_frequency": 500,
        "walls": "anechoic",
        "air": False,
        "rays": 1,
    }
    types = {"type": "ambisonic", "order": 2}, {"type": "binaural"}
    receivers = [{"name": each["type"], "position": list(middle - path / 2)} | each for each in types]
    source = {"position": list(middle + path / 2), "facing": [-1, 0, 0], "directivity": directivity}
    heard = spectra(Response(http, **room, duration=0.04, source=source, receivers=receivers), frequencies)
    ears = [sphere(side * unit(path)[1], frequencies) for side in (1, -1)]
    expected = np.array([*harmonics_near(2, 1e3 * path, frequencies), *ears]) / np.linalg.norm(path)
    if directivity == "talker":
        expected *= sphere(unit(path)[0], frequencies) / sphere(1, frequencies)
    loud = abs(expected).min(axis=1) > 0.1
    assert loud.sum() >= 8 and abs(decibels(heard[loud] / expected[loud])).max() < 1


def test_a_stored_response_gives_every_channel_and_figure(http):
    at = {"position": [2.2, 1.9, 1.2], "facing": [-1, -1, 0]}
    receivers = [{"name": "head", "type": "binaural"}, {"name": "omni"}, {"name": "sphere", "type": "ambisonic"}]
    room = {
        "size": [3.1, 2.7, 2.3],
        "walls": {"admittance": 0.05},
        "max_frequency": 400,
        "grid": "fcc",
        "duration": 0.5,
    }
    response = finished(http, **room, source=[0.7, 0.6, 1.4], receivers=[each | at for each in receivers])
    steps = response.receivers()
    assert steps.shape == (7, response.info()["step"]) and len(response.info()["channels"]) == 7
    assert abs(steps[3] - steps[2]).max() < 0.05 * abs(steps[2]).max()
    assert np.array_equal(response.get("receivers", start=700, stop=900)[0], steps[:, 700:900])
    head, omni, ambisonic = read(response, "acoustics")["items"]
    assert ambisonic["t30"] == pytest.approx(omni["t30"], rel=0.02)
    assert all(0.02 < each < 0.6 for each in ambisonic["lf"]) and min(head["iacc"]) > 0.7 and omni["lf"] is None
    assert np.array_equal(samples(response, receiver="sphere"), samples(response)[3:])


def test_a_source_among_the_cells_makes_a_smaller_ball_or_an_error(http):
    def near(distance):
        receivers = [{"name": "it", "position": [2 + distance, 2, 2], "type": "ambisonic", "order": 3}]
        return OPEN_AIR | {"source": [2, 2, 2], "receivers": receivers}

    assert_problem(http.post("/v1/responses", json=near(0.04)), 422, "receivers[0].position", "0.04 m from the source")
    response = Response(http, **near(0.15))
    assert any("holds only to order" in warning and "'it'" in warning for warning in response.created["warnings"])
    heard = spectra(response)
    assert abs(heard[3] / heard[0] + near_field([1], 0.15, UPPER_OCTAVE)[0]).max() < 0.2


@pytest.mark.slow
def test_air_that_is_one_cell_thin_is_rejected(http):
    sheet = {"mesh": upload(http, obj(box((2, 2, 0.05)))), "materials": {"*": "rigid"}, "cell_size": 0.05}
    receivers = [{"name": "it", "position": [1, 1, 0.02], "type": "ambisonic"}]
    refused = http.post(
        "/v1/responses", json=sheet | {"source": [0.3, 0.3, 0.02], "receivers": receivers, "duration": 0.01}
    )
    assert_problem(refused, 422, "receivers[0].position", "too thin")
