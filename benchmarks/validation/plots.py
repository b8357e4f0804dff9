"""A plot for each part of the validation."""

import numpy as np
from matplotlib.figure import Figure

from . import rooms


def draw(figures, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for plot in modes, reflection, tilt, church, measured:
        if plot.__name__ in figures:
            figure = Figure((10, 3.6), layout="constrained")
            plot(figure, figures[plot.__name__])
            for panel in figure.axes:
                panel.grid(alpha=0.3)
            figure.savefig(directory / f"{plot.__name__}.png", dpi=90)


def modes(figure, grids):
    pitch, decay = figure.subplots(1, 2)
    for grid, data in grids.items():
        found, exact = data["found"], data["exact"]
        for panel, name in (pitch, "frequency"), (decay, "t60"):
            panel.plot(exact["frequency"], 100 * (np.divide(found[name], exact[name]) - 1), "o", label=grid)
    pitch.set(xlabel="Hz", ylabel="%", title="Frequency, off the closed form")
    decay.set(xlabel="Hz", ylabel="%", title="T60, off the closed form")
    pitch.legend()


def reflection(figure, grids):
    panels = figure.subplots(1, len(grids["cubic"]), sharey=True)
    for panel, wall in zip(panels, grids["cubic"], strict=True):
        panel.semilogx(wall["frequencies"], wall["exact"], color="lightgray", linewidth=5, label="fitted admittance")
        panel.set(xlabel="Hz", ylim=(0, 1), title=wall["material"])
    for grid, walls in grids.items():
        for panel, wall in zip(panels, walls, strict=True):
            panel.semilogx(wall["frequencies"], wall["found"], label=grid)
    panels[0].set(ylabel="|R| at normal incidence")
    panels[0].legend(loc="lower left")


def tilt(figure, grids):
    bands = grids["cubic"]["aligned"]["bands"]
    panels = figure.subplots(1, len(bands), sharey=True)
    for index, (panel, band) in enumerate(zip(panels, bands, strict=True)):
        for number, (grid, boxes) in enumerate(grids.items()):
            for (name, box), style in zip(boxes.items(), ("-", "--"), strict=True):
                label = f"{grid}, {name}, {box['t20'][index]:.2f} s"
                panel.plot(box["times"], box["curves"][index], f"C{number}{style}", label=label)
        panel.set(xlabel="s", ylim=(-60, 0), title=f"{band} Hz")
        panel.legend(fontsize="small")
    panels[0].set(ylabel="energy to come, dB")


def church(figure, runs):
    figure.set_figheight(5.6)
    bands = runs[0]["bands"]
    rows = figure.subplots(2, len(bands), sharex=True, sharey="row", squeeze=False)
    for panels, name, label in zip(rows, ("level", "t20"), ("level, dB", "T20, s"), strict=True):
        panels[0].set(ylabel=label)
        for panel, band in zip(panels, bands, strict=True):
            theirs = bands[band]["theirs"][name]
            receivers = range(1, len(theirs) + 1)
            panel.plot(receivers, theirs, "o", color="black", fillstyle="none", markersize=9, label="PFFDTD")
            for run in runs:
                style, label = (
                    {"cubic": ".-", "fcc": ".--"}[run["grid"]],
                    "{grid} to {max_frequency:g} Hz".format(**run),
                )
                panel.plot(receivers, run["bands"][band]["ours"][name], style, label=label)
            panel.set(**{"title": f"{band} Hz"} if name == "level" else {"xlabel": "receiver"})
    rows[1, 0].set_ylim(bottom=0)
    rows[1, 0].legend(loc="lower left", fontsize="small")


def measured(figure, runs):
    figure.set_figheight(5.6)
    names, bands = list(dict.fromkeys(run["room"] for run in runs)), list(map(str, rooms.BANDS))
    errors, decays = figure.subplots(2, len(names), sharex=True, sharey="row", squeeze=False)
    for run in runs:
        column, style = names.index(run["room"]), {"geometric": "o-", "hybrid": ".--"}[run["method"]]
        errors[column].plot(bands, list(run["by_band"].values()), style, label=run["method"])
        errors[column].set(title=run["room"])
        decays[column].plot(bands, 100 * rooms.JND["T30"] * rooms.differences(run)[0].mean(axis=0), style)
        decays[column].set(xlabel="Hz")
    for panel in decays:
        panel.axhspan(-5, 5, color="gray", alpha=0.15)
    errors[0].set(ylabel="mean error, JND", ylim=(0, None))
    errors[0].legend()
    decays[0].set(ylabel="mean T30 over the measured, %")
