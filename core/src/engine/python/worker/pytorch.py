"""What TorchScript and `torch.export` models share: the device, and tensors on their way from and to Rust."""

from __future__ import annotations

import abc
import ctypes
import functools
import importlib.util
import math
import re
import sys
import warnings
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np
import torch

from . import native
from .failures import Refusal, is_out_of_memory, summary
from .values import Found, Reader, give_other, pack_shape, strings_at

# PyTorch's words for an operator that nothing has registered, with its namespace, and for such a class, with
# its module.
MISSING_OPERATOR = re.compile(r"(?:Unknown builtin op: |failed to resolve torch\.ops\.)(\w+)")
MISSING_CLASS = re.compile(r"Deserializing ([\w.]+)\.\w+ in pytree is not registered")


def checked_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except Exception as error:
        message = f'option "device": PyTorch {torch.__version__} cannot use "{name}": {summary(error)}'
        raise Refusal("Unsupported", message, "device") from None


def set_default_device(name: str) -> None:
    torch.set_default_device(checked_device(name))


def read_file(load: Callable[[], Any], kind: str) -> Any:
    """Calls `load`. If the file needs an operator or a class that a module registers, it imports that."""
    while True:
        try:
            return load()
        except Exception as error:
            if is_out_of_memory(error):
                raise
            text = str(error).strip()
        operator, result_class = MISSING_OPERATOR.search(text), MISSING_CLASS.search(text)
        if result_class and result_class[1] not in sys.modules:
            importlib.import_module(result_class[1])
        elif operator and operator[1] not in sys.modules and importlib.util.find_spec(operator[1]):
            importlib.import_module(operator[1])
        elif operator and operator[1] not in ("aten", "prim"):
            message = (
                f'PyTorch {torch.__version__} lacks an operator of "{operator[1]}"; install the module of '
                f'that name, or give the operator\'s library in the option "custom_ops". PyTorch says: {text}'
            )
            raise Refusal("BadModel", message, "custom_ops")
        else:
            message = (
                f"PyTorch {torch.__version__} cannot load this {kind} file, which may be too old or too new "
                'for it; save the model again with this version, or set the option "python" to an '
                f"interpreter with the PyTorch that wrote it. PyTorch says: {text}"
            )
            raise Refusal("BadModel", message, "python")


def dtype_name(dtype: torch.dtype) -> str:
    """PyTorch's names for dtypes are Ferrule's."""
    return str(dtype).split(".")[-1]


@functools.lru_cache(64)
def encoded_dtype_name(dtype: torch.dtype) -> bytes:
    return dtype_name(dtype).encode()


def give_tensor(tensor: torch.Tensor) -> None:
    """Hands Rust an output that is a tensor."""
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_conj() or tensor.is_neg():
        # Such a tensor is a view whose sign is not in its memory yet.
        tensor = tensor.resolve_conj().resolve_neg()
    tensor = tensor.cpu().contiguous()
    shape, size = tensor.shape, tensor.numel() * tensor.element_size()
    native.give_numbers(
        encoded_dtype_name(tensor.dtype), pack_shape(shape), len(shape), tensor.data_ptr(), size
    )


class TorchModel(abc.ABC):
    def __init__(
        self, data: Path, device: str | None, cpu_inputs: list[str], declared_outputs: list[str] | None
    ) -> None:
        self.cpu_inputs, self.declared_outputs = cpu_inputs, declared_outputs
        self.device = checked_device(device or "cpu")
        torch.set_grad_enabled(False)
        with warnings.catch_warnings():
            # These are about how Ferrule calls PyTorch, which the user cannot change.
            warnings.filterwarnings("ignore", "`torch.jit.load` is|The given buffer is not writable")
            self.load(data)
            self.specs = self.describe()

    @abc.abstractmethod
    def load(self, data: Path) -> None:
        """Loads the model from the package's data folder."""

    @abc.abstractmethod
    def describe(self) -> tuple[Found, Found]:
        """What the file says of its inputs and outputs."""

    @abc.abstractmethod
    def call(self, inputs: dict[str, Any]) -> Mapping[str, Any]:
        """Runs the model, and names its outputs."""

    def reader(self, name: str, dtype: str, shape: list[int], data: Any) -> Reader:
        if dtype == "string":
            return np.array(strings_at(*data), object).reshape(shape).tolist
        if not isinstance(torch_dtype := getattr(torch, dtype, None), torch.dtype):
            raise Refusal("Unsupported", f'input "{name}": PyTorch {torch.__version__} has no dtype {dtype}')
        empty, memmove = torch.empty, ctypes.memmove
        device = None if name in self.cpu_inputs or self.device.type == "cpu" else self.device
        size = math.prod(shape) * empty(0, dtype=torch_dtype).element_size()

        def read() -> torch.Tensor:
            tensor = empty(shape, dtype=torch_dtype)
            memmove(tensor.data_ptr(), data, size)
            return tensor if device is None else tensor.to(device)

        return read

    def give(self, name: str, value: Any, dtype: str | None) -> None:
        if isinstance(value, torch.Tensor):
            give_tensor(value)
        else:
            give_other(name, value, dtype)
