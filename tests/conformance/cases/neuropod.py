"""Neuropod's own test packages, against the results of TensorFlow and PyTorch."""

from collections.abc import Iterator

import numpy as np

from tests.conformance import Case, Failure, Files, Spec
from tests.packages.support import recorded, tensorflow_models
from tests.pytorch import support as pytorch

from .packages import WITH_TENSORFLOW


def cases(files: Files) -> Iterator[Case]:
    for name in ("tf_addition_model", "tf_strings_model"):
        yield Case(name, files.data(f"neuropod/{name}"), *recorded(name), environment=WITH_TENSORFLOW)
    for name in ("dummy_object_detection", "dummy_small_input_model"):
        inputs, outputs = recorded(name)
        yield Case(
            f"{name} with a seed", tensorflow_models() / name, inputs, outputs, environment=WITH_TENSORFLOW
        )
        # As it is published, its outputs are drawn at random from 0 to 1.
        middle = {key: np.full_like(value, 0.5) for key, value in outputs.items()}
        yield Case(
            name, files.data(f"neuropod/{name}"), inputs, middle, atol=0.5, environment=WITH_TENSORFLOW
        )

    name = "torchscript_dict_with_union_value_type_model"
    yield Case(
        name,
        files.data(f"neuropod/{name}"),
        *pytorch.recorded(name),
        options=pytorch.WITH_TORCH,
        isolate=False,
    )

    x = np.ones((2, 2), np.float32)
    for name, dims in (
        ("torchscript_addition_model_single_output", "batch_size"),
        ("pytorch_addition_model", "?"),
    ):
        refusal = Failure("UNSUPPORTED", "cannot run it", "torch.onnx.export")
        specs = {"out": Spec(f"float32[{dims}, ?]")}
        yield Case(name, files.data(f"neuropod/{name}"), {"x": x, "y": x}, refusal, specs=specs)
