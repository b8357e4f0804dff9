"""Reads users' files as the messages or leaves of a batch."""

import binascii
import codecs
import mmap
import sys
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes

_MAPPED_FROM = 1 << 24  # bytes; a mapping holds a file descriptor, so small files are read


def content(path: Path) -> Bytes:
    """Return a file's bytes, or those of standard input for `-`."""
    if str(path) == "-":
        return np.frombuffer(sys.stdin.buffer.read(), np.uint8)
    with path.open("rb") as file:
        large = path.stat().st_size >= _MAPPED_FROM
        return np.frombuffer(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if large else file.read(), np.uint8)


def block_offsets(size: int, block: int) -> NDArray[np.int64]:
    """Return the offsets that cut `size` bytes into blocks. The last block may be short."""
    return np.append(np.arange(0, size, min(block, size + 1)), size)


def lines(path: Path) -> list[bytes]:
    """Return a text file's lines without line ends or a byte order mark. UTF-16 is converted to UTF-8."""
    text = content(path).tobytes()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            text = text.decode("utf-16").encode()
        except UnicodeError as error:
            raise typer.BadParameter(f"{path} starts as UTF-16 text, but is not: {error}") from None
    return text.removeprefix(codecs.BOM_UTF8).splitlines()


def hex_lines(path: Path, width: int | None = None) -> list[bytes]:
    """Read one hex value from each line.

    A blank line between two values is an error, since it could mean an empty value. With a fixed `width` it cannot, and
    is skipped.
    """
    stripped = [line.strip() for line in lines(path)]
    filled = [number for number, line in enumerate(stripped) if line]
    numbers = range(filled[0], filled[-1] + 1) if filled and width is None else filled
    return [_hex(stripped[number], width, path, number + 1) for number in numbers]


def _hex(line: bytes, width: int | None, path: Path, number: int) -> bytes:
    try:
        value = binascii.a2b_hex(line.lower().removeprefix(b"0x"))
        if line and width in (None, len(value)):
            return value
    except ValueError:
        pass
    wanted = "pairs of hex digits, or 0x for an empty message" if width is None else f"{2 * width} hex digits"
    got = line.decode(errors="replace")
    raise typer.BadParameter(f"line {number} of {path}: expected {wanted}; got {got!r:.80}")
