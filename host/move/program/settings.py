"""What a move keeps on a server."""

from pathlib import Path

from system import Json, read_json, write_json

KEPT = Path("/var/lib/forge/move")
VOLATILE = Path("/run/forge/move")
# While this is there, host/shell/marker.sh keeps a run from starting the services.
MOVED = Path("/var/lib/forge/moved")
REGISTRY_PORT = 5000
# The new server stops an app that it has started, unless it is told within this time that visitors come to it.
TRIAL_SECONDS = 180


def settings() -> Json:
    """As host/move/phases.ts writes them."""
    return read_json(KEPT / "settings.json")


def runs(service: str) -> bool:
    return service in settings()["services"]


def stage() -> str:
    """How far this server has got. handover.py and receiver.py each list their stages."""
    return read_json(KEPT / "stage.json").get("stage", "")


def enter(name: str) -> None:
    write_json(KEPT / "stage.json", {"stage": name})
