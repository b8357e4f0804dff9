import io
import struct

import numpy as np
import pytest
import soundfile

from ringd.errors import Invalid, TooLarge
from ringd.export.wav_reader import read_wav

PCM = struct.pack("<4h", -32768, 16384, 0, 32767)
SCALED = [-1, 0.5, 0, 32767 / 32768]


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + bytes(len(content) % 2)


def fmt(tag=1, channels=1, rate=8000, bits=16, padding=0):
    frame = channels * (bits // 8 + padding)
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, rate, rate * frame, frame, bits))


def riff(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)


def written(samples, subtype, format="WAV", **options):
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, subtype, format=format, **options)
    return file.getvalue()


@pytest.mark.parametrize("bits", [16, 24, 32])
def test_pcm_is_scaled_to_one_and_its_channels_are_averaged(bits):
    top = 1 << bits - 1
    data = b"".join(value.to_bytes(bits // 8, "little", signed=True) for value in (-top, -top, top // 2, 0))
    sound = read_wav(riff(fmt(channels=2, rate=44_100, bits=bits), chunk(b"data", data)))
    assert (sound.samples.tolist(), sound.samples.dtype, sound.rate) == ([-1, 0.25], np.float32, 44_100)


@pytest.mark.parametrize(("format", "endian"), [("WAV", "BIG"), ("WAV", "FILE"), ("WAVEX", "FILE"), ("RF64", "FILE")])
@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
def test_floats_keep_their_level_in_each_container(format, endian, subtype):
    samples = np.random.default_rng(0).normal(0, 5, (100_001, 3))
    file = written(samples, subtype, format, endian=endian)
    np.testing.assert_allclose(read_wav(file).samples, samples.mean(axis=1), atol=2e-6)
    with pytest.raises(Invalid, match="truncated"):
        read_wav(file[:-1])


def test_other_chunks_are_skipped():
    file = riff(chunk(b"JUNK", b"data!"), fmt(), chunk(b"abcd", b"x"), chunk(b"data", PCM), chunk(b"id3 ", b"tags"))
    assert read_wav(file).samples.tolist() == SCALED


@pytest.mark.parametrize(
    ("whole", "data"),
    [(2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000), (0x80000024, 0x80000000), (0, 0), (36, 0), (8, 0), (0, 8)],
)
def test_a_streamed_file_is_read_to_its_end(whole, data):
    assert read_wav(riff(fmt(), chunk(b"data", PCM, data), size=whole)).samples.tolist() == SCALED


def test_a_huge_rf64_file_that_is_cut_short_is_rejected():
    file = written(np.zeros(99), "PCM_16", "RF64")
    with pytest.raises(Invalid, match="truncated"):
        read_wav(file[:28] + struct.pack("<Q", 5 << 30) + file[36:])


def test_a_file_that_is_cut_anywhere_is_rejected():
    file = riff(fmt(), chunk(b"data", PCM))
    for size in range(4, len(file)):
        with pytest.raises(Invalid, match="truncated"):
            read_wav(file[:size])


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "empty"),
        (riff(fmt(), chunk(b"data", b"")), "no samples"),
        (riff(fmt(), chunk(b"data", b""), chunk(b"id3 ", b"tags")), "no samples"),
        (written(np.zeros(99), "PCM_16", "FLAC"), "not a WAV.*fLaC"),
        (written(np.zeros(999), "IMA_ADPCM"), "compressed, as IMA ADPCM"),
        (written(np.zeros(99), "ULAW"), "compressed, as U-Law"),
        (riff(fmt(tag=0x161), chunk(b"data", PCM)), "compressed"),
        (riff(chunk(b"data", PCM)), "cannot be read"),
        (riff(fmt(channels=0), chunk(b"data", PCM)), "[Cc]hannel"),
        (riff(fmt(rate=0), chunk(b"data", PCM)), "sample rate"),
        (riff(fmt(rate=2_000_000), chunk(b"data", PCM)), "sample rate"),
        (riff(fmt(), bytes(99_999)), "data chunk"),
        (riff(fmt(channels=2, bits=24, padding=1), chunk(b"data", PCM)), "24 bits but take 4 bytes"),
        (riff(fmt(tag=3), chunk(b"data", PCM)), "sample size"),
        (riff(fmt(), chunk(b"data", PCM, 3 << 30)), "truncated.*3221225472 bytes"),
        (written([0, 1, np.nan], "FLOAT"), "sample 2.*not finite"),
        (written([[np.inf, -np.inf]], "FLOAT"), "sample 0.*not finite"),
        (written([0, 1e300], "DOUBLE"), "sample 1.*not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_rejected_with_the_cause(file, cause):
    with pytest.raises(Invalid, match=cause):
        read_wav(file)


def test_the_length_has_a_limit():
    assert len(read_wav(written(np.zeros(16_000), "PCM_16"), 2).samples) == 16_000
    with pytest.raises(TooLarge, match=r"2\.000125 seconds.*--max-audio-seconds"):
        read_wav(written(np.zeros(16_001), "PCM_16"), 2)
