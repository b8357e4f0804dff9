import pytest

EARS = [{"name": "near", "cell": [1, 2, 3]}, {"name": "far", "position": [0.31, 0.36, 0.42]}]


@pytest.fixture(params=["cubic", "fcc"])
def grid(request):
    return request.param


@pytest.fixture
def humming(create):
    """A small, lossy room in which a 300 Hz tone has begun."""
    sim = create(shape=[8, 9, 10], walls={"admittance": 0.3}, receivers=EARS)
    sim.do("set_source", name="hum", cell=[4, 4, 4], signal={"type": "sine", "frequency": 300})
    return sim
