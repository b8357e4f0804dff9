"""Routes for SciPy's eight FFTs, and for scale·x + bias."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Query, Response
from pydantic import BaseModel, BeforeValidator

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
from ringd_kernels.device import Device
from ringd_kernels.fft import Array, Call, resolve
from ringd_kernels.transformer import Transformer

from ..errors import Invalid
from .batch import Batch, TheBatch, documented
from .media import JSON, NPY
from .nested import least_json_bytes, read_array, write_array
from .routing import new_router

Options = TypeVar("Options", bound=BaseModel)
Route = Callable[..., Awaitable[Response]]
PerAxis = Annotated[
    list[int] | None,
    BeforeValidator(lambda values: [] if values == [""] else values),
    Query(description="Once for each axis; or once, and empty, for none."),
]

router = new_router("/v1", "fft")


@cache
def transformer_of(device: Device) -> Transformer:
    return device.backend.transformer(device)


def _over_one_axis(function: str) -> Route:
    async def route(
        batch: TheBatch,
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
        batch: TheBatch,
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
async def transform(batch: TheBatch, scale: float | None = None, bias: float | None = None) -> Response:
    """scale·x + bias on float32, rounded once. Numbers in JSON are rounded to float32 first."""
    x, asked = await _receive(batch, TransformBatch, TransformOptions, scale=scale, bias=bias)
    if x.dtype.char != ("d" if batch.given == JSON else "f"):
        raise Invalid(f"the array should be real, and in binary float32; got {x.dtype.name}")
    batch.expect_answer(4 * x.size, least_json_bytes(x.shape, x.dtype))
    transformer = transformer_of(batch.device)

    def work() -> tuple[Array, str]:
        with np.errstate(over="ignore"):
            y = np.require(x, np.float32, ("C", "A", "W"))
        flat = y.reshape(-1)
        return y, transformer.affine(asked.scale, asked.bias, flat, flat)

    return await _answer(batch, *await batch.run(work))


async def _receive(batch: Batch, whole: type[Options], options: type[Options], **query: Any) -> tuple[Array, Options]:
    """The array and its options, which in JSON make one `whole`."""
    batch.negotiate(JSON, NPY)
    if batch.given == JSON:
        body = await batch.json(whole, **query)
        assert isinstance(body, JsonArray)
        return await batch.run(read_array, body), body
    asked = batch.options(options, **query)
    (x,) = await (await batch.binary()).arrays(1, expected="one array")
    return x, asked


async def _fft(batch: Batch, x: Array, call: Call | None) -> Response:
    if call is None:
        batch.expect_answer(0, least_json_bytes(x.shape, x.dtype))
        return await _answer(batch, x, "none")
    fourier = call.fourier
    source, target = fourier.source, fourier.target
    copies = 2 if call.planar and not fourier.planar else 1  # planes along another axis go by way of pairs
    size = copies * call.items * (source.nbytes + target.nbytes)
    batch.expect_answer(size, least_json_bytes(call.shape, target.dtype))
    transformer = transformer_of(batch.device)

    def work() -> tuple[Array, str]:
        y = np.empty((call.items, *target.shape), target.dtype)
        kernel = transformer.fourier(fourier, call.gather(x), y, batch.kernel)
        return call.scatter(y), kernel

    return await _answer(batch, *await batch.run(work))


async def _answer(batch: Batch, y: Array, kernel: str) -> Response:
    return await batch.answer(kernel, partial(write_array, y), y)
