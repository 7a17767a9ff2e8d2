"""Models load once, tasks leave nothing behind, and executors may die."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from .cluster import counters
from .support import assert_close, features, metric, numbered, oracle, wait_for


def log(pid):
    return Path(f"/proc/{pid}/cwd/stderr").read_text(errors="replace")


def stages(spark):
    tracker = spark.sparkContext.statusTracker()
    return [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]


def test_a_model_loads_once_an_executor_with_the_threads_of_a_task(spark, scorer, executors):
    assert os.getpid() not in executors
    loads = 0
    for _ in range(2):
        scored = scorer("relu").transform(numbered(spark, 100, 10))
        assert len(scored.collect()) == 100
        loads += metric(scored, "LOADS")
    assert loads == 2
    assert [log(pid).count("Loaded relu.onnx with 2 threads") for pid in executors] == [1, 1]


def test_two_models_among_the_same_files_stay_apart(frame, scorer, models):
    source = frame("x array<int>", [([1, 2, 3, 4],)])
    both = [models / "scale_2.onnx", models / "scale_3.onnx"]
    for name in ("scale_2", "scale_3"):
        source = scorer(name, sideFiles=both, outputCols=[name]).transform(source)
    assert source.collect()[0][1:] == ([2, 4, 6, 8], [3, 6, 9, 12])


def test_an_idle_model_is_closed(spark, scorer, executors):
    before = counters(spark)
    spark.conf.set("spark.ferrule.idleTimeout", "0s")
    try:
        scorer("metadata").transform(numbered(spark, 100, 4)).collect()
    finally:
        spark.conf.unset("spark.ferrule.idleTimeout")
    wait_for(lambda: counters(spark) == before)
    assert not [file for pid in executors for file in Path(f"/proc/{pid}/cwd").glob("**/metadata.onnx")]


def test_tasks_that_end_stop_early_or_fail_leave_no_native_memory(spark, scorer, executors):
    wide = scorer("relu_any")
    source = spark.range(0, 2000, 1, 4).selectExpr("id", "IF(id = 1999, NULL, sequence(id, id + 99)) AS x")
    # Open models hold handles, and blobs such as a mean image.
    wide.transform(spark.range(0, 8, 1, 8).selectExpr("id AS x")).count()
    before = counters(spark)
    assert [idle for _, _, idle in before.values()] == [0, 0]
    assert wide.transform(source.filter("id < 1999")).count() == 1999
    assert len(wide.transform(source).take(3)) == 3
    with pytest.raises(Exception, match="is null"):
        wide.transform(source).count()
    wait_for(lambda: counters(spark) == before)


def test_a_killed_task_cancels_its_run(spark, scorer, executors):
    endless = scorer("endless")
    endless.transform(spark.range(0, 4, 1, 4).selectExpr("id AS trips")).collect()
    before = counters(spark)
    scored = endless.transform(spark.range(0, 2, 1, 2).selectExpr(f"id + {2**62} AS trips"))
    with ThreadPoolExecutor() as pool:
        job = pool.submit(scored.collect)
        try:
            wait_for(lambda: counters(spark) != before)
        finally:
            spark.sparkContext.cancelAllJobs()
        with pytest.raises(Exception, match="cancelled"):
            job.result()
    wait_for(lambda: counters(spark) == before)


def test_an_executor_keeps_at_most_64_idle_models(spark, scorer, executors):
    source = spark.range(0, 1, 1, 1).selectExpr("id AS x")
    for n in range(66):
        source = scorer("scalar", options={"log_verbosity": n}, outputCols=[f"y{n}"]).transform(source)
    assert source.collect()[0] == (0, *[1] * 66)

    def open_models():
        return max(len(list(Path(f"/proc/{pid}/cwd").glob("**/ferrule-model-*"))) for pid in executors)

    wait_for(lambda: open_models() == 64, seconds=20)


def test_no_row_is_lost_when_an_executor_is_killed(spark, scorer, models, executors):
    slowly = numbered(spark, 1600, 16).filter("reflect('java.lang.Thread', 'sleep', 3 + id * 0) = 'null'")
    scored = scorer("mlp", batchSize=16).transform(slowly).repartition(2)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(scored.collect)
        wait_for(lambda: any(stage.numTasks == 16 and stage.numCompletedTasks > 3 for stage in stages(spark)))
        os.kill(executors[0], signal.SIGKILL)
        wait_for(lambda: any(stage.numFailedTasks for stage in stages(spark)))
        rows = sorted(job.result())
    assert [row.id for row in rows] == list(range(1600))
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=features(1600)))
