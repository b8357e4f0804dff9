"""`ringd sim watch`."""

from typing import Annotated

import typer

from ..options import AsJson, Id, Url, simulation_at
from ..output import print_event


def watch(
    id: Id,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Stop once no steps are queued.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print a simulation's events, one per line, until it ends or Ctrl-C."""
    from ringd_client.models import State

    with simulation_at(url, id) as simulation, simulation.events() as events:
        for event in events:
            print_event(event, as_json)
            if not isinstance(event, State):
                continue
            if event.state == "failed":
                raise typer.TyperException(f"the simulation failed: {event.error}")
            if until_idle and event.state != "running" and not event.steps_remaining:
                return
