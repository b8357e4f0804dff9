"""Test vectors from each scheme's own project. They are not ours to ship, so these skip without them."""

import json
import struct

import numpy as np
import pytest

from ringd_client import verify, verify_consistency
from ringd_client.models import MerkleProof
from tests.kernels.hashing.reference import h
from tests.paths import ROOT

VECTORS = ROOT.parent / "shared" / "vectors"
pytestmark = pytest.mark.skipif(not VECTORS.is_dir(), reason="there are no vectors beside the repository")


@pytest.fixture(params=["host", "merkle_fold"])
def merkle(request, client):
    return lambda *arguments, **options: client.merkle(*arguments, **options, kernel=request.param)


def vectors(name):
    return json.loads((VECTORS / f"{name}.json").read_text())


def test_rfc6962(merkle):
    known = vectors("rfc6962")
    records = [bytes.fromhex(leaf) for leaf in known["leaves"]]
    for size, root in enumerate(known["roots_by_size"]):
        assert merkle("rfc6962", messages=records[:size]).root == root
    for case in known["inclusion"]:
        [proof] = merkle("rfc6962", known["leaf_hashes"][: case["size"]], prove=[case["index"]]).proofs
        assert proof.siblings == case["proof"]
        assert verify("rfc6962", case["root"], case["size"], proof, leaf=case["leaf_hash"])
    for case in known["consistency"]:
        tree = merkle("rfc6962", messages=records[: case["size2"]], consistent_with=[case["size1"]])
        assert tree.consistency[0].hashes == case["proof"]
        assert verify_consistency(case["root1"], case["size1"], case["root2"], case["size2"], case["proof"])


def test_bitcoin(merkle):
    known = vectors("bitcoin")
    for block in known["blocks"]:
        tree = merkle("bitcoin", block["txids"])
        assert (tree.root, tree.mutated) == (block["merkle_root"], False)
    for case in known["proofs"]:
        proof = MerkleProof(index=case["index"], siblings=case["branch"])
        assert verify("bitcoin", case["merkle_root"], case["size"], proof, leaf=case["txid"])


def test_ssz_deposit_tree(merkle):
    known = vectors("ssz_eip4881")
    for size in (*range(1, 20), 255, 256, 257, 512):
        tree = merkle("ssz", known["leaves"][:size], limit=2 ** known["depth"], mix_in_length=size)
        assert "0x" + tree.root == known["roots"][size - 1]


def test_bittorrent_v2(merkle):
    known = vectors("bittorrent_v2")
    for file in known["files"]:
        blocks = np.zeros((file["length"] // 16384, 16384), np.uint8)
        assert merkle("bittorrent_v2", messages=blocks).root == file["pieces_root"]
    for layer in known["layers"]:
        pieces, level = layer["piece_layer"], (layer["piece_length"] // 16384).bit_length() - 1
        assert merkle("bittorrent_v2", pieces, leaf_level=level).root == layer["pieces_root"]
        if layer["pieces_root"] == known["files"][-1]["pieces_root"]:
            assert merkle("bittorrent_v2", messages=blocks, level=level).nodes == pieces


@pytest.mark.parametrize("kernel", ["host", "twigs_fused"])
def test_qmdb_twig(client, kernel):
    known = vectors("qmdb")["twig"]
    pages = np.frombuffer(bytes.fromhex(known["active_bits"]), np.uint8).reshape(8, 32)
    l1 = client.hash_nodes([8] * 4, pages[0::2], pages[1::2], kernel="nodes_soa")
    tops = client.hash_twigs(l1.array[None], [known["left_root"]], kernel=kernel)
    assert l1.hex() == known["l1"]
    found = [array.tobytes().hex() for array in (tops.l2[0, 0], tops.l3, tops.roots)]
    assert found == [known["l2_0"], known["l3"], known["twig_root"]]


def test_qmdb_shards(merkle):
    assert merkle("qmdb", []).root == vectors("qmdb")["null_twig_root"]
    for case in vectors("qmdb_shards")["cases"]:
        leaves = [h(qmdb_entry(serial, case)) for serial in range(case["count"])]
        serials = [proof["serial"] for proof in case["proofs"]]
        tree = merkle("qmdb", leaves, inactive=case["deactivated"], prove=serials)
        assert tree.root == case["root"]
        assert [proof.bytes for proof in tree.proofs] == [proof["bytes"] for proof in case["proofs"]]


def qmdb_entry(serial, case):
    dropped = case["deactivated"] if serial == case["deactivating_serial"] else []
    head = struct.pack("<IB", 5 * 256 + 3, len(dropped)) + b"keyvalue" + b"nextkey".ljust(32, b"\0")
    return head + struct.pack(f"<qQ{len(dropped)}Q", 100, serial, *dropped)
