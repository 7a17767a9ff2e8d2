"""Usage: python -m tests.soak.calls MODELS CALLS. See __main__.py."""

import concurrent.futures
import gc
import sys
import time
from collections import Counter
from pathlib import Path

import ferrule
import numpy as np

CALLERS, ROUND = 3, 200


class Race:
    def __init__(self, models: Path) -> None:
        self.models = models
        self.options = ferrule.RunOptions()
        self.figures = Counter(closed=0, cancelled=0)
        self.session = self.open()

    def open(self) -> ferrule.Session:
        self.figures["reopens"] += 1
        max_batch = 8 if self.figures["reopens"] % 4 == 0 else 0
        return ferrule.Session(self.models / "scale_2.onnx", threads=1, max_batch=max_batch)

    def play_round(self, figures: Counter[str]) -> None:
        session, x, y = self.session, np.ones((1, 4), np.float32), np.empty((1, 4), np.float32)
        inputs = {"x": x}
        with session.bind(inputs, {"y": y}) as call:
            for turn in range(ROUND):
                x[0, 0] = turn
                figures["calls"] += 1
                try:
                    if turn % 100 == 0:
                        future = session.submit(inputs)
                        if turn == 0:
                            future.cancel()
                        outputs = future.result()
                    elif turn % 20 == 1:
                        outputs = session.run(
                            inputs, options=self.options, timeout=600 if turn == 1 else None
                        )
                    elif turn % 3 == 0:
                        outputs = session.run(inputs)
                    else:
                        call()
                        outputs = None
                except concurrent.futures.CancelledError:
                    figures["cancelled"] += 1
                    continue
                found, generation = (
                    (y, call.generation) if outputs is None else (outputs["y"], outputs.generation)
                )
                factor = 2 if generation % 2 else 3
                assert found.tolist() == [[turn * factor, factor, factor, factor]], "wrong result"
                figures["results"] += 1

    def keep_calling(self, wanted: int) -> Counter[str]:
        figures: Counter[str] = Counter()
        while figures["calls"] < wanted:
            try:
                self.play_round(figures)
            except ferrule.ClosedError:
                figures["closed"] += 1
        return figures

    def disturb(self) -> None:
        for name in ("scale_3.onnx", "scale_2.onnx"):
            time.sleep(0.02)
            self.session.reload(self.models / name)
            self.figures["reloads"] += 1
        self.options.terminate = True
        time.sleep(0.0002)
        self.options.terminate = False
        old, self.session = self.session, self.open()
        old.close()


def main(models: Path, wanted: int) -> None:
    race = Race(models)
    with concurrent.futures.ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(race.keep_calling, wanted // CALLERS + 1) for _ in range(CALLERS)]
        while not all(caller.done() for caller in callers):
            race.disturb()
    for caller in callers:
        race.figures.update(caller.result())
    race.session.close()
    race.options.close()
    # A cancelled future is done for its caller before the thread that delivers results releases its handle.
    limit = time.monotonic() + 10
    while ferrule.counters().live_handles and time.monotonic() < limit:
        gc.collect()
        time.sleep(0.01)
    race.figures["live_handles"] = ferrule.counters().live_handles
    print(*(f"{name}={count}" for name, count in race.figures.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
