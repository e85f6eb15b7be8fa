"""Sends a mirror as the archive that `pack` of backup-copy.sh would make of it: POSIX tar, with GNU's sparse files 1.0.

The tarfile module cannot write sparse files, and marks binary attributes with a keyword that GNU tar does not know.
"""

import os
import stat
import struct
from collections.abc import Iterator

from blocks import ranges_of, regions_of
from channel import BEGIN, DATA, READY, Channel
from mirror import Key, Mirror, Node

SECTOR = 512
RECORD = 20 * SECTOR
# Name, mode, owner, group, size, time, checksum, type, link, magic, owner's and group's names, and device.
USTAR = struct.Struct("100s8s8s8s12s12s8sc100s8s64x8s8s167x")
TYPES = {stat.S_IFREG: b"0", stat.S_IFLNK: b"2", stat.S_IFCHR: b"3", stat.S_IFBLK: b"4", stat.S_IFDIR: b"5", stat.S_IFIFO: b"6"}
HARD_LINK, EXTENDED = b"1", b"x"

# Bytes, or a range of the spool.
Part = bytes | tuple[int, int]


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % SECTOR)


def octal(number: int, digits: int) -> bytes:
    """Zero for one that does not fit, which the extended header then has."""
    return b"%0*o" % (digits, number if 0 <= number < 8**digits else 0)


def ustar(name: bytes, kind: bytes, size: int, node: Node, link: bytes = b"") -> bytes:
    numbers = [octal(each, 7) for each in (stat.S_IMODE(node.mode), *node.owner)]
    numbers += [octal(each, 11) for each in (size, node.mtime // 10**9)]
    device = [octal(part(node.device), 7) for part in (os.major, os.minor)]
    header = USTAR.pack(name, *numbers, b" " * 8, kind, link, b"ustar\x0000", *device)
    return b"%b%06o\0%b" % (header[:148], sum(header), header[155:])


def pax_record(key: bytes, value: bytes) -> bytes:
    """It begins with its length, which counts its own digits."""
    rest = b" %b=%b\n" % (key, value)
    return b"%d%b" % (len(rest) + len(str(len(rest) + len(str(len(rest))))), rest)


def header(name: bytes, kind: bytes, node: Node, size: int = 0, link: bytes = b"", is_sparse: bool = False) -> bytes:
    fields = {b"mtime": b"%b%d.%09d" % (b"-" * (node.mtime < 0), *divmod(abs(node.mtime), 10**9))}
    if is_sparse:
        sparse = {b"major": b"1", b"minor": b"0", b"name": name, b"realsize": b"%d" % node.size}
        fields |= {b"GNU.sparse." + key: value for key, value in sparse.items()}
        # What a tar that does not know the format unpacks is not to be taken for the file.
        name = (b"GNUSparseFile.0/" + name)[:100]
    fields |= {key: text for key, text in ((b"path", name), (b"linkpath", link)) if len(text) > 100}
    numbers = ((b"uid", node.owner[0], 7), (b"gid", node.owner[1], 7), (b"size", size, 11))
    fields |= {key: b"%d" % number for key, number, digits in numbers if number >= 8**digits}
    for attribute, value in node.xattrs if kind != HARD_LINK else ():
        fields[b"SCHILY.xattr." + os.fsencode(attribute).replace(b"%", b"%25").replace(b"=", b"%3D")] = value
    records = b"".join(pax_record(*each) for each in fields.items())
    return ustar(b"PaxHeader", EXTENDED, len(records), node) + padded(records) + ustar(name, kind, size, node, link)


def file_parts(name: bytes, node: Node) -> Iterator[Part]:
    regions = regions_of(node.content, node.size)
    size = sum(length for _, length in regions)
    table = b""
    if size < node.size:
        regions.append((node.size, 0))
        table = padded(b"%d\n" % len(regions) + b"".join(b"%d\n%d\n" % region for region in regions))
    yield header(name, TYPES[stat.S_IFREG], node, len(table) + size, is_sparse=bool(table)) + table
    yield from ranges_of(node.content, node.size)
    yield bytes(-size % SECTOR)


def parts_of(name: bytes, node: Node, first_names: dict[Key, bytes]) -> Iterator[Part]:
    kind = TYPES.get(stat.S_IFMT(node.mode))
    if not kind:
        return
    if stat.S_ISDIR(node.mode):
        yield header(name + b"/", kind, node)
        # In order, what has not changed is stored once.
        for child in sorted(node.content, key=os.fsencode):
            yield from parts_of(name + b"/" + os.fsencode(child), node.content[child], first_names)
    elif first_names.setdefault(node.key, name) != name:
        yield header(name, HARD_LINK, node, link=first_names[node.key])
    elif stat.S_ISREG(node.mode):
        yield from file_parts(name, node)
    else:
        yield header(name, kind, node, link=os.fsencode(node.content or ""))


def send_archive(mirror: Mirror, channel: Channel) -> None:
    """Gives up if the operator asks for something else meanwhile."""
    channel.send(BEGIN)
    size = 0
    for part in parts_of(b"data", mirror.root, {}):
        if isinstance(part, bytes):
            channel.send_bytes(DATA, part)
            size += len(part)
        elif channel.has_request():
            return
        else:
            mirror.spool.send(*part)
            size += part[1]
    ending = bytes(2 * SECTOR + -(size + 2 * SECTOR) % RECORD)
    channel.send_bytes(DATA, ending)
    channel.end_archive(size + len(ending))


def serve(mirrors: list[Mirror], channel: Channel) -> None:
    """Each request is the index of a mirror."""
    channel.send(READY)
    while request := channel.next_request():
        send_archive(mirrors[int(request)], channel)
