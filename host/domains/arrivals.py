"""Finds the domains whose proxy still sends their requests to the old server of a move. DNS does not show that."""

import ipaddress
import json
import time
from contextlib import suppress

from addresses import PROBE_HEADER, answer_at, is_public, probe_path
from certificates import as_caddy
from lookup import Lookup, NoAnswer
from readiness import MAX_ADDRESSES, addresses_of

ACCESS_LOG = "/var/log/caddy/access.log"


def was_requested(name: str, since: float) -> bool:
    for line in as_caddy("grep", "-aiF", name, ACCESS_LOG).splitlines():
        # Caddy may be writing the last line.
        with suppress(ValueError, KeyError):
            entry = json.loads(line)
            if entry["ts"] >= since and entry["request"]["host"].lower().partition(":")[0] == name:
                return True
    return False


def arrives_here(name: str, token: str, successor: list[str], quiet_seconds: float) -> bool:
    """A domain may have no visitor just now, so it is sent requests. A proxy may turn those away, so the log counts too."""
    since = time.time() - quiet_seconds
    try:
        addresses = addresses_of(name, Lookup())[:MAX_ADDRESSES]
    except NoAnswer:
        addresses = []
    # Such a name has no proxy, and whoever still comes here has ignored its TTL.
    if addresses and set(map(ipaddress.ip_address, addresses)) <= set(map(ipaddress.ip_address, successor)):
        return False
    # A proxy may have another origin for each port.
    answers = (answer_at(name, each, port, probe_path()) for each in addresses if is_public(each) for port in (80, 443))
    return any(answer and answer.getheader(PROBE_HEADER) == token for answer in answers) or was_requested(name, since)
