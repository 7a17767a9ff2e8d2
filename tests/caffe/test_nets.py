"""How layers connect, the older file formats, free dims and training nets."""

import os

import cv2
import ferrule
import numpy as np
import pytest

from .common import assert_close, open_net
from .nets import blob, caffemodel, inputs, layer, noise, opencv, shape

W, B = noise(3, 4), noise(3)
FC = "inner_product_param { num_output: 3 }"
DENSE = inputs(x=(1, 4)) + layer("InnerProduct", FC)
CONV = "convolution_param { num_output: 2 kernel_size: 3 }"
KERNEL = [noise(2, 3, 3, 3), noise(2)]


def names(specs):
    return [spec.name for spec in specs]


def test_an_in_place_blob_means_its_last_value():
    prototxt = (
        DENSE
        + layer("ReLU", "", "y", "y", "relu")
        + layer("Power", "power_param { shift: 1 }", "y", "y", "up")
    )
    x = noise(5, 4)
    with open_net(prototxt + layer("TanH", "", "y", "z"), {"y": [W, B]}, expose=["y"]) as session:
        assert list(session.inner_names) == ["y"]
        assert session.outputs[1].dims == ("batch", 3)
        assert_close(session.run({"x": x}, outputs=["y"])["y"], np.maximum(x @ W.T + B, 0) + 1)


def test_an_input_that_is_changed_in_place_goes_on_under_the_layers_name():
    prototxt = inputs(x=(1, 4)) + layer("AbsVal", "", "x", "x", "abs")
    with open_net(prototxt) as session:
        assert_close(session.run({"x": W})["abs"], abs(W))
    with pytest.raises(ferrule.Error, match='last value is "abs"'):
        open_net(prototxt, expose=["x"])


@pytest.mark.parametrize("owner", ["y", "z"])
def test_shared_weights_are_saved_only_once(owner):
    shared = FC + ' param { name: "w" } param { name: "b" }'
    prototxt = (
        inputs(p=(1, 4), q=(1, 4))
        + layer("InnerProduct", shared, "p")
        + layer("InnerProduct", shared, "q", "z")
    )
    p, q = noise(2, 4), noise(2, 4, seed=1)
    with open_net(prototxt, {owner: [W, B]}) as session:
        outputs = session.run({"p": p, "q": q})
    assert_close(outputs["y"], p @ W.T + B)
    assert_close(outputs["z"], q @ W.T + B)


V1 = f"""name: "old" input: "data" input_dim: 1 input_dim: 3 input_dim: 8 input_dim: 8
layers {{ name: "conv" type: CONVOLUTION bottom: "data" top: "conv" blobs_lr: 1 weight_decay: 0 {CONV} }}
layers {{ name: "relu" type: RELU bottom: "conv" top: "conv" }}
layers {{ name: "norm" type: LRN bottom: "conv" top: "norm" lrn_param {{ alpha: 0.1 }} }}
layers {{ name: "max" type: POOLING bottom: "norm" top: "max" pooling_param {{ kernel_size: 3 stride: 2 }} }}
layers {{ name: "fc" type: INNER_PRODUCT bottom: "max" top: "fc" {FC} }}
layers {{ name: "tanh" type: 23 bottom: "fc" top: "fc" }}
layers {{ name: "prob" type: SOFTMAX bottom: "fc" top: "prob" }}
"""


@pytest.mark.parametrize("v1_weights", [True, False])
def test_the_v1_format_matches_opencv(v1_weights):
    weights, x = {"conv": KERNEL, "fc": [noise(3, 18) / 4, B]}, noise(2, 3, 8, 8)
    peer = opencv(V1.encode(), caffemodel(weights))
    peer.setInput(x)
    with open_net(V1, caffemodel(weights, v1=v1_weights)) as session:
        assert_close(session.run({"data": x})["prob"], peer.forward())


def test_a_v1_training_net_shares_weights_and_loses_its_losses():
    prototxt = f"""layers {{ name: "d" type: HDF5_DATA top: "x" top: "label" }}
    layers {{ name: "a" type: INNER_PRODUCT bottom: "x" top: "a" param: "w" param: "b" {FC} }}
    layers {{ name: "b" type: INNER_PRODUCT bottom: "x" top: "b" param: "w" param: "b" {FC} }}
    layers {{ name: "accuracy" type: ACCURACY bottom: "a" bottom: "label" top: "accuracy" }}
    layers {{ name: "soft" type: SOFTMAX_LOSS bottom: "a" bottom: "label" }}
    layers {{ name: "hinge" type: HINGE_LOSS bottom: "b" bottom: "label" }}"""
    with open_net(prototxt, caffemodel({"a": [W, B]}, v1=True), input_shape={"x": (1, 4)}) as session:
        outputs = session.run({"x": W})
    assert list(outputs) == ["b", "soft"]
    assert_close(outputs["soft"], np.exp(W @ W.T + B) / np.exp(W @ W.T + B).sum(1, keepdims=True))


def test_input_shape_declares_several_inputs():
    prototxt = 'input: "p" input_shape { dim: 1 dim: 4 } input: "q" input_shape { dim: [1, 2] }'
    with open_net(prototxt + layer("Concat", "", "p q")) as session:
        assert [spec.dims for spec in session.inputs] == [("batch", 4), ("batch", 2)]
        assert session.outputs[0].dims == ("batch", 6)


def test_weights_may_be_doubles():
    with open_net(DENSE, {"y": [W.astype(np.float64), B.astype(np.float64)]}) as session:
        assert_close(session.run({"x": W})["y"], W @ W.T + B)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("latin-1"),
    ],
)
def test_comments_and_the_way_a_file_is_saved_do_no_harm(encode, tmp_path):
    training_only = 'param { lr_mult: 1 decay_mult: 0 } propagate_down: false loss_weight: 0 # née "x" {\n'
    settings = "inner_product_param { num_output: 3 weight_filler { type: 'xavier' variance_norm: FAN_OUT } }"
    text = (
        "# café\n\nforce_backward: true\n"
        + inputs(x=(1, 4))
        + layer("InnerProduct", training_only + settings)
    )
    (tmp_path / "réseau 网.txt").write_bytes(encode(text))
    with ferrule.Session(tmp_path / "réseau 网.txt", weights=caffemodel({"y": [W, B]})) as session:
        assert_close(session.run({"x": W})["y"], W @ W.T + B)


def test_global_pooling_keeps_height_and_width_free_before_an_inner_product():
    prototxt = inputs(x=(1, 4, 5, 5)) + layer("Pooling", "pooling_param { global_pooling: true }", tops="p")
    x = noise(2, 4, 3, 8)
    with open_net(prototxt + layer("InnerProduct", FC, "p"), {"y": [W, B]}) as session:
        assert session.inputs[0].dims == ("batch", 4, "height", "width")
        assert_close(session.run({"x": x})["y"], x.max((2, 3)) @ W.T + B)


def test_a_segmentation_net_crops_to_the_size_of_any_image():
    up = "convolution_param { num_output: 2 kernel_size: 4 stride: 2 bias_term: false }"
    prototxt = (
        inputs(x=(1, 3, 16, 16))
        + layer(
            "Convolution", "convolution_param { num_output: 2 kernel_size: 3 pad: 1 stride: 2 }", tops="down"
        )
        + layer("Deconvolution", up, "down", "up")
        + layer("Crop", "crop_param { offset: 1 }", "up x")
    )
    weights, x = caffemodel({"down": KERNEL, "up": [noise(2, 2, 4, 4)]}), noise(2, 3, 11, 22)
    peer = opencv(prototxt.encode(), weights)
    peer.setInput(x)
    with open_net(prototxt, weights) as session:
        assert session.outputs[0].dims == ("batch", 2, "height", "width")
        assert_close(session.run({"x": x})["y"], peer.forward())


@pytest.mark.parametrize("sizes", [(10, 4), (0, -1), (-1, 4), (0, 4)])
def test_the_batch_stays_free_through_a_reshape(sizes):
    prototxt = inputs(x=(10, 1, 2, 2)) + layer("Reshape", f"reshape_param {{ {shape(sizes)} }}", tops="flat")
    with open_net(prototxt + layer("InnerProduct", FC, "flat"), {"y": [W, B]}, max_batch=8) as session:
        assert session.inputs[0].dims == ("batch", 1, 2, 2)
        assert_close(session.run({"x": W.reshape(3, 1, 2, 2)})["y"], W @ W.T + B)


def test_an_empty_batch_gives_empty_outputs():
    with open_net(V1, {"conv": KERNEL, "fc": [noise(3, 18), B]}) as session:
        assert session.run({"data": noise(0, 3, 8, 8)})["prob"].shape == (0, 3)


def test_a_layer_that_works_across_the_batch_is_not_batched():
    with pytest.raises(ferrule.Error, match='layer "y"'):
        open_net(inputs(x=(1, 4)) + layer("Softmax", "softmax_param { axis: 0 }"), max_batch=8)


@pytest.mark.parametrize(
    ("rule", "runs"),
    [
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("exclude { phase: TEST }", False),
        ("exclude { phase: TRAIN }", True),
        ('include { phase: TRAIN } include { stage: "deploy" }', True),
        ('include { phase: TEST stage: "val" }', False),
        ('include { not_stage: "deploy" }', False),
        ("include { min_level: 3 }", False),
        ("include { min_level: 1 max_level: 2 }", True),
    ],
)
def test_a_layer_runs_if_its_rules_hold_in_the_test_phase(rule, runs):
    prototxt = (
        'state { level: 2 stage: "deploy" }'
        + inputs(x=(1, 4))
        + layer("ReLU")
        + layer("TanH", rule, tops="z")
    )
    with open_net(prototxt) as session:
        assert names(session.outputs) == (["y", "z"] if runs else ["y"])


@pytest.mark.parametrize("bottoms", ["y target", "target y"])
def test_a_loss_goes_with_all_that_only_prepares_its_labels(bottoms):
    prototxt = (
        layer("HDF5Data", 'hdf5_data_param { source: "list.txt" batch_size: 64 }', "", "x label unused")
        + layer("InnerProduct", FC)
        + layer("Flatten", "", "label", "target")
        + layer("EuclideanLoss", "", bottoms, "loss")
        + layer("Power", "power_param { scale: 2 }", "loss", "twice")
    )
    with open_net(prototxt, {"y": [W, B]}, input_shape={"x": (64, 4)}) as session:
        assert (names(session.inputs), names(session.outputs)) == (["x"], ["y"])
        assert session.transform is None


@pytest.mark.parametrize(
    ("kind", "settings", "channels"),
    [
        ("MemoryData", "memory_data_param { batch_size: 8 channels: 2 height: 5 width: 5 }", 2),
        ("DummyData", f"dummy_data_param {{ {shape([8, 2, 5, 5])} }}", 2),
        ("ImageData", "image_data_param { new_height: 5 new_width: 5 is_color: false }", 1),
        ("Data", "transform_param { crop_size: 5 mean_value: [1, 2, 3] }", 3),
    ],
)
def test_a_data_layer_that_tells_its_shape_needs_no_option(kind, settings, channels):
    prototxt = layer(kind, settings, "", "x label") + layer("InnerProduct", FC)
    with open_net(prototxt, {"y": [noise(3, channels * 25), B]}) as session:
        assert session.inputs[0].dims == ("batch", channels, 5, 5)


def test_a_forks_own_settings_do_no_harm_in_layers_that_do_not_run():
    foreign = 'fork_param: { note: "} \\" {" # }\n inner { on: true } }'
    prototxt = (
        DENSE
        + layer("Jitter", "include { phase: TRAIN } " + foreign, "y", "y", "jitter")
        + layer("CenterLoss", foreign, "y", "loss")
    )
    with open_net(prototxt, {"y": [W, B]}) as session:
        assert_close(session.run({"x": W})["y"], W @ W.T + B)


def png(bgr):
    return cv2.imencode(".png", bgr)[1].tobytes()


BGR = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


def test_transform_param_becomes_the_image_transform():
    settings = "transform_param { crop_size: 4 mirror: true scale: 0.5 mean_value: [104, 117, 123] }"
    with open_net(layer("Data", settings, "", "x") + layer("ReLU")) as session:
        expected = (BGR[2:6, 2:6] - np.float32([104, 117, 123])) / 2
        assert_close(session.transform.apply([png(BGR)]), expected.transpose(2, 0, 1)[None])


@pytest.mark.parametrize("settings", ["transform_param", "data_param"])
def test_a_mean_file_is_found_beside_the_prototxt_and_read_at_once(settings, tmp_path):
    mean = noise(3, 8, 8) + 100
    (tmp_path / "mean.binaryproto").write_bytes(blob(mean, legacy=True))
    settings += ' { crop_size: 6 mean_file: "data/imagenet/mean.binaryproto" }'
    (tmp_path / "net.prototxt").write_text(layer("Data", settings, "", "x") + layer("ReLU"))
    with ferrule.Session(tmp_path / "net.prototxt") as session:
        (tmp_path / "mean.binaryproto").unlink()
        assert_close(session.transform.apply([png(BGR)])[0], (BGR.transpose(2, 0, 1) - mean)[:, 1:7, 1:7])


def test_a_missing_mean_file_fails_only_the_transform():
    prototxt = layer("Data", 'transform_param { mean_file: "gone.binaryproto" }', "", "x") + layer("AbsVal")
    with open_net(prototxt, input_shape={"x": (3, 8, 8)}) as session:
        assert_close(session.run({"x": noise(1, 3, 8, 8)})["y"], abs(noise(1, 3, 8, 8)))
        with pytest.raises(ferrule.Error, match=r"gone\.binaryproto"):
            session.transform.apply([png(BGR)])


def test_a_mean_file_that_is_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    settings = f'transform_param {{ mean_file: "{tmp_path / "pipe"}" }}'
    with pytest.raises(ferrule.ModelError, match="not a regular file"):
        open_net(layer("Data", settings, "", "x") + layer("AbsVal"), input_shape={"x": (3, 8, 8)})


def test_layers_after_an_exposed_blob_do_not_run():
    prototxt = (
        inputs(x=(1, 1))
        + layer("AbsVal")
        + layer("Embed", "embed_param { input_dim: 4 num_output: 3 }", "y", "z")
    )
    x = np.float32([[-99]])
    with open_net(prototxt, {"z": [W.T.copy(), B]}, expose=["y"]) as session:
        with pytest.raises(ferrule.Error, match="out of data bounds"):
            session.run({"x": x})
        assert session.run({"x": x}, outputs=["y"])["y"] == 99


def test_a_net_can_be_reloaded_as_its_own_onnx_file(tmp_path):
    (tmp_path / "net.caffemodel").write_bytes(caffemodel({"y": [W, B]}))
    x, converted = noise(1, 4), tmp_path / "net.onnx"
    ferrule.Session(DENSE.encode(), weights=tmp_path / "net.caffemodel", save_onnx=converted).close()
    with ferrule.Session(DENSE.encode(), weights=tmp_path / "net.caffemodel") as session:
        with pytest.raises(ferrule.ArgumentError, match="at a reload make it empty"):
            session.reload(converted)
        session.reload(converted, weights="")
        assert_close(session.run({"x": x})["y"], x @ W.T + B)
