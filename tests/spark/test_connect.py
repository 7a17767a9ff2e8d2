"""A Spark Connect client, against a server that runs in the cluster's driver."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ferrule.spark import FerruleTransformer
from pyspark.ml import PipelineModel

from .cluster import IS_SPARK_3
from .test_lmdb import Datum, write

pytestmark = pytest.mark.essential


@pytest.mark.skipif(IS_SPARK_3, reason="Spark Connect has ML from Spark 4 on")
def test_a_client_scores_caches_saves_and_loads(spark, models, tmp_path):
    write(tmp_path / "db", {"key": Datum(label=7)})
    scala_class = getattr(spark._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    service = getattr(scala_class, "MODULE$")
    service.start(spark._jsc.sc())
    try:
        address = f"sc://127.0.0.1:{service.localPort()}"
        command = [sys.executable, Path(__file__).with_name("connect_client.py"), address, models, tmp_path]
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    finally:
        service.server().shutdownNow()
    expected = [[[0, 2, 4, 6], None], [None, 'column "numbers" is null'], [[4, 2, 4, 6], None]]
    assert found["scored"] == found["loaded"] == expected
    assert found["is cached"]
    assert 'column "numbers" (string) does not convert to float32' in found["mismatch"]
    assert found["labels"] == [[7]]

    classic = PipelineModel.load(str(tmp_path / "pipeline"))
    assert classic.transform(spark.sql("SELECT array(1, 2, 3, 4) AS numbers")).first().score == [2, 4, 6, 8]


@pytest.mark.skipif(not IS_SPARK_3, reason="only Spark 3 refuses")
def test_spark_3_says_why_it_cannot(monkeypatch):
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    with pytest.raises(RuntimeError, match="only from Spark 4 on"):
        FerruleTransformer()


def test_the_wrapper_has_the_params_of_the_java_class(spark):
    wrapper, java = FerruleTransformer(), spark._jvm.dev.ferrule.spark.FerruleTransformer()
    assert {param.name: param.doc for param in wrapper.params} == {p.name(): p.doc() for p in java.params()}
    assert {param.name: value for param, value in wrapper.extractParamMap().items()} == {
        param.name(): json.loads(param.jsonEncode(java.getOrDefault(param)))
        for param in java.params()
        if java.hasDefault(param)
    }
