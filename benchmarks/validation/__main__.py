"""The figures and plots of docs/reference/validation.md.

python -m benchmarks.validation measure figures.json --church DIRECTORY
python -m benchmarks.validation publish figures.json

DIRECTORY holds church.obj, materials.json and pffdtd.json. `publish` rewrites the tables and plots of the
parts that were measured. It needs matplotlib, and no daemon.
"""

import argparse
import itertools
import json
from functools import partial
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models.grids import GRIDS

from . import boxes, church, command_line, page
from .tables import tables

CHECKS = {
    "modes": partial(boxes.modes, max_frequency=500, top=150),
    "reflection": lambda client, grid: [boxes.reflection(client, grid, name, 2000) for name in boxes.MATERIALS],
    "tilt": partial(boxes.tilt, max_frequency=500),
    "free_field": partial(boxes.free_field, max_frequency=500),
    "long_run": partial(boxes.long_run, steps=10**6),
}


def measure(arguments):
    with local_daemon() as daemon, Client(daemon.url) as client:
        figures = {"device": client.devices()[0].name}

        def keep(name, value):
            figures[name] = value
            arguments.results.write_text(json.dumps(figures))

        if arguments.church:
            for max_frequency, grid in itertools.product(arguments.max_frequency, GRIDS):
                run = church.compare(client, arguments.church, grid, max_frequency)
                keep("church", [*figures.get("church", []), run])
        if not arguments.only_church:
            for name, check in CHECKS.items():
                keep(name, {grid: check(client, grid) for grid in GRIDS})
    print(*tables(figures).values(), sep="\n\n")
    runs = figures.get("church", [])
    finest = church.between_grids(runs).get(max(arguments.max_frequency), {})
    return 0 if all(map(church.passes, runs)) and church.grids_agree(finest) else 1


def publish(arguments):
    from . import plots

    figures = json.loads(arguments.results.read_text())
    page.rewrite(tables(figures))
    plots.draw(figures, page.PLOTS)


def main():
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--church", type=Path, metavar="DIRECTORY")
    options.add_argument("--max-frequency", type=float, nargs="+", default=[355, 710, 1420], help="of the church")
    options.add_argument("--only-church", action="store_true")
    command_line.run(__doc__, measure, publish, options)


main()
