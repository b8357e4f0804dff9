"""JSON from clients, parsed within its limits and without holding up the event loop.

A parser keeps the GIL until it is done, so a thread would not help. Instead a long text is cut at its own commas, into
pieces of about a millisecond's work. Each byte but those commas and the brackets around them still goes through the
parser, which thus remains the only judge of what is JSON.
"""

import asyncio
import codecs
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from pydantic_core import from_json

from ringd.errors import Malformed

STINT = 1 << 15  # bytes
_COLON = 0x80  # in an outline, added to the depth
_SPACE = b" \t\r\n"
_DEEPER = bytes((byte in b"[{") - (byte in b"]}") & 0xFF for byte in range(256))  # as int8, for `bytes.translate`
_turn = asyncio.Lock()


async def parse_document(text: str | bytes, max_depth: int) -> Any:
    """NaN and the infinities pass here, so that validation can name the field that holds one."""
    text = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
    if len(text) <= STINT and text.count(b"[") + text.count(b"{") <= max_depth:
        return _parse(text)
    return await _Cutter(text, await _outline(text, max_depth), max_depth).value(0, len(text), 1)


def memory_for(text: bytes) -> int:
    """About the most that a piece of JSON takes as text, as an outline and as Python's objects."""
    return 4 * len(text) + 64 * text.count(b",") + 64 * text.count(b"[") + 256 * text.count(b"{")


class _Cutter:
    def __init__(self, text: bytes, outline: bytearray, max_depth: int) -> None:
        self._text, self._outline, self._max_depth = text, outline, max_depth

    async def value(self, start: int, stop: int, depth: int) -> Any:
        """The value that lies between those bytes. If it has members, they are at `depth`."""
        if stop - start <= STINT:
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
        """Stretches between commas: each is several members that fit a stint, or one that does not."""
        if start == stop:
            return
        while stop - start > STINT:
            cut = self._outline.rfind(depth, start, start + STINT)
            if cut < 0 and (cut := self._outline.find(depth, start, stop)) < 0:
                break
            yield start, cut
            start = cut + 1
            await _pause()
        yield start, stop

    async def _members(self, start: int, stop: int, depth: int, brackets: bytes) -> Any:
        if stop - start <= STINT:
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
            head = self._text[start : min(start + STINT, stop)]
            start += len(head) - len(head.lstrip(_SPACE))
            tail = self._text[max(stop - STINT, start) : stop]
            stop -= len(tail) - len(tail.rstrip(_SPACE))
            await _pause()
        return start, stop


async def _outline(text: bytes, max_depth: int) -> bytearray:
    """A byte for each of the text's: the depth of a comma or a colon that is not in a string, and else 0."""
    outline, depth, quoted = bytearray(), 0, False
    while len(outline) < len(text):
        if outline:
            await _pause()
        block = text[len(outline) : len(outline) + STINT].replace(b"\\\\", b"__").replace(b'\\"', b"__")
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
    """However many long texts there are, the loop does one stint a round."""
    async with _turn:
        await asyncio.sleep(0)
