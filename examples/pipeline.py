"""Hash the blocks of a file and build their Merkle tree, with only the root ever crossing HTTP.

Start a daemon on this host with `ringd serve`, then run this file.
"""

import hashlib

import numpy as np

from ringd_client import Client

BLOCKS, BLOCK_BYTES = 512, 16 << 10


def main() -> None:
    with (
        Client() as client,
        client.create_buffer((BLOCKS, BLOCK_BYTES), np.uint8, location="shared") as blocks,
        client.create_buffer((BLOCKS, 32), np.uint8) as leaves,
    ):
        blocks.array[:] = np.random.default_rng(0).integers(256, size=blocks.shape, dtype=np.uint8)

        hashing = client.sha256.into(leaves).submit(blocks)
        tree = client.merkle.submit("bittorrent_v2", leaves)  # it starts once the leaves are written
        expected = root_by_hashlib(blocks.array)  # meanwhile, this process is free

        hashing.wait()  # raises if it failed
        print(f"ringd:   {tree.wait().root}")
        print(f"hashlib: {expected.hex()}")


def root_by_hashlib(blocks: np.ndarray) -> bytes:
    level = [hashlib.sha256(block).digest() for block in blocks]
    while len(level) > 1:
        level = [hashlib.sha256(left + right).digest() for left, right in zip(level[::2], level[1::2], strict=True)]
    return level[0]


if __name__ == "__main__":
    main()
