"""Has Redis and its forks write their data to disk. Left to themselves, they may do so only once an hour."""

import os
import re
import subprocess

from writers import Failure, Writer, text_of, wait_until

SAVE_SECONDS = 600


def flavour_of(writer: Writer) -> str | None:
    names = (re.fullmatch(r"(redis|valkey|keydb)-server\n", text_of(process / "comm")) for process in writer.processes())
    return next((name[1] for name in names if name), None)


def passwords_of(writer: Writer) -> list[str]:
    """Those that its command line, its configuration file or its variables may give it."""
    words = [*(writer.config.get("Entrypoint") or []), *(writer.config.get("Cmd") or [])]
    found = [value for option, value in zip(words, words[1:]) if option == "--requirepass"]
    texts = words + [inside(writer, "cat", path) for path in re.findall(r"/\S+\.conf\b", " ".join(words))]
    for text in texts:
        found += map("".join, re.findall(r"""(?m)(?:^|--)requirepass\s+(?:"(.*?)"|'(.*?)'|(\S+))""", text))
    variables = (each.partition("=") for each in writer.config.get("Env") or [])
    found += [value for name, _, value in variables if re.match(r"(REDIS|VALKEY|KEYDB).*(PASS(WORD)?|AUTH)$", name)]
    return list(dict.fromkeys(found))


def inside(writer: Writer, *argv: str, password: str = "") -> str:
    # By name alone, so that the password is on no command line.
    login = ["--env=REDISCLI_AUTH"] if password else []
    try:
        return subprocess.run(
            ["docker", "exec", *login, writer.id, *argv],
            env={**os.environ, "REDISCLI_AUTH": password},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
        ).stdout
    except subprocess.TimeoutExpired:
        return ""


def save(writer: Writer) -> None:
    """Does nothing for another kind of container."""
    flavour = flavour_of(writer)
    if not flavour:
        return
    words = " ".join(writer.config.get("Cmd") or [])
    client = [f"{flavour}-cli", "-p", next(iter(re.findall(r"--port (\d+)", words)), "6379")]
    logins = (each for each in ["", *passwords_of(writer)] if inside(writer, *client, "PING", password=each) == "PONG\n")
    password = next(logins, None)
    if password is None:
        raise Failure(f"It does not answer {client[0]} in its container. If it has a password, set REDISCLI_AUTH there.")

    def ask(*command: str) -> str:
        return inside(writer, *client, *command, password=password or "")

    def is_idle() -> bool:
        return "rdb_bgsave_in_progress:0" in ask("INFO", "persistence")

    # With an append-only file the disk is up to date. With no save points it is a cache, which a dump would outlive.
    if "aof_enabled:1" in ask("INFO", "persistence") or ask("CONFIG", "GET", "save").split() == ["save"]:
        return
    is_done = wait_until(SAVE_SECONDS, 0.2, is_idle) and "started" in ask("BGSAVE") and wait_until(SAVE_SECONDS, 0.2, is_idle)
    if not is_done or "rdb_last_bgsave_status:ok" not in ask("INFO", "persistence"):
        raise Failure("Its BGSAVE failed, and its log says why.")
