"""Runs a command, and writes to a file the CPU seconds that it and all of its descendants took."""
import ctypes
import os
import resource
import subprocess
import sys

PR_SET_CHILD_SUBREAPER = 36

# The engine kills its plugins and does not wait for them all. As orphans they come to this process, and are counted.
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
code = subprocess.call(sys.argv[2:])
try:
    while True:
        os.wait()
except ChildProcessError:
    pass
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w", encoding="utf-8") as file:
    file.write(str(usage.ru_utime + usage.ru_stime))
sys.exit(code)
