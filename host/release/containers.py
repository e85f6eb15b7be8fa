"""The app's containers as they are now."""

from pathlib import Path

from daemon import inspect, owned
from system import PROJECT, STATE, Json, attempt, read_json, write_json

# The second web container of a release, which serves while the first is replaced.
TEMPORARY = f"{PROJECT}-temporary"
LEDGER = STATE / "made.json"


class Container:
    def __init__(self, data: Json) -> None:
        self.data = data
        self.id: str = data["Id"]
        self.service: str = data["Config"]["Labels"]["com.docker.compose.service"]
        self.status: str = data["State"]["Status"]
        self.exit_code: int = data["State"]["ExitCode"]
        self.restarts: int = data["RestartCount"]
        self.health: str | None = (data["State"].get("Health") or {}).get("Status")

    @property
    def is_up(self) -> bool:
        """A backup pauses it for a moment."""
        return self.status in ("running", "paused")

    @property
    def has_finished(self) -> bool:
        """Whether it is a job that has done its work. A server that is asked to stop also exits with 0."""
        if self.status != "exited" or self.exit_code != 0:
            return False
        # Docker's API does not tell the two apart.
        stored = read_json(Path(self.data["HostnamePath"]).with_name("config.v2.json"))
        return not stored.get("HasBeenManuallyStopped")

    def evidence(self) -> str:
        log = attempt("sh", "-c", 'docker logs --tail 25 "$0" 2>&1', self.id).stdout.rstrip()
        checks = (self.data["State"].get("Health") or {}).get("Log") or []
        check = f"\nIts health check said: {checks[-1]['Output'].strip()}" if self.health == "unhealthy" else ""
        return f"Last lines of the log of {self.service}:\n{log}{check}"


def by_service() -> dict[str, list[Container]]:
    found: dict[str, list[Container]] = {}
    for data in owned("container", "oneoff=False"):
        found.setdefault(Container(data).service, []).append(Container(data))
    return found


def look_at(*names: str) -> list[Container]:
    return [Container(data) for data in inspect("container", *names)]


def ledger() -> Json:
    """By id, the digest that each container and network was made from. A label would have meant making them anew."""
    return read_json(LEDGER)


def note_made(digests: dict[str, str]) -> None:
    present = {each["Id"] for kind in ("container", "network") for each in owned(kind)}
    write_json(LEDGER, {made: digest for made, digest in (ledger() | digests).items() if made in present})
