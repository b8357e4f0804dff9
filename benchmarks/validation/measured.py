"""ringd's error in three measured rooms, for docs/reference/validation.md.

python -m benchmarks.validation.measured measure RESULTS --rooms DIRECTORY [--crossovers]
python -m benchmarks.validation.measured publish RESULTS

DIRECTORY holds a folder for each room. `measure` writes a JSON file for each run into the folder RESULTS, and fails if
a bound is missed. `publish` rewrites the page's tables and plots from those files. It needs matplotlib, and no daemon.
"""

import argparse
import json
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

from . import command_line, page
from .rooms import ROOMS, passes, score, simulate
from .tables import measured_tables

METHODS = "geometric", "hybrid"
CROSSOVERS = 89.1, 178.0, 355.0, 708.0  # Hz, the edges between the octaves


def measure(arguments):
    arguments.results.mkdir(parents=True, exist_ok=True)
    crossovers = CROSSOVERS if arguments.crossovers == [] else arguments.crossovers or ()
    variants = {method: (method, {}) for method in arguments.methods}
    variants |= {f"hybrid-{hertz:g}": ("hybrid", {"max_frequency": hertz}) for hertz in crossovers}
    missed = []
    with local_daemon() as daemon, Client(daemon.url) as client:
        device = client.devices()[0].name
        for variant, (method, settings) in variants.items():
            for room in arguments.only:
                run = simulate(client, arguments.rooms / room, method, **settings)
                run |= {"device": device} | score(run)
                (arguments.results / f"{room}-{variant}.json").write_text(json.dumps(run))
                print(f"{room}, {variant}: {run['error']:.2f} JND, {run['nulls']} nulls, {run['seconds']:.1f} s")
                print("".join(f"  {warning}\n" for warning in run["warnings"]), end="", flush=True)
                missed += [] if settings or passes(run) else [f"{room}, {method}"]
    print("", *measured_tables(load(arguments.results)).values(), sep="\n\n")
    return f"Over the bound, or with null figures: {'; '.join(missed)}." if missed else 0


def publish(arguments):
    from . import plots

    runs = load(arguments.results)
    page.rewrite(measured_tables(runs))
    plots.draw({"measured": [run for run in runs if not run["settings"]]}, page.PLOTS)


def load(results):
    runs = (json.loads(path.read_bytes()) for path in results.glob("*.json"))
    return sorted(runs, key=lambda run: (list(ROOMS).index(run["room"]), run["method"], run["crossover"] or 0))


def main():
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--rooms", type=Path, required=True, metavar="DIRECTORY")
    options.add_argument("--only", nargs="+", choices=ROOMS, default=list(ROOMS), help="the rooms to run")
    options.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS, help="run with default settings")
    options.add_argument(
        "--crossovers", type=float, nargs="*", metavar="HZ", help="also run hybrid at these, or at each octave's edge"
    )
    command_line.run(__doc__, measure, publish, options)


if __name__ == "__main__":
    main()
