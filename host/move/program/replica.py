"""Makes the app on the new server as inventory.py describes it, without starting it."""

import shutil
from graphlib import TopologicalSorter
from pathlib import Path

import containers
import files
import history
import images
from daemon import inspect, owned
from release import Release, digest
from settings import KEPT
from switch import replicas
from system import STATE, Json, attempt, read_json, run, say, write_file, write_json

INVENTORY = KEPT / "inventory.json"
DEFERRED = Path("/var/lib/forge/pending/forge-app")


def expect(inventory: Json) -> list[str]:
    """Returns the ids of the images that must be sent. A pull is tried first, since it keeps an image's digest."""
    write_json(INVENTORY, inventory)
    for image in inventory["images"]:
        for name in image["digests"] or []:
            if not inspect("image", image["id"]):
                attempt("timeout", "900", "docker", "pull", "-q", "--", name)
    return [image["id"] for image in inventory["images"] if not inspect("image", image["id"])]


def tag() -> None:
    inventory = read_json(INVENTORY)
    names = {name: image["id"] for image in inventory["images"] for name in image["tags"] or []} | inventory["names"]
    for name, id in names.items():
        if "@" not in name and not name.startswith("sha256:"):
            run("docker", "tag", id, name)
    STATE.mkdir(mode=0o700, exist_ok=True)
    for name, text in inventory["records"].items():
        (STATE / name).parent.mkdir(mode=0o700, exist_ok=True)
        write_file(STATE / name, text.encode())


def create() -> None:
    """Takes the staged release as the last healthy one, so that the next `up` finds nothing to replace."""
    inventory = read_json(INVENTORY)
    folder = STATE / inventory["release"]
    if not folder.exists():
        release = Release(history.STAGED)
        history.write_record(release, images.images_of(release))
        create_containers(release, inventory)
        # What a job has done is in the data.
        jobs = sorted({*inventory["jobs"], *release.awaited})
        write_json(release.folder / "record.json", release.record | {"jobs": jobs})
        history.move(release, folder)
    for number, record in inventory["earlier"].items():
        (STATE / number).mkdir(exist_ok=True)
        write_json(STATE / number / "record.json", record)
    shutil.rmtree(history.STAGED, ignore_errors=True)
    DEFERRED.unlink(missing_ok=True)


def create_containers(release: Release, inventory: Json) -> None:
    files.install(release, None)
    for path in inventory["folders"]:
        Path(path).mkdir(parents=True, exist_ok=True)
    # Compose would make neither an external volume nor one that no service has any more.
    for name, labels in inventory["volumes"].items():
        kept = [f"--label={key}={value}" for key, value in labels.items() if key != "com.docker.compose.config-hash"]
        run("docker", "volume", "create", *kept, "--", name)
    wanted = {
        name
        for name, service in release.services.items()
        if replicas(service) > 0 and (not service.get("profiles") or name in inventory["services"])
    }
    # One at a time, since Compose v1 would wait for the health of a service that it has not started.
    for name in TopologicalSorter({name: release.needs(name) & wanted for name in wanted}).static_order():
        say(f"Making {name}.")
        release.compose("up", "--no-start", "--no-deps", "--no-build", "--force-recreate", name)
    networks, present = release.definitions("networks"), containers.by_service()
    made = {each.id: release.record["digests"][name] for name in wanted for each in present[name]}
    made |= {each["Id"]: digest(networks[each["Name"]]) for each in owned("network") if each["Name"] in networks}
    containers.note_made(made)
