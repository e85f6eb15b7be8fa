"""Takes the containers from whatever they are to a release, touching only what differs."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path

import containers
from containers import TEMPORARY, Container
from daemon import owned
from health import SETTLE_SECONDS, START_SECONDS, WEB_SETTLE_SECONDS, Watch, accepts_connections, why_unwell
from release import APP_PORT, Release, digest
from system import Failure, Json, attempt, read_json, run, say, wait_until
from traffic import Traffic


def replicas(service: Json) -> int:
    return int(service.get("scale", service.get("deploy", {}).get("replicas", 1)))


def is_lasting(release: Release, name: str) -> bool:
    return name == release.web[0] or release.services[name].get("restart") in ("always", "unless-stopped")


def stopped_services(release: Release, present: dict[str, list[Container]]) -> list[str]:
    def is_well(name: str, each: Container) -> bool:
        is_done = each.has_finished or (each.status == "created" and name in release.record.get("jobs", []))
        return each.is_up or (is_done and not is_lasting(release, name))

    return [
        name
        for name, service in release.services.items()
        if not service.get("profiles") and replicas(service) > 0
        if name not in present or not all(is_well(name, each) for each in present[name])
    ]


def remove_temporary() -> None:
    """While Docker is down, the rest of a clean-up must still happen."""
    with suppress(Failure):
        if containers.look_at(TEMPORARY):
            attempt("docker", "stop", TEMPORARY)
            attempt("docker", "rm", "-fv", TEMPORARY)


class Switch:
    def __init__(self, release: Release, traffic: Traffic, require_time: Callable[[], None], purpose: str) -> None:
        """`purpose` is "first" where no release is serving, else "release" or "undo"."""
        self.release, self.traffic, self.purpose = release, traffic, purpose
        self.web, self.web_port = release.web
        self.watch = Watch(require_time, None if purpose == "first" else START_SECONDS)
        self.present = containers.by_service()
        self.digests: dict[str, str] = release.record["digests"]
        made = containers.ledger()
        wanted = release.definitions("networks")
        self.old_networks = [
            each
            for each in owned("network")
            if each["Name"] in wanted and made.get(each["Id"]) != digest(wanted[each["Name"]])
        ]
        # Compose passes over a service that has a profile. A container that someone made for it would keep its old secrets.
        self.managed = [
            name
            for name, service in release.services.items()
            if replicas(service) > 0 and (not service.get("profiles") or name in self.present)
        ]
        self.changed = {
            name
            for name in self.managed
            if {made.get(each.id) for each in self.present.get(name, [])} != {self.digests[name]}
            or len(self.present[name]) != replicas(release.services[name])
            or any(each["Name"] in release.networks(name) for each in self.old_networks)
        }
        self.changed |= {job for name in self.changed for job in release.needs(name) & release.awaited}
        self.changed |= {name for name in self.managed if self.changed & set(release.hosts(name))}
        self.stopped = set(stopped_services(release, self.present)) - self.changed
        self.orphans = [each for name, found in self.present.items() if name not in self.managed for each in found]
        self.restart_edits = [
            (each, policy)
            for name in set(self.managed) - self.changed
            for each in self.present[name]
            if (policy := release.services[name].get("restart"))
            and policy.split(":")[0] != each.data["HostConfig"]["RestartPolicy"]["Name"]
        ]

    @property
    def has_work(self) -> bool:
        return bool(self.changed or self.stopped or self.orphans or self.restart_edits)

    def run(self) -> None:
        if self.old_networks:
            self.refuse_strangers()
        for container, policy in self.restart_edits:
            run("docker", "update", "--restart", policy, container.id)
        dependents = {name for name in self.managed if self.web in self.closure(name)}
        used = self.used_by_web() - dependents
        is_disturbed = any(each.is_up for name in used & self.changed for each in self.present.get(name, []))
        if self.old_networks or is_disturbed or self.blocking_orphans():
            self.hold()
        self.remove(self.blocking_orphans())
        self.remove_networks()
        # The others that are running wait for the web service, so that a release which fails there leaves them alone.
        idle = {name for name in self.managed if not any(each.is_up for each in self.present.get(name, []))}
        first = set().union(*map(self.closure, used | idle - dependents))
        self.bring_up(first)
        if self.web in self.managed:
            self.bring_up_web()
        self.traffic.resume()
        remove_temporary()
        self.bring_up(set(self.managed) - first - {self.web})
        if self.purpose != "undo":
            self.watch.until(self.why_unsettled)
        self.remove(self.orphans)

    def why_unsettled(self, container: Container) -> str | None:
        # In a first release the later phases watch the web service.
        for_web = WEB_SETTLE_SECONDS if self.purpose == "release" else 0
        return self.watch.why_unsettled(container, for_web if container.service == self.web else SETTLE_SECONDS)

    def closure(self, name: str) -> set[str]:
        return {name}.union(*map(self.closure, self.release.needs(name))) if name in self.managed else set()

    def used_by_web(self) -> set[str]:
        """Many files name such a service only as a host: in a variable, a command or a mounted file."""
        service = self.release.services.get(self.web)
        if not service:
            return set()
        texts = [json.dumps([service.get("environment"), service.get("command"), self.release.configs(self.web)])]
        texts += [self.release.shipped(path).read_text(errors="replace") for path in self.release.mounted(self.web)]
        return set().union(*map(self.closure, {self.web, *re.findall(r"[\w.-]+", " ".join(texts))}))

    def blocking_orphans(self) -> list[Container]:
        """A service that is gone may have the port, the name or the volume that its successor needs."""

        def holds_something(each: Container) -> bool:
            has_ports = each.data["HostConfig"].get("PortBindings") or self.old_networks
            names = [service.get("container_name") for service in self.release.services.values()]
            return bool(has_ports or each.data["Name"][1:] in names or any(m["RW"] for m in each.data["Mounts"]))

        return [each for each in self.orphans if self.changed and holds_something(each)]

    def hold(self) -> None:
        if self.purpose != "first":
            self.traffic.hold(mind_streams=self.purpose == "release")

    def remove(self, gone: list[Container]) -> None:
        for each in gone:
            say(f"Removing {each.service}, which the release does not have. Its volumes stay.")
            run("docker", "stop", each.id)
            run("docker", "rm", each.id)
        self.orphans = [each for each in self.orphans if each not in gone]

    def refuse_strangers(self) -> None:
        ours = {each.id for found in self.present.values() for each in found}
        members = [pair for each in self.old_networks for pair in each["Containers"].items()]
        if others := sorted({member["Name"] for key, member in members if key not in ours}):
            raise Failure(
                f"These containers are not the app's, and use a network that has to be made anew: {' '.join(others)}. "
                'Stop them, or take them off it with "docker network disconnect", then run again.'
            )

    def remove_networks(self) -> None:
        """Docker cannot change a network. Its containers are only stopped: Compose hands their volumes to the next."""
        for network in self.old_networks:
            say(f"Making the network {network['Name']} anew.")
            if network["Containers"]:
                attempt("docker", "stop", *network["Containers"])
            run("docker", "network", "rm", network["Id"])

    def bring_up(self, names: set[str]) -> None:
        """In the order of `depends_on`. Compose's own waiting would not notice a service that keeps restarting."""
        order = TopologicalSorter({name: self.release.needs(name) & names for name in names})
        order.prepare()
        while order.is_active():
            level = order.get_ready()
            started = self.start(list(level))
            needed = {name for other in self.managed for name in self.release.needs(other)}
            self.watch.until(self.why_not_usable, [each for each in started if each.service in needed])
            if self.traffic.waiting:
                self.await_connections(started)
            order.done(*level)

    def await_connections(self, started: list[Container]) -> None:
        """Requests that are waiting would fail on a database that has no health check and does not listen yet."""
        ids = [each.id for each in started]
        wait_until(30, lambda: all(accepts_connections(each) for each in containers.look_at(*ids) if each.is_up))

    def why_not_usable(self, container: Container) -> str | None:
        if container.service in self.release.awaited and container.status != "exited":
            return "has not finished"
        return self.watch.why_unready(container)

    def stays_stopped(self, name: str) -> bool:
        if self.release.services[name].get("profiles"):
            return not any(each.status in ("running", "restarting") for each in self.present[name])
        # An old migration may not know the newer schema, and data is not rolled back.
        return self.purpose == "undo" and name in self.release.record.get("jobs", [])

    def start(self, names: list[str]) -> list[Container]:
        """Returns the containers that it started."""
        self.watch.require_time()
        replaced = [name for name in names if name in self.changed]
        if replaced:
            say(
                f"{'Replacing' if any(name in self.present for name in replaced) else 'Starting'} {', '.join(replaced)}."
            )
            # Stopped first, so that nothing with a volume ever runs twice.
            if old := [each.id for name in replaced for each in self.present.get(name, [])]:
                run("docker", "stop", *old)
            try:
                self.release.compose("up", "--no-start", "--no-deps", "--no-build", "--force-recreate", *replaced)
            finally:
                self.note_networks()
        now = containers.by_service() if replaced else self.present
        if replaced:
            containers.note_made({each.id: self.digests[name] for name in replaced for each in now[name]})
        starting = [name for name in names if name in self.changed | self.stopped and not self.stays_stopped(name)]
        if stopped := [name for name in starting if name in self.stopped]:
            say(f"Not running: {' '.join(stopped)}")
            # One that is between two restarts begins its count anew.
            if restarting := [each.id for name in stopped for each in now[name] if each.status == "restarting"]:
                run("docker", "stop", *restarting)
        if started := [each for name in starting for each in now[name]]:
            run("docker", "start", *[each.id for each in started])
        for name in names:
            is_running = any(each.is_up for each in now.get(name, []))
            # An undo must get the site back, whatever else was broken before.
            if self.purpose == "undo":
                is_watched = name in starting and name in self.closure(self.web)
            else:
                is_watched = name in starting or is_running
            if is_watched:
                self.watch.add(now[name], is_lasting(self.release, name), is_new=name in starting)
        return started

    def note_networks(self) -> None:
        wanted, old = self.release.definitions("networks"), [each["Id"] for each in self.old_networks]
        found = [each for each in owned("network") if each["Name"] in wanted and each["Id"] not in old]
        containers.note_made({each["Id"]: digest(wanted[each["Name"]]) for each in found})

    def can_run_twice(self) -> bool:
        service, old = self.release.services[self.web], self.present.get(self.web, [])
        writes = any(can_write for _, can_write in self.release.mounts(self.web)) or "volumes_from" in service
        # The image may declare a volume of its own.
        writes = writes or any(m["RW"] and m["Type"] != "tmpfs" for each in old for m in each.data["Mounts"])
        is_fixed = "network_mode" in service or re.search(r'"(ipv[46]|mac)_address"', json.dumps(service))
        # Without Docker's proxy, a port on loopback is itself a NAT rule, which ours would pass by.
        has_proxy = read_json(Path("/etc/docker/daemon.json")).get("userland-proxy", True)
        return not writes and not is_fixed and has_proxy and any(each.is_up for each in old)

    def why_unwell(self, port: int) -> str | None:
        # A health page may need the site itself, which a first release does not have yet.
        return why_unwell(port, self.web_port, self.release.settings, is_strict=self.purpose == "release")

    def serve_from_temporary(self) -> list[Container]:
        say(f"Starting the new {self.web} beside the old one.")
        options = ["-dT", "--no-deps", "--name", TEMPORARY, "-p", f"127.0.0.1::{self.web_port}"]
        try:
            self.release.compose("run", *options, self.web)
        finally:
            self.note_networks()
        [temporary] = containers.look_at(TEMPORARY)
        self.watch.add([temporary], is_lasting=True)
        self.watch.judge(temporary)
        port = int(temporary.data["NetworkSettings"]["Ports"][f"{self.web_port}/tcp"][0]["HostPort"])
        self.watch.until(lambda each: self.why_unwell(port) or self.why_unsettled(each), [temporary])
        self.traffic.send_to(port)
        return [temporary]

    def bring_up_web(self) -> None:
        temporary: list[Container] = []
        if self.web in self.changed and self.purpose != "first":
            if self.traffic.waiting or not self.can_run_twice():
                self.hold()
            else:
                temporary = self.serve_from_temporary()
        started = self.start([self.web])
        if not (started or self.traffic.waiting):
            return
        web = started or self.present[self.web]
        # A proxy may still have the address of the container that was replaced behind it.
        if not started and not wait_until(5, lambda: not self.why_unwell(APP_PORT)):
            run("docker", "restart", *[each.id for each in web])
        self.watch.until(lambda each: self.watch.why_unready(each) or self.why_unwell(APP_PORT), web)
        self.watch.forget(temporary)
