"""The transformer among Spark's other parts: file systems, pipelines, queries and streams."""

import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from ferrule.spark import FerruleTransformer
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorSlicer
from pyspark.sql import functions

from tests.models.tensors import mlp
from tests.toolchain import ROOT

from .support import FEATURES, assert_close, features, javac, numbered, oracle


def test_a_model_and_its_external_data_load_from_a_hadoop_path(spark, models):
    rows = (
        FerruleTransformer(model="viewfs://store/models/external.onnx")
        .transform(numbered(spark, 6))
        .collect()
    )
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=features(6)))


def test_executors_need_none_of_the_files_however_large(spark, tmp_path):
    folder = tmp_path / "a modèl"
    folder.mkdir()
    path = folder / "très wide.onnx"
    onnx.save(mlp(16, 2200, 2200, 4), path, save_as_external_data=True, all_tensors_to_one_file=False)
    expected = oracle(path, "y", x=features(6))
    scored = FerruleTransformer(model=path).transform(numbered(spark, 6))
    shutil.rmtree(folder)
    assert_close(scored.collect(), "y", expected, 1e-4)


def test_a_folder_is_shipped_with_all_that_is_in_it(spark, frame, models, tmp_path):
    java = spark._jvm
    paths = [
        java.java.io.File(str(path)).toPath() for path in (models / "scale_3.onnx", tmp_path / "package")
    ]
    java.dev.ferrule.Ferrule.pack(*paths, java.dev.ferrule.PackageOptions())
    scored = FerruleTransformer(model=tmp_path / "package").transform(
        frame("x array<int>", [([1, 2, 3, 4],)])
    )
    shutil.rmtree(tmp_path / "package")
    assert scored.collect()[0].y == [3, 6, 9, 12]


def test_every_option_that_takes_a_files_contents_is_read_through_hadoop(frame, scorer):
    """The keys are those of the core's option table, from which docs/options.md is generated."""
    table = (ROOT / "docs/options.md").read_text("utf-8")
    sections = {"options": "Session", "imageOptions": "Image"}
    found = []
    for param, heading in sections.items():
        section = table.split(f"## {heading}")[1].split("\n## ")[0]
        for key in re.findall(r"^\| `([\w.]+)[^|]*\| a path or bytes", section, re.MULTILINE):
            found.append(key)
            with pytest.raises(Exception, match='cannot read "viewfs://store/models/absent"'):
                params = {param: {key + "a" * key.endswith("."): "viewfs://store/models/absent"}}
                scorer("mlp", **params).transform(frame("x array<int>", []))
    assert "weights" in found and "mean_file" in found


def test_a_transformer_saved_in_a_later_format_is_refused(scorer, tmp_path):
    scorer("scale_2").save(str(tmp_path / "saved"))
    (tmp_path / "saved" / ".format.crc").unlink()
    (tmp_path / "saved" / "format").write_text("3\n")
    with pytest.raises(Exception, match=r"saved in format 3.*use a newer Ferrule"):
        FerruleTransformer.load(str(tmp_path / "saved"))


@pytest.mark.essential
def test_a_saved_pipeline_holds_its_model_and_can_be_saved_over(spark, models, tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("external.onnx", "external.data"):
        shutil.copy(models / name, tmp_path / "model")
    scorer = FerruleTransformer(
        model=tmp_path / "model" / "external.onnx", outputs={"hidden1": "h"}, vectorCols=["h"], batchSize=2
    )
    source, saved = numbered(spark, 7), str(tmp_path / "pipeline")
    Pipeline(stages=[scorer, VectorSlicer(inputCol="h", outputCol="part", indices=[1, 5])]).fit(source).save(
        saved
    )
    shutil.rmtree(tmp_path / "model")
    PipelineModel.load(saved).write().overwrite().save(saved)

    loaded = PipelineModel.load(saved)
    assert (loaded.stages[0].uid, loaded.stages[0].getOrDefault("batchSize")) == (scorer.uid, 2)
    expected = oracle(models / "mlp.onnx", "hidden1", x=features(7))[:, [1, 5]]
    assert_close(loaded.transform(source).collect(), "part", expected)


def test_the_java_api_maps_columns_and_tells_the_schema(spark, frame, models):
    def strings(*values):
        array = spark.sparkContext._gateway.new_array(spark._jvm.String, len(values))
        for at, value in enumerate(values):
            array[at] = value
        return array

    java = spark._jvm.dev.ferrule.spark.FerruleTransformer().setModel(str(models / "add.onnx"))
    java.addInput("a", "p", strings("q")).addInput("b", "q", strings("p")).addOutput("sum", "s")
    java.addOption("threads", "1")
    source = frame("p int, q array<int>", [(1, [10, 20, 30])])
    assert java.transformSchema(source._jdf.schema()).simpleString().endswith(",s:array<float>>")
    assert type(source)(java.transform(source._jdf), spark).collect()[0].s == [11, 30, 50, 31]


def test_the_manuals_java_example_compiles(tmp_path):
    (example,) = re.findall(r"```java\n(.*?)```", (ROOT / "docs/spark.md").read_text("utf-8"), re.DOTALL)
    imports, _, body = example.partition("\n\n")
    method = f"static Dataset<Row> score(Dataset<Row> customers) {{ {body} return scored; }}"
    (tmp_path / "Score.java").write_text(
        f"{imports} import org.apache.spark.sql.*; class Score {{ {method} }}"
    )
    javac(tmp_path / "Score.java", tmp_path)
    assert (tmp_path / "Score.class").exists()


def test_extra_params_change_only_a_copy(frame, scorer, models):
    source, double = frame("x array<int>", [([1, 2, 3, 4],)]), scorer("scale_2")
    assert double.transform(source).collect()[0].y == [2, 4, 6, 8]
    assert double.transform(source, {double.model: str(models / "scale_3.onnx")}).collect()[0].y == [
        3,
        6,
        9,
        12,
    ]
    assert double.transform(source).collect()[0].y == [2, 4, 6, 8]


@pytest.mark.essential
def test_results_can_be_joined_cached_and_filtered(spark, scorer):
    source = spark.range(0, 6, 1, 2).selectExpr("id", "id AS x")
    scored = scorer("scalar").transform(source)
    spark.conf.set("spark.sql.adaptive.enabled", True)
    try:
        pairs = scored.alias("a").join(scored.alias("b"), functions.expr("a.y = b.id")).select("a.id", "b.y")
        assert sorted(pairs.collect()) == [(n, n + 2) for n in range(5)]
        chosen = scored.cache().filter("y > 4").select(source["id"], "y")
        assert chosen.collect() == [(4, 5), (5, 6)]
        assert "InMemoryRelation" in chosen._jdf.queryExecution().optimizedPlan().toString()
    finally:
        scored.unpersist()
        spark.conf.set("spark.sql.adaptive.enabled", False)


@pytest.mark.essential
def test_a_scored_view_is_read_from_other_sessions(spark, scorer):
    earlier = spark.newSession()
    earlier.range(1).collect()
    source = spark.newSession().range(3).selectExpr("id AS x")
    scorer("scalar").transform(source).createOrReplaceGlobalTempView("scored_view")
    for session in (earlier, spark.newSession()):
        assert session.sql("SELECT y FROM global_temp.scored_view").collect() == [(1,), (2,), (3,)]


def test_columns_that_nothing_uses_are_not_read(spark, scorer):
    source = spark.range(3).selectExpr("id AS x", "raise_error('read ' || id) AS unused")
    assert [row.y for row in scorer("scalar").transform(source).select("y").collect()] == [1, 2, 3]


@pytest.mark.essential
def test_a_stream_is_scored_batch_by_batch_and_keeps_its_watermark(spark, scorer, models, tmp_path):
    (tmp_path / "in").mkdir()
    stream = spark.readStream.schema("id long").json(str(tmp_path / "in"))
    stream = stream.selectExpr("id", FEATURES, "timestamp_seconds(id + 1000) AS time")
    scored = scorer("mlp").transform(stream.withWatermark("time", "1 hour"))
    # This operator refuses a stream that has lost its watermark.
    writer = scored.dropDuplicatesWithinWatermark(["id"]).writeStream.format("memory").queryName("scored")
    spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", False)
    query = writer.option("checkpointLocation", str(tmp_path / "checkpoint")).start()
    try:
        for name, ids in (("first", range(5)), ("second", range(3, 9))):
            (tmp_path / name).write_text("".join(f'{{"id": {n}}}\n' for n in ids))
            (tmp_path / name).rename(tmp_path / "in" / name)
            query.processAllAvailable()
    finally:
        query.stop()
    rows = sorted(spark.table("scored").collect())
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=features(9)))


def test_the_wrapper_in_the_jar_loads_no_native_library():
    code = "import ferrule.spark; assert 'libferrule' not in open('/proc/self/maps').read()"
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {code}"], check=True)


def test_options_take_pythons_types(scorer):
    options = {
        "arena": False,
        "dim": {"batch": 4},
        "expose": ["a,b", "c"],
        "provider": {"cuda": {"device_id": 1}},
    }
    made = scorer("mlp", options=options, imageOptions={"mean": np.array([1.5, 2])})
    assert made.getOrDefault("options") == [
        "arena=false",
        "dim.batch=4",
        "expose=a\\,b,c",
        "provider=cuda",
        "provider.cuda.device_id=1",
    ]
    assert made.getOrDefault("imageOptions") == ["mean=1.5,2.0"]
