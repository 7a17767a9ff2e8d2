"""Usage: python -m tests.soak.interrupts MODELS SECONDS.

Catches Ctrl-C at random moments of blocking and async runs, as a notebook does. After each, the same session
and another must still give right results.
"""

import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import ferrule
import numpy as np

from tests.soak.support import rounds, run_soak

# A thread of this process could send the signal only at the moments when the main thread gives up the GIL.
SENDER = """
import os, random, signal, time
host = os.getppid()
random.seed(1)
while os.read(0, 1):
    time.sleep(random.uniform(0.0001, 0.001))
    os.kill(host, signal.SIGINT)
"""


def soak(models: Path, _scratch: Path, seconds: float) -> Counter[str]:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    counts, inputs = Counter(interrupts=0, results=0), {"x": np.float32([[1, 2, 3, 4]])}

    def check(outputs: ferrule.Outputs, factor: int) -> None:
        assert outputs["y"].tolist() == [[factor, 2 * factor, 3 * factor, 4 * factor]]
        counts["results"] += 1

    # Python drops a KeyboardInterrupt that is raised in a finalizer, so the round must end without it.
    def note_lost_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            lost.append(True)
        else:
            sys.__unraisablehook__(unraisable)

    lost: list[bool] = []
    sys.unraisablehook = note_lost_interrupt
    with (
        ferrule.Session(models / "scale_2.onnx", threads=1) as session,
        ferrule.Session(models / "scale_3.onnx", threads=1) as other,
        subprocess.Popen([sys.executable, "-c", SENDER], stdin=subprocess.PIPE, bufsize=0) as sender,
    ):
        calls = [lambda: session.submit(inputs).result()] * 4
        calls += [lambda: session.run(inputs), lambda: session.run(inputs, timeout=600)]
        for turn in rounds(seconds, at_least=len(calls)):
            try:
                sender.stdin.write(b".")
                while not lost:
                    check(calls[turn % len(calls)](), 2)
                lost.clear()
            except KeyboardInterrupt:
                pass
            counts["interrupts"] += 1
            check(other.submit(inputs).result(), 3)
            session.drain()
            check(session.run(inputs), 2)
    return counts


if __name__ == "__main__":
    run_soak(soak)
