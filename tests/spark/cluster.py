"""A Spark cluster on loopback, with executors in JVMs of their own. The benchmark uses it too."""

import os
import re
import shutil
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

IS_SPARK_3 = pyspark.__version__.startswith("3.")
# Options for a JVM that has little to compute.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def start(scratch, executors, cores, settings):
    """Starts a session with Ferrule's Spark jar. Python imports `ferrule.spark` from that jar too."""
    jar = os.environ["FERRULE_SPARK_JAR"]
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.12" if IS_SPARK_3 else "2.13"}
    os.environ["PYSPARK_PYTHON"] = sys.executable
    # Each executor leaves its log and a copy of the jar there, so only the last cluster's are kept.
    shutil.rmtree(Path(os.environ["SPARK_HOME"]) / "work", ignore_errors=True)
    builder = SparkSession.builder.master(f"local-cluster[{executors},{cores},1024]")
    defaults = {
        "spark.jars": jar,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        # A slow machine must not pass for a dead executor.
        "spark.network.timeout": "600s",
    }
    return builder.config(map=defaults | settings).getOrCreate()


def on_executors(spark, java_class, method):
    """Calls a static method in each executor that takes a task. Returns its text by process id."""
    calls = "reflect('java.lang.ProcessHandle', 'current')", f"reflect('{java_class}', '{method}')"
    return {int(pid): text for pid, text in spark.range(0, 8, 1, 8).selectExpr(*calls).collect()}


def counters(spark):
    """Each executor's live handles, live bytes and idle arena bytes."""
    pattern = r"(?:liveHandles|liveBytes|arenaIdleBytes)=(\d+)"
    found = on_executors(spark, "dev.ferrule.Ferrule", "counters")
    return {pid: tuple(map(int, re.findall(pattern, text))) for pid, text in found.items()}
