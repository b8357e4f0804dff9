"""Responses with rays, across restarts."""

import resource
import time

import psutil
import pytest

from ringd_kernels.raytracing.request import MAX_RAYS
from tests.service.responses.test_full_band import BOX_OBJ, ROOF, ROOM, samples, upload
from tests.service.store.lives import Lives
from tests.service.store.scripts import Response
from tests.wire import assert_problem, ok, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# Each band needs rays of its own, or a GPU would trace the most rays that are allowed too soon.
WALLS = {"absorption": 0.25, "scattering": {"125": 0.2, "8000": 0.9}}


def lasting(http, seconds, **fields):
    """Return a request with as many rays as the device takes about so long over."""
    body = ROOM | {"walls": WALLS} | fields

    def timed(rays):
        started, response = time.monotonic(), Response(http, **body | {"method": "geometric", "rays": rays})
        ok(http.get(f"{response.path}/acoustics?wait=true"))
        taken = time.monotonic() - started
        response.delete()
        return taken

    timed(rays := 1000)  # which loads the kernels
    overhead = timed(rays)
    while (taken := timed(rays := min(4 * rays, MAX_RAYS)) - overhead) < max(0.3, overhead) and rays < MAX_RAYS:
        pass
    return body | {"rays": min(int(rays * seconds / max(taken, 0.3)), MAX_RAYS)}


@pytest.mark.parametrize("method", ["geometric", "hybrid"])
def test_tracing_goes_on_after_a_kill_and_a_stop_and_gives_the_same_bits(tmp_path, method):
    with Lives(tmp_path, "--max-replay-seconds", "1") as lives:
        body = lasting(lives.http, 3, method=method)
        undisturbed = samples(Response(lives.http, **body), sample_rate=16_000)
        response, held, cancelled = (Response(lives.http, **body) for _ in range(3))
        held.do("pause")
        cancelled.do("cancel")
        wait_for(lambda: (lives.files(response) / "rays.npz").exists(), 60)
        lives.crash()
        assert [each.info()["state"] for each in (held, cancelled)] == ["paused", "idle"]
        assert_problem(lives.http.get(f"{cancelled.path}/response?wait=true"), 409, "cancelled")
        lives.stop()
        lives.start()
        held.do("resume")
        for each in (response, held):
            assert samples(each, sample_rate=16_000).tobytes() == undisturbed.tobytes()
            assert not lives.files(each).exists()


def test_one_whose_mesh_is_damaged_fails_and_can_be_retried(tmp_path):
    with Lives(tmp_path) as lives:
        mesh = upload(lives.http, BOX_OBJ + ROOF)
        body = lasting(lives.http, 2, method="geometric", size=None, mesh=mesh, materials={"*": WALLS})
        response = Response(lives.http, **body)
        response.do("pause")
        lives.kill()
        file = tmp_path / f"meshes/{mesh}.npz"
        whole = file.read_bytes()
        file.write_bytes(whole[:100])
        lives.start()
        assert response.info()["state"] == "failed"
        assert str(file) in response.info()["error"]
        assert assert_problem(lives.http.get(f"{response.path}/acoustics?wait=true"), 409)["code"] == "failed"
        file.write_bytes(whole)
        assert ok(lives.http.post(f"{response.path}/retry"))["state"] == "paused"
        response.do("resume")
        assert samples(response).any()


def test_a_trace_whose_writes_fail_says_so_and_loses_nothing(tmp_path):
    with Lives(tmp_path, "--max-replay-seconds", "1") as lives:
        body = lasting(lives.http, 2, method="geometric")
        undisturbed = samples(Response(lives.http, **body), sample_rate=16_000).tobytes()
        response, server = Response(lives.http, **body), psutil.Process(lives.daemon.server_pid)
        server.rlimit(resource.RLIMIT_FSIZE, (4096, server.rlimit(resource.RLIMIT_FSIZE)[1]))
        assert samples(response, sample_rate=16_000).tobytes() == undisturbed
        assert "until it can be stored" in response.info()["warnings"][-1]
        lives.crash()
        assert samples(response, sample_rate=16_000).tobytes() == undisturbed
        assert not any("stored" in warning for warning in response.info()["warnings"])
