"""Expected outputs from an emulated platform's own ONNX Runtime, for the cases in which platforms differ."""

import pickle
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests import target

from . import oracle
from .case import ROOT, Case

# Microsoft's C++ library draws other random numbers, and Arm rounds differently.
PLATFORM_DEPENDENT = re.compile(
    r"test_training_dropout(_default)?(_mask)?|test_dft.*|a padded batch"
    r"|test_(attention|causal_conv).*_fp16.*"
)


def with_platforms_outputs(cases: list[Case]) -> list[Case]:
    chosen = [
        case for case in cases if PLATFORM_DEPENDENT.fullmatch(case.name) and isinstance(case.expected, dict)
    ]
    if not chosen:
        return cases
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "cases.pickle")
        exchange.write_bytes(pickle.dumps({case.name: (str(case.model), case.inputs) for case in chosen}))
        command = [target.python(), "-m", __name__, exchange]
        subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, check=True)
        outputs = pickle.loads(exchange.read_bytes())
    return [replace(case, expected=outputs.get(case.name, case.expected)) for case in cases]


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    runs = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(
        pickle.dumps({name: oracle.run(Path(model), inputs) for name, (model, inputs) in runs.items()})
    )
