"""Directional sources and receivers of `geometric` responses, through the API."""

import io

import h5py
import numpy as np
import pytest
import soundfile
from scipy import signal, special

from ringd.export.wav import wav_bytes
from tests.service.acoustics.echograms import decibels, dft
from tests.service.direction import sofa_files
from tests.service.direction.closed_forms import SPEED, harmonics, octave, piston, sphere, unit
from tests.service.responses.test_full_band import (
    BOX_OBJ,
    GEOMETRIC,
    ROOF,
    SEATS,
    SOURCE,
    finished,
    read,
    samples,
    upload,
)
from tests.service.store.lives import Lives
from tests.service.store.scripts import Response
from tests.wire import assert_problem, ok, wait_for

RATE, MIDDLE = 48_000, np.array([5.0, 5, 5])
OPEN_AIR = {"method": "geometric", "size": [10, 10, 10], "walls": "anechoic", "air": False, "duration": 0.04, "rays": 1}
FREQUENCIES = np.geomspace(100, 16_000, 40)
AT = {"position": SEATS[0]["position"], "facing": [-1.2, -0.9, 0]}
RECEIVERS = [
    {"name": "head", "type": "binaural"} | AT,
    {"name": "omni"} | AT,
    {"name": "sphere", "type": "ambisonic", "order": 2} | AT,
    {"name": "front", "type": "cardioid"} | AT,
]
TALKER = {"position": SOURCE, "facing": [1, 1, 0], "directivity": "talker"}
STUDIO = GEOMETRIC | {"source": TALKER, "receivers": RECEIVERS, "bandwidth": 3000, "duration": 0.5, "rays": 5000}


def free_field(http, toward, receiver=None, source=None, frequencies=FREQUENCIES):
    """Each channel's transfer function over that of omnidirectional ends, for a source 3 m away in that direction."""
    receivers = [{"name": "it", "position": list(MIDDLE)} | (receiver or {})]
    emitter = {"position": list(MIDDLE + 3 * unit(toward))} | (source or {})
    heard = samples(Response(http, **OPEN_AIR, source=emitter, receivers=receivers))
    return dft(heard.T, RATE, frequencies).T * 3 * np.exp(2j * np.pi * frequencies * 3 / SPEED)


def upload_sofa(http, file):
    return ok(http.post("/v1/sofas", content=file), 201)["id"]


@pytest.fixture(scope="module")
def studio(wire):
    response = finished(wire, **STUDIO)
    yield response
    wire.delete(response.path)


def test_a_plane_wave_gives_the_spherical_harmonics(http):
    """The receiver faces +y with its top toward −x, so its left is −z."""
    found = free_field(http, [1, 2, 3], {"type": "ambisonic", "order": 7, "facing": [0, 2, 0], "up": [-1, 1, 0]})
    assert np.abs(found - harmonics(7, unit([2, -3, -1]))[:, None]).max() < 0.003


@pytest.mark.parametrize(("type", "gain"), [("cardioid", 0.2), ("figure8", -0.6), ("omni", 1)])
def test_a_microphone_has_the_gain_of_its_angle(http, type, gain):
    assert free_field(http, [4, 0, 3], {"type": type, "facing": [0, 0, -1]}) == pytest.approx(gain, abs=0.003)


def test_the_built_in_head_is_a_rigid_sphere(http):
    found, to_the_left = free_field(http, [-3, 1, 1], {"type": "binaural", "facing": [0, 1, 0]}), 3 / np.sqrt(11)
    np.testing.assert_allclose(found, [sphere(side * to_the_left, FREQUENCIES) for side in (1, -1)], atol=0.01)


@pytest.mark.parametrize(
    ("directivity", "facing", "expected"),
    [
        ("cardioid", [-0.6, 0.8, 0], 0.8),
        ("talker", [-1, 0, 0], 1),
        ("talker", [0.6, 0, 0.8], sphere(-0.6, FREQUENCIES) / sphere(1, FREQUENCIES)),
        ({"piston": 0.1}, [-0.6, 0.8, 0], piston(0.1, 0.6, FREQUENCIES)),
        ({"piston": 0.1}, [0.1, 1, 0], 0),
    ],
)
def test_a_source_has_the_gain_of_its_angle(http, directivity, facing, expected):
    [found] = free_field(http, [1, 0, 0], source={"directivity": directivity, "facing": facing})
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_measured_patterns_multiply_each_other(http):
    head, loudspeaker = (upload_sofa(http, file) for file in (sofa_files.head(), sofa_files.loudspeaker()))
    found = free_field(http, [0, 1, 0], {"type": "binaural", "hrtf": head}, {"directivity": {"sofa": loudspeaker}})
    assert np.abs(found - 0.8 * np.outer([1.5, 0.5], np.exp(-2j * np.pi * FREQUENCIES * 2 / RATE))).max() < 0.01
    for fields, cause in [
        ({"source": TALKER | {"directivity": {"sofa": head}}}, "a source needs one channel"),
        ({"receivers": [RECEIVERS[0] | {"hrtf": loudspeaker}]}, "needs a head's two ears"),
    ]:
        assert cause in assert_problem(http.post("/v1/responses", json=STUDIO | fields), 422)["detail"]
    for id in head, loudspeaker:
        http.delete(f"/v1/sofas/{id}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kemar", "ku100"])
def test_a_measured_head_in_free_field_gives_its_own_response(http, name):
    path = sofa_files.measured_head(name)
    hrtf = upload_sofa(http, path.read_bytes())
    with h5py.File(path) as file:
        [direction] = sofa_files.unit_vectors(file["SourcePosition"][300:301])
        expected = dft(file["Data.IR"][300].T, file["Data.SamplingRate"][0], FREQUENCIES).T
    found = free_field(http, direction, {"type": "binaural", "hrtf": hrtf})
    http.delete(f"/v1/sofas/{hrtf}")
    assert decibels(np.abs(found - expected).max() / np.abs(expected).max()) < -40


def test_a_response_lists_its_channels_and_its_source_as_given(studio):
    info = ok(studio.http.get(f"/v1/responses/{studio.created['id']}"))
    names = ["left", "right", "omni", *(f"acn{number}" for number in range(9)), "cardioid"]
    receivers = ["head"] * 2 + ["omni"] + ["sphere"] * 9 + ["front"]
    assert info["channels"] == [{"receiver": r, "name": name} for r, name in zip(receivers, names, strict=True)]
    assert info["source"] == TALKER


def test_samples_have_every_channel_of_the_chosen_receivers(studio):
    whole = samples(studio, sample_rate=8000)
    assert whole.shape == (13, 4000)
    np.testing.assert_array_equal(samples(studio, sample_rate=8000, receiver=["front", "head"]), whole[[12, 0, 1]])
    np.testing.assert_allclose([whole[3], (whole[3] + whole[6]) / 2], whole[[2, 12]], atol=1e-6)
    wav = studio.http.get(f"{studio.path}/response?sample_rate=8000", headers={"Accept": "audio/wav"})
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(wav.content), dtype="float32")[0].T, whole)


def test_a_sound_is_played_in_each_of_a_receivers_channels(studio):
    dry = np.random.default_rng(0).normal(size=(1, 500)).astype(np.float32)
    reply = studio.http.post(f"{studio.path}/auralize?receiver=head", content=wav_bytes(dry, 8000))
    expected = signal.fftconvolve(dry, samples(studio, sample_rate=8000, receiver="head"))
    np.testing.assert_allclose(soundfile.read(io.BytesIO(reply.content))[0].T, expected, atol=1e-5)


def test_figures_decays_and_spectra_have_an_item_for_each_receiver(studio):
    head, omni, ambisonic, _ = items = read(studio, "acoustics")["items"]
    assert [(bool(item["lf"]), bool(item["iacc"])) for item in items] == [(0, 1), (0, 0), (1, 0), (0, 0)]
    assert ambisonic | {"receiver": "omni", "lf": None} == omni
    assert all(0.1 < lf < 0.33 for lf in ambisonic["lf"]) and head["iacc"][0] > 0.95 > 0.7 > head["iacc"][-1]
    decays = read(studio, "decay")["items"]
    assert decays[1]["levels"] == decays[2]["levels"] != decays[0]["levels"]
    spectrum, first = read(studio, "spectrum", step=100), samples(studio, sample_rate=8000)[[0, 2, 3, 12]]
    expected = decibels(dft(first.T, 8000, spectrum["frequencies"][:-3])).T
    np.testing.assert_allclose([item["level"][:-3] for item in spectrum["items"]], expected, atol=0.5)


def test_a_source_excites_a_room_by_the_power_that_it_radiates(http):
    """A piston's power is (1 − J₁(2ka)/ka)/(ka)² of an omnidirectional source's."""

    def late_levels(directivity):
        room = GEOMETRIC | {"walls": {"absorption": 0.05, "scattering": 1}, "receivers": SEATS[:1], "duration": 0.3}
        source = {"position": SOURCE, "directivity": directivity}
        response = Response(http, **room | {"source": source, "rays": 10_000, "bandwidth": 3000, "air": False})
        [item], [decay] = (read(response, name)["items"] for name in ("acoustics", "decay"))
        heard = 10 ** (np.array(decay["levels"]) / 10)
        return np.array(item["level"]) + 10 * np.log10((heard[:, 50] - heard[:, 200]) / (1 - heard[:, 200]))

    frequencies, weights = np.stack([octave(62.5 * 2**band) for band in range(6)], axis=1)
    ka = 2 * np.pi * 0.1 / SPEED * frequencies
    omni, expected = late_levels("omni"), 10 * np.log10(np.vecdot((1 - special.j1(2 * ka) / ka) / ka**2, weights))
    assert late_levels({"piston": 0.1}) - omni == pytest.approx(expected, abs=0.3)
    assert late_levels("cardioid") - omni == pytest.approx(-4.77, abs=0.2)


@pytest.mark.parametrize(
    ("receiver", "source", "status", "cause"),
    [
        ({"facing": [0, 0, 0]}, {}, 422, "facing: is zero"),
        ({}, {"facing": [0, 0, 0]}, 422, "facing: is zero"),
        ({"facing": [0, 1, 0], "up": [0, -2, 0]}, {}, 422, "lies along facing"),
        ({}, {"up": [3, 3, 0]}, 422, "lies along facing"),
        ({"hrtf": "nobody"}, {}, 404, "no SOFA file 'nobody'"),
        ({}, {"directivity": {"sofa": "nothing"}}, 404, "no SOFA file 'nothing'"),
        ({}, {"directivity": "trumpet"}, 422, "'talker'"),
        ({"order": 2}, {}, 422, "order"),
    ],
)
def test_a_bad_direction_is_rejected_with_its_cause(http, receiver, source, status, cause):
    body = STUDIO | {"receivers": [RECEIVERS[0] | receiver], "source": TALKER | source}
    for path in "responses", "simulations/estimate":
        assert cause in assert_problem(http.post(f"/v1/{path}", json=body), status)["detail"]


def test_too_many_directional_receivers_are_rejected_at_once(http):
    receivers = [RECEIVERS[3] | {"name": str(number)} for number in range(4000)]
    body = STUDIO | {"receivers": receivers, "bandwidth": 20_000}
    assert "4000 of them have a direction" in assert_problem(http.post("/v1/responses", json=body), 413)["detail"]


@pytest.mark.slow
def test_a_killed_response_goes_on_to_the_same_samples_though_its_head_was_deleted(tmp_path):
    with Lives(tmp_path, "--max-replay-seconds", "1") as lives:
        hrtf, on_gpu = upload_sofa(lives.http, sofa_files.head()), lives.http.get("/v1/devices").text.count("cuda")
        room = {"size": None, "mesh": upload(lives.http, BOX_OBJ + ROOF), "materials": {"*": STUDIO["walls"]}}
        body = STUDIO | room | {"receivers": [RECEIVERS[0] | {"hrtf": hrtf}], "rays": 30_000_000 if on_gpu else 200_000}
        expected, killed = samples(Response(lives.http, **body)), Response(lives.http, **body)
        wait_for(lambda: (lives.files(killed) / "rays.npz").exists(), 60)
        killed.do("pause")
        lives.http.delete(f"/v1/sofas/{hrtf}").raise_for_status()
        lives.kill()
        lives.start()
        killed.do("resume")
        np.testing.assert_array_equal(samples(killed), expected)
