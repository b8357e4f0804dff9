"""Parses JSON from clients, within a depth limit and without stalling the event loop.

One `from_json` call on a 16 MiB body holds the GIL for 40 to 750 ms, on a thread too, whereas this module stalls the
loop for at most 25 ms. It cuts a long text at its commas, into chunks of about a millisecond's work. Every other byte
but the enclosing brackets still goes through `from_json`, which alone decides what is valid JSON.
"""

import asyncio
import codecs
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from pydantic_core import from_json

from ringd.errors import Malformed

CHUNK_BYTES = 1 << 15
_COLON = 0x80  # in an outline, added to the depth
_SPACE = b" \t\r\n"
_DEEPER = bytes((byte in b"[{") - (byte in b"]}") & 0xFF for byte in range(256))  # as int8, for `bytes.translate`
_pause_lock = asyncio.Lock()


async def parse_document(text: str | bytes, max_depth: int) -> Any:
    """Parse a JSON text. NaN and the infinities are accepted, so that validation can name the field that holds one."""
    text = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
    if len(text) <= CHUNK_BYTES and text.count(b"[") + text.count(b"{") <= max_depth:
        return _parse(text)
    return await _ChunkedParser(text, await _outline(text, max_depth), max_depth).value(0, len(text), 1)


def memory_for(text: bytes) -> int:
    """Estimate the most bytes that a chunk of JSON takes as text, as an outline and as Python objects together."""
    return 4 * len(text) + 64 * text.count(b",") + 64 * text.count(b"[") + 256 * text.count(b"{")


class _ChunkedParser:
    def __init__(self, text: bytes, outline: bytearray, max_depth: int) -> None:
        self._text, self._outline, self._max_depth = text, outline, max_depth

    async def value(self, start: int, stop: int, depth: int) -> Any:
        """Parse the value between two byte offsets. If it has members, they are at `depth`."""
        if stop - start <= CHUNK_BYTES:
            return _parse(self._text[start:stop], start)
        start, stop = await self._trimmed(start, stop)
        brackets = self._text[start : start + 1] + self._text[stop - 1 : stop]
        if brackets not in (b"[]", b"{}") or depth > self._max_depth:
            return _parse(self._text[start:stop], start)
        whole = _parse(brackets)
        add = whole.extend if brackets == b"[]" else whole.update
        start, stop = await self._trimmed(start + 1, stop - 1)
        async for first, last in self._runs(start, stop, depth):
            add(await self._members(first, last, depth, brackets))
        return whole

    async def _runs(self, start: int, stop: int, depth: int) -> AsyncIterator[tuple[int, int]]:
        """Yield byte ranges between commas. Each holds several members that fit a chunk, or one that does not."""
        if start == stop:
            return
        while stop - start > CHUNK_BYTES:
            cut = self._outline.rfind(depth, start, start + CHUNK_BYTES)
            if cut < 0 and (cut := self._outline.find(depth, start, stop)) < 0:
                break
            yield start, cut
            start = cut + 1
            await _pause()
        yield start, stop

    async def _members(self, start: int, stop: int, depth: int, brackets: bytes) -> Any:
        if stop - start <= CHUNK_BYTES:
            if members := _parse(brackets[:1] + self._text[start:stop] + brackets[1:], start):
                return members
            raise Malformed(f"this is not JSON: a value should follow byte {start}")
        if brackets == b"[]":
            return [await self.value(start, stop, depth + 1)]
        colon = self._outline.find(_COLON + depth, start, stop)
        if colon < 0 or not isinstance(key := _parse(self._text[start:colon], start), str):
            raise Malformed(f"this is not JSON: a key and a colon should follow byte {start}")
        return {key: await self.value(colon + 1, stop, depth + 1)}

    async def _trimmed(self, start: int, stop: int) -> tuple[int, int]:
        while start < stop and (self._text[start] in _SPACE or self._text[stop - 1] in _SPACE):
            head = self._text[start : min(start + CHUNK_BYTES, stop)]
            start += len(head) - len(head.lstrip(_SPACE))
            tail = self._text[max(stop - CHUNK_BYTES, start) : stop]
            stop -= len(tail) - len(tail.rstrip(_SPACE))
            await _pause()
        return start, stop


async def _outline(text: bytes, max_depth: int) -> bytearray:
    """Return one byte for each byte of the text: the depth of a comma or colon outside a string, and otherwise 0."""
    outline, depth, quoted = bytearray(), 0, False
    while len(outline) < len(text):
        if outline:
            await _pause()
        block = text[len(outline) : len(outline) + CHUNK_BYTES].replace(b"\\\\", b"__").replace(b'\\"', b"__")
        if block.endswith(b"\\"):  # it escapes the next block's first byte
            block += b"_"
        codes = np.frombuffer(block, np.uint8)
        outside = np.logical_xor.accumulate(codes == ord('"')) == quoted
        depths = depth + np.cumsum(np.frombuffer(block.translate(_DEEPER), np.int8) * outside, dtype=np.int32)
        if depths.max() > max_depth:
            raise Malformed(f"this is not JSON of at most {max_depth} levels of lists and objects")
        marks = depths.astype(np.uint8) * outside
        outline += (marks * (codes == ord(",")) + (marks + _COLON) * (outside & (codes == ord(":")))).data
        depth, quoted = int(depths[-1]), not outside[-1]
    return outline


def _parse(text: bytes, offset: int = 0) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise Malformed(f"this is not JSON: {error}" + f", counting from byte {offset}" * bool(offset)) from None


async def _pause() -> None:
    """Yield to the event loop. However many texts are being parsed, each round of the loop parses one chunk."""
    async with _pause_lock:
        await asyncio.sleep(0)
