"""
Releases the app on its server. It runs as a unit of systemd, so it finishes or undoes a release whatever becomes of
the connection that began it. host/shell/release.sh calls it, and docs/releases.md says what it does.
"""

import fcntl
import shutil
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

import containers
import files
import history
import images
from daemon import Down, await_docker, owned
from history import STAGED, TRYING
from release import APP_PORT, Release, is_composes
from retire import retire
from switch import Switch, remove_temporary, stopped_services
from system import RUN, Failure, require_time, say, write_json
from traffic import Traffic

# A restore leaves this, as does a run of an earlier hiveforge that ended between the files and the containers.
PENDING = Path("/var/lib/forge/pending/forge-app")
NOT_ROLLED_BACK = "Data is not rolled back: what the failed release wrote, a migration included, stays."


def list_images() -> None:
    """For the phase to pull: lines of NAME, PLATFORM and POLICY."""
    release, present = Release(STAGED), containers.by_service()
    # The release then need not ask Compose again.
    write_json(STAGED / "record.json", {"config": release.config})
    for name, service in release.services.items():
        if not service.get("profiles") or name in present:
            policy = release.as_written[name].get("x-pull-policy", "missing")
            say(f"{service['image']} {service.get('platform', '-')} {policy}")


def check() -> None:
    """Prints what differs from the last healthy release."""
    release = history.last_healthy()
    if TRYING.exists():
        say("A release is under way, or has not been undone.")
    elif release:
        if stopped := stopped_services(release, containers.by_service()):
            say(f"Not running in forge-app: {' '.join(stopped)}")
        for path in files.drifted(release):
            if not is_composes(path):
                say(f"{path} differs.")
    elif not any(each.is_up for found in containers.by_service().values() for each in found):
        say("Not running in forge-app: any service")
    if PENDING.exists():
        say("forge-app has not read its changed files.")


def refuse_volume_edits(new: Release) -> None:
    wanted = new.definitions("volumes")
    for volume in owned("volume"):
        if (edit := wanted.get(volume["Name"])) is None:
            continue
        options = {key: str(value) for key, value in edit.get("driver_opts", {}).items()}
        if (edit.get("driver", "local"), options) != (volume["Driver"], volume["Options"] or {}):
            raise Failure(
                f"Docker cannot change the driver or the options of the volume {volume['Name']}. Take that edit back, "
                "or give the volume a new name and copy its data."
            )


def outdate_readers(release: Release) -> None:
    """A container goes on seeing the file that it mounted, though one that has drifted is about to be replaced."""
    drifted, present = set(files.drifted(release)), containers.by_service()
    readers = [name for name in release.services if drifted & set(release.mounted(name))]
    if readers:
        containers.note_made({each.id: "" for name in readers for each in present.get(name, [])})


def undo(traffic: Traffic, failed: Release) -> bool:
    """Returns whether there was a release to go back to."""
    good = history.last_healthy()
    if good:
        await_docker()
        if containers.look_at(containers.TEMPORARY) and traffic.port != APP_PORT:
            traffic.hold(mind_streams=False)
        remove_temporary()
        files.install(good, failed)
        images.restore_tags(good)
        Switch(good, traffic, lambda: None, "undo").run()
    shutil.rmtree(TRYING)
    return good is not None


def recover(traffic: Traffic) -> None:
    """After a reboot, or the death of the process that was releasing."""
    if TRYING.exists():
        say("Undoing a release that was cut short.")
        if history.last_healthy():
            traffic.hold(mind_streams=False)
        undo(traffic, Release(TRYING))
    remove_temporary()


def release(traffic: Traffic, is_created: bool) -> None:
    try:
        recover(traffic)
    except Failure as failure:
        # This release may be the way out.
        say(str(failure))
        shutil.rmtree(TRYING)
    traffic.resume()
    new = Release(STAGED)
    is_first = not history.kept()
    if is_first and not containers.ledger():
        history.adopt(new.settings, is_in_step=not PENDING.exists())
    good = history.last_healthy()
    history.write_record(new, images.images_of(new))
    if is_first and is_created:
        # Its first boot, or its baked image, has fetched them.
        images.note_pulled(good or new)
    refuse_volume_edits(new)
    files.refuse_overwriting(new, good)
    is_same = good is not None and history.is_same(new, good)
    if good and is_same:
        new.record["jobs"] = good.record["jobs"]
        write_json(new.folder / "record.json", new.record)

    if good:
        outdate_readers(good)
    new = history.move(new, TRYING)
    try:
        files.install(new, good)
        switch = Switch(new, traffic, require_time, "release" if good else "first")
        if switch.has_work:
            (RUN / "release-acted").touch()
            switch.run()
    except Exception as error:
        say(str(error) if isinstance(error, Failure) else traceback.format_exc())
        if is_same:
            shutil.rmtree(TRYING)
            raise Failure("The app's present release is not healthy.") from None
        began = time.monotonic()
        try:
            was_undone = undo(traffic, new)
        except Down as second:
            raise Failure(f"{second}\nThe release failed. The next `up`, or a reboot, undoes it.") from None
        except Failure as second:
            shutil.rmtree(TRYING)
            raise Failure(
                f"{second}\nThe release failed, and so did going back to the one before. {NOT_ROLLED_BACK}"
            ) from None
        if not was_undone:
            raise Failure("Compose could not bring up forge-app.") from None
        say(f"Undone in {time.monotonic() - began:.1f} s.")
        raise Failure(
            f"The release failed and was undone: the last healthy one serves again. {NOT_ROLLED_BACK}"
        ) from None
    if good and is_same:
        write_json(good.folder / "settings.json", new.settings)
        shutil.rmtree(TRYING)
    else:
        history.commit(new)
        # The release is healthy, and the next one removes what this leaves.
        with suppress(Failure):
            images.prune(history.kept())
    PENDING.unlink(missing_ok=True)
    files.APP_WRITTEN.unlink(missing_ok=True)


def under_lock(command: str, argument: str = "") -> None:
    RUN.mkdir(exist_ok=True)
    with (RUN / "release.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        traffic = Traffic()
        try:
            if command == "recover":
                recover(traffic)
            elif command == "retire":
                retire()
            else:
                release(traffic, argument == "created")
        finally:
            traffic.finish()
            remove_temporary()
            if command == "release":
                shutil.rmtree(STAGED, ignore_errors=True)


try:
    if reading := {"images": list_images, "check": check}.get(sys.argv[1]):
        reading()
    else:
        under_lock(*sys.argv[1:])
except Failure as failure:
    sys.exit(str(failure))
