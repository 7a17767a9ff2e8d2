"""TorchScript and `torch.export` models, against PyTorch's own results. A session takes seconds to open."""

import json
import re
import zipfile

import ferrule
import ml_dtypes
import numpy as np
import pytest

from tests.packages.support import spec
from tests.toolchain import library, run

from .support import (
    HERE,
    TORCH,
    WITH_TORCH,
    X,
    assert_same,
    python_package,
    recorded,
    torch_models,
    torchscript_package,
)


@pytest.fixture
def with_scoring(monkeypatch):
    """Lets workers import scoring.py, which a model needs but nobody tells them to import."""
    monkeypatch.setenv("PYTHONPATH", str(HERE))


def opened(file, **options):
    return ferrule.Session(torch_models() / file, **WITH_TORCH, **options)


def shown(specs):
    return {each.name: (each.dtype, each.dims) for each in specs}


def test_a_script_takes_named_arguments_and_shows_what_its_types_say():
    session, (inputs, expected) = opened("named.pt"), recorded("named")
    assert shown(session.inputs) == {
        "x": (np.float32, None),
        "words": (object, (None,)),
        "times": (np.int64, ()),
        "bias": (np.float32, None),
    }
    assert [each.optional for each in session.inputs] == [False, False, True, True]
    assert session.metadata["unknown_dtypes"] == "x, bias, y, lengths"
    assert_same(session.run(inputs), expected)
    y = session.run({"x": np.array([1, 2], np.int16), "words": [], "times": 3, "bias": np.int16(1)}, ["y"])[
        "y"
    ]
    np.testing.assert_array_equal(y, np.array([4, 7], np.int16), strict=True)
    with pytest.raises(
        ferrule.EngineError, match=r"(?s)^the model raised \S*ValueError: times is negative.*forward"
    ):
        session.run({**inputs, "times": -1})
    assert_same(session.run(inputs), expected)


def test_a_script_takes_one_dict_and_gives_a_tuple_of_dicts():
    inputs, expected = recorded("mixed")
    assert_same(opened("mixed.pt").run(inputs), expected)


def test_options_declare_what_the_file_does_not_and_a_named_tuple_names_the_outputs(with_scoring):
    inputs, expected = recorded("fields")
    types = {"input_spec": {"x": "float32[batch, 4]"}, "output_spec": {"place": "int64[batch]"}}
    session = opened("fields.pt", max_batch=8, **types)
    assert shown(session.inputs) == {"x": (np.float32, ("batch", 4))}
    assert shown(session.outputs) == {"least": (np.float32, None), "place": (np.int64, ("batch",))}
    assert_same(session.run(inputs), expected)
    with pytest.raises(ferrule.SpecError, match="dtype is float64"):
        session.run({"x": inputs["x"].astype(float)})


def test_a_packed_script_takes_every_dtype_and_may_give_a_view(tmp_path):
    ferrule.pack(
        torch_models() / "transposed.pt",
        tmp_path / "p.zip",
        rename={"output": "y"},
        session_options=WITH_TORCH,
    )
    session = ferrule.Session(tmp_path / "p.zip", **WITH_TORCH)
    for dtype in (bool, "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", ml_dtypes.bfloat16):
        for x in (X, X[:0], np.ones(()), np.arange(60_000).reshape(200, 300) % 100):
            np.testing.assert_array_equal(
                session.run({"x": x.astype(dtype)})["y"], x.astype(dtype).T, strict=True
            )


def test_a_trace_shows_the_dtypes_of_its_example_and_runs_from_the_command():
    inputs, expected = recorded("traced")
    words = "-O", "trust_package=true", "-O", f"python={TORCH}", "--json"
    command, file = library().with_name("ferrule"), torch_models() / "traced.pt"
    printed = run(command, "run", file, inputs["input"].tolist(), *words, env={})
    np.testing.assert_allclose(json.loads(printed)["output"], expected["output"], atol=1e-5)
    session = ferrule.Session(file.read_bytes(), **WITH_TORCH)
    assert shown([*session.inputs, *session.outputs]) == dict.fromkeys(
        ["input", "output"], (np.float32, (None, None))
    )
    assert "unknown_dtypes" not in session.metadata


def test_an_exported_program_has_whole_specs_and_keeps_them_in_a_package(tmp_path, with_scoring):
    inputs, expected = recorded("structured")

    def by_rows(values):
        return {str(rows): {name: value[:rows] for name, value in values.items()} for rows in (5, 1)}

    # Packing fails unless the package gives these outputs.
    cases = {"test_input": by_rows(inputs), "test_output": by_rows(expected)}
    ferrule.pack(torch_models() / "structured.pt2", tmp_path / "p", session_options=WITH_TORCH, **cases)
    session = ferrule.Session(tmp_path / "p")
    assert (session.engine, session.metadata["package_platform"]) == ("none", "torch_export")
    tokens = session.inputs[0].dims[1]
    assert isinstance(tokens, str) and tokens != "batch"
    assert shown(session.inputs) == {
        "ids": (np.int64, ("batch", tokens)),
        "offset": (np.float32, ("batch", 3)),
    }
    assert shown(session.outputs) == {"scores": (np.float32, ("batch", 3)), "best": (np.int64, ("batch",))}


@pytest.mark.parametrize("file", ["traced.pt", "structured.pt2"])
def test_a_bare_file_needs_trust(file):
    with pytest.raises(ferrule.ModelError, match="is a program") as raised:
        ferrule.Session(torch_models() / file, python="/no/such/python")
    assert raised.value.option == "trust_package"


def test_a_checkpoint_is_told_from_a_model():
    with pytest.raises(ferrule.ModelError, match="checkpoint, which lacks the model's code"):
        opened("checkpoint.pt")


def test_custom_operators_come_from_an_option_and_travel_in_the_package(tmp_path):
    with pytest.raises(
        ferrule.ModelError, match=r'(?s)lacks an operator.*"custom_ops".*ferrule_test::triple'
    ):
        opened("custom.pt")
    inputs, expected = recorded("custom")
    np.testing.assert_allclose(expected["output"], inputs["x"] * 9)
    operators = tmp_path / "triple.so"
    operators.write_bytes((torch_models() / "triple.so").read_bytes())
    options = {**WITH_TORCH, "custom_ops": [operators]}
    ferrule.pack(torch_models() / "custom.pt", tmp_path / "p.zip", session_options=options)
    operators.unlink()
    assert_same(ferrule.Session(tmp_path / "p.zip", **WITH_TORCH).run(inputs), expected)


def test_the_device_takes_the_weights_and_the_inputs_that_are_not_for_the_cpu(tmp_path):
    # Every build of PyTorch has the device "meta".
    specs = [spec("x", [2, 3]), spec("y", [2, 3])], [spec("devices", [3], "string")]
    folder = torchscript_package(tmp_path, "devices", *specs, input_tensor_device={"x": "GPU", "y": "CPU"})
    session = ferrule.Session(folder, device="meta", **WITH_TORCH)
    assert session.run({"x": X, "y": X})["devices"].tolist() == ["meta", "meta", "cpu"]
    with pytest.raises(ferrule.UnsupportedError, match='cannot use "cuda:99"') as raised:
        ferrule.Session(folder, device="cuda:99", **WITH_TORCH)
    assert raised.value.option == "device"


def test_a_python_package_gets_pytorchs_default_device_and_may_give_tensors(tmp_path):
    code = """
    import torch
    def run(x):
        y = torch.tensor(x, device="cpu", requires_grad=True) * torch.get_num_threads()
        return {"y": y, "device": torch.empty(1).device.type}
    """
    folder = python_package(tmp_path, code, outputs=[spec("y", [2, 3]), spec("device", [], "string")])
    outputs = ferrule.Session(folder, device="meta", threads=1, **WITH_TORCH).run({"x": X})
    assert (outputs["y"].tolist(), outputs["device"]) == (X.tolist(), "meta")


def test_a_package_for_another_pytorch_names_both_versions(tmp_path):
    folder = torchscript_package(
        tmp_path, "transposed", [spec("x", [2, 3])], [], platform_version_semver="1.4.0"
    )
    installed = re.search(r"torch==(.*)", (TORCH / "installed.txt").read_text())[1]
    with pytest.raises(
        ferrule.UnsupportedError, match=f"PyTorch 1.4.0, but this is {installed}.*ignore_versions"
    ):
        ferrule.Session(folder, **WITH_TORCH)


def test_a_file_of_another_age_says_what_to_do(tmp_path):
    with (
        zipfile.ZipFile(torch_models() / "traced.pt") as new,
        zipfile.ZipFile(tmp_path / "m.pt", "w") as changed,
    ):
        for name in new.namelist():
            changed.writestr(name, b"999\n" if name.endswith("/version") else new.read(name))
    with pytest.raises(
        ferrule.ModelError, match=r'too old or too new.*save the model again.*option "python"'
    ):
        ferrule.Session(tmp_path / "m.pt", **WITH_TORCH)


def test_neuropods_oldest_files_say_what_to_do(test_data):
    with pytest.raises(
        ferrule.ModelError, match=r"PyTorch \S+ cannot load this TorchScript file, which may be too old"
    ):
        ferrule.Session(test_data / "neuropod/torchscript_strings_model", **WITH_TORCH)
