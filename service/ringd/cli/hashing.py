"""`ringd hash` and `ringd merkle`."""

import os
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import AsJson, Url, connect
from .output import printable, warn

if TYPE_CHECKING:
    from ringd_client import Client

_BATCH_BYTES = 64 << 20  # of small files in one request
_CUTS = "How to cut a file into messages"

Lines = Annotated[bool, typer.Option("--lines", rich_help_panel=_CUTS, help="Each line of text, without its end.")]
Hex = Annotated[bool, typer.Option("--hex", rich_help_panel=_CUTS, help="Each line, read as hex.")]
BlockSize = Annotated[
    int | None, typer.Option(min=1, metavar="BYTES", rich_help_panel=_CUTS, help="Blocks; the last may be short.")
]
Kernel = Annotated[str | None, typer.Option(help="Ask for one of the kernels that `ringd devices` lists.")]


class Scheme(StrEnum):
    qmdb = "qmdb"
    rfc6962 = "rfc6962"
    bitcoin = "bitcoin"
    ssz = "ssz"
    bittorrent_v2 = "bittorrent_v2"


def hash_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files; - is standard input.")],
    lines: Lines = False,
    hex: Hex = False,
    block_size: BlockSize = None,
    kernel: Kernel = None,
    url: Url = None,
) -> None:
    """Print the SHA-256 of each file, as sha256sum does; or of each line or block, one digest per line."""
    cut = _one_of(lines=lines, hex=hex, block_size=block_size)
    with connect(url) as client:
        if cut is None:
            _hash_whole(client, files, kernel)
            return
        for path in files:
            digests = client.sha256(**_messages(path, cut, block_size), kernel=kernel)
            sys.stdout.writelines(f"{digest}\n" for digest in digests.hex())


def merkle(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file; - is standard input.")],
    scheme: Annotated[Scheme, typer.Option(help="The kind of tree.")],
    lines: Lines = False,
    hex: Hex = False,
    block_size: BlockSize = None,
    leaves: Annotated[
        bool, typer.Option("--leaves", rich_help_panel=_CUTS, help="Each line is a leaf hash already, in hex.")
    ] = False,
    prove: Annotated[
        list[int] | None, typer.Option(metavar="INDEX", help="A leaf to prove; repeatable. Implies --json.")
    ] = None,
    inactive: Annotated[
        list[int] | None, typer.Option(metavar="INDEX", help="qmdb: an inactive leaf; repeatable.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="CHUNKS", help="ssz: the list's capacity.")] = None,
    mix_in_length: Annotated[int | None, typer.Option(metavar="COUNT", help="ssz: the list's length.")] = None,
    consistent_with: Annotated[
        list[int] | None,
        typer.Option(
            metavar="SIZE", help="rfc6962: an earlier size to prove consistency with; repeatable. Implies --json."
        ),
    ] = None,
    level: Annotated[int | None, typer.Option(help="Also give the nodes of this level. Implies --json.")] = None,
    leaf_level: Annotated[int | None, typer.Option(help="The level of the hashes that --leaves reads.")] = None,
    kernel: Kernel = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the Merkle root of a file, and proofs of its leaves.

    By default bittorrent_v2 cuts it into blocks of 16 KiB, and ssz packs it into chunks of 32 bytes.
    """
    cut = _one_of(lines=lines, hex=hex, block_size=block_size, leaves=leaves)
    arguments = _leaves(file, scheme, cut, block_size)
    arguments |= {"prove": prove or [], "inactive": inactive, "limit": limit, "mix_in_length": mix_in_length}
    arguments |= {"consistent_with": consistent_with, "level": level, "leaf_level": leaf_level}
    with connect(url) as client:
        tree = client.merkle(scheme.value, **arguments, kernel=kernel)
    if tree.mutated:
        warn(["two siblings are equal, so another list of transactions has this root too"])
    whole = as_json or prove or consistent_with or level is not None
    print(tree.model_dump_json(exclude={"kernel"}, exclude_none=True) if whole else tree.root)


def _one_of(**cuts: object) -> str | None:
    given = [name.replace("_", "-") for name, value in cuts.items() if value]
    if len(given) > 1:
        raise typer.BadParameter(f"give one way to cut the file; got --{' and --'.join(given)}")
    return given[0] if given else None


def _messages(path: Path, cut: str | None, block_size: int | None) -> dict[str, Any]:
    from . import hash_inputs

    if block_size:
        data = hash_inputs.content(path)
        return {"messages": data, "offsets": hash_inputs.block_offsets(len(data), block_size)}
    messages = hash_inputs.hex_lines(path) if cut == "hex" else hash_inputs.lines(path)
    if cut == "lines" and messages and not messages[-1].strip():
        warn([f"{path} ends with a blank line, which counts as message {len(messages) - 1}"])
    return {"messages": messages}


def _leaves(path: Path, scheme: Scheme, cut: str | None, block_size: int | None) -> dict[str, Any]:
    import numpy as np

    from ringd_kernels.hashing.merkle import BitTorrentV2

    from . import hash_inputs

    if cut == "leaves":
        order = -1 if scheme is Scheme.bitcoin else 1  # a txid is written backwards
        return {"leaves": [leaf[::order] for leaf in hash_inputs.hex_lines(path, 32)]}
    if cut or scheme is Scheme.bittorrent_v2:
        return _messages(path, cut, block_size if cut else BitTorrentV2.BLOCK)
    if scheme is Scheme.ssz:
        data = hash_inputs.content(path)
        return {"leaves": np.pad(data, (0, -len(data) % 32)).reshape(-1, 32)}
    raise typer.BadParameter(f"{scheme} needs one of --lines, --hex, --block-size or --leaves")


def _hash_whole(client: "Client", files: list[Path], kernel: str | None) -> None:
    """Hash whole files. Like sha256sum, it goes on past a file that cannot be read, and fails at the end."""
    hashed = 0
    for paths, contents in _batches(files):
        hashed += len(paths)
        messages = contents[0][None] if len(contents) == 1 else contents  # a large file is not copied
        for path, digest in zip(paths, client.sha256(messages, kernel=kernel).hex(), strict=True):
            name = os.fsencode(path)
            escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
            sys.stdout.buffer.write(b"\\" * (escaped != name) + digest.encode() + b"  " + escaped + b"\n")
    if hashed < len(files):
        raise typer.Exit(1)


def _batches(files: list[Path]) -> Iterator[tuple[list[Path], list[Any]]]:
    from . import hash_inputs

    paths: list[Path] = []
    contents: list[Any] = []
    size = 0
    for path in files:
        try:
            data = hash_inputs.content(path)
        except OSError as error:
            print("error:", printable(f"cannot read {path}: {error.strerror}"), file=sys.stderr)
            continue
        if paths and size + len(data) > _BATCH_BYTES:
            yield paths, contents
            paths, contents, size = [], [], 0
        paths.append(path)
        contents.append(data)
        size += len(data)
    yield paths, contents
