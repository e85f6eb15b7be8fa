"""The file that gives Caddy a domain's sites. The Caddyfile imports it, and has the two snippets that it uses."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from addresses import PROBE_HEADER, PROBE_PATH
from certificates import Certificate

MANAGED, KEPT, WAITING = "managed", "kept", "waiting"
# It outlasts a program that is stopped between a change and the reload.
RELOAD_DUE = Path("/run/forge/domains-reload-due")


def mode_of(is_ready: bool, certificate: Certificate | None, directories: list[str]) -> str:
    """
    Caddy orders and renews for a managed domain, so only one that is ready may be that, or one whose renewal is far
    off. Any other keeps its certificate for as long as it lasts, since some visitors may still arrive.
    """
    if is_ready or (certificate and certificate.share_left() > 0.5 and certificate.is_from(directories)):
        return MANAGED
    return KEPT if certificate else WAITING


def site_text(name: str, mode: str, settings: Any, token: str) -> str:
    probe = f"header {PROBE_PATH}* {PROBE_HEADER} {token}"
    kept = f"{settings['sites']}/{name}/kept.pem"
    https = {MANAGED: "import managed-domain", KEPT: f"tls {kept} {kept}\n\timport kept-domain"}.get(mode)
    answer = f"redir https://{name}{{uri}} 308" if https else 'respond "This domain is not set up yet." 503'
    status = f"{settings['statusPath']}/{Path(settings['statusId']).read_text().strip()}"
    return f"""# Written by forge-domains.timer; edits are overwritten.
http://{name} {{
	{probe}
	handle {status} {{
		root * {settings["statuses"]}
		rewrite * /{name}
		file_server
	}}
	handle {{
		{answer}
	}}
}}
""" + (f"{name} {{\n\t{probe}\n\t{https}\n}}\n" if https else "")


def read(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{os.getpid()}~")
    with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    shutil.chown(staged, group="caddy")
    staged.replace(path)


def path_of(name: str, settings: Any) -> Path:
    return Path(settings["sites"], name, "site.caddy")


def put(wanted: dict[str, tuple[str, Certificate | None]], settings: Any, token: str) -> None:
    """Gives each domain its mode. Caddy is reloaded only for a change, since that drops websockets."""
    before = {}
    for name, (mode, certificate) in wanted.items():
        path, text = path_of(name, settings), site_text(name, mode, settings, token)
        if mode == KEPT and certificate and read(path.with_name("kept.pem")) != certificate.pem:
            RELOAD_DUE.touch()
            write(path.with_name("kept.pem"), certificate.pem, 0o640)
        if read(path) != text:
            before[path] = read(path)
            RELOAD_DUE.touch()
            write(path, text)
    if not RELOAD_DUE.exists() or subprocess.run(["systemctl", "is-active", "-q", "caddy"]).returncode != 0:
        return
    if subprocess.run(["systemctl", "reload", "caddy"]).returncode == 0:
        return RELOAD_DUE.unlink()
    # What Caddy refuses now would also keep it from starting.
    for path, text in before.items():
        write(path, text or "# Caddy refused this site.\n")
    raise SystemExit("Caddy refused the domains' sites, so the old ones stay. Its log says why.")


def remove_others(settings: Any) -> None:
    for folder in Path(settings["sites"]).glob("*"):
        if folder.name not in settings["domains"]:
            shutil.rmtree(folder)
            Path(settings["statuses"], folder.name).unlink(missing_ok=True)
