"""
The new server's side, and all that the old server's key can run. Its stages:

  ""       Its app does not run, and its data may be overwritten.
  "trial"  Its app has been started, and is stopped again at a deadline or after a reboot.
  "proven" The same, and the app is healthy.
  "live"   Its app takes the visitors' writes.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import containers
import history
import replica
import services
from places import REGISTRY_PROJECT, folder, places, seeds
from settings import KEPT, MOVED, TRIAL_SECONDS, VOLATILE, enter, runs, settings, stage
from switch import Switch, stopped_services
from system import Failure, read_json, run, wait_until, write_file, write_json
from traffic import Traffic

ROOTS = KEPT / "roots.json"
DEADLINE = VOLATILE / "deadline.json"
HEALTH_SECONDS = 30


class HeldElsewhere(Traffic):
    """The old server has the visitors waiting."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: Any = True

    def resume(self) -> None:
        pass


class Start(Switch):
    def await_connections(self, started: list[containers.Container]) -> None:
        """A worker often has the web service's image, and so names a port on which it never listens."""
        super().await_connections([each for each in started if each.service in self.used_by_web()])


@contextmanager
def one_at_a_time() -> Iterator[None]:
    with (VOLATILE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def refuse_if_live() -> None:
    if stage() == "live":
        raise Failure("Its app has taken over, so its data is not overwritten.")


def stop() -> None:
    if stage() == "live":
        write_file(MOVED, b"")
        enter("trial")
    services.stop()
    enter("")


def receive(names: list[str]) -> None:
    refuse_if_live()
    stop()
    roots = places(settings()["services"])
    if unknown := sorted(set(names) - set(roots)):
        raise Failure(f"Its app has no {', '.join(unknown)}. Abandon the move, run `hiveforge up`, and move again.")
    write_json(ROOTS, roots)


def flush() -> None:
    if roots := read_json(ROOTS).values():
        run("sync", "-f", *roots)


def seconds_left() -> float:
    return read_json(DEADLINE).get("at", 0) - time.monotonic()


def require_time() -> None:
    if seconds_left() < 20:
        raise Failure("Visitors cannot be kept waiting any longer.")


def start_app() -> None:
    release = history.last_healthy()
    if not release:
        raise Failure("The app's containers have not been made.")
    # As after a failed release: no job runs again, and nothing waits for a service to settle.
    Start(release, HeldElsewhere(), require_time, "undo").run()
    present = containers.by_service()
    for name in read_json(replica.INVENTORY)["running"]:
        if release.services.get(name, {}).get("profiles"):
            run("docker", "start", *[each.id for each in present[name]])
    if stopped := stopped_services(release, present):
        raise Failure(f"{present[stopped[0]][0].evidence()}\nThe service {stopped[0]} does not run.")


def start() -> None:
    refuse_if_live()
    write_json(DEADLINE, {"at": time.monotonic() + TRIAL_SECONDS})
    enter("trial")
    run("systemctl", "restart", "forge-move.service")
    services.restore_policies()
    if runs("registry"):
        run("docker", "start", *[each["Id"] for each in services.containers_of(REGISTRY_PROJECT)])
    if runs("app"):
        start_app()
    if not wait_until(min(HEALTH_SECONDS, seconds_left() - 20), lambda: not services.why_not_serving()):
        raise Failure(services.why_not_serving() or "The app was not healthy in time.")
    enter("proven")


def confirm() -> bool:
    """False if the app has to be started first."""
    if stage() == "proven":
        MOVED.unlink(missing_ok=True)
        services.STOPPED.unlink(missing_ok=True)
        enter("live")
    return stage() == "live"


def end_trial() -> None:
    with one_at_a_time():
        if stage() in ("trial", "proven"):
            stop()


def watch_trial() -> None:
    """What forge-move.service runs here. The old server counts on it when it cannot reach this one."""
    time.sleep(max(0, seconds_left()))
    end_trial()


def serve_rsync(name: str, options: str) -> None:
    """rrsync would do this, but it leaves out FIFOs, sockets and devices."""
    refuse_if_live()
    if not (flags := re.fullmatch(r"(--server(?: -[\w.-]+)+) \. \./?", options)):
        raise Failure(f"rsync is not run with: {options}")
    root = (read_json(ROOTS) | {folder(path): path for path in seeds(settings()["services"])})[name]
    if not os.path.isdir(root):
        # Caddy must be able to write to the folders above its own.
        owner = ["runuser", "-u", "caddy", "--"] if root.startswith("/var/lib/caddy/") else []
        run(*owner, "mkdir", "-p", root)
    os.chdir(root)
    os.execvp("rsync", ["rsync", *flags[1].split(), ".", "./"])


def serve(line: str) -> None:
    command, *words = line.split(" ", 2)
    if command == "place":
        return serve_rsync(bytes.fromhex(words[0]).decode(), words[1])
    commands: dict[str, Callable[[], object]] = {
        "stage": stage,
        "expect": lambda: replica.expect(json.load(sys.stdin)),
        "load": lambda: subprocess.run(["docker", "load", "-q"], check=True).returncode,
        "tag": replica.tag,
        "receive": lambda: receive(json.load(sys.stdin)),
        "flush": flush,
        "start": start,
        "confirm": confirm,
        "stop": stop,
    }
    if command not in commands:
        raise Failure("This key is only for a move.")
    with one_at_a_time():
        print(json.dumps(commands[command]()))
