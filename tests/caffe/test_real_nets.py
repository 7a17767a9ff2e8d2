"""Published nets, with their inner blobs, against OpenCV."""

import re

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest

from .common import assert_close, assert_specs_hold, open_net
from .googlenet import googlenet
from .nets import caffemodel, noise, opencv, random_weights

LENET = {"ip1": 800, "ip2": 500}


def assert_like_opencv(prototxt, weights, x):
    """Compares every blob. OpenCV knows a value by the layer that made it, and a blob by its last one."""
    last_layers = {
        top: name for name, top in re.findall(r'layer \{\s*name: "(.*?)"[^{]*?top: "(.*?)"', prototxt)
    }
    last_layers.pop("data", None)
    peer = opencv(prototxt.encode(), weights)
    peer.enableFusion(False)
    peer.enableWinograd(False)
    peer.setInput(x)
    expected = dict(zip(last_layers, peer.forward(list(last_layers.values())), strict=True))
    with open_net(prototxt, weights) as session:
        outputs = session.run({"data": x})
        inner_names = session.inner_names
    assert {*outputs, *inner_names} == set(expected)
    with open_net(prototxt, weights, expose=inner_names) as session:
        everything = session.run({"data": x})
        assert_specs_hold(session, everything)
    for name, actual in [*outputs.items(), *everything.items()]:
        assert_close(actual, expected[name])


@pytest.mark.parametrize(
    ("net", "sizes"),
    [("det1", (1, 3, 12, 12)), ("det1", (2, 3, 37, 50)), ("det2", (5, 3, 24, 24)), ("det3", (3, 3, 48, 48))],
)
def test_mtcnn_matches_opencv(test_data, net, sizes):
    path = test_data / "caffe" / "mtcnn" / net
    prototxt, weights = (
        path.with_suffix(".prototxt").read_text(),
        path.with_suffix(".caffemodel").read_bytes(),
    )
    assert_like_opencv(prototxt, weights, noise(*sizes) / 2)


@pytest.mark.parametrize(
    ("net", "sizes", "fan_in"),
    [
        ("lenet", (3, 1, 28, 28), LENET),
        ("alexnet", (1, 3, 227, 227), {"fc6": 9216, "fc7": 4096, "fc8": 4096}),
        ("googlenet", (2, 3, 224, 224), {"loss3/classifier": 1024}),
    ],
)
def test_bvlc_net_with_seeded_weights_matches_opencv(test_data, net, sizes, fan_in):
    prototxt = (test_data / "caffe" / "bvlc" / f"{net}.prototxt").read_text()
    assert_like_opencv(prototxt, caffemodel(random_weights(prototxt, sizes[1], fan_in)), noise(*sizes))


@pytest.mark.parametrize(
    ("net", "dims"), [("det1", ("batch", 3, "height", "width")), ("det2", ("batch", 3, 24, 24))]
)
def test_only_a_fully_convolutional_net_has_a_free_height_and_width(test_data, net, dims):
    path = test_data / "caffe" / "mtcnn" / net
    with ferrule.Session(path.with_suffix(".prototxt"), weights=path.with_suffix(".caffemodel")) as session:
        assert session.inputs[0].dims == dims
        assert all(spec.dims[0] == "batch" for spec in session.outputs)


def test_the_benchmarks_googlenet_is_the_published_one(test_data):
    def layers(prototxt):
        net = opencv(prototxt, b"")
        return [net.getLayer(name).type for name in net.getLayerNames()]

    published = (test_data / "caffe" / "bvlc" / "googlenet.prototxt").read_bytes()
    generated, _ = googlenet()
    assert layers(generated) == layers(published)
    assert re.findall(rb"num_output: \d+", generated) == re.findall(rb"num_output: \d+", published)


def test_lenet_training_and_deploy_files_agree_on_the_same_images(test_data):
    folder = test_data / "caffe" / "bvlc"
    weights = caffemodel(random_weights((folder / "lenet.prototxt").read_text(), 1, LENET))
    images = np.random.default_rng(0).integers(0, 256, (4, 28, 28), np.uint8)
    with ferrule.Session(folder / "lenet.prototxt", weights=weights) as deploy:
        expected = deploy.run({"data": images[:, None].astype(np.float32) / 256})["prob"]
    shapes = {"data": (1, 1, 28, 28)}
    with ferrule.Session(
        folder / "lenet_train_test.prototxt", weights=weights, input_shape=shapes
    ) as training:
        assert [spec.name for spec in training.inputs] == ["data"]
        [actual] = training.run({"data": training.transform.apply(list(images))}).values()
    assert_close(actual, expected)


def test_a_saved_net_is_valid_onnx_that_gives_the_same_results(test_data, tmp_path):
    path, saved, x = test_data / "caffe" / "mtcnn" / "det3", tmp_path / "det3.onnx", noise(2, 3, 48, 48)
    weights = path.with_suffix(".caffemodel")
    with ferrule.Session(path.with_suffix(".prototxt"), weights=weights, save_onnx=saved) as session:
        outputs = session.run({"data": x})
    onnx.checker.check_model(saved, full_check=True)
    results = onnxruntime.InferenceSession(saved).run(list(outputs), {"data": x})
    for actual, expected in zip(results, outputs.values(), strict=True):
        assert_close(actual, expected)
