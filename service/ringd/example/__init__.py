"""The example room: a studio of 6 × 5 m, with a door into a booth. It is in metres, with z up."""

from pathlib import Path

from ringd.tables.materials import read_materials
from ringd.tables.positions import read_positions

MESH = Path(__file__).with_name("studio.obj")
MATERIALS = read_materials(MESH.with_name("materials.csv"))  # with the door open
RECEIVERS = dict(read_positions(MESH.with_name("receivers.csv")))
SOURCE = 1.5, 3.1, 1.4

DOOR = "Door"
SHUT_DOOR = {"material": "wood_panelling"}
