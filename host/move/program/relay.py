"""
Holds the old server's visitors, and passes them on. Caddy goes on answering for every name, and a NAT rule brings its
connections to the app and to the registry here. So the app still learns each visitor's address from Caddy's header.
"""

import asyncio
import socket
import subprocess
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from link import REMOTE, ssh
from release import APP_PORT
from settings import VOLATILE, settings
from system import attempt, run
from traffic import OWN_ADDRESS, copy

CHAIN = "FORGE-MOVE"
HOOK = ["OUTPUT", "-s", "127.0.0.1", "-d", "127.0.0.1", "-p", "tcp", "-j", CHAIN]
NAT = ["iptables", "-w", "-t", "nat"]
LONGEST_WAIT = 600
TUNNEL_SECONDS = 60
# All that have waited would overflow the app's queue, or sshd's limit on open files, if they came at once.
AT_ONCE = 32
UDP_IDLE_SECONDS, MOST_UDP_CLIENTS = 180, 4096

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def stop_redirecting() -> None:
    for words in (["-D", *HOOK], ["-F", CHAIN], ["-X", CHAIN]):
        attempt(*NAT, *words)


def keep_tunnel() -> None:
    forwards = [f"-L{VOLATILE}/{port}:127.0.0.1:{port}" for port in settings()["localPorts"]]
    while True:
        (VOLATILE / "ssh").unlink(missing_ok=True)
        subprocess.run([*ssh("-NM", "-oStreamLocalBindUnlink=yes", *forwards), REMOTE], stdin=subprocess.DEVNULL)
        time.sleep(2)


def listen_everywhere(port: int, kind: socket.SocketKind) -> socket.socket:
    family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET
    listener = socket.socket(family, kind)
    if family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    if kind == socket.SOCK_STREAM:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("", port))
    listener.setblocking(False)
    return listener


class Datagrams:
    """Passes on a UDP port, with a socket for each client so that the answers find their way back."""

    def __init__(self, relay: "Relay", port: int) -> None:
        self.relay, self.port = relay, port
        self.listener = listen_everywhere(port, socket.SOCK_DGRAM)
        # The client that was heard longest ago comes first.
        self.clients: dict[Any, tuple[socket.socket, float]] = {}
        relay.loop.add_reader(self.listener, self.forward)

    def forward(self) -> None:
        with suppress(OSError):
            data, client = self.listener.recvfrom(65535)
            if self.relay.target != "new":
                return
            onward = self.clients.pop(client)[0] if client in self.clients else self.connect(client)
            self.clients[client] = (onward, time.monotonic())
            onward.send(data)

    def connect(self, client: Any) -> socket.socket:
        for oldest, (_, heard) in list(self.clients.items()):
            if len(self.clients) < MOST_UDP_CLIENTS and time.monotonic() - heard < UDP_IDLE_SECONDS:
                break
            self.drop(self.clients.pop(oldest)[0])
        onward = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        onward.setblocking(False)
        onward.connect((self.relay.peer, self.port))
        self.relay.loop.add_reader(onward, self.answer, onward, client)
        return onward

    def answer(self, onward: socket.socket, client: Any) -> None:
        with suppress(OSError):
            self.listener.sendto(onward.recv(65535), client)

    def drop(self, each: socket.socket) -> None:
        self.relay.loop.remove_reader(each)
        each.close()

    def close(self) -> None:
        for each in [self.listener, *(onward for onward, _ in self.clients.values())]:
            self.drop(each)


class Relay:
    def __init__(self) -> None:
        self.peer: str = settings()["peer"]["host"]
        self.local_ports: list[int] = settings()["localPorts"]
        # "old", "new", or nothing while visitors are held.
        self.target = ""
        self.is_open = asyncio.Event()
        self.turns = asyncio.Semaphore(AT_ONCE)
        # The connections to the app that are no longer held.
        self.passing: set[asyncio.StreamWriter] = set()
        self.public: list[asyncio.Server | Datagrams] = []
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        threading.Thread(target=keep_tunnel, daemon=True).start()
        self.own_ports = {port: self.call(self.listen_locally(port)) for port in self.local_ports}
        # An earlier process may have left its rules.
        stop_redirecting()
        self.is_redirecting = False

    def call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    async def listen(self, listener: socket.socket, port: int) -> asyncio.Server:
        return await asyncio.start_server(partial(self.serve, port), sock=listener, backlog=socket.SOMAXCONN)

    async def listen_locally(self, port: int) -> int:
        listener = socket.create_server(("127.0.0.1", 0))
        await self.listen(listener, port)
        return listener.getsockname()[1]

    async def aim(self, target: str) -> None:
        self.target = target
        if target:
            self.is_open.set()
        else:
            self.is_open.clear()

    def hold(self) -> None:
        self.call(self.aim(""))
        if self.own_ports and not self.is_redirecting:
            attempt(*NAT, "-N", CHAIN)
            for port, own in self.own_ports.items():
                run(*NAT, "-I", CHAIN, "-p", "tcp", "--dport", str(port), "-j", "REDIRECT", "--to-ports", str(own))
            run(*NAT, "-I", *HOOK)
            self.is_redirecting = True

    def send_to(self, target: str) -> None:
        self.call(self.aim(target))
        if target == "old":
            stop_redirecting()
            self.is_redirecting = False

    def take_ports(self, ports: list[tuple[int, str]]) -> None:
        """Listens in the place of the stopped services. Give it none to make way for them again."""

        async def take() -> None:
            while self.public:
                self.public.pop().close()
            for port, protocol in ports:
                # A program that is no part of the move may have it.
                with suppress(OSError):
                    if protocol == "udp":
                        self.public.append(Datagrams(self, port))
                    else:
                        self.public.append(await self.listen(listen_everywhere(port, socket.SOCK_STREAM), port))

        self.call(take())

    async def connect(self, port: int) -> Streams:
        for _ in range(TUNNEL_SECONDS * 5):
            await asyncio.wait_for(self.is_open.wait(), LONGEST_WAIT)
            if self.target == "old":
                return await asyncio.open_connection("127.0.0.1", port, local_addr=(OWN_ADDRESS, 0))
            if port not in self.local_ports:
                return await asyncio.open_connection(self.peer, port)
            with suppress(ConnectionRefusedError, FileNotFoundError):
                return await asyncio.open_unix_connection(VOLATILE / str(port))
            await asyncio.sleep(0.2)
        raise TimeoutError

    async def exchange(self, port: int, client_in: asyncio.StreamReader, client_out: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            server_in, server_out = await self.connect(port)
            if port == APP_PORT:
                self.passing.add(server_out)
            await asyncio.gather(copy(client_in, server_out), copy(server_in, client_out))
            self.passing.discard(server_out)
            server_out.close()

    async def serve(self, port: int, client_in: asyncio.StreamReader, client_out: asyncio.StreamWriter) -> None:
        with suppress(TimeoutError):
            if self.is_open.is_set():
                await self.exchange(port, client_in, client_out)
            else:
                await asyncio.wait_for(self.is_open.wait(), LONGEST_WAIT)
                async with self.turns:
                    exchange = asyncio.create_task(self.exchange(port, client_in, client_out))
                    await asyncio.wait([exchange], timeout=1)
                await exchange
        client_out.close()
