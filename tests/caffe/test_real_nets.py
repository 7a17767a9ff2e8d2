"""Published nets, with their inner blobs, against OpenCV."""

import re

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import softmax

from .common import assert_close, assert_specs_hold, open_net
from .googlenet import googlenet
from .nets import (
    assert_same_detections,
    caffemodel,
    detections,
    detector_weights,
    inputs,
    noise,
    opencv,
    random_weights,
)
from .recurrent import recurrent, recurrent_weights

LENET = {"ip1": 800, "ip2": 500}


def assert_like_opencv(prototxt, weights, x, source="data"):
    """Compares every blob. OpenCV knows a value by the layer that made it, and a blob by its last one."""
    last_layers = {
        top: name for name, top in re.findall(r'layer \{\s*name: "(.*?)"[^{]*?top: "(.*?)"', prototxt)
    }
    last_layers.pop(source, None)
    peer = opencv(prototxt.encode(), weights)
    peer.enableFusion(False)
    peer.enableWinograd(False)
    peer.setInput(x)
    expected = dict(zip(last_layers, peer.forward(list(last_layers.values())), strict=True))
    with open_net(prototxt, weights) as session:
        outputs = session.run({source: x})
        inner_names = session.inner_names
    assert {*outputs, *inner_names} == set(expected)
    with open_net(prototxt, weights, expose=inner_names) as session:
        everything = session.run({source: x})
        assert_specs_hold(session, everything)
    for name, actual in [*outputs.items(), *everything.items()]:
        if name == "detection_out":
            assert len(detections(actual)) > 10
            assert_same_detections(actual, expected[name])
        else:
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


def test_rfb_320_matches_opencv(test_data):
    path = test_data / "caffe" / "rfb-320" / "RFB-320"
    prototxt, weights = (
        path.with_suffix(".prototxt").read_text(),
        path.with_suffix(".caffemodel").read_bytes(),
    )
    assert_like_opencv(prototxt, weights, noise(1, 3, 240, 320) / 2, "input")


@pytest.mark.parametrize("sizes", [(1, 3, 300, 300), (2, 3, 160, 224)])
def test_mobilenet_ssd_with_seeded_weights_matches_opencv(test_data, sizes):
    prototxt = (test_data / "caffe" / "mobilenet-ssd" / "deploy.prototxt").read_text()
    assert_like_opencv(prototxt, detector_weights(prototxt), noise(*sizes))


CAFFENET = {"fc6": 9216, "fc7": 4096, "fc8": 4096}


@pytest.mark.parametrize(
    ("net", "sizes", "fan_in", "output"),
    [
        ("lenet_cos_train_test", (1, 28, 28), LENET, "loss"),
        ("cifar10_quick_train_test", (3, 32, 32), {"ip1": 1024, "ip2": 64}, "loss"),
        ("bvlc_reference_net", (3, 227, 227), CAFFENET, "loss"),
        ("lstm_deploy", (3, 227, 227), CAFFENET, "prob"),
    ],
)
def test_caffe_on_spark_net_with_seeded_weights_matches_opencv(test_data, net, sizes, fan_in, output):
    prototxt = (test_data / "caffe" / "caffeonspark" / f"{net}.prototxt").read_text()
    weights, x = caffemodel(random_weights(prototxt, sizes[0], fan_in)), noise(2, *sizes)
    # OpenCV gets the net without the layers that read data and labels.
    layers = [text for text in re.split(r"\blayer \{", prototxt)[1:] if '"label"' not in text]
    peer = opencv("layer {".join([inputs(data=x.shape), *layers]).encode(), weights)
    peer.enableWinograd(False)
    peer.setInput(x)
    expected = peer.forward()
    with open_net(prototxt, weights) as session:
        assert [spec.dims for spec in session.inputs] == [("batch", *sizes)]
        assert_close(session.run({"data": x})[output], softmax(expected, 1) if output == "loss" else expected)


def test_the_captioning_net_gives_a_word_at_each_step_of_a_stream(test_data):
    table, projection = noise(8801, 1000), [noise(8801, 1000, seed=1) / 4, noise(8801)]
    first, second = recurrent_weights("LSTM", 1000, 1000), recurrent_weights("LSTM", 1000, 1000, 1000, seed=9)
    weights = caffemodel({"embedding": [table], "lstm1": first, "lstm2": second, "predict": projection})
    words, markers = np.float32([[0, 0], [17, 8800], [5, 42]]), np.float32([[0, 0], [1, 1], [1, 1]])
    features = noise(2, 1000)
    hidden, _ = recurrent("LSTM", first, table[words.astype(int)], markers)
    hidden, _ = recurrent("LSTM", second, hidden, markers, features)
    expected = softmax(hidden @ projection[0].T + projection[1], 2)

    path = test_data / "caffe" / "caffeonspark" / "lrcn_word_to_preds.deploy.prototxt"
    with ferrule.Session(path, weights=weights, threads=1) as session:
        state = {f"lstm{n}/{part}_T": f"lstm{n}/{part}_0" for n in "12" for part in "hc"}
        stream = session.stream(state, {"image_features": features})
        for word, marker, probabilities in zip(words, markers, expected, strict=True):
            actual = stream.step({"input_sentence": word[None], "cont_sentence": marker[None]})["probs"]
            np.testing.assert_allclose(actual[0], probabilities, rtol=1e-3)
