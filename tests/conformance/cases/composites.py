"""Sequences, optionals, maps and sparse tensors, as inputs and as outputs."""

from collections.abc import Iterator

import numpy as np

from tests.conformance import Case, Coo, Csr, Files, Spec, oracle
from tests.models._build import write


def floats(*values: object) -> np.ndarray:
    return np.array(values, np.float32)


def cases(files: Files) -> Iterator[Case]:
    yield from sequences(files)
    yield from optionals(files)
    yield from maps(files)
    yield from classifiers(files)
    yield from sparse(files)


def sequences(files: Files) -> Iterator[Case]:
    specs = {"items": Spec("sequence<float32[?]>")}
    for name, items in (
        ("an empty sequence", []),
        ("a sequence of unequal lengths", [floats(1), floats(), floats(2, 3)]),
        ("a long sequence", [floats(index) for index in range(3000)]),
    ):
        expected = {"same": items, "count": np.array(len(items))}
        yield Case(name, files.model("sequence"), {"items": items}, expected, specs=specs)
    x = floats([1, 2], [3, 4], [5, 6])
    yield Case("a sequence that the model makes", files.model("split"), {"x": x}, {"rows": list(x)})

    for element, items in (
        ("string", [np.array(["a😀b", "a\0b"], object), np.array([], object)]),
        ("float16", [np.array([1.5], np.float16)]),
        ("int64", []),
    ):
        graph = f"(seq({element}[?]) x) => (seq({element}[?]) y) {{ y = Identity(x) }}"
        write(files.scratch, element, graph)
        yield Case(f"a sequence of {element}", files.scratch / f"{element}.onnx", {"x": items}, {"y": items})


def optionals(files: Files) -> Iterator[Case]:
    model, x = files.model("optional"), floats(1, 2)
    specs = {"x": Spec("optional<float32[?]>", optional=True)}
    yield Case("a present optional", model, {"x": x}, {"present": np.array(True), "y": x}, specs=specs)
    absent = {"present": np.array(False), "y": None}
    yield Case("an absent optional", model, {"x": None}, absent)
    yield Case("an optional that is left out", model, {}, absent)

    graph = "(optional(seq(float[?])) x) => (optional(seq(float[?])) y) { y = Identity(x) }"
    write(files.scratch, "nested", graph)
    for name, value in (("absent", None), ("empty", []), ("full", [x, x + 1])):
        yield Case(f"an optional sequence, {name}", files.scratch / "nested.onnx", {"x": value}, {"y": value})


def maps(files: Files) -> Iterator[Case]:
    inputs, specs = {"scores": {"c": 3.5, "a": 1.0, "😀": 9.0}}, {"scores": Spec("map<string, float32>")}
    yield Case("a map from strings", files.model("map"), inputs, {"y": floats([1, 0, 3.5])}, specs=specs)
    inputs, specs = {"scores": {3: 3.5, 2: -2.0, 1 << 40: 9.0}}, {"scores": Spec("map<int64, float32>")}
    yield Case(
        "a map from integers", files.model("map_int64"), inputs, {"y": floats([0, -2, 3.5])}, specs=specs
    )
    yield Case("an empty map", files.model("map_int64"), {"scores": {}}, {"y": floats([0, 0, 0])})


def classifiers(files: Files) -> Iterator[Case]:
    for name, features, key in (("zipmap", 4, "string"), ("logistic", 30, "int64")):
        model, inputs = files.model(name), {"x": np.random.default_rng(0).random((7, features), np.float32)}
        expected = oracle.run(model, inputs)
        rows = expected["output_probability"]
        labels = tuple(map(str, rows[0]))
        specs = {"output_probability": Spec(f"sequence<map<{key}, float32>>", labels=labels)}
        yield Case(f"ZipMap with {key} labels", model, inputs, expected, specs=specs, atol=1e-6)

        dense = {**expected, "output_probability": floats(*(list(row.values()) for row in rows))}
        specs = {"output_probability": Spec(f"float32[?, {len(labels)}]", labels=labels)}
        options = {"dense_maps": True}
        yield Case(
            f"dense maps with {key} labels", model, inputs, dense, options=options, specs=specs, atol=1e-6
        )

    model, inputs = files.model("zipmap"), {"x": floats([5.1, 3.5, 1.4, 0.2])}
    expected = oracle.run(model, inputs)
    yield Case("ZipMap does not leak", model, inputs, expected, atol=1e-6, repeat=100_000, isolate=False)


def sparse(files: Files) -> Iterator[Case]:
    dense = floats([0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, -1])
    weights = np.arange(1, 9, dtype=np.float32).reshape(4, 2)
    values, specs = dense[dense != 0], {"x": Spec("sparse float32[3, 4]")}
    for name, x in (
        ("COO", Coo(dense.shape, values, np.argwhere(dense))),
        ("CSR", Csr(dense.shape, values, dense.nonzero()[1], np.array([0, 1, 1, 3]))),
    ):
        yield Case(f"a {name} matrix", files.model("sparse"), {"x": x}, {"y": dense @ weights}, specs=specs)
