"""Every batch route that responds with arrays, from buffers and into them."""

from functools import cache, partial
from itertools import product

import numpy as np
import pytest

from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing.reference import random_bytes
from tests.service.batches.cases import (
    Case,
    fixed,
    fourier,
    node_parts,
    nodes,
    planar,
    ragged,
    transform,
    twigs,
    uneven,
)
from tests.service.batches.wire import LOCATIONS, Buffer, arrays, batch, listed, no_content
from tests.wire import NPY, assert_problem, npy, ok

SMALL = {
    "fixed": lambda: fixed(700, 77),
    "fixed, too few for a GPU": lambda: fixed(3, 5),
    "fixed and long": lambda: fixed(2, 70_001),
    "ragged": lambda: ragged(uneven(700)),
    "ragged with a long one": lambda: ragged([*uneven(400), 100_001, *uneven(300)], "uint32"),
    "nodes": lambda: nodes(1001),
    "node parts": lambda: node_parts(1001),
    "twigs": lambda: twigs(301),
    "fft": lambda: fourier("fft", (5, 4096), "complex64"),
    "fft of a cluster's length": lambda: fourier("fft", (3, 1 << 15), "complex64"),
    "fft of integers": lambda: fourier("fft", (5, 60), "int16"),
    "fft padded": lambda: fourier("fft", (5, 3000), "complex64", n=4096),
    "fft planar": lambda: planar((5, 4096)),
    "ifft down the columns": lambda: fourier("ifft", (60, 7), "complex128", axis=0, norm="ortho"),
    "rfft": lambda: fourier("rfft", (5, 256), "float32"),
    "rfft cut, in the middle": lambda: fourier("rfft", (3, 300, 4), "float32", n=256, axis=1),
    "irfft": lambda: fourier("irfft", (5, 129), "complex64"),
    "fftn": lambda: fourier("fftn", (6, 10, 12), "complex64"),
    "fftn over no axes": lambda: Case("fft/fftn", *[[noise((4, 5), "complex64")]] * 2, {"axes": ""}),
    "ifftn of axes out of order": lambda: fourier("ifftn", (6, 10, 12), "complex64", s=[9, 8], axes=[2, 0]),
    "rfftn": lambda: fourier("rfftn", (6, 10, 12), "float32", axes=[1, 2]),
    "irfftn": lambda: fourier("irfftn", (6, 10, 7), "complex64"),
    "transform": lambda: transform(7, 1001),
}
EMPTY = {
    "no messages": lambda: fixed(0, 9),
    "empty messages": lambda: fixed(200, 0),
    "no ragged messages": lambda: ragged([]),
    "no nodes": lambda: nodes(0),
    "no twigs": lambda: twigs(0),
    "no rows": lambda: fourier("fft", (0, 4096), "complex64"),
    "no values": lambda: transform(0),
}
LARGE = {  # each goes through a GPU in several pieces, of which the last is short
    "many messages": lambda: fixed(40_001, 999),
    "many ragged messages": lambda: ragged([*uneven(20_000, 2000), 17 << 20, *uneven(20_001, 2000)]),
    "many nodes": lambda: nodes(300_001),
    "many node parts": lambda: node_parts(300_001),
    "many twigs": lambda: twigs(100_001),
    "many rows": lambda: fourier("fft", (1001, 4096), "complex64"),
    "many rows of cuFFT's": lambda: fourier("fft", (4001, 1000), "complex64"),
    "many columns": lambda: fourier("rfft", (256, 20_001), "float32", axis=0),
    "rows over 16 MiB": lambda: fourier("fft", (2, 1 << 22), "complex64"),
    "many values": lambda: transform(8_000_001),
}
KERNELS = [
    *product(["fixed"], ["host", "sha256_fixed", "sha256_ragged"]),
    *product(["ragged"], ["host", "sha256_ragged"]),
    *product(["nodes", "node parts"], ["host", "nodes_aos", "nodes_soa", "nodes_warp"]),
    *product(["twigs"], ["host", "twigs_fused"]),
    *product(["fft", "fft planar"], ["fft_block", "fft_passes", "cufft"]),
    ("fft of a cluster's length", "fft_cluster"),
    ("transform", "transform_pipeline"),
]
PLACES = [places for places in product(["wire", *LOCATIONS], repeat=2) if places != ("wire", "wire")]
LARGE_PLACES = ("device", "device"), ("shared", "shared"), ("wire", "shared"), ("device", "wire")

slow_on_the_cpu = partial(pytest.param, marks=pytest.mark.gpu)


@cache
def case_named(name):
    return (SMALL | EMPTY | LARGE)[name]()


def check(http, case, source, target, **query):
    """Run a case with its inputs in one place and its result in another, and name the kernel that ran."""
    inputs = case.inputs if source == "wire" else [Buffer.holding(http, x, location=source) for x in case.inputs]
    outputs = [] if target == "wire" else [Buffer.like(http, y, location=target, fill=7) for y in case.expected]
    response = batch(http, case.route, *inputs, into=outputs, **case.query, **query)
    assert response.status_code == (204 if outputs else 200), response.text
    for got, expected in zip([output.read() for output in outputs] or arrays(response), case.expected, strict=True):
        assert_close(got, expected)
    if source != "wire":
        assert all(np.array_equal(buffer.read(), x) for buffer, x in zip(inputs, case.inputs, strict=True))
    return response.headers["Ringd-Kernel"]


@pytest.mark.parametrize(("source", "target"), PLACES)
@pytest.mark.parametrize("name", SMALL)
def test_a_batch_gives_its_result_wherever_its_arrays_are(http, name, source, target):
    check(http, case_named(name), source, target)


@pytest.mark.parametrize("name", EMPTY)
def test_empty_buffers_make_an_empty_batch(http, name, location):
    check(http, case_named(name), location, location)


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        *product(["many nodes", "many columns", "many values"], ["shared"], ["device"]),
        *(slow_on_the_cpu(name, *places) for name, places in product(LARGE, LARGE_PLACES)),
    ],
)
def test_a_large_batch_is_put_together_from_its_pieces(http, name, source, target):
    check(http, case_named(name), source, target)


@pytest.mark.parametrize(("name", "kernel"), KERNELS)
def test_a_named_kernel_runs_on_buffers_as_it_does_on_a_body(http, name, kernel, location):
    on_a_body = check(http, case_named(name), "wire", "wire", kernel=kernel)
    assert check(http, case_named(name), location, location, kernel=kernel) == on_a_body


@pytest.mark.parametrize(
    "name",
    [
        *("fft", "fft of a cluster's length", "fft planar", "ifft down the columns", "fftn", "fftn over no axes"),
        "transform",
        *map(slow_on_the_cpu, ["many rows", "many rows of cuFFT's", "rows over 16 MiB", "many values"]),
    ],
)
def test_an_output_may_be_the_input(http, name, location):
    case = case_named(name)
    buffer = Buffer.holding(http, *case.inputs, location=location)
    no_content(batch(http, case.route, buffer, into=[buffer], **case.query))
    assert_close(buffer.read(), *case.expected)


def test_a_client_feeds_and_reads_a_batch_through_its_mappings(http):
    case = case_named("nodes")
    source, target = (Buffer.like(http, array, location="shared") for array in (*case.inputs, *case.expected))
    given, digests = source.mapped(), target.mapped()
    for order in slice(None), slice(None, None, -1):
        given[:] = case.inputs[0][order]
        no_content(batch(http, case.route, source, into=[target]))
        assert np.array_equal(digests, case.expected[0][order])


def test_one_batch_may_mix_locations(http):
    case, places = case_named("twigs"), ["shared", "device", "shared"]
    inputs = [Buffer.holding(http, x, location=place) for x, place in zip(case.inputs, places, strict=False)]
    outputs = [Buffer.like(http, y, location=place) for y, place in zip(case.expected, places, strict=True)]
    no_content(batch(http, case.route, *inputs, into=outputs))
    assert all(np.array_equal(output.read(), y) for output, y in zip(outputs, case.expected, strict=True))


def test_accept_chooses_the_result_to_a_buffer(http):
    case = case_named("nodes")
    response = batch(http, case.route, Buffer.holding(http, *case.inputs), headers={"Accept": "application/json"})
    assert ok(response)["digests"] == [digest.tobytes().hex() for digest in case.expected[0]]


def test_a_json_body_may_fill_a_buffer(http):
    case = case_named("nodes")
    output = Buffer.like(http, *case.expected)
    messages = [row.tobytes().hex() for row in case.inputs[0]]
    no_content(http.post("/v1/hash/sha256", json={"messages": messages}, params={"output": output.id}))
    assert np.array_equal(output.read(), *case.expected)


@pytest.mark.parametrize(
    "outputs", [[((9, 32), "uint8")], [((320,), "uint8")], [((10, 32), "int8")], [((10, 32), "uint8")] * 2]
)
def test_outputs_unlike_the_result_are_rejected_and_left_alone(http, outputs):
    into = [Buffer(http, *output, fill=7) for output in outputs]
    assert_problem(batch(http, "hash/nodes", random_bytes(10, 65), into=into), 422, "output")
    assert all(np.all(buffer.read() == 7) for buffer in into)


@pytest.mark.parametrize(
    ("route", "inputs"),
    [
        ("hash/nodes", [((10, 64), "uint8")]),
        ("hash/nodes", [((10, 65), "float32")]),
        ("hash/nodes", [((10, 65), "uint8")] * 2),
        ("hash/twigs", [((10, 4, 32), "uint8")]),
        ("hash/twigs", [((10, 4, 32), "uint8"), ((9, 32), "uint8")]),
        ("fft/rfft", [((8,), "complex64")]),
        ("transform", [((8,), "float64")]),
    ],
)
def test_inputs_unlike_the_routes_arrays_are_rejected(http, route, inputs):
    assert_problem(batch(http, route, *(Buffer(http, *one) for one in inputs)), 422)


@pytest.mark.parametrize("offsets", [[0, 50, 101], [0, 60, 50], [-1, 50, 100]])
def test_offsets_in_a_buffer_must_lie_within_their_data(http, offsets, location):
    inputs = Buffer(http, [100], location=location), Buffer.holding(http, np.array(offsets), location=location)
    assert_problem(batch(http, "hash/sha256", *inputs, kernel="sha256_ragged"), 422, "offsets")


def test_a_hash_may_not_overwrite_its_input(http):
    buffer = Buffer(http, [10, 32])
    assert_problem(batch(http, "hash/sha256", buffer, into=[buffer]), 422)


def test_two_outputs_may_not_be_one_buffer(http):
    case = twigs(2)
    roots, l2, _ = (Buffer.like(http, y) for y in case.expected)
    assert_problem(batch(http, case.route, *case.inputs, into=[roots, l2, roots]), 422)


def test_an_input_beside_a_body_is_rejected(http):
    query = {"input": Buffer(http, [10, 65]).id}
    assert_problem(http.post("/v1/hash/nodes", params=query, content=npy(random_bytes(10, 65)), headers=NPY), 422)


def test_a_deleted_buffer_is_not_found(http):
    with Buffer(http, [10, 32]) as gone:
        pass
    assert_problem(batch(http, "hash/sha256", gone), 404, gone.id)
    assert_problem(batch(http, "hash/sha256", random_bytes(10, 5), into=[gone]), 404, gone.id)
    assert listed(http, "buffers") == []
