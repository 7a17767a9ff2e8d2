"""Runs the Python examples of the pages on formats and serving, on small stand-in files."""

import io
import re
from pathlib import Path

import ferrule
import numpy as np
import onnx.parser
import pytest
from PIL import Image

from tests.caffe.nets import caffemodel, inputs, layer, noise
from tests.caffe.recurrent import recurrent_weights
from tests.toolchain import ROOT

TRAINING_NET = """
layer { name: "mnist" type: "Data" top: "data" top: "label" transform_param { scale: 0.00390625 } }
layer { name: "ip" type: "InnerProduct" bottom: "data" top: "ip" inner_product_param { num_output: 10 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" top: "loss" }
"""
SCORER = (
    '<ir_version: 8, opset_import: ["": 17]> g (float[?,4] input_1) => (float[?,4] y) { y = Relu(input_1) }'
)


def write_caffe_nets():
    """A colorizer, a detector and a captioner, each with its weights."""
    colorizer = inputs(data_l=(1, 3, 4, 4)) + layer(
        "Convolution", "convolution_param { num_output: 2 kernel_size: 1 }", "data_l", "class8_ab"
    )
    detector = (
        inputs(data=(1, 3, 224, 224))
        + layer("Pooling", "pooling_param { global_pooling: true }", "data", "map")
        + layer("InnerProduct", "inner_product_param { num_output: 4 }", "map", "loc")
        + layer("PriorBox", "prior_box_param { min_size: 60 }", "map data", "priors")
        + layer(
            "DetectionOutput", "detection_output_param { num_classes: 4 }", "loc loc priors", "detection_out"
        )
    )
    lstm = "recurrent_param { num_output: 4 }"
    captioner = (
        inputs(cont_sentence=(1, 9), input_sentence=(1, 9), image_features=(9, 5))
        + layer("Embed", "embed_param { input_dim: 4 num_output: 3 }", "input_sentence", "words")
        + layer("LSTM", lstm, "words cont_sentence", "lstm1")
        + layer("LSTM", lstm, "lstm1 cont_sentence image_features", "lstm2")
        + layer("Softmax", "softmax_param { axis: 2 }", "lstm2", "probs")
    )
    language = {
        "words": [noise(4, 3), noise(3)],
        "lstm1": recurrent_weights("LSTM", 3, 4),
        "lstm2": recurrent_weights("LSTM", 4, 4, 5),
    }
    Path("colorization.prototxt").write_text(colorizer)
    Path("colorization.caffemodel").write_bytes(caffemodel({}))
    Path("ssd.prototxt").write_text(detector)
    Path("ssd.caffemodel").write_bytes(caffemodel({"loc": [noise(4, 3), np.ones(4, "f")]}))
    Path("lrcn_word_to_preds.deploy.prototxt").write_text(captioner)
    Path("lrcn.caffemodel").write_bytes(caffemodel(language))


@pytest.fixture
def names(models, tmp_path, monkeypatch):
    """Writes the files that the examples open, and gives the variables that they take for granted."""
    monkeypatch.chdir(tmp_path)
    net = inputs(data=(1, 3, 224, 224)) + layer(
        "Pooling", "pooling_param { global_pooling: true }", "data", "pool5"
    )
    Path("deploy.prototxt").write_text(net + layer("Softmax", "", "pool5", "prob"))
    Path("net.caffemodel").write_bytes(caffemodel({}))
    Path("lenet_train_test.prototxt").write_text(TRAINING_NET)
    Path("lenet.caffemodel").write_bytes(caffemodel({"ip": [np.zeros((10, 784), "f"), np.zeros(10, "f")]}))
    write_caffe_nets()
    Path("model.onnx").write_bytes(onnx.parser.parse_model(SCORER).SerializeToString())
    Path("mlp.onnx").symlink_to(models / "mlp.onnx")
    pixels = np.zeros((300, 400, 3), np.uint8)
    Image.fromarray(pixels).save("cat.jpg")
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    with ferrule.Session("deploy.prototxt", weights="net.caffemodel") as session:
        yield {
            "ferrule": ferrule,
            "session": session,
            "batch": np.zeros((1, 3, 224, 224), np.float32),
            "rows": np.ones((2, 4), np.float32),
            "centres": noise(2, 3),
            "lightness": noise(1, 3, 4, 4),
            "features": noise(1, 5),
            "png_files": [png.getvalue()],
        }


@pytest.mark.parametrize(
    "page", ["caffe", "engines", "formats", "packages", "providers", "reliability", "serving"]
)
def test_the_examples_give_results(names, page):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(encoding="utf-8"))
    assert blocks
    for block in blocks:
        exec(block, scope := dict(names))
        assert len(scope.get("outputs", scope.get("scores"))) > 0
