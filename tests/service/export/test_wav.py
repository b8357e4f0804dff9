"""No WAV is handed out that libsndfile cannot open."""

import io

import numpy as np
import pytest
import soundfile

from ringd.errors import Invalid
from ringd.export.wav import audible_wav, wav_bytes
from ringd_client import InvalidRequest


@pytest.mark.parametrize("write", [wav_bytes, audible_wav])
def test_a_wav_has_at_most_the_channels_that_libsndfile_opens(write):
    assert soundfile.info(io.BytesIO(write(np.ones((1024, 3), np.float32), 100))).channels == 1024
    with pytest.raises(Invalid, match="1024 channels"):
        write(np.ones((1025, 3), np.float32), 100)


@pytest.mark.slow
def test_more_receivers_than_that_are_read_in_parts_or_as_an_array(client):
    receivers = [{"name": str(number), "cell": (2, 2, 2)} for number in range(1025)]
    response = client.create_response(
        size=(0.4, 0.4, 0.4), cell_size=0.1, source=(0.1, 0.1, 0.1), duration=0.01, receivers=receivers
    )
    with pytest.raises(InvalidRequest, match=r"would have 1025.*\?receiver="):
        response.response_wav(2000)
    part, _ = soundfile.read(io.BytesIO(response.response_wav(2000, receivers=["0", "1024"])), dtype="float32")
    assert np.array_equal(part.T, response.response(2000)[[0, 1024]])
