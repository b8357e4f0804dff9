"""The route that plays a sound in a room, by convolving it with a receiver's impulse response."""

from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from ringd.errors import Invalid
from ringd.export.wav import wav_bytes
from ringd.export.wav_reader import Sound, read_wav
from ringd_client.models import ResponseSpec
from ringd_kernels.fft.convolution import ConvolutionCall, resolve_convolution
from ringd_kernels.fft.engine import FftEngine, convolve_into
from ringd_kernels.fft.spec import ArraySpec
from ringd_kernels.util.arrays import Float32Array

from ..codecs.npy import BINARY, raw_response
from ..disconnects import while_connected
from ..routing import ReservationDep, StateDep, new_router, read_body
from .results import WAV, ResponseDep, read_samples, result_route

_READING_COPIES = 6  # of a file's size: it is joined from chunks, and an 8-bit sample becomes a float32 and a flag
_WRITING_COPIES = 3  # of the result: by channel, interleaved, and in its file

router = new_router("/v1", "responses")


@result_route(
    "auralize",
    router.post,
    response_class=Response,
    responses={200: {"content": {WAV: BINARY}}},
    openapi_extra={"requestBody": {"required": True, "content": {WAV: BINARY}}},
)
async def auralize(
    response: ResponseDep,
    state: StateDep,
    reservation: ReservationDep,
    request: Request,
    receiver: Annotated[str | None, Query(description="A receiver's name. Required if there are several.")] = None,
) -> Response:
    """Convolve a WAV, which is the body whatever its Content-Type, with each channel of a receiver's impulse response.

    The sound's channels are averaged. The result is a float32 WAV at the same rate, and is not normalised.
    """
    name = _only_receiver(response.spec) if receiver is None else receiver

    def arrived(chunk: bytes) -> None:
        reservation.add(_READING_COPIES * len(chunk), "its WAV")

    with state.batches.admit():
        file = await read_body(request, state.limits.audio_bytes, "a WAV", arrived)
        sound = await state.batches.run(read_wav, file, state.limits.audio_seconds)
    del file
    reservation.resize(sound.samples.nbytes)

    async def play() -> tuple[bytes, str]:
        channels = await read_samples(response, state, reservation, [name], sound.rate, as_wav=True)
        dry, room = (ArraySpec(x.shape, x.dtype) for x in (sound.samples, channels))
        call = resolve_convolution(dry, room)
        reservation.add(_WRITING_COPIES * call.result.nbytes, "its response")
        with state.batches.admit(), state.devices.placing(None) as device:
            async with state.batches.slots(device, reservation.size):
                return await state.batches.run(_play, device.fft, call, sound, channels)

    wav, kernel = await while_connected(request, play())
    return raw_response(np.frombuffer(wav, np.uint8), headers={"Content-Type": WAV, "Ringd-Kernel": kernel})


def _only_receiver(spec: ResponseSpec) -> str:
    names = [receiver.name for receiver in spec.receivers]
    if not names:
        raise Invalid("receiver: this response has no receivers, so there is nowhere to listen")
    if len(names) > 1:
        raise Invalid(f"receiver: choose one with ?receiver=; this response has {', '.join(map(repr, names)):.400}")
    return names[0]


def _play(engine: FftEngine, call: ConvolutionCall, sound: Sound, channels: Float32Array) -> tuple[bytes, str]:
    """Return the WAV of the convolution, and the name of the kernel that ran."""
    heard = np.empty(call.result.shape, np.float32)
    kernel = convolve_into(heard, engine, call, sound.samples, channels)
    if not np.isfinite(heard).all():
        peak = np.abs(sound.samples).max()
        raise Invalid(f"the result overflows float32; the WAV's samples reach {peak:.3g}, so scale them to ±1")
    return wav_bytes(heard, sound.rate), kernel
