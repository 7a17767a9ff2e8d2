"""The `ferrule` command, which is a native program beside the library."""

import os
import signal
import subprocess
import sys

from . import _wheels
from ._library import PATH
from ._system import COMMAND


def main() -> None:
    if path := _wheels.tensorflow():
        os.environ.setdefault("FERRULE_TENSORFLOW", str(path))
    os.environ.setdefault("FERRULE_PYTHON", sys.executable)
    os.environ.setdefault("FERRULE_PLUGINS", os.pathsep.join(_wheels.plugins()))
    program = PATH.absolute().with_name(COMMAND)
    try:
        if sys.platform == "win32":
            # Windows cannot replace a process. Ctrl-C reaches both, and this one only passes on the status.
            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(subprocess.call([program, *sys.argv[1:]]))
        else:
            # Python ignores SIGPIPE, and the program would inherit that.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execv(program, ["ferrule", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
