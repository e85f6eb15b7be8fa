"""Whether what a release has started works."""

import http.client
import socket
import time
from collections.abc import Callable
from urllib.parse import quote, urljoin, urlsplit

from containers import Container, look_at
from system import Failure, Json
from traffic import OWN_ADDRESS

# While others are starting too, a service may crash and come back for this long: its database may not listen yet.
PATIENCE_SECONDS = 10
START_SECONDS = 120
# How long a service without a health check must have run to count as healthy. The web service has answered too.
SETTLE_SECONDS, WEB_SETTLE_SECONDS = 10, 3


def why_unwell(port: int, own_port: str, settings: Json, is_strict: bool) -> str | None:
    """Asks the web service as Caddy would. Unless `is_strict`, any answer but a server's error will do."""
    host = settings["host"]
    url = f"https://{host}{quote(settings['healthPath'], safe='/?&=%:@+,;')}"
    for _ in range(10):
        parts = urlsplit(url)
        if parts.hostname != host:
            return None
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5, source_address=(OWN_ADDRESS, 0))
        try:
            headers = {"Host": host, "X-Forwarded-Host": host, "X-Forwarded-Proto": "https", "Accept": "*/*"}
            target = parts._replace(scheme="", netloc="", fragment="").geturl() or "/"
            connection.request("GET", target, headers=headers | {"X-Forwarded-For": "127.0.0.1"})
            answer = connection.getresponse()
        except (OSError, http.client.HTTPException):
            return f"does not answer on port {own_port}. Check app.port, and that it listens on 0.0.0.0"
        finally:
            connection.close()
        if 200 <= answer.status < (300 if is_strict else 500):
            return None
        location = answer.getheader("Location")
        if not (300 <= answer.status < 400 and location):
            return f"answers {answer.status} at {parts.path}"
        url = urljoin(url, location)
    return "redirects without end"


def accepts_connections(container: Container) -> bool:
    """True too for one that names no TCP port, of which nothing can be known."""
    ports = [int(port[:-4]) for port in container.data["Config"].get("ExposedPorts") or {} if port.endswith("/tcp")]
    addresses = [each["IPAddress"] for each in container.data["NetworkSettings"]["Networks"].values()]
    for target in [(address, port) for address in addresses[:1] if address for port in ports]:
        try:
            socket.create_connection(target, timeout=1).close()
            return True
        except OSError:
            continue
    return not ports or not any(addresses)


class Watch:
    """Follows containers, and fails the release as soon as one of them has crashed for good or is unhealthy."""

    def __init__(self, require_time: Callable[[], None], limit: float | None) -> None:
        self.require_time = require_time
        self.limit = limit
        self.first: dict[str, tuple[int, float]] = {}
        self.last: dict[str, tuple[int, float]] = {}
        self.lasting: set[str] = set()
        self.new: set[str] = set()

    def add(self, containers: list[Container], is_lasting: bool, is_new: bool = True) -> None:
        for each in containers:
            self.first[each.id] = (0 if is_new else each.restarts, time.monotonic())
            self.last[each.id] = (0, time.monotonic()) if is_new else (each.restarts, 0)
            if is_new:
                self.new.add(each.id)
            if is_lasting:
                self.lasting.add(each.id)

    def forget(self, containers: list[Container]) -> None:
        for each in containers:
            self.first.pop(each.id, None)

    def until(self, why_not: Callable[[Container], str | None], among: list[Container] | None = None) -> None:
        """Waits until `why_not` has nothing against these containers, or against any."""
        began, ids = time.monotonic(), list(self.first) if among is None else [each.id for each in among]
        while True:
            containers = look_at(*self.first)
            starting = {each.id for each in containers if each.is_up} & self.new
            for each in containers:
                self.judge(each, has_company=bool(starting - {each.id}))
            reasons = ((each, why_not(each)) for each in containers if each.id in ids)
            late, reason = next((pair for pair in reasons if pair[1]), (None, None))
            if not late:
                return
            try:
                self.require_time()
                # A job takes as long as it takes, and a health check has limits of its own.
                has_limit = late.id in self.lasting and late.health != "starting"
                if self.limit and has_limit and time.monotonic() - began > self.limit:
                    raise Failure(f"It has had {self.limit} seconds.")
            except Failure as cause:
                raise Failure(f"{late.evidence()}\nThe service {late.service} {reason}. {cause}") from None
            time.sleep(0.05)

    def judge(self, container: Container, has_company: bool = False) -> None:
        now = time.monotonic()
        restarts, since = self.first[container.id]
        has_just_crashed = container.status == "restarting" or container.restarts > self.last[container.id][0]
        if has_just_crashed:
            self.last[container.id] = (container.restarts, now)
        crashes = container.restarts - restarts
        patience = PATIENCE_SECONDS if has_company else 0
        if container.health == "unhealthy" and container.status == "running":
            fault = "fails its health check"
        elif has_just_crashed and now - since > patience and (crashes > 1 or now - since > PATIENCE_SECONDS):
            fault = "keeps restarting"
        elif container.status in ("exited", "dead") and (container.exit_code != 0 or container.id in self.lasting):
            fault = f"exited with code {container.exit_code}"
        else:
            return
        raise Failure(f"{container.evidence()}\nThe service {container.service} {fault}.")

    def why_unready(self, container: Container) -> str | None:
        if container.status == "exited":
            return None
        if not container.is_up:
            return "is not running"
        return "has not passed its health check" if container.health == "starting" else None

    def why_unsettled(self, container: Container, seconds: float) -> str | None:
        is_young = container.is_up and not container.health and time.monotonic() - self.last[container.id][1] < seconds
        return self.why_unready(container) or ("has only just started" if is_young else None)
