"""Packages, whole and damaged, and TensorFlow models against TensorFlow's own results."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tests.conformance import Case, Failure, Files, Spec
from tests.packages import support
from tests.packages.support import add_manifest, adder, recorded, zipped

WITH_TENSORFLOW = {"FERRULE_TENSORFLOW": str(support.TENSORFLOW)}


def cases(files: Files) -> Iterator[Case]:
    yield from onnx_packages(files)
    yield from damaged_packages(files)
    yield from (replace(case, environment=WITH_TENSORFLOW) for case in tensorflow(files))


def onnx_packages(files: Files) -> Iterator[Case]:
    folder = add_manifest(adder(files.scratch / "adder"))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    inputs, outputs = {"x": x, "y": x * 10}, {"out": x * 11}
    yield Case("a folder", folder, inputs, outputs, specs={"x": Spec("float32[rows, columns]")})
    by_hand = zipped(folder, "adder/", {"__MACOSX/adder/._config.json": b"\0\5\26\7"})
    yield Case("a zip with an enclosing folder", by_hand, inputs, outputs)
    yield Case("a zip's bytes", by_hand, inputs, outputs, from_bytes=True)
    failure = Failure("SPEC_MISMATCH", 'input "y": axis 0 (rows) is 1, but "x" has rows = 2')
    yield Case("declared symbols are enforced", folder, {"x": x, "y": x[:1]}, failure)


def damaged_packages(files: Files) -> Iterator[Case]:
    flipped = add_manifest(adder(files.scratch / "flipped"))
    support.flip(flipped / "0/data/model.onnx", 30)
    yield Case("a flipped byte", flipped, {}, Failure("BAD_MODEL", "0/data/model.onnx", "SHA-256"))
    cut = zipped(adder(files.scratch / "cut"))
    cut.write_bytes(cut.read_bytes()[:-40])
    yield Case("a cut-off zip", cut, {}, Failure("BAD_MODEL", "cut.zip", "cut off"))
    malformed = support.write(adder(files.scratch / "malformed"), {"config.json": b'{"name": "a",\n,}'})
    yield Case("a malformed config", malformed, {}, Failure("BAD_MODEL", "config.json", "line 2"))


def tensorflow(files: Files) -> Iterator[Case]:
    folder = support.tensorflow_models()
    features, scores = recorded("keras")
    specs = {"features": Spec("float32[?, 4]"), "scores": Spec("float32[?, 3]")}
    yield Case("a Keras SavedModel", folder / "keras", features, scores, specs=specs, atol=1e-6)
    for twin in support.twin_classifiers(files.scratch):
        specs = {"features": Spec("float32[batch, 4]"), "scores": Spec("float32[batch, 3]")}
        yield Case(f"one spec {twin.name}", twin, features, scores, specs=specs, atol=1e-6)
    yield Case("strings and a table from an asset", folder / "vocabulary", *recorded("vocabulary"))
    endless = {"trips": np.array(2**62)}
    yield Case("a deadline stops a loop", folder / "loop.pb", endless, Failure("DEADLINE"), timeout=0.1)
    yield Case("a missing input", folder / "frozen.pb", {}, Failure("SPEC_MISMATCH", 'missing input "x"'))
