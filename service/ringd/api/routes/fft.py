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
from ringd_kernels.fft.spec import Array, Call, Side, resolve

from ..batch.context import Batch, BatchDep
from ..batch.result import Outcome, documented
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
    ) -> Response:
        x, asked = await _receive(batch, FftBatch, FftOptions, n=n, axis=axis, norm=norm, layout=layout)
        lengths, planar = None if asked.n is None else [asked.n], asked.layout == "planar"
        return await _fft(batch, x, resolve(function, x.shape, x.dtype, lengths, [asked.axis], asked.norm, planar))

    return route


def _over_many_axes(function: str) -> Route:
    async def route(
        batch: BatchDep,
        s: PerAxis = None,
        axes: PerAxis = None,
        norm: Norm | None = None,
        layout: Layout | None = None,
    ) -> Response:
        x, asked = await _receive(batch, FftnBatch, FftnOptions, s=s, axes=axes, norm=norm, layout=layout)
        planar = asked.layout == "planar"
        return await _fft(batch, x, resolve(function, x.shape, x.dtype, asked.s, asked.axes, asked.norm, planar))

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
    """scale·x + bias on float32, rounded once. Numbers in JSON are rounded to float32 first."""
    x, asked = await _receive(batch, TransformBatch, TransformOptions, scale=scale, bias=bias)
    if x.dtype.char != ("d" if batch.intake.given == JSON else "f"):
        raise Invalid(f"the array should be real, and in binary float32; got {x.dtype.name}")
    targets = batch.named.targets(Side(x.shape, np.dtype(np.float32)), in_place=True)
    batch.expect_answer(0 if targets else 4 * x.size, least_json_bytes(x.shape, x.dtype))

    def work() -> Outcome:
        with np.errstate(over="ignore"):
            source = x if isinstance(x, BufferArray) else np.require(x, np.float32, ("C", "A", "W"))
        y = targets[0] if targets else np.empty(x.shape, np.float32) if isinstance(x, BufferArray) else source
        return _outcome(y, batch.device.fft.affine(asked.scale, asked.bias, source.reshape(-1), y.reshape(-1)))

    return await batch.finish(work)


async def _receive(batch: Batch, whole: type[Options], options: type[Options], **query: Any) -> tuple[Operand, Options]:
    """The array and its options, which in JSON make one `whole`."""
    batch.intake.negotiate(JSON, NPY)
    if batch.intake.given == JSON:
        body = await batch.intake.json(whole, **query)
        assert isinstance(body, JsonArray)
        return await batch.run(read_array, body), body
    asked = batch.intake.options(options, **query)
    (x,) = await (await batch.intake.binary()).arrays(1, expected="one array")
    return x, asked


async def _fft(batch: Batch, x: Operand, call: Call | None) -> Response:
    if call is None:
        return await _unchanged(batch, x)
    fourier, targets = call.fourier, batch.named.targets(call.answer, in_place=True)
    direct, shape = bool(targets) and call.in_order, (call.items, *fourier.target.shape)
    copies = 2 if call.planar and not fourier.planar else 1  # planes along another axis go by way of pairs
    size = copies * call.items * (fourier.source.nbytes * (not call.takes(x)) + fourier.target.nbytes * (not direct))
    fetched = x.nbytes if isinstance(x, BufferArray) and not call.takes(x) else 0
    batch.expect_answer(size + fetched, least_json_bytes(call.shape, fourier.target.dtype))

    def work() -> Outcome:
        if direct:
            return _outcome(
                targets[0], batch.device.fft.fourier(fourier, call.gather(x), targets[0].reshape(*shape), batch.kernel)
            )
        y = np.empty(shape, fourier.target.dtype)
        kernel = batch.device.fft.fourier(fourier, call.gather(x), y, batch.kernel)
        return _deliver(call.scatter(y), targets, kernel)

    return await batch.finish(work)


async def _unchanged(batch: Batch, x: Operand) -> Response:
    """A transform over no axes."""
    targets = batch.named.targets(Side(x.shape, x.dtype), in_place=True)
    batch.expect_answer(x.nbytes * isinstance(x, BufferArray), least_json_bytes(x.shape, x.dtype))
    return await batch.finish(lambda: _deliver(np.asarray(x), targets, "none"))


def _deliver(y: Array, targets: list[BufferArray], kernel: str) -> Outcome:
    for target in targets:
        target[...] = y
    return _outcome(y, kernel)


def _outcome(y: Operand, kernel: str) -> Outcome:
    return Outcome(kernel, lambda: write_array(np.asarray(y)), [y])
