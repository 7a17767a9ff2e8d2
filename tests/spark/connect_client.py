"""The client's side of test_connect.py, in a process with no JVM. It takes the address and two folders."""

import json
import os
import shutil
import sys
from pathlib import Path

from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import SparkSession

sys.path.append(os.environ["FERRULE_SPARK_JAR"])
from ferrule.spark import FerruleTransformer

address, models, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
spark = SparkSession.builder.remote(address).getOrCreate()
rows = spark.range(0, 3, 1, 1).selectExpr("id", "IF(id = 1, NULL, array(id, 1, 2, 3)) AS numbers")
model = Path(shutil.copy(models / "scale_2.onnx", folder))
scorer = FerruleTransformer(
    model=model, inputs={"x": "numbers"}, outputs={"y": "score"}, options={}, errorCol="error", batchSize=2
)
found = {"scored": scorer.transform(rows).select("score", "error").collect()}

model.unlink()
scorer.transform(rows).cache()
found["is cached"] = "InMemoryTableScan" in scorer.transform(rows)._explain_string()

saved = str(folder / "pipeline")
Pipeline(stages=[scorer]).fit(rows).save(saved)
PipelineModel.load(saved).write().overwrite().save(saved)
found["loaded"] = PipelineModel.load(saved).transform(rows).select("score", "error").collect()

try:
    scorer.transform(rows.selectExpr("'text' AS numbers")).collect()
except Exception as error:
    found["mismatch"] = str(error)
found["labels"] = spark.read.format("lmdb").load(str(folder / "db")).select("label").collect()
spark.stop()
print(json.dumps(found))
