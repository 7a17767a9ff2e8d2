"""A library that registers an operator and a class with PyTorch, as torchvision and Transformers do."""

import dataclasses

import torch

operators = torch.library.Library("scoring", "DEF")
operators.define("halve(Tensor x) -> Tensor")
operators.impl("halve", lambda x: x / 2, "CompositeExplicitAutograd")


@dataclasses.dataclass
class Result:
    scores: torch.Tensor
    best: torch.Tensor


torch.export.register_dataclass(Result, serialized_type_name="scoring.Result")
