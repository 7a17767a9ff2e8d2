"""What differs between operating systems."""

import os
import platform
import sys
import threading
from collections.abc import Callable

SUPPORTED = ("Linux x86_64", "Linux aarch64", "Windows AMD64", "Darwin arm64")
# On Windows, `platform.machine` names the processor even if Python is emulated on it.
NAME = "Windows AMD64" if "AMD64" in sys.version else f"{platform.system()} {platform.machine()}"

if sys.platform == "win32":
    LIBRARY, COMMAND, TENSORFLOW = "ferrule.dll", "ferrule.exe", "tensorflow_cc.2.dll"
elif sys.platform == "darwin":
    LIBRARY, COMMAND, TENSORFLOW = "libferrule.dylib", "ferrule", "libtensorflow_cc.2.dylib"
else:
    LIBRARY, COMMAND, TENSORFLOW = "libferrule.so", "ferrule", "libtensorflow_cc.so.2"

# In seconds. On Windows, Ctrl-C does not end a wait for a lock, so Python sees it only between waits.
LONGEST_WAIT = 0.05 if sys.platform == "win32" else threading.TIMEOUT_MAX


def register_at_fork(**handlers: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**handlers)
