import inspect
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ringd_client import Digests, InvalidRequest, TwigTops

pytestmark = pytest.mark.usefixtures("tidy")

rng = np.random.default_rng(0)


def noise(*shape):
    return rng.integers(256, size=shape, dtype=np.uint8)


REAL = rng.random((4, 16), np.float32)
COMPLEX = REAL + 1j * REAL[::-1]
LEAVES, RECORDS, OFFSETS = noise(9, 32), noise(40), np.array([0, 3, 3, 40])
BATCHES = {
    "rows": ("sha256", [noise(5, 70)]),
    "ragged": ("sha256", [RECORDS, OFFSETS]),
    "packed nodes": ("hash_nodes", [noise(5, 65)]),
    "split nodes": ("hash_nodes", [noise(5), noise(5, 32), noise(5, 32)]),
    "twigs": ("hash_twigs", [noise(3, 4, 32), noise(3, 32)]),
    **{name: (name, [COMPLEX]) for name in ("fft", "ifft", "irfft", "fftn", "ifftn", "irfftn")},
    **{name: (name, [REAL]) for name in ("rfft", "rfftn", "transform")},
}
every_batch = pytest.mark.parametrize(("name", "arrays"), BATCHES.values(), ids=BATCHES)


@pytest.fixture(params=["device", "shared"])
def upload(request, client):
    return partial(client.upload, location=request.param, device=client.devices()[0].id)


def arrays_of(result):
    match result:
        case Digests():
            return [result.array]
        case TwigTops():
            return [result.roots, result.l2, result.l3]
    return [result]


def assert_all_equal(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@every_batch
def test_buffers_stand_for_the_inputs(client, upload, name, arrays):
    method = getattr(client, name)
    assert_all_equal(arrays_of(method(*map(upload, arrays))), arrays_of(method(*arrays)))


@every_batch
def test_buffers_take_the_outputs(client, upload, name, arrays):
    method = getattr(client, name)
    expected = arrays_of(method(*arrays))
    outputs = [upload(np.zeros_like(array)) for array in expected]
    assert method.into(*outputs)(*arrays)
    assert_all_equal([output.read() for output in outputs], expected)


def test_an_fft_may_overwrite_its_input(client, upload):
    buffer = upload(COMPLEX)
    client.fft.into(buffer)(buffer, norm="ortho")
    assert_array_equal(buffer.read(), client.fft(COMPLEX, norm="ortho"))


def test_a_tree_grows_from_a_buffer_of_leaves(client, upload):
    ours, theirs = (client.merkle("qmdb", leaves, inactive=[1], prove=[2]) for leaves in (upload(LEAVES), LEAVES))
    assert (ours.root, ours.proofs) == (theirs.root, theirs.proofs)


def test_a_tree_grows_from_buffers_of_records(client, upload):
    tree = client.merkle("rfc6962", messages=upload(RECORDS), offsets=upload(OFFSETS))
    assert tree.root == client.merkle("rfc6962", messages=RECORDS, offsets=OFFSETS).root


def test_active_bits_may_be_a_buffer(client, upload):
    tree = client.merkle("qmdb", upload(LEAVES), active_bits=upload(np.uint8([0b11111101, 1])))
    assert tree.root == client.merkle("qmdb", LEAVES, inactive=[1]).root


def test_a_buffer_of_records_needs_offsets(client):
    with pytest.raises(InvalidRequest, match="buffer of offsets"):
        client.merkle("rfc6962", messages=client.upload(LEAVES))


def test_arrays_and_buffers_do_not_mix(client):
    with pytest.raises(InvalidRequest, match="all as arrays or all as buffers"):
        client.sha256(client.upload(RECORDS), OFFSETS)


@pytest.mark.parametrize("outputs", [[], [COMPLEX]])
def test_outputs_are_buffers(client, outputs):
    with pytest.raises(InvalidRequest, match="a buffer for each array"):
        client.fft.into(*outputs)


def test_a_batch_method_shows_its_own_signature(client):
    assert list(inspect.signature(client.transform).parameters)[:3] == ["x", "scale", "bias"]


async def test_the_async_client_works_on_buffers(async_client):
    buffer = await async_client.upload(REAL)
    await async_client.transform.into(buffer)(buffer, 2)
    assert_array_equal(await async_client.transform(buffer, 2), 4 * REAL)
