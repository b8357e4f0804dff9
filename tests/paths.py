"""Where the checkout is."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def importable():
    """The variable with which a child process imports what this one does, the tests included."""
    return {"PYTHONPATH": os.pathsep.join(str(Path(path).resolve()) for path in sys.path)}
