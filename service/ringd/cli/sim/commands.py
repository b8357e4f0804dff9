"""The subcommands of `ringd sim` that send a command and print the kernel's reply."""

from typing import Annotated, Any

import typer

from ..options import AsJson, Id, Url, json_object, simulation_at, triple, walls
from ..output import print_event

app = typer.Typer()

_PANEL = "Commands to the kernel"
_WITHOUT_ARGUMENTS = (
    ("pause", "pause", "Pause stepping, and keep the queued steps."),
    ("resume", "resume", "Resume stepping."),
    ("cancel", "cancel", "Cancel all queued steps."),
    ("progress", "get_progress", "Show the present step and the field's energy."),
    ("ping", "ping", "Make a round trip through the kernel."),
    ("terminate", "terminate", "End the kernel. The results stay readable."),
)

Cell = Annotated[Any, typer.Option(parser=triple, metavar="I,J,K", help="Where, as a cell.")]
Position = Annotated[Any, typer.Option(parser=triple, metavar="X,Y,Z", help="Or where, in metres.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return only when the steps are done.")]


@app.command(rich_help_panel=_PANEL)
def run(
    id: Id,
    steps: Annotated[int, typer.Argument(metavar="STEPS", help="How many steps to add.")],
    speed: Annotated[float | None, typer.Option(metavar="X", help="Pace them: 1 is real time.")] = None,
    wait: Wait = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add steps to the queue."""
    _send(url, id, {"type": "run", "steps": steps} | ({} if speed is None else {"speed": speed}), as_json, wait=wait)


@app.command(rich_help_panel=_PANEL)
def inject(
    id: Id,
    cell: Cell = None,
    position: Position = None,
    amplitude: Annotated[float, typer.Option(metavar="PASCALS", help="The pressure to add.")] = 1.0,
    kick: Annotated[bool, typer.Option("--kick", help="Add it to this step's field only, not at rest.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add pressure at one point."""
    command = {"type": "inject", "cell": cell, "position": position, "amplitude": amplitude}
    _send(url, id, command | {"mode": "kick" if kick else "rest"}, as_json)


@app.command(rich_help_panel=_PANEL)
def source(
    id: Id,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The source's name.")],
    cell: Cell = None,
    position: Position = None,
    sine: Annotated[float | None, typer.Option(metavar="HZ", help="Play a steady tone.")] = None,
    ricker: Annotated[float | None, typer.Option(metavar="HZ", help="Or a pulse of this peak frequency.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Or remove the source.")] = False,
    amplitude: Annotated[float, typer.Option(metavar="PASCALS", help="The pressure at 1 m in free field.")] = 1.0,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Start, replace or remove a source. For other signals, use `send`."""
    if [sine is not None, ricker is not None, remove].count(True) != 1:
        raise typer.BadParameter("give exactly one of --sine, --ricker or --remove")
    kind, frequency = ("ricker", ricker) if sine is None else ("sine", sine)
    signal = None if remove else {"type": kind, "frequency": frequency, "amplitude": amplitude}
    command = {"type": "set_source", "name": name, "cell": cell, "position": position, "signal": signal}
    _send(url, id, command, as_json)


@app.command(rich_help_panel=_PANEL)
def move(
    id: Id,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The source's name, or the receiver's.")],
    cell: Cell = None,
    position: Position = None,
    receiver: Annotated[bool, typer.Option("--receiver", help="Move a receiver, not a source.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Move a source or a receiver, without a click."""
    kind = "move_receiver" if receiver else "move_source"
    _send(url, id, {"type": kind, "name": name, "cell": cell, "position": position}, as_json)


@app.command(rich_help_panel=_PANEL)
def wall(
    id: Id,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A face, x0 to z1, or a surface of the mesh.")],
    wall: Annotated[Any, typer.Argument(parser=walls, metavar="WALL", help="As --walls of `create`; or transparent.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change a wall, or open a door, and keep the field."""
    _send(url, id, {"type": "set_wall", "name": name, "wall": wall}, as_json)


@app.command(rich_help_panel=_PANEL)
def send(
    id: Id,
    command: Annotated[Any, typer.Argument(parser=json_object, metavar="COMMAND", help="JSON, @FILE or -.")],
    wait: Wait = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Send any command of the API, as JSON."""
    _send(url, id, command, as_json, wait=wait)


def _send(url: str | None, id: str, command: dict[str, Any], as_json: bool, *, wait: bool = False) -> None:
    with simulation_at(url, id) as simulation:
        print_event(simulation.send(command, wait=wait), as_json)


def _add_command(name: str, kind: str, summary: str) -> None:
    @app.command(name, help=summary, rich_help_panel=_PANEL)
    def command(id: Id, url: Url = None, as_json: AsJson = False) -> None:
        _send(url, id, {"type": kind}, as_json)


for _entry in _WITHOUT_ARGUMENTS:
    _add_command(*_entry)
