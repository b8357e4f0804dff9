"""`ringd materials` and `ringd surfaces`, which list the names that go into a table of materials."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..connect import OwnBackend, any_daemon
from ..options import AsJson
from ..output import print_json, print_table, warn
from .options import MESH_HELP, Encoding, Names, OwnUrl, Unit


def materials(as_json: AsJson = False) -> None:
    """List the built-in materials, with their absorption by octave band."""
    from ringd.geometry.materials import MATERIAL_BANDS, MATERIALS
    from ringd_client.models import Items, MaterialInfo

    if as_json:
        print_json(Items[MaterialInfo](items=list(MATERIALS.values())))
        return
    rows = (
        [name, *(f"{material.absorption[band]:.2f}" for band in MATERIAL_BANDS), material.description]
        for name, material in MATERIALS.items()
    )
    print_table(["Material", *MATERIAL_BANDS, "Description"], rows)


def surfaces(
    mesh: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=MESH_HELP)],
    unit: Unit = None,
    names: Names = None,
    encoding: Encoding = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a table of materials to fill in.")] = False,
    as_json: AsJson = False,
    url: OwnUrl = None,
    backend: OwnBackend = "auto",
) -> None:
    """List a mesh's surfaces with their areas, and its bounds."""
    from ringd.geometry.materials import MATERIAL_BANDS
    from ringd.tables.cells import as_text

    from . import inputs
    from .room import spans

    file = inputs.mesh_file(mesh, unit, names, encoding)
    with any_daemon(url, backend) as client, file.uploaded(client) as info:
        warn(info.warnings)
    if as_json:
        print_json(info)
    elif as_csv:
        rows = ([as_text(surface.name), *[""] * len(MATERIAL_BANDS)] for surface in info.surfaces)
        csv.writer(sys.stdout, lineterminator="\n").writerows([["surface", *MATERIAL_BANDS], *rows])
    else:
        print_table(["Surface", "m²"], ([surface.name, f"{surface.area:.1f}"] for surface in info.surfaces))
        print(f"\n{info.triangles:,} triangles, which span {spans(info.bounds)} m.")
