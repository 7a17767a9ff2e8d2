"""The `ferrule` command, which is a native program beside the library."""

import os
import signal
import sys

from . import _wheels
from ._library import PATH


def main() -> None:
    if path := _wheels.tensorflow():
        os.environ.setdefault("FERRULE_TENSORFLOW", str(path))
    os.environ.setdefault("FERRULE_PYTHON", sys.executable)
    os.environ.setdefault("FERRULE_PLUGINS", os.pathsep.join(_wheels.plugins()))
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = PATH.absolute().with_name("ferrule")
    try:
        os.execv(program, ["ferrule", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
