"""Runs the Python examples of the README and of the pages on formats and serving, on small stand-in files."""

import io
import re
from pathlib import Path

import ferrule
import numpy as np
import onnx.parser
import pytest
from PIL import Image

from tests.caffe.nets import caffemodel, inputs, layer
from tests.toolchain import ROOT

TRAINING_NET = """
layer { name: "mnist" type: "Data" top: "data" top: "label" transform_param { scale: 0.00390625 } }
layer { name: "ip" type: "InnerProduct" bottom: "data" top: "ip" inner_product_param { num_output: 10 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" top: "loss" }
"""
SCORER = (
    '<ir_version: 8, opset_import: ["": 17]> g (float[?,4] input_1) => (float[?,4] y) { y = Relu(input_1) }'
)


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
            "png_files": [png.getvalue()],
        }


@pytest.mark.parametrize(
    "page", ["README.md", "docs/caffe.md", "docs/engines.md", "docs/packages.md", "docs/serving.md"]
)
def test_the_examples_give_results(names, page):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))
    assert blocks
    for block in blocks:
        exec(block, scope := dict(names))
        assert len(scope.get("outputs", scope.get("scores"))) > 0
