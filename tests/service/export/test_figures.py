"""The one table of parameters, ranges and palettes, and the pictures that are drawn from it."""

import io

import numpy as np
from PIL import Image, ImageColor

from ringd.cli.response.results import PLOTTED
from ringd.export.figures import MAP, PALETTES, PARAMETERS
from ringd.export.png import level_png, pressure_png
from ringd_client.models import ReceiverAcoustics


def row_of(png):
    return [tuple(pixel) for pixel in np.asarray(Image.open(io.BytesIO(png)))[0].tolist()]


def test_the_table_has_every_parameter_that_the_api_gives_by_band():
    assert {parameter.field for parameter in PARAMETERS} == ReceiverAcoustics.model_fields.keys() - {"receiver", "sti"}


def test_each_plotted_receiver_has_a_colour_of_its_own_on_either_background():
    assert len(set(PALETTES.series_on_dark)) == len(set(PALETTES.series_on_light)) >= PLOTTED


def test_a_map_spreads_its_palette_over_its_range_and_reads_in_grey():
    levels = np.r_[np.linspace(-MAP.range_db, 0, len(PALETTES.level)), -np.inf].astype(np.float32)
    *reached, unreached = row_of(level_png(levels[:, None]))
    assert reached == [ImageColor.getcolor(colour, "RGBA") for colour in PALETTES.level]
    assert unreached[3] == 0
    assert (np.diff([ImageColor.getcolor(colour, "L") for colour in PALETTES.level]) > 0).all()


def test_a_slice_is_blue_below_zero_white_at_zero_and_red_above():
    pressures = np.array([[-2], [0], [2]], np.float32)
    assert row_of(pressure_png(pressures)) == [(16, 52, 112), (247, 247, 247), (122, 12, 32)]
