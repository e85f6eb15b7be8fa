"""The containers that can write to the data, and freezing them.

They are frozen through their cgroups. `docker pause` does the same, but it also marks a container as unhealthy until its
next health check, which may be minutes away.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

CGROUPS = Path("/sys/fs/cgroup")
# The cgroups' files to reset. backup-resume.sh does that if this program cannot.
FROZEN = Path("/run/forge/frozen")
FREEZE_SECONDS = 10
LONGEST_HEALTH_WAIT = 300


class Failure(Exception):
    """The message is for the operator."""


class Freezer(NamedTuple):
    """How a version of cgroups freezes. `controller` is as in /proc/PID/cgroup, and is also the folder."""

    controller: str
    switch: str
    on: str
    off: str
    state: str
    unfinished: str


V1 = Freezer("freezer", "freezer.state", "FROZEN", "THAWED", "freezer.state", "FREEZING")
V2 = Freezer("", "cgroup.freeze", "1", "0", "cgroup.events", "frozen 0")


def freezer() -> Freezer:
    return V2 if (CGROUPS / "cgroup.controllers").exists() else V1


def wait_until(seconds: float, pause: float, is_so: Callable[[], object]) -> bool:
    end = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() >= end:
            return False
        time.sleep(pause)
    return True


def text_of(path: Path) -> str:
    """Empty if its process or cgroup has gone."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


class Writer:
    def __init__(self, data: dict[str, Any]) -> None:
        self.id: str = data["Id"]
        self.config: dict[str, Any] = data["Config"]
        self.name: str = (self.config.get("Labels") or {}).get("com.docker.compose.service") or data["Name"][1:]
        self.started_at: str = data["State"]["StartedAt"]
        self.health: str | None = (data["State"].get("Health") or {}).get("Status")
        self.cgroup: Path | None = None
        if groups := data["State"]["Pid"] and text_of(Path(f"/proc/{data['State']['Pid']}/cgroup")):
            # A container may have made cgroups of its own, below the one that is named after it.
            controller = freezer().controller
            own = re.search(rf"^\d+:{controller}:/(.*?{self.id}[^/\n]*)", groups, re.MULTILINE)
            self.cgroup = CGROUPS / controller / own[1] if own else None

    def processes(self) -> list[Path]:
        lists = [Path(folder, "cgroup.procs") for folder, _, _ in os.walk(self.cgroup)] if self.cgroup else []
        return [Path("/proc", pid) for each in lists for pid in text_of(each).split()]


def writers_of(paths: list[str]) -> list[Writer]:
    """Stopped ones too, so that it shows if one of them starts."""
    ids = subprocess.run(["docker", "ps", "-aq"], stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    # It fails for a container that has just been removed, and still prints the others.
    found = subprocess.run(["docker", "container", "inspect", *ids], capture_output=True).stdout if ids else b"[]"

    def is_written(mount: dict[str, Any]) -> bool:
        source = mount["RW"] and mount["Source"] and os.path.realpath(mount["Source"])
        return bool(source) and any(f"{source}/".startswith(f"{path}/") for path in paths)

    return [Writer(data) for data in json.loads(found) if any(map(is_written, data["Mounts"]))]


def starts_of(writers: list[Writer]) -> dict[str, str]:
    return {each.id: each.started_at for each in writers}


def mapped_inodes(writers: list[Writer]) -> set[int]:
    maps = (text_of(process / "maps") for each in writers for process in each.processes())
    return {int(inode) for text in maps for inode in re.findall(r"^\S+ .w.s \S+ \S+ (\d+)", text, re.MULTILINE)}


def freeze(writers: list[Writer]) -> None:
    _, switch, on, off, state, unfinished = freezer()
    # One that its owner has paused is left as it is, also afterwards.
    cgroups = [each.cgroup for each in writers if each.cgroup and text_of(each.cgroup / switch) == f"{off}\n"]
    FROZEN.write_text("".join(f"{cgroup / switch}\n" for cgroup in cgroups))

    def are_frozen() -> bool:
        # Each time, as v1 can miss a process that was just starting.
        for cgroup in cgroups:
            with suppress(FileNotFoundError):
                (cgroup / switch).write_text(on)
        return not any(unfinished in text_of(cgroup / state) for cgroup in cgroups)

    if not wait_until(FREEZE_SECONDS, 0.002, are_frozen):
        raise Failure(f"The containers did not come to a halt in {FREEZE_SECONDS} seconds. The disk may be overloaded.")


def thaw() -> None:
    for path in text_of(FROZEN).splitlines():
        with suppress(FileNotFoundError):
            Path(path).write_text(freezer().off)
    FROZEN.unlink(missing_ok=True)


def await_health(paths: list[str], healthy: list[str]) -> list[str]:
    """A health check that fell into the freeze has failed. Returns the names of those that the next one does not clear."""

    def unwell() -> list[Writer]:
        return [each for each in writers_of(paths) if each.id in healthy and each.cgroup and each.health == "unhealthy"]

    checks = [each.config["Healthcheck"] for each in unwell()]
    if not checks:
        return []
    # Docker's default for both is 30 seconds.
    longest = max(sum(check.get(key) or 30e9 for key in ("Interval", "Timeout")) for check in checks) / 1e9
    wait_until(min(longest + 5, LONGEST_HEALTH_WAIT), 0.5, lambda: not unwell())
    return [each.name for each in unwell()]
