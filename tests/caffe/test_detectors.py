"""The layers of SSD and of the R-CNN family."""

import itertools

import ferrule
import numpy as np
import pytest

from .common import assert_close, assert_specs_hold, open_net
from .nets import detections, inputs, layer, noise, opencv


def run_both(prototxt, feeds):
    peer = opencv(prototxt.encode(), b"")
    for name, x in feeds.items():
        peer.setInput(x, name)
    return run(prototxt, feeds), peer.forward()


def run(prototxt, feeds):
    with open_net(prototxt) as session:
        outputs = session.run(feeds)
        assert_specs_hold(session, outputs)
    return outputs["y"]


def prior_net(settings):
    prototxt = inputs(map=(1, 2, 3, 3), image=(1, 3, 30, 30))
    return prototxt + layer("PriorBox", f"prior_box_param {{ {settings} }}", "map image")


IMAGES = {"map": noise(2, 2, 4, 5), "image": noise(2, 3, 50, 70)}


@pytest.mark.parametrize(
    "settings",
    [
        "min_size: 8 clip: false",
        "min_size: 8.5 max_size: 20.25 aspect_ratio: [2, 3] clip: true variance: [0.1, 0.1, 0.2, 0.2]",
        "min_size: [8, 16] max_size: [16, 40] aspect_ratio: [1, 2, 0.5] clip: false variance: 0.3",
        "min_size: [8, 16, 24] aspect_ratio: 2 flip: false clip: false step: 16 offset: 0.25",
        "min_size: 30 clip: false step_h: 8 step_w: 12",
    ],
)
def test_prior_boxes_match_opencv_at_another_size_than_the_declared(settings):
    settings += "" if "variance" in settings else " variance: 0.1"
    assert_close(*run_both(prior_net(settings), IMAGES))


@pytest.mark.parametrize(("size", "sides"), [("img_size: 40", [40, 40]), ("img_h: 20 img_w: 60", [60, 20])])
def test_prior_boxes_are_fractions_of_a_stated_image_size(size, sides):
    centres = (np.stack(np.meshgrid(range(5), range(4)), -1) + 0.5) / [5, 4]
    corners = np.concatenate([centres - 15 / np.array(sides), centres + 15 / np.array(sides)], -1).ravel()
    expected = np.stack([corners, np.full(80, 0.1)])[None]
    assert_close(run(prior_net(f"min_size: 30 {size}"), IMAGES), expected)


BOXES, CLASSES = 60, 4
DEFAULTS = {
    "num_classes": CLASSES,
    "share_location": "true",
    "background_label_id": 0,
    "code_type": "CENTER_SIZE",
    "keep_top_k": 200,
    "confidence_threshold": 0.3,
    "nms_param": "{ nms_threshold: 0.3 }",
}


def detector(images=1, spread=1, **settings):
    """A net of one DetectionOutput, and inputs for it."""
    settings = {key: value for key, value in (DEFAULTS | settings).items() if value is not None}
    rng = np.random.default_rng(1)
    low = rng.uniform(-0.1, 0.7, (BOXES, 2))
    corners = np.hstack([low, low + rng.uniform(0.2, 0.5, (BOXES, 2))]).ravel()
    sets = CLASSES if settings.get("share_location") == "false" else 1
    feeds = {
        "loc": noise(images, BOXES * sets * 4) * np.float32(spread / 3),
        "conf": rng.random((images, BOXES * CLASSES), np.float32),
        "priors": np.float32([[corners, np.tile([0.1, 0.15, 0.2, 0.25], BOXES)]]),
    }
    text = " ".join(f"{key}: {value}" for key, value in settings.items())
    prototxt = inputs(**{name: x.shape for name, x in feeds.items()})
    return prototxt + layer("DetectionOutput", f"detection_output_param {{ {text} }}", " ".join(feeds)), feeds


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"images": 3, "keep_top_k": 7},
        {"code_type": "CORNER"},
        # Some of these boxes have their corners swapped.
        {"code_type": "CORNER", "spread": 6},
        {"share_location": "false", "images": 2},
        {"background_label_id": 2},
        {"background_label_id": CLASSES},
        {"nms_param": "{ nms_threshold: 0.6 top_k: 9 }", "images": 2},
        {"nms_param": "{ nms_threshold: 0.45 top_k: 400 eta: 0.9 }", "confidence_threshold": None},
        {"clip": 1},
    ],
    ids=str,
)
def test_detections_match_opencv(settings):
    actual, expected = run_both(*detector(**settings))
    assert len(detections(expected)) > 6
    assert_close(actual, expected)


@pytest.mark.parametrize(
    ("settings", "same"),
    [({"background_label_id": -1}, {"background_label_id": CLASSES}), ({"keep_top_k": None}, {})],
    ids=str,
)
def test_settings_that_opencv_lacks_match_their_equivalents(settings, same):
    _, expected = run_both(*detector(**same))
    assert_close(detections(run(*detector(**settings))), detections(expected))


def test_variances_are_not_applied_if_the_target_has_them():
    prototxt, feeds = detector()
    scaled = feeds | {"loc": feeds["loc"] * feeds["priors"][0, 1]}
    assert_close(run(detector(variance_encoded_in_target="true")[0], scaled), run_both(prototxt, feeds)[1])


def test_corner_size_offsets_are_in_units_of_the_prior_box():
    prototxt, feeds = detector(code_type="CORNER_SIZE")
    corners = feeds["priors"][0, 0].reshape(-1, 2, 2)
    sizes = np.tile(corners[:, 1] - corners[:, 0], 2).ravel()
    _, expected = run_both(detector(code_type="CORNER")[0], feeds | {"loc": feeds["loc"] * sizes})
    assert_close(run(prototxt, feeds), expected)


@pytest.mark.parametrize(("keep", "rows"), [(5, 10), (0, 2), (None, 2)])
def test_without_detections_there_are_only_rows_of_zeros(keep, rows):
    assert_close(run(*detector(images=2, confidence_threshold=1, keep_top_k=keep)), np.zeros((1, 1, rows, 7)))


def intersection_over_union(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def test_eta_lowers_the_threshold_after_each_box_that_is_kept():
    # OpenCV ignores `eta`, so it gives only the candidates, best first.
    _, candidates = run_both(*detector(images=2, nms_param="{ nms_threshold: 1 }"))
    kept, thresholds = [], {}
    for row in detections(candidates):
        threshold = thresholds.setdefault(group := tuple(row[:2]), 0.9)
        rivals = [other[3:] for other in kept if tuple(other[:2]) == group]
        if all(intersection_over_union(row[3:], rival) <= threshold for rival in rivals):
            kept.append(row)
            thresholds[group] *= 0.9 if threshold > 0.5 else 1
    assert len(kept) < len(detections(run(*detector(images=2, nms_param="{ nms_threshold: 0.9 }"))))
    actual = run(*detector(images=2, nms_param="{ nms_threshold: 0.9 eta: 0.9 }"))
    assert_close(detections(actual), np.array(kept))


def test_a_detector_refuses_what_it_cannot_do():
    with pytest.raises(ferrule.ModelError, match="`eta` above 0"):
        open_net(detector(nms_param="{ nms_threshold: 0.7 eta: 0 }")[0])
    with pytest.raises(ferrule.ModelError, match="confidences have shape"):
        open_net(detector(num_classes=5)[0])
    with pytest.raises(ferrule.ModelError, match="depends on the data"):
        dense = layer("InnerProduct", "inner_product_param { num_output: 1 }", "y", "z")
        open_net(detector(keep_top_k=None)[0] + dense)
    with pytest.raises(ferrule.Error, match='layer "y"'):
        open_net(detector()[0], max_batch=8)


# Inside, with halves to round, one pixel, the whole image, across its edges, and wholly outside.
REGIONS = np.float32(
    [
        [0, 3, 5, 30, 25],
        [1, 2.5, 4.5, 18.5, 32.5],
        [1, 8, 8, 8, 8],
        [0, 0, 0, 47, 39],
        [1, -9, -6, 60, 21],
        [0, 70, 70, 90, 90],
    ]
)
MAX = layer("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.25 }", "x rois")
AVERAGE = layer(
    "PSROIPooling", "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.25 }", "x rois"
)


@pytest.mark.parametrize("pooling", [MAX, AVERAGE], ids=["max", "average"])
def test_region_pooling_matches_opencv_for_any_number_of_regions(pooling):
    prototxt = inputs(x=(1, 18, 8, 8), rois=(1, 5)) + pooling
    assert_close(*run_both(prototxt, {"x": noise(2, 18, 10, 12), "rois": REGIONS}))
    with open_net(prototxt, strict_symbols=True) as session:
        assert session.inputs[1].dims == ("regions", 5)
        assert session.outputs[0].dims[0] == "regions"
        for image in (-1, 2):
            with pytest.raises(ferrule.EngineError):
                session.run({"x": noise(2, 18, 10, 12), "rois": np.float32([[image, 0, 0, 9, 9]])})


@pytest.mark.parametrize(
    ("pooling", "sizes"),
    list(itertools.product([MAX, AVERAGE], [(-1, 5, 1, 1), (1, 1, -1, 5)])),
    ids=range(4),
)
def test_regions_may_have_four_axes(pooling, sizes):
    x = noise(2, 18, 10, 12)
    expected = run(inputs(x=x.shape, rois=(1, 5)) + pooling, {"x": x, "rois": REGIONS})
    prototxt = inputs(x=x.shape, rois=np.abs(sizes)) + pooling
    assert_close(run(prototxt, {"x": x, "rois": REGIONS.reshape(sizes)}), expected)
