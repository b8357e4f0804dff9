"""The figures of each part of the validation, in Markdown."""

import numpy as np

from . import rooms
from .church import differences, passes


def tables(figures):
    parts = (part for part in (modes, reflection, tilt, church) if part.__name__ in figures)
    return {"device": f"Measured on: {figures['device']}."} | {p.__name__: p(figures[p.__name__]) for p in parts}


def modes(data):
    found, exact = data["found"], data["exact"]
    errors = (f"{np.abs(np.divide(found[name], exact[name]) - 1).max():.2%}" for name in ("frequency", "t60"))
    row = f"{len(found['t60'])} of {data['count']}", *errors
    return markdown(["Modes found", "Largest error in frequency", "Largest error in T60"], [row])


def reflection(walls):
    def error(wall, name):
        return f"{np.abs(np.subtract(wall['found'], wall[name])).max():.3f}"

    rows = [(f"`{wall['material']}`", error(wall, "exact"), error(wall, "on_the_grid")) for wall in walls]
    return markdown(["Material", "Largest difference from the admittance", "From the scheme's closed form"], rows)


def tilt(boxes):
    aligned, tilted = boxes["aligned"], boxes["tilted"]
    columns = aligned["t20"], tilted["t20"], np.divide(tilted["t20"], aligned["t20"])
    columns += (np.subtract(tilted["level"], aligned["level"]),)
    rows = [(band, *(f"{column[index]:.2f}" for column in columns)) for index, band in enumerate(aligned["bands"])]
    return markdown(["Band, Hz", "T20 aligned, s", "T20 tilted, s", "Ratio", "Tilted level over aligned, dB"], rows)


def church(runs):
    header = ["`max_frequency`", "Cells", *(f"{band} Hz" for band in runs[0]["bands"]), "Within the bounds"]
    rows = [
        (
            f"{run['max_frequency']:g} Hz",
            f"{np.prod(run['shape']) / 1e6:.3g} million",
            *("{:.2f} dB, {:.2f}".format(*differences(band)) for band in run["bands"].values()),
            "yes" if passes(run) else "no",
        )
        for run in runs
    ]
    return markdown(header, rows)


def measured_tables(runs):
    """Return the tables of the measured rooms. Runs with a crossover of their own appear only in the last."""
    defaults = [run for run in runs if not run["settings"]]
    found = {"rooms device": f"Measured on: {', '.join(sorted({run['device'] for run in runs}))}."}
    if defaults:
        found |= {"by parameter": by_parameter(defaults), "by band": by_band(defaults)}
    return found | ({"by crossover": by_crossover(runs)} if len(defaults) < len(runs) else {})


def by_parameter(runs):
    def row(run):
        bound = rooms.ROOMS[run["room"]].bounds[run["method"]]
        return *_label(run), f"**{run['error']:.2f}**", bound, *_errors(run["by_parameter"]), run["nulls"]

    return markdown(["Room", "Method", "Error", "Bound", *rooms.JND, "Null figures"], map(row, runs))


def by_band(runs):
    rows = [(*_label(run), *_errors(run["by_band"])) for run in runs]
    return markdown(["Room", "Method", *(f"{band} Hz" for band in rooms.BANDS)], rows)


def by_crossover(runs):
    errors = {(run["room"], round(run["crossover"] or 0)): f"{run['error']:.2f}" for run in runs}
    names, crossovers = dict.fromkeys(room for room, _ in errors), sorted({hertz for _, hertz in errors})
    rows = [(room, *(errors.get((room, hertz), "") for hertz in crossovers)) for room in names]
    return markdown(["Room", *(f"{hertz} Hz" if hertz else "No waves" for hertz in crossovers)], rows)


def _label(run):
    return run["room"], f"`{run['method']}`" + (f", {run['crossover']:.0f} Hz" if run["crossover"] else "")


def _errors(errors):
    return (f"{error:.2f}" for error in errors.values())


def markdown(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
