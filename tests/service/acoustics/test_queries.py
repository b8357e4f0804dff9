"""What `/acoustics` and `/decay` take, and what they give for a wave response."""

import pytest

from tests.wire import assert_problem

ROOM = {"size": [3, 2.4, 2], "max_frequency": 200, "walls": {"absorption": 0.1}, "source": [0.5, 0.6, 0.7]}


@pytest.fixture(scope="module")
def response(lab):
    with lab.create_response(**ROOM, duration=1, receivers=[{"name": "ear", "position": [1.4, 1, 1]}]) as response:
        yield response


def test_a_wave_response_has_thirds_and_the_new_figures(response):
    thirds = response.acoustics(bands="third")
    assert thirds.bands == response.decay(bands="third").bands == [50, 63, 80, 100, 125, 160]
    assert thirds.methods == ["wave"] * 6 and len(thirds.sabine) == len(thirds.eyring) == 6
    [item] = response.acoustics().items
    assert item.g == pytest.approx([level + 20 for level in item.level])
    assert item.ts == pytest.approx([edt / 13.8 for edt in item.edt], rel=0.3)


def test_speech_without_the_bands_for_it_gets_a_warning(response):
    acoustics = response.acoustics(speech=60, noise=[30] * 7)
    assert acoustics.items[0].sti is None and acoustics.warnings[-1].startswith("speech:")
    assert not any(warning.startswith("speech:") for warning in response.acoustics().warnings)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("speech=60&noise=40&noise=35", "seven levels"),
        ("&".join(["noise=40"] * 7), "needs `speech`"),
        ("speech=nan", "speech"),
        ("speech=60&" + "&".join(["noise=inf"] * 7), "noise"),
        ("bands=fifth", "bands"),
    ],
)
def test_a_bad_query_gets_an_error_that_names_its_cause(wire, response, query, cause):
    assert_problem(wire.get(f"/v1/responses/{response.id}/acoustics?{query}"), 422, cause)
