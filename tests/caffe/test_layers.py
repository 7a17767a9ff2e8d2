"""A generated net for each layer, against OpenCV or, where that lacks it or departs from Caffe, NumPy."""

import itertools
import math

import ferrule
import numpy as np
import onnx
import pytest

from .common import assert_close, assert_specs_hold, open_net
from .nets import caffemodel, inputs, layer, noise, opencv, shape

X = (2, 6, 7, 9)


def run(kind, settings, feeds, weights=(), tops="y"):
    prototxt = inputs(**{name: x.shape for name, x in feeds.items()})
    prototxt += layer(kind, settings, " ".join(feeds), tops)
    saved = caffemodel({tops.split()[0]: weights})
    with open_net(prototxt, saved) as session:
        outputs = session.run(feeds)
        assert_specs_hold(session, outputs)
    return list(outputs.values()), prototxt, saved


def conv(settings):
    return f"convolution_param {{ num_output: 4 {settings} }}"


# The layer's type, its settings, the shapes of its bottoms and those of its weights.
LIKE_OPENCV = [
    ("Convolution", conv("kernel_size: 3"), [X], [(4, 6, 3, 3), (4,)]),
    ("Convolution", conv("kernel_size: 3 pad: 2 stride: 2 group: 2"), [X], [(4, 3, 3, 3), (4,)]),
    ("Convolution", conv("kernel_size: 3 dilation: 2 bias_term: false"), [X], [(4, 6, 3, 3)]),
    (
        "Convolution",
        conv("kernel_h: 1 kernel_w: 4 pad_h: 0 pad_w: 2 stride_h: 2 stride_w: 3"),
        [X],
        [(4, 6, 1, 4), (4,)],
    ),
    ("Convolution", conv("kernel_size: [2, 3] dilation: [3, 1] pad: [1, 0]"), [X], [(4, 6, 2, 3), (4,)]),
    ("Deconvolution", conv("kernel_size: 4 stride: 2 pad: 1"), [X], [(6, 4, 4, 4), (4,)]),
    ("Deconvolution", conv("kernel_h: 2 kernel_w: 3 group: 2 bias_term: false"), [X], [(6, 2, 2, 3)]),
    ("Pooling", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }", [X], []),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }", [(2, 16, 8, 10)], []),
    ("Pooling", "pooling_param { kernel_h: 2 kernel_w: 4 stride_h: 1 stride_w: 3 }", [X], []),
    ("Pooling", "pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }", [X], []),
    ("Pooling", "pooling_param { pool: MAX global_pooling: true }", [X], []),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }", [X], []),
    ("InnerProduct", "inner_product_param { num_output: 5 }", [X], [(5, 378), (5,)]),
    ("InnerProduct", "inner_product_param { num_output: 5 bias_term: false }", [(3, 8)], [(5, 8)]),
    ("InnerProduct", "inner_product_param { num_output: 5 axis: 2 }", [X], [(5, 63), (5,)]),
    ("ReLU", "", [X], []),
    ("ReLU", "relu_param { negative_slope: 0.1 }", [X], []),
    ("PReLU", "", [X], [(6,)]),
    ("PReLU", "prelu_param { channel_shared: true }", [X], [(1,)]),
    ("ELU", "elu_param { alpha: 0.5 }", [X], []),
    ("Sigmoid", "", [X], []),
    ("TanH", "", [X], []),
    ("AbsVal", "", [X], []),
    ("BNLL", "", [X], []),
    ("Power", "power_param { power: 2 scale: 0.5 shift: -1 }", [X], []),
    ("Power", "power_param { power: 0.5 shift: 9 }", [X], []),
    ("Power", "power_param { power: -1 shift: 9 }", [X], []),
    ("Power", "", [X], []),
    ("Exp", "", [X], []),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", [X], []),
    ("LRN", "lrn_param { alpha: 1 }", [X], []),
    ("LRN", "lrn_param { local_size: 3 alpha: 2 beta: 0.6 }", [X], []),
    ("LRN", "lrn_param { local_size: 3 alpha: 2 beta: 0.5 norm_region: WITHIN_CHANNEL }", [X], []),
    ("Scale", "scale_param { bias_term: true }", [X], [(6,), (6,)]),
    ("Scale", "scale_param { axis: 0 }", [X, (2, 6)], []),
    ("MVN", "", [X], []),
    ("MVN", "mvn_param { across_channels: true }", [X], []),
    ("MVN", "mvn_param { normalize_variance: false }", [X], []),
    ("Eltwise", "", [X, X, X], []),
    ("Eltwise", "eltwise_param { coeff: 0.5 coeff: -2 }", [X, X], []),
    ("Eltwise", "eltwise_param { operation: PROD }", [X, X], []),
    ("Eltwise", "eltwise_param { operation: MAX }", [X, X, X], []),
    ("Concat", "", [X, (2, 1, 7, 9)], []),
    ("Concat", "concat_param { axis: -1 }", [X, (2, 6, 7, 2)], []),
    ("Concat", "concat_param { axis: 0 }", [X, (3, 6, 7, 9)], []),
    ("Flatten", "", [X], []),
    ("Flatten", "flatten_param { axis: 1 end_axis: 2 }", [X], []),
    ("Flatten", "flatten_param { axis: 2 }", [X], []),
    ("Reshape", f"reshape_param {{ {shape([0, -1, 3])} }}", [X], []),
    ("Reshape", f"reshape_param {{ {shape([-1, 21])} }}", [X], []),
    ("Reshape", f"reshape_param {{ {shape([2, 3])} axis: 1 num_axes: 1 }}", [X], []),
    ("Crop", "crop_param { offset: 1 }", [X, (2, 3, 4, 5)], []),
    ("Crop", "crop_param { axis: 1 offset: [3, 0, 2] }", [X, (2, 3, 4, 5)], []),
    ("Softmax", "", [X], []),
    ("Softmax", "softmax_param { axis: -1 }", [X], []),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 }", [X], []),
    ("Permute", "permute_param { order: [0, 2, 3, 1] }", [X], []),
    ("Permute", "permute_param { order: [3, 0, 2, 1] }", [X], []),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [X], [(6,)]),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false eps: 0.5 }", [X], [(6,)]),
    (
        "ConvolutionDepthwise",
        "convolution_param { num_output: 6 kernel_size: 3 stride: 2 pad: 1 }",
        [X],
        [(6, 1, 3, 3), (6,)],
    ),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [X], []),
    ("ShuffleChannel", "shuffle_channel_param { group: 3 }", [X], []),
    ("Interp", "interp_param { height: 12 width: 5 }", [X], []),
    ("Interp", "interp_param { zoom_factor: 3 }", [X], []),
]


@pytest.mark.parametrize(("kind", "settings", "bottoms", "weights"), LIKE_OPENCV)
def test_layer_matches_opencv(kind, settings, bottoms, weights):
    feeds = {f"x{at}": noise(*sizes, seed=at) for at, sizes in enumerate(bottoms)}
    [actual], prototxt, saved = run(
        kind, settings, feeds, [noise(*s, seed=9 + i) for i, s in enumerate(weights)]
    )
    peer = opencv(prototxt.encode(), saved)
    for name, x in feeds.items():
        peer.setInput(x, name)
    assert_close(actual, peer.forward())


def per_channel(values):
    return values.reshape(-1, 1, 1)


def lrn(x, size, alpha, beta, k):
    sums = [(x[:, max(0, c - size // 2) : c + size // 2 + 1] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (k + alpha / size * np.stack(sums, 1)) ** beta


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def dilated_deconvolution(x, w):
    y = np.zeros((2, 4, 9, 11))
    for i, j in itertools.product(range(2), repeat=2):
        y[:, :, 2 * i : 2 * i + 7, 2 * j : 2 * j + 9] += np.einsum("nchw,co->nohw", x, w[:, :, i, j])
    return y


def convolution_1d(x, w):
    return np.einsum("nclk,ock->nol", np.lib.stride_tricks.sliding_window_view(x, 3, axis=2), w)


def bilinear(x, height, width):
    for axis, size in ((2, height), (3, width)):
        known = np.arange(x.shape[axis])
        weights = np.stack([np.interp(np.linspace(0, known[-1], size), known, known == at) for at in known])
        x = np.moveaxis(np.tensordot(x, weights, (axis, 0)), -1, axis)
    return x


def im2col(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2, ::2]
    return windows.transpose(0, 1, 4, 5, 2, 3).reshape(2, 36, 4, 5)


# As above, then the definition as a function of the bottoms and the weights.
LIKE_NUMPY = [
    ("Convolution", conv("kernel_size: 3 bias_term: false"), [(2, 6, 7)], [(4, 6, 3)], convolution_1d),
    (
        "Deconvolution",
        conv("kernel_size: 2 dilation: 2 bias_term: false"),
        [X],
        [(6, 4, 2, 2)],
        dilated_deconvolution,
    ),
    (
        "InnerProduct",
        "inner_product_param { num_output: 5 transpose: true }",
        [X],
        [(378, 5), (5,)],
        lambda x, w, b: x.reshape(2, -1) @ w + b,
    ),
    (
        "InnerProduct",
        "inner_product_param { num_output: 5 transpose: true axis: -1 bias_term: false }",
        [X],
        [(9, 5)],
        np.matmul,
    ),
    ("PReLU", "", [(3, 5)], [(5,)], lambda x, w: np.where(x > 0, x, x * w)),
    ("Log", "log_param { base: 10 scale: 2 shift: 12 }", [X], [], lambda x: np.log10(2 * x + 12)),
    ("Log", "log_param { shift: 6 }", [X], [], lambda x: np.log(x + 6)),
    ("Threshold", "threshold_param { threshold: 0.25 }", [X], [], lambda x: x > 0.25),
    ("Clip", "clip_param { min: -0.5 max: 1 }", [X], [], lambda x: x.clip(-0.5, 1)),
    ("Swish", "swish_param { beta: 2 }", [X], [], lambda x: x / (1 + np.exp(-2 * x))),
    ("Dropout", "dropout_param { dropout_ratio: 0.25 scale_train: false }", [X], [], lambda x: x * 0.75),
    # OpenCV has another default for alpha.
    ("LRN", "", [X], [], lambda x: lrn(x, 5, 1, 0.75, 1)),
    ("LRN", "lrn_param { local_size: 15 k: 2 beta: 1 }", [X], [], lambda x: lrn(x, 15, 1, 1, 2)),
    (
        "LRN",
        "lrn_param { local_size: 1 k: 9 norm_region: WITHIN_CHANNEL }",
        [X],
        [],
        lambda x: lrn(x, 1, 1, 0.75, 1),
    ),
    (
        "MVN",
        "mvn_param { eps: 0.5 }",
        [X],
        [],
        lambda x: (x - x.mean((2, 3), keepdims=True)) / (x.std((2, 3), keepdims=True) + 0.5),
    ),
    (
        "BatchNorm",
        "batch_norm_param { use_global_stats: false }",
        [X],
        [(6,), (6,), (1,)],
        lambda x, *_: standardized(x, (0, 2, 3)),
    ),
    ("Scale", "scale_param { num_axes: 0 }", [X], [()], np.multiply),
    ("Scale", "scale_param { axis: 2 num_axes: -1 }", [X], [(7, 9)], np.multiply),
    (
        "Scale",
        "scale_param { bias_term: true }",
        [X, (6,)],
        [(6,)],
        lambda x, s, b: x * per_channel(s) + per_channel(b),
    ),
    ("Bias", "", [X], [(6,)], lambda x, b: x + per_channel(b)),
    ("Bias", "bias_param { axis: 1 }", [X, (6, 7)], [], lambda x, b: x + b[..., None]),
    ("Concat", "concat_param { concat_dim: 2 }", [X, X], [], lambda *parts: np.concatenate(parts, 2)),
    ("Flatten", "flatten_param { axis: 0 end_axis: 1 }", [X], [], lambda x: x.reshape(12, 7, 9)),
    ("Reshape", f"reshape_param {{ {shape([1])} axis: -1 }}", [X], [], lambda x: x[..., None]),
    ("Reshape", f"reshape_param {{ {shape([1])} num_axes: 0 }}", [X], [], lambda x: x[None]),
    ("Tile", "tile_param { tiles: 3 }", [X], [], lambda x: np.tile(x, (1, 3, 1, 1))),
    ("Tile", "tile_param { axis: -1 tiles: 2 }", [X], [], lambda x: np.tile(x, 2)),
    ("Reduction", "", [X], [], lambda x: np.array(x.sum())),
    ("Reduction", "reduction_param { operation: ASUM axis: 1 }", [X], [], lambda x: abs(x).sum((1, 2, 3))),
    ("Reduction", "reduction_param { operation: SUMSQ axis: 2 }", [X], [], lambda x: (x * x).sum((2, 3))),
    ("Reduction", "reduction_param { operation: MEAN axis: -1 coeff: 3 }", [X], [], lambda x: 3 * x.mean(3)),
    ("ArgMax", "", [X], [], lambda x: x.reshape(2, -1).argmax(1).reshape(2, 1, 1, 1)),
    ("ArgMax", "argmax_param { axis: 1 }", [X], [], lambda x: x.argmax(1)[:, None]),
    ("ArgMax", "argmax_param { axis: 2 out_max_val: true }", [X], [], lambda x: x.max(2, keepdims=True)),
    ("ArgMax", "argmax_param { axis: 3 top_k: 4 }", [X], [], lambda x: np.argsort(-x)[..., :4]),
    (
        "ArgMax",
        "argmax_param { top_k: 3 out_max_val: true }",
        [(4, 10)],
        [],
        lambda x: np.stack([np.argsort(-x)[:, :3], -np.sort(-x)[:, :3]], 1),
    ),
    ("Permute", "permute_param { order: 2 }", [X], [], lambda x: x.transpose(2, 0, 1, 3)),
    ("Normalize", "", [(3, 8)], [()], lambda x, s: s * x / np.linalg.norm(x, axis=1, keepdims=True)),
    (
        "DepthwiseConvolution",
        "convolution_param { num_output: 6 group: 6 kernel_size: 1 bias_term: false }",
        [X],
        [(6, 1, 1, 1)],
        lambda x, w: x * per_channel(w),
    ),
    (
        "Normalize",
        "norm_param { channel_shared: false }",
        [X],
        [(6,)],
        lambda x, s: per_channel(s) * x / np.sqrt((x * x).sum((1, 2, 3), keepdims=True)),
    ),
    ("Axpy", "", [(2, 6, 1, 1), X, X], [], lambda a, x, y: a * x + y),
    ("Axpy", "", [(2, 6), X, X], [], lambda a, x, y: a[..., None, None] * x + y),
    ("BN", "bn_param { bn_mode: INFERENCE }", [X], [(1, 6, 1, 1)] * 2, lambda x, s, b: x * s + b),
    ("Interp", "interp_param { shrink_factor: 2 }", [X], [], lambda x: x[:, :, ::2, ::2]),
    ("Interp", "interp_param { shrink_factor: 4 zoom_factor: 3 }", [X], [], lambda x: bilinear(x, 4, 7)),
    ("Interp", "interp_param { height: 1 width: 3 }", [X], [], lambda x: x[:, :, :1, ::4]),
    ("Interp", "interp_param { height: 4 width: 4 }", [(2, 3, 1, 1)], [], lambda x: np.tile(x, (4, 4))),
    (
        "Interp",
        "interp_param { zoom_factor: 2 pad_beg: -1 pad_end: -2 }",
        [X],
        [],
        lambda x: bilinear(x[:, :, 1:-2, 1:-2], 7, 11),
    ),
    ("Upsample", "upsample_param { scale: 3 }", [X], [], lambda x: x.repeat(3, 2).repeat(3, 3)),
    ("Upsample", "upsample_param { scale_h: 1 scale_w: 7 }", [X], [], lambda x: x.repeat(7, 3)),
    ("Im2col", "convolution_param { kernel_h: 2 kernel_w: 3 stride: 2 pad: 1 }", [X], [], im2col),
]


@pytest.mark.parametrize(("kind", "settings", "bottoms", "weights", "definition"), LIKE_NUMPY)
def test_layer_matches_its_definition(kind, settings, bottoms, weights, definition):
    feeds = {f"x{at}": noise(*sizes, seed=at) for at, sizes in enumerate(bottoms)}
    weights = [noise(*sizes, seed=9 + at) for at, sizes in enumerate(weights)]
    [actual], *_ = run(kind, settings, feeds, weights)
    assert_close(actual, definition(*feeds.values(), *weights))


@pytest.mark.parametrize("total", [1, 999.98, 0])
@pytest.mark.parametrize("sizes", [X, (3, 6)])
def test_batch_norm_divides_its_sums_by_the_scale_factor(total, sizes):
    x, mean, variance = noise(*sizes), noise(6) * total, abs(noise(6, seed=1)) * total + 1
    weights = [mean, variance, np.float32([total])]
    [actual], *_ = run("BatchNorm", "batch_norm_param { eps: 0.01 }", {"x": x}, weights)
    mean, variance = (w.reshape(-1, *[1] * (x.ndim - 2)) * (1 / total if total else 0) for w in weights[:2])
    assert_close(actual, (x - mean) / np.sqrt(variance + 0.01))


def test_embed_looks_up_float_indices():
    x, table, bias = np.float32([[3, 0], [4, 4], [1, 2]]), noise(5, 7), noise(7)
    [actual], *_ = run("Embed", "embed_param { input_dim: 5 num_output: 7 }", {"x": x}, [table, bias])
    assert_close(actual, table[x.astype(int)] + bias)


@pytest.mark.parametrize(("count", "expected"), [(1, [3]), (3, [3, 1, 0])])
def test_argmax_takes_the_last_of_equal_values_first(count, expected):
    [actual], *_ = run("ArgMax", f"argmax_param {{ top_k: {count} }}", {"x": np.float32([[2, 5, 1, 5]])})
    assert actual.tolist() == [[expected]]


@pytest.mark.parametrize(
    ("settings", "parts", "axis"),
    [
        ("", 3, 1),
        ("slice_point: [1, 4]", [1, 4], 1),
        ("axis: -1", 3, 3),
        ("slice_dim: 2 slice_point: [2, 3]", [2, 3], 2),
    ],
)
def test_slice_cuts_like_numpy(settings, parts, axis):
    actual, *_ = run("Slice", f"slice_param {{ {settings} }}", {"x": noise(*X)}, tops="a b c")
    for top, expected in zip(actual, np.split(noise(*X), parts, axis), strict=True):
        assert_close(top, expected)


def test_split_copies_and_silence_hides():
    prototxt = inputs(x=X) + layer("Split", tops="a b c") + layer("Silence", "", "b", "", "hush")
    with open_net(prototxt) as session:
        outputs = session.run({"x": noise(*X)})
    assert list(outputs) == ["a", "c"]
    assert all(np.array_equal(top, noise(*X)) for top in outputs.values())


def test_one_convolution_serves_several_bottoms():
    feeds, w = {"a": noise(*X), "b": noise(*X, seed=1)}, noise(4, 6, 1, 1)
    actual, *_ = run("Convolution", conv("kernel_size: 1 bias_term: false"), feeds, [w], "p q")
    for top, x in zip(actual, feeds.values(), strict=True):
        assert_close(top, np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]))


def pool(x, method, kernel, stride, pad, rounding):
    """Caffe's definition, a window at a time."""

    def windows(size):
        count = rounding((size + 2 * pad - kernel) / stride) + 1
        if (pad or method != "MAX") and (count - 1) * stride >= size + pad:
            count -= 1
        return [
            (start, min(start + kernel, size + pad)) for start in range(-pad, count * stride - pad, stride)
        ]

    rows, columns = map(windows, x.shape[2:])
    y = np.empty((*x.shape[:2], len(rows), len(columns)))
    for (i, (top, bottom)), (j, (left, right)) in itertools.product(enumerate(rows), enumerate(columns)):
        part = x[:, :, max(top, 0) : bottom, max(left, 0) : right]
        if method == "MAX":
            y[:, :, i, j] = part.max((2, 3), initial=np.finfo(np.float32).min)
        elif method == "AVE":
            y[:, :, i, j] = part.sum((2, 3)) / ((bottom - top) * (right - left))
        else:
            y[:, :, i, j] = (part * part).sum((2, 3)) / part.sum((2, 3))
    return y


@pytest.mark.parametrize("method", ["MAX", "AVE", "STOCHASTIC"])
@pytest.mark.parametrize("rounding", [math.ceil, math.floor])
# The runtime has other kernels for channels in blocks of 16.
@pytest.mark.parametrize("channels", [3, 16])
def test_pooling_rounds_and_pads_as_caffe_does_at_any_size(method, rounding, channels):
    for kernel, stride, pad in itertools.product((1, 2, 3, 4), (1, 2, 3), (0, 1, 2)):
        if pad >= kernel:
            continue
        settings = f"pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad}"
        settings = f"pooling_param {{ {settings} round_mode: {rounding.__name__.upper()} }}"
        prototxt = inputs(x=(1, channels, 8, 9)) + layer("Pooling", settings)
        # A reshape to stated sizes fixes the height and width.
        fixing = layer("Reshape", f"reshape_param {{ {shape([1, channels * 72])} }}", tops="flat")
        for text, all_sizes in ((prototxt, [(8, 9), (7, 4)]), (prototxt + fixing, [(8, 9)])):
            with open_net(text) as session:
                for sizes in all_sizes:
                    x = noise(2, channels, *sizes)
                    x = abs(x) if method == "STOCHASTIC" else x
                    assert_close(session.run({"x": x})["y"], pool(x, method, kernel, stride, pad, rounding))


def test_a_crop_that_does_not_fit_a_smaller_input_fails():
    prototxt = inputs(x=(1, 1, 8, 8))
    prototxt += layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "x", "p")
    prototxt += layer("Crop", "crop_param { offset: 4 }", "x p", "y")
    with open_net(prototxt, caffemodel({})) as session:
        assert session.run({"x": np.zeros((1, 1, 10, 10), np.float32)})["y"].shape == (1, 1, 5, 5)
        with pytest.raises(ferrule.EngineError):
            session.run({"x": np.zeros((1, 1, 6, 6), np.float32)})


def test_a_negative_index_of_an_embedding_fails():
    settings = "embed_param { input_dim: 3 num_output: 2 bias_term: false }"
    with pytest.raises(ferrule.EngineError):
        run("Embed", settings, {"x": np.float32([[0, -1]])}, [np.ones((3, 2), np.float32)])


@pytest.mark.parametrize(("settings", "slope"), [("", 0), ("relu6_param { negative_slope: 0.5 }", 0.5)])
def test_relu6_is_a_relu_that_stops_at_6(settings, slope):
    x = noise(*X) * 6
    [actual], *_ = run("ReLU6", settings, {"x": x})
    assert_close(actual, np.where(x > 0, np.minimum(x, 6), slope * x))


def test_a_parameter_is_its_weight():
    prototxt = inputs(x=(1, 4)) + layer("Parameter", f"parameter_param {{ {shape([1, 4])} }}", "", "p")
    with open_net(prototxt + layer("Eltwise", "", "x p"), {"p": [noise(1, 4)]}, expose=["p"]) as session:
        outputs = session.run({"x": noise(3, 4)})
    assert_close(outputs["p"], noise(1, 4))
    assert_close(outputs["y"], noise(3, 4) + noise(1, 4))


def test_batch_reindex_and_filter_choose_rows():
    x, labels = noise(3, 2, 4), noise(3)
    [actual], *_ = run("BatchReindex", "", {"x": x, "order": np.float32([2, 0, 2, 1])})
    assert_close(actual, x[[2, 0, 2, 1]])
    actual, *_ = run("Filter", "", {"x": x, "l": labels, "keep": np.float32([[2], [0], [1]])}, tops="a b")
    assert_close(actual[0], x[[0, 2]])
    assert_close(actual[1], labels[[0, 2]])


@pytest.mark.parametrize(
    ("settings", "source"), [("zoom_factor: 2", "x"), ("height: 7 width: 9", "x"), ("", "x big")]
)
def test_interp_follows_the_size_of_any_image(settings, source):
    prototxt = inputs(x=(1, 2, 3, 3), big=(1, 1, 8, 8))
    feeds = {"x": noise(2, 2, 4, 5), "big": noise(2, 1, 7, 9)}
    with open_net(prototxt + layer("Interp", f"interp_param {{ {settings} }}", source)) as session:
        actual = session.run({name: feeds[name] for name in source.split()})["y"]
    assert_close(actual, bilinear(feeds["x"], 7, 9))


@pytest.mark.parametrize(
    ("settings", "declared", "sizes"),
    [
        ("scale: 2", (4, 4), (6, 8)),
        ("", (4, 4), (4, 4)),
        ("scale: 2 pad_out_h: true", (3, 4), (5, 8)),
        ("upsample_h: 5 upsample_w: 7", (5, 7), (5, 7)),
    ],
)
@pytest.mark.parametrize("channels", [3, 16])
def test_upsample_returns_each_maximum_to_its_place(settings, declared, sizes, channels):
    prototxt = (
        inputs(x=(1, channels, *declared))
        + layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "x", "p mask")
        + layer("Upsample", f"upsample_param {{ {settings} }}", "p mask")
    )
    x = noise(2, channels, *sizes)
    maxima = pool(x, "MAX", 2, 2, 0, math.ceil).repeat(2, 2).repeat(2, 3)[:, :, : sizes[0], : sizes[1]]
    with open_net(prototxt) as session:
        assert_close(session.run({"x": x})["y"], np.where(x == maxima, x, 0))


@pytest.mark.parametrize("settings", ["kernel_size: 3 stride: 2 pad: 1", "global_pooling: true"])
def test_a_pooling_mask_holds_positions_within_each_plane(settings):
    x = noise(*X)
    [maxima, mask], *_ = run("Pooling", f"pooling_param {{ {settings} }}", {"x": x}, tops="y mask")
    found = np.take_along_axis(x.reshape(2, 6, -1), mask.reshape(2, 6, -1).astype(int), 2)
    assert_close(maxima, found.reshape(maxima.shape))
    assert mask.min() >= 0


def pyramid(x, method, levels):
    """Caffe pools each level with a kernel of the image's size over the bins, rounded up, and pads to fit."""
    parts = []
    for bins in 2 ** np.arange(levels):
        kernels = [math.ceil(size / bins) for size in x.shape[2:]]
        pads = [(kernel * bins - size + 1) // 2 for kernel, size in zip(kernels, x.shape[2:], strict=True)]
        level = np.empty((*x.shape[:2], bins, bins))
        for place in itertools.product(range(bins), repeat=2):
            spans = [
                slice(max(i * k - p, 0), (i + 1) * k - p)
                for i, k, p in zip(place, kernels, pads, strict=True)
            ]
            part = x[..., spans[0], spans[1]]
            level[..., place[0], place[1]] = {
                "MAX": part.max((2, 3)),
                "AVE": part.sum((2, 3)) / math.prod(kernels),
                "STOCHASTIC": (part * part).sum((2, 3)) / part.sum((2, 3)),
            }[method]
        parts.append(level)
    return parts[0] if levels == 1 else np.hstack([part.reshape(len(x), -1) for part in parts])


@pytest.mark.parametrize("method", ["MAX", "AVE", "STOCHASTIC"])
@pytest.mark.parametrize("levels", [1, 3])
def test_spp_gives_one_length_for_any_image(method, levels):
    settings = f"spp_param {{ pyramid_height: {levels} pool: {method} }}"
    with open_net(inputs(x=(1, 3, 13, 13)) + layer("SPP", settings)) as session:
        for sizes in [(13, 13), (8, 10), (11, 21)]:
            x = noise(2, 3, *sizes) + (9 if method == "STOCHASTIC" else -1)
            assert_close(session.run({"x": x})["y"], pyramid(x, method, levels))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Permute", "permute_param { order: [0, 2, 3, 1] }"),
        ("ShuffleChannel", "shuffle_channel_param { group: 2 }"),
        ("Normalize", "norm_param { scale_filler { value: 2 } }"),
        ("Interp", "interp_param { zoom_factor: 2 }"),
        ("Upsample", "upsample_param { scale: 2 }"),
        ("SPP", "spp_param { pyramid_height: 2 }"),
    ],
)
def test_a_layer_that_keeps_images_apart_can_be_batched_and_saved(kind, settings, tmp_path):
    prototxt = inputs(x=X) + layer(kind, settings)
    with open_net(prototxt, max_batch=8, save_onnx=tmp_path / "net.onnx") as session:
        assert session.row_independence().answer == "yes"
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)
