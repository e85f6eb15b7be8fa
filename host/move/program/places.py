"""The folders that a move copies. Each has a name that is the same on both servers, though its path may not be."""

import os
import re
import shutil
from glob import glob
from pathlib import Path

from daemon import inspect, owned
from release import COMPOSE_FILES, is_within
from system import LIVE, PROJECT, Json, run

REGISTRY_PROJECT = "forge-registry"
REGISTRY_DATA = "/opt/forge/registry/data"
# What the new server needs before it serves, by folder, with rsync's filter for each.
CERTIFICATES = {
    "/var/lib/caddy/.local/share/caddy": ["--exclude=/locks", "--exclude=/instance.uuid"],
    "/etc/letsencrypt": ["--exclude=/cli.ini", "--exclude=.certbot.lock"],
}
VPN_KEY = {"/etc/wireguard": ["--include=/wg0.key", "--exclude=*"]}
STATUS_ID = {"/var/lib/forge/domains": ["--include=/status-id", "--exclude=*"]}
# A container may mount these, but they hold none of its data.
NOT_DATA = "/dev /proc /run /sys /tmp /etc/timezone /usr/share/zoneinfo".split()
# The new server has its own.
SYSTEM = "/boot /etc /usr /opt/forge /home/ops/.ssh /root/.ssh /var/cache /var/log/journal /var/spool".split() + [
    f"/var/lib/{name}" for name in "apt caddy cloud containerd docker dpkg fail2ban forge systemd".split()
]


def folder(path: str | Path) -> str:
    return f"folder {path}"


def excluded(name: str) -> tuple[str, ...]:
    """The new server's release writes its own, since its Compose may be another."""
    return COMPOSE_FILES if name == folder(LIVE) else ()


def is_anonymous(volume: Json) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", volume["Name"]))


def is_plain(volume: Json) -> bool:
    return volume["Driver"] == "local" and "type" not in (volume["Options"] or {})


def mounts() -> list[Json]:
    """`where` names the service, the replica and the path in its container."""
    found = []
    for container in owned("container", "oneoff=False"):
        labels = container["Config"]["Labels"]
        name = f"{labels['com.docker.compose.service']}-{labels['com.docker.compose.container-number']}"
        found += [mount | {"where": f"{name}:{mount['Destination']}"} for mount in container["Mounts"]]
    return sorted(found, key=lambda mount: mount["where"])


def volumes() -> dict[str, Json]:
    """Docker names an anonymous volume at random, so it is known by where it is mounted."""
    used = [mount for mount in mounts() if mount["Type"] == "volume"]
    where = {mount["Name"]: mount["where"] for mount in reversed(used)}
    found = [*owned("volume"), *inspect("volume", *where)]
    return {f"volume {is_anonymous(each) and where.get(each['Name']) or each['Name']}": each for each in found}


def outside_mounts() -> tuple[list[str], list[Json]]:
    """The mounted folders outside the app's that are copied, and the mounts that cannot be."""
    copied, left_out = set(), {}
    for mount in mounts():
        path = os.path.realpath(mount["Source"])
        if mount["Type"] != "bind" or any(is_within(path, each) for each in [str(LIVE), *NOT_DATA]):
            continue
        if any(is_within(path, each) or is_within(each, path) for each in SYSTEM):
            if mount["RW"]:
                left_out[path] = "it is part of the server's system"
        elif os.path.isdir(path):
            copied.add(path)
        elif os.path.isfile(path):
            left_out[path] = f"it is a single file outside {LIVE}"
    outermost = [path for path in sorted(copied) if not any(is_within(path, other) for other in copied - {path})]
    return outermost, [{"name": f"bind mount {path}", "reason": reason} for path, reason in sorted(left_out.items())]


def places(services: list[str]) -> dict[str, str]:
    """Each one's path on this server."""
    found = {folder(REGISTRY_DATA): REGISTRY_DATA} if "registry" in services else {}
    if "app" in services:
        found |= {name: each["Mountpoint"] for name, each in volumes().items() if is_plain(each)}
        found |= {folder(path): path for path in [str(LIVE), *outside_mounts()[0]]}
    return found


def seeds(services: list[str]) -> dict[str, list[str]]:
    """A former role's VPN key goes along, since peers know it. Its certificates would have no Caddy to own them."""
    return VPN_KEY | STATUS_ID | (CERTIFICATES if {"app", "registry"} & set(services) else {})


def of_former_roles(services: list[str]) -> list[Json]:
    """A former app's folder counts even if it is empty, since no container says any more what the app had mounted."""
    kept = {"app": str(LIVE), "registry": f"{REGISTRY_DATA}/*"}
    return [
        {"name": f"the {service}'s data", "reason": f"it is from a former role, and this one has no {service}"}
        for service, pattern in kept.items()
        if service not in services and glob(pattern)
    ]


def left_out(services: list[str]) -> list[Json]:
    """What would be lost with this server."""
    found = of_former_roles(services)
    if not shutil.which("docker"):
        return found
    ours = volumes() if "app" in services else {}
    found += [
        {"name": name, "reason": "it has a driver or a device of its own"}
        for name, each in ours.items()
        if not is_plain(each) and (each["Options"] or {}).get("type") != "tmpfs"
    ]
    strangers = [
        f"volume {each['Name']}"
        for each in inspect("volume", *run("docker", "volume", "ls", "-q").split())
        if not is_anonymous(each) and f"volume {each['Name']}" not in ours
    ]
    for line in run("docker", "ps", "--format", '{{.Names}} {{.Label "com.docker.compose.project"}}').splitlines():
        name, _, project = line.partition(" ")
        if project not in (PROJECT, REGISTRY_PROJECT):
            strangers.append(f"container {name}")
    return found + outside_mounts()[1] + [{"name": name, "reason": "it is not the app's"} for name in strangers]
