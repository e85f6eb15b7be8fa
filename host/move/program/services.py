"""Stops the app and the registry so that nothing starts them, and starts them again as they were."""

import http.client

from daemon import Down, await_docker, inspect
from health import why_unwell
from places import REGISTRY_PROJECT
from release import APP_PORT
from settings import KEPT, REGISTRY_PORT, runs, settings
from system import PROJECT, Json, attempt, read_json, run, write_json
from traffic import OWN_ADDRESS

# By id and oldest first, each container's restart policy and whether it ran.
STOPPED = KEPT / "stopped.json"


def containers_of(project: str) -> list[Json]:
    ids = run("docker", "ps", "-aq", f"--filter=label=com.docker.compose.project={project}").split()
    return inspect("container", *reversed(ids))


def policy_of(container: Json) -> str:
    policy = container["HostConfig"]["RestartPolicy"]
    return (policy["Name"] or "no") + (f":{policy['MaximumRetryCount']}" if policy["MaximumRetryCount"] else "")


def is_web(container: Json) -> bool:
    published = (container["HostConfig"]["PortBindings"] or {}).values()
    return any(each["HostPort"] == str(APP_PORT) for found in published for each in found or [])


def stop() -> None:
    if not (runs("app") or runs("registry")):
        return
    found = containers_of(REGISTRY_PROJECT) + containers_of(PROJECT)
    live = [each for each in found if each["State"]["Running"] or policy_of(each) != "no"]
    if not live:
        return
    # An earlier attempt saw the containers before it changed them.
    seen = {each["Id"]: {"policy": policy_of(each), "ran": each["State"]["Running"]} for each in live}
    write_json(STOPPED, seen | read_json(STOPPED))
    # That fails for a container of `docker run --rm`, which has no policy.
    if restarting := [each["Id"] for each in live if policy_of(each) != "no"]:
        run("docker", "update", "--restart=no", *restarting)
    # The web service goes first, while its database still runs.
    for group in ([each for each in live if is_web(each)], [each for each in live if not is_web(each)]):
        if running := [each["Id"] for each in group if each["State"]["Running"]]:
            run("docker", "stop", *running)


def restore_policies() -> None:
    by_policy: dict[str, list[str]] = {}
    stopped = read_json(STOPPED)
    for each in inspect("container", *stopped):
        by_policy.setdefault(stopped[each["Id"]]["policy"], []).append(each["Id"])
    for policy, ids in by_policy.items():
        run("docker", "update", f"--restart={policy}", *ids)


def start_again() -> str:
    """Returns what Docker said of those that did not start, which does not keep the others from it."""
    stopped = read_json(STOPPED)
    try:
        if stopped:
            await_docker()
        restore_policies()
        ran = [each["Id"] for each in inspect("container", *(id for id, was in stopped.items() if was["ran"]))]
    except Down as failure:
        return str(failure)
    started = attempt("docker", "start", *ran) if ran else None
    STOPPED.unlink(missing_ok=True)
    return started.stderr.strip() if started and started.returncode else ""


def registry_answers() -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", REGISTRY_PORT, timeout=5, source_address=(OWN_ADDRESS, 0))
    try:
        connection.request("GET", "/v2/")
        return connection.getresponse().status == 401
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def why_not_serving() -> str | None:
    if runs("app") and (reason := why_unwell(APP_PORT, str(APP_PORT), settings()["site"], is_strict=True)):
        return f"The app {reason}."
    return "The registry does not answer." if runs("registry") and not registry_answers() else None
