import json
import tarfile

import numpy as np
import pytest

from ringd.store.database import FORMAT
from tests.service.store.formats import SAMPLES, finish
from tests.service.store.lives import Lives
from tests.wire import Sim, ok


class Found(Sim):
    def __init__(self, http, id):
        self.http, self.path = http, f"/v1/simulations/{id}"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_store_of_each_version_goes_on(tmp_path, version):
    """The samples are of a CPU device 7, so here they move to another device, and on a card to another backend."""
    with tarfile.open(SAMPLES / f"format_{version}.tar.xz") as sample:
        sample.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none
        sample.extractall(tmp_path)
    with Lives(tmp_path / "data") as lives:
        assert len(ok(lives.http.get("/v1/meshes"))["items"]) == 1
        for then in json.loads((tmp_path / "simulations.json").read_text()):
            sim = Found(lives.http, then["id"])
            now = sim.info()
            for name in ("state", "step", "steps_remaining", "shape", "dt", "mesh", "receivers", "last_run"):
                assert now[name] == then[name]
            assert now["warnings"][-1].startswith("device: ")
            with np.load(tmp_path / f"{then['id']}.npz") as expected:
                for name, array in finish(sim).items():
                    np.testing.assert_allclose(array, expected[name], rtol=0, atol=1e-3 * np.abs(expected[name]).max())
