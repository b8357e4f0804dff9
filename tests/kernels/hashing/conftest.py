import pytest


@pytest.fixture
def on_gpu(client):
    return client.devices()[0].backend == "cuda"


@pytest.fixture
def ran(on_gpu):
    """What the result should name, where a GPU would run this kernel."""
    return lambda kernel: kernel if on_gpu else "host"
