"""Cuts each kind of batch into pieces for the card, or hands it to the host where that is faster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.hashing.batches import DIGEST, NODE, PLAIN, Messages, Nodes, Twigs
from ringd_kernels.hashing.hasher import HOST
from ringd_kernels.hashing.host import HostHasher
from ringd_kernels.hashing.plan import Plan
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import spans

from ..backend import CudaBackend
from ..staging import Lane, Piece, Staging
from . import crossover
from .host_split import Division
from .kernels import AOS, FOLD, KERNELS, PIECE_BYTES, RAGGED, SOA, TWIGS, WARP, Kernels
from .tree import CardTree

_NODE_BYTES, _TWIG_BYTES = NODE + DIGEST, 9 * DIGEST  # input and output together


class CudaHasher:
    kernels: tuple[str, ...] = KERNELS

    def __init__(self, backend: CudaBackend, device: Device, staging: Staging) -> None:
        self._launcher = Kernels(backend, device)
        self._staging = staging
        self._host = HostHasher()

    def messages(self, messages: Messages, digests: Operand, wish: str | None) -> str:
        division = Division(messages)
        least = _least(crossover.HASHES - division.gain, messages.data, digests)
        kernel = _choose(wish, division.short, least, division.kernel, RAGGED)
        if kernel == HOST:
            return self._host.messages(messages, digests, wish)

        def piece(span: slice, lane: Lane) -> None:
            address = lane.scratch(digests[span].nbytes)
            self._launcher.hash(kernel, messages[span], PLAIN, address, lane)
            lane.download(address, digests[span])

        self._launcher.require(kernel)
        self._staging.run(_pieces(piece, division.short_spans()), messages.data.nbytes + digests.nbytes)
        for i, digest in division.long_digests(PLAIN):
            digests[i] = digest
        return f"{kernel}+{HOST}" if division.long else kernel

    def nodes(self, nodes: Nodes, digests: Operand, wish: str | None) -> str:
        usual = AOS if nodes.in_rows else SOA  # repacking costs more than any kernel saves
        kernel = _choose(wish, len(nodes), _least(crossover.HASHES, *nodes.arrays, digests), usual, AOS, SOA, WARP)
        if kernel == HOST:
            return self._host.nodes(nodes, digests, wish)

        def piece(span: slice, lane: Lane) -> None:
            arrays = nodes[span].parts() if kernel == SOA else (nodes[span].rows(),)
            address = lane.scratch(digests[span].nbytes)
            self._launcher.launch(lane, kernel, len(arrays[0]), *map(lane.upload, arrays), address)
            lane.download(address, digests[span])

        self._launcher.require(kernel)
        self._staging.run(_pieces(piece, spans(len(nodes), PIECE_BYTES // _NODE_BYTES)), len(nodes) * _NODE_BYTES)
        return kernel

    def twigs(self, twigs: Twigs, wish: str | None) -> str:
        count = len(twigs.roots)
        if _choose(wish, count, _least(crossover.TWIGS, *twigs), TWIGS) == HOST:
            return self._host.twigs(twigs, wish)

        def piece(span: slice, lane: Lane) -> None:
            l1, left_roots, *results = twigs.cut(span)
            addresses = [lane.scratch(result.nbytes) for result in results]
            self._launcher.launch(lane, TWIGS, len(l1), lane.upload(l1), lane.upload(left_roots), *addresses)
            for address, result in zip(addresses, results, strict=True):
                lane.download(address, result)

        self._launcher.require(TWIGS)
        self._staging.run(_pieces(piece, spans(count, PIECE_BYTES // _TWIG_BYTES)), count * _TWIG_BYTES)
        return TWIGS

    def tree(self, plan: Plan, wanted: list[int], found: Bytes, wish: str | None) -> str:
        tree = CardTree(self._launcher, plan, wanted, found)
        gain = sum(division.gain for division in tree.divisions)
        if _choose(wish, plan.hashes, _least(crossover.TREE - gain, *tree.inputs), FOLD) == HOST:
            return self._host.tree(plan, wanted, found, wish)
        tree.prepare()
        if tree.fits_a_lane:
            self._staging.run([tree.whole], tree.size)
        else:
            with self._staging.memory(plan.size, "the tree") as slots:
                self._staging.run(tree.fill(slots), tree.size)
                self._staging.run([partial(tree.climb, slots)], tree.size)
        return f"{FOLD}+{HOST}" if any(division.long for division in tree.divisions) else FOLD


def _least(crossover: int, *arrays: Operand) -> int:
    """The smallest batch for the card. One that uses a buffer stays there, however small."""
    return 1 if any(isinstance(array, BufferArray) for array in arrays) else crossover


def _choose(wish: str | None, count: int, crossover: int, usual: str, *others: str) -> str:
    """What is wished for, if it applies; or else the `usual` kernel from the `crossover` on."""
    if count and wish in (HOST, usual, *others):
        return wish
    return usual if count >= max(crossover, 1) else HOST


def _pieces(piece: Callable[[slice, Lane], None], spans: Iterable[slice]) -> Iterator[Piece]:
    return (partial(piece, span) for span in spans)
