"""Running programs, keeping state and telling the time, for the other modules."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROJECT = "forge-app"
LIVE = Path("/opt/forge/app")
STATE = Path("/var/lib/forge/releases")
RUN = Path("/run/forge")

Json = dict[str, Any]


class Failure(Exception):
    """The release cannot go on. The message is for the operator."""


def say(text: str) -> None:
    print(text, flush=True)


def attempt(*argv: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL, **options)


def run(*argv: str, **options: Any) -> str:
    result = attempt(*argv, **options)
    if result.returncode != 0:
        raise Failure(result.stderr.strip() or result.stdout.strip() or f"{argv[0]} ended with {result.returncode}.")
    return result.stdout


def write_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """A reader, or a power cut, finds the old file or the whole new one."""
    draft = path.with_name(f".{path.name}.forge~")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def read_json(path: Path) -> Json:
    return json.loads(path.read_text()) if path.exists() else {}


def write_json(path: Path, value: Json) -> None:
    write_file(path, json.dumps(value).encode())


def wait_until(seconds: float, is_so: Callable[[], Any]) -> bool:
    end = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() >= end:
            return False
        time.sleep(0.1)
    return True


def require_time() -> None:
    """Fails near the run's deadline, in seconds since boot. Ctrl-C on the operator's side sets it to now."""
    told = RUN / "deadline"
    deadline = int(told.read_text() if told.exists() else os.environ["OWN_DEADLINE"])
    if deadline - float(Path("/proc/uptime").read_text().split()[0]) <= 5:
        raise Failure("The run was interrupted, or the wall-clock cap ran out.")
