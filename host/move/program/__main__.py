"""
Moves a tenant's data from one server to another. It is installed on both, together with the modules of host/release/.
host/shell/move.sh calls it, and docs/moving.md says what it does.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from settings import KEPT, VOLATILE, stage
from system import Failure, Json, run


def on_new_server(command: str, *words: str) -> None:
    import receiver
    import replica

    if command == "serve":
        receiver.serve(*words)
    elif command == "create":
        receiver.refuse_if_live()
        replica.create()
    elif command == "service":
        receiver.watch_trial()
    elif command == "leave":
        receiver.end_trial()


def on_old_server(command: str) -> Json | None:
    import handover
    import inventory
    import relay
    import transfer

    if command == "service":
        handover.Handover().run()
    if command == "state":
        return {"serving": handover.who_serves()}

    def leave() -> None:
        run("systemctl", "stop", "forge-move.service")
        relay.stop_redirecting()

    commands: dict[str, Callable[[], Json | None]] = {
        "seed": transfer.seed,
        "describe": inventory.send,
        "copy": lambda: transfer.catch_up()[1],
        "switch": lambda: handover.request({"to": "new"}),
        "take-back": lambda: handover.request({"to": "old", "isNewGone": False}),
        "give-up": lambda: handover.request({"to": "old", "isNewGone": True}),
        "leave": leave,
    }
    with handover.turn():
        if command in ("seed", "describe", "copy") and stage():
            raise Failure("The new server has taken over, so nothing is copied to it any more.")
        return commands[command]()


def main(command: str, *words: str) -> None:
    """Descriptor 3 takes the result."""
    if command == "survey":
        import inventory

        result: Json | None = inventory.survey(list(words))
    else:
        VOLATILE.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (KEPT / "key").exists():
            return on_new_server(command, *words)
        result = on_old_server(command)
    if result:
        Path("/dev/fd/3").write_text(json.dumps(result))


try:
    main(*sys.argv[1:])
except Failure as failure:
    sys.exit(str(failure))
