"""Plain functions, which run in the Python engine, and what holds for every package of that form."""

import importlib
import json
import sys
import threading
import zipfile
from pathlib import Path

import ferrule
import numpy as np
import pandas as pd
import pytest
import scipy
import scipy.special
from PIL import Image

from .support import assert_close, opened

pytestmark = pytest.mark.usefixtures("cached_bytecode")

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


def types(specs):
    return {spec.name: spec.type for spec in specs}


def test_a_functions_parameters_and_keys_name_the_inputs_and_outputs(export):
    def score(rows, weights, scale):
        return {"score": rows @ weights * scale, "large": rows[rows > 5]}

    weights = np.array([1, 2, 3], np.float32)
    session = opened(export(score, (ROWS, weights, 2.0)))
    assert types(session.inputs) == {
        "rows": "float32[batch, 3]",
        "weights": "float32[3]",
        "scale": "float64[]",
    }
    assert types(session.outputs) == {"score": "float32[batch]", "large": "float32[?]"}
    outputs = session.run({"rows": [[1, 1, 6]], "weights": weights, "scale": 0.5})
    assert (outputs["score"].tolist(), outputs["large"].tolist()) == ([10.5], [6])


def test_a_size_that_the_function_insists_on_is_fixed(export):
    session = opened(export(lambda x: (x.reshape(2, 6), x.sum()), ROWS))
    assert types(session.inputs) == {"x": "float32[4, 3]"}
    assert types(session.outputs) == {"output_0": "float32[2, 6]", "output_1": "float32[]"}


def test_a_function_of_a_table_gets_its_dtypes_back(export):
    def describe(table):
        return pd.DataFrame({"code": table["plan"].cat.codes, "bits": table["flags"] & 2})

    table = pd.DataFrame({"plan": pd.Categorical(["pro"], ["team", "pro"]), "flags": [3]})
    outputs = opened(export(describe, table)).run([{"flags": 6, "plan": "team"}, {"flags": 1, "plan": None}])
    assert (outputs["code"].tolist(), outputs["bits"].tolist()) == ([0, -1], [2, 0])


def test_a_function_with_a_transform_and_labels_names_image_files(export):
    for colour in ("red", "blue", "lime"):
        Image.new("RGB", (9, 7), colour).save(f"{colour}.png")
    transform = ferrule.ImageTransform(width=4, height=4)
    result = export(
        lambda x: x.mean(axis=(2, 3)), ["red.png", "blue.png"], transform=transform, labels=list("RGB")
    )
    assert opened(result).run({"x": ["lime.png", "red.png"]})["label"].tolist() == ["G", "R"]


def test_the_package_carries_the_callers_modules_and_pins_their_libraries(export, monkeypatch):
    Path("own").mkdir()
    Path("own/scaling.py").write_text("from scipy import special\ndef squash(x): return special.expit(x)")
    Path("own/scoring.py").write_text("import scaling\ndef score(x): return scaling.squash(x) * 2")
    monkeypatch.syspath_prepend("own")
    result = export(importlib.import_module("scoring").score, ROWS)
    del sys.modules["scoring"], sys.modules["scaling"]
    Path("own").rename("gone")

    # This interpreter can import neither Ferrule nor cloudpickle.
    Path("blocked").mkdir()
    for module in ("ferrule", "cloudpickle"):
        Path(f"blocked/{module}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(Path("blocked").absolute()))
    assert_close(opened(result).run({"x": -ROWS})["output"], 2 * scipy.special.expit(-ROWS))
    with zipfile.ZipFile(result.path) as package:
        assert package.read("0/requirements.lock").decode() == f"scipy=={scipy.__version__}\n"
        versions = json.loads(package.read("config.json"))["platform_version_semver"]
    assert versions == f"{sys.version_info.major}.{sys.version_info.minor}.x"
    with pytest.raises(ferrule.UnsupportedError, match="trust_package"):
        ferrule.Session(result.path).run({"x": ROWS})


def test_what_cannot_be_pickled_is_named(export):
    lock = threading.Lock()
    with pytest.raises(ferrule.UnsupportedError, match=r"not python: TypeError: cannot pickle .*lock"):
        export(lambda x: x + lock.locked(), ROWS)


@pytest.mark.parametrize(
    ("model", "example", "message"),
    [
        ("model.onnx", ROWS, "cannot export a str.*use ferrule.pack"),
        (lambda x: x + np.random.default_rng().random(x.shape), ROWS, "does not repeat its own answers"),
        (lambda x: {}, ROWS, "no outputs"),
        (lambda x: None, ROWS, "is no tensor"),
        (lambda x: x.squeeze(), ROWS, r"output \(float32, rank 1\) for a batch of 1"),
        (lambda x: x, [object()], "is no tensor"),
        (lambda: 1, (), "the example is empty"),
    ],
)
def test_what_cannot_be_a_package_is_refused(export, model, example, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        export(model, example)


def test_labels_must_fit_an_output(export):
    with pytest.raises(ferrule.ArgumentError, match=r"2 labels, but no output .*output \[4, 3\]"):
        export(lambda x: x, ROWS, labels=["a", "b"])
