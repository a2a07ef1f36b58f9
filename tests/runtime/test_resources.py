import os
import sys

import pytest

from fastw2v._runtime import resources
from fastw2v._runtime.communicator import SINGLE_PROCESS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")

V2_MOUNT = "1 0 0:1 / {0}/v2 rw shared:4 - cgroup2 cgroup2 rw\n"
V1_MOUNTS = (
    "1 0 0:1 ROOT {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "2 0 0:2 ROOT {0}/memory rw - cgroup cgroup rw,memory\n"
)
V1_GROUPS = "2:cpu,cpuacct:/job/step\n1:memory:/job/step\n0::/\n"


@pytest.fixture(autouse=True)
def simulate_host(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_PROCESS_DIRECTORY", str(tmp_path))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    clear_caches()
    yield
    clear_caches()


def clear_caches():
    resources._list_cgroup_directories.cache_clear()
    resources.get_cpu_quota.cache_clear()
    resources.get_memory_limit.cache_clear()


def create_v1_files(group):
    return {
        f"cpu/{group}cpu.cfs_quota_us": "250000",
        f"cpu/{group}cpu.cfs_period_us": "100000",
        f"memory/{group}memory.limit_in_bytes": "4096",
    }


@pytest.mark.parametrize(
    ("groups", "mounts", "files"),
    [
        ("0::/\n", V2_MOUNT, {"v2/cpu.max": "250000 100000", "v2/memory.max": "4096"}),
        (
            "0::/a.slice/b.scope\n",
            V2_MOUNT,
            {
                "v2/a.slice/cpu.max": "250000 100000",
                "v2/a.slice/memory.max": "max",
                "v2/a.slice/b.scope/cpu.max": "max 100000",
                "v2/a.slice/b.scope/memory.max": "4096",
            },
        ),
        (V1_GROUPS, V1_MOUNTS.replace("ROOT", "/"), create_v1_files("job/")),
        (V1_GROUPS, V1_MOUNTS.replace("ROOT", "/job/step"), create_v1_files("")),
    ],
    ids=["v2-container", "systemd", "v1-slurm", "v1-container"],
)
def test_cgroup_limits_apply(tmp_path, groups, mounts, files):
    for name, text in (files | {"cgroup": groups, "mountinfo": mounts.format(tmp_path)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.get_usable_core_count() == 3
    resources.require_memory(4096, "a matrix", "shrink it")
    with pytest.raises(MemoryError, match="a matrix needs"):
        resources.require_memory(4097, "a matrix", "shrink it")


def test_open_mpi_core_binding_warns(monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "1")
    assert SINGLE_PROCESS.resolve_workers(None) == 64
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    assert SINGLE_PROCESS.resolve_workers(1) == 1
    with pytest.warns(RuntimeWarning, match="1 of 64 CPUs.*--bind-to none"):
        assert SINGLE_PROCESS.resolve_workers(None) == 1
