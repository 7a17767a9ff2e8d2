"""PyTorch called in its own process: the peer of the Python engine. It runs in build/venv-torch.

Its arguments are a model's name, the TorchScript file to write it to, and the number of threads. It prints
the model's output for an input of ones. Then, for each number that it reads, it makes that many calls and
prints the seconds that one took.
"""

import sys
import time
import warnings

import torch
from torch import nn


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        layers = convolution(inputs, outputs, 3, stride), nn.ReLU(True), convolution(outputs, outputs, 3, 1)
        self.layers = nn.Sequential(*layers)
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.layers(x) + self.shortcut(x)).relu_()


def resnet18() -> nn.Module:
    """With random weights, which take as long as trained ones."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


name, path, threads = sys.argv[1:]
warnings.simplefilter("ignore")
torch.set_num_threads(int(threads))
build, shape = {"resnet18": (resnet18, (1, 3, 224, 224)), "relu": (nn.ReLU, (1, 16))}[name]
x = torch.ones(shape)
torch.jit.freeze(torch.jit.trace(build().eval(), x)).save(path)
forward = torch.jit.load(path).forward
with torch.inference_mode():
    print(*forward(x).ravel().tolist(), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(calls := int(line)):
            forward(x)
        print((time.perf_counter() - start) / calls, flush=True)
