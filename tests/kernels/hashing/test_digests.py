"""Every kernel against hashlib. On the CPU backend each name comes down to `host`."""

import numpy as np
import pytest

from tests.kernels.hashing.reference import h, node, random_bytes, rows

NODE_KERNELS = "host", "nodes_aos", "nodes_soa", "nodes_warp"
LONGEST_ON_GPU = 65536
# One below, at and one above each power of two: every crossover, and the edges of warps and blocks.
COUNTS = sorted({2**power + step for power in range(11) for step in (-1, 0, 1)})


def digests_of(messages):
    return [h(message) for message in messages]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["host", "sha256_fixed", "sha256_ragged"])
def test_rows_of_every_length_to_300(client, ran, kernel):
    for length in range(301):
        messages = random_bytes(5, length)  # odd lengths start at every alignment
        result = client.sha256(messages, kernel=kernel)
        assert (rows(result.array), result.kernel) == (digests_of(rows(messages)), ran(kernel)), length


@pytest.mark.parametrize("kernel", ["host", "sha256_ragged"])
@pytest.mark.parametrize("skew", range(4))
def test_a_ragged_batch_of_every_length_to_300(client, ran, kernel, skew):
    messages = [random_bytes(length).tobytes() for length in (skew, *range(301), 0, 0)]
    result = client.sha256(messages, kernel=kernel)
    assert (rows(result.array), result.kernel) == (digests_of(messages), ran(kernel))


@pytest.mark.parametrize("kernel", [None, *(pytest.param(kernel, marks=pytest.mark.slow) for kernel in NODE_KERNELS)])
def test_nodes_in_either_layout_at_every_count(client, ran, kernel):
    for count in COUNTS[1:]:
        nodes = random_bytes(count, 65)
        nodes[:, 64] = np.arange(count) % 256  # this byte picks a row of the kernels' table
        for layout in (nodes,), (nodes[:, 0], nodes[:, 1:33], nodes[:, 33:]):
            result = client.hash_nodes(*layout, kernel=kernel)
            assert rows(result.array) == digests_of(rows(nodes)), count
            assert kernel is None or result.kernel == ran(kernel)


def test_messages_at_every_count(client):
    for count in COUNTS:
        messages = random_bytes(count, 41)
        assert rows(client.sha256(messages).array) == digests_of(rows(messages)), count
        assert rows(client.sha256(rows(messages)).array) == digests_of(rows(messages)), count


@pytest.mark.parametrize(
    "kernel", [None, *(pytest.param(kernel, marks=pytest.mark.slow) for kernel in ("host", "twigs_fused"))]
)
def test_twigs_at_every_count(client, ran, kernel):
    for count in (*COUNTS[1:], 44_000):
        l1, left_roots = random_bytes(count, 4, 32), random_bytes(count, 32)
        tops = client.hash_twigs(l1, left_roots, kernel=kernel)
        l2 = [h(b"\x09", pair) for pair in rows(l1.reshape(-1, 64))]
        l3 = [node(10, *pair) for pair in zip(l2[::2], l2[1::2], strict=True)]
        assert (rows(tops.l2.reshape(-1, 32)), rows(tops.l3)) == (l2, l3)
        assert rows(tops.roots) == [node(11, *pair) for pair in zip(rows(left_roots), l3, strict=True)]
        assert tops.l2.shape == (count, 2, 32)
        assert kernel is None or tops.kernel == ran(kernel)


def test_long_messages_among_short_ones_go_to_the_host(client, on_gpu):
    lengths = [3, LONGEST_ON_GPU, LONGEST_ON_GPU + 1, *range(200), 9_000_001, 0, 3_000_000, 70_000, 5]
    messages = [random_bytes(length).tobytes() for length in lengths]
    result = client.sha256(messages, kernel="sha256_ragged")
    assert rows(result.array) == digests_of(messages)
    assert result.kernel == ("sha256_ragged+host" if on_gpu else "host")


def test_rows_of_megabytes_go_to_the_host(client):
    messages = random_bytes(3, 9_000_001)
    result = client.sha256(messages, kernel="sha256_fixed")
    assert (rows(result.array), result.kernel) == (digests_of(rows(messages)), "host")


@pytest.mark.slow
def test_batches_larger_than_the_buffers_go_through_in_pieces(client, ran):
    nodes = random_bytes(300_001, 65)
    expected = b"".join(digests_of(rows(nodes)))
    results = {
        "nodes_aos": client.hash_nodes(nodes),
        "nodes_soa": client.hash_nodes(nodes[:, 0], nodes[:, 1:33], nodes[:, 33:]),
        "sha256_fixed": client.sha256(np.asfortranarray(nodes)),
        "sha256_ragged": client.sha256(nodes.ravel(), np.arange(len(nodes) + 1) * 65),
    }
    for kernel, result in results.items():
        assert result.array.tobytes() == expected, kernel
        assert result.kernel == ran(kernel)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<u4", ">u8", "<i8"])
def test_offsets_are_any_integers_and_may_leave_out_the_ends(client, dtype):
    result = client.sha256(b"..abcdef.", np.array([2, 5, 5, 8], dtype), kernel="sha256_ragged")
    assert rows(result.array) == digests_of([b"abc", b"", b"def"])


def test_an_empty_batch_gives_an_empty_result(client):
    assert client.sha256([], kernel="sha256_ragged").array.shape == (0, 32)
    assert client.sha256(random_bytes(0, 9)).hex() == []
    assert client.hash_nodes([], [], [], kernel="nodes_warp").array.shape == (0, 32)
    assert client.hash_nodes(random_bytes(0, 65)).kernel == "host"
    assert client.hash_twigs(random_bytes(0, 4, 32), [], kernel="twigs_fused").l2.shape == (0, 2, 32)


def test_a_tiny_batch_stays_on_the_host(client):
    result = client.sha256([b"abc"])
    assert result.hex() == ["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"]
    assert result.kernel == "host"


@pytest.mark.parametrize("kernel", ["twigs_fused", "no_such_kernel"])
def test_a_kernel_that_does_not_apply_is_passed_over(client, ran, kernel):
    assert client.hash_nodes(random_bytes(5000, 65), kernel=kernel).kernel == ran("nodes_aos")
