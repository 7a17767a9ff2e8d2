"""What /proc says about this process and its workers."""

import os
import time
from pathlib import Path


def status(process: int) -> list[str]:
    """The fields of /proc/PID/stat after the name; none if the process has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def children() -> list[int]:
    """This process's own, zombies included."""
    everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [process for process in everyone if status(process)[1:2] == [str(os.getpid())]]


def only_child() -> int:
    """Waits for earlier workers to be reaped."""
    while len(found := children()) != 1:
        time.sleep(0.002)
    return found[0]


def user_ticks(process: int) -> int:
    return int(status(process)[11])


def descriptors() -> int:
    return len(os.listdir("/proc/self/fd"))
