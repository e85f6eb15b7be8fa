"""Whether a CA's validation of a domain would pass, found out without asking the CA to try."""

import http.client
import json
import ssl
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import caa
from addresses import is_local, is_public, leads_here
from certificates import accounts
from lookup import Lookup, NoAnswer, from_resolver

MAX_ADDRESSES = 16


def addresses_of(name: str, lookup: Lookup) -> list[str]:
    return [address for kind in ("A", "AAAA") for address in sorted(each.address for each in lookup.records(name, kind))]


def address_obstacle(name: str, settings: Any, token: str, lookup: Lookup) -> str | None:
    """The CA may try any of the addresses, and prefers IPv6. So every one must lead here."""
    addresses = addresses_of(name, lookup)
    if not addresses:
        return "It has no record in DNS yet."
    if len(addresses) > MAX_ADDRESSES:
        return f"It has more than {MAX_ADDRESSES} addresses. Delete those that are not this server's."
    for address in addresses:
        if is_public(address) and is_local(address):
            continue
        verdict = leads_here(name, address, token) if is_public(address) else None
        # Behind NAT a server may not reach its own address. The CA has reached it there, for the tenant's own name.
        if verdict or (verdict is None and address in addresses_of(settings["target"], lookup)):
            continue
        record = f"Its {'AAAA' if ':' in address else 'A'} record {address}"
        if verdict is None:
            return f"{record} is not this server's. Change or delete that record."
        proxy = "If that is a proxy, have it pass /.well-known/acme-challenge/ on to port 80 here."
        return f"{record} leads to another server. Change or delete that record. {proxy}"
    return None


def identities_of(directory: str, trust: str | None) -> list[str]:
    if f".{urlsplit(directory).hostname}".endswith(".letsencrypt.org"):
        return ["letsencrypt.org"]
    with urllib.request.urlopen(directory, timeout=10, context=ssl.create_default_context(cafile=trust)) as answer:
        return [each.lower() for each in json.load(answer).get("meta", {}).get("caaIdentities", [])]


def caa_obstacle(name: str, settings: Any, lookup: Lookup) -> str | None:
    def records_at(at: str) -> list[caa.Record]:
        found = lookup.records(at, "CAA")
        return [(each.flags, each.tag.decode(errors="replace").lower(), each.value.decode(errors="replace")) for each in found]

    at, records = caa.relevant(name, records_at)
    if not records:
        return None
    try:
        return caa.objection(at, records, identities_of(settings["directories"][0], settings["trust"]), accounts())
    except (OSError, ValueError, http.client.HTTPException):
        return f"{at} has CAA records, and the CA does not answer to say by which name they know it."


def look_at(name: str, settings: Any, token: str) -> tuple[str | None, bool]:
    """What stands in the way, if anything does, and whether the name is a zone's apex."""
    lookup, is_apex = Lookup(), False
    try:
        is_apex = lookup.is_apex(name)
        obstacle = address_obstacle(name, settings, token, lookup) or caa_obstacle(name, settings, lookup)
        if not obstacle:
            # Only a resolver notices broken DNSSEC.
            from_resolver(name, "A")
        return obstacle, is_apex
    except NoAnswer:
        return "DNS gives no answer for it. Check its name servers, its aliases and its DNSSEC.", is_apex
    except Exception as error:
        # Whatever one customer's DNS answers, the other domains go on.
        return f"It could not be looked at: {error!r:.200}", is_apex
