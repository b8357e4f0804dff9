"""The routes of on-chip tiles' halo packets, followed in NumPy. No GPU is needed."""

import itertools

import numpy as np
import pytest

pytestmark = pytest.mark.nvrtc


@pytest.mark.parametrize(
    ("owned", "counts", "halo", "diagonal"),
    [
        ((3, 2, 2), (3, 3, 3), 1, False),
        ((3, 2, 2), (3, 3, 3), 1, True),
        ((1, 1, 1), (2, 3, 1), 1, True),
        ((1, 1, 1), (2, 1, 4), 1, False),
        ((2, 3, 2), (3, 3, 1), 2, False),
        ((5, 2, 1), (1, 4, 1), 2, False),
        ((2, 7, 5), (2, 1, 1), 2, False),
    ],
)
def test_an_exchange_fills_each_halo_from_the_grid(owned, counts, halo, diagonal):
    from ringd_kernels.cuda.fdtd.halo_layout import Layout

    layout = Layout(owned, counts, halo, 512, diagonal)
    size = np.multiply(owned, (1, 1, 4))
    cells = np.indices(size * counts).reshape(3, -1).T
    grid = 1 + np.arange(2 * len(cells)).reshape(2, -1)

    def tile(place, reach):
        """Shared memory, holding this step's cells within `reach` links of the tile, and older ones within one less."""
        memory = np.zeros((2, layout.volume * 4), int)
        local = cells - size * place
        outside = np.maximum(-local, 0) + np.maximum(local - size + 1, 0)
        links = np.maximum(outside.max(axis=1), (outside.sum(axis=1) + 1) // 2) if diagonal else outside.sum(axis=1)
        offsets = (local + layout.rim + (1, 1, 0)) @ (layout.sheet * 4, layout.pitch * 4, 1)
        for age in 0, 1:
            held = links <= max(reach - age, 0)
            memory[age, offsets[held]] = grid[age, held]
        return memory.ravel()

    tiles = {place: tile(place, 0) for place in itertools.product(*map(range, counts))}
    routes, sent = layout.routes(), 0
    for place, route in itertools.product(tiles, routes):
        there = tuple(at + (int(route["direction"]) >> 2 * axis & 3) - 1 for axis, at in enumerate(place))
        if there in tiles:
            tiles[there][routes[route["slot"]]["ghosts"]] = tiles[place][route["cells"]]
            sent += 1

    assert sent == layout.messages
    for place, memory in tiles.items():
        np.testing.assert_array_equal(memory, tile(place, halo))
