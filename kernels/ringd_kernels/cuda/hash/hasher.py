"""The CUDA backend's `Hasher`. It splits a batch into pieces for the GPU, or uses the host if that is faster."""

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
from .host_split import HostSplit
from .kernels import AOS, FOLD, KERNELS, PIECE_BYTES, RAGGED, SOA, TWIGS, WARP, Kernels
from .tree import GpuTree

_NODE_BYTES, _TWIG_BYTES = NODE + DIGEST, 9 * DIGEST  # input and output together


class CudaHasher:
    kernels: tuple[str, ...] = KERNELS

    def __init__(self, backend: CudaBackend, device: Device, staging: Staging) -> None:
        self._launcher = Kernels(backend, device)
        self._staging = staging
        self._host = HostHasher()

    def messages(self, messages: Messages, digests: Operand, hint: str | None) -> str:
        split = HostSplit(messages)
        least = _min_gpu_batch(crossover.HASHES - split.gain, messages.data, digests)
        kernel = _choose(hint, split.short, least, split.kernel, RAGGED)
        if kernel == HOST:
            return self._host.messages(messages, digests, hint)

        def piece(span: slice, lane: Lane) -> None:
            address = lane.scratch(digests[span].nbytes)
            self._launcher.hash(kernel, messages[span], PLAIN, address, lane)
            lane.download(address, digests[span])

        self._launcher.require(kernel)
        self._staging.run(_pieces(piece, split.short_spans()), messages.data.nbytes + digests.nbytes)
        for i, digest in split.long_digests(PLAIN):
            digests[i] = digest
        return f"{kernel}+{HOST}" if split.long else kernel

    def nodes(self, nodes: Nodes, digests: Operand, hint: str | None) -> str:
        usual = AOS if nodes.in_rows else SOA  # repacking costs more than any kernel saves
        kernel = _choose(
            hint, len(nodes), _min_gpu_batch(crossover.HASHES, *nodes.arrays, digests), usual, AOS, SOA, WARP
        )
        if kernel == HOST:
            return self._host.nodes(nodes, digests, hint)

        def piece(span: slice, lane: Lane) -> None:
            arrays = nodes[span].parts() if kernel == SOA else (nodes[span].rows(),)
            address = lane.scratch(digests[span].nbytes)
            self._launcher.launch(lane, kernel, len(arrays[0]), *map(lane.upload, arrays), address)
            lane.download(address, digests[span])

        self._launcher.require(kernel)
        self._staging.run(_pieces(piece, spans(len(nodes), PIECE_BYTES // _NODE_BYTES)), len(nodes) * _NODE_BYTES)
        return kernel

    def twigs(self, twigs: Twigs, hint: str | None) -> str:
        count = len(twigs.roots)
        if _choose(hint, count, _min_gpu_batch(crossover.TWIGS, *twigs), TWIGS) == HOST:
            return self._host.twigs(twigs, hint)

        def piece(span: slice, lane: Lane) -> None:
            l1, left_roots, *results = twigs.cut(span)
            addresses = [lane.scratch(result.nbytes) for result in results]
            self._launcher.launch(lane, TWIGS, len(l1), lane.upload(l1), lane.upload(left_roots), *addresses)
            for address, result in zip(addresses, results, strict=True):
                lane.download(address, result)

        self._launcher.require(TWIGS)
        self._staging.run(_pieces(piece, spans(count, PIECE_BYTES // _TWIG_BYTES)), count * _TWIG_BYTES)
        return TWIGS

    def tree(self, plan: Plan, wanted: list[int], found: Bytes, hint: str | None) -> str:
        tree = GpuTree(self._launcher, plan, wanted, found)
        gain = sum(split.gain for split in tree.splits)
        if _choose(hint, plan.hashes, _min_gpu_batch(crossover.TREE - gain, *tree.inputs), FOLD) == HOST:
            return self._host.tree(plan, wanted, found, hint)
        tree.prepare()
        if tree.fits_a_lane:
            self._staging.run([tree.fill_and_build], tree.size)
        else:
            with self._staging.memory(plan.size, "the tree") as slots:
                self._staging.run(tree.fill(slots), tree.size)
                self._staging.run([partial(tree.build_levels, slots)], tree.size)
        return f"{FOLD}+{HOST}" if any(split.long for split in tree.splits) else FOLD


def _min_gpu_batch(crossover: int, *arrays: Operand) -> int:
    """Return the smallest batch to run on the GPU. A batch that uses a buffer always runs there."""
    return 1 if any(isinstance(array, BufferArray) for array in arrays) else crossover


def _choose(hint: str | None, count: int, crossover: int, usual: str, *others: str) -> str:
    """Choose the kernel named by `hint` if it applies. Otherwise choose `usual`, or the host below `crossover`."""
    if count and hint in (HOST, usual, *others):
        return hint
    return usual if count >= max(crossover, 1) else HOST


def _pieces(piece: Callable[[slice, Lane], None], spans: Iterable[slice]) -> Iterator[Piece]:
    return (partial(piece, span) for span in spans)
