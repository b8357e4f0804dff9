"""What the fixture `respond` plays in its box, and the table that a run writes."""

import csv
from pathlib import Path

import numpy as np

RATE = 16_000
DRY = np.random.default_rng(0).uniform(-1, 1, 800).astype(np.float32)


def table():
    return list(csv.DictReader(Path("out/acoustics.csv").read_text("utf-8").splitlines()))
