"""Stored samples are the sums of balls, so a later release must read them by the same design."""

import math

import numpy as np
import pytest
from scipy.special import spherical_jn

from ringd.acoustics.waves.ball_filters import design_filters, harmonics_of
from ringd.acoustics.waves.ball_weights import BallDesign
from ringd.direction import patterns
from ringd.direction.expansion import FRONT, LEFT, Harmonics
from tests.service.acoustics.echograms import decibels, dft
from tests.service.direction.closed_forms import near_field


def design(grid, points, top=1000):
    return BallDesign(grid, math.tau / points, top, 1 / (top * points), 343)


@pytest.mark.parametrize(
    ("grid", "points", "degree", "shell"),
    [("fcc", 7.7, 1, 1.790), ("fcc", 7.7, 3, 2.396), ("cubic", 10.5, 3, 1.902), ("cubic", 10.5, 7, 5.722)],
)
def test_the_radial_responses_are_those_of_the_store(grid, points, degree, shell):
    expected = spherical_jn(degree, shell * math.tau / points)
    assert design(grid, points).radial(degree, 1) == pytest.approx(expected, rel=0.003)


def test_the_rows_are_those_of_the_store():
    heads = [harmonics_of(patterns.HEAD, design("fcc", 7.7, top)) for top in (250, 500, 1000, 2000, 4000)]
    assert heads == [Harmonics(order, LEFT) for order in (2, 3, 4, 6, 7)]
    assert harmonics_of(patterns.FIGURE8, design("fcc", 7.7)) == Harmonics(1, FRONT)


@pytest.mark.parametrize(("top", "radius"), [(200, 0.1), (400, 0.3), (1000, 0.05), (1000, 0.15)])
def test_a_piston_does_not_boom_at_one_metre(top, radius):
    ball, frequencies = design("fcc", 7.7, top), np.geomspace(20, top, 40)
    ahead = sum(
        dft(taps, 1 / ball.dt, frequencies)
        * 1j**degree
        * ball.radial(degree, frequencies / top)
        * near_field([degree], 1, frequencies)[0]
        for degree, _, taps in design_filters(patterns.Piston(radius), ball).paths
    )
    assert decibels(ahead).max() < 8
    assert abs(decibels(ahead[-1])) < 1
