"""A copy of a file or a folder that is in use, which can be brought up to date quickly.

Contents are kept in a spool and known by inode, and names and attributes are in memory. So an update costs nothing for a
rename. The app may replace any name with a link at any moment, so nothing in the source is opened by its path.
"""

import errno
import os
import stat
import time
from collections.abc import Iterator
from typing import Any

from blocks import store_file
from spool import Spool

# A file that is written twice within one tick of its file system's clock shows only the first write.
CLOCK_TICK_NS = 2 * 10**9
# A file that was changed this recently is likely to change again.
BUSY_NS = 300 * 10**9

Key = tuple[int, int]


class Node:
    __slots__ = ("key", "mode", "owner", "device", "mtime", "size", "version", "xattrs", "content")

    def __init__(self, info: os.stat_result, path: str) -> None:
        self.key: Key = (info.st_dev, info.st_ino)
        self.mode, self.owner, self.device = info.st_mode, (info.st_uid, info.st_gid), info.st_rdev
        self.mtime, self.size = info.st_mtime_ns, info.st_size
        # Set only if the file cannot change without this changing too.
        self.version: tuple[int, int] | None = None
        self.xattrs = tuple(xattrs_of(path))
        # A link's target, a folder's nodes by name, or a file's blocks.
        self.content: Any = None


def xattrs_of(path: str) -> Iterator[tuple[str, bytes]]:
    try:
        for name in os.listxattr(path):
            yield name, os.getxattr(path, name)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENODATA):
            raise


class Mirror:
    def __init__(self, source: str, spool: Spool) -> None:
        self.source, self.spool = source, spool
        self.nodes: dict[Key, Node] = {}

    def update(self, mapped: set[int]) -> None:
        """`mapped` are the inodes that can change through memory, with no new time."""
        self.mapped = mapped
        self.settled_before = time.time_ns() - CLOCK_TICK_NS
        self.earlier, self.nodes = self.nodes, {}
        root = self.visit(None, self.source)
        if not root:
            raise FileNotFoundError(errno.ENOENT, "It is not there", self.source)
        self.root, self.earlier = root, {}

    def visit(self, parent: int | None, name: str) -> Node | None:
        try:
            info = os.lstat(name, dir_fd=parent)
            old = self.earlier.get((info.st_dev, info.st_ino))
            if old and old.version == (info.st_ctime_ns, info.st_size) and info.st_ino not in self.mapped:
                return self.nodes.setdefault(old.key, old)
            handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        except FileNotFoundError:
            return None
        try:
            return self.read(handle)
        finally:
            os.close(handle)

    def read(self, handle: int) -> Node:
        info, path = os.fstat(handle), f"/proc/self/fd/{handle}"
        node = Node(info, path)
        if stat.S_ISDIR(node.mode):
            folder = os.open(path, os.O_RDONLY)
            try:
                node.content = {name: child for name in os.listdir(folder) if (child := self.visit(folder, name))}
            finally:
                os.close(folder)
            return node
        if node.key in self.nodes:
            return self.nodes[node.key]
        if stat.S_ISLNK(node.mode):
            node.content = os.readlink("", dir_fd=handle)
        elif stat.S_ISREG(node.mode):
            old = self.earlier.get(node.key)
            known = old.content if old and stat.S_ISREG(old.mode) else {}
            is_busy = info.st_ctime_ns > self.settled_before - BUSY_NS or info.st_ino in self.mapped
            node.content = store_file(self.spool, path, node.size, known, is_busy)
        if info.st_ctime_ns < self.settled_before and info.st_ino not in self.mapped:
            node.version = (info.st_ctime_ns, info.st_size)
        self.nodes[node.key] = node
        return node
