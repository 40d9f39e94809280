"""The limits of containers and cluster jobs, from made-up folders."""

import math
import os

import pytest

from jaxrot.runtime import control_groups, memory, processors

UNLIMITED = 9223372036854771712


@pytest.fixture
def system(tmp_path, monkeypatch):
    def build(memberships, mounts, files):
        lines = [
            f"36 27 0:32 {top} {tmp_path}/my\\040groups/{folder} rw shared:9 - {kind}"
            for top, folder, kind in mounts
        ]
        (tmp_path / "cgroup").write_text(memberships)
        (tmp_path / "mountinfo").write_text("\n".join(["1 0 8:1 / / rw - ext4 disk rw", *lines]))
        for name, text in files.items():
            (tmp_path / "my groups" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "my groups" / name).write_text(f"{text}\n")

    monkeypatch.setattr(control_groups, "_PROCESS", tmp_path)
    monkeypatch.setattr(processors, "_quota", control_groups.processor_quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    return build


def test_the_tightest_ancestor_counts_in_version_2(system):
    system(
        "0::/user/job/step\n",
        [("/", "", "cgroup2 cgroup2 rw")],
        {
            "user/memory.max": 9000,
            "user/memory.current": 8500,  # mostly other jobs'
            "user/memory.stat": "file 1500\nshmem 500\nactive_file 300\ninactive_file 700",
            "user/cpu.max": "800000 100000",
            "user/job/memory.max": 4000,
            "user/job/memory.current": 1000,
            "user/job/cpu.max": "250000 100000",
            "user/job/step/memory.max": "max",
            "user/job/step/memory.high": "max",
            "user/job/step/memory.current": 900,
            "user/job/step/cpu.max": "max 100000",
            "other/memory.max": 1,
        },
    )
    assert (memory.available_bytes(), processors.cores()) == (1500, 3)


def test_a_cluster_job_in_version_1(system):
    system(
        "4:memory:/job/step\n3:cpuset:/\n2:cpu,cpuacct:/job\n0::/\n",
        [
            ("/", "memory", "cgroup cgroup rw,memory"),
            ("/", "cpuset", "cgroup cgroup rw,cpuset"),
            ("/", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"),
            ("/", "unified", "cgroup2 cgroup2 rw"),
        ],
        {
            "memory/job/memory.limit_in_bytes": 4000,
            "memory/job/memory.usage_in_bytes": 3000,
            "memory/job/memory.stat": "inactive_file 5\ntotal_inactive_file 1000",
            "memory/job/step/memory.limit_in_bytes": UNLIMITED,
            "memory/job/step/memory.usage_in_bytes": 100,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 50000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
        },
    )
    assert (memory.available_bytes(), processors.cores()) == (2000, 1)


def test_a_container_that_sees_only_its_own_group(system):
    system(
        "4:memory:/pod/container\n",
        [("/pod/container", "memory", "cgroup cgroup rw,memory")],
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.usage_in_bytes": 1000,
            "memory/memory.stat": "hierarchical_memory_limit 5000",
        },
    )
    assert (memory.available_bytes(), processors.cores()) == (4000, 64)


def test_a_system_without_groups(system):
    assert (control_groups.memory_room(), processors.cores()) == (math.inf, 64)
