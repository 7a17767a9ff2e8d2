"""Ways to open a model, and to choose its inputs and outputs."""

import importlib.util
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.conformance import Case, Files, Spec, oracle
from tests.models._build import parse, write


def cases(files: Files) -> Iterator[Case]:
    yield from ports(files)
    yield from sources(files)
    # Not every platform has these two packages.
    if importlib.util.find_spec("onnxruntime_extensions"):
        yield from custom_operators(files)
    if importlib.util.find_spec("onnxruntime_ep_openvino"):
        yield from plugin(files)


def ports(files: Files) -> Iterator[Case]:
    x = np.arange(1, 9, dtype=np.float32).reshape(2, 4)
    model, both = files.model("two_outputs"), {"double": 2 * x, "negative": -x}
    yield Case(
        "outputs come in the model's order", model, {"x": x}, both, specs={"x": Spec("float32[batch, 4]")}
    )
    yield Case("a subset of the outputs", model, {"x": x}, {"negative": -x}, outputs=["negative"])
    backwards = dict(reversed(both.items()))
    yield Case("outputs come in the order asked for", model, {"x": x}, backwards, outputs=list(backwards))
    yield Case("an output that is an input", files.model("passthrough"), {"x": x}, {"x": x, "y": -x})
    inputs = {"b": np.array([2], np.int32), "a": np.array([8], np.int32)}
    yield Case("inputs in another order", files.model("div"), inputs, {"y": np.array([4], np.int32)})

    model, specs = files.model("with_default"), {"bias": Spec("float32[4]", optional=True)}
    yield Case("a default is used", model, {"x": x}, {"y": x + x[0]}, specs=specs)
    yield Case("a default is overridden", model, {"x": x, "bias": x[1]}, {"y": x + x[1]})

    inputs = {f"x{index}": np.array([index % 7], np.float32) for index in range(5000)}
    expected, specs = {"y": sum(inputs.values())}, {"x4999": Spec("float32[1]")}
    yield Case(
        "5,000 inputs",
        files.model("inputs_5000"),
        inputs,
        expected,
        specs=specs,
        options={"optimization": "none"},
    )

    write(
        files.scratch, "names", '(float[2,4] "in 😀:0") => (float[2,4] "出/力") { "出/力" = Neg("in 😀:0") }'
    )
    yield Case("names in other scripts", files.scratch / "names.onnx", {"in 😀:0": x}, {"出/力": -x})


def sources(files: Files) -> Iterator[Case]:
    mlp, inputs = files.model("mlp"), {"x": np.random.default_rng(0).random((3, 16), np.float32)}
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(mlp).graph.initializer}
    hidden1 = np.maximum(inputs["x"] @ weights["w1"] + weights["b1"], 0)
    expected = {"y": np.maximum(hidden1 @ weights["w2"] + weights["b2"], 0) @ weights["w3"] + weights["b3"]}

    odd_path = files.scratch / "my модель 😀.onnx"
    odd_path.write_bytes(mlp.read_bytes())
    saving = onnxruntime.SessionOptions()
    saving.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    saving.optimized_model_filepath = str(ort_file := files.scratch / "mlp.ort")
    onnxruntime.InferenceSession(mlp, saving)
    external, data = files.model("external"), {"external_data.external.data": files.models / "external.data"}
    tuned = {"threads": 2, "execution_mode": "parallel", "optimization": "none", "arena": False}
    for name, model, settings in (
        ("a file", mlp, {}),
        ("bytes", mlp, {"from_bytes": True}),
        ("a path with spaces and other scripts", odd_path, {}),
        ("an ORT file", ort_file, {}),
        ("ORT bytes", ort_file, {"from_bytes": True}),
        ("external data beside the file", external, {}),
        ("external data for bytes", external, {"from_bytes": True, "options": data}),
        ("the engine's options", mlp, {"options": tuned}),
        ("a batching session", mlp, {"options": {"max_batch": 8}}),
        ("a timeout that does not pass", mlp, {"timeout": 120}),
    ):
        yield Case(name, model, inputs, expected, atol=1e-5, **settings)

    options = {"expose": ["hidden1"]}
    yield Case("an inner value", mlp, inputs, {**expected, "hidden1": hidden1}, options=options, atol=1e-5)
    only = {"hidden1": hidden1}
    yield Case("only an inner value", mlp, inputs, only, options=options, outputs=["hidden1"], atol=1e-5)

    digits = files.model("digits")
    inputs = {"pixels": np.loadtxt(files.models / "digits.txt", np.float32)[:, 1:]}
    yield Case("handwritten digits", digits, inputs, oracle.run(digits, inputs), atol=1e-6)


def custom_operators(files: Files) -> Iterator[Case]:
    (folder,) = importlib.util.find_spec("onnxruntime_extensions").submodule_search_locations
    proto = parse("(string[n] x) => (string[n] y) { y = ai.onnx.contrib.StringUpper(x) }")
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.contrib", 1))
    onnx.save(proto, upper := files.scratch / "upper.onnx")
    quiet, loud = (np.array([word], object) for word in ("quiet", "QUIET"))
    options = {"custom_ops": [str(next(Path(folder).glob("*.so")))]}
    # That library is also a Python module, so it loads only where Python's symbols are.
    python = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
    if ".so" in python.suffixes and python.exists():
        settings = {"options": options, "environment": {"LD_PRELOAD": str(python)}}
        yield Case("a library of custom operators", upper, {"x": quiet}, {"y": loud}, **settings)


def plugin(files: Files) -> Iterator[Case]:
    import onnxruntime_ep_openvino

    # The plugin has a device only on Intel's CPUs.
    options = {"plugins": [onnxruntime_ep_openvino.get_library_path()], "provider": ["openvino", "cpu"]}
    x = np.float32([[1, 2, 3, 4]])
    yield Case("a plugin provider", files.model("scale_2"), {"x": x}, {"y": 2 * x}, options=options)
