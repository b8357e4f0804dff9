"""Converts between byte arrays and the hex, UTF-8 or base64 strings that carry them in JSON."""

import base64
import binascii
from collections.abc import Callable, Sequence

import numpy as np

from ringd.errors import Invalid
from ringd_client.models import Encoding
from ringd_kernels.hashing.batches import DIGEST, Ragged
from ringd_kernels.util.arrays import Bytes

JSON_DIGEST = 2 * DIGEST + 3  # bytes of one digest in JSON, with its quotes and its comma


def _from_hex(text: str) -> bytes:
    return binascii.a2b_hex(text[2:] if text.startswith(("0x", "0X")) else text)


_DECODERS: dict[Encoding, tuple[Callable[[str], bytes], str]] = {
    "hex": (_from_hex, "hex, an even number of the digits 0-9 and a-f"),
    "utf8": (str.encode, "text that UTF-8 can encode"),
    "base64": (lambda text: base64.b64decode(text, validate=True), "base64, with its padding"),
}


def read_messages(texts: Sequence[str], encoding: Encoding) -> Ragged:
    return Ragged.of([_decoded(text, encoding, "messages", i) for i, text in enumerate(texts)])


def read_hashes(name: str, texts: Sequence[str]) -> Bytes:
    hashes = [_decoded(text, "hex", name, i) for i, text in enumerate(texts)]
    for i, one in enumerate(hashes):
        if len(one) != DIGEST:
            raise Invalid(f"{name}[{i}]: should be {DIGEST} bytes, or {2 * DIGEST} digits; got {len(one)} bytes")
    return np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, DIGEST)


def write_hashes(hashes: Bytes) -> list[str]:
    return hashes.tobytes().hex(" ", DIGEST).split()


def _decoded(text: str, encoding: Encoding, name: str, index: int) -> bytes:
    decode, wanted = _DECODERS[encoding]
    try:
        return decode(text)
    except ValueError:
        raise Invalid(f"{name}[{index}]: should be {wanted}; got {text[:80]!r} ({len(text)} long)") from None
