"""The models, inputs and peer that several benchmarks share."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tests import models

from .harness import Row

PEER = "ONNX Runtime Python"


def model(module: str, name: str) -> Path:
    """The path of a model that `tests.models.<module>` generates."""
    return models.ensure(only=[module]) / f"{name}.onnx"


def peer_session(source: Path | bytes, threads: int = 0, *, memory_pattern: bool = True) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = memory_pattern
    # An exporter's wrong output shape would make it spend time on a warning in each run.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def sentence(tokens: int = 64) -> dict[str, np.ndarray]:
    """MiniLM's inputs for one sentence."""
    ids = np.random.default_rng(0).integers(1000, 20000, (1, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def large_tensor() -> dict[str, np.ndarray]:
    return {"x": floats(1 << 20, 16)}


def peak_memory(work: str, path: Path, inputs: str) -> Row:
    """The peak resident memory of a process that opens the model and runs it on what `inputs` names here."""

    def measure(side: str) -> float:
        command = [sys.executable, "-m", f"{__package__}._peak", side, str(path), inputs]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    return Row(f"{work}, peak memory", PEER, measure("ferrule"), measure("peer"), "MB", 1.0)
