"""
Serves each of the customer's domains once a CA could validate it, and keeps Caddy from asking for any other.

  timer          Looks at the domains that are due, and changes their sites.
  apply [FACTS]  The same for all of them, in a phase that has the server's lock. It waits a little for certificates.
  look FACTS     Changes nothing. Prints the certificates that should have been renewed.
  arrivals FACTS QUIET_SECONDS ADDRESS...
                 Changes nothing. Names the domains that still come here, though they have moved to these addresses.
"""

import fcntl
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sites
from arrivals import arrives_here
from certificates import Certificate, is_served, last_refusal, stored
from readiness import look_at

SETTINGS_FILE = Path("/etc/forge/domains.json")
SETTINGS: Any = json.loads(SETTINGS_FILE.read_text())
# It tells this server from any other that has the domain, as during a move.
TOKEN = hashlib.sha256(b"domains" + Path("/etc/ssh/ssh_host_ed25519_key.pub").read_bytes()).hexdigest()[:32]
LIVE_SECONDS = 600
ORDER_SECONDS = 15


class Seen(NamedTuple):
    name: str
    obstacle: str | None
    is_apex: bool
    certificate: Certificate | None


def see(names: list[str]) -> list[Seen]:
    with ThreadPoolExecutor(len(names) or 1) as pool:
        looks = list(pool.map(lambda name: look_at(name, SETTINGS, TOKEN), names))
    return [Seen(name, *look, stored(name)) for name, look in zip(names, looks)]


def day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


def refusal_of(name: str) -> str | None:
    path = sites.path_of(name, SETTINGS)
    return last_refusal(name, max(path.stat().st_mtime - 1 if path.exists() else 0, time.time() - 86400))


def status_of(seen: Seen) -> dict[str, str]:
    if seen.obstacle:
        kept = f" Its certificate lasts until {day(seen.certificate.until)}." if seen.certificate else ""
        return {"state": "waiting", "reason": seen.obstacle + kept}
    if is_served(seen.name):
        return {"state": "live"}
    refusal = refusal_of(seen.name)
    reason = f"the CA refused, and will be asked again: {refusal}" if refusal else "its certificate is being ordered."
    return {"state": "waiting", "reason": f"It points here, and {reason}"}


def status_file(name: str) -> Path:
    return Path(SETTINGS["statuses"], name)


def is_due(name: str) -> bool:
    path = status_file(name)
    return '"live"' not in sites.read(path) or not 0 <= time.time() - path.stat().st_mtime < LIVE_SECONDS


@contextmanager
def lock(is_ours: bool) -> Iterator[None]:
    """A phase may be changing the Caddyfile or these settings. The timer then leaves it to its next turn."""
    Path("/run/forge").mkdir(exist_ok=True)
    with open("/run/forge/lock", "a") as file:
        try:
            if not is_ours:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(0)
        if json.loads(sites.read(SETTINGS_FILE) or "{}") != SETTINGS:
            sys.exit(0)
        yield


def serve(names: list[str], has_lock: bool) -> list[Seen]:
    # A probe through a proxy needs the site that answers it.
    with lock(has_lock):
        sites.remove_others(SETTINGS)
        new = {name: stored(name) for name in names if TOKEN not in sites.read(sites.path_of(name, SETTINGS))}
        sites.put({name: mode_and(False, certificate) for name, certificate in new.items()}, SETTINGS, TOKEN)
    all_seen = see(names)
    with lock(has_lock):
        sites.put({each.name: mode_and(not each.obstacle, each.certificate) for each in all_seen}, SETTINGS, TOKEN)
    deadline = time.monotonic() + ORDER_SECONDS
    for seen in all_seen:
        while not (seen.obstacle or is_served(seen.name) or time.monotonic() > deadline or refusal_of(seen.name)):
            time.sleep(0.5)
        status = status_of(seen)
        text = json.dumps(status)
        if has_lock or text != sites.read(status_file(seen.name)):
            print(f"{seen.name} is {status['state']}. {status.get('reason', '')}".strip(), flush=True)
        sites.write(status_file(seen.name), text)
    return all_seen


def mode_and(is_ready: bool, certificate: Certificate | None) -> tuple[str, Certificate | None]:
    return sites.mode_of(is_ready, certificate, SETTINGS["directories"]), certificate


def look() -> list[str]:
    facts = []
    for seen in see(SETTINGS["domains"]):
        name, obstacle, _, certificate = seen
        facts.append(f"domain:{name} {json.dumps(status_of(seen))}")
        # Renewal is due with a third of the lifetime left, so at a sixth it has been failing.
        if certificate and not obstacle and certificate.share_left() < 1 / 6:
            print(f"The certificate for {name} expires on {day(certificate.until)} and has not been renewed.")
    return facts


def arrivals(quiet_seconds: str, *successor: str) -> list[str]:
    names = SETTINGS["domains"]
    with ThreadPoolExecutor(len(names) or 1) as pool:
        verdicts = list(pool.map(lambda name: arrives_here(name, TOKEN, list(successor), float(quiet_seconds)), names))
    return [f"result {json.dumps([name for name, arrives in zip(names, verdicts) if arrives])}"]


def main(action: str, facts_file: str = os.devnull, *words: str) -> None:
    os.umask(0o022)
    if action == "look":
        facts = look()
    elif action == "arrivals":
        facts = arrivals(*words)
    else:
        names = [name for name in SETTINGS["domains"] if action == "apply" or is_due(name)]
        facts = [f"apex:{seen.name} yes" for seen in serve(names, action == "apply") if seen.is_apex]
    with open(facts_file, "a") as file:
        file.writelines(f"{fact}\n" for fact in facts)


main(*sys.argv[1:])
