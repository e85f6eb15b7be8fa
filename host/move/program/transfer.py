"""
Copies the places with rsync. Its own test for a changed file, by size and mtime, misses a second write within a
second, a write through memory and a time that was set back. So each pass notes the files' inodes and ctimes, and the
next has rsync compare the contents of all that differ.
"""

import os
import re
import shutil
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from link import REMOTE, ask, rsync
from places import excluded, folder, places, seeds
from release import digest
from settings import KEPT, settings
from system import Failure, Json, read_json, run, say, write_json

VERSIONS = KEPT / "versions"
EXACT = ["--archive", "--hard-links", "--acls", "--xattrs", "--sparse", "--numeric-ids", "--force"]
# A file that is written twice within one tick of its file system's clock shows only the first write.
CLOCK_TICK_NS = 2 * 10**9
# From this size, only the blocks that differ are written.
LARGE_BYTES = 16 * 2**20
SHORT_PASS_SECONDS = 3
MOST_PASSES = 6
PARTLY_COPIED, VANISHED = 23, 24


class PartlyCopied(Failure):
    """As when a file shrinks while it is read."""


def mapped_inodes() -> set[int]:
    """The files that can change through memory, with no new time."""
    found: set[int] = set()
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):
            found.update(map(int, re.findall(rb"^\S+ .w.s \S+ \S+ (\d+)", maps.read_bytes(), re.MULTILINE)))
    return found


def scan(name: str, root: str, mapped: set[int], settled_before: int) -> Json:
    """For all but folders, by path: the inode, the ctime or None if that cannot be trusted, and whether it is large."""
    found, folders, skipped = {}, ["."], {f"./{each}" for each in excluded(name)}
    while folders:
        parent = folders.pop()
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{root}/{parent}") as entries:
            for entry in entries:
                path = f"{parent}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    folders.append(path)
                elif path not in skipped:
                    with suppress(FileNotFoundError):
                        info = entry.stat(follow_symlinks=False)
                        is_settled = info.st_ctime_ns < settled_before and info.st_ino not in mapped
                        # Written in place, one of several links would change the others too.
                        is_large = stat.S_ISREG(info.st_mode) and info.st_size >= LARGE_BYTES and info.st_nlink == 1
                        found[path] = [info.st_ino, info.st_ctime_ns if is_settled else None, is_large]
    return found


def differences(before: Json, now: Json) -> tuple[list[str], list[str]]:
    """The files to replace, and those to update in place."""
    changed = [path for path, version in now.items() if version[1] is None or before.get(path) != version]
    large = {path for path in changed if now[path][2] and before.get(path, [])[::2] == now[path][::2]}
    return [path for path in changed if path not in large], sorted(large)


class Pass:
    def __init__(self, seconds: float | None = None, mapped: set[int] | None = None) -> None:
        """The last pass, with the writers stopped, has a limit. `mapped` are the inodes that they had in memory."""
        self.is_last = seconds is not None
        self.deadline = None if seconds is None else time.monotonic() + seconds
        self.settled_before = time.time_ns() - CLOCK_TICK_NS
        self.mapped = mapped_inodes() if mapped is None else mapped

    def left(self) -> float | None:
        return None if self.deadline is None else max(0, self.deadline - time.monotonic())

    def rsync(self, name: str, *words: str, paths: list[str] | None = None) -> None:
        listed = ["--files-from=-", "--from0", "--ignore-missing-args", "--ignore-times"] if paths else []
        filters = [f"--exclude=/{each}" for each in excluded(name)]
        names = os.fsencode("\0".join(paths or []))
        try:
            result = subprocess.run(
                rsync(name, *listed, *filters, *words), input=names, capture_output=True, timeout=self.left()
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"Copying the {name} took too long to keep visitors waiting.") from None
        if result.returncode != 0 and (self.is_last or result.returncode != VANISHED):
            said = "\n".join(result.stderr.decode(errors="replace").splitlines()[-8:])
            kind = PartlyCopied if result.returncode == PARTLY_COPIED else Failure
            raise kind(f"{said}\nThe {name} could not be copied.")

    def send(self, name: str, root: str) -> Json:
        before, now = read_json(VERSIONS / digest(name)), scan(name, root, self.mapped, self.settled_before)
        words = [*EXACT, f"{root}/", f"{REMOTE}:."]
        if not before:
            self.rsync(name, "--delete", "--ignore-times", *words)
            return now
        replaced, large = differences(before, now)
        if replaced:
            self.rsync(name, *words, paths=replaced)
        if large:
            self.rsync(name, "--inplace", *words, paths=large)
        # For folders, and for what is gone. A file that has changed again is left to the next pass.
        self.rsync(name, "--delete", *([] if self.is_last else ["--ignore-existing"]), *words)
        return now

    def send_all(self, roots: dict[str, str]) -> None:
        with ThreadPoolExecutor(4) as pool:
            versions = list(pool.map(self.send, roots, roots.values()))
        ask("flush", seconds=self.left())
        if not self.is_last:
            VERSIONS.mkdir(exist_ok=True)
            for name, each in zip(roots, versions):
                write_json(VERSIONS / digest(name), each)


def forget_versions() -> None:
    """Once an app has run on the new server, nothing is known of its files."""
    if VERSIONS.exists():
        shutil.rmtree(VERSIONS)
        run("sync", str(KEPT))


def catch_up() -> tuple[dict[str, str], Json]:
    """Copies while the app runs, until a pass is short or no shorter than the last. Returns the places, and figures."""
    roots, last = places(settings()["services"]), float("inf")
    ask("receive", list(roots))
    for number in range(1, MOST_PASSES + 1):
        began = time.monotonic()
        try:
            Pass().send_all(roots)
        except PartlyCopied:
            if number == MOST_PASSES:
                raise
            continue
        seconds = time.monotonic() - began
        say(f"Pass {number} took {seconds:.1f} s.")
        if seconds < SHORT_PASS_SECONDS or seconds > last * 0.7:
            break
        last = seconds
    return roots, {"seconds": round(seconds, 1), "passes": number}


def fetch_back(roots: dict[str, str]) -> None:
    """With both apps stopped. It reads every file on both servers."""
    for name, root in roots.items():
        Pass().rsync(name, *EXACT, "--checksum", "--delay-updates", "--delete-delay", f"{REMOTE}:./", root)
        run("sync", "-f", root)


def seed() -> None:
    """Owners go by name here, since Caddy's user has another id on each server."""
    for path, filters in seeds(settings()["services"]).items():
        if os.path.isdir(path):
            say(f"Copying {path}.")
            Pass().rsync(folder(path), "--archive", "--checksum", *filters, f"{path}/", f"{REMOTE}:.")
