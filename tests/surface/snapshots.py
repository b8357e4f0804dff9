"""The surface as it was last recorded. `python -m tests.surface.snapshots` records it anew."""

import argparse
import json
import re
import sys
from pathlib import Path

from tests.surface.compare import losses
from tests.surface.describe import surface

DIRECTORY = Path(__file__).with_name("recorded")
_LEVELS = {"python": 1, "cli": 1, "models": 2, "openapi": 3}  # that are spread over lines, for a diff to be readable
# Replies that widen only for a request with a new field: `"method": "geometric"`, `"air": false`, an object `source`.
WIDENED = re.compile(
    r"\.(shape|cell_size|max_frequency|courant|dt) can now be null$"
    r"|\.air can now be boolean$|\.source can now be object$"
)


def recorded():
    return {part: json.loads((DIRECTORY / f"{part}.json").read_bytes()) for part in _LEVELS}


def breaks(now):
    return [loss for loss in losses(recorded(), now) if not WIDENED.search(loss)]


def _text(node, levels, indent=""):
    if not (levels and isinstance(node, dict) and node):
        return json.dumps(node, ensure_ascii=False)
    lines = [f"{indent} {json.dumps(key)}: {_text(node[key], levels - 1, f'{indent} ')}" for key in sorted(node)]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--force", action="store_true", help="even if something is lost, as what was never released may be"
    )
    now = surface()
    if not parser.parse_args().force and (lost := breaks(now)):
        sys.exit("\n".join([*lost, "Nothing was recorded. If none of that was released, use --force."]))
    for part, levels in _LEVELS.items():
        (DIRECTORY / f"{part}.json").write_text(f"{_text(now[part], levels)}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
