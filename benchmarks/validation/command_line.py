"""The command line that every validation script has: `measure` saves results, and `publish` puts them on the page."""

import argparse
import sys
from pathlib import Path


def run(doc, measure, publish, options):
    """Run one of the two functions, and exit with what it returns. `options` has the flags of `measure`."""
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for function, parents in (measure, [options]), (publish, []):
        command = commands.add_parser(function.__name__, parents=parents)
        command.add_argument("results", type=Path)
        command.set_defaults(function=function)
    arguments = parser.parse_args()
    sys.exit(arguments.function(arguments))
