"""What a SOFA file's pattern is, in each way that the file may be written, and which files are rejected."""

import os

import h5py
import numpy as np
import pytest

from ringd.direction.measured import Measurements
from ringd.direction.sofa.importer import read_sofa
from ringd.direction.sofa.parser import parse
from ringd.errors import Invalid
from ringd.isolation import Oversized, Unreadable
from tests.service.direction.sofa_files import (
    AXES,
    SMALL_HEAD,
    ear_gains,
    head,
    loudspeaker,
    loudspeaker_gains,
    measured_head,
    sofa,
    spherical,
    unit_vectors,
)

FREQUENCIES = np.array([0, 63, 1000, 4321, 15_000.0])
TO_THE_LEFT = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1.0]])  # the axes of something that faces +y


def response(file, directions=AXES, frequencies=FREQUENCIES):
    """(directions, channels, frequencies)"""
    return Measurements.join(*parse(file)).pattern().response(directions, frequencies, 343).transpose(1, 0, 2)


def delayed(gains, seconds):
    return gains[..., None] * np.exp(-2j * np.pi * np.multiply.outer(seconds, FREQUENCIES))


@pytest.mark.parametrize("name", ["kemar", "ku100"])
def test_a_measured_head_gives_its_own_spectra_in_its_own_directions(name):
    with h5py.File(measured_head(name)) as file:
        responses, positions, [rate] = (file[key][()] for key in ("Data.IR", "SourcePosition", "Data.SamplingRate"))
    frequencies = np.geomspace(20, 20_000, 40)
    exact = responses @ np.exp(-2j * np.pi * np.outer(np.arange(responses.shape[-1]) / rate, frequencies))
    found = response(measured_head(name).read_bytes(), unit_vectors(positions), frequencies)
    assert abs(found - exact).max() < 1e-3 * abs(exact).max()


def test_directions_that_are_left_out_of_a_measured_head_are_interpolated_without_a_comb_filter():
    with h5py.File(measured_head("ku100")) as file:
        responses, positions = file["Data.IR"][()], file["SourcePosition"][()]
    known = np.arange(len(positions)) % 4 == 0
    sparse = head({"Data.IR": responses[known], "SourcePosition": ("spherical", positions[known])})
    directions, levels = unit_vectors(positions), 20 * np.log10(abs(np.fft.rfft(responses)[..., 1:22]))  # to 8 kHz
    found = response(sparse, directions[~known], np.fft.rfftfreq(128, 1 / 48_000)[1:22])
    errors = 20 * np.log10(abs(found)) - levels[~known]
    of_nearest = levels[known][(directions[~known] @ directions[known].T).argmax(axis=1)] - levels[~known]
    assert abs(errors).mean() < abs(of_nearest).mean() and abs(errors.mean(axis=(0, 1))).max() < 0.5


def test_the_gap_below_a_head_is_as_loud_as_its_rim():
    azimuths, frequencies = np.arange(0, 360, 30), np.geomspace(200, 8000, 30)
    rings = [np.stack([azimuths, np.full(12, elevation)], axis=1) for elevation in (-40, -65, -90)]
    found = response(measured_head("kemar").read_bytes(), unit_vectors(np.concatenate(rings)), frequencies)
    rim, *gap = 20 * np.log10(abs(found).reshape(3, -1, len(frequencies)).mean(axis=1))
    assert abs(np.array(gap) - rim).max() < 1.5


def in_radians(file):
    file["SourcePosition"][:, :2] = np.radians(file["SourcePosition"][:, :2])
    file["SourcePosition"].attrs["Units"] = "radian, radian, metre"


TURNTABLE = {
    "SourcePosition": ("cartesian", [[2.0, 0, 0]]),
    "ListenerView": ("cartesian", AXES * [1, -1, -1]),
    "ListenerUp": [[0, 0, 1], [0, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 1], [-1, 0, 0]],
}
FACING_Y = {"SourcePosition": ("cartesian", AXES @ TO_THE_LEFT), "ListenerView": ("spherical", [90, 0, 1])}
SAME_HEADS = {
    "spherical": SMALL_HEAD,
    "general": head(conventions="GeneralFIR"),
    "cartesian": head({"SourcePosition": ("cartesian", 3 * AXES)}),
    "radians": head(edit=in_radians),
    "no radius": head({"SourcePosition": ("spherical", spherical(AXES) * [1, 1, 0])}),
    "off the origin": head({"SourcePosition": ("cartesian", AXES + 5), "ListenerPosition": ("cartesian", [[5, 5, 5]])}),
    "facing +y": head(FACING_Y),
    "spherical up": head(FACING_Y | {"ListenerUp": [[0, 90, 1]]}),
    "default up": head(FACING_Y | {"ListenerUp": [[0, 0, 1]]}),
    "view of no length": head({"ListenerView": ("spherical", [0, 0, 0]), "ListenerUp": [[0, 0, 1]]}),
    "turntable": head(TURNTABLE),
    "ears swapped in name": head({"ReceiverPosition": ("cartesian", [[0, -0.09, 0], [0, 0.09, 0]])}),
    "also nearer": head(
        {
            "Data.IR": np.concatenate([np.ones((6, 2)), ear_gains(AXES)])[..., None] * np.eye(8)[2],
            "SourcePosition": ("cartesian", np.concatenate([0.2 * AXES, 2 * AXES])),
        }
    ),
}


@pytest.mark.parametrize("name", SAME_HEADS)
def test_positions_may_be_written_in_many_ways(name):
    assert response(SAME_HEADS[name]) == pytest.approx(delayed(ear_gains(AXES), 2 / 48_000), abs=1e-3)


@pytest.mark.parametrize("rate", [32_000, 44_100, 192_000])
@pytest.mark.parametrize("delays", [[[3, 40.5]], np.arange(12).reshape(6, 2) * 7.25])
def test_gain_and_delay_are_kept_at_any_sample_rate(rate, delays):
    found = response(head({"Data.SamplingRate": [rate], "Data.Delay": delays}))
    assert found == pytest.approx(delayed(ear_gains(AXES), (2 + np.array(delays)) / rate), abs=1e-3)


def test_a_head_may_be_given_as_spectra():
    spectra = np.fft.rfft(ear_gains(AXES)[..., None] * np.eye(64)[10])
    variables = {"Data.Real": spectra.real, "Data.Imag": spectra.imag, "N": np.fft.rfftfreq(64, 1 / 48_000)}
    found = response(head(variables | {"Data.IR": None}, conventions="SimpleFreeFieldHRTF"))
    assert found == pytest.approx(delayed(ear_gains(AXES), 10 / 48_000), abs=0.03)


def clicks(shape):
    return {"Data.IR": loudspeaker_gains(AXES).reshape(shape) * np.eye(8)[0], "Data.SamplingRate": [48_000]}


SAME_LOUDSPEAKERS = {
    "spectra": loudspeaker(),
    "facing +y": loudspeaker({"ReceiverPosition": ("cartesian", AXES @ TO_THE_LEFT), "SourceView": [[0, 1, 0]]}),
    "microphone array": sofa("GeneralFIR", clicks((1, 6, 1)) | {"ReceiverPosition": ("cartesian", AXES[..., None])}),
    "as a head is": sofa("GeneralFIR", clicks((6, 1, 1)) | {"SourcePosition": ("cartesian", AXES)}),
    "moving microphone": sofa(
        "GeneralFIR", clicks((6, 1, 1)) | {"ListenerPosition": ("cartesian", AXES), "ReceiverPosition": [[0, 0, 0]]}
    ),
}


@pytest.mark.parametrize("name", SAME_LOUDSPEAKERS)
def test_a_directivity_may_be_written_in_many_ways(name):
    assert response(SAME_LOUDSPEAKERS[name]) == pytest.approx(delayed(loudspeaker_gains(AXES)[:, None], 0), abs=1e-3)


@pytest.mark.parametrize("conventions", ["SimpleFreeFieldHRIR", "GeneralFIR", "FreeFieldDirectivityTF"])
def test_what_sofar_writes_is_read(conventions, tmp_path):
    sofar = pytest.importorskip("sofar")
    file = sofar.Sofa(conventions)
    if conventions == "FreeFieldDirectivityTF":
        gains = loudspeaker_gains(AXES)[:, None]
        file.N, file.ReceiverPosition = [100, 1000], spherical(AXES)
        file.Data_Real, file.Data_Imag = np.tile(gains, (1, 1, 2)), np.zeros((1, 6, 2))
        for text in "Description", "EmitterDescriptions":  # which sofar 1.3 cannot write with netCDF4 1.7.6
            file.delete(text)
    else:
        gains = ear_gains(AXES)
        file.Data_IR, file.Data_Delay, file.SourcePosition = gains[..., None] * np.eye(4)[0], [[0, 0]], spherical(AXES)
    sofar.write_sofa(tmp_path / "file.sofa", file)
    assert response((tmp_path / "file.sofa").read_bytes()) == pytest.approx(delayed(gains, 0), abs=1e-3)


def unwritten(*shape):
    return head({"Data.IR": None}, lambda file: file.create_dataset("Data.IR", shape, "f4", chunks=True))


BROKEN = {
    "not an HDF5": b"RIFF" + bytes(100),
    "cut short": SMALL_HEAD[:1500],
    "no attribute SOFAConventions": head(conventions=""),
    "got 'SingleRoomSRIR'": head(conventions="SingleRoomSRIR"),
    "no variable Data.IR": head({"Data.IR": None}),
    "should hold numbers": head({"Data.IR": "text"}),
    "Data.IR should have the shape": head({"Data.IR": np.ones((6, 8))}),
    "Data.IR is empty": head({"Data.IR": np.ones((6, 2, 0))}),
    "not finite": head({"Data.IR": np.where(np.eye(8)[3], np.nan, np.ones((6, 2, 8)))}),
    "silent": unwritten(6, 2, 8),
    "Data.SamplingRate should be 1,000": head({"Data.SamplingRate": [44.1]}),
    "Data.Delay should have the shape": head({"Data.Delay": [[1, 2, 3]]}),
    "SourcePosition should have the shape": head({"SourcePosition": ("cartesian", AXES[:5])}),
    "SourcePosition has no Type": head({"SourcePosition": AXES}),
    "elevations beyond": head({"SourcePosition": ("spherical", spherical(AXES)[:, [1, 0, 2]])}),
    "at the centre": head({"SourcePosition": ("cartesian", AXES * [1, 1, 0])}),
    "the same positions": head({"SourcePosition": ("cartesian", [[1, 0, 0]])}),
    "along one line": head({"ListenerUp": [[1, 0, 0]]}),
    "N should hold the 8 frequencies": loudspeaker({"N": np.ones(8)}),
    "Data.Imag should have the shape": loudspeaker({"Data.Imag": np.ones((1, 6, 7))}),
}
TOO_LARGE = {
    "16,777,216": unwritten(10**6, 2, 10**6),
    "131,072": unwritten(10**6, 2, 1),
    "65 receivers": head({"Data.IR": np.ones((6, 65, 1))}),
    "limit is 1 s": head({"Data.Delay": [[0, 10**5]]}),
}


@pytest.mark.parametrize("words", BROKEN | TOO_LARGE)
def test_a_bad_file_is_rejected_with_the_cause(words):
    with pytest.raises(Unreadable, match=words) as raised:
        parse((BROKEN | TOO_LARGE)[words])
    assert isinstance(raised.value, Oversized) == (words in TOO_LARGE)


def link_out(file, path):
    file["Data.IR"] = h5py.ExternalLink(path, "/Data.IR")


def link_to_a_link_out(file, path):
    file["other"], file["Data.IR"] = h5py.ExternalLink(path, "/"), h5py.SoftLink("/other/Data.IR")


def store_outside(file, path):
    file.create_dataset("Data.IR", (6, 2, 8), "f8", external=[(path, 0, 768)])


def be_virtual(file, path):
    layout = h5py.VirtualLayout((6, 2, 8), "f8")
    layout[:] = h5py.VirtualSource(path, "Data.IR", (6, 2, 8))
    file.create_virtual_dataset("Data.IR", layout)


@pytest.mark.timeout(20, method="thread")
@pytest.mark.parametrize("refer", [link_out, link_to_a_link_out, store_outside, be_virtual])
def test_a_file_never_opens_another(refer, tmp_path):
    other = str(tmp_path / "other.sofa")
    file = head({"Data.IR": None}, lambda file: refer(file, other))
    os.mkfifo(other)  # so that opening it would block
    with pytest.raises(Unreadable, match="must hold all of its own data"):
        parse(file)


def test_a_file_never_loads_a_plugin():
    def compress(file):
        file.create_dataset("Data.IR", (6, 2, 8), "f8", compression=32015, allow_unknown_filter=True)

    with pytest.raises(Unreadable, match="plugin 32015"):
        parse(head({"Data.IR": None}, compress))


@pytest.mark.slow
def test_a_file_with_damaged_bytes_is_read_or_rejected():
    whole, random, rejected = np.frombuffer(measured_head("kemar").read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(12):
        damaged = whole.copy()
        damaged[random.integers(8, 40_000, 5)] ^= 0xFF  # where the structure is
        try:
            assert read_sofa(damaged.tobytes()).data.shape == (710, 2, 512)
        except Invalid:
            rejected += 1
    assert rejected
