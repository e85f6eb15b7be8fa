"""A service of data.full.test.ts. As it is stopped, it changes files in ways that leave their sizes and times alone."""

import mmap
import os
import signal
import socket

os.chdir("/scratch")
for name, size in {"mapped": 20 << 20, "backdated": 16, "left/same": 16, "right/same": 16}.items():
    if not os.path.exists(name):
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "wb") as file:
            file.write(os.urandom(size))
        os.utime(name, (0, 0))
memory = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
memory[:16] = memory[:16]


def stop(*_):
    memory[:16] = os.urandom(16)
    with open("backdated", "r+b") as file:
        file.write(os.urandom(16))
    os.utime("backdated", (0, 0))
    for source, target in ("left", "aside"), ("right", "left"), ("aside", "right"):
        os.rename(source, target)
    os._exit(0)


signal.signal(signal.SIGTERM, stop)
echo = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
echo.bind(("", 1337))
while True:
    echo.sendto(*echo.recvfrom(100))
