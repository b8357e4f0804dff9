import io

import httpx
import numpy as np
import pytest
from scipy.io import wavfile

from ringd.export.wav import wav_bytes
from ringd_client import AsyncClient, Conflict
from tests.service.limits.tight import begin, read_response
from tests.wire import assert_problem, wait_for

SEATS = [{"name": "near", "position": [1.4, 1, 1]}, {"name": "far & away", "position": [2.5, 2, 1.4]}]
ROOM = {"size": [3, 2.4, 2], "max_frequency": 200, "source": [0.5, 0.6, 0.7], "duration": 0.3, "receivers": SEATS}
STEREO = np.random.default_rng(0).integers(-32768, 32768, (2, 5000), np.int16)
SOUND = wav_bytes(STEREO, 8000)


@pytest.fixture(scope="module")
def room(lab):
    with lab.create_response(**ROOM) as response:
        response.acoustics()
        yield response


def assert_heard(file, dry, impulse_response, rate):
    expected = np.convolve(dry, impulse_response.astype(float))
    got_rate, heard = wavfile.read(io.BytesIO(file))
    assert (got_rate, heard.dtype, heard.shape) == (rate, np.float32, expected.shape)
    assert 0 < np.abs(heard - expected).max() < 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("kind", ["responses", "simulations"])
def test_the_result_is_the_full_convolution_with_the_receivers_response(wire, room, kind):
    response = wire.post(f"/v1/{kind}/{room.id}/auralize", params={"receiver": "far & away"}, content=SOUND)
    assert response.headers.get_list("Content-Type") == ["audio/wav"]
    assert_heard(response.content, STEREO.mean(axis=0) / 32768, room.response(8000)[1], 8000)


def test_the_client_takes_a_path_and_a_long_sound(room, tmp_path):
    dry = np.random.default_rng(1).standard_normal(300_000, np.float32)
    wavfile.write(tmp_path / "dry.wav", 1000, dry)
    assert_heard(room.auralize(tmp_path / "dry.wav", "near"), dry, room.response(1000)[0], 1000)


async def test_the_only_receiver_is_the_default_and_the_client_waits(wire):
    async with AsyncClient(str(wire.base_url)) as client:
        room = await client.create_response(**ROOM | {"receivers": SEATS[:1]})
        heard = await room.auralize(SOUND)
        assert_heard(heard, STEREO.mean(axis=0) / 32768, (await room.response(8000))[0], 8000)
        await room.delete()


def test_an_unfinished_response_is_a_conflict_unless_the_request_waits(wire, lab):
    with lab.create_response(**ROOM | {"size": [9, 9, 9], "duration": 3000}) as endless:
        with pytest.raises(Conflict):
            endless.auralize(SOUND, "near", wait=False)
        path = f"/v1/responses/{endless.id}/auralize?wait=true&receiver="
        assert_problem(wire.post(path + "near", content=SOUND[:-1]), 422, "truncated")
        assert_problem(wire.post(path + "nobody", content=SOUND), 404, "'nobody'", "'near'")


@pytest.mark.parametrize("route", ["auralize", "response", "spectrum"])
def test_a_request_ends_when_its_client_leaves(wire, lab, route):
    def count_abandoned():
        lines = wire.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if f'/{route}"' in line and '"400"' in line)

    method, body = ("POST", SOUND) if route == "auralize" else ("GET", b"")
    with lab.create_response(**ROOM | {"size": [9, 9, 9], "duration": 300}) as unfinished:
        wire.post(f"/v1/simulations/{unfinished.id}/commands", json={"type": "pause"}).raise_for_status()
        path = f"/v1/responses/{unfinished.id}/{route}?wait=true&receiver=near"
        before = count_abandoned()
        with pytest.raises(httpx.ReadTimeout):
            wire.request(method, path, content=body, timeout=0.1)
        wait_for(lambda: count_abandoned() > before)


@pytest.mark.parametrize(
    ("query", "file", "status", "words"),
    [
        ("", SOUND, 422, ["?receiver=", "'near', 'far & away'"]),
        ("?receiver=near", b"", 422, ["empty"]),
        ("?receiver=near", wav_bytes(np.zeros((1, 6010), np.int16), 10), 413, ["601 seconds", "--max-audio-seconds"]),
        ("?receiver=near", wav_bytes(np.full((1, 999), 3e38, np.float32), 8000), 422, ["overflows"]),
    ],
    ids=["no receiver", "no body", "too long", "too loud"],
)
def test_a_bad_request_is_rejected_with_the_cause(wire, room, query, file, status, words):
    assert_problem(wire.post(f"/v1/responses/{room.id}/auralize{query}", content=file), status, *words)


def test_a_huge_file_is_rejected_before_it_is_sent(wire, room):
    connection = begin(wire, f"POST /v1/responses/{room.id}/auralize?receiver=near", Content_Length=1 << 30)
    assert_problem(read_response(connection), 413, "256 MiB", "WAV")
