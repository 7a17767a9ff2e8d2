"""Binary columns go through the image transform."""

import io
import runpy
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from ferrule.spark import FerruleTransformer
from PIL import Image
from pyspark.ml import PipelineModel

from tests.models._build import parse
from tests.models.convnet import NET, field, varint

from .support import assert_close, metric

EXAMPLE = Path(__file__).parents[2] / "examples" / "spark" / "extract_features.py"

# The jar of release 0.1.0 wrote this pipeline; never write it again. Both stages run convnet behind a data
# layer that subtracts MEAN and scales by 1/64. Only the first has an image option, mirror=true.
FORMAT_1 = Path(__file__).parent / "saved_in_format_1"
MEAN = np.array([104, 117, 123])


def pictures(*shapes):
    random = np.random.default_rng(0)
    return [random.integers(0, 256, shape, np.uint8) for shape in shapes]


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def opencv_pool(models, images, mean):
    net = cv2.dnn.readNetFromCaffe(str(models / "convnet.prototxt"), str(models / "convnet.caffemodel"))
    net.setInput(((np.stack(images)[..., ::-1] - mean) / 64).transpose(0, 3, 1, 2).astype(np.float32))
    return net.forward("pool")


def test_images_of_different_sizes_and_bad_ones_share_a_batch(frame, scorer):
    images = pictures((4, 6, 3), (5, 5, 3), (4, 6, 3), (4, 6, 3), (9, 2, 3))
    files = [png(image) for image in images]
    files[2:2] = [b"not an image", None, files[0][:40], b""]
    source = frame("image binary", [(file,) for file in files])
    rows = scorer("pixels", imageOptions={"scale": 0.5}, errorCol="error").transform(source).collect()
    assert [row.mean is None for row in rows] == [False] * 2 + [True] * 4 + [False] * 3
    assert all(row.error.startswith('column "image"') for row in rows[2:6])
    assert_close(rows[:2] + rows[6:], "mean", [image.mean(axis=(0, 1)) / 2 for image in images])


def test_the_spec_gives_the_size_layout_and_colour(frame, scorer):
    (image,) = pictures((12, 20))
    source = frame("image binary", [(png(image),)])
    rows = scorer("pixels_last", imageOptions={"filter": "bilinear"}).transform(source).collect()
    expected = np.array(Image.fromarray(image).resize((4, 6), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(rows[0].y, expected[..., None], atol=1)


def test_sparks_image_column_gives_what_the_files_give(spark, scorer, tmp_path):
    images = pictures((4, 6, 3), (5, 5, 4))
    for n, image in enumerate(images):
        (tmp_path / f"{n}.png").write_bytes(png(image))
    (tmp_path / "2.png").write_text("not an image")
    source = spark.read.format("image").load(str(tmp_path))
    scored = scorer("pixels", imageOptions={"scale": 0.5}, errorCol="error").transform(source)
    *rows, bad = sorted(scored.collect(), key=lambda row: row.image.origin)
    assert_close(rows, "mean", [image[..., :3].mean(axis=(0, 1)) / 2 for image in images])
    assert bad.error == 'column "image": Spark could not decode the image'


def test_a_uint8_model_takes_files(frame, tmp_path):
    graph = "(uint8[n,4,6,3] x) => (uint8[n,4,6,3] y) { y = Identity(x) }"
    (tmp_path / "m.onnx").write_bytes(parse(graph).SerializeToString())
    images = pictures((4, 6, 3), (4, 6, 3))
    scorer = FerruleTransformer(model=tmp_path / "m.onnx", options={"image.filter": "bilinear"})
    rows = scorer.transform(frame("x binary", [(png(image),) for image in images])).collect()
    assert_close(rows, "y", images)


def test_a_model_folder_brings_its_transform_and_labels(frame, models):
    source = frame("pixel_values binary", [((models / "jay.png").read_bytes(),)])
    scored = FerruleTransformer(model=models / "image_folder").transform(source)
    assert_close(scored.collect(), "logits", [[-1, -1, 1]])
    assert scored.schema["logits"].metadata["labels"] == ["tabby, tabby cat", "tree frog", "jay"]


def test_large_images_end_a_batch_early(frame, scorer):
    source = frame("image binary", [(png(np.full((2, 2, 3), n, np.uint8)),) for n in range(16)])
    scored = scorer("pixels", imageOptions={"width": 600, "height": 600}).transform(source)
    assert_close(scored.collect(), "mean", [[n] * 3 for n in range(16)])
    assert metric(scored, "RUNS") == 4


@pytest.mark.parametrize("where", ["data layer", "driver's disk", "options"])
def test_a_caffe_mean_file_is_shipped_and_saved(frame, models, tmp_path, where):
    mean, *images = pictures(*[(8, 8, 3)] * 4)
    folder = tmp_path / "net"
    folder.mkdir()
    shape = field(7, field(1, *map(varint, (1, 3, 8, 8))))
    (folder / "mean.binaryproto").write_bytes(
        shape + field(5, mean.transpose(2, 0, 1).astype("<f4").tobytes())
    )
    if where == "data layer":
        lines = NET.splitlines()
        lines[1] = """layer { name: "data" type: "Data" top: "data"
            transform_param { mean_file: "data/mean.binaryproto" scale: 0.015625 } }"""
        params = {"sideFiles": [folder / "mean.binaryproto"]}
    elif where == "driver's disk":
        lines = NET.splitlines()
        lines[1] = f"""layer {{ name: "data" type: "Data" top: "data"
            transform_param {{ mean_file: "{folder}/mean.binaryproto" scale: 0.015625 }} }}"""
        params = {}
    else:
        lines = [NET]
        params = {"imageOptions": {"mean_file": folder / "mean.binaryproto", "scale": 1 / 64, "color": "bgr"}}
    (folder / "net.prototxt").write_text("\n".join(lines))
    weights = shutil.copy(models / "convnet.caffemodel", folder)
    FerruleTransformer(
        model=folder / "net.prototxt", options={"weights": weights}, outputs={"pool": "pool"}, **params
    ).save(str(tmp_path / "saved"))
    shutil.rmtree(folder)

    source = frame("data binary", [(png(image),) for image in images])
    rows = FerruleTransformer.load(str(tmp_path / "saved")).transform(source).collect()
    assert_close(rows, "pool", opencv_pool(models, images, mean.astype(float)), 1e-4)


def mirrored_raw_pool(models, images):
    """The result for mirrored RGB pixels from 0 to 255, with none of the data layer's transform."""
    return opencv_pool(models, [64.0 * image[:, ::-1, ::-1] for image in images], 0)


def test_image_options_change_the_models_transform_unless_inherit_is_off(frame, models, tmp_path):
    images = pictures(*[(8, 8, 3)] * 2)
    source = frame("data binary", [(png(image),) for image in images])
    params = {
        "model": next(FORMAT_1.glob("**/net.prototxt")),
        "options": {"weights": models / "convnet.caffemodel"},
    }
    FerruleTransformer(**params, outputs={"pool": "kept"}, imageOptions={"mirror": True}).save(
        str(tmp_path / "saved")
    )
    source = FerruleTransformer.load(str(tmp_path / "saved")).transform(source)
    replacing = FerruleTransformer(
        **params, outputs={"pool": "replaced"}, imageOptions={"mirror": True, "inherit": False}
    )
    rows = replacing.transform(source).collect()
    assert_close(rows, "kept", opencv_pool(models, [image[:, ::-1] for image in images], MEAN), 1e-4)
    assert_close(rows, "replaced", mirrored_raw_pool(models, images), 1e-3)


@pytest.mark.essential
def test_a_pipeline_saved_in_format_1_gives_what_it_gave_and_can_be_saved_again(frame, models, tmp_path):
    images = pictures(*[(8, 8, 3)] * 2)
    source = frame("data binary", [(png(image),) for image in images])
    loaded = PipelineModel.load(str(FORMAT_1))
    loaded.save(str(tmp_path / "again"))
    for pipeline in (loaded, PipelineModel.load(str(tmp_path / "again"))):
        rows = pipeline.transform(source).collect()
        assert_close(rows, "mirrored", mirrored_raw_pool(models, images), 1e-3)
        assert_close(rows, "plain", opencv_pool(models, images, MEAN), 1e-4)


def test_the_advice_for_a_missing_mean_file_works(frame, models, tmp_path):
    lines = NET.splitlines()
    lines[1] = """layer { name: "data" type: "Data" top: "data"
        transform_param { crop_size: 8 force_color: true mean_file: "lost.binaryproto" } }"""
    (tmp_path / "net.prototxt").write_text("\n".join(lines))
    images = pictures((8, 8, 3))
    source = frame("data binary", [(png(images[0]),)])
    scorer = FerruleTransformer(
        model=tmp_path / "net.prototxt",
        options={"weights": models / "convnet.caffemodel"},
        outputs={"pool": "pool"},
    )
    with pytest.raises(
        Exception, match=r"lost\.binaryproto.*sideFiles, or set the image option inherit=false"
    ):
        scorer.transform(source)
    rows = scorer.setParams(imageOptions={"mirror": True, "inherit": False}).transform(source).collect()
    assert_close(rows, "pool", mirrored_raw_pool(models, images), 1e-3)


def test_the_example_writes_an_inner_layer_to_parquet(spark, models, tmp_path):
    images = pictures(*[(8, 8, 3)] * 5)
    folder = tmp_path / "my images"
    (folder / "more").mkdir(parents=True)
    for n, image in enumerate(images):
        (folder / "more" / f"{n}.png").write_bytes(png(image))
    (folder / "z.JPG").write_text("cut off")
    (folder / "notes.txt").write_text("no image")
    net = [models / "convnet.prototxt", models / "convnet.caffemodel"]
    arguments = [*net, "pool", folder, tmp_path / "out", "--mean", 104, 117, 123, "--scale", 1 / 64]
    runpy.run_path(str(EXAMPLE))["main"](list(map(str, arguments)))

    *rows, bad = sorted(spark.read.parquet(str(tmp_path / "out")).collect())
    assert_close(rows, "features", opencv_pool(models, images, MEAN).reshape(5, -1), 1e-4)
    assert bad.path.endswith("z.JPG")
    assert bad.features is None
    assert bad.error.startswith('column "content"')
