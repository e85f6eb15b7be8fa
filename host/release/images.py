"""Which image each service runs, and removing those that no recent release has."""

from daemon import inspect
from release import Release
from system import STATE, Failure, Json, attempt, say, write_file

# Lines of "ID NAME", for each image that hiveforge brought to this server.
PULLED = STATE / "pulled"


def describe(name: str, image: Json) -> Json:
    """`full` has the registry's digest, or the image's own id if it came from none."""
    repository = name.split("@")[0].rsplit(":", 1)[0] if ":" in name.split("/")[-1] else name
    digests = sorted(image.get("RepoDigests") or [], key=lambda each: not each.startswith(f"{repository}@"))
    full = f"{name.split('@')[0]}@{digests[0].split('@')[1]}" if digests else f"{name} ({image['Id']})"
    return {"name": name, "id": image["Id"], "full": name if "@" in name else full}


def images_of(release: Release) -> dict[str, Json]:
    found = {}
    for name, service in release.services.items():
        if image := inspect("image", service["image"]):
            found[name] = describe(service["image"], image[0])
        elif not service.get("profiles"):
            raise Failure(f"{service['image']} is not on this server.")
    return found


def restore_tags(release: Release) -> None:
    """A pull for a later release may have given a tag to another image."""
    for image in release.record["images"].values():
        if "@" not in image["name"]:
            attempt("docker", "tag", image["id"], image["name"])


def note_pulled(release: Release) -> None:
    with PULLED.open("a") as file:
        file.writelines(f"{image['id']} {image['name']}\n" for image in release.record["images"].values())


def short(name: str) -> str:
    name = name.removeprefix("ghcr.io/").removeprefix("docker.io/").removeprefix("library/")
    return name.removesuffix(":latest")


def prune(kept: list[Release]) -> None:
    wanted = {image["id"] for release in kept for image in release.record["images"].values()}
    pulled = sorted({tuple(line.split()) for line in PULLED.read_text().splitlines()}) if PULLED.exists() else []
    for image in inspect("image", *{id for id, _ in pulled} - wanted):
        names = {short(name) for id, name in pulled if id == image["Id"]}
        tags = image["RepoTags"] or []
        # Another tag is somebody's own. Docker itself keeps an image that a container uses.
        if (
            all(short(tag) in names for tag in tags)
            and attempt("docker", "rmi", *(tags or [image["Id"]])).returncode == 0
        ):
            say(f"Removed an older image of {', '.join(sorted(names))}.")
    present = {image["Id"] for image in inspect("image", *{id for id, _ in pulled})}
    write_file(PULLED, "".join(f"{id} {name}\n" for id, name in pulled if id in present).encode())
