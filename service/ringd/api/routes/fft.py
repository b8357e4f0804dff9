"""Routes for SciPy's eight FFTs, and for scale·x + bias."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Query, Response
from pydantic import BaseModel, BeforeValidator

from ringd.errors import Invalid
from ringd_client.models import (
    FftBatch,
    FftnBatch,
    FftnOptions,
    FftOptions,
    JsonArray,
    Layout,
    Norm,
    TransformBatch,
    TransformOptions,
)
from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.fft.spec import Array, ArraySpec, precision_of, resolve

from ..batch.context import Batch, BatchDep
from ..batch.result import BatchResult, documented
from ..codecs.json_arrays import least_json_bytes, read_array, write_array
from ..codecs.negotiation import JSON, NPY
from ..routing import new_router

Options = TypeVar("Options", bound=BaseModel)
Route = Callable[..., Awaitable[Response]]
PerAxis = Annotated[
    list[int] | None,
    BeforeValidator(lambda values: [] if values == [""] else values),
    Query(description="Once for each axis; or once, and empty, for none."),
]

router = new_router("/v1", "fft")


def _over_one_axis(function: str) -> Route:
    async def route(
        batch: BatchDep,
        n: int | None = None,
        axis: int | None = None,
        norm: Norm | None = None,
        layout: Layout | None = None,
        scale: float | None = None,
    ) -> Response:
        x, options = await _receive(batch, FftBatch, FftOptions, n=n, axis=axis, norm=norm, layout=layout, scale=scale)
        return await _fft(batch, function, x, None if options.n is None else [options.n], [options.axis], options)

    return route


def _over_many_axes(function: str) -> Route:
    async def route(
        batch: BatchDep,
        s: PerAxis = None,
        axes: PerAxis = None,
        norm: Norm | None = None,
        layout: Layout | None = None,
        scale: float | None = None,
    ) -> Response:
        x, options = await _receive(
            batch, FftnBatch, FftnOptions, s=s, axes=axes, norm=norm, layout=layout, scale=scale
        )
        return await _fft(batch, function, x, options.s, options.axes, options)

    return route


def _register(function: str, route: Route, body: type[BaseModel]) -> None:
    description = f"`scipy.fft.{function}`, with its arguments, dtypes and edge cases."
    schema = documented(body, JsonArray, NPY)
    router.add_api_route(f"/fft/{function}", route, methods=["POST"], name=function, description=description, **schema)


for _function in "fft", "ifft", "rfft", "irfft":
    _register(_function, _over_one_axis(_function), FftBatch)
    _register(f"{_function}n", _over_many_axes(f"{_function}n"), FftnBatch)


@router.post("/transform", **documented(TransformBatch, JsonArray, NPY))
async def transform(batch: BatchDep, scale: float | None = None, bias: float | None = None) -> Response:
    """Compute scale·x + bias on float32, with a single rounding. Numbers in JSON are rounded to float32 first."""
    x, options = await _receive(batch, TransformBatch, TransformOptions, scale=scale, bias=bias)
    if x.dtype.char != ("d" if batch.request.content_type == JSON else "f"):
        raise Invalid(f"the array should be real, and in binary float32; got {x.dtype.name}")
    targets = batch.buffers.targets(ArraySpec(x.shape, np.dtype(np.float32)), in_place=True)
    batch.reserve_response(0 if targets else 4 * x.size, least_json_bytes(x.shape, x.dtype))

    def work() -> BatchResult:
        with np.errstate(over="ignore"):
            source = x if isinstance(x, BufferArray) else np.require(x, np.float32, ("C", "A", "W"))
        y = targets[0] if targets else np.empty(x.shape, np.float32) if isinstance(x, BufferArray) else source
        return _result(y, batch.device.fft.affine(options.scale, options.bias, source.reshape(-1), y.reshape(-1)))

    return await batch.finish(work)


async def _receive(
    batch: Batch, json_body: type[Options], options: type[Options], **query: Any
) -> tuple[Operand, Options]:
    """Read the array and its options. A JSON body holds both, and a binary one has its options in the query."""
    batch.request.negotiate(JSON, NPY)
    if batch.request.content_type == JSON:
        body = await batch.request.json(json_body, **query)
        assert isinstance(body, JsonArray)
        return await batch.run(read_array, body), body
    parsed = batch.request.options(options, **query)
    (x,) = await (await batch.request.binary()).arrays(1, expected="one array")
    return x, parsed


async def _fft(
    batch: Batch,
    function: str,
    x: Operand,
    lengths: list[int] | None,
    axes: list[int] | None,
    options: FftOptions | FftnOptions,
) -> Response:
    call = resolve(function, x.shape, x.dtype, lengths, axes, options.norm, options.layout == "planar", options.scale)
    if call is None:
        return await _over_no_axes(batch, x, options.scale)
    spec, targets = call.spec, batch.buffers.targets(call.result, in_place=True)
    direct, shape = bool(targets) and call.in_order, (call.items, *spec.target.shape)
    copies = 2 if call.planar and not spec.planar else 1  # planes along another axis go by way of pairs
    size = copies * call.items * (spec.source.nbytes * (not call.reads_directly(x)) + spec.target.nbytes * (not direct))
    fetched = x.nbytes if isinstance(x, BufferArray) and not call.reads_directly(x) else 0
    batch.reserve_response(size + fetched, least_json_bytes(call.shape, spec.target.dtype))

    def work() -> BatchResult:
        if direct:
            return _result(
                targets[0], batch.device.fft.execute(spec, call.gather(x), targets[0].reshape(*shape), batch.kernel)
            )
        y = np.empty(shape, spec.target.dtype)
        kernel = batch.device.fft.execute(spec, call.gather(x), y, batch.kernel)
        return _deliver(call.scatter(y), targets, kernel)

    return await batch.finish(work)


async def _over_no_axes(batch: Batch, x: Operand, scale: float) -> Response:
    """Respond with the input itself, as SciPy does, or with its scaled copy in a transform's precision."""
    result = ArraySpec(x.shape, x.dtype if scale == 1 else np.result_type(x.dtype, precision_of(x.dtype)))
    targets = batch.buffers.targets(result, in_place=True)
    size = x.nbytes * isinstance(x, BufferArray) + result.nbytes * (scale != 1)
    batch.reserve_response(size, least_json_bytes(result.shape, result.dtype))

    def work() -> BatchResult:
        with np.errstate(all="ignore"):
            y = x if scale == 1 else np.multiply(np.asarray(x), scale, dtype=result.dtype)
        return _deliver(np.asarray(y), targets, "none")

    return await batch.finish(work)


def _deliver(y: Array, targets: list[BufferArray], kernel: str) -> BatchResult:
    for target in targets:
        target[...] = y
    return _result(y, kernel)


def _result(y: Operand, kernel: str) -> BatchResult:
    return BatchResult(kernel, lambda: write_array(np.asarray(y)), [y])
