"""Where an address leads."""

import http.client
import ipaddress
import secrets
import socket
import ssl

# Python's own list has the ranges for documentation too, which are routed like any other.
NOT_PUBLIC = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 224.0.0.0/3"
PROBE_PATH = "/.well-known/acme-challenge/hiveforge-"
PROBE_HEADER = "Hiveforge-Server"
TIMEOUT_SECONDS = 4


def is_public(text: str) -> bool:
    """The customer chooses a domain's addresses, and must not have this server call into its own network."""
    address = ipaddress.ip_address(text)
    if address.version == 6:
        return address in ipaddress.ip_network("2000::/3")
    return not any(address in ipaddress.ip_network(each) for each in NOT_PUBLIC.split())


def is_local(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as attempt:
            attempt.bind((address, 0))
        return True
    except OSError:
        return False


def handshake(plain: socket.socket, name: str) -> ssl.SSLSocket:
    """Like a CA's, it takes any certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(plain, server_hostname=name)


def probe_path() -> str:
    return PROBE_PATH + secrets.token_hex(8)


def answer_at(name: str, address: str, port: int, path: str) -> http.client.HTTPResponse | None:
    """Only its headers can be read."""
    connection = http.client.HTTPConnection(name)
    try:
        connection.sock = socket.create_connection((address, port), TIMEOUT_SECONDS)
        if port == 443:
            connection.sock = handshake(connection.sock, name)
        connection.request("GET", path)
        return connection.getresponse()
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def leads_here(name: str, address: str, token: str) -> bool | None:
    """Whether a CA's challenge, sent to this address, would reach this server. None if nothing answers there."""
    path = probe_path()
    for port in (80, 443):
        answer = answer_at(name, address, port, path)
        if answer is None:
            return None if port == 80 else False
        if answer.getheader(PROBE_HEADER) == token:
            return True
        if answer.getheader("Location") not in (f"https://{name}{path}", f"https://{name}:443{path}"):
            break
    return False
