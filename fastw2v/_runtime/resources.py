"""The CPU and memory limits of this process, including those of its cgroups."""

import functools
import math
import os
import sys

from fastw2v._runtime.validation import validate_integer

MAX_WORKERS = 1024

_PROCESS_DIRECTORY = "/proc/self"


def _read_file(directory: str, name: str) -> str:
    try:
        with open(os.path.join(directory, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


@functools.cache
def _list_cgroup_directories(controller: str) -> list[str]:
    """Returns this process's v1 and v2 cgroups and their ancestors, whose limits all apply."""
    path_by_type = {}
    for line in _read_file(_PROCESS_DIRECTORY, "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path_by_type["cgroup" if controllers else "cgroup2"] = path
    directories = []
    for line in _read_file(_PROCESS_DIRECTORY, "mountinfo").splitlines():
        # proc(5): ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS
        fields = line.split(" ")
        file_system = fields[-3]
        if file_system in path_by_type and (
            file_system == "cgroup2" or controller in fields[-1].split(",")
        ):
            root, mount_point = (field.replace(r"\134", "\\") for field in fields[3:5])
            names = os.path.relpath(path_by_type[file_system], root).split("/")
            depth = 0 if names[0] in (".", "..") else len(names)
            directories += [os.path.join(mount_point, *names[:end]) for end in range(depth + 1)]
    return directories


def _read_limit(directory: str, *names: str) -> list[int]:
    """Returns the numbers in the files, or [] if there is no limit ("max" or -1)."""
    fields = [field for name in names for field in _read_file(directory, name).split()]
    return list(map(int, fields)) if all(map(str.isdecimal, fields)) else []


@functools.cache
def get_cpu_quota() -> int:
    """Returns the lowest cgroup CPU quota in cores, rounded up, and at most MAX_WORKERS."""
    limits = (
        _read_limit(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for directory in _list_cgroup_directories("cpu")
    )
    quotas = (math.ceil(limit[0] / limit[1]) for limit in limits if len(limit) == 2)
    return min([MAX_WORKERS, *quotas])


@functools.cache
def get_memory_limit() -> int:
    """Returns the lowest of the physical memory and the cgroup memory limits, in bytes."""
    if sys.platform == "win32":  # Windows does not overcommit, so the allocation itself fails.
        return sys.maxsize
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for directory in _list_cgroup_directories("memory"):
        limits += _read_limit(directory, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def get_usable_core_count() -> int:
    """Returns the core count that the affinity mask, which reflects cpusets, and quotas allow."""
    return min(os.process_cpu_count() or 1, get_cpu_quota())


def resolve_worker_count(workers: int | None) -> int:
    """Validates `workers`. None and -1 mean every usable core."""
    if workers is None or workers == -1:
        return get_usable_core_count()
    return validate_integer("workers", workers, 1, MAX_WORKERS)


def require_memory(byte_count: int, purpose: str, hint: str) -> None:
    """Raises MemoryError for an allocation that overcommit would grant and the OOM killer end."""
    if byte_count > (limit := get_memory_limit()):
        raise MemoryError(
            f"{purpose} needs {byte_count / 2**30:,.1f} GiB of memory, "
            f"and this process is limited to {limit / 2**30:,.1f} GiB; {hint}"
        )
