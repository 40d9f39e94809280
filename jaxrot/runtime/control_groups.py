"""The limits that Linux's control groups set for a container or a cluster job.

A group is bound by all of its ancestors, and schedulers such as Slurm set the limit on one of
those. psutil reads no groups, and joblib only the one at the top of the mount.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def memory_room() -> float:
    """The bytes that the tightest group has left; infinite if none has a limit."""
    return min(map(_room, _groups("memory")), default=math.inf)


def processor_quota() -> float:
    """How many processors' time the tightest group allows; infinite if none has a quota."""
    return min(map(_quota, _groups("cpu")), default=math.inf)


def _room(group: Path) -> float:
    statistics = {
        name: _limit(value)
        for name, _, value in (line.partition(" ") for line in _lines(group / "memory.stat"))
    }
    # Beyond `memory.high` a job is not killed, but all but stopped.
    limits = _words(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    # Version 1 also reports the limit of ancestors that a container cannot see.
    limit = min([*map(_limit, limits), statistics.get("hierarchical_memory_limit", math.inf)])
    used = sum(map(int, _words(group, "memory.current", "memory.usage_in_bytes")))
    reclaimable = sum(
        statistics.get(f"total_{name}", statistics.get(name, 0))
        for name in ("active_file", "inactive_file", "slab_reclaimable")
    )
    return limit - max(used - reclaimable, 0)


def _quota(group: Path) -> float:
    words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return _limit(words[0]) / int(words[1]) if len(words) == 2 else math.inf


def _limit(word: str) -> float:
    """No limit is spelt "max" or "-1"."""
    return int(word) if word.isdigit() else math.inf


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors, in both versions."""
    memberships = {}
    for line in _lines(_PROCESS / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(_PROCESS / "mountinfo"):
        mount, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind in memberships and (kind == "cgroup2" or controller in options):
            top, folder = map(_unescaped, mount.split(" ")[3:5])
            # A container mounts only its own part of the tree.
            own = memberships[kind]
            inside = own.relative_to(top) if own.is_relative_to(top) else PurePosixPath()
            yield from (Path(folder, each) for each in (inside, *inside.parents))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _words(group: Path, *names: str) -> list[str]:
    return [word for name in names for line in _lines(group / name) for word in line.split()]


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(errors="surrogateescape").splitlines()
    except OSError:  # another system, the other version, or a controller that is off
        return []
