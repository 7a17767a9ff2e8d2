"""Files that are no model are refused quickly, with words that name them and advice that works."""

import json
import pickle
import zipfile

import ferrule
import joblib
import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression

from tests.packages.support import adder

from .loading import in_new_process

HUGE = {
    "m.onnx": (b"\x08\x08", 2_200_000_000, "LimitError", "2 GiB; save a larger ONNX model"),
    "m.gguf": (b"GGUF", 2_500_000_000, "ModelError", "GGUF file"),
    "m.safetensors": (b"\x10\0\0\0\0\0\0\0{", 1_500_000_000, "ModelError", "safetensors"),
    "rows.csv": (b"a,b\n" * 2000, 1_500_000_000, "ModelError", "text that starts with"),
    "package/config.json": (b"{", 1_500_000_000, "LimitError", "config.json: it has 1500000000 bytes"),
    "package/manifest.json": (b"{", 1_500_000_000, "LimitError", "manifest.json: it has 1500000000 bytes"),
    "package/0/data/model.onnx": (b"\x08\x08", 2_200_000_000, "LimitError", "model.onnx: it has"),
    "m.zip": (b"PK\x03\x04", 1_200_000_000, "ModelError", "cut off or damaged"),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_file_is_refused_without_being_read(name, tmp_path):
    head, size, kind, words = HUGE[name]
    adder(tmp_path / "package")
    with (tmp_path / name).open("wb") as sparse_file:
        sparse_file.write(head)
        sparse_file.truncate(size)
    code = """
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        try:
            ferrule.Session(sys.argv[1], threads=1)
        except ferrule.Error as error:
            print(type(error).__name__, error)
    """
    printed = in_new_process(code, tmp_path / name.split("/")[0])
    assert printed.startswith(kind)
    assert words in printed


@pytest.mark.parametrize("compress", [0, 1, 3, 9, ("lzma", 3), "pickle"], ids=str)
def test_a_pickle_names_the_converter_that_makes_it_usable(compress, tmp_path):
    x, path = np.float32([[1], [2], [4]]), tmp_path / "model.joblib"
    fitted = LinearRegression().fit(x, 3 * x[:, 0])
    if compress == "pickle":
        path.write_bytes(pickle.dumps(fitted))
    else:
        joblib.dump(fitted, path, compress=compress)
    with pytest.raises(ferrule.ModelError, match=r"pickle.*skl2onnx for scikit-learn"):
        ferrule.Session(path)
    (found,) = ferrule.Session(to_onnx(joblib.load(path), x).SerializeToString()).run({"X": x}).values()
    np.testing.assert_allclose(found, 3 * x, rtol=1e-5)


@pytest.mark.parametrize(
    "names",
    [
        ["m/archive_format", "m/models/model.json", "m/data/weights/weight_0"],
        ["serialized_exported_program.json"],
    ],
)
def test_a_pt2_file_is_called_by_its_name(names, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.pt2", "w") as archive:
        for name in names:
            archive.writestr(name, json.dumps({}))
    with pytest.raises(ferrule.ModelError, match=r"torch\.export file is a program.*trust_package"):
        ferrule.Session(tmp_path / "m.pt2")


@pytest.mark.parametrize("isolated", [False, True])
def test_a_bad_library_of_a_package_is_called_by_its_place_there(isolated, tmp_path):
    package = adder(tmp_path, custom_ops=["broken.so"])
    (package / "0/ops").mkdir()
    (package / "0/ops/broken.so").write_bytes(b"no library" * 20)
    with pytest.raises(ferrule.Error, match=r"0/ops/broken\.so") as failure:
        ferrule.Session(package, trust_package=True, isolated=isolated)
    assert "/proc" not in str(failure.value)
