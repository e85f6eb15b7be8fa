"""Puts a release's files in the app's folder. The app's own data lies there too."""

import os
from pathlib import Path

from release import Release, digest, is_composes, is_within
from system import LIVE, STATE, Failure, read_json, write_file, write_json

# While the server has no release: the digests that the last one had for the files which the app has since written to.
APP_WRITTEN = STATE.with_name("app-written.json")


def is_writable(path: str, releases: list[Release]) -> bool:
    """Whether a service can have written to it."""
    mounts = [mount for release in releases for name in release.services for mount in release.mounts(name)]
    return not is_composes(path) and any(
        can_write and source and is_within(path, source) for source, can_write in mounts
    )


def holds(path: str, release: Release) -> bool:
    live = Path(path)
    if path not in release.contents or live.is_symlink() or not live.is_file():
        return False
    copy = release.shipped(path)
    return live.stat().st_size == copy.stat().st_size and digest(live.read_bytes()) == digest(copy.read_bytes())


def is_the_apps(path: str, releases: list[Release]) -> bool:
    """Whether what lies there is something that the app wrote, and no release's file."""
    live = Path(path)
    # Docker makes an empty folder for a mount whose source is missing.
    is_empty = not os.path.lexists(live) or (live.is_dir() and not live.is_symlink() and not any(live.iterdir()))
    return not is_empty and is_writable(path, releases) and not any(holds(path, release) for release in releases)


def leads_elsewhere(path: str) -> bool:
    """A container can put a link in a folder that it mounts, which root must not follow."""
    return Path(path).parent.resolve() != LIVE.resolve() / Path(path).parent.relative_to(LIVE)


def refuse_overwriting(new: Release, old: Release | None) -> None:
    before = old.contents if old else read_json(APP_WRITTEN)
    for path, content in new.contents.items():
        is_edited = before.get(path) != content
        if is_edited and (leads_elsewhere(path) or is_the_apps(path, [new, *filter(None, [old])])):
            raise Failure(
                f"The app has written {path} itself, and this release would overwrite it. Move it away on the "
                "server, or take the edit of that file back."
            )


def drifted(release: Release) -> list[str]:
    return [path for path in release.contents if not holds(path, release) and not is_writable(path, [release])]


def uninstall(releases: list[Release]) -> None:
    """Removes the releases' files, which may hold secrets. Those that are the app's data by now stay."""
    written = read_json(APP_WRITTEN)
    for release in releases:
        for path, content in release.contents.items():
            is_data = any(is_within(path, folder) for folder in release.settings.get("dataFolders", []))
            if is_the_apps(path, releases):
                written[path] = content
            elif not leads_elsewhere(path) and Path(path).is_file() and not is_data:
                Path(path).unlink()
    write_json(APP_WRITTEN, written)


def install(new: Release, old: Release | None) -> None:
    releases = [new, *filter(None, [old])]
    for folder in new.settings.get("folders", []):
        if not leads_elsewhere(folder) and not os.path.lexists(folder):
            Path(folder).mkdir(parents=True)
    for path in {**(old.contents if old else {}), **new.contents}:
        live = Path(path)
        if leads_elsewhere(path) or is_the_apps(path, releases):
            continue
        if path not in new.contents:
            is_data = any(is_within(path, folder) for folder in new.settings.get("dataFolders", []))
            if live.is_file() and not is_data:
                live.unlink()
            continue
        mode = new.shipped(path).stat().st_mode
        is_unedited = old and old.contents.get(path) == new.contents[path] and is_writable(path, releases)
        if holds(path, new) and (live.stat().st_mode == mode or is_unedited):
            continue
        if live.is_dir() and not live.is_symlink():
            live.rmdir()
        live.parent.mkdir(parents=True, exist_ok=True)
        write_file(live, new.shipped(path).read_bytes(), mode & 0o777)
