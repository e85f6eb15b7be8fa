"""The releases that this server keeps, and which of them is the last healthy one."""

import shutil
from pathlib import Path

import containers
import images
from daemon import inspect, owned
from release import COMPOSE_FILES, Release, digest
from system import LIVE, STATE, Failure, Json, run, write_json

STAGED = STATE / "next"
# The release under way. For as long as it is there, whoever finds it with no process at work undoes it.
TRYING = STATE / "trying"
KEPT = 3


def kept() -> list[Release]:
    """The healthy releases, newest first."""
    numbers = sorted((int(path.name) for path in STATE.glob("[0-9]*")), reverse=True)
    return [Release(STATE / str(number)) for number in numbers]


def last_healthy() -> Release | None:
    return next(iter(kept()), None)


def write_record(release: Release, found: dict[str, Json]) -> None:
    digests = {name: release.container_digest(name, found) for name in release.services}
    release.record = {"config": release.config, "images": found, "digests": digests}
    write_json(release.folder / "record.json", release.record)


def move(release: Release, folder: Path) -> Release:
    run("sync", "-f", str(release.folder))
    release.folder.rename(folder)
    run("sync", str(STATE))
    return Release(folder)


def commit(release: Release) -> Release:
    """Makes it the last healthy release, in one rename."""
    present = containers.by_service()
    jobs = [name for name in release.services if any(each.has_finished for each in present.get(name, []))]
    write_json(release.folder / "record.json", release.record | {"jobs": sorted({*jobs, *release.awaited})})
    last = last_healthy()
    committed = move(release, STATE / str(int(last.folder.name) + 1 if last else 1))
    for old in kept()[KEPT:]:
        shutil.rmtree(old.folder)
    # The stack has the others' specs. Their files would only keep secrets that have been replaced.
    for old in kept()[1:]:
        write_json(old.folder / "record.json", {"images": old.record["images"]})
        (old.folder / "settings.json").unlink(missing_ok=True)
        shutil.rmtree(old.files, ignore_errors=True)
    return committed


def adopt(settings: Json, is_in_step: bool) -> None:
    """Takes an app that an earlier hiveforge started as the first release, with the containers that it has."""
    present = containers.by_service()
    if not (LIVE / ".env").exists() or not any(each.is_up for found in present.values() for each in found):
        return
    folder = STATE / "adopted"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "files").mkdir(parents=True)
    for name in COMPOSE_FILES:
        shutil.copy2(LIVE / name, folder / "files")
    write_json(folder / "settings.json", settings)
    release = Release(folder)
    try:
        running = {name: present[name][0].data["Image"] for name in release.services if name in present}
    except Failure:
        # Its last run left files that Compose refuses, so there is nothing to go back to.
        return shutil.rmtree(folder)
    found = {
        name: images.describe(release.services[name]["image"], inspect("image", id)[0]) for name, id in running.items()
    }
    write_record(release, found)
    if is_in_step:
        wanted = release.definitions("networks")
        made = {each.id: release.record["digests"][name] for name in running for each in present[name]}
        made |= {each["Id"]: digest(wanted[each["Name"]]) for each in owned("network") if each["Name"] in wanted}
        containers.note_made(made)
    commit(release)


def is_same(new: Release, old: Release) -> bool:
    def of(release: Release) -> tuple[object, ...]:
        return release.contents, release.record["config"], release.record["digests"], release.settings["variables"]

    return of(new) == of(old)
