"""A file's contents in a spool, as blocks that are stored again only if they have changed.

A block's record is its digest and then its pieces, packed, since a large file has millions. A block is one piece, or in a
file that is being written one for each page. A database changes pages here and there, and whole blocks would multiply
what has to be kept and sent for that.
"""

import errno
import hashlib
import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from spool import Spool

PAGE = 4 << 10
BLOCK = 16 * PAGE
CHUNK = 128 * BLOCK
ZEROS = bytes(BLOCK)
# SHA-1 is the quickest digest on most servers. The salt makes its known collisions useless.
SALTED = hashlib.sha1(os.urandom(64), usedforsecurity=False)
DIGEST = 12
# A digest, and an offset in the spool.
PIECE = struct.Struct(f"{DIGEST}sQ")

pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))

# By the start of each chunk that is not a hole, the records of its blocks. A block of zeros has an empty one.
Blocks = dict[int, list[bytes]]


def digest_of(data: bytes) -> bytes:
    hasher = SALTED.copy()
    hasher.update(data)
    return hasher.digest()[:DIGEST]


def chunks_with_data(file: int, size: int) -> Iterator[int]:
    start = 0
    try:
        while start < size and (start := os.lseek(file, start, os.SEEK_DATA) // CHUNK * CHUNK) < size:
            yield start
            start += CHUNK
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise


def store_block(spool: Spool, block: bytes, old: bytes, is_busy: bool) -> bytes:
    if block == ZEROS[: len(block)]:
        return b""
    digest = digest_of(block)
    if old.startswith(digest):
        return old
    if not (is_busy or old):
        return digest + PIECE.pack(digest, spool.append(block))
    offsets = {each: offset for each, offset in PIECE.iter_unpack(old[DIGEST:])}
    pages = [block[start : start + PAGE] for start in range(0, len(block), PAGE)]
    digests = list(map(digest_of, pages))
    new = {each: page for each, page in zip(digests, pages) if each not in offsets}
    offset = spool.append(b"".join(new.values()))
    for each, page in new.items():
        offsets[each] = offset
        offset += len(page)
    return digest + b"".join(PIECE.pack(each, offsets[each]) for each in digests)


def store_file(spool: Spool, path: str, size: int, known: Blocks, is_busy: bool) -> Blocks:
    """Compares with digests and not with the copy, so that only the source has to be read, and to fit in the cache."""
    source = os.open(path, os.O_RDONLY | os.O_NOATIME)

    def store_chunk(start: int) -> list[bytes]:
        olds, records = iter(known.get(start, ())), []
        for offset in range(start, min(start + CHUNK, size), BLOCK):
            length = min(BLOCK, size - offset)
            block = os.pread(source, length, offset).ljust(length, b"\0")
            records.append(store_block(spool, block, next(olds, b""), is_busy and size > BLOCK))
        return records

    starts = list(chunks_with_data(source, size))
    # After an error the file stays open, since other threads may still be using it.
    blocks = dict(zip(starts, pool.map(store_chunk, starts) if size > CHUNK else map(store_chunk, starts)))
    os.close(source)
    return blocks


def stored(blocks: Blocks, size: int) -> Iterator[tuple[int, int, bytes]]:
    """The start, the length and the record of each block that is not all zeros."""
    for chunk, records in blocks.items():
        for start, record in zip(range(chunk, size, BLOCK), records):
            if record:
                yield start, min(BLOCK, size - start), record


def joined(ranges: Iterator[tuple[int, int]], longest: float) -> Iterator[tuple[int, int]]:
    """Makes one of each run of ranges that touch. A range is an offset and a length."""
    start = total = 0
    for offset, length in ranges:
        if offset != start + total or total + length > longest:
            if total:
                yield start, total
            start, total = offset, 0
        total += length
    if total:
        yield start, total


def regions_of(blocks: Blocks, size: int) -> list[tuple[int, int]]:
    """The ranges of the file that hold data."""
    return list(joined(((start, length) for start, length, _ in stored(blocks, size)), size))


def ranges_of(blocks: Blocks, size: int) -> Iterator[tuple[int, int]]:
    """The ranges of the spool that hold those regions, in their order."""

    def pieces() -> Iterator[tuple[int, int]]:
        for _, length, record in stored(blocks, size):
            step = BLOCK if len(record) == DIGEST + PIECE.size else PAGE
            for start, (_, offset) in zip(range(0, length, step), PIECE.iter_unpack(record[DIGEST:])):
                yield offset, min(step, length - start)

    return joined(pieces(), CHUNK)
