from functools import partial

import pytest

from tests.wire import Sim


@pytest.fixture
def create(http):
    return partial(Sim, http)


@pytest.fixture
def sim(create):
    return create(shape=[8, 9, 10], receivers=[{"name": "ear", "cell": [1, 2, 3]}])
