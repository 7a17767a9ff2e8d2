"""Models that run in a Python worker beside each executor."""

import numpy as np
import pytest
from ferrule.spark import FerruleTransformer
from pyspark.ml import PipelineModel

from tests.packages.support import write
from tests.pytorch import support

from .support import assert_close


def test_a_torchscript_file_scores_rows(frame):
    inputs, outputs = support.recorded("traced")
    rows = frame("input array<float>", [(row,) for row in inputs["input"].tolist()]).coalesce(1)
    scorer = FerruleTransformer(model=support.torch_models() / "traced.pt", options=support.WITH_TORCH)
    assert_close(scorer.transform(rows).collect(), "output", outputs["output"])


def test_a_saved_pipeline_holds_a_python_package_and_marks_rows_that_raise_or_crash(frame, tmp_path):
    code = """
    def run(x):
        if (x == -1).any():
            raise ValueError("negative")
        if (x == -2).any():
            os.abort()
        return x * 2
    """
    folder, options = support.python_package(tmp_path / "p", code), {**support.WITH_NUMPY, "concurrency": 2}
    scorer = FerruleTransformer(model=folder, options=options, errorCol="error")
    PipelineModel([scorer]).save(str(tmp_path / "saved"))
    rows = frame("x array<float>", [([value] * 3,) for value in (1.0, -1.0, 2.0, 3.0, -2.0, 4.0)])
    scored = PipelineModel.load(str(tmp_path / "saved")).transform(rows).collect()
    assert "ValueError: negative" in scored[1].error and "SIGABRT" in scored[4].error
    assert_close([row for row in scored if not row.error], "y", np.repeat([[2], [4], [6], [8]], 3, axis=1))


def test_an_output_of_another_dtype_than_its_column_fails_the_job(frame, tmp_path):
    folder = support.python_package(tmp_path, "def run(x): return x.astype('i4')")
    config = {"entrypoint_package": "model", "entrypoint": "load", "unknown_dtypes": ["y"]}
    scorer = FerruleTransformer(model=write(folder, {"0/config.json": config}), options=support.WITH_NUMPY)
    with pytest.raises(Exception, match=r'output "y" is int32.*output_spec\.y'):
        scorer.transform(frame("x array<float>", [([1.0, 2.0, 3.0],)])).collect()
