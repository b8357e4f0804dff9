"""The files behind shared buffers: who may open them, what a client may do to them, and when they go."""

import os
import stat
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.daemons import own_daemon
from tests.kernels.fft.signals import noise
from tests.kernels.hashing.reference import random_bytes
from tests.service.batches.cases import hashed
from tests.service.batches.wire import Buffer, Job, arrays, batch, no_content, post_buffer
from tests.wire import assert_problem

HARMS = {
    "emptied": lambda file: os.truncate(file, 0),
    "cut": lambda file: os.truncate(file, file.stat().st_size - 1),
    "grown": lambda file: os.truncate(file, file.stat().st_size + 1),
    "unlinked": os.unlink,
}


def test_a_file_holds_the_array_in_c_order(http):
    array = np.asfortranarray(noise((30, 40), "complex64"))
    assert Buffer.holding(http, array, location="shared").file.read_bytes() == array.tobytes("C")


def test_what_a_client_writes_to_its_mapping_is_the_buffers_data(http):
    array = noise((30, 40), "float32")
    buffer = Buffer.like(http, array, location="shared")
    buffer.mapped()[:] = array
    assert np.array_equal(buffer.read(), array)


def test_a_file_is_for_the_daemons_user_and_group_alone(http):
    status = Buffer(http, [4], location="shared").file.lstat()
    assert (stat.filemode(status.st_mode), status.st_uid, status.st_gid) == ("-rw-rw----", os.getuid(), os.getgid())


def test_a_file_goes_with_its_buffer(http):
    with Buffer(http, [4], location="shared") as buffer:
        assert buffer.file.exists()
    assert not buffer.file.exists()


@pytest.mark.parametrize("harm", HARMS)
def test_every_use_of_a_harmed_file_is_rejected(http, harm):
    messages = random_bytes(1000, 32)
    buffer = Buffer.holding(http, messages, location="shared")
    HARMS[harm](buffer.file)
    assert_problem(buffer.get(), 409)
    assert_problem(buffer.put(messages), 409)
    assert_problem(batch(http, "hash/sha256", buffer), 409)
    assert_problem(batch(http, "hash/sha256", messages, into=[buffer]), 409)
    buffer.delete()
    assert not buffer.file.exists()


@pytest.mark.parametrize("side", [0, 1], ids=["input", "output"])
def test_a_file_cut_under_its_jobs_fails_only_them(http, side):
    buffers = [Buffer(http, [512, 4096], "complex64", location="shared") for _ in range(2)]
    jobs = [Job(http, "fft/fft", buffers[0], into=[buffers[1]]) for _ in range(8)]
    os.truncate(buffers[side].file, 0)
    assert {job.result().status_code for job in jobs} <= {204, 409}
    messages = random_bytes(1000, 32)
    assert np.array_equal(*arrays(batch(http, "hash/sha256", messages)), hashed(messages))


@pytest.mark.slow
def test_files_go_when_their_daemon_does_and_no_sooner(http):
    bystander = Buffer(http, [4], location="shared", fill=7)
    with own_daemon() as (daemon, doomed):
        orphan = Buffer(doomed, [4], location="shared").file
        daemon.process.kill()
    with own_daemon() as (_, successor):
        assert not orphan.exists()
        kept = Buffer(successor, [1000, 32], location="shared")
        no_content(batch(successor, "hash/nodes", random_bytes(1000, 65), into=[kept]))
    assert not kept.file.exists()
    assert bystander.file.read_bytes() == bytes([7] * 4)


@pytest.mark.slow
@pytest.mark.parametrize("spare", [0, 1], ids=["file", "mapping"])
def test_a_daemon_that_is_out_of_descriptors_says_so(spare):
    with own_daemon("--backend", "cpu") as (running, http):
        Buffer(http, [4], location="shared")  # which opens the connection, and imports all that it needs
        daemon = psutil.Process(running.server_pid)
        taken = {int(link.name) for link in Path(f"/proc/{daemon.pid}/fd").iterdir()}
        usual = daemon.rlimit(psutil.RLIMIT_NOFILE)
        free = [number for number in range(max(taken) + 3) if number not in taken]
        daemon.rlimit(psutil.RLIMIT_NOFILE, (free[spare], usual[1]))
        assert "Too many open files" in assert_problem(post_buffer(http, [4], location="shared"), 503)["detail"]
        daemon.rlimit(psutil.RLIMIT_NOFILE, usual)
        assert daemon.num_fds() == len(taken)
        Buffer(http, [4], location="shared")
