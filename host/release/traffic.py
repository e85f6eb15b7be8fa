"""
Where Caddy's requests go. Caddy opens a connection to 127.0.0.1:8000 for each, and a NAT rule sends new connections
elsewhere while those that are open carry on. At rest there is no rule, so a reboot leaves none behind.
"""

import asyncio
import socket
import threading

from release import APP_PORT
from system import attempt, run, wait_until

CHAIN = "FORGE-APP"
# What comes from this address is ours, and reaches the app whatever the rule says.
OWN_ADDRESS = "127.0.0.2"
DRAIN_SECONDS = 30


def connections() -> list[tuple[str, str]]:
    lines = run("ss", "-Htn4", "state", "established", "dst", "127.0.0.0/8").splitlines()
    return [(line.split()[-2], line.split()[-1]) for line in lines]


def clients_of(port: int) -> set[str]:
    """The open connections that end at this port, each by its client's address."""
    pairs = connections()
    if port != APP_PORT:
        return {peer for own, peer in pairs if own == f"127.0.0.1:{port}"}
    # A client that was redirected still believes that it talks to the app's port.
    redirected = {peer for own, peer in pairs if own != f"127.0.0.1:{APP_PORT}"}
    return {own for own, peer in pairs if peer == f"127.0.0.1:{APP_PORT}"} - redirected


def drain(port: int, streams: frozenset[str] = frozenset()) -> None:
    wait_until(DRAIN_SECONDS, lambda: not clients_of(port) - streams)


def redirect(port: int) -> None:
    """Sends new connections to this port, in one step."""
    nat = ["iptables", "-w", "-t", "nat"]
    hook = ["OUTPUT", "-s", "127.0.0.1", "-d", "127.0.0.1", "-p", "tcp", "--dport", str(APP_PORT), "-j", CHAIN]
    if port == APP_PORT:
        for words in (["-D", *hook], ["-F", CHAIN], ["-X", CHAIN]):
            attempt(*nat, *words)
        return
    attempt(*nat, "-N", CHAIN)
    run(*nat, "-I", CHAIN, "-p", "tcp", "-j", "REDIRECT", "--to-ports", str(port))
    if attempt(*nat, "-C", *hook).returncode != 0:
        run(*nat, "-I", *hook)


async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(65536):
            target.write(data)
            await target.drain()
        target.write_eof()
    except OSError:
        target.close()


async def relay(client_in: asyncio.StreamReader, client_out: asyncio.StreamWriter) -> None:
    try:
        app_in, app_out = await asyncio.open_connection("127.0.0.1", APP_PORT, local_addr=(OWN_ADDRESS, 0))
        await asyncio.gather(copy(client_in, app_out), copy(app_in, client_out))
        app_out.close()
    except OSError:
        pass
    finally:
        client_out.close()


async def relay_all(listener: socket.socket) -> None:
    await (await asyncio.start_server(relay, sock=listener, backlog=socket.SOMAXCONN)).serve_forever()


class Traffic:
    def __init__(self) -> None:
        self.port = APP_PORT
        self.waiting: socket.socket | None = None
        self.relayed: list[int] = []

    def send_to(self, port: int, streams: frozenset[str] = frozenset()) -> None:
        """Returns once the requests that went to the last port have been answered."""
        last, self.port = self.port, port
        redirect(port)
        drain(last, streams)

    def hold(self, mind_streams: bool = True) -> None:
        """
        Has new requests wait in the queue of a socket that accepts none. Dropping their SYNs would do too, but the
        kernel's back-off would then double the wait.
        """
        if self.waiting:
            return
        # A websocket never ends. It is told from a slow request first, so that no visitor waits for it.
        streams = clients_of(self.port) if mind_streams else set()
        wait_until(DRAIN_SECONDS, lambda: not streams & clients_of(self.port))
        self.waiting = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self.send_to(self.waiting.getsockname()[1], frozenset(streams))

    def resume(self) -> None:
        """Sends all to the app's own port again, the requests that have waited too."""
        if not self.waiting:
            return self.send_to(APP_PORT) if self.port != APP_PORT else redirect(APP_PORT)
        self.relayed.append(self.port)
        threading.Thread(target=asyncio.run, args=[relay_all(self.waiting)], daemon=True).start()
        self.waiting, self.port = None, APP_PORT
        redirect(APP_PORT)

    def finish(self) -> None:
        """The requests that waited pass through this process, so it stays until they are answered."""
        self.resume()
        for port in self.relayed:
            drain(port)
