"""One cluster serves every test, because it takes long to start."""

import os
import sys

import pytest

if "FERRULE_SPARK_JAR" in os.environ:
    # As `--py-files` does.
    sys.path.append(os.environ["FERRULE_SPARK_JAR"])
else:
    # `make test-spark` runs these, with Spark on the path.
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="session")
def spark(tmp_path_factory, models):
    from .cluster import QUICK_START, start

    settings = {
        "spark.task.cpus": "2",
        "spark.task.maxFailures": "2",
        "spark.driver.extraJavaOptions": QUICK_START,
        "spark.executor.extraJavaOptions": QUICK_START,
        # Executors in containers often have no locale.
        "spark.executorEnv.LC_ALL": "C",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.leafNodeDefaultParallelism": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": "0",
        # A file system that only Hadoop can read.
        "spark.hadoop.fs.viewfs.mounttable.store.link./models": models.absolute().as_uri(),
    }
    session = start(tmp_path_factory.mktemp("spark"), executors=2, cores=4, settings=settings)
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture
def executors(spark):
    """The process ids of both executors."""
    from .cluster import counters
    from .support import wait_for

    return wait_for(lambda: pids if len(pids := list(counters(spark))) == 2 else None)


@pytest.fixture
def scorer(spark, models):
    """Returns a function that makes a transformer for a generated model."""
    from ferrule.spark import FerruleTransformer

    return lambda name, **params: FerruleTransformer(model=models / f"{name}.onnx", **params)


@pytest.fixture
def frame(spark):
    """Returns a function that makes a DataFrame in the JVM, so that no Python worker starts."""
    import pyarrow
    from pyspark.sql.pandas.types import to_arrow_schema
    from pyspark.sql.types import StructType

    from .cluster import IS_SPARK_3

    def make(schema, rows):
        if IS_SPARK_3:
            # It takes no Arrow table, so this does need workers.
            return spark.createDataFrame(spark.sparkContext.parallelize(list(map(tuple, rows)), 2), schema)
        struct = StructType.fromDDL(schema)
        records = [dict(zip(struct.names, row, strict=True)) for row in rows]
        return spark.createDataFrame(pyarrow.Table.from_pylist(records, to_arrow_schema(struct)), struct)

    return make
