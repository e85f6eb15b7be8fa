"""
Asks DNS as a certificate authority does: at the zone's own servers. A resolver would remember for half an hour that a
name was missing, and go on giving an address that the customer has since changed.
"""

from typing import Any

import dns.exception
import dns.message
import dns.name
import dns.query
import dns.rcode
import dns.rdatatype
import dns.resolver

from addresses import is_public

TIMEOUT_SECONDS = 2
MAX_STEPS = 10
MAX_SERVERS = 4

dns.resolver.get_default_resolver().cache = dns.resolver.Cache()


class NoAnswer(Exception):
    pass


def from_resolver(name: Any, kind: str) -> list[Any]:
    try:
        return list(dns.resolver.resolve(name, kind, lifetime=3 * TIMEOUT_SECONDS, search=False))
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except dns.exception.DNSException:
        raise NoAnswer from None


def found_in(section: list[Any], kind: str, name: Any = None) -> list[Any]:
    wanted = dns.rdatatype.from_text(kind)
    return [item for each in section if each.rdtype == wanted and name in (None, each.name) for item in each]


class Lookup:
    """For one look at one domain."""

    def __init__(self) -> None:
        self.silent: set[Any] = set()

    def records(self, text: str, kind: str) -> list[Any]:
        """The records of a name, or of the one that it is an alias for."""
        name = dns.name.from_text(text)
        for _ in range(MAX_STEPS):
            answer = self.from_zone(name, kind)
            # This network may let nothing but its resolver ask.
            if answer is None:
                return from_resolver(name, kind)
            aliases = found_in(answer, "CNAME", name)
            if not aliases:
                return found_in(answer, kind, name)
            name = aliases[0].target
        raise NoAnswer

    def is_apex(self, text: str) -> bool:
        name = dns.name.from_text(text)
        return bool(found_in(self.from_zone(name, "SOA") or [], "SOA", name))

    def from_zone(self, name: Any, kind: str) -> list[Any] | None:
        """While a zone's servers differ, as just after a change, the one with the fewest records counts."""
        hosts = self.servers_above(name)
        for _ in range(MAX_STEPS):
            replies = self.ask(hosts, name, kind)
            if not replies:
                return None
            reply = min(replies, key=lambda each: len(each.answer))
            hosts = found_in(reply.authority, "NS")
            if reply.answer or not hosts or found_in(reply.authority, "SOA") or reply.rcode() == dns.rcode.NXDOMAIN:
                return list(reply.answer)
        return None

    def servers_above(self, name: Any) -> list[Any]:
        """The resolver is not asked about the name itself, unless that is right under a top-level domain."""
        zone = name.parent() if len(name.labels) > 3 else name
        while len(zone.labels) > 1:
            try:
                if hosts := found_in([dns.resolver.resolve(zone, "NS", lifetime=3 * TIMEOUT_SECONDS).rrset], "NS", zone):
                    return hosts
            except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
                pass
            except dns.exception.DNSException:
                raise NoAnswer from None
            zone = zone.parent()
        return []

    def ask(self, hosts: list[Any], name: Any, kind: str) -> list[Any]:
        replies = []
        for host in sorted(hosts)[:MAX_SERVERS]:
            if host.target in self.silent:
                continue
            try:
                address = next(each.address for each in from_resolver(host.target, "A") if is_public(each.address))
                query = dns.message.make_query(name, kind, flags=0)
                reply, _ = dns.query.udp_with_fallback(query, address, timeout=TIMEOUT_SECONDS)
            except (dns.exception.DNSException, OSError, EOFError, NoAnswer, StopIteration):
                self.silent.add(host.target)
                continue
            if reply.rcode() in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
                replies.append(reply)
        return replies
