"""The connection to the operator. tenants/backup/frames.ts reads the frames, and says what each kind means."""

import fcntl
import hashlib
import select
import struct
from contextlib import suppress

from writers import Failure

HEADER = struct.Struct(">cQQ")
NEED, STORE, READY, BEGIN, DATA, RANGE, END = (bytes([letter]) for letter in b"NSYBDRE")
LARGEST_PAYLOAD = 256 << 10
BUFFER = 1 << 20


class Channel:
    def __init__(self, requests: int, frames: int) -> None:
        self.requests = open(requests, "rb", buffering=0)
        self.frames = open(frames, "wb", buffering=BUFFER)
        self.sent = hashlib.sha256()
        # With a larger pipe, this program and sshd take turns less often.
        with suppress(OSError):
            fcntl.fcntl(frames, fcntl.F_SETPIPE_SZ, BUFFER)

    def write(self, data: bytes) -> None:
        self.sent.update(data)
        self.frames.write(data)

    def send(self, kind: bytes, length: int = 0, offset: int = 0) -> None:
        self.write(HEADER.pack(kind, length, offset))

    def end_archive(self, size: int) -> None:
        """The digest is of all that was sent, since an archive may refer to what the operator was given earlier."""
        self.send(END, size)
        self.frames.write(self.sent.digest())

    def send_bytes(self, kind: bytes, data: bytes) -> None:
        for start in range(0, len(data), LARGEST_PAYLOAD):
            payload = data[start : start + LARGEST_PAYLOAD]
            self.send(kind, len(payload))
            self.write(payload)

    def next_request(self) -> bytes:
        """Empty once the operator has no more."""
        self.frames.flush()
        return self.requests.readline()

    def has_request(self) -> bool:
        return bool(select.select([self.requests], [], [], 0)[0])

    def ask_for_room(self, size: int) -> None:
        self.send(NEED, size)
        if not self.next_request():
            raise Failure("The operator's side has no room for the data.")
