"""Where a copy's bytes are kept until they go into an archive.

A spool only grows. The operator has its first `passed_on` bytes, and the server has the rest, in a file with no name. So
while the server has room the operator needs none, and nothing is left behind however this program ends.
"""

import errno
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from channel import DATA, LARGEST_PAYLOAD, RANGE, STORE, Channel

LEAST_MEMORY, MOST_MEMORY = 8 << 20, 128 << 20
MOST_CACHED = 8 << 20


def room_on(folder: str) -> int:
    """The app goes on writing, so a twentieth of the disk stays free for it, within limits."""
    disk = os.statvfs(folder)
    reserve = min(max(disk.f_blocks * disk.f_frsize // 20, 128 << 20), 1 << 30)
    return disk.f_bavail * disk.f_frsize - reserve


def room_in_memory() -> int:
    (kibibytes,) = re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    return min(max(int(kibibytes) * 1024 // 4, LEAST_MEMORY), MOST_MEMORY)


class Spool:
    def __init__(self, folders: list[str], channel: Channel) -> None:
        """It uses the disk of one of `folders`, or memory if that has more room."""
        self.folders, self.channel = set(folders), channel
        self.lock = threading.Lock()
        self.passed_on = self.end = self.cached = 0
        self.is_bypassed = False
        # Called when the server's part is full, before it is sent.
        self.on_full: Callable[[], None] = lambda: None
        self.open()

    def open(self) -> None:
        self.memory = room_in_memory()
        self.folder: str | None = None
        for folder in sorted(self.folders, key=room_on, reverse=True):
            if room_on(folder) > self.memory:
                try:
                    self.file, self.folder = tempfile.TemporaryFile(buffering=0, dir=folder), folder
                    return
                except OSError:
                    self.folders.remove(folder)
        self.file = open(os.memfd_create("forge-spool"), "r+b", buffering=0)

    def room(self) -> int:
        return room_on(self.folder) if self.folder else self.memory - (self.end - self.passed_on)

    @contextmanager
    def expecting(self, size: int) -> Iterator[None]:
        """For the first bytes. If the server lacks room for them and for changes to them, they go straight to the operator."""
        self.is_bypassed = self.room() < size + size // 4
        if self.is_bypassed:
            self.channel.ask_for_room(size)
        yield
        self.is_bypassed = False

    def append(self, data: bytes) -> int:
        """Returns their offset."""
        with self.lock:
            if self.is_bypassed or not self.keep(data):
                if not self.is_bypassed:
                    self.pass_on(len(data))
                self.channel.send_bytes(STORE, data)
                self.passed_on += len(data)
            self.end += len(data)
            return self.end - len(data)

    def keep(self, data: bytes) -> bool:
        if self.room() < len(data):
            return False
        try:
            is_whole = os.pwrite(self.file.fileno(), data, self.end - self.passed_on) == len(data)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            is_whole = False
        if not is_whole:
            # It has less room than it says, as under a quota.
            self.folders -= {self.folder}
        self.cached += len(data)
        if self.cached > MOST_CACHED:
            self.uncache()
        return is_whole

    def pass_on(self, more: int) -> None:
        self.on_full()
        kept = self.end - self.passed_on
        self.channel.ask_for_room(kept + more)
        self.send_kept(STORE, 0, kept)
        self.passed_on = self.end
        self.file.close()
        self.open()

    def uncache(self) -> None:
        """Leaves the page cache to the app's files, which have to be read while it is frozen."""
        self.cached = 0
        os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        """The kernel would slow down writes during the freeze if much were still waiting to be written."""
        os.fdatasync(self.file.fileno())
        self.uncache()

    def send_kept(self, kind: bytes, start: int, end: int) -> None:
        for offset in range(start, end, LARGEST_PAYLOAD):
            self.channel.send_bytes(kind, os.pread(self.file.fileno(), min(LARGEST_PAYLOAD, end - offset), offset))

    def send(self, offset: int, length: int) -> None:
        """Puts these bytes into the archive that is being sent."""
        theirs = min(max(self.passed_on - offset, 0), length)
        if theirs:
            self.channel.send(RANGE, theirs, offset)
        self.send_kept(DATA, offset + theirs - self.passed_on, offset + length - self.passed_on)
