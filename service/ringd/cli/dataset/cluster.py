"""Spreads shards over Dask workers, each of which uses the daemon at its own `RINGD_URL`.

Dask would send a failed task back to the worker whose daemon is gone, because that worker is idle first. So each task
is pinned to a worker, and a worker that has failed rests for a while.
"""

import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from ringd.errors import StartupError
from ringd_client import Client, InvalidRequest, NotFound, RingdError, TooLarge

from ..output import warn
from .contents import File, Recipe, shard_files

_ATTEMPTS = 3  # the command fails once a worker or a daemon has died in one shard this many times
_RESTART_SECONDS = 15  # for which a worker waits for its daemon to come back
_REST_SECONDS = 10  # for which a worker that has failed gets no shard
_PATIENCE_SECONDS = 120  # after which the command fails, if no worker has had a daemon
_POLL_SECONDS = 0.02


class _Lost(Exception):
    """A worker or its daemon has gone while it had a shard."""


class _NoDaemon(_Lost):
    """A worker could not begin a shard, so the shard is not to blame."""


def on_cluster(address: str, recipe: Recipe, shards: list[range]) -> Iterator[tuple[range, list[File]]]:
    """Yield the files of each shard, as they arrive."""
    try:
        import distributed
    except ImportError:
        raise StartupError("--scheduler needs Dask; install ringd with the extra `sweeps`") from None
    try:
        distributed.comm.get_address_host_port(address)
    except ValueError:
        raise StartupError(f"--scheduler: should be an address such as tcp://HEAD:8786; got {address!r}") from None

    waiting, running, resting, losses = deque(shards), dict[str, Any](), dict[str, float](), Counter[range]()
    last_served, last_loss = time.monotonic(), "the cluster has no workers"
    with distributed.Client(address, set_as_default=False) as cluster:
        if not cluster.nthreads():
            warn([f"the cluster has no workers yet; waiting up to {_PATIENCE_SECONDS} s for one"])
        while waiting or running:
            workers, now = cluster.nthreads(), time.monotonic()
            for worker in workers.keys() - running.keys():
                if waiting and resting.get(worker, 0) < now:
                    rooms = waiting.popleft()
                    running[worker] = rooms, cluster.submit(_run_shard, recipe, rooms, workers=[worker], pure=False)
            time.sleep(_POLL_SECONDS)
            for worker, (rooms, future) in list(running.items()):
                try:
                    if files := _result(future, worker, worker in workers):
                        del running[worker]
                        yield rooms, files
                        last_served = time.monotonic()
                except _Lost as loss:
                    waiting.appendleft(running.pop(worker)[0])
                    if worker not in resting:
                        warn([f"the shard of room {rooms[0]} will be tried again: {loss}"])
                    resting[worker], last_loss = now + _REST_SECONDS, str(loss)
                    if not isinstance(loss, _NoDaemon):
                        losses[rooms], last_served = losses[rooms] + 1, now
                    if losses[rooms] == _ATTEMPTS:
                        raise StartupError(
                            f"the shard of room {rooms[0]} was cut off {_ATTEMPTS} times: {loss}"
                        ) from None
            if not running and now - last_served > _PATIENCE_SECONDS:
                raise StartupError(f"no worker has had a daemon for {_PATIENCE_SECONDS} s: {last_loss}")


def _result(future: Any, worker: str, is_alive: bool) -> list[File] | None:
    """Return a task's files, or None while it runs. The fetch has a timeout, since its worker may die."""
    if not is_alive:
        future.cancel()
        raise _Lost(f"the worker at {worker} has gone")
    try:
        files: list[File] | None = future.result(timeout=_REST_SECONDS) if future.done() else None
    except TimeoutError:
        return None
    except (InvalidRequest, NotFound, TooLarge, _Lost):
        raise
    except Exception as error:
        raise _Lost(f"the worker at {worker} raised {error!r}") from None
    return files


def _run_shard(recipe: Recipe, rooms: range) -> list[File]:
    with Client(retry_for=_RESTART_SECONDS) as client:
        try:
            client.health()
        except RingdError as error:
            raise _NoDaemon(f"a worker uses the daemon at its own RINGD_URL, and not --url: {error}") from None
        return [(path, [b"".join(pieces)]) for path, pieces in shard_files(recipe, rooms, client, lambda _: None)]
