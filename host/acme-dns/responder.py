"""The name server of one name, _acme-challenge.SLUG.BASE, for as long as certbot orders the wildcard.

Usage: responder.py ZONE NAME_SERVER VALUES_FILE PORT ADDRESS...

It asks no other server. No reply over UDP is longer than its query, so a forged sender gains nothing: a resolver is
told to come back over TCP.
"""

import asyncio
import os
import socket
import struct
import sys
from pathlib import Path

HEADER = struct.Struct("!6H")
RESPONSE, OPCODE, AUTHORITATIVE, TRUNCATED, RECURSION_DESIRED = 0x8000, 0x7800, 0x400, 0x200, 0x100
NXDOMAIN, REFUSED = 3, 5
NS, SOA, TXT, INTERNET = 2, 6, 16, 1
MAX_LABEL = 63
CONNECTION_SECONDS = 10


def encoded(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label for label in name.encode().split(b".")) + b"\0"


class Zone:
    def __init__(self, name: str, name_server: str, values: Path) -> None:
        self.name = encoded(name)
        self.name_server = encoded(name_server)
        self.soa = self.name_server + encoded(f"hostmaster.{name_server}") + struct.pack("!5I", 1, 3600, 600, 86400, 0)
        self.values = values

    def record(self, kind: int, data: bytes) -> bytes:
        # No resolver may keep an answer, as the next order has other values.
        return self.name + struct.pack("!HHIH", kind, INTERNET, 0, len(data)) + data

    def answers(self, kind: int) -> list[bytes]:
        if kind == TXT:
            return [self.record(TXT, bytes([len(value)]) + value) for value in self.values.read_bytes().split()]
        data = {NS: self.name_server, SOA: self.soa}.get(kind)
        return [self.record(kind, data)] if data else []

    def reply(self, query: bytes, over_udp: bool) -> bytes | None:
        """None for anything but a plain query with one question."""
        starts = [HEADER.size]
        while starts[-1] < len(query) and 0 < query[starts[-1]] <= MAX_LABEL:
            starts.append(starts[-1] + 1 + query[starts[-1]])
        end = starts[-1] + 1
        if len(query) < end + 4 or query[end - 1] != 0:
            return None
        identifier, asked, questions = HEADER.unpack_from(query)[:3]
        if asked & (RESPONSE | OPCODE) or questions != 1:
            return None
        kind, network = struct.unpack_from("!HH", query, end)
        names = [query[start:end].lower() for start in starts]

        answers: list[bytes] = []
        authorities: list[bytes] = []
        if network != INTERNET or self.name not in names:
            flags = REFUSED
        elif over_udp:
            flags = AUTHORITATIVE | TRUNCATED
        else:
            exists = names[0] == self.name
            flags = AUTHORITATIVE | (0 if exists else NXDOMAIN)
            answers = self.answers(kind) if exists else []
            authorities = [] if answers else self.answers(SOA)
        flags |= RESPONSE | (asked & RECURSION_DESIRED)
        header = HEADER.pack(identifier, flags, 1, len(answers), len(authorities), 0)
        # The question goes back as it came, since resolvers vary its case to detect forgeries.
        return b"".join([header, query[HEADER.size : end + 4], *answers, *authorities])

    def serve_datagram(self, udp: socket.socket) -> None:
        try:
            query, sender = udp.recvfrom(1500)
            if reply := self.reply(query, over_udp=True):
                udp.sendto(reply, sender)
        except OSError:
            pass

    async def serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async with asyncio.timeout(CONNECTION_SECONDS):
                while True:
                    length = int.from_bytes(await reader.readexactly(2), "big")
                    reply = self.reply(await reader.readexactly(length), over_udp=False)
                    if not reply:
                        break
                    writer.write(len(reply).to_bytes(2, "big") + reply)
                    await writer.drain()
        except (OSError, EOFError):
            pass
        finally:
            writer.close()


async def main(name: str, name_server: str, values: str, port: str, *addresses: str) -> None:
    zone = Zone(name, name_server, Path(values))
    for address in addresses:
        udp = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
        udp.setblocking(False)
        udp.bind((address, int(port)))
        asyncio.get_running_loop().add_reader(udp, zone.serve_datagram, udp)
        await asyncio.start_server(zone.serve_connection, address, int(port))
    # systemd opens the firewall only once the port is ours.
    if systemd := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
            notifier.sendto(b"READY=1", systemd.replace("@", "\0", 1))
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
