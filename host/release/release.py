"""One release: its files, and what Compose makes of them."""

import hashlib
import json
import os
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from system import LIVE, PROJECT, Json, attempt, read_json, run

COMPOSE_FILES = ("docker-compose.yml", "docker-compose.override.yml", ".env")
APP_PORT = 8000
PACKAGED_PLUGIN = Path("/usr/libexec/docker/cli-plugins/docker-compose")
# An edit of these takes no new container.
NOT_OF_THE_CONTAINER = ("restart", "depends_on", "profiles", "pull_policy", "build", "x-pull-policy")


@cache
def compose_program() -> list[str]:
    has_plugin = PACKAGED_PLUGIN.exists() or attempt("docker", "compose", "version").returncode == 0
    return ["docker", "compose"] if has_plugin else ["docker-compose"]


def digest(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_within(path: str | Path, folder: str | Path) -> bool:
    return Path(path).is_relative_to(folder)


def is_composes(path: str) -> bool:
    return path in [str(LIVE / name) for name in COMPOSE_FILES]


class Release:
    """
    A folder with the release's `files`, the `settings.json` that the phase gave, and the `record.json` that is made
    when it is taken on: Compose's reading of the files, and each service's image and digest.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = folder / "files"
        self.settings = read_json(folder / "settings.json")
        self.record = read_json(folder / "record.json")

    def compose(self, *words: str, cwd: Path = LIVE) -> str:
        options = ["--ansi", "never", "--project-name", PROJECT, "--env-file", ".env"]
        profiles = {name for service in self.as_written.values() for name in service.get("profiles", [])}
        options += [f"--profile={name}" for name in sorted(profiles)]
        return run(*compose_program(), *options, *words, cwd=cwd, env=os.environ | self.settings["variables"])

    @cached_property
    def as_written(self) -> dict[str, Json]:
        return json.loads((self.files / COMPOSE_FILES[0]).read_text())["services"]

    @cached_property
    def config(self) -> Json:
        if "config" in self.record:
            return self.record["config"]
        if compose_program() == ["docker", "compose"]:
            text = self.compose("config", "--format=json", cwd=self.files)
        else:
            # Compose v1 prints only YAML, and brings the library that reads it.
            import yaml

            text = json.dumps(yaml.safe_load(self.compose("config", cwd=self.files)), default=str)
        return json.loads(text.replace(str(self.files), str(LIVE)))

    @property
    def services(self) -> dict[str, Json]:
        return self.config["services"]

    @cached_property
    def web(self) -> tuple[str, str]:
        """The service that Caddy sends visitors to, and its container's port."""
        for name, service in self.services.items():
            for port in service.get("ports", []):
                short = port
                if not isinstance(port, str):
                    # Compose v1 names the protocol only if the file does.
                    short = f"{port.get('published')}:{port['target']}/{port.get('protocol', 'tcp')}"
                if match := re.search(rf"(?:^|:){APP_PORT}:(\d+)(?:/tcp)?$", short):
                    return name, match[1]
        return "", ""

    @cached_property
    def contents(self) -> dict[str, str]:
        """The digest of each file, by its path on the server."""
        paths = sorted(path for path in self.files.rglob("*") if path.is_file())
        return {
            str(LIVE / path.relative_to(self.files)): digest(b"%o " % path.stat().st_mode + path.read_bytes())
            for path in paths
        }

    def mounts(self, name: str) -> list[tuple[str, bool]]:
        """The source of each of a service's volumes, configs and secrets, and whether it can write there."""
        found = []
        for mount in self.services[name].get("volumes", []):
            if isinstance(mount, str):
                source, _, mode = [*mount.split(":"), "", ""][:3]
                found.append((source, "ro" not in mode.split(",")))
            elif mount["type"] != "tmpfs":
                found.append((mount.get("source", ""), not mount.get("read_only")))
        return found + [(each["file"], False) for each in self.configs(name) if "file" in each]

    def mounted(self, name: str) -> list[str]:
        """The files that came with the release and that a service can read."""
        sources = [source for source, _ in self.mounts(name) if source.startswith("/")]
        shipped = [path for path in self.contents if not is_composes(path)]
        return [path for path in shipped if any(is_within(path, source) for source in sources)]

    def shipped(self, path: str) -> Path:
        """The release's own copy of a file."""
        return self.files / Path(path).relative_to(LIVE)

    def configs(self, name: str) -> list[Json]:
        uses = [(kind, use) for kind in ("configs", "secrets") for use in self.services[name].get(kind, [])]
        return [self.config[kind][use if isinstance(use, str) else use["source"]] for kind, use in uses]

    def definitions(self, kind: str) -> dict[str, Json]:
        """The networks or the volumes that Compose makes, by the names that Docker knows them by."""
        declared = {"default": None} if kind == "networks" else {}
        found = {key: each or {} for key, each in (declared | self.config.get(kind, {})).items()}
        return {
            each.get("name", f"{PROJECT}_{key}"): {"key": key} | {k: v for k, v in each.items() if v and k != "name"}
            for key, each in found.items()
            if not each.get("external")
        }

    def networks(self, name: str) -> dict[str, Json]:
        service = self.services[name]
        keys = [] if "network_mode" in service else service.get("networks") or ["default"]
        return {network: each for network, each in self.definitions("networks").items() if each["key"] in keys}

    def hosts(self, name: str) -> list[str]:
        """The services whose container this one is tied to, so that it cannot outlast theirs."""
        service = self.services[name]
        modes = [service.get(key) or "" for key in ("network_mode", "pid", "ipc")]
        named = [mode.removeprefix("service:") for mode in modes if mode.startswith("service:")]
        named += [each.removeprefix("service:").split(":")[0] for each in service.get("volumes_from", [])]
        return [each for each in named if each in self.services]

    def needs(self, name: str) -> set[str]:
        service = self.services[name]
        links = [link.split(":")[0] for link in service.get("links", [])]
        return {*service.get("depends_on", {}), *links, *self.hosts(name)} & set(self.services)

    @cached_property
    def awaited(self) -> set[str]:
        """The jobs that another service waits to see finished, such as a migration."""
        return {
            name
            for service in self.services.values()
            for name, how in service.get("depends_on", {}).items()
            if how["condition"] == "service_completed_successfully"
        }

    def container_digest(self, name: str, images: dict[str, Json]) -> str:
        """Changes exactly when the service needs a new container."""
        service = {key: value for key, value in self.services[name].items() if key not in NOT_OF_THE_CONTAINER}
        files = {path: self.contents[path] for path in self.mounted(name)}
        configs: list[Any] = self.configs(name)
        if any("environment" in each for each in configs):
            configs += [self.contents[str(LIVE / ".env")], self.settings["variables"]]
        hosts = [self.container_digest(host, images) for host in self.hosts(name)]
        volumes = [key for key, each in self.definitions("volumes").items() if (each["key"], True) in self.mounts(name)]
        return digest([service, images.get(name, {}).get("id"), files, configs, self.networks(name), volumes, hosts])
