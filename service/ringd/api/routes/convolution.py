"""The route for `scipy.signal.fftconvolve`."""

import numpy as np
from fastapi import Response

from ringd_client.models import ConvolveBatch, ConvolveMode, ConvolveOptions, JsonArray
from ringd_kernels.buffers.array import Operand
from ringd_kernels.fft.convolution import resolve_convolution
from ringd_kernels.fft.engine import convolve_into
from ringd_kernels.fft.spec import ArraySpec

from ..batch.context import Batch, BatchDep
from ..batch.result import BatchResult, documented
from ..codecs.json_arrays import least_json_bytes, read_numbers, write_array
from ..codecs.negotiation import JSON, NPY
from ..routing import new_router

router = new_router("/v1", "fft")


@router.post("/convolve", **documented(ConvolveBatch, JsonArray, NPY))
async def convolve(batch: BatchDep, mode: ConvolveMode | None = None) -> Response:
    """`scipy.signal.fftconvolve(a, b, mode, axes=-1)` of two real arrays, whose other axes are broadcast."""
    a, b, options = await _receive(batch, mode)
    call = resolve_convolution(ArraySpec(a.shape, a.dtype), ArraySpec(b.shape, b.dtype), options.mode)
    result, targets = call.result, batch.buffers.targets(call.result)
    size = call.copied_bytes(a, b) + (0 if targets else result.nbytes)
    batch.reserve_response(size, least_json_bytes(result.shape, result.dtype))

    def work() -> BatchResult:
        y = targets[0] if targets else np.empty(result.shape, result.dtype)
        kernel = convolve_into(y, batch.device.fft, call, a, b, batch.kernel)
        return BatchResult(kernel, lambda: write_array(np.asarray(y)), [y])

    return await batch.finish(work)


async def _receive(batch: Batch, mode: ConvolveMode | None) -> tuple[Operand, Operand, ConvolveOptions]:
    batch.request.negotiate(JSON, NPY)
    if batch.request.content_type == JSON:
        body = await batch.request.json(ConvolveBatch, mode=mode)
        return await batch.run(lambda: (read_numbers("a", body.a), read_numbers("b", body.b), body))
    options = batch.request.options(ConvolveOptions, mode=mode)
    a, b = await (await batch.request.binary()).arrays(2, expected="two arrays, a and then b")
    return a, b, options
