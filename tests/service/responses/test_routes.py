import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from ringd_client import AsyncClient, Conflict
from tests.wire import assert_problem, ok

NAMES = ["near", '=1+1,"far"']
ROOM = {
    "size": [3, 2.4, 2],
    "max_frequency": 200,
    "walls": {"absorption": 0.15},
    "source": [0.5, 0.6, 0.7],
    "duration": 0.8,
    "receivers": [{"name": NAMES[0], "position": [1.4, 1, 1]}, {"name": NAMES[1], "cell": [15, 12, 3]}],
    "maps": [{"axis": "y", "position": 1.2, "frequencies": [57, 150]}],
}
ENDLESS = ROOM | {"size": [9, 9, 9], "duration": 3000}
RESULTS = ["response", "acoustics", "decay", "spectrum", "modes", "maps/0"]


def start(wire, body):
    answer = wire.post("/v1/responses", json=body)
    assert ok(answer, 201)["state"] in ("running", "completed")
    return answer.headers["Location"]


@pytest.fixture(scope="module")
def done(wire):
    path = start(wire, ROOM)
    ok(wire.get(f"{path}/acoustics?wait=true"))
    yield path
    wire.delete(path)


@pytest.fixture
def endless(wire):
    path = start(wire, ENDLESS)
    yield path
    wire.delete(path)


def array(answer):
    assert (answer.status_code, answer.headers["content-type"]) == (200, "application/x-npy")
    return np.load(io.BytesIO(answer.content))


def test_a_response_runs_by_itself_and_completes(wire, done):
    info = ok(wire.get(done))
    assert (info["state"], info["steps_remaining"]) == ("completed", 0)
    assert info["step"] * info["dt"] == pytest.approx(0.8, abs=info["dt"])
    assert info["id"] in [item["id"] for item in ok(wire.get("/v1/responses"))["items"]]
    asked = ok(wire.get(f"/v1/responses/{info['id']}"))
    assert (asked["source"], asked["duration"], asked["maps"]) == (ROOM["source"], 0.8, ROOM["maps"])


def test_the_wav_holds_the_arrays_samples(wire, done):
    samples = array(wire.get(f"{done}/response"))
    rate, sound = wavfile.read(io.BytesIO(wire.get(f"{done}/response", headers={"Accept": "audio/wav"}).content))
    assert (rate, samples.shape, sound.dtype) == (48_000, (2, 38_400), np.float32)
    assert np.array_equal(sound.T, samples)
    assert np.array_equal(array(wire.get(f"{done}/response", params={"receiver": NAMES[1]})), samples[1:])


def test_the_spectrum_is_the_responses_dft(wire, done):
    spectrum, samples = ok(wire.get(f"{done}/spectrum?step=1.25")), array(wire.get(f"{done}/response?sample_rate=2000"))
    frequencies = np.array(spectrum["frequencies"])
    levels = 20 * np.log10(np.abs(np.fft.rfft(samples)))[:, (frequencies / 1.25).round().astype(int)]
    differences = levels - [item["level"] for item in spectrum["items"]]
    assert np.abs(differences[(frequencies > 20) & (levels > -10)]).max() < 0.7


def test_the_csv_holds_the_spectrum_and_no_formula(wire, done):
    spectrum, answer = ok(wire.get(f"{done}/spectrum")), wire.get(f"{done}/spectrum", headers={"Accept": "text/csv"})
    header, *rows = csv.reader(io.StringIO(answer.text))
    assert answer.headers["content-type"].startswith("text/csv")
    assert header == ["frequency", "near level", "near phase", f"'{NAMES[1]} level", f"'{NAMES[1]} phase"]
    columns = [item[name] for item in spectrum["items"] for name in ("level", "phase")]
    assert np.array(rows, float).T.tolist() == [spectrum["frequencies"], *columns]


def test_parameters_are_those_of_the_response(wire, done):
    """Against the textbook's way: a causal filter, a backward integral and a line."""
    from scipy import signal

    acoustics, samples = ok(wire.get(f"{done}/acoustics")), array(wire.get(f"{done}/response?sample_rate=4000"))
    assert (acoustics["bands"], [item["receiver"] for item in acoustics["items"]]) == ([63, 125], NAMES)
    for item, heard in zip(acoustics["items"], samples, strict=True):
        octave = signal.butter(4, [125 / 2**0.5, 125 * 2**0.5], "bandpass", fs=4000, output="sos")
        energy = np.cumsum(signal.sosfilt(octave, heard)[::-1] ** 2)[::-1]
        curve = 10 * np.log10(energy / energy[0])
        [within] = np.nonzero((curve < -5) & (curve > -35))
        assert item["t30"][1] == pytest.approx(-60 / np.polyfit(within / 4000, curve[within], 1)[0], rel=0.05)
        assert item["level"][1] == pytest.approx(10 * np.log10(energy[0] * 4000 / (2 * 125 / 2**0.5)), abs=0.5)
        assert item["c50"][1] == pytest.approx(10 * np.log10(item["d50"][1] / (1 - item["d50"][1])))


def test_a_map_is_an_array_or_a_picture(wire, done):
    nx, _, nz = ok(wire.get(done))["shape"]
    levels = array(wire.get(f"{done}/maps/0"))
    assert levels.shape == (2, nx, nz)
    assert levels[0, [0, -1]].min() > levels[0, nx // 2].max() + 6  # the first mode along x has its node midway
    assert np.array_equal(array(wire.get(f"{done}/maps/0?frequency=150")), levels[1:])
    assert Image.open(io.BytesIO(wire.get(f"{done}/maps/0", headers={"Accept": "image/png"}).content)).size == (nx, nz)


@pytest.mark.parametrize(
    ("query", "status", "word"),
    [
        ("maps/1", 404, "has 1"),
        ("maps/0?frequency=58", 422, "57"),
        ("response?receiver=nobody", 404, "near"),
        ("response?sample_rate=0", 422, "sample_rate"),
        ("spectrum?step=500", 422, "step"),
        ("spectrum?step=0.00001", 413, "step"),
    ],
)
def test_a_bad_query_names_its_cause(wire, done, query, status, word):
    assert_problem(wire.get(f"{done}/{query}"), status, word)


@pytest.mark.parametrize(
    ("change", "status", "word"),
    [
        ({"max_frequency": None}, 422, "max_frequency"),
        ({"source": [9, 1, 1]}, 422, "source"),
        ({"duration": 0}, 422, "duration"),
        ({"duration": 1e-6}, 422, "duration"),
        ({"duration": 1e30}, 413, "duration"),
        ({"history": 0.1}, 422, "history"),
        ({"air": {"temperature": 20, "humidity": 101}}, 422, "humidity"),
        ({"maps": [{"axis": "z", "position": 5, "frequencies": [100]}]}, 422, "maps[0].position"),
        ({"maps": [{"axis": "z", "position": 1, "frequencies": [201]}]}, 422, "maps[0].frequencies"),
    ],
)
def test_a_bad_body_names_its_cause(wire, change, status, word):
    assert_problem(wire.post("/v1/responses", json=ROOM | change), status, word)


def test_an_estimate_takes_a_responses_body(wire):
    assert ok(wire.post("/v1/simulations/estimate", json=ROOM | {"air": {}}))["seconds"] > 0


def test_results_are_refused_until_it_completes(wire, endless):
    for name in RESULTS:
        assert_problem(wire.get(f"{endless}/{name}"), 409, "wait=true")


@pytest.mark.parametrize("ending", ["cancel", "terminate", "delete"])
def test_a_wait_ends_with_its_response(wire, endless, ending):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wire.get, f"{endless}/acoustics?wait=true")
        ok(wire.post(f"{endless}/commands", json={"type": "ping"}))
        wire.delete(endless) if ending == "delete" else wire.post(f"{endless}/commands", json={"type": ending})
        assert_problem(waiting.result(), 404 if ending == "delete" else 409)


def test_a_plain_simulation_has_no_such_results(wire, lab):
    with lab.create_simulation(shape=(4, 4, 4)) as plain:
        for name in RESULTS:
            assert_problem(wire.get(f"/v1/simulations/{plain.id}/{name}?wait=true"), 409, "/v1/responses")


def test_a_response_may_have_only_maps(lab):
    with lab.create_response(**ROOM | {"receivers": [], "duration": 0.1}) as response:
        assert (response.response().shape, response.modes()) == ((0, 4800), [])
        assert response.acoustics().items == response.spectrum().items == []
        assert np.isfinite(response.map()).all()


def test_a_lossless_room_neither_drifts_nor_claims_a_decay(lab):
    with lab.create_response(**ROOM | {"walls": "rigid", "duration": 6}) as response:
        first, *_, last = np.array_split(response.response(1000)[0], 6)
        acoustics = response.acoustics()
    assert last.std() == pytest.approx(first.std(), rel=0.1) and abs(last.mean()) < 0.02 * last.std()
    assert acoustics.items[0].t20 == acoustics.items[0].edt == [None, None]
    assert "simulate for longer" in acoustics.warnings[0]


async def test_the_async_client_reads_the_same(lab, wire, done):
    async with AsyncClient(lab.url) as client:
        async with await client.create_response(**ROOM) as again:
            assert np.array_equal(await again.response(), array(wire.get(f"{done}/response")))
            assert (await again.decay(receivers="near")).items[0].levels[0][0] == 0
            assert (await again.response_wav())[:4] == b"RIFF" and (await again.map_png())[1:4] == b"PNG"
        async with await client.create_response(**ENDLESS) as unfinished:
            with pytest.raises(Conflict):
                await unfinished.modes(wait=False)


def test_a_response_that_ends_before_the_sound_arrives_names_the_duration(client):
    receivers = [{"name": "far", "position": [24, 1, 1.3]}]
    room = {"size": [25, 3, 3], "source": [1, 1, 1.3], "receivers": receivers, "max_frequency": 180}
    with client.create_response(**room, duration=0.04) as response:
        [warning] = [text for text in response.acoustics().warnings if "'far'" in text]
    assert warning.startswith("duration: 0.04 s is too short") and f"{23 / 343:.3g} s" in warning
