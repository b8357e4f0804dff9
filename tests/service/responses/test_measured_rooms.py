"""The error against measured rooms that docs/reference/validation.md publishes."""

import pytest

from benchmarks.validation import rooms, spaciousness
from tests.paths import ROOT

SEMINAR = ROOT.parent / "shared" / "rooms" / "seminar"


def one_pair(measured, simulated):
    """Return a run with one pair, whose T30, EDT, C80 and D50 are the same in every band."""
    tables = {"measured": measured, "simulated": simulated}
    return {"room": "seminar", "method": "geometric"} | {
        side: {name: [[value] * len(rooms.BANDS)] for name, value in zip(rooms.JND, values, strict=True)}
        for side, values in tables.items()
    }


def test_the_error_is_the_mean_in_just_noticeable_differences():
    score = rooms.score(one_pair(measured=(2.0, 1.0, -1.0, 0.5), simulated=(2.1, 0.9, 2.0, 0.3)))
    assert score["by_parameter"] == pytest.approx({"T30": 1, "EDT": 2, "C80": 3, "D50": 4})
    assert score["error"] == pytest.approx(2.5)


def test_a_null_figure_fails_a_run_but_a_missing_measurement_does_not():
    run = one_pair(measured=(2.0, 1.0, 0.0, 0.5), simulated=(2.0, 1.0, 0.0, 0.5))
    run["measured"]["T30"][0][0] = None
    assert rooms.score(run)["error"] == 0
    assert rooms.passes(run)
    run["simulated"]["EDT"][0][0] = None
    assert rooms.score(run)["error"] == pytest.approx(rooms.NULL_ERROR / 23)
    assert not rooms.passes(run)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.skipif(not SEMINAR.is_dir(), reason="there are no measured rooms beside the repository")
@pytest.mark.parametrize("method", ["geometric", "hybrid"])
def test_the_seminar_room_is_within_its_bound(lab, method):
    """It has fewer rays than the default, which saves minutes on a CPU and only adds to the error."""
    score = rooms.score(rooms.simulate(lab, SEMINAR, method, rays=20_000))
    assert score["nulls"] == 0
    assert score["error"] <= rooms.ROOMS["seminar"].bounds[method]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.skipif(not SEMINAR.is_dir(), reason="there are no measured rooms beside the repository")
def test_the_studios_lf_and_iacc_are_within_a_just_noticeable_difference(lab):
    rows = spaciousness.simulate(lab, SEMINAR.with_name("studio"), {"built-in": None}, rays=20_000, duration=0.12)
    assert [row["figure"] for row in rows if abs(spaciousness.differences(row)).mean() < 1] == ["LF", "IACC"]
