"""Weights that are absent or in other formats, nets that run only in part, and the forks' data layers."""

import io
import random

import cv2
import ferrule
import h5py
import numpy as np
import pytest

from .common import assert_close, open_net
from .nets import caffemodel, field, inputs, layer, noise, opencv, varint

W, B = noise(3, 4), noise(3)
FC = "inner_product_param { num_output: 3 }"
DENSE = inputs(x=(1, 4)) + layer("InnerProduct", FC)
X = noise(2, 4)
OTHERS = {"other": [W]}


def names(specs):
    return [spec.name for spec in specs]


def packed(folder, prototxt, weights, **options):
    (folder / "net.prototxt").write_text(prototxt)
    ferrule.pack(
        folder / "net.prototxt",
        folder / "net.zip",
        session_options={"weights": caffemodel(weights), **options},
    )
    return ferrule.Session(folder / "net.zip")


@pytest.mark.parametrize(
    ("kind", "settings", "definition", "warns"),
    [
        (
            "InnerProduct",
            "inner_product_param { num_output: 1 weight_filler { value: 2 } bias_filler { value: 3 } }",
            lambda x: 2 * x.sum(1, keepdims=True) + 3,
            False,
        ),
        ("Scale", "scale_param { filler { type: 'constant' value: 2.606 } }", lambda x: 2.606 * x, False),
        ("Scale", "scale_param { bias_term: true bias_filler { value: 1 } }", lambda x: x + 1, True),
        ("Bias", "bias_param { filler { value: -1 } }", lambda x: x - 1, False),
        ("PReLU", "", lambda x: np.maximum(x, x / 4), True),
        (
            "Normalize",
            "norm_param { channel_shared: false scale_filler { value: 20 } }",
            lambda x: 20 * x / np.linalg.norm(x, axis=1, keepdims=True),
            False,
        ),
    ],
)
def test_an_absent_layer_keeps_its_constant_filler(kind, settings, definition, warns, caplog):
    with open_net(inputs(x=(1, 4)) + layer(kind, settings), OTHERS) as session:
        assert_close(session.run({"x": X})["y"], definition(X))
    assert ('layer "y" is not in the weights file' in caplog.text) == warns


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_bilinear_filler_resizes_as_opencv_does(factor):
    settings = f"num_output: 2 group: 2 kernel_size: {2 * factor - factor % 2} stride: {factor}"
    settings += f" pad: {factor // 2} weight_filler {{ type: 'bilinear' }}"
    x = noise(1, 2, 5, 6)
    with open_net(
        inputs(x=x.shape) + layer("Deconvolution", f"convolution_param {{ {settings} }}")
    ) as session:
        actual = session.run({"x": x})["y"][0]
    expected = np.stack([cv2.resize(plane, None, fx=factor, fy=factor) for plane in x[0]])
    # At the border, Caffe blends with zeros and OpenCV does not.
    inside = np.s_[:, factor:-factor, factor:-factor]
    assert_close(actual[inside], expected[inside])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "num_output: 3 weight_filler { type: 'xavier' }",
            r'"xavier" is random.*"initializer.y/weight0".*\[3, 4\]',
        ),
        ("num_output: 3 weight_filler { } bias_filler { type: 'gaussian' }", '"initializer.y/weight1"'),
        ("num_output: 3", "no filler"),
        ("num_output: 3 weight_filler { type: 'bilinear' }", "square kernels"),
        ("num_output: 2000000000 weight_filler { }", "the limit is"),
    ],
)
def test_other_absent_layers_are_refused(settings, message):
    with pytest.raises(ferrule.ModelError, match=message):
        open_net(inputs(x=(1, 4)) + layer("InnerProduct", f"inner_product_param {{ {settings} }}"), OTHERS)


# The end of the colorization net: its users supply the last kernels, and its result goes to Silence.
COLORIZER = (
    inputs(x=(1, 4, 2, 2))
    + layer("Scale", "scale_param { filler { value: 2.606 } }", "x", "rh")
    + layer("Convolution", "convolution_param { num_output: 3 kernel_size: 1 }", "rh", "ab")
    + layer("Silence", "", "ab", "", "hush")
)


@pytest.mark.parametrize("kernels", [W, W[..., None, None]], ids=["matrix", "kernels"])
def test_initializer_supplies_an_absent_layer(kernels, tmp_path):
    x, options = noise(2, 4, 2, 2), {"initializer": {"ab/weight0": kernels}}
    for session in (open_net(COLORIZER, OTHERS, **options), packed(tmp_path, COLORIZER, OTHERS, **options)):
        with session:
            assert_close(session.run({"x": x})["ab"], np.einsum("nchw,oc->nohw", 2.606 * x, W))
    with pytest.raises(ferrule.Error, match=r"initializer.ab/weight0.*\[3, 4, 1, 1\]"):
        open_net(COLORIZER, OTHERS, initializer={"ab/weight0": W.T.copy()})


def test_initializer_supplies_the_statistics_of_batch_norm():
    mean, variance = noise(4), abs(noise(4, seed=1)) + 1
    given = {f"y/weight{at}": blob for at, blob in enumerate([2 * mean, 2 * variance, np.float32([2])])}
    with open_net(inputs(x=(1, 4)) + layer("BatchNorm"), initializer=given) as session:
        assert_close(session.run({"x": X})["y"], (X - mean) / np.sqrt(variance + 1e-5))


def test_expose_reaches_a_blob_that_ends_in_silence(tmp_path):
    prototxt = DENSE + layer("TanH", "", "y", "quiet") + layer("Silence", "", "quiet", "", "hush")
    prototxt += layer("ReLU", "", "y", "z")
    weights = {"y": [W, B]}
    for session in (
        open_net(prototxt, weights, expose=["quiet"]),
        packed(tmp_path, prototxt, weights, expose=["quiet"]),
    ):
        with session:
            assert names(session.outputs) == ["z", "quiet"]
            assert_close(session.run({"x": X})["quiet"], np.tanh(X @ W.T + B))


@pytest.mark.parametrize(
    "head",
    [
        layer("Python", "python_param { module: 'rpn' }", "y info", "rois"),
        layer("Proposal", "proposal_param { scale: 8 }", "y info", "rois"),
        layer("ReLU", "fork_param { bits: 8 }", "y", "rois"),
        layer(
            "DetectionOutput", "detection_output_param { nms_param { } objectness_score: 0.01 }", "y", "rois"
        ),
        layer("PSROIPooling", "psroi_pooling_param { output_dim: 'many' }", "y", "rois"),
    ],
    ids=range(5),
)
def test_expose_reaches_the_backbone_before_a_layer_that_cannot_run(head, tmp_path, caplog):
    prototxt = DENSE + inputs(info=(1, 3)) + head + layer("InnerProduct", FC, "rois", "scores")
    prototxt += layer("Plot", "", "scores", "", "plot")
    weights = {"y": [W, B]}
    for session in (
        open_net(prototxt, weights, expose=["y"]),
        packed(tmp_path, prototxt, weights, expose=["y"]),
    ):
        with session:
            assert (names(session.inputs), names(session.outputs)) == (["x"], ["y"])
            assert_close(session.run({"x": X})["y"], X @ W.T + B)
    assert 'output "scores" is left out, because layer "rois"' in caplog.text
    with pytest.raises(ferrule.ModelError, match='layer "rois"'):
        open_net(prototxt, weights, expose=["scores"])
    with pytest.raises(ferrule.Error, match='did you mean "y"'):
        open_net(prototxt, weights, expose=["yy"])


def test_the_outputs_that_can_run_stay_beside_an_exposed_blob():
    prototxt = DENSE + layer("Warp", "", "y", "bent") + layer("ReLU", "", "y", "z")
    with open_net(prototxt, {"y": [W, B]}, expose=["y"]) as session:
        assert names(session.outputs) == ["z", "y"]
    with pytest.raises(ferrule.ModelError, match='option "expose"'):
        open_net(prototxt, {"y": [W, B]})


def edge_net(pad, poolings, crop=""):
    """One side output of HED, whose kernels keep each pixel where it is."""
    kernel = f"num_output: 1 kernel_size: 3 pad: {pad} weight_filler {{ value: 1 }}"
    prototxt = inputs(x=(1, 1, 32, 32)) + layer("Convolution", f"convolution_param {{ {kernel} }}", "x", "p0")
    for at in range(poolings):
        settings = "pooling_param { pool: AVE kernel_size: 2 stride: 2 }"
        prototxt += layer("Pooling", settings, f"p{at}", f"p{at + 1}")
    top = f"p{poolings}"
    if poolings:
        kernel = f"num_output: 1 kernel_size: {2 << poolings} stride: {1 << poolings}"
        settings = f"convolution_param {{ {kernel} weight_filler {{ type: 'bilinear' }} }}"
        prototxt += layer("Deconvolution", settings, top, top := "up")
    return prototxt + layer("Crop", crop, f"{top} x")


@pytest.mark.parametrize(("poolings", "offset"), [(0, 34), (1, 35), (2, 36), (3, 38)])
def test_a_bare_crop_that_hed_would_align_warns_with_the_offset_that_does(poolings, offset, caplog):
    open_net(edge_net(35, poolings)).close()
    advice = f"crop_param {{ offset: {offset} offset: {offset} }}"
    assert advice in caplog.text
    caplog.clear()
    # With that offset, a ramp keeps its values away from the border. The first layer sums 9 pixels.
    ramp = np.arange(48 * 48, dtype=np.float32).reshape(1, 1, 48, 48)
    with open_net(edge_net(35, poolings, advice)) as session:
        assert_close(session.run({"x": ramp})["y"][..., 20:28, 20:28], 9 * ramp[..., 20:28, 20:28])
    assert not caplog.records


def test_a_bare_crop_that_is_aligned_does_not_warn(caplog):
    open_net(edge_net(1, 0)).close()
    assert not caplog.records


def hdf5(datasets, **options):
    with h5py.File(file := io.BytesIO(), "w") as root:
        for name, array in datasets.items():
            root.create_dataset(name, data=array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("dtype", "options"), [("<f4", {}), ("<f8", {}), (">f4", {}), ("<f4", {"compression": "gzip"})]
)
def test_hdf5_weights_are_read(dtype, options, tmp_path):
    # The second layer shares its matrix, so that only its bias is saved.
    shared = FC + ' param { name: "w" }'
    prototxt = inputs(x=(1, 4)) + layer("InnerProduct", shared) + layer("InnerProduct", shared, "x", "y/z")
    datasets = {"data/y/0": W, "data/y/1": B, "data/y/z/1": 2 * B, "diff/y/0": 0 * W}
    path = tmp_path / "net.caffemodel.h5"
    path.write_bytes(hdf5({name: array.astype(dtype) for name, array in datasets.items()}, **options))
    with ferrule.Session(prototxt.encode(), weights=path) as session:
        outputs = session.run({"x": X})
    assert_close(outputs["y"], X @ W.T + B)
    assert_close(outputs["y/z"], X @ W.T + 2 * B)


def test_faulty_hdf5_weights_are_refused():
    whole = hdf5({"data/y/0": W, "data/y/1": B})
    with h5py.File(looped := io.BytesIO(), "w") as root:
        root["data/y/again"] = root.create_group("data")
    for weights, message in [
        (whole[:900], "cut off or damaged"),
        (hdf5({"history/0": W}), 'no group "data"'),
        (hdf5({"data/y/0": W.astype(int)}), '"data/y/0".*float32 or float64'),
        (hdf5({"data/y/0": W.T, "data/y/1": B}), r'layer "y".*\[4, 3\]'),
        (hdf5({"data/y/99999999999": W}), "so many weights"),
        (hdf5({"data/y/0": np.zeros(1 << 22, "f")}, compression="gzip"), "save them uncompressed"),
        (looped.getvalue(), "twice"),
    ]:
        with pytest.raises(ferrule.ModelError, match=message):
            open_net(DENSE, weights)


def test_any_damage_to_hdf5_weights_gives_a_net_or_a_model_error():
    whole, rng, refused = hdf5({"data/y/0": W, "data/y/1": B}), random.Random(0), 0
    places = [at for at, byte in enumerate(whole) if byte and at > 8]
    for at in rng.sample(places, 150):
        try:
            open_net(DENSE, whole[:at] + bytes([rng.randrange(256)]) + whole[at + 1 :]).close()
        except ferrule.ModelError:
            refused += 1
    assert refused > 30


def test_half_precision_weights_match_opencv():
    def half(array):
        sizes = field(7, field(1, b"".join(map(varint, array.shape))))
        return field(7, sizes + field(10, 2) + field(12, array.astype(np.float16).tobytes()))

    weights = field(100, field(1, b"y") + half(W) + half(B))
    peer = opencv(DENSE.encode(), weights)
    peer.setInput(X)
    with open_net(DENSE, weights) as session:
        assert_close(session.run({"x": X})["y"], peer.forward())


BGR = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
PNG = cv2.imencode(".png", BGR.repeat(2, 0).repeat(2, 1))[1].tobytes()


def test_cos_data_gives_each_top_its_shape_and_transform():
    tops = """source_class: "DataFrameSource" cos_data_param { source: "rows" batch_size: 2
        top { name: "words" type: INT_ARRAY channels: 5 sample_num_axes: 1 transpose: true }
        top { name: "image" type: ENCODED_IMAGE_WITH_DIM channels: 3 height: 8 width: 8
              out_height: 4 out_width: 4 transform_param { crop_size: 4 mean_value: [104, 117, 123] } }
        top { name: "vector" type: FLOAT_ARRAY channels: 7 sample_num_axes: 1 }
        top { name: "label" type: INT } }"""
    prototxt = layer("CoSData", tops, "", "words image vector label")
    prototxt += "".join(layer("AbsVal", "", top, f"{top}_out") for top in ("words", "vector", "label"))
    with open_net(prototxt + layer("InnerProduct", FC, "image"), {"y": [noise(3, 48), B]}) as session:
        assert [spec.dims[1:] for spec in session.inputs[:3]] == [(2,), (3, 4, 4), (7,)]
        assert len(session.inputs[3].dims) == 4
        expected = BGR[2:6, 2:6] - np.float32([104, 117, 123])
        assert_close(session.transform.apply([PNG])[0], expected.transpose(2, 0, 1))


def test_an_ssd_test_net_resizes_and_loses_its_evaluation():
    settings = """annotated_data_param { label_map_file: "map.prototxt" }
        transform_param { mean_value: [1, 2, 3]
        resize_param { prob: 1 resize_mode: WARP height: 8 width: 8 interp_mode: LINEAR }
        distort_param { hue_prob: 0.5 } emit_constraint { emit_type: CENTER } }"""
    prototxt = (
        layer("AnnotatedData", settings, "", "x label")
        + layer("ReLU")
        + layer("DetectionEvaluate", "detection_evaluate_param { num_classes: 2 }", "y label", "quality")
    )
    with open_net(prototxt) as session:
        assert (names(session.inputs), names(session.outputs)) == (["x"], ["y"])
        assert_close(session.transform.apply([PNG])[0], (BGR - np.float32([1, 2, 3])).transpose(2, 0, 1))


def test_the_option_stages_turns_layers_on():
    prototxt = (
        inputs(x=(1, 4))
        + layer("ReLU", 'include { stage: "factored" }')
        + layer("TanH", 'include { stage: "unfactored" }')
        + layer("Power", "power_param { scale: 2 }", "y", "z")
    )
    with pytest.raises(ferrule.ModelError, match='"stages" can turn on the layers of factored, unfactored'):
        open_net(prototxt)
    with open_net(prototxt, stages=["unfactored"]) as session:
        assert_close(session.run({"x": X})["z"], 2 * np.tanh(X))
