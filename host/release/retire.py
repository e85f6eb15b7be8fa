"""Takes the app off a server whose role no longer has it. Its data stays where a later release finds it."""

import re
import shutil

import files
import history
from containers import TEMPORARY, Container
from daemon import inspect, owned
from release import COMPOSE_FILES, Release
from system import LIVE, STATE, attempt, run

PLACEHOLDER = "hiveforge.placeholder"


def hold_anonymous_volumes(container: Container) -> None:
    """
    Compose finds these volumes only through a service's last container. So one that never runs, and has no variables of
    the app's, takes its place.
    """
    data = container.data
    volumes = [each for each in data["Mounts"] if re.fullmatch(r"[0-9a-f]{64}", each.get("Name", ""))]
    name = f"{data['Name'][1:]}-volumes"
    if not volumes or inspect("container", name):
        return
    labels = {key: value for key, value in data["Config"]["Labels"].items() if key.startswith("com.docker.compose.")}
    labels |= {"com.docker.compose.config-hash": "none", PLACEHOLDER: "true"}
    options = [f"--label={key}={value}" for key, value in labels.items()]
    options += [f"--volume={each['Name']}:{each['Destination']}" for each in volumes]
    run("docker", "create", f"--name={name}", "--network=none", "--entrypoint=/none", *options, data["Image"])


def retire() -> None:
    """It can be cut short and run again."""
    attempt("docker", "rm", "-fv", TEMPORARY)
    present = [Container(data) for data in owned("container") if PLACEHOLDER not in data["Config"]["Labels"]]
    if present:
        run("docker", "stop", *[each.id for each in present])
    for each in present:
        if each.data["Config"]["Labels"].get("com.docker.compose.oneoff") == "False":
            hold_anonymous_volumes(each)
        run("docker", "rm", each.id)
    for network in owned("network"):
        # Someone else's container may be on it.
        attempt("docker", "network", "rm", network["Id"])
    trying = [Release(history.TRYING)] if history.TRYING.exists() else []
    files.uninstall([*history.kept()[:1], *trying])
    for name in COMPOSE_FILES:
        (LIVE / name).unlink(missing_ok=True)
    # Half of a release could not be read again.
    gone = STATE.with_suffix(".gone")
    shutil.rmtree(gone, ignore_errors=True)
    if STATE.exists():
        shutil.rmtree(STATE.rename(gone))
