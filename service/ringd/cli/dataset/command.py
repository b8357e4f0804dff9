"""The command's options, and its progress."""

from collections.abc import Generator
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..connect import OwnBackend, any_daemon
from ..output import console, printable, progress_bar

if TYPE_CHECKING:
    from .shards import Recipe, Shards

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

    from .shards import Recipe, Shards

    recipe = Recipe(RoomDataset(spec, count, seed).spec, count, seed, format)
    with closing(Shards(out, recipe, shard_size)) as shards, progress_bar() as bar:
        missing = shards.missing()
        done = kept = count - sum(map(len, missing))
        task = bar.add_task(f"{count:,} rooms", total=count, completed=done)
        if missing:
            with closing(_compute(recipe, shards, missing, scheduler, url, backend)) as finished:
                for rooms in finished:
                    done += rooms
                    bar.update(task, completed=done)
                    if not bar.console.is_terminal and done * _REPORTS // count > (done - rooms) * _REPORTS // count:
                        bar.console.print(f"{done:,} of {count:,} rooms")
        manifest = shards.write_manifest()
    console().print(f"{count - kept:,} rooms computed and {kept:,} kept; {printable(str(manifest))} lists them")


def _compute(
    recipe: "Recipe", shards: "Shards", missing: list[range], scheduler: str | None, url: str | None, backend: str
) -> Generator[int, None, None]:
    """Compute and write some shards, and yield the number of rooms in each."""
    from .cluster import on_cluster
    from .shards import compute_shard

    if scheduler:
        for rooms, files in on_cluster(scheduler, recipe, missing):
            shards.write(rooms, files)
            yield len(rooms)
        return
    with any_daemon(url, backend) as client, ThreadPool(_AT_ONCE) as threads:  # which Ctrl-C does not wait for

        def complete(rooms: range) -> int:
            shards.write(rooms, compute_shard(recipe, rooms, client))
            return len(rooms)

        yield from threads.imap_unordered(complete, missing)
