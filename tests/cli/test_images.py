"""Image files in every format, and a classifier's labels."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.models._build import write

SCORES = np.random.default_rng(0).standard_normal((2, 1000)).astype(np.float32)


@pytest.mark.parametrize("ending", ["webp", "bmp", "gif", "tiff"])
def test_any_format_is_read_and_the_folders_labels_are_shown(ferrule, models, ending):
    Image.new("RGB", (8, 8), "blue").save(f"a.{ending}", lossless=True)
    lines = ferrule.text("run", models / "image_folder", f"a.{ending}").splitlines()
    assert lines[:4] == [
        "logits: float32[1, 3]",
        "  0:  1.0  jay",
        "     -1.0  tabby, tabby cat",
        "     -1.0  tree frog",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dims", [(1000,), (1000, 1, 1)])
def test_packed_labels_give_the_five_best_of_each_row(ferrule, tmp_path, dims, encoding):
    tensor = f"float[n,{','.join(map(str, dims))}]"
    write(tmp_path, "m", f"({tensor} x) => ({tensor} y) {{ y = Identity(x) }}")
    Path("names.txt").write_text("".join(f"é, {n}\r\n" for n in range(1000)) + "\r\n", encoding, newline="")
    ferrule.text("pack", "m.onnx", "p.zip", "--labels", "names.txt")
    np.save("x.npy", SCORES.reshape(2, *dims))
    shown = [line.split("é, ") for line in ferrule.text("run", "p.zip", "x.npy").strip().splitlines()[1:]]
    assert [int(name) for _, name in shown] == np.argsort(-SCORES)[:, :5].ravel().tolist()
    scores = [float(score.split()[-1]) for score, _ in shown]
    np.testing.assert_allclose(scores, -np.sort(-SCORES)[:, :5].ravel(), atol=1e-5)
    assert np.shape(ferrule.json("run", "p.zip", "x.npy")["y"]) == (2, *dims)


def test_labels_find_their_output_and_a_bad_file_is_named(ferrule, models):
    Path("digits.txt").write_text("\n".join("abcdefghij"))
    for words in (["digits.txt"], ["p=digits.txt", "--rename", "probabilities=p"]):
        ferrule.text("pack", models / "digits.onnx", "p", "--labels", *words)
        labels = json.loads(Path("p/config.json").read_text())["ferrule"]["labels"]
        assert labels == {"probabilities": list("abcdefghij")}
    assert "double=, negative=" in ferrule.error(
        "pack", models / "two_outputs.onnx", "q", "--labels=digits.txt"
    )
    Path("gap.txt").write_text("a\n\nb\n")
    assert '"gap.txt": line 2 is blank' in ferrule.error(
        "pack", models / "digits.onnx", "q", "--labels=gap.txt"
    )


def test_a_packed_test_case_is_the_file_itself(ferrule, models):
    ferrule.text("pack", models / "image_folder", "p", "--test", models / "cat.jpg")
    assert Path("p/0/ferrule/tensors.bin").read_bytes().startswith((models / "cat.jpg").read_bytes())
    assert "passes its 1 test case" in ferrule.text("check", "p")


def test_a_packed_test_case_may_be_a_row(ferrule, models):
    assert "1 test case" in ferrule.text("pack", models / "churn.json", "p", "--row=age=41", "--row=plan=pro")
    (case,) = json.loads(Path("p/config.json").read_text())["ferrule"]["tests"]
    assert (case["row"], case["inputs"]) == ({"age": "41", "plan": "pro"}, {})


def test_a_transform_of_another_shape_is_not_packed(ferrule, convnet):
    size = ["--image=width=9", "--image=height=9", "--image=crop_width=9"]
    assert "gives [batch, 3, 8, 9]" in ferrule.error("pack", *convnet, "p", *size)


def test_torchvisions_numbers_without_its_recipe_draw_a_note(ferrule, models, convnet):
    words = ["run", *convnet, models / "cat.jpg", "--image", "mean=0.485,0.456,0.406"]
    assert 'set "like" to torchvision' in ferrule.start(*words).stderr
    assert ferrule.start(*words, "--image", "like=torchvision").stderr == ""
