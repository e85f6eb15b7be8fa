"""Copies data while the app runs, and freezes the app only to catch up with what has changed since."""

import subprocess
import time
from collections.abc import Callable

import redis
from mirror import Mirror
from spool import Spool
from writers import Failure, Writer, await_health, freeze, mapped_inodes, starts_of, thaw, writers_of

# An update that stores no more than this is near enough for the last one to be quick.
CAUGHT_UP = 8 << 20
MOST_UPDATES = 4
MOST_FREEZES = 3
KEEPS_STARTING = "A container that writes to the data keeps starting, so no copy of it was consistent."
TOO_BUSY = (
    "The data changes faster than it can be sent, and the server has no room to keep the changes meanwhile. "
    "Free some space on its disk, or back up at a quieter time."
)


def size_of(path: str) -> int:
    """It fails for a file that has just been removed, and still prints the sum."""
    used = subprocess.run(["du", "-sB1", "--", path], capture_output=True).stdout.split()
    return int(used[0]) if used else 0


class Snapshot:
    def __init__(self, paths: list[str], spool: Spool, warn: Callable[[str], None]) -> None:
        self.paths, self.spool, self.warn = paths, spool, warn
        self.mirrors = [Mirror(path, spool) for path in paths]
        self.frozen_since: float | None = None
        self.longest_freeze = 0.0
        # The app never waits for the network.
        spool.on_full = self.thaw

    def take(self) -> None:
        with self.spool.expecting(sum(map(size_of, self.paths))):
            self.update(writers_of(self.paths))
        self.save_memory()
        for _ in range(MOST_FREEZES):
            self.catch_up()
            obstacle = self.update_frozen()
            if not obstacle:
                return
        raise Failure(obstacle)

    def update(self, writers: list[Writer]) -> None:
        mapped = mapped_inodes(writers)
        for mirror in self.mirrors:
            mirror.update(mapped)

    def save_memory(self) -> None:
        for writer in writers_of(self.paths):
            try:
                redis.save(writer)
            except Failure as failure:
                self.warn(f"The backup lacks what {writer.name} has not yet saved to disk. {failure}")

    def catch_up(self) -> None:
        spool = self.spool
        spool.sync()
        for _ in range(MOST_UPDATES):
            end, passed_on = spool.end, spool.passed_on
            self.update(writers_of(self.paths))
            spool.sync()
            if spool.end - end <= CAUGHT_UP and spool.passed_on == passed_on:
                return

    def update_frozen(self) -> str | None:
        """Returns why the copy is not consistent, if it is not."""
        writers = writers_of(self.paths)
        self.frozen_since = time.monotonic()
        try:
            freeze(writers)
            self.update(writers)
            has_lasted = self.frozen_since is not None
        finally:
            self.thaw()
        was_quiet = starts_of(writers_of(self.paths)).items() <= starts_of(writers).items()
        for name in await_health(self.paths, [each.id for each in writers if each.health == "healthy"]):
            self.warn(f"{name} fails its health check since the backup.")
        if not has_lasted:
            return TOO_BUSY
        return None if was_quiet else KEEPS_STARTING

    def thaw(self) -> None:
        if self.frozen_since is not None:
            thaw()
            self.longest_freeze = max(self.longest_freeze, time.monotonic() - self.frozen_since)
            self.frozen_since = None
