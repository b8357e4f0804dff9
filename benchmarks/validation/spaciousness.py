"""ringd's error in LF and IACC in two measured rooms, for docs/reference/validation.md.

python -m benchmarks.validation.spaciousness measure figures.json --rooms DIRECTORY [--head FILE.sofa]
python -m benchmarks.validation.spaciousness publish figures.json

DIRECTORY holds a folder for each room. `publish` rewrites the page's table, and needs no daemon.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

from . import command_line, page
from .rooms import BANDS, ROOMS, weather
from .tables import markdown

MEASURED = "studio", "elmia"
JND = {"LF": 0.05, "IACC": 0.075}  # by ISO 3382-1
DURATION = 0.4  # seconds; both figures end 80 ms after the direct sound


def simulate(client, directory, heads, **settings):
    """Return a row for LF, and one for IACC with each head. Every receiver faces the source, and is upright."""
    measured = json.loads((directory / "measured.json").read_bytes())
    materials = json.loads((directory / ROOMS[directory.name].materials).read_bytes())
    kinds = {("LF", ""): {"type": "ambisonic"}}
    kinds |= {("IACC", head): {"type": "binaural", "hrtf": id} for head, id in heads.items()}
    mesh, items = client.upload_mesh(directory / "room.obj", unit="m"), {}
    room = {"method": "geometric", "mesh": mesh.id, "materials": materials, "duration": DURATION} | weather(measured)
    for source, position in measured["sources"].items():
        receivers = [
            {"name": f"{seat} {kind}", "position": at, "facing": [*np.subtract(position, at)[:2], 0]} | fields
            for seat, at in measured["receivers"].items()
            for kind, fields in kinds.items()
        ]
        with client.create_response(**room | settings, source=position, receivers=receivers) as response:
            acoustics = response.acoustics()
        items |= {(source, item.receiver): item for item in acoustics.items}
    client.delete_mesh(mesh.id)

    def simulated(pair, kind):
        values = getattr(items[pair["source"], f"{pair['receiver']} {kind}"], kind[0].lower())
        return [values[acoustics.bands.index(band)] for band in BANDS]

    return [
        {
            "room": directory.name,
            "figure": kind[0],
            "head": kind[1],
            "simulated": [simulated(pair, kind) for pair in measured["pairs"]],
            "measured": [[pair[kind[0]][str(band)] for band in BANDS] for pair in measured["pairs"]],
        }
        for kind in kinds
    ]


def differences(row):
    """Return simulated minus measured in JND, by pair and band. Only what was not measured is masked."""
    simulated, measured = (np.array(row[side], float) for side in ("simulated", "measured"))
    return np.ma.array((simulated - measured) / JND[row["figure"]], mask=np.isnan(measured))


def table(figures):
    def cells(row):
        found, label = differences(row), ", ".join(filter(None, [row["figure"], row["head"]]))
        by_band = (f"{error:.2f}" for error in abs(found).mean(axis=0))
        return row["room"], label, f"**{abs(found).mean():.2f}**", f"{found.mean():+.2f}", *by_band

    header = ["Room", "Figure", "Error", "Bias", *(f"{band} Hz" for band in BANDS)]
    return f"Measured on: {figures['device']}.\n\n{markdown(header, map(cells, figures['rows']))}"


def measure(arguments):
    with local_daemon() as daemon, Client(daemon.url) as client:
        heads = {"built-in head": None}
        if arguments.head:
            heads["measured head"] = client.upload_sofa(arguments.head).id
        rows = [row for room in MEASURED for row in simulate(client, arguments.rooms / room, heads)]
        figures = {"device": client.devices()[0].name, "rows": rows}
    arguments.results.write_text(json.dumps(figures))
    print(table(figures))


def publish(arguments):
    page.rewrite({"spaciousness": table(json.loads(arguments.results.read_text()))})


def main():
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--rooms", type=Path, required=True, metavar="DIRECTORY")
    options.add_argument("--head", type=Path, metavar="FILE", help="a SOFA file of a measured head")
    command_line.run(__doc__, measure, publish, options)


if __name__ == "__main__":
    main()
