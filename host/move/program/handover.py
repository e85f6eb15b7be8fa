"""
The old server's side of the switch, which forge-move.service runs. It needs nobody's help to end with one app serving.
Each stage is on disk before the server acts on it:

  ""           Its own app serves.
  "stopped"    Its app is stopped. The new one does not run.
  "trying"     The new app may be running, but no visitor has reached it.
  "forwarding" The new server's data is the one that counts.
"""

import fcntl
import os
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import services
import transfer
from link import ask
from places import places
from relay import Relay
from release import APP_PORT
from settings import KEPT, MOVED, TRIAL_SECONDS, VOLATILE, enter, settings, stage
from system import Failure, Json, attempt, read_json, run, say, wait_until, write_file, write_json
from traffic import DRAIN_SECONDS, clients_of, drain

# A request becomes the work in hand, which becomes an outcome. A reboot forgets all three.
REQUEST, IN_HAND, OUTCOME = (VOLATILE / f"{name}.json" for name in ("request", "in-hand", "outcome"))
LOCK = VOLATILE / "lock"
# The public ports and the units that were in use before the switch.
IN_USE = KEPT / "in-use.json"
# The timer would drop a customer's domain that has begun to point at the new server.
UNITS = ["wg-quick@wg0.service", "forge-domains.timer"]
# How long the requests in progress may keep the others waiting.
ANSWER_SECONDS = 10
LAST_PASS_SECONDS = 120
RESTART_SECONDS = 120
STOP_SECONDS = 30


def ports_in_use() -> list[tuple[int, str]]:
    """Those of the public ports on which something listens."""
    lines = [line.split() for line in run("ss", "-Hlntu").splitlines()]
    listening = {(int(words[4].rpartition(":")[2]), words[0]) for words in lines}
    return sorted(
        (port, protocol)
        for port, protocol in listening
        if any(each["protocol"] == protocol and each["from"] <= port <= each["to"] for each in settings()["openPorts"])
    )


class Handover:
    def __init__(self) -> None:
        self.relay = Relay()

    def hold(self) -> None:
        self.relay.hold()
        self.relay.take_ports(read_json(IN_USE)["ports"])

    def switch(self) -> Json:
        if stage() == "forwarding":
            self.forward()
            return {"heldSeconds": 0}
        # A websocket never ends. It is told from a slow request first, so that no visitor waits for it.
        streams = frozenset(clients_of(APP_PORT))
        wait_until(DRAIN_SECONDS, lambda: not streams & clients_of(APP_PORT))
        roots, copied = transfer.catch_up()
        units = [unit for unit in UNITS if attempt("systemctl", "is-enabled", unit).returncode == 0]
        write_json(IN_USE, {"ports": ports_in_use(), "units": units})
        began, laps = time.monotonic(), {}

        def lap(name: str) -> None:
            laps[name] = round(time.monotonic() - began, 1)

        try:
            enter("stopped")
            self.relay.hold()
            wait_until(ANSWER_SECONDS, lambda: not clients_of(APP_PORT) - streams)
            mapped = transfer.mapped_inodes()
            self.stop()
            lap("stoppedAfter")
            transfer.Pass(max(LAST_PASS_SECONDS, 3 * copied["seconds"]), mapped).send_all(roots)
            lap("copiedAfter")
            transfer.forget_versions()
            # Docker and systemd do not wait for the disk, and a reboot must not start what they have stopped.
            run("sync", "-f", "/etc/systemd", "/var/lib")
            enter("trying")
            ask("start", seconds=TRIAL_SECONDS)
        except Exception as error:
            said = self.undo() or "The old server serves again, and no write is lost."
            raise Failure(f"{describe(error)}\n{said}") from None
        enter("forwarding")
        self.forward()
        lap("heldSeconds")
        return laps

    def stop(self) -> None:
        write_file(MOVED, b"")
        services.stop()
        if units := read_json(IN_USE)["units"]:
            run("systemctl", "disable", "-q", "--no-reload", "--now", *units)
        self.hold()

    def forward(self) -> None:
        while not ask("confirm"):
            ask("start", seconds=TRIAL_SECONDS)
        self.relay.send_to("new")

    def undo(self) -> str:
        """Serves from this server's data. Returns what is wrong with its services, if anything."""
        if stage() == "trying":
            if not wait_until(TRIAL_SECONDS + STOP_SECONDS, stop_new_app):
                say("The new server is out of reach. By now it has stopped its app itself.")
            enter("stopped")
        self.relay.take_ports([])
        said = services.start_again()
        if units := read_json(IN_USE)["units"]:
            started = attempt("systemctl", "enable", "-q", "--now", *units)
            said += started.stderr if started.returncode else ""
        MOVED.unlink(missing_ok=True)
        wait_until(RESTART_SECONDS, lambda: not services.why_not_serving())
        self.relay.send_to("old")
        enter("")
        # The requests that waited pass through this process, which the operator may now end.
        if APP_PORT in self.relay.own_ports:
            drain(self.relay.own_ports[APP_PORT])
        said += services.why_not_serving() or ""
        advice = "Abandon the move, then run: hiveforge up FILE --repair"
        return said and f"The old server has its services back, but: {said}\n{advice}"

    def take_back(self, is_new_gone: bool) -> Json:
        if stage() == "forwarding":
            if not is_new_gone:
                self.fetch_back()
            self.relay.hold()
            enter("stopped")
        if stage() and (said := self.undo()):
            raise Failure(said)
        return {}

    def fetch_back(self) -> None:
        """If this is cut short the stage is still "forwarding", so the new app is started again."""
        roots = places(settings()["services"])
        ask("stage")
        self.relay.hold()
        wait_until(ANSWER_SECONDS, lambda: not self.relay.passing)
        ask("stop", seconds=TRIAL_SECONDS)
        ask("receive", list(roots))
        transfer.fetch_back(roots)

    def settle(self) -> None:
        """After a reboot or a failure, goes on to whichever of the two apps is to serve."""
        if stage() == "forwarding" and self.relay.target != "new":
            self.hold()
            self.forward()
        elif stage() in ("stopped", "trying"):
            self.relay.hold()
            say(self.undo() or "The old server serves again.")

    def answer(self) -> None:
        request = read_json(IN_HAND)
        try:
            outcome = self.switch() if request["to"] == "new" else self.take_back(request["isNewGone"])
        except Exception as error:
            outcome = {"error": describe(error)}
        finish(outcome)

    def run(self) -> None:
        if IN_HAND.exists():
            finish({"error": "The program that switches the servers was cut short. Run this again."})
        while True:
            try:
                self.settle()
            except Failure as failure:
                say(str(failure))
                time.sleep(2)
            if wait_until(1, REQUEST.exists):
                REQUEST.rename(IN_HAND)
                self.answer()


def stop_new_app() -> bool:
    with suppress(Failure):
        ask("stop", seconds=STOP_SECONDS * 2)
        return True
    time.sleep(2)
    return False


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, Failure) else "".join(traceback.format_exception(error))


def finish(outcome: Json) -> None:
    write_json(OUTCOME, outcome)
    IN_HAND.unlink()


def who_serves() -> str:
    if REQUEST.exists() or IN_HAND.exists():
        return "switching"
    return {"": "old", "forwarding": "new"}.get(stage(), "switching")


@contextmanager
def turn() -> Iterator[None]:
    """A tenant has one operator at a time, so whoever has the lock was started by one who has gone."""
    with LOCK.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(ValueError, ProcessLookupError):
                os.killpg(int(LOCK.read_text()), signal.SIGTERM)
            fcntl.flock(lock, fcntl.LOCK_EX)
        LOCK.write_text(str(os.getpgrp()))
        try:
            await_service()
            yield
        finally:
            LOCK.write_text("")


def await_service() -> None:
    if who_serves() == "switching":
        run("systemctl", "start", "forge-move.service")
        wait_until(float("inf"), lambda: who_serves() != "switching")


def request(wanted: Json) -> Json:
    write_json(REQUEST, wanted)
    await_service()
    outcome = read_json(OUTCOME)
    if "error" in outcome:
        raise Failure(outcome["error"])
    return outcome
