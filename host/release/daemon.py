"""Reads from Docker's API. A release asks dozens of times, and the `docker` command is slow to start."""

import json
import socket
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlencode

from system import PROJECT, Failure, Json, wait_until

RESTART_SECONDS = 30


class Unknown(Failure):
    """Docker has nothing of that name."""


class Down(Failure):
    """Docker does not answer."""


def get(path: str) -> Any:
    connection = HTTPConnection("docker")
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.connect("/var/run/docker.sock")
        connection.request("GET", path)
        answer = connection.getresponse()
        body = answer.read()
    except (OSError, HTTPException) as error:
        raise Down(f"Docker does not answer: {error}") from None
    finally:
        connection.close()
    if answer.status != 200:
        # 400 is for a name that nothing can have.
        kind = Unknown if answer.status in (400, 404) else Failure
        raise kind(f"Docker answers {answer.status} to {path}: {body.decode(errors='replace').strip()}")
    return json.loads(body)


def await_docker() -> None:
    """systemd starts it again after a crash."""

    def answers() -> bool:
        with suppress(Down):
            return bool(get("/version"))
        return False

    if not wait_until(RESTART_SECONDS, answers):
        raise Down(f"Docker has not answered for {RESTART_SECONDS} s.")


def inspect(kind: str, *names: str) -> list[Json]:
    """Those that exist. It fails while Docker is down, since that says nothing of them."""
    ending, found = "/json" if kind in ("container", "image") else "", []
    for name in names:
        with suppress(Unknown):
            found.append(get(f"/{kind}s/{quote(name, safe='/:@')}{ending}"))
    return found


def owned(kind: str, *filters: str) -> list[Json]:
    """The project's containers, networks or volumes."""
    labels = [f"com.docker.compose.{each}" for each in (f"project={PROJECT}", *filters)]
    query = urlencode({"filters": json.dumps({"label": labels})})
    if kind == "volume":
        return get(f"/volumes?{query}")["Volumes"] or []
    listed = get(f"/containers/json?all=1&{query}" if kind == "container" else f"/networks?{query}")
    return inspect(kind, *(each["Id"] for each in listed))
