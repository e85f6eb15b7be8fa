"""What the old server tells of its app, so that the new one makes the same."""

import platform
import subprocess

import containers
import history
import places
from images import PULLED
from daemon import inspect
from link import ask
from system import STATE, Failure, Json, run, say

LOADED = STATE / "loaded"


def images() -> list[Json]:
    """Those of the containers and of the releases that are kept, and those that came from no registry."""
    present = inspect("image", *set(run("docker", "image", "ls", "-aq", "--no-trunc").split()))
    used = {each.data["Image"] for found in containers.by_service().values() for each in found}
    used |= {image["id"] for release in history.kept() for image in release.record["images"].values()}
    return [each for each in present if each["Id"] in used or (each["RepoTags"] and not each["RepoDigests"])]


def survey(services: list[str]) -> Json:
    roots = list(places.places(services).values())

    def total(*options: str) -> int:
        # It fails for a file that has just gone, and still counts the others.
        lines = subprocess.run(["du", "-sc", *options, "--", *roots], capture_output=True).stdout.splitlines()
        return int(lines[-1].split()[0])

    return {
        "bytes": (total("-B1") if roots else 0) + sum(each["Size"] for each in (images() if "app" in services else [])),
        "files": total("--inodes") if roots else 0,
        "architecture": platform.machine(),
        "leftOut": places.left_out(services),
    }


def describe() -> Json:
    present = containers.by_service()
    if not present:
        raise Failure("The app has no containers to find its data by. Abandon the move, then run `hiveforge up --repair`.")
    kept = history.kept()
    jobs = {name for name, found in present.items() if any(each.has_finished for each in found)}
    named = [each for each in places.volumes().values() if places.is_plain(each) and not places.is_anonymous(each)]
    records = [path for path in [PULLED, *LOADED.glob("*")] if path.exists()]
    return {
        "images": [{"id": each["Id"], "tags": each["RepoTags"], "digests": each["RepoDigests"]} for each in images()],
        # A later pull may have given the name to another image.
        "names": {each.data["Config"]["Image"]: each.data["Image"] for found in present.values() for each in found},
        "volumes": {each["Name"]: each["Labels"] or {} for each in named},
        "folders": places.outside_mounts()[0],
        "services": list(present),
        "running": [name for name, found in present.items() if any(each.is_up for each in found)],
        "jobs": sorted(jobs.union(kept[0].record["jobs"] if kept else [])),
        "release": kept[0].folder.name if kept else "1",
        "earlier": {each.folder.name: {"images": each.record["images"]} for each in kept[1:]},
        "records": {str(path.relative_to(STATE)): path.read_text() for path in records},
    }


def send() -> None:
    """The new server pulls what it can by digest, and is sent the rest."""
    if missing := ask("expect", describe(), seconds=None):
        say(f"Sending {len(missing)} of the app's images.")
        with subprocess.Popen(["docker", "save", *missing], stdout=subprocess.PIPE) as saving:
            ask("load", seconds=None, stream=saving.stdout)
    ask("tag")
