"""Sweeps on a real Dask cluster, whose two workers each have a daemon."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from ringd import example
from ringd.daemon.launcher import local_daemon
from ringd_client import Client, InvalidRequest
from ringd_client.sweeps import Case, sweep
from tests.wire import wait_for

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]  # the first starts two daemons and a cluster

EARS = [{"name": "ear", "position": (2.5, 2, 1.2)}]
BOX = {"size": (4, 3, 2.5), "walls": {"absorption": 0.3}, "max_frequency": 120, "duration": 0.3, "receivers": EARS}
STUDIO = {"materials": example.MATERIALS, "max_frequency": 100, "duration": 0.2, "receivers": EARS}


@pytest.fixture(scope="module")
def cluster(lab):
    """A worker that is restarted finds `lab`."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=None,
            env={"RINGD_URL": lab.url},
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


def place(cluster, *urls):
    """Give each worker its daemon."""
    cluster.wait_for_workers(len(urls))
    for worker, url in zip(cluster.nthreads(), urls, strict=True):
        cluster.run(lambda url: os.environ.update(RINGD_URL=url), url, workers=[worker])


def boxes(count, **changes):
    return [Case(f"source {number}", **BOX | changes, source=(0.5 + 0.2 * number, 1, 1)) for number in range(count)]


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def kill_at_work(daemon):
    supervisor = psutil.Process(daemon.process.pid)
    processes = supervisor, *supervisor.children(recursive=True)
    with Client(daemon.url) as witness:
        wait_for(witness.simulations, 120)
    for process in processes:
        process.kill()


def test_a_sweep_outlives_one_of_its_daemons(cluster, lab, tmp_path):
    cases, written = boxes(4), []

    def count_files(outcome):
        written.append(len(list(tmp_path.glob("*/response.npy"))))

    with local_daemon() as doomed, ThreadPoolExecutor() as pool:
        place(cluster, lab.url, doomed.url)
        killing = pool.submit(kill_at_work, doomed)
        outcomes = sweep(cluster, cases, tmp_path, sample_rate=1000, on_outcome=count_files)
        killing.result()
        assert (statuses(outcomes), written) == (["done"] * 4, [1, 2, 3, 4])
        for case, outcome in zip(cases, outcomes, strict=True):
            with lab.create_response(**case.fields) as alone:
                assert np.array_equal(outcome.response(), alone.response(1000))
                assert outcome.acoustics() == alone.acoustics()

        place(cluster, doomed.url, doomed.url)
        assert statuses(sweep(cluster, cases, tmp_path, sample_rate=1000)) == ["skipped"] * 4
        [unserved] = sweep(cluster, boxes(1), tmp_path / "other", patience=0)
        assert unserved.status == "failed" and "cannot reach" in unserved.error


def test_a_rerun_does_what_changed_or_was_damaged(cluster, lab, tmp_path):
    place(cluster, lab.url, lab.url)
    mesh = tmp_path / "room.obj"
    mesh.write_bytes(example.MESH.read_bytes())
    maps = [{"axis": "z", "position": 1, "frequencies": [50]}]
    cases = [*boxes(4), Case("../studio", file=mesh, unit="m", **STUDIO, source=example.SOURCE, maps=maps)]
    first = sweep(cluster, cases, tmp_path / "out")
    assert first[4].directory.parent == tmp_path / "out" and first[4].map().shape == (1, 27, 16)

    (first[1].directory / "response.npy").write_bytes(b"cut short")
    (first[2].directory / "case.json").write_text("{")
    cases[3] = boxes(4, duration=0.2)[3]
    mesh.write_text(example.MESH.read_text().replace("v 8.8", "v 8.4"))
    second = sweep(cluster, cases, tmp_path / "out")
    assert statuses(second) == ["skipped", "done", "done", "done", "done"]
    assert (second[3].response().shape, second[4].map().shape) == ((1, 9600), (1, 26, 16))
    assert lab.meshes() == []


def test_a_rejected_case_stops_no_other(cluster, lab, tmp_path):
    place(cluster, lab.url, lab.url)
    outside, inside = sweep(cluster, [Case("outside", **BOX, source=(9, 9, 9)), *boxes(1)], tmp_path)
    assert (outside.status, inside.status) == ("failed", "done") and "source" in outside.error
    with pytest.raises(FileNotFoundError, match="outside"):
        outside.response()


def test_a_case_goes_to_another_worker_when_its_own_leaves(cluster, lab, tmp_path):
    place(cluster, lab.url, lab.url)
    leaver, pid = cluster.run(os.getpid).popitem()

    def kill_worker():
        wait_for(lambda: cluster.processing()[leaver], 120)
        os.kill(pid, signal.SIGKILL)

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_worker)
        assert statuses(sweep(cluster, boxes(2, duration=5), tmp_path, sample_rate=500)) == ["done", "done"]
        killing.result()
    assert leaver not in cluster.nthreads()


def test_wrong_cases_are_rejected_before_anything_runs(cluster, tmp_path):
    with pytest.raises(InvalidRequest, match=r"'short'.*duration"):
        Case("short", **BOX | {"duration": -1}, source=(1, 1, 1))
    with pytest.raises(InvalidRequest, match="repeated"):
        sweep(cluster, boxes(1) * 2, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent\.obj"):
        sweep(cluster, [*boxes(1), Case("a", file="absent.obj", unit="m", **STUDIO, source=(1, 1, 1))], tmp_path)
    assert list(tmp_path.iterdir()) == []
