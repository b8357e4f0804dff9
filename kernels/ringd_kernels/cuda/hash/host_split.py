"""Splits messages between the GPU and the host. One message is hashed serially, so the host takes long ones."""

from collections.abc import Iterator

import numpy as np

from ringd_kernels.hashing.batches import Fixed, Messages, Rule, message_views
from ringd_kernels.util.arrays import Bytes

from . import crossover
from .kernels import FIXED, LONGEST_MESSAGE, PIECE_BYTES, RAGGED


class HostSplit:
    def __init__(self, messages: Messages) -> None:
        lengths = messages.lengths
        short = lengths <= LONGEST_MESSAGE
        self.messages = messages
        self.kernel = FIXED if isinstance(messages, Fixed) else RAGGED
        self.long: list[int] = np.flatnonzero(~short).tolist()
        self.short = len(messages) - len(self.long)
        self.gain = crossover.gain(int(lengths.sum(where=short)), int(lengths.max(where=short, initial=0)))

    def short_spans(self) -> Iterator[slice]:
        """Yield the slices of the batch for the GPU. Its kernels skip any long message within them."""
        for span in self.messages.spans(PIECE_BYTES):
            if self.messages[span].lengths.min() <= LONGEST_MESSAGE:
                yield span

    def long_digests(self, rule: Rule) -> Iterator[tuple[int, Bytes]]:
        """Hash the long messages on the host, and yield the index and digest of each."""
        for i in self.long:
            (message,) = message_views(self.messages[i : i + 1])
            yield i, np.frombuffer(rule.digest(message), np.uint8)
