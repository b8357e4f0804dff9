"""An impulse response as a SOFA file, as sofar and libmysofa read it."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from ringd.direction.sofa.srir import srir_bytes
from ringd_client import InvalidRequest
from ringd_client.models import ResponseSpec, SimulationInfo

ROOM = {"size": (2, 1.5, 1), "cell_size": 0.1, "source": (0.5, 0.4, 0.3), "duration": 0.05}
RECEIVERS = [{"name": 'Saal "Ö" 音', "position": (1.5, 1, 0.5)}, {"name": "cell", "cell": (1, 2, 3)}]


def by_sofar(file, folder):
    (folder / "room.sofa").write_bytes(file)
    read = pytest.importorskip("sofar").read_sofa(folder / "room.sofa")
    read.verify(mode="write")  # which is stricter than reading
    return read


def by_libmysofa(file, folder):
    if not shutil.which("mysofa2json"):
        pytest.skip("libmysofa-utils is not installed")
    (folder / "room.sofa").write_bytes(file)
    return json.loads(subprocess.check_output(["mysofa2json", folder / "room.sofa"]).decode(errors="replace"))


def written(receivers, source=(1, 1, 1), count=5):
    spec = ResponseSpec(method="geometric", size=(5, 4, 3), source=source, duration=1, receivers=receivers)
    info = SimulationInfo.model_construct(id=16 * "a", origin=(0, 0, 0), size=spec.size, created_at="2030-01-02T03:04Z")
    return srir_bytes(spec, info, spec.receivers, np.ones((len(spec.channels), count), np.float32), 48_000)


def test_sofar_reads_the_samples_and_the_places(client, tmp_path):
    response = client.create_response(**ROOM, receivers=RECEIVERS)
    file = by_sofar(response.response_sofa(8000), tmp_path)
    assert (file.GLOBAL_SOFAConventions, file.Data_SamplingRate) == ("SingleRoomSRIR", 8000)
    assert np.array_equal(file.Data_IR, response.response(8000)[None])
    assert list(file.ReceiverDescriptions) == ['Saal "Ö" 音: omni', "cell: omni"]
    places = file.ListenerPosition + file.ReceiverPosition[..., 0]
    assert places == pytest.approx(np.array([[1.5, 1, 0.5], [0.15, 0.25, 0.35]]))
    assert file.SourcePosition[0] == pytest.approx(ROOM["source"])
    assert file.RoomCornerB[0] == pytest.approx(ROOM["size"])


def test_libmysofa_reads_the_receivers_that_were_chosen(client, tmp_path):
    response = client.create_response(**ROOM, receivers=RECEIVERS)
    file = by_libmysofa(response.response_sofa(8000, receivers="cell"), tmp_path)
    samples = file["Variables"]["Data.IR"]
    assert file["Attributes"]["SOFAConventions"] == "SingleRoomSRIR"
    assert (samples["DimensionNames"], samples["Dimensions"]) == (["M", "R", "N"], [1, 1, 400])
    assert samples["Values"] == pytest.approx(response.response(8000)[1], rel=1e-5)
    assert file["Variables"]["ListenerPosition"]["Values"] == pytest.approx([0.15, 0.25, 0.35])


def test_each_channel_of_a_directional_receiver_is_written(client, tmp_path):
    receivers = [{"name": type, "type": type, "position": (1.5, 1, 0.5)} for type in ("ambisonic", "binaural")]
    room = {key: ROOM[key] for key in ("size", "source", "duration")}
    response = client.create_response(**room, method="geometric", rays=500, bandwidth=2000, receivers=receivers)
    chosen = {"sample_rate": 8000, "receivers": ["binaural", "ambisonic"]}
    file = by_sofar(response.response_sofa(**chosen), tmp_path)
    assert np.array_equal(file.Data_IR, response.response(**chosen)[None]) and file.Data_IR.shape == (1, 6, 400)
    assert list(file.ReceiverDescriptions[1:3]) == ["binaural: right", "ambisonic: acn0"]


def test_a_response_without_receivers_is_rejected(client):
    with pytest.raises(InvalidRequest, match="no receivers"):
        client.create_response(**ROOM).response_sofa()


def test_a_single_head_is_the_listener(tmp_path):
    head = {"name": "head", "position": (3, 2, 1), "type": "binaural", "facing": (0, 2, 0)}
    file = by_sofar(written([head], {"position": (1, 1, 1), "facing": (0, 0, -1), "up": (0, 1, 0)}), tmp_path)
    assert [file.ListenerPosition.tolist(), file.ListenerView.tolist()] == [[[3, 2, 1]], [[0, 1, 0]]]
    assert [file.SourceView.tolist(), file.SourceUp.tolist()] == [[[0, 0, -1]], [[0, 1, 0]]]
    assert file.ReceiverPosition[..., 0] == pytest.approx(np.array([[0, 0.0875, 0], [0, -0.0875, 0]]))

    other = {"name": "other", "position": (4, 2, 1), "type": "ambisonic"}
    file = by_sofar(written([other, head]), tmp_path)
    assert file.ReceiverView[..., 0].tolist() == 4 * [[1, 0, 0]] + 2 * [[0, 1, 0]]
    assert file.ReceiverPosition[4:, 0, 0] == pytest.approx([-1.0875, -0.9125])


@pytest.mark.slow
def test_libmysofa_reads_a_file_of_over_32_mib(tmp_path):
    file = written([{"name": "ball", "position": (3, 2, 1), "type": "ambisonic", "order": 7}], count=70_000)
    assert by_libmysofa(file, tmp_path)["Variables"]["Data.IR"]["Dimensions"] == [1, 64, 70_000]
