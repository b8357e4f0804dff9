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


def modes(figure, data):
    found, exact = data["found"], data["exact"]
    pitch, decay = figure.subplots(1, 2)
    pitch.plot(exact["frequency"], 100 * (np.divide(found["frequency"], exact["frequency"]) - 1), "o")
    pitch.set(xlabel="Hz", ylabel="%", title="Frequency, off the closed form")
    decay.plot(exact["frequency"], exact["t60"], "o", color="gray", fillstyle="none", markersize=9, label="closed form")
    decay.plot(found["frequency"], found["t60"], ".", label="ringd")
    decay.set(xlabel="Hz", ylabel="s", title="T60")
    decay.legend()


def reflection(figure, walls):
    panels = figure.subplots(1, len(walls), sharey=True)
    for panel, wall in zip(panels, walls, strict=True):
        panel.semilogx(wall["frequencies"], wall["exact"], color="lightgray", linewidth=5, label="fitted admittance")
        panel.semilogx(wall["frequencies"], wall["found"], label="ringd")
        panel.set(xlabel="Hz", ylim=(0, 1), title=wall["material"])
    panels[0].set(ylabel="|R| at normal incidence")
    panels[0].legend(loc="lower left")


def tilt(figure, boxes):
    bands = boxes["aligned"]["bands"]
    panels = figure.subplots(1, len(bands), sharey=True)
    for index, (panel, band) in enumerate(zip(panels, bands, strict=True)):
        for name, box in boxes.items():
            panel.plot(box["times"], box["curves"][index], label=f"{name}, {box['t20'][index]:.2f} s")
        panel.set(xlabel="s", ylim=(-60, 0), title=f"{band} Hz")
        panel.legend()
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
                panel.plot(receivers, run["bands"][band]["ours"][name], ".-", label=f"to {run['max_frequency']:g} Hz")
            panel.set(**{"title": f"{band} Hz"} if name == "level" else {"xlabel": "receiver"})
    rows[1, 0].set_ylim(bottom=0)
    rows[1, 0].legend(loc="lower left")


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
