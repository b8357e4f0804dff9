"""The command's options, and its progress."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.progress import Progress

from ..connect import OwnBackend, any_daemon
from ..output import console, printable, progress_bar, warn

if TYPE_CHECKING:
    from .contents import Recipe
    from .shards import Shards

_AT_ONCE = 3  # shards, so that the daemon has work while one is measured and written
_REPORTS = 20  # lines of progress, where there is no terminal


def dataset(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="A TOML file with the ranges to draw from.")],
    count: Annotated[int, typer.Option(min=1, max=10**9, help="The number of rooms.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the shards and the manifest go.")],
    seed: Annotated[int, typer.Option(help="Room i depends only on the spec, this and i.")] = 0,
    format: Annotated[Literal["npy", "wav"], typer.Option(help="An array a shard, or a file a room.")] = "npy",
    shard_size: Annotated[int, typer.Option(min=1, max=4096, help="The rooms in a shard.")] = 256,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers each have a daemon.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", envvar="RINGD_URL", metavar="URL", help="The daemon; by default its own.")
    ] = None,
    backend: OwnBackend = "auto",
) -> None:
    """Draw random rooms, and write their impulse responses with a manifest.

    Running it again does only what is missing.
    """
    from ringd_client.datasets import RoomDataset
    from ringd_client.datasets._dataset import unseen

    from .contents import Recipe
    from .shards import Shards

    recipe = Recipe(RoomDataset(spec, count, seed).spec, count, seed, format)
    with closing(Shards(out, recipe, shard_size)) as shards, progress_bar() as bar:
        missing, warned = shards.missing(), set[str]()
        kept = count - sum(map(len, missing))
        advance = _Counter(bar, count, kept).advance
        if missing:
            with closing(_compute(recipe, shards, missing, advance, scheduler, url, backend)) as finished:
                for rooms in finished:
                    warn(unseen(shards.warnings(rooms), warned))
        manifest = shards.write_manifest()
    console().print(f"{count - kept:,} rooms computed and {kept:,} kept; {printable(str(manifest))} lists them")


class _Counter:
    """Shows how many rooms are done, as a bar or as lines. Threads may `advance` it at once."""

    def __init__(self, bar: Progress, total: int, done: int) -> None:
        self._bar, self._total, self._done, self._lock = bar, total, done, threading.Lock()
        self._task = bar.add_task(f"{total:,} rooms", total=total, completed=done)

    def advance(self, rooms: int) -> None:
        with self._lock:
            reported = self._done * _REPORTS // self._total
            self._done += rooms
            self._bar.update(self._task, completed=self._done)
            if not self._bar.console.is_terminal and self._done * _REPORTS // self._total > reported:
                self._bar.console.print(f"{self._done:,} of {self._total:,} rooms")


def _compute(
    recipe: "Recipe",
    shards: "Shards",
    missing: list[range],
    advance: Callable[[int], None],
    scheduler: str | None,
    url: str | None,
    backend: str,
) -> Generator[range, None, None]:
    """Compute and write some shards, and yield the rooms of each."""
    from .cluster import on_cluster
    from .contents import shard_files

    if scheduler:
        for rooms, files in on_cluster(scheduler, recipe, missing):
            shards.write(files)
            advance(len(rooms))
            yield rooms
        return
    with any_daemon(url, backend) as client, ThreadPool(_AT_ONCE) as threads:  # which Ctrl-C does not wait for

        def complete(rooms: range) -> range:
            shards.write(shard_files(recipe, rooms, client, advance))
            return rooms

        yield from threads.imap_unordered(complete, missing)
