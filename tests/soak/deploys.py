"""Usage: python -m tests.soak.deploys MODELS SECONDS.

Deploys another version of a model while a session reloads it, by swapping a link or by overwriting a file.
The reload may fail, but every run must give the result of one whole version, and the next reload must work.
"""

import random
import shutil
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule

from tests.soak.support import ones, rounds, run_soak, save_model, version_of

VERSIONS = (1, 2)
ONE_DATA_FILE = {"save_as_external_data": True, "location": "weights"}
MANY_DATA_FILES = {"save_as_external_data": True, "all_tensors_to_one_file": False}


def swap_link(folder: Path, version: int) -> None:
    (folder / "next").symlink_to(str(version))
    (folder / "next").rename(folder / "current")


def overwrite(name: str) -> Callable[[Path, int], None]:
    """Copies as `cp` does, by truncating first. No reader could detect a writer that had paused otherwise."""

    def deploy(folder: Path, version: int) -> None:
        if not (folder / "current").exists():
            shutil.copytree(folder / str(version), folder / "current")
        shutil.copyfile(folder / str(version) / name, folder / "current" / name)

    return deploy


# How the model is saved, how it is deployed, and the session's options.
CASES = [
    (MANY_DATA_FILES, swap_link, {}),
    (MANY_DATA_FILES, swap_link, {"isolated": True}),
    (ONE_DATA_FILE, overwrite("weights"), {}),
    ({}, overwrite("model.onnx"), {}),
    ({}, overwrite("model.onnx"), {"isolated": True}),
    ({}, overwrite("model.onnx"), {"expose": ["p0"]}),
]


def soak(_models: Path, scratch: Path, seconds: float) -> Counter[str]:
    counts, chance = Counter(deploys=0, refused=0), random.Random(1)
    for number, (how, deploy, options) in enumerate(CASES):
        folder = scratch / str(number)
        for version in VERSIONS:
            save_model(folder / str(version) / "model.onnx", version, **how)
        deploy(folder, VERSIONS[1])
        path, load_seconds = folder / "current/model.onnx", 0.0
        with ferrule.Session(path, threads=1, **options) as session, ThreadPoolExecutor(1) as pool:
            for turn in rounds(seconds / len(CASES), at_least=2):
                version = VERSIONS[turn % 2]
                reloading = pool.submit(session.reload, path)
                # Files are read early in a load, so short delays are made the likelier.
                time.sleep(load_seconds * chance.random() ** 3)
                deploy(folder, version)
                assert version_of(session.run(ones())) in VERSIONS, f"case {number} mixed two versions"
                if failure := reloading.exception():
                    assert isinstance(failure, ferrule.Error), failure
                    assert not isinstance(failure, ferrule.InternalError), failure
                    counts["refused"] += 1
                assert version_of(session.run(ones())) in VERSIONS, f"case {number} mixed two versions"
                start = time.monotonic()
                session.reload(path)
                load_seconds = time.monotonic() - start
                assert version_of(session.run(ones())) == version
                counts["deploys"] += 1
    return counts


if __name__ == "__main__":
    run_soak(soak)
