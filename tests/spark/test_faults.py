"""A fault of the machine fails the task, and is never put down to a row."""

import os
import subprocess

import numpy as np
import onnxruntime
import pytest
from ferrule.spark import FerruleTransformer
from pyspark.sql import functions

from tests.models._build import write
from tests.toolchain import run

from .support import JOBS, classpath, javac

# Each new worker loads this library of no operators, and dies there while the file BROKEN exists.
OPERATORS = """#include <unistd.h>
void *RegisterCustomOps(void *options, void *api) {
  if (access(BROKEN, F_OK) == 0) _exit(77);
  return 0;
}"""


def division(spark, count, crashes, partitions=1):
    """Rows for the model div. Those for which `crashes` holds kill the engine. Others give their id."""
    return spark.range(0, count, 1, partitions).selectExpr(
        "id", f"int(if({crashes}, -2147483648, id)) AS a", f"int(if({crashes}, -1, 1)) AS b"
    )


@pytest.mark.parametrize("first_rows", ["int(NULL)", "a"], ids=["before a good run", "after one"])
def test_a_worker_that_cannot_restart_fails_the_task(spark, scorer, executors, tmp_path, first_rows):
    library, broken = tmp_path / "operators.so", tmp_path / "broken"
    (tmp_path / "operators.c").write_text(OPERATORS)
    run("cc", "-shared", "-fPIC", f'-DBROKEN="{broken}"', tmp_path / "operators.c", "-o", library)
    options = {"isolated": True, "custom_ops": library}
    # Four rows would be divided by vector instructions, which do not crash.
    divide = scorer("div", options=options, errorCol="error", batchSize=2)
    # Every executor loads the model, and only a row that is not null runs.
    warm_up = division(spark, 8, "false", partitions=8).withColumn("a", functions.expr(first_rows))
    assert divide.transform(warm_up).count() == 8
    rows = division(spark, 12, "id = 0")

    broken.touch()
    # Spark's retry may come to the same executor, which then fails to load the model again.
    with pytest.raises(Exception, match=r"failed 2 times.*worker process"):
        divide.transform(rows).collect()
    broken.unlink()
    assert [row.y for row in divide.transform(rows).collect()] == [None, *range(1, 12)]


def test_a_task_whose_only_row_crashes_the_engine_blames_that_row(spark, scorer):
    scored = scorer("div", options={"isolated": True}, errorCol="error").transform(division(spark, 1, "true"))
    assert "worker process was killed" in scored.collect()[0].error


def test_an_engine_that_stops_working_fails_the_task(spark, tmp_path):
    """The model stands for a device that breaks: whatever the row, only its first run succeeds."""
    graph = """(float[1] x) => (float[1] y) {
        random = RandomUniform<shape = [1], high = 100.0, seed = 1.0>()
        index = Cast<to = 7>(random)
        zero = Gather(table, index)
        y = Add(x, zero)
    }"""
    write(tmp_path, "model", graph, table=np.zeros(1, np.float32))
    session, inputs = onnxruntime.InferenceSession(tmp_path / "model.onnx"), {"x": np.zeros(1, np.float32)}
    session.run(None, inputs)
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, inputs)

    score = FerruleTransformer(model=tmp_path / "model.onnx", errorCol="error").transform
    one_row = spark.range(0, 1, 1, 1).selectExpr("id AS x")
    # The second partition has no good run of its own. One task takes both, so they share an executor.
    both = score(one_row).union(score(one_row)).coalesce(1)
    with pytest.raises(Exception, match=r"failed 2 times.*now fails on a row that it scored before"):
        both.collect()
    # The broken model was dropped, so it loads again.
    assert score(one_row).collect() == [(0, 0, None)]


def test_a_retry_that_must_run_alone_keeps_its_place_however_long_it_waits(tmp_path):
    javac(JOBS / "RunLockCheck.java", tmp_path)
    command = ["java", "-cp", f"{tmp_path}{os.pathsep}{classpath()}", "dev.ferrule.spark.RunLockCheck"]
    order = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert order == ["first run", "retry", "later run", "later retry"]
