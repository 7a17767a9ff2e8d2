"""Serves the conformance suite through the Python API. wire.py describes the format."""

import sys
from pathlib import Path
from typing import Any

import ferrule
import numpy as np

from .. import wire
from ..values import Coo, Csr, Zeros


def native(value: Any) -> Any:
    match value:
        case Zeros(dtype, shape):
            return np.zeros(shape, dtype)
        case Coo(shape, values, indices):
            return ferrule.SparseCoo(shape, values, indices)
        case Csr(shape, values, columns, row_starts):
            return ferrule.SparseCsr(shape, values, columns, row_starts)
    return value


def encode_spec(spec: ferrule.TensorSpec) -> bytes:
    labels = wire.each([str(label) for label in spec.labels or ()], wire.text)
    return wire.text(spec.name) + wire.text(spec.type) + wire.number(spec.optional) + labels


class Server:
    def __init__(self, read: wire.Reader) -> None:
        self.read = read
        self.session: ferrule.Session | None = None

    def open(self) -> bytes:
        read = self.read
        path, from_bytes = Path(read.text()), read.number()
        options = dict(read.each(lambda: (read.text(), read.text())))
        self.session = ferrule.Session(path.read_bytes() if from_bytes else path, **options)
        return wire.each(self.session.inputs, encode_spec) + wire.each(self.session.outputs, encode_spec)

    def run(self) -> bytes:
        read = self.read
        inputs = {name: native(value) for name, value in read.named().items()}
        names, timeout = read.each(read.text), read.number() / 1e6
        for _ in range(read.number()):
            outputs = self.session.run(inputs, names or None, timeout=timeout or None)
        return wire.named(outputs)

    def close(self) -> bytes:
        if self.session:
            self.session.close()
        self.session = None
        return wire.number(ferrule.counters().live_handles)


def main() -> None:
    with sys.stdin.buffer as commands, open(sys.stdout.fileno(), "wb", closefd=False) as answers:
        server = Server(wire.Reader(commands))
        while commands.peek(1):
            command = getattr(server, wire.Command(server.read.number()).name.lower())
            try:
                answers.write(wire.number(0) + command())
            except ferrule.Error as error:
                answers.write(wire.number(error.status) + wire.text(str(error)))
            answers.flush()


if __name__ == "__main__":
    main()
