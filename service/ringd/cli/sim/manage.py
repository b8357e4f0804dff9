"""`ringd sim list`, `create`, `show`, `retry` and `delete`."""

from typing import Annotated, Any, Literal

import typer

from ..options import AsJson, Id, Url, connect, json_object, simulation_at, triple, walls
from ..output import by, print_json, print_table, warn

app = typer.Typer()


def _receiver(text: str) -> dict[str, Any]:
    name, separator, position = text.rpartition("=")
    if not separator:
        raise typer.BadParameter(f"expected NAME=X,Y,Z; got {text!r}", param_hint="'--receiver'")
    return {"name": name, "position": triple(position)}


@app.command("list")
def list_all(url: Url = None, as_json: AsJson = False) -> None:
    """List the simulations and the impulse responses, oldest first."""
    from ringd_client.models import Items, SimulationInfo

    with connect(url) as client:
        by_id = {it.id: it for it in client.simulations() + client.responses(methods="geometric")}
    found = sorted(by_id.values(), key=lambda it: it.created_at or "")
    if as_json:
        print_json(Items[SimulationInfo](items=found))
        return
    rows = (
        (it.id, it.state, by(it.shape) if it.shape else "-", it.step, it.steps_remaining, it.device, it.kernel)
        for it in found
    )
    print_table(("ID", "STATE", "SHAPE", "STEP", "REMAINING", "DEVICE", "KERNEL"), rows)


@app.command()
def create(
    shape: Annotated[Any, typer.Option(parser=triple, metavar="NX,NY,NZ", help="Cells per axis.")] = None,
    size: Annotated[Any, typer.Option(parser=triple, metavar="X,Y,Z", help="Or metres per axis.")] = None,
    cell_size: Annotated[
        float | None, typer.Option(metavar="METRES", show_default="0.05", help="The side length of a cell.")
    ] = None,
    max_frequency: Annotated[
        float | None, typer.Option(metavar="HZ", help="Or the highest frequency to resolve.")
    ] = None,
    grid: Annotated[
        Literal["cubic", "fcc"] | None,
        typer.Option(show_default="cubic", help="The face-centred grid, fcc, is faster."),
    ] = None,
    walls: Annotated[
        Any,
        typer.Option(
            parser=walls,
            metavar="WALL",
            show_default="rigid",
            help="rigid, pressure_release, anechoic, an absorption coefficient such as 0.2, or JSON.",
        ),
    ] = None,
    receiver: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X,Y,Z", help="A microphone, in metres. Repeatable.")
    ] = None,
    history: Annotated[
        float | None, typer.Option(metavar="SECONDS", show_default="all", help="How much of their samples to keep.")
    ] = None,
    progress_interval: Annotated[
        int | None, typer.Option(metavar="STEPS", show_default="100", help="Steps between progress events.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="ID", show_default="the least busy", help="Where to run.")
    ] = None,
    spec: Annotated[
        Any,
        typer.Option(
            parser=json_object,
            metavar="JSON",
            help="Any of the API's fields: JSON, @FILE or -. Flags take precedence.",
        ),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Create a simulation and print its id.

    For example: ringd sim create --size 5,4,3 --walls 0.2 --receiver ear=3,2,1.2
    """
    flags = {
        "shape": shape,
        "size": size,
        "cell_size": cell_size,
        "max_frequency": max_frequency,
        "grid": grid,
        "walls": walls,
        "receivers": [_receiver(text) for text in receiver] if receiver else None,
        "history": history,
        "progress_interval": progress_interval,
        "device": device,
    }
    fields = (spec or {}) | {name: value for name, value in flags.items() if value is not None}
    with connect(url) as client:
        info = client.create_simulation(**fields).info()
    if as_json:
        print_json(info)
    else:
        warn(info.warnings)
        print(info.id)


@app.command()
def show(id: Id, url: Url = None, as_json: AsJson = False) -> None:
    """Show one simulation."""
    with simulation_at(url, id) as simulation:
        info = simulation.info()
    if as_json:
        print_json(info)
    else:
        print_table(None, ((name, _in_words(value)) for name, value in info if value not in (None, [])))


@app.command()
def retry(id: Id, url: Url = None, as_json: AsJson = False) -> None:
    """Restore a failed simulation, and print its state."""
    with simulation_at(url, id) as simulation:
        info = simulation.retry()
    if info.state == "failed":
        raise typer.TyperException(f"simulation {info.id} failed again: {info.error}")
    if as_json:
        print_json(info)
    else:
        print(f"{info.state} at step {info.step}")


@app.command()
def delete(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The simulations' ids.")], url: Url = None
) -> None:
    """Delete simulations, with their results."""
    with connect(url) as client:
        for simulation in [client.simulation(id) for id in dict.fromkeys(ids)]:  # a wrong id deletes nothing
            simulation.delete()


def _in_words(value: object) -> str:
    match value:
        case float():
            return f"{value:.6g}"
        case tuple() | list():
            return ", ".join(map(_in_words, value))
    return str(value)
