import io
import json
import sys

import pytest

from ringd.cli.hashing import Scheme
from ringd_client import verify
from ringd_client.models import MerkleTree
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import h, random_bytes, rows


@pytest.fixture
def file(daemon, monkeypatch, tmp_path):
    monkeypatch.setenv("RINGD_URL", daemon.url)
    monkeypatch.chdir(tmp_path)

    def write(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return name

    return write


def test_hash_prints_what_sha256sum_would(ringd, file):
    contents = {"empty": b"", "a b": b"\xef\xbb\xbfabc\r\n", "large": bytes(70 << 20), "last": b"z"}
    result = ringd("hash", *(file(content, name) for name, content in contents.items()), file(b"", "a\nb"))
    expected = [f"{h(content).hex()}  {name}" for name, content in contents.items()]
    assert result.out.splitlines() == [*expected, f"\\{h().hex()}  a\\nb"]


def test_hash_goes_on_past_what_it_cannot_read(ringd, file):
    result = ringd("hash", file(b"a", "first"), "missing", ".", file(b"b", "last"))
    assert result.out.splitlines() == [f"{h(b'a').hex()}  first", f"{h(b'b').hex()}  last"]
    assert (result.status, result.err.count("error: cannot read")) == (1, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["é\n\n b\n", "é\r\n\r\n b\r\n", "é\r\r b"])
def test_lines_are_the_same_whichever_editor_saved_them(ringd, file, text, encoding):
    result = ringd("hash", "--lines", file(text.encode(encoding)))
    assert result.out.split() == [h("é".encode()).hex(), h().hex(), h(b" b").hex()]


def test_a_blank_last_line_counts_and_is_pointed_out(ringd, file):
    result = ringd("hash", "--lines", file(b"a\n\n"))
    assert result.out.split() == [h(b"a").hex(), h().hex()]
    assert "ends with a blank line" in result.err


def test_hex_lines_from_standard_input(ringd, file, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n 0xAb \n0x\n00ff\n\n")))
    assert ringd("hash", "--hex", "-").out.split() == [h(b"\xab").hex(), h().hex(), h(b"\x00\xff").hex()]


def test_the_last_block_may_be_short(ringd, file):
    assert ringd("hash", "--block-size", 3, file(b"abcde")).out.split() == [h(b"abc").hex(), h(b"de").hex()]


def test_merkle_cuts_a_file_as_its_scheme_does(ringd, file):
    data = random_bytes(40_001).tobytes()
    blocks = [h(data[start : start + 16384]) for start in range(0, len(data), 16384)]
    chunks = [data[start : start + 32].ljust(32, b"\0") for start in range(0, len(data), 32)]
    torrent = ringd("merkle", file(data), "--scheme", "bittorrent_v2")
    ssz = ringd("merkle", file(data), "--scheme", "ssz", "--limit", 2**20, "--mix-in-length", len(data))
    assert torrent.out.strip() == reference.root("bittorrent_v2", blocks)
    assert ssz.out.strip() == reference.root("ssz", chunks, limit=2**20, mix_in_length=len(data))


def test_merkle_prints_proofs_as_the_api_does(ringd, file):
    result = ringd("merkle", file(b"a\nb\nc\n"), "--scheme", "qmdb", "--lines", "--prove", 1, "--inactive", 1)
    tree = MerkleTree.model_validate_json(result.out)
    assert set(json.loads(result.out)) == {"root", "size", "proofs"}
    assert tree.root == reference.root("qmdb", [h(b"a"), h(b"b"), h(b"c")], inactive={1})
    assert verify("qmdb", tree.root, 3, tree.proofs[0], message=b"b", active=False)


def test_merkle_reads_txids_as_they_are_written_and_warns_of_twins(ringd, file):
    leaves = rows(random_bytes(3, 32)[[0, 1, 2, 2]])
    txids = file("\n\n".join(leaf[::-1].hex() for leaf in leaves).encode())
    result = ringd("merkle", txids, "--scheme", "bitcoin", "--leaves")
    assert result.out.strip() == reference.root("bitcoin", leaves)
    assert "two siblings are equal" in result.err


def test_merkle_offers_every_scheme():
    assert set(Scheme) == set(reference.SCHEMES)


@pytest.mark.parametrize(
    ("content", "arguments", "status", "cause"),
    [
        (b"00\nabc\n", ["hash", "--hex"], 2, "line 2 of file"),
        (b"00\n\n11\n", ["hash", "--hex"], 2, "0x for an empty message"),
        (b"\xff\xfea", ["hash", "--lines"], 2, "UTF-16"),
        (b"", ["hash", "--hex", "--lines"], 2, "one way to cut"),
        (b"", ["hash", "--lines", "missing"], 1, "missing"),
        (b"abcd\n", ["merkle", "--scheme", "ssz", "--leaves"], 2, "64 hex digits"),
        (b"a\n", ["merkle", "--scheme", "rfc6962"], 2, "--lines"),
        (b"a\n", ["merkle", "--scheme", "rfc6962", "--lines", "--prove", 1], 1, "prove[0]"),
        (b"", ["merkle", "--scheme", "bittorrent_v2"], 1, "no empty tree"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(ringd, file, content, arguments, status, cause):
    result = ringd(*arguments, file(content))
    assert (result.status, result.out, len(result.err.splitlines())) == (status, "", 1)
    assert cause in result.err


def test_merkle_takes_and_gives_inner_levels_and_consistency_proofs(ringd, file):
    nodes = rows(random_bytes(4, 32))
    path = file("\n".join(node.hex() for node in nodes).encode())
    arguments = "merkle", path, "--scheme", "rfc6962", "--leaves"
    halves = [reference.root("rfc6962", half) for half in (nodes[:2], nodes[2:])]
    assert json.loads(ringd(*arguments, "--leaf-level", 8, "--level", 9).out)["nodes"] == halves
    assert json.loads(ringd(*arguments, "--consistent-with", 2).out)["consistency"] == [
        {"size": 2, "hashes": halves[1:]}
    ]
