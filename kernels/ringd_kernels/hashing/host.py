"""Hashing with `hashlib`. The CPU backend always uses it, and CUDA does for small batches and long messages."""

import hashlib
import time

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .batches import DIGEST, PLAIN, Fixed, Messages, Nodes, Rule, Twigs, message_views, new_digests
from .hasher import HOST
from .plan import MUTATED, Fold, Hash, Join, Load, Odd, Plan, TwigTops

_CHUNK_BYTES = 64 << 10  # bytes hashed before the GIL is released: about half a millisecond of short messages
_PACKED_AT_ONCE = 1 << 14  # nodes or twigs


class HostHasher:
    kernels: tuple[str, ...] = (HOST,)

    def messages(self, messages: Messages, digests: Operand, hint: str | None) -> str:
        hash_messages(messages, PLAIN, digests)
        return HOST

    def nodes(self, nodes: Nodes, digests: Operand, hint: str | None) -> str:
        for span in spans(len(nodes), _PACKED_AT_ONCE):
            hash_messages(Fixed(nodes[span].rows()), PLAIN, digests[span])
        return HOST

    def twigs(self, twigs: Twigs, hint: str | None) -> str:
        for span in spans(len(twigs.roots), _PACKED_AT_ONCE):
            _twig_tops(*twigs.cut(span))
        return HOST

    def tree(self, plan: Plan, wanted: list[int], found: Bytes, hint: str | None) -> str:
        slots = new_digests(plan.slots)
        for step in (*plan.inputs, *plan.steps):
            match step:
                case Load(at, rows):
                    slots[at : at + len(rows)] = rows
                case Hash(at, records, rule):
                    hash_messages(records, rule, slots[at : at + len(records)])
                case Fold():
                    _fold(step, slots)
                case TwigTops():
                    _twig_tops(*(slots[part.start : part.stop] for part in step))
        found[:] = slots[wanted]
        return HOST


def hash_messages(messages: Messages, rule: Rule, digests: Operand) -> None:
    for span in messages.spans(_CHUNK_BYTES):
        raise_if_cancelled()
        if span.start:
            time.sleep(0)  # hashlib keeps the GIL, and the event loop would wait 5 ms for it each time
        chunk = message_views(messages[span])
        hashes = [hashlib.sha256(one).digest() for one in chunk] if rule == PLAIN else map(rule.digest, chunk)
        digests[span] = np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, DIGEST)


def _join(children: Operand, rule: Rule, parents: Operand) -> None:
    hash_messages(Fixed(children.reshape(-1, 2 * DIGEST)), rule, parents.reshape(-1, DIGEST))


def _twig_tops(l1: Operand, left_roots: Operand, l2: Operand, l3: Operand, roots: Operand) -> None:
    _join(l1, Join.LEVEL.rule(9), l2)
    _join(l2, Join.LEVEL.rule(10), l3)
    _join(np.hstack([np.asarray(left_roots), np.asarray(l3)]), Join.LEVEL.rule(11), roots)


def _fold(fold: Fold, slots: Bytes) -> None:
    for done, level in enumerate(fold.levels[:-1]):
        rule, pairs = fold.join.rule(fold.level + done), len(level) // 2
        paired, parents = slots[level.start :][: 2 * pairs], slots[level.stop :]
        if pairs:
            _join(paired, rule, parents[:pairs])
        if fold.odd is Odd.DUPLICATE and (paired[0::2] == paired[1::2]).all(axis=1).any():
            slots[MUTATED] = 1
        if len(level) % 2 and fold.odd is Odd.PROMOTE:
            parents[pairs] = slots[level[-1]]
        elif len(level) % 2:
            sibling = level[-1] if fold.odd is Odd.DUPLICATE else fold.pads + done
            parents[pairs].data[:] = rule.digest(slots[level[-1]].tobytes() + slots[sibling].tobytes())
