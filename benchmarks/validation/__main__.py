"""The figures and plots of docs/reference/validation.md.

python -m benchmarks.validation measure figures.json --church DIRECTORY
python -m benchmarks.validation publish figures.json

DIRECTORY holds church.obj, materials.json and pffdtd.json. `publish` rewrites the tables and plots of the
parts that were measured. It needs matplotlib, and no daemon.
"""

import argparse
import json
import sys
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

from . import boxes, church, page
from .tables import tables


def measure(arguments):
    with local_daemon() as daemon, Client(daemon.url) as client:
        figures = {"device": client.devices()[0].name}

        def keep(name, value):
            figures[name] = value
            arguments.figures.write_text(json.dumps(figures))

        if arguments.church:
            for max_frequency in arguments.max_frequency:
                run = church.compare(client, arguments.church, max_frequency)
                keep("church", [*figures.get("church", []), run])
        if not arguments.only_church:
            keep("modes", boxes.modes(client, max_frequency=500, top=150))
            keep("reflection", [boxes.reflection(client, name, max_frequency=2000) for name in boxes.MATERIALS])
            keep("tilt", boxes.tilt(client, max_frequency=500))
    print(*tables(figures).values(), sep="\n\n")
    return 0 if all(map(church.passes, figures.get("church", []))) else 1


def publish(arguments):
    from . import plots

    figures = json.loads(arguments.figures.read_text())
    page.rewrite(tables(figures))
    plots.draw(figures, page.PLOTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    measuring, publishing = commands.add_parser("measure"), commands.add_parser("publish")
    for command, function in (measuring, measure), (publishing, publish):
        command.add_argument("figures", type=Path)
        command.set_defaults(function=function)
    measuring.add_argument("--church", type=Path, metavar="DIRECTORY")
    measuring.add_argument("--max-frequency", type=float, nargs="+", default=[355, 710, 1420], help="of the church")
    measuring.add_argument("--only-church", action="store_true")
    arguments = parser.parse_args()
    sys.exit(arguments.function(arguments))


main()
