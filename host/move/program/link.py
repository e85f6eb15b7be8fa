"""The old server's way to the new one: SSH with a key that can only run receiver.py and reach the services' ports."""

import json
import shlex
import subprocess
from typing import IO, Any

from settings import KEPT, VOLATILE, settings
from system import Failure

OPTIONS = {
    "IdentityFile": KEPT / "key",
    "IdentitiesOnly": "yes",
    "BatchMode": "yes",
    "UserKnownHostsFile": KEPT / "known_hosts",
    "GlobalKnownHostsFile": "/dev/null",
    "HostKeyAlias": "new-server",
    "StrictHostKeyChecking": "yes",
    "UpdateHostKeys": "no",
    "Ciphers": "^aes128-gcm@openssh.com",
    "ConnectTimeout": 10,
    "ServerAliveInterval": 5,
    "ServerAliveCountMax": 4,
    # While the tunnel is up, a command shares its connection and needs no login.
    "ControlPath": VOLATILE / "ssh",
}
REMOTE = "new-server"


def ssh(*more: str) -> list[str]:
    peer = settings()["peer"]
    options = OPTIONS | {"HostName": peer["host"], "Port": peer["port"], "User": "ops"}
    return ["ssh", "-F", "/dev/null", *(f"-o{key}={value}" for key, value in options.items()), *more]


def ask(command: str, argument: Any = None, seconds: float | None = 60, stream: IO[bytes] | None = None) -> Any:
    """Has receiver.py answer. It reads `stream`, or else the argument."""
    given: dict[str, Any] = {"stdin": stream} if stream else {"input": json.dumps(argument)}
    try:
        result = subprocess.run(
            [*ssh(), REMOTE, command], capture_output=True, text=True, errors="replace", timeout=seconds, **given
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"The new server did not answer within {seconds:.0f} seconds.") from None
    if result.returncode == 255:
        raise Failure(f"The old server cannot reach the new one over SSH: {result.stderr.strip()}")
    if result.returncode != 0:
        raise Failure(f"On the new server: {result.stderr.strip()}")
    return json.loads(result.stdout.splitlines()[-1])


def rsync(name: str, *words: str) -> list[str]:
    """On the new server, `REMOTE:.` stands for the place of that name."""
    return ["rsync", f"--rsh={shlex.join(ssh())}", f"--rsync-path=place {name.encode().hex()}", *words]
