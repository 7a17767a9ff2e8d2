"""The source `lmdb`, on databases that the LMDB library wrote and messages that protobuf encoded."""

import re
import shutil

import cv2
import lmdb
import numpy as np
import pytest
from ferrule.spark import FerruleTransformer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.models.convnet import NET, field
from tests.toolchain import ROOT

from .support import assert_close

MEAN = np.array([104, 117, 123])


def datum_class():
    """Caffe's Datum, with a further field such as its forks add."""
    kind = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="datum.proto")
    message = file.message_type.add(name="Datum")
    names = ["channels", "height", "width", "data", "label", "float_data", "encoded", "note"]
    types = {"data": kind.TYPE_BYTES, "float_data": kind.TYPE_FLOAT, "encoded": kind.TYPE_BOOL}
    for number, name in enumerate(names, 1):
        label = kind.LABEL_REPEATED if name == "float_data" else kind.LABEL_OPTIONAL
        message.field.add(name=name, number=number, label=label, type=types.get(name, kind.TYPE_INT32))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Datum"))


Datum = datum_class()


def raw(planes, label=0):
    channels, height, width = planes.shape
    return Datum(channels=channels, height=height, width=width, data=planes.tobytes(), label=label)


def write(path, records, **settings):
    """Commits the records, of which None is a deletion."""
    with (
        lmdb.open(str(path), map_size=1 << 26, sync=False, **settings) as database,
        database.begin(write=True) as transaction,
    ):
        for key, value in records.items():
            if value is None:
                transaction.delete(key.encode())
            else:
                transaction.put(
                    key.encode(), value if isinstance(value, bytes) else value.SerializeToString()
                )
    return str(path)


def read(spark, path):
    return spark.read.format("lmdb").load(path)


@pytest.mark.essential
@pytest.mark.parametrize("version", [0, 1], ids=["lmdb 0.9", "lmdb 1.0"])
def test_every_record_of_the_last_commit_is_read_once_and_in_order(spark, tmp_path, version):
    random = np.random.default_rng(0)
    # Long keys make the tree deep, and the larger values overflow their pages.
    keys = [f"{n:08}_{'é' * 100}{n}.jpg" for n in random.permutation(3000)]
    sizes = random.choice([1, 10, 2000, 9000], len(keys), p=[0.5, 0.4, 0.05, 0.05])
    records = {
        key: raw(random.integers(0, 256, (1, 1, size), np.uint8), int(random.integers(-5, 1000)))
        for key, size in zip(keys, sizes, strict=True)
    }
    path = write(tmp_path / "db", records, lib_version=version)
    for commit in (dict.fromkeys(keys[:500]), {keys[600]: Datum(label=7, note=1)})[: version + 1]:
        write(path, commit)
    with lmdb.open(path, readonly=True) as database, database.begin() as transaction:
        assert database.stat()["depth"] > 2
        stored = [(key.decode(), Datum.FromString(value)) for key, value in transaction.cursor()]
    expected = [(key, d.label, (d.channels, d.height, d.width, False, d.data, [])) for key, d in stored]

    assert read(spark, path).collect() == expected
    spark.conf.set("spark.sql.files.maxPartitionBytes", 1 << 19)
    try:
        split = read(spark, path)
        assert split.select("data.width", "key").collect() == [(d.width, key) for key, d in stored]
        assert split.count() == 2500
        assert split._jdf.rdd().getNumPartitions() > 3
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_paths_may_be_several_or_patterns_or_name_the_data_file(spark, tmp_path):
    one, two = (write(tmp_path / f"db{n}", {f"key{n}": Datum(label=n)}) for n in (1, 2))
    empty = write(tmp_path / "empty", {})
    assert read(spark, write(tmp_path / "mapped", {"k": Datum(label=3)}, writemap=True)).first().label == 3
    for paths in ([one, f"{two}/data.mdb", empty], str(tmp_path / "db*")):
        assert read(spark, paths).select("key", "label").collect() == [("key1", 1), ("key2", 2)]


@pytest.mark.essential
def test_the_manuals_caffe_net_scores_raw_and_encoded_images_as_opencv_does(
    spark, models, tmp_path, monkeypatch
):
    images = np.random.default_rng(0).integers(0, 256, (6, 10, 10, 3), np.uint8)
    records = {f"{n}": raw(image.transpose(2, 0, 1), n) for n, image in enumerate(images)}
    for n in (1, 4):
        records[f"{n}"] = Datum(data=cv2.imencode(".png", images[n])[1].tobytes(), encoded=True, label=n)
    write(tmp_path / "test_lmdb", records)
    lines = NET.splitlines()
    lines[1] = """layer { name: "data" type: "Data" top: "data" top: "label"
        data_param { source: "test_lmdb" batch_size: 4 backend: LMDB }
        transform_param { crop_size: 8 scale: 0.015625 mean_value: [104, 117, 123] } }"""
    lines.append('layer { name: "accuracy" type: "Accuracy" bottom: "prob" bottom: "label" top: "accuracy" }')
    (tmp_path / "train_test.prototxt").write_text("\n".join(lines))
    shutil.copy(models / "convnet.caffemodel", tmp_path / "trained.caffemodel")

    section = (ROOT / "docs/spark.md").read_text("utf-8").split("## Caffe's LMDB databases")[1]
    code = re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0].replace("hdfs:///caffe", str(tmp_path))
    names = {"spark": spark, "FerruleTransformer": FerruleTransformer}
    exec(code, names)
    rows = names["scored"].collect()

    net = cv2.dnn.readNetFromCaffe(str(models / "convnet.prototxt"), str(models / "convnet.caffemodel"))
    net.setInput(((images[:, 1:9, 1:9] - MEAN) / 64).transpose(0, 3, 1, 2).astype(np.float32))
    assert_close(rows, "prob", net.forward("prob"), 1e-4)
    assert [row.label for row in rows] == list(range(6))


def test_grey_datums_are_images_and_those_that_are_none_are_bad_rows(spark, scorer, tmp_path):
    grey = np.arange(24, dtype=np.uint8).reshape(1, 6, 4)
    records = [
        raw(grey),
        raw(np.zeros((2, 6, 4), np.uint8)),
        Datum(channels=1, height=6, width=4, data=b"short"),
        Datum(channels=1, height=1, width=1, float_data=[1]),
        Datum(data=b"no image", encoded=True),
    ]
    source = read(spark, write(tmp_path / "db", {str(n): record for n, record in enumerate(records)}))
    scorer = scorer("pixels_last", inputCols=["data"], imageOptions={"scale": 1}, errorCol="error")
    good, *bad = scorer.transform(source).collect()
    assert_close([good], "y", grey[..., None])
    reasons = ["has 2 channels", "5 bytes are not 4", 'feed the model "data.floats"', 'column "data"']
    assert all(reason in row.error for reason, row in zip(reasons, bad, strict=True))


def test_floats_feed_a_model_whether_packed_or_not(spark, scorer, tmp_path):
    packed = field(6, np.array([5, 6, 7, 8], "<f4").tobytes())
    source = read(spark, write(tmp_path / "db", {"a": Datum(float_data=[1, 2, 3, 4.5]), "b": packed}))
    rows = scorer("scale_2", inputCols=["data.floats"]).transform(source).collect()
    assert [row.y for row in rows] == [[2, 4, 6, 9], [10, 12, 14, 16]]


def test_what_is_no_sound_database_of_datums_is_refused(spark, tmp_path):
    def refuses(path, message):
        with pytest.raises(Exception, match=message):
            read(spark, str(path)).collect()

    refuses(tmp_path / "absent", "there is no LMDB database at")
    refuses(ROOT / "README.md", "it is no LMDB file")
    refuses(write(tmp_path / "text", {"k": b"plain text"}), 'the value of the key "k" is no Caffe Datum')
    refuses(
        write(tmp_path / "short", {"k": field(4, b"pixels")[:-1]}), "is no Caffe Datum: .*ended unexpectedly"
    )
    annotated = field(1, Datum(label=1).SerializeToString())
    refuses(write(tmp_path / "ssd", {"k": annotated}), "its field 1 has the wire type 2")
    with lmdb.open(str(tmp_path / "named"), max_dbs=1) as database:
        database.open_db(b"images")
    refuses(tmp_path / "named", "it holds named databases")

    write(tmp_path / "db", {f"{n:04}": raw(np.zeros((1, 20, 20), np.uint8)) for n in range(100)})
    whole = (tmp_path / "db/data.mdb").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    refuses(tmp_path / "cut", "it is cut off")
    (tmp_path / "zeroed").write_bytes(whole[:-4096] + bytes(4096))
    refuses(tmp_path / "zeroed", r"page \d+ is damaged")
