"""Prints a server's logs as lines of JSON, the oldest first. Its one argument is the `Request` of host/logs/script.ts."""

import collections
import glob
import gzip
import heapq
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone

# Seconds since 1970, source, text.
Entry = tuple[float, str, str]

REQUEST = json.loads(sys.argv[1])
SINCE: float = REQUEST.get("since", 0)
TAIL: int | None = REQUEST.get("tail")
ACCESS_LOG: str = REQUEST["accessLog"]
DOCKER_TIME = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)Z ")
DOCKER_CHUNK = 16384
printing = threading.Lock()


def lines_of(*argv: str) -> Iterator[bytes]:
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        yield from child.stdout or ()


def containers() -> dict[str, tuple[str, bool]]:
    """By id, the source's name and whether the container runs."""
    found = {}
    for project, names in REQUEST["projects"].items():
        columns = '{{.ID}} {{.State}} {{.Label "com.docker.compose.service"}}'
        argv = ["docker", "ps", "-a", f"--filter=label=com.docker.compose.project={project}", f"--format={columns}"]
        for line in subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
            container, state, service = line.split(" ", 2)
            if service in names:
                found[container] = (names[service], state in ("running", "paused", "restarting"))
    return found


def container_log(container: str, source: str, *options: str) -> Iterator[Entry]:
    moment = time.time()
    for line in lines_of("docker", "logs", "--timestamps", *options, container):
        if stamp := DOCKER_TIME.match(line):
            moment = datetime.fromisoformat(f"{stamp[1].decode()}+00:00").timestamp() + float(stamp[2])
            # Docker stores a long line in chunks and puts a time before each, which could split a secret.
            line, at = line[stamp.end() :], DOCKER_CHUNK
            while stamp := DOCKER_TIME.match(line, at):
                line, at = line[:at] + line[stamp.end() :], at + DOCKER_CHUNK
        yield moment, source, line.rstrip(b"\r\n").decode(errors="replace")


def caddy_journal(*options: str) -> Iterator[Entry]:
    for line in lines_of("journalctl", "--unit=caddy", "--output=json", "--all", "--quiet", "--no-pager", *options):
        if not line.startswith(b"{"):
            continue
        entry = json.loads(line)
        text = entry.get("MESSAGE") or ""
        text = text if isinstance(text, str) else bytes(text).decode(errors="replace")
        # These are fail2ban's copies of lines of the access log.
        if '"logger":"http.log.access' not in text:
            yield int(entry["__REALTIME_TIMESTAMP"]) / 1e6, REQUEST["caddy"], text


def requests_in(lines: Iterable[bytes]) -> Iterator[Entry]:
    for line in lines:
        try:
            entry = json.loads(line)
            client, method, host, uri = (entry["request"][key] for key in ("remote_ip", "method", "host", "uri"))
            outcome = f"{entry['status']} {entry['size']} B {entry['duration'] * 1000:.0f} ms"
        except (ValueError, KeyError):
            # A full disk or a power cut leaves half a line.
            continue
        yield entry["ts"], REQUEST["caddy"], f"{client} {method} {host}{uri} {outcome}"


def access_file(path: str) -> Iterator[Entry]:
    try:
        if os.path.getmtime(path) >= SINCE - 1:
            with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as file:
                yield from (entry for entry in requests_in(file) if entry[0] >= SINCE)
    except FileNotFoundError:
        return


def access_history() -> Iterator[Entry]:
    # A rotated file has its time in its name. While it is being compressed it is there twice.
    rotated = glob.glob(f"{ACCESS_LOG.removesuffix('.log')}-*")
    paths = [*sorted(path for path in rotated if path[:-3] not in rotated), ACCESS_LOG]
    if TAIL is None:
        return (entry for path in paths for entry in access_file(path))
    last: list[Entry] = []
    while paths and len(last) < TAIL:
        last[:0] = collections.deque(access_file(paths.pop()), TAIL - len(last))
    return iter(last)


def growing_lines(path: str) -> Iterator[bytes]:
    """The file's lines from its start, and those of each file that takes its place."""
    while True:
        while not os.path.exists(path):
            time.sleep(0.2)
        with open(path, "rb") as file:
            line, is_current = b"", True
            while is_current:
                time.sleep(0.2)
                is_current = os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno()))
                while (line := line + file.readline()).endswith(b"\n"):
                    yield line
                    line = b""


def show(entries: Iterable[Entry]) -> None:
    for moment, source, text in entries:
        stamp = datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="milliseconds")[:-6]
        with printing:
            print(json.dumps({"time": f"{stamp}Z", "source": source, "text": text}), flush=True)


def history(until: float) -> Iterator[Entry]:
    options = [f"--since={SINCE:.6f}", f"--tail={'all' if TAIL is None else TAIL}"]
    logs = [container_log(container, source, *options) for container, (source, _) in containers().items()]
    if REQUEST.get("caddy"):
        own = collections.deque(caddy_journal(f"--since=@{SINCE:.6f}", *(["-n10000"] if TAIL is not None else [])), TAIL)
        caddy = heapq.merge(own, access_history())
        logs.append(iter(caddy if TAIL is None else collections.deque(caddy, TAIL)))
    return (entry for entry in heapq.merge(*logs) if entry[0] <= until)


def in_background(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def follow(after: float) -> None:
    """Also follows the containers that a release or a restart brings."""
    if REQUEST.get("caddy"):
        in_background(show, caddy_journal("--follow", "--lines=all", f"--since=@{after:.6f}"))
        in_background(show, (entry for entry in requests_in(growing_lines(ACCESS_LOG)) if entry[0] > after))
    readers: dict[str, threading.Thread] = {}
    reached: dict[str, float] = {}

    def read(container: str, source: str) -> None:
        for entry in container_log(container, source, "--follow", f"--since={reached.get(container, after) + 1e-6:.6f}"):
            reached[container] = entry[0]
            show([entry])

    while True:
        try:
            for container, (source, is_running) in containers().items():
                if container not in readers or (is_running and not readers[container].is_alive()):
                    readers[container] = in_background(read, container, source)
        except subprocess.CalledProcessError:
            # Docker is restarting.
            pass
        time.sleep(1)


def end_with_input() -> None:
    """The input closes when the operator hangs up. The children are in this process's group."""
    while os.read(0, 1024):
        pass
    os.killpg(0, signal.SIGTERM)


if os.getpgrp() != os.getpid():
    os.setpgrp()
in_background(end_with_input)
now = time.time()
try:
    show(history(now))
except subprocess.CalledProcessError:
    sys.exit("Docker does not answer. `hiveforge check` says more.")
if REQUEST["follow"]:
    follow(max(now, SINCE))
