"""Prints results to the terminal. Text from a user or a daemon is never interpreted as markup or an escape code."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

if TYPE_CHECKING:
    from pydantic import BaseModel

    from ringd_client.models import Event


def console(*, stderr: bool = False) -> Console:
    """Return a console. When it writes to a pipe it does not wrap lines, so that other programs can read them."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else 10_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def by(numbers: Iterable[float]) -> str:
    """Format dimensions as `4x3x2.5`."""
    return "x".join(f"{number:.10g}" for number in numbers)


def print_json(model: "BaseModel") -> None:
    print(model.model_dump_json(), flush=True)


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header or (), box=None, pad_edge=False, show_header=header is not None)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    for column in table.columns:
        column.overflow = "fold"
    console().print(table)


def print_fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        print(f"{name:9}{printable(str(value))}")


def print_event(event: "Event", as_json: bool) -> None:
    """Print an event on one line, such as `ack  command_id=3 step=100 steps_remaining=0`."""
    if as_json:
        print_json(event)
        return
    shown = {"state", "step", "steps_remaining", "error"} if event.type == "state" else None
    fields = event.model_dump(include=shown, exclude={"type"}, exclude_none=True)
    pairs = (f"{name}={value:{'.6g' if isinstance(value, float) else ''}}" for name, value in fields.items())
    print(printable(f"{event.type}  {' '.join(pairs)}"), flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print("warning:", printable(warning), file=sys.stderr)


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console(stderr=True),
    )
