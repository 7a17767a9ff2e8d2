"""A session that has a transform takes images for its input."""

import pickle
import time

import ferrule
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.models._build import parse

from .samples import encode, noise, picture

PIXELS = [noise(4, 6, 3, seed=seed) for seed in range(3)]
FILES = [encode(Image.fromarray(pixels)) for pixels in PIXELS]
EXPECTED = (np.stack(PIXELS).transpose(0, 3, 1, 2) - np.float32(100)) / 2
HALVED = {"mean": 100, "scale": 0.5}


def identity(dims="n,3,4,6", dtype="float"):
    return parse(f"({dtype}[{dims}] x) => ({dtype}[{dims}] y) {{ y = Identity(x) }}").SerializeToString()


@pytest.mark.parametrize("options", [{}, {"isolated": True}, {"max_batch": 8}], ids=str)
def test_an_input_takes_every_form_of_image_and_still_its_tensor(options, tmp_path):
    paths = [tmp_path / f"{n}.png" for n in range(3)]
    for path, file in zip(paths, FILES, strict=True):
        path.write_bytes(file)
    with ferrule.Session(identity(), image=HALVED, **options) as session:
        assert [(spec.type, spec.takes_images) for spec in session.inputs] == [("float32[n, 3, 4, 6]", True)]
        mixed = [str(paths[0]), Image.fromarray(PIXELS[1]), PIXELS[2]]
        for batch in (FILES, paths, mixed, np.array(FILES, object), pd.Series(map(str, paths)), EXPECTED):
            np.testing.assert_array_equal(session.run({"x": batch})["y"], EXPECTED)
            np.testing.assert_array_equal(session.submit({"x": batch}).result()["y"], EXPECTED)
        for one in (FILES[0], paths[0], Image.open(paths[0]), np.frombuffer(FILES[0], np.uint8)):
            np.testing.assert_array_equal(session.run({"x": one})["y"], EXPECTED[:1])
        np.testing.assert_array_equal(session.run({"x": list(EXPECTED)})["y"], EXPECTED)
        assert session.run({"x": []})["y"].shape == (0, 3, 4, 6)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(session)).run({"x": FILES})["y"], EXPECTED)


def test_a_column_of_a_table_holds_the_files():
    table = [{"id": number, "x": file} for number, file in enumerate(FILES)]
    session = ferrule.Session(identity(), image=HALVED)
    for rows in (table, pd.DataFrame(table)):
        np.testing.assert_array_equal(session.run(rows)["y"], EXPECTED)


def test_a_bound_call_still_takes_tensors():
    out = np.empty(EXPECTED.shape, np.float32)
    ferrule.Session(identity(), image=HALVED).bind({"x": EXPECTED.copy()}, {"y": out})()
    np.testing.assert_array_equal(out, EXPECTED)


def test_a_caffe_nets_own_transform_is_enough_and_the_options_go_over_it(tmp_path):
    (net := tmp_path / "net.prototxt").write_text("""
        layer { name: "in" type: "Data" top: "data" transform_param { crop_size: 4 mean_value: [1, 2, 3] } }
        layer { name: "same" type: "Power" bottom: "data" top: "same" }""")
    pixels = noise(4, 4, 3)
    expected = (pixels[..., ::-1] - np.float32([1, 2, 3])).transpose(2, 0, 1)
    for options, wanted in [({}, expected), ({"mirror": True}, expected[..., ::-1])]:
        found = ferrule.Session(net, image=options).run({"data": encode(Image.fromarray(pixels))})
        np.testing.assert_array_equal(found["same"][0], wanted)


def test_a_uint8_model_gets_its_own_dtype_and_layout():
    session = ferrule.Session(identity("n,4,6,3", "uint8"), image={"filter": "bilinear"})
    np.testing.assert_array_equal(session.run({"x": FILES})["y"], PIXELS, strict=True)


def test_every_input_that_the_transform_fits_takes_images():
    model = parse("""(float[n,3,4,6] a, float[n,1,4,6] mask, float[n,3,4,6] b) => (float[n,3,4,6] y) {
        difference = Sub(a, b)
        y = Mul(difference, mask)
    }""")
    session = ferrule.Session(model.SerializeToString(), image=HALVED)
    assert [spec.takes_images for spec in session.inputs] == [True, False, True]
    found = session.run({"a": FILES[0], "mask": np.ones((1, 1, 4, 6), np.float32), "b": FILES[1]})
    np.testing.assert_array_equal(found["y"][0], EXPECTED[0] - EXPECTED[1])


def test_callers_files_are_joined_and_a_bad_one_fails_only_its_caller():
    session = ferrule.Session(identity(), image=HALVED, max_batch=64, concurrency=1)
    slow = [encode(picture(1200, 1200), "JPEG")] * 8
    first = session.submit({"x": slow})
    good = [session.submit({"x": FILES[n % 3]}) for n in range(12)]
    first.result()
    for n, future in enumerate(good):
        np.testing.assert_array_equal(future.result()["y"][0], EXPECTED[n % 3])
    assert session.stats()["batches"] < 13

    futures = [session.submit({"x": files}) for files in (slow, FILES, [FILES[0], b"text"], FILES)]
    error = futures[2].exception()
    assert (error.input, error.index) == ("x", 1)
    assert str(error).startswith('input "x": image 1: it is neither JPEG')
    for future in futures[1::2]:
        np.testing.assert_array_equal(future.result()["y"], EXPECTED)


def test_a_deadline_stops_the_decoding():
    session, file = ferrule.Session(identity(), image=HALVED, threads=1), encode(picture(3000, 3000), "JPEG")
    start = time.process_time()
    session.run({"x": file})
    one = time.process_time() - start
    with pytest.raises(ferrule.DeadlineError):
        session.run({"x": [file] * 200}, timeout=0.05)
    assert time.process_time() - start < 50 * one + 0.5


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ferrule.NotFoundError, match='input "x": image 1: ') as caught:
        ferrule.Session(identity(), image=HALVED).run({"x": [FILES[0], tmp_path / "lost.jpg"]})
    assert (caught.value.input, caught.value.index, caught.value.file) == ("x", 1, str(tmp_path / "lost.jpg"))


def test_more_files_than_a_fixed_batch_holds_are_refused():
    with pytest.raises(ferrule.SpecError, match='input "x": axis 0 is 3, not 1'):
        ferrule.Session(identity("1,3,4,6"), image=HALVED).run({"x": FILES})


def test_without_a_transform_the_error_says_how_to_get_one():
    with pytest.raises(ferrule.SpecError, match='To pass image files, give the session "image" options'):
        ferrule.Session(identity()).run({"x": FILES})


@pytest.mark.parametrize(
    ("dims", "options", "words"),
    [
        ("n,3,4,6", {"color": "gray"}, r'gives \[batch, 1, 4, 6\], but input "x" is float32\[n, 3, 4, 6\]'),
        ("n,16", {"mirror": True}, "images need an input of rank 4"),
        ("n,3,4,6", {"colour": "bgr"}, 'did you mean "color"'),
        ("n,3,4,6", {"like": "keras"}, '"image.like": expected one of torchvision'),
        ("n,3,4,6", {"mean_file": "lost.binaryproto"}, "lost.binaryproto"),
    ],
)
def test_image_options_that_cannot_work_fail_the_open(dims, options, words):
    with pytest.raises(ferrule.Error, match=words):
        ferrule.Session(identity(dims), image=options)


def test_a_reload_may_drop_the_transform_only_while_no_caller_has_passed_images(tmp_path):
    (plain := tmp_path / "plain.onnx").write_bytes(identity())
    ferrule.pack(plain, tmp_path / "p.zip", session_options={"image": HALVED})
    ferrule.Session(tmp_path / "p.zip").reload(plain)

    session = ferrule.Session(tmp_path / "p.zip")
    session.run({"x": FILES})
    session.reload(tmp_path / "p.zip")
    with pytest.raises(ferrule.ModelError, match='input "x" no longer takes images'):
        session.reload(plain)
    session.reload(plain, image={"mean": 100})
    np.testing.assert_array_equal(session.run({"x": FILES})["y"], 2 * EXPECTED)
