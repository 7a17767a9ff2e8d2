"""Writes small PyTorch models into a folder, each with NAME.npz: its inputs, and what PyTorch itself gave.

It runs in build/venv-torch. A second argument names the folder of Neuropod's packages.
"""

import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scoring
import torch
from torch import Tensor, nn

FOLDER = Path(sys.argv[1])
warnings.simplefilter("ignore")
torch.manual_seed(0)
torch.set_grad_enabled(False)


def record(name, inputs, outputs):
    sides = {"in": inputs, "out": outputs}
    arrays = {f"{side}.{key}": np.asarray(value) for side in sides for key, value in sides[side].items()}
    np.savez(FOLDER / f"{name}.npz", **arrays)


def script(name, module):
    scripted = torch.jit.script(module)
    scripted.save(FOLDER / f"{name}.pt")
    return scripted


class Named(nn.Module):
    """Named arguments of every kind, and a dict."""

    def forward(self, x: Tensor, words: list[str], times: int = 2, bias: Tensor | None = None):
        if times < 0:
            raise ValueError("times is negative")
        y = x * times if bias is None else x * times + bias
        return {"y": y, "lengths": torch.tensor([len(word) for word in words])}


class Mixed(nn.Module):
    """One dict of strings and tensors, and a tuple of dicts."""

    def forward(self, inputs: dict[str, list[str] | Tensor]):
        words, x = inputs["words"], inputs["x"]
        assert isinstance(words, list)
        assert isinstance(x, Tensor)
        return {"doubled": x + x}, {"greetings": ["¡" + word + "!" for word in words]}


class Extremes(NamedTuple):
    least: Tensor
    place: Tensor


class Fields(nn.Module):
    """A named tuple, and an operator that a module registers."""

    def forward(self, x: Tensor):
        least, place = torch.ops.scoring.halve(x).min(1)
        return Extremes(least, place)


class Transposed(nn.Module):
    """A bare value, which is a view of the input."""

    def forward(self, x: Tensor):
        return x.t()


class Devices(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor, y: Tensor):
        return [self.weight.device.type, x.device.type, y.device.type]


class Structured(nn.Module):
    """A dict among the arguments, a constant, and a class of results."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 3)

    def forward(self, ids, extra, factor):
        scores = self.table(ids).mean(1) * factor + extra["offset"]
        return scoring.Result(scores, scores.argmax(1))


class Custom(nn.Module):
    def forward(self, x: Tensor):
        return x * torch.ops.ferrule_test.triple(x.size(0))


x, words = torch.randn(3, 4), ["tea", "", "Zoë 😀"]

record("named", {"x": x, "words": words}, script("named", Named())(x, words))
first, second = script("mixed", Mixed())({"words": words, "x": x})
record("mixed", {"words": words, "x": x}, first | second)
record("fields", {"x": x}, script("fields", Fields())(x)._asdict())
script("transposed", Transposed())
script("devices", Devices())

net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3)).eval()
torch.jit.trace(net, x[:2]).save(FOLDER / "traced.pt")
record("traced", {"input": x}, {"output": net(x)})
torch.save(net.state_dict(), FOLDER / "checkpoint.pt")

model, ids, offset = Structured(), torch.randint(10, (5, 7)), torch.randn(5, 3)
rows, tokens = torch.export.Dim("rows"), torch.export.Dim("tokens")
example = ids[:2, :4].clone(), {"offset": offset[:2].clone()}, 0.5
shapes = {0: rows, 1: tokens}, {"offset": {0: rows}}, None
torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), FOLDER / "structured.pt2")
record("structured", {"ids": ids, "offset": offset}, vars(model(ids, {"offset": offset}, 0.5)))

torch.ops.load_library(FOLDER / "triple.so")
record("custom", {"x": x}, {"output": script("custom", Custom())(x)})

for neuropod in map(Path, sys.argv[2:]):
    name, inputs = "torchscript_dict_with_union_value_type_model", {"a": words, "b": x[:, :1]}
    record(name, inputs, torch.jit.load(neuropod / name / "0/data/model.pt")(inputs))
