"""The options that describe a mesh, and the panels of `ringd response --help`."""

from typing import Annotated, Any, Literal

import typer

ROOM, SIMULATION, WAVES, RAYS = "The room", "The simulation", "The wave solver", "Image sources and rays"
DIRECTION = "Types and directions, for each place that has none of its own"
SPEECH, REQUIREMENTS, RESULTS, DAEMON = "Speech and listening", "Requirements", "The results", "The daemon"


def option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


MESH_HELP = "An OBJ, STL, GLB, PLY or DXF file."
Unit = Annotated[Literal["m", "cm", "mm", "in", "ft"] | None, option(ROOM, "The mesh's unit. Only GLB needs none.")]
Names = Annotated[Literal["material", "group", "object"] | None, option(ROOM, "Where the surfaces' names come from.")]
Encoding = Annotated[
    str | None, option(ROOM, "The mesh's encoding, such as gbk, and that of tables not in UTF-8.", metavar="CODEC")
]
OwnUrl = Annotated[
    str | None, option(DAEMON, "Use this daemon and start none.", "--url", envvar="RINGD_URL", metavar="URL")
]
