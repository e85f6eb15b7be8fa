"""What Caddy has from the CAs."""

import glob
import json
import re
import socket
import ssl
import subprocess
import time
from typing import NamedTuple

from addresses import handshake

STORAGE = "/var/lib/caddy/.local/share/caddy"


class Certificate(NamedTuple):
    until: float
    since: float
    # With its key.
    pem: str
    # The folder by which Caddy knows its CA.
    issuer: str

    def share_left(self) -> float:
        return (self.until - time.time()) / (self.until - self.since)

    def is_from(self, directories: list[str]) -> bool:
        bare = [re.sub(r"^https|[^a-z0-9]", "", text.lower()) for text in (self.issuer, *directories)]
        return bare[0] in bare[1:]


def as_caddy(*argv: str, given: str = "") -> str:
    """Caddy's user could put a link to any file into its storage, so root does not read there."""
    return subprocess.run(
        argv, input=given, capture_output=True, text=True, user="caddy", group="caddy", extra_groups=[]
    ).stdout


def stored(name: str) -> Certificate | None:
    """The valid certificate that lasts longest."""
    found = []
    for path in glob.glob(f"{STORAGE}/certificates/*/{name}/{name}.crt"):
        pem = as_caddy("cat", path) + "\n" + as_caddy("cat", path.removesuffix("crt") + "key")
        facts = as_caddy("openssl", "x509", "-noout", "-enddate", "-startdate", "-pubkey", given=pem)
        dates = [ssl.cert_time_to_seconds(date) for date in re.findall(r"^not\w+=(.*)", facts, re.MULTILINE)]
        # In the middle of a renewal the two files may not belong together.
        key = as_caddy("openssl", "pkey", "-pubout", given=pem)
        if len(dates) == 2 and key and key in facts and max(dates) > time.time():
            found.append(Certificate(max(dates), min(dates), pem, path.split("/")[-3]))
    return max(found, default=None)


def accounts() -> list[str]:
    texts = (as_caddy("cat", path) for path in glob.glob(f"{STORAGE}/acme/*/users/*/*.json"))
    return [url for text in texts for url in re.findall(r'"location":\s*"([^"]+)"', text)]


def is_served(name: str) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", 443), 4) as plain, handshake(plain, name):
            return True
    except OSError:
        return False


def last_refusal(name: str, since: float) -> str | None:
    """What the CA last said against an order."""
    failures = "could not get certificate|challenge failed"
    argv = ["journalctl", "-u", "caddy", "-o", "cat", f"--since=@{since:.0f}", "-g", failures]
    for line in reversed(subprocess.run(argv, capture_output=True, text=True, errors="replace").stdout.splitlines()):
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        words = str(entry.get("problem", {}).get("detail") or entry.get("error"))
        # After a failed challenge Caddy only says that it has no other kind. The entry before has the CA's reason.
        if entry.get("identifier") == name and "no solvers available" not in words:
            return words[:250]
    return None
