"""Whether CAA records let a CA issue by HTTP-01, by RFC 8659 and RFC 8657."""

from collections.abc import Callable

# Flags, the tag in lower case, and the value.
Record = tuple[int, str, str]

KNOWN_TAGS = ("issue", "issuewild", "iodef", "issuemail", "issuevmc", "contactemail", "contactphone")


def relevant(name: str, lookup: Callable[[str], list[Record]]) -> tuple[str, list[Record]]:
    """The nearest name, going up, that has any."""
    labels = name.split(".")
    for index in range(len(labels)):
        if records := lookup(at := ".".join(labels[index:])):
            return at, records
    return name, []


def allows(value: str, identities: list[str], accounts: list[str]) -> bool:
    issuer, *rest = (part.strip() for part in value.split(";"))
    parameters = {key.strip().lower(): given.strip() for key, _, given in (part.partition("=") for part in rest)}
    return (
        issuer.lower() in identities
        and "http-01" in parameters.get("validationmethods", "http-01").split(",")
        and ("accounturi" not in parameters or parameters["accounturi"] in accounts)
    )


def objection(at: str, records: list[Record], identities: list[str], accounts: list[str]) -> str | None:
    """A CA that names no identity, as a private one, is taken to ignore CAA."""
    if not identities:
        return None
    if any(flags & 128 and tag not in KNOWN_TAGS for flags, tag, _ in records):
        return f"A CAA record of {at} has a critical tag that no CA knows. Delete it, or set its flags to 0."
    values = [value for _, tag, value in records if tag == "issue"]
    if not values or any(allows(value, identities, accounts) for value in values):
        return None
    return f'The CAA records of {at} forbid {identities[0]} to issue. Add the CAA record 0 issue "{identities[0]}" there.'
