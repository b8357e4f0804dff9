"""The count of K2K messages between a kernel's blocks."""

import pytest


def test_a_kernel_that_sends_no_halo_messages_counts_none(client):
    simulation = client.create_simulation(shape=(24, 24, 24), options={"kernel": "plain"})
    simulation.run(10)
    assert simulation.info().stats.halo_messages == 0


@pytest.mark.gpu
def test_halo_messages_are_counted_across_launches(client):
    """Two tiles, whose cut is across the rows. At each step each sends its face of 6 × 6 cells, in 12 packets."""
    simulation = client.create_simulation(shape=(6, 6, 16), options={"kernel": "on_chip", "tile": (6, 6, 8)})
    assert (simulation.info().warnings, simulation.info().stats.halo_messages) == ([], 0)
    simulation.run(7)
    assert simulation.info().stats.halo_messages == 7 * 2 * 12
    simulation.field()  # which parks the kernel
    simulation.run(10_000)
    assert simulation.info().stats.halo_messages == 10_007 * 2 * 12
