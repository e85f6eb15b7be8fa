"""Takes a consistent copy of data that is in use, and sends it. backup-snapshot.sh runs it as: WORK HOLD PATH..."""

import fcntl
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from archive import serve
from channel import Channel
from snapshot import Snapshot
from spool import Spool
from writers import Failure

WORK, HOLD = Path(sys.argv[1]), Path(sys.argv[2])
PATHS = [os.path.realpath(path) for path in sys.argv[3:]]


def report(kind: str, line: str) -> None:
    with open(WORK / kind, "a") as file:
        print(line, file=file)


def end_with(message: str) -> NoReturn:
    """Waits for no thread, since one may be stuck on a connection that has gone silent."""
    try:
        print(message, file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def end_with_hold() -> None:
    """backup-resume.sh then thaws what is frozen."""
    while not (HOLD / "ended").exists():
        time.sleep(0.5)
    end_with("The server lost touch with us.")


def main() -> None:
    channel = Channel(6, 7)
    # Beside the data, whose disk may not be the system's.
    spool = Spool([os.path.dirname(path) for path in PATHS], channel)
    snapshot = Snapshot(PATHS, spool, lambda line: report("warnings", line))
    with open("/run/forge/release.lock", "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        snapshot.take()
    report("facts", f"heldMs {snapshot.longest_freeze * 1000:.0f}")
    serve(snapshot.mirrors, channel)


# If memory runs out, the kernel is to end this program and not the app's database.
Path("/proc/self/oom_score_adj").write_text("1000")
# Each level of a deep folder takes two open files and three calls.
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
sys.setrecursionlimit(10_000)
signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by a signal."))
threading.Thread(target=end_with_hold, daemon=True).start()
try:
    main()
except (Failure, OSError, subprocess.CalledProcessError, SystemExit) as error:
    end_with(str(error))
