"""Limits on fake machines. A directory stands in for the root of each."""

import os
from types import SimpleNamespace

import psutil
import pytest

from ringd_kernels.util import cgroups, host

GIB = 1 << 30
V1_UNLIMITED = 9223372036854771712
V2 = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"


def v1(root="/"):
    return [
        f"31 24 0:27 {root} /sys/fs/cgroup/{name} rw - cgroup cgroup rw,{name}"
        for name in ("cpuset", "cpu,cpuacct", "memory")
    ] + ["32 24 0:28 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"]


MACHINES = {  # the process's groups, the mounts, the files below /sys/fs/cgroup, and the cores and GiB to expect
    "no cgroups": ([], [], {}, (64, 256)),
    "v2 without limits": (["0::/a"], [V2], {"a/memory.max": "max", "a/cpu.max": "max 100000"}, (64, 256)),
    "v2 container": (["0::/"], [V2], {"memory.max": 2 * GIB, "cpu.max": "150000 100000"}, (2, 2)),
    "v2 above the machine": (["0::/"], [V2], {"memory.max": 999 * GIB, "cpu.max": "9900000 100000"}, (64, 256)),
    "v2 Slurm": (
        ["0::/job_7/step_0/task_0"],
        [V2],
        {
            "job_7/memory.max": 8 * GIB,
            "job_7/step_0/memory.max": 16 * GIB,
            "job_7/step_0/cpu.max": "400000 100000",
            "job_7/step_0/task_0/memory.max": "max",
            "job_8/memory.max": GIB,
        },
        (4, 8),
    ),
    "v2 systemd": (
        ["0::/system.slice/a:b.service"],
        [V2],
        {"system.slice/a:b.service/memory.high": 3 * GIB, "system.slice/cpu.max": "20000 100000"},
        (1, 3),
    ),
    "v2 outside the namespace": (["0::/../other"], [V2], {"memory.max": GIB}, (64, 256)),
    "v2 mounted elsewhere": (
        ["0::/a"],
        [V2.replace("/sys/fs/cgroup", r"/sys/fs/cgroup/my\040groups")],
        {"my groups/a/memory.max": GIB},
        (64, 1),
    ),
    "v1 Slurm": (
        ["5:memory:/job_7/step_0", "4:cpu,cpuacct:/job_7", "3:cpuset:/other", "1:name=systemd:/", "0::/"],
        v1(),
        {
            "memory/job_7/memory.limit_in_bytes": 5 * GIB,
            "memory/job_7/step_0/memory.limit_in_bytes": V1_UNLIMITED,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job_7/cpu.cfs_quota_us": 150000,
            "cpu,cpuacct/job_7/cpu.cfs_period_us": 50000,
            "cpu,cpuacct/other/cpu.cfs_quota_us": 50000,
            "cpu,cpuacct/other/cpu.cfs_period_us": 50000,
        },
        (3, 5),
    ),
    "v1 container below a hidden limit": (
        ["5:memory:/pod/1f", "4:cpu,cpuacct:/pod/1f"],
        v1("/pod/1f"),
        {
            "memory/memory.limit_in_bytes": V1_UNLIMITED,
            "memory/memory.stat": f"cache 0\nhierarchical_memory_limit {6 * GIB}\ntotal_cache 0",
            "cpu,cpuacct/cpu.cfs_quota_us": 200000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
        (2, 6),
    ),
    "memory in v2 beside v1": (["4:cpu,cpuacct:/", "0::/a"], v1(), {"unified/a/memory.max": 7 * GIB}, (64, 7)),
}


@pytest.mark.parametrize(("groups", "mounts", "limits", "expected"), MACHINES.values(), ids=MACHINES)
def test_the_tightest_limit_of_the_group_and_its_ancestors_applies(
    tmp_path, monkeypatch, groups, mounts, limits, expected
):
    files = {f"sys/fs/cgroup/{name}": value for name, value in limits.items()}
    if groups:
        files |= {"proc/self/cgroup": "\n".join(groups), "proc/self/mountinfo": "\n".join(mounts)}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))
    assert (host.cores(), host.memory_total() / GIB) == expected
