"""How `ferrule run` reads NumPy's files, JSON and images."""

import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.conformance import oracle
from tests.models._build import write

NUMPY_DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NUMPY_DTYPES += ["float16", "float32", "float64", "bool"]
X = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "C"), ("<", "F"), (">", "F")])
def test_an_npy_file_reads_alike_in_every_byte_and_axis_order(ferrule, models, dtype, byte_order, order):
    np.save("x.npy", X.astype(np.dtype(dtype).newbyteorder(byte_order), order))
    assert ferrule.json("run", models / f"identity_{dtype}.onnx", "x.npy") == {"y": X.astype(dtype).tolist()}


@pytest.mark.parametrize("dtype", ["<U3", ">U3", "S6"])
def test_numpy_strings_are_read_as_text(ferrule, models, dtype):
    texts = [["a😀b", ""], ["a\0b", "é"]]
    array = np.char.encode(texts, "utf-8") if dtype == "S6" else np.array(texts, dtype)
    np.save("x.npy", np.asfortranarray(array))
    assert ferrule.json("run", models / "identity_string.onnx", "x.npy") == {"y": texts}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_file_gives_its_arrays_by_name(ferrule, models, save):
    save("in.npz", b=np.array([2, 5], np.int32), a=np.array([8, 15], np.int32))
    assert ferrule.json("run", models / "div.onnx", "in.npz") == {"y": [4, 3]}
    assert ferrule.json("run", models / "div.onnx", "a=in.npz", "b=[1, 3]") == {"y": [8, 5]}


def test_another_dtype_needs_cast_and_a_cast_that_overflows_is_refused(ferrule, models):
    np.save("x.npy", np.array([1.5, -2]))
    assert "float64" in (message := ferrule.error("run", models / "relu_any.onnx", "x.npy"))
    assert "--cast" in message
    assert ferrule.json("run", models / "relu_any.onnx", "x.npy", "--cast") == {"y": [1.5, 0]}
    np.save("x.npy", np.array([1, 300]))
    assert "300" in ferrule.error("run", models / "identity_uint8.onnx", "x.npy", "--cast")


def saved(save, array):
    save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        pytest.param(b"", "it is empty", id="empty"),
        pytest.param(saved(np.save, np.ones(9, np.float32))[:-1], "cut off", id="cut-off npy"),
        pytest.param(saved(np.save, np.ones(9, np.float32))[:20], "header", id="cut-off header"),
        pytest.param(saved(np.savez, np.ones(9, np.float32))[:-30], "Zip", id="cut-off npz"),
        pytest.param(
            saved(np.savez, np.ones(9, np.float32)).replace(b"\x80?", b"\x81?"), "checksum", id="crc"
        ),
        pytest.param(saved(np.save, np.array([None])), "pickled", id="pickle"),
        pytest.param(saved(np.save, np.zeros(1, "f4,f4")), "records", id="records"),
        pytest.param(b"%PDF-1.7\xff\xff", "not a .npy, .npz or image file", id="pdf"),
        pytest.param(b"[1,\n 2 3]", "line 2", id="syntax"),
        pytest.param(b"[" * 100_000, "nested", id="deep"),
        pytest.param(b"[[1, 2], [3]]", "axis 1 is ragged: [1] is a list of 1", id="ragged"),
        pytest.param(b"[[1, 2], [3, null]]", "[1][1] is null", id="null"),
        pytest.param(b"[1e39]", "float32 cannot hold", id="overflow"),
    ],
)
def test_a_bad_file_is_refused_by_name_with_the_cause(ferrule, models, contents, cause):
    Path("bad file").write_bytes(contents)
    message = ferrule.error("run", models / "relu_any.onnx", "bad file")
    assert '"bad file"' in message
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_reads_alike_with_a_bom_and_crlf(ferrule, models, encoding):
    text = json.dumps({"x": ["é😀", "a\0b"]}, indent=2, ensure_ascii=False)
    Path("in.json").write_text(text, encoding, newline="\r\n")
    assert ferrule.json("run", models / "identity_string.onnx", "in.json") == {"y": ["é😀", "a\0b"]}


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("int64", "[-9223372036854775808, 9007199254740993, 2.0]", [-(2**63), 2**53 + 1, 2]),
        ("uint64", "[18446744073709551615]", [2**64 - 1]),
        ("float32", '[NaN, Infinity, "-Infinity", 0.1]', ["NaN", "Infinity", "-Infinity", 0.1]),
        ("float64", "[0.30000000000000004, 5e-324]", [0.1 + 0.2, 5e-324]),
        ("bfloat16", "[1.5, -256]", [1.5, -256]),
        ("bool", "[true, 0]", [True, False]),
        ("float32", "-3", -3),
        ("string", '"a=b"', "a=b"),
    ],
)
def test_json_takes_the_specs_dtype_and_loses_nothing(ferrule, models, dtype, given, expected):
    assert ferrule.json("run", models / f"identity_{dtype}.onnx", f"x={given}") == {"y": expected}


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("sequence", {"items": [[1], [2, 3]]}, {"same": [[1], [2, 3]], "count": 2}),
        ("optional", {"x": None}, {"present": False, "y": None}),
        ("optional", {"x": [1]}, {"present": True, "y": [1]}),
        ("map", {"scores": {"b": 2}}, {"y": [[0, 2, 0]]}),
        ("map_int64", {"scores": {"3": 2}}, {"y": [[0, 0, 2]]}),
        (
            "sparse",
            {"x": {"shape": [3, 4], "values": [2], "indices": [[1, 0]]}},
            {"y": [[0, 0], [2, 4], [0, 0]]},
        ),
        ("identity_int4", {"x": [-8, 7, 1]}, {"x": [-8, 7, 1]}),
        ("with_default", [[0, 0, 0, 0]], {"y": [[1, 2, 3, 4]]}),
        ("relu", [], {"y": []}),
    ],
)
def test_json_on_standard_input_carries_every_kind_of_value(ferrule, models, model, given, expected):
    assert ferrule.json("run", models / f"{model}.onnx", "-", input=json.dumps(given)) == expected


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["[1]"], "a=, b="),
        (["a=[1]"], 'missing input "b"'),
        (["a=[1]", "bb=[1]"], 'did you mean "b"'),
        (['{"a": [1], "b": [1], "a": [2]}'], '"a" is named twice'),
        (["a=[1.5]", "b=[1]"], "[0] is 1.5, which int32 cannot hold"),
        (["a=gone.npy"], '"gone.npy": No such file'),
    ],
)
def test_inputs_that_do_not_fit_the_model_say_what_to_fix(ferrule, models, words, cause):
    assert cause in ferrule.error("run", models / "div.onnx", *words)


def test_a_file_may_have_an_equals_sign_in_its_name(ferrule, models):
    Path("day=1.json").write_text("[-1, 2]")
    assert ferrule.json("run", models / "relu_any.onnx", "day=1.json") == {"y": [0, 2]}
    assert ferrule.json("run", models / "relu_any.onnx", "x=day=1.json") == {"y": [0, 2]}


def test_images_become_one_batch_through_the_transform(ferrule, models, convnet):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(f"{index}.png")
    transform = ["--image", "color=bgr", "--image", "mean=104,117,123", "--image", "scale=0.01"]
    found = ferrule.json("run", *convnet, "0.png", "1.png", *transform)

    peer = cv2.dnn.readNetFromCaffe(str(convnet[0]), str(convnet[2]))
    peer.setInput(
        cv2.dnn.blobFromImages([cv2.imread("0.png"), cv2.imread("1.png")], 0.01, mean=(104, 117, 123))
    )
    np.testing.assert_allclose(found["prob"], peer.forward(), atol=1e-4)


def test_an_image_takes_its_size_layout_and_dtype_from_the_spec(ferrule, tmp_path):
    write(tmp_path, "grey", "(uint8[1,2,3,1] x) => (uint8[1,2,3,1] y) { y = Identity(x) }")
    Image.new("RGB", (40, 30), (90, 90, 90)).save("photo.jpg")
    result = ferrule.start("run", "grey.onnx", "photo.jpg", "--json")
    expected = oracle.run(tmp_path / "grey.onnx", {"x": np.full((1, 2, 3, 1), 90, np.uint8)})
    assert json.loads(result.stdout) == {"y": expected["y"].tolist()}
    assert "pixels from 0 to 255" in result.stderr


def test_a_bad_image_is_named(ferrule, convnet):
    Image.new("RGB", (8, 8)).save("good.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:30])
    assert '"cut.png"' in ferrule.error("run", *convnet, "good.png", "cut.png")
