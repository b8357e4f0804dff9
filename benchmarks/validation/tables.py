"""The figures of each part of the validation, in Markdown."""

import numpy as np

from . import rooms
from .church import between_grids, differences, grids_agree, passes


def tables(figures):
    device = f"Measured on: {figures['device']}."
    parts = (part for part in (modes, reflection, tilt, free_field, long_run) if part.__name__ in figures)
    found = {part.__name__: part(figures[part.__name__]) for part in parts}
    found |= {"device": device} if found else {}
    if runs := figures.get("church"):
        found |= {"church": f"{church(runs)}\n\n{device}", "church grids": church_grids(runs)}
    return found


def modes(grids):
    def row(grid, data):
        found, exact = data["found"], data["exact"]
        errors = (f"{np.abs(np.divide(found[name], exact[name]) - 1).max():.2%}" for name in ("frequency", "t60"))
        return f"`{grid}`", f"{len(found['t60'])} of {data['count']}", *errors

    header = ["Grid", "Modes found", "Largest error in frequency", "Largest error in T60"]
    return markdown(header, map(row, grids, grids.values()))


def reflection(grids):
    def error(wall, name):
        return f"{np.abs(np.subtract(wall['found'], wall[name])).max():.3f}"

    rows = [
        (f"`{grid}`", f"`{wall['material']}`", error(wall, "exact"), error(wall, "on_the_grid"))
        for grid, walls in grids.items()
        for wall in walls
    ]
    return markdown(
        ["Grid", "Material", "Largest difference from the admittance", "From the scheme's closed form"], rows
    )


def tilt(grids):
    rows = []
    for grid, boxes in grids.items():
        aligned, tilted = boxes["aligned"], boxes["tilted"]
        columns = aligned["t20"], tilted["t20"], np.divide(tilted["t20"], aligned["t20"])
        columns += (np.subtract(tilted["level"], aligned["level"]),)
        for band, *values in zip(aligned["bands"], *columns, strict=True):
            rows.append((f"`{grid}`", band, *(f"{value:z.2f}" for value in values)))
    header = ["Grid", "Band, Hz", "T20 aligned, s", "T20 tilted, s", "Ratio", "Tilted level over aligned, dB"]
    return markdown(header, rows)


def free_field(grids):
    def row(grid, data):
        levels, half = np.array(data["levels"]), np.less_equal(data["shares"], 0.5)
        errors = np.abs(levels[:, half]).max(), np.abs(levels).max(), levels[:, -1].mean()
        return f"`{grid}`", *(f"{error:z.2f}" for error in errors)

    header = ["Grid", "Largest error to half of `max_frequency`, dB", "To `max_frequency`, dB", "Mean error there, dB"]
    return markdown(header, map(row, grids, grids.values()))


def long_run(grids):
    rows = [
        (f"`{grid}`", name, f"{change['energy'] - 1:+z.3%}", f"{change['peak']:.2f}")
        for grid, changes in grids.items()
        for name, change in changes.items()
    ]
    return markdown(["Grid", "Room", "Change in energy", "Largest pressure, after over before"], rows)


def church(runs):
    header = ["Grid", "`max_frequency`", "Cells", *(f"{band} Hz" for band in runs[0]["bands"]), "Within the bounds"]
    rows = [
        (
            f"`{run['grid']}`",
            f"{run['max_frequency']:g} Hz",
            f"{np.prod(run['shape']) / (2e6 if run['grid'] == 'fcc' else 1e6):.3g} million",
            *("{:.2f} dB, {:.2f}".format(*differences(band)) for band in run["bands"].values()),
            "yes" if passes(run) else "no",
        )
        for run in runs
    ]
    return markdown(header, rows)


def church_grids(runs):
    compared = between_grids(runs)
    names = list(max(compared.values(), key=len))
    rows = [
        (
            f"{max_frequency:g} Hz",
            *("{:+z.2f} dB, {:.2f}".format(*bands[name]) if name in bands else "" for name in names),
            "yes" if grids_agree(bands) else "no",
        )
        for max_frequency, bands in compared.items()
    ]
    return markdown(["`max_frequency`", *(f"{name} Hz" for name in names), "Within the bounds"], rows)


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
