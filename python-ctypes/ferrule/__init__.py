"""Ferrule runs trained models inside other programs.

with ferrule.Session("model.onnx") as session:
    outputs = session.run({"x": array})
"""

from . import _process
from ._blob import Blob
from ._call import BoundCall
from ._errors import (
    ArgumentError,
    BufferTooSmallError,
    BusyError,
    CancelledError,
    ClosedError,
    DeadlineError,
    EngineError,
    Error,
    ForkedError,
    InternalError,
    IoError,
    LimitError,
    ModelError,
    NotFoundError,
    OutOfMemoryError,
    OverloadedError,
    SpecError,
    UnsupportedError,
    WorkerError,
)
from ._export import Export, export
from ._future import Future
from ._image import ImageTransform
from ._keywords import SessionOptions
from ._pack import pack
from ._process import Counters, configure, counters, providers, runtime_version, trim
from ._read import Outputs
from ._rows import RowIndependence
from ._run_options import RunOptions
from ._session import Session
from ._sparse import SparseCoo, SparseCsr
from ._spec import TensorSpec
from ._stream import Stream
from ._tune import Candidate, Tuning, tune

__all__ = [
    "ArgumentError",
    "Blob",
    "BoundCall",
    "BufferTooSmallError",
    "BusyError",
    "CancelledError",
    "Candidate",
    "ClosedError",
    "Counters",
    "DeadlineError",
    "EngineError",
    "Error",
    "Export",
    "ForkedError",
    "Future",
    "ImageTransform",
    "InternalError",
    "IoError",
    "LimitError",
    "ModelError",
    "NotFoundError",
    "OutOfMemoryError",
    "Outputs",
    "OverloadedError",
    "RowIndependence",
    "RunOptions",
    "Session",
    "SessionOptions",
    "SparseCoo",
    "SparseCsr",
    "SpecError",
    "Stream",
    "TensorSpec",
    "Tuning",
    "UnsupportedError",
    "WorkerError",
    "configure",
    "counters",
    "export",
    "pack",
    "providers",
    "runtime_version",
    "trim",
    "tune",
]

__version__ = _process.start()

# Tracebacks and pickles then use the public names, which stay when the private modules change.
for _name in __all__:
    globals()[_name].__module__ = __name__
