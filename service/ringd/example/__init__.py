"""The example rooms, in metres with z up.

The constants describe the studio of 6 × 5 m, with a door into a booth. `classroom/` has the tutorial's room.
"""

from pathlib import Path

from ringd.tables.materials import read_materials
from ringd.tables.positions import read_positions

MESH = Path(__file__).with_name("studio.obj")
MATERIALS = read_materials(MESH.with_name("materials.csv"))  # with the door open
RECEIVERS = dict(read_positions(MESH.with_name("receivers.csv")))
SOURCE = 1.5, 3.1, 1.4

DOOR = "Door"
SHUT_DOOR = {"material": "wood_panelling"}


def input_files() -> dict[Path, bytes]:
    """Return the meshes and tables of both rooms, by their paths within this folder."""
    paths = sorted(path for path in MESH.parent.rglob("*") if path.suffix in (".obj", ".csv"))
    return {path.relative_to(MESH.parent): path.read_bytes() for path in paths}
