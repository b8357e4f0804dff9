"""The figures and plots of docs/validation.md.

python -m benchmarks.validation measure figures.json --church DIRECTORY
python -m benchmarks.validation plot figures.json docs/validation

DIRECTORY holds church.obj, materials.json and pffdtd.json. Plotting needs matplotlib, and no daemon.
"""

import argparse
import json
import sys
from pathlib import Path

from ringd.local import local_daemon
from ringd_client import Client

from . import boxes, church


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
                print(church.table(run), flush=True)
        if not arguments.only_church:
            keep("modes", boxes.modes(client, max_frequency=500, top=150))
            keep("reflection", [boxes.reflection(client, name, max_frequency=2000) for name in boxes.MATERIALS])
            keep("tilt", boxes.tilt(client, max_frequency=710))
            print(boxes.summary(figures))
    return 0 if all(map(church.passes, figures.get("church", []))) else 1


def plot(arguments):
    from . import plots

    plots.draw(json.loads(arguments.figures.read_text()), arguments.directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    measuring, plotting = commands.add_parser("measure"), commands.add_parser("plot")
    for command, function in (measuring, measure), (plotting, plot):
        command.add_argument("figures", type=Path)
        command.set_defaults(function=function)
    measuring.add_argument("--church", type=Path, metavar="DIRECTORY")
    measuring.add_argument("--max-frequency", type=float, nargs="+", default=[355, 710, 1420], help="of the church")
    measuring.add_argument("--only-church", action="store_true")
    plotting.add_argument("directory", type=Path)
    arguments = parser.parse_args()
    sys.exit(arguments.function(arguments))


main()
