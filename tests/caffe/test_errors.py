"""A faulty net is an error that says where the fault is."""

import random

import ferrule
import pytest

from .common import open_net
from .nets import caffemodel, inputs, layer, noise, shape

X = inputs(x=(1, 4, 6, 6))
CONV = X + layer("Convolution", "convolution_param { num_output: 2 kernel_size: 3 }", name="conv1")
KERNEL = [noise(2, 4, 3, 3), noise(2)]


@pytest.mark.parametrize(
    ("prototxt", "message"),
    [
        (X + layer("Warp", name="bend"), r'layer "bend" \(Warp\).*unknown.*Convolution'),
        (
            X + layer("Reorg", "reorg_param { stride: 2 }", name="fold"),
            r'layer "fold" \(Reorg\).*unknown',
        ),
        (X + layer("Python", 'python_param { module: "m" }', name="rpn"), r'layer "rpn" \(Python\)'),
        ('layers { name: "old" type: WARP }', r'line 1: layer "old".*WARP'),
        (
            'input: "x" input_dim: [1, 1, 1, 1] layers { name: "c" type: IM2COL bottom: "x" top: "y" }',
            'layer "c"',
        ),
        (X + "\r\n# note\r\n" + layer("ReLU", "relu_param { slope: 1 }"), r'line 4: layer "y".*slope'),
        (X + layer("Pooling", "pooling_param {\npool: BEST }"), r'line 3: layer "y".*BEST'),
        (X + 'layer { name: "a" \n type "ReLU" }', "line 3"),
        (X + 'layer { name: "open"\n\n', r"line 2.*end of input"),
        (X + layer("ReLU") + "}", "line 3"),
        (X + layer("ReLU", "fork_param { bits: 8 }"), r'layer "y".*line 2: `fork_param`'),
        (X + layer("ReLU", "fork_param {\n}") + "}", "line 4"),
        (X + layer("ReLU", bottoms="z"), r'layer "y".*bottom "z"; did you mean "x"'),
        (X + layer("ReLU", bottoms="x x"), r'layer "y".*2 bottoms'),
        (X + layer("ReLU", tops="y z"), r'layer "y".*2 tops'),
        (X + layer("Pooling"), r'layer "y".*kernel_size'),
        (X + layer("Pooling", "pooling_param { kernel_size: 9 }"), r'layer "y".*\[1, 4, 6, 6\]'),
        (X + layer("Softmax", "softmax_param { axis: 4 }"), r'layer "y".*no axis 4'),
        (X + layer("Reshape", f"reshape_param {{ {shape([5, -1])} }}"), r'layer "y".*\[5, -1\]'),
        (X + layer("Slice", tops="a b c"), r'layer "a".*3 tops'),
        (X + inputs(w=(1, 3, 6, 6)) + layer("Eltwise", bottoms="x w"), r'layer "y".*\[1, 3, 6, 6\]'),
        (X + layer("LRN", "lrn_param { local_size: 4 }"), r'layer "y".*odd'),
        (layer("Data", "", "", "x") + layer("ReLU"), r'"input_shape\.x"'),
        ('input: "x" input_dim: 1 ' + layer("ReLU"), "4 `input_dim`"),
        (CONV, r'layer "conv1".*option "weights"'),
        (X, "no layer"),
        (X + layer("Permute", "permute_param { order: [1, 1] }"), r'layer "y".*twice'),
        (X + layer("ShuffleChannel", "shuffle_channel_param { group: 3 }"), "4 channels.*3 groups"),
        (X + layer("Axpy", bottoms="x x x"), r"first bottom.*\[1, 4\]"),
        (X + layer("Interp"), "needs `zoom_factor`"),
        (X + layer("Interp", "interp_param { zoom_factor: 2 pad_beg: 1 }"), "only crop"),
        (X + layer("Upsample"), "needs `scale`"),
        (X + layer("Upsample", "upsample_param { scale: 2\nmode: CUBIC }"), r'layer "y".*line 3: `mode`'),
        (
            X + layer("BN", "bn_param { }") + layer("ReLU", "relu_param { odd: 1 }", "y", "z"),
            'line 3: layer "z"',
        ),
        (X + layer("BN"), "only SegNet's"),
        (X + layer("Pooling", "pooling_param { kernel_size: 1 stride: 2 }", tops="y m"), "a mask needs"),
        (X + layer("SPP", "spp_param { pyramid_height: 5 }"), "does not fill"),
        (X + layer("PriorBox", bottoms="x x"), "needs a `min_size`"),
        (X + layer("PriorBox", "prior_box_param { min_size: 1 step_h: 2 }", "x x"), "`step`"),
        (X + layer("DetectionOutput", "detection_output_param { num_classes: 2 }", "x x x"), "prior boxes"),
        (X + layer("ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", "x x"), "5 numbers"),
        (X + layer("LSTM", "recurrent_param { num_output: 2 }"), "1 bottoms, but takes 2 or 3"),
        (X + layer("RNN", "recurrent_param { num_output: 2 }", "x x"), r"\[steps, batch\]"),
    ],
)
def test_a_faulty_net_is_refused(prototxt, message):
    with pytest.raises(ferrule.ModelError, match=message):
        open_net(prototxt)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"conv1": [noise(2, 4, 9, 1), noise(2)]}, r'layer "conv1".*\[2, 4, 9, 1\].*\[2, 4, 3, 3\]'),
        ({"conv1": [KERNEL[0], noise(3)]}, r'layer "conv1".*weight 1 has shape \[3\]'),
        ({"conv1": KERNEL[:1]}, r'layer "conv1".*only 1'),
        ({"conv1": KERNEL * 2}, r'layer "conv1".*4 were saved'),
        ({"conv_1": KERNEL}, r'layer "conv1".*did you mean "conv_1"'),
        (caffemodel({"conv1": KERNEL})[:-9], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (CONV.encode(), r"\.prototxt"),
    ],
    ids=range(8),
)
def test_faulty_weights_are_refused(weights, message):
    with pytest.raises(ferrule.ModelError, match=message):
        open_net(CONV, weights)


def test_other_caffe_files_given_as_the_model_get_advice(tmp_path):
    with pytest.raises(ferrule.ModelError, match=r'\.prototxt.*option "weights"'):
        ferrule.Session(caffemodel({"conv1": KERNEL}))
    (tmp_path / "solver.prototxt").write_text('net: "train.prototxt"\nbase_lr: 0.01\n')
    with pytest.raises(ferrule.ModelError, match="solver; give the net"):
        ferrule.Session(tmp_path / "solver.prototxt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shape": {"y": (1, 4)}}, 'did you mean "x"'),
        ({"input_shape": {"x": (1, 0, 6, 6)}}, "not a size"),
        ({"expose": ["h1"]}, 'did you mean "hi"'),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ferrule.Error, match=message):
        open_net(X + layer("ReLU", tops="hi") + layer("TanH", bottoms="hi"), **options)


def test_any_numbers_in_a_layer_give_a_net_or_a_model_error():
    templates = {
        "Pooling": "pooling_param { pool: AVE kernel_size: # stride: # pad: # }",
        "Deconvolution": "convolution_param { num_output: 4 kernel_size: 1 stride: # pad: # dilation: # }",
        "Reshape": "reshape_param { shape { dim: [#, #, #] } axis: # num_axes: # }",
        "Flatten": "flatten_param { axis: # end_axis: # }",
        "Tile": "tile_param { axis: # tiles: # }",
        "ArgMax": "argmax_param { axis: # top_k: # }",
        "Scale": "scale_param { axis: # num_axes: # }",
        "Permute": "permute_param { order: [#, #] }",
        "ShuffleChannel": "shuffle_channel_param { group: # }",
        "Interp": "interp_param { zoom_factor: # shrink_factor: # pad_beg: # pad_end: # }",
        "Upsample": "upsample_param { scale: # }",
        "Im2col": "convolution_param { kernel_size: # stride: # pad: # }",
        "LRN": "lrn_param { local_size: # }",
    }
    numbers, rng, opened = [-(2**31), -5, -1, -1, 0, 0, 1, 1, 2, 3, 2**31 - 1], random.Random(0), 0
    for kind, template in [*templates.items()] * 60:
        settings = "".join(str(rng.choice(numbers)) if c == "#" else c for c in template)
        weights = [noise(4, 4, 1, 1), noise(4)] if kind == "Deconvolution" else []
        try:
            open_net(X + layer(kind, settings), {"y": weights}).close()
            opened += 1
        except ferrule.ModelError as error:
            assert 'layer "y"' in str(error), settings
    assert opened > 50
