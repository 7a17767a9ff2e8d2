"""Valid arguments for every function, worked out from its parameters. sweep.py replaces one at a time."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pyarrow
from ferrule._table import _capsule_pointer

from tests.abi.header import FUNCTIONS, KINDS, Parameter, ffi
from tests.abi.library import Library, model, request

MODEL = model("accumulator.onnx")
IGNORE_FUTURE = ffi.callback("ferrule_done_callback", lambda *_: None)
IGNORE_LOG = ffi.callback("ferrule_log_callback", lambda *_: None)
IGNORE_MEMORY = ffi.callback("ferrule_deleter", lambda _: None)
READ_EMPTY_STRING = ffi.callback("ferrule_string_reader", lambda address, _: ffi.cast("char *", address))

# These are not const, but are no outputs either.
INPUT_POINTERS = {"array", "context", "data", "error", "objects", "schema", "stream", "tensor", "views"}


def kind_of(parameter: Parameter) -> str | None:
    """The kind of handle that a parameter is or points to."""
    name = parameter.spelling.removeprefix("const ").removeprefix("struct ferrule_").removesuffix(" *")
    return name if name in KINDS else None


def is_output(parameter: Parameter) -> bool:
    writable = parameter.spelling.endswith("*") and not parameter.spelling.startswith("const")
    return writable and parameter.name not in INPUT_POINTERS


class Arguments:
    """The arguments of one call, except the error. It keeps the objects that they need until `close`."""

    def __init__(self, library: Library, function: str) -> None:
        self.library = library
        self.name = function.removeprefix("ferrule_")
        self.parameters = FUNCTIONS[function].parameters[:-1]
        self.handles: list[tuple[str, int]] = []
        self.kept: list[object] = []
        self.values = {parameter.name: self.value(parameter) for parameter in self.parameters}

    def call(self, **changes: object) -> int:
        return self.library.status(self.name, *(self.values | changes).values())

    def written(self) -> dict[str, bytes]:
        """What the outputs hold now."""
        return {p.name: bytes(ffi.buffer(self.values[p.name])) for p in self.parameters if is_output(p)}

    def close(self) -> None:
        for parameter in filter(is_output, self.parameters):
            output = self.values[parameter.name]
            if kind := kind_of(parameter):
                self.handles += [(kind, handle.id) for handle in output]
            elif "DLManaged" in parameter.spelling and output[0]:
                self.made("blob", "blob_from_dlpack", output[0])
        for kind, handle in self.handles:
            self.library.status(f"{kind}_release", [handle])

    def made(self, kind: str, function: str, *arguments: object) -> list[int]:
        self.handles.append((kind, self.library.get(function, *arguments).id))
        return [self.handles[-1][1]]

    def keep(self, value):
        self.kept.append(value)
        return value

    def tensor(self, dtype: str = "FLOAT32", *shape: int) -> list[int]:
        code = getattr(self.library.raw, f"FERRULE_{dtype}")
        return self.made("blob", "blob_zeros", code, shape or (1, 4), len(shape) or 2)

    def integers(self, *values: int) -> list[int]:
        data = ffi.new("int64_t[]", values)
        return self.made(
            "blob", "blob_copy", self.library.raw.FERRULE_INT64, [len(values)], 1, data, ffi.sizeof(data)
        )

    def texts(self, text: bytes):
        return ffi.new("char *[]", [self.keep(ffi.new("char[]", text))])

    def request(self, inputs: int):
        return self.keep(request(*(self.tensor()[0] for _ in range(inputs)), outputs=(b"y",)))[0]

    def opened(self, path: bytes) -> list[int]:
        return self.made("session", "session_open", path, self.session_options())

    def session_options(self, key: bytes = b"threads", value: bytes = b"1") -> list[int]:
        options = self.made("options", "options_new", self.library.raw.FERRULE_SCOPE_SESSION)
        self.library.call("options_set", options, key, value)
        return options

    def image_options(self) -> list[int]:
        return self.made("options", "options_new", self.library.raw.FERRULE_SCOPE_IMAGE)

    def options_with_blob(self) -> list[int]:
        options = self.session_options()
        self.library.call("options_set_blob", options, b"initializer.w", self.tensor())
        return options

    def failure(self):
        error = ffi.new("ferrule_error *")
        assert self.library.raw.ferrule_session_open(
            b"/nonexistent", [0], ffi.new("ferrule_session *"), error
        )
        return error

    @cached_property
    def folder(self) -> bytes:
        return self.keep(tempfile.TemporaryDirectory()).name.encode()

    def handle(self, kind: str) -> list[int]:
        """A new object of any kind."""
        buffer = [self.tensor()] if kind == "call" else None
        recipes: dict[str, Callable[[], tuple]] = {
            "spec": lambda: ("session_spec", self.opened(MODEL), self.library.raw.FERRULE_INPUTS, 0),
            "run_options": lambda: ("run_options_new",),
            "call": lambda: ("session_bind", self.opened(MODEL), self.request(2), buffer, 1),
            "future": lambda: ("session_submit", self.opened(MODEL), self.request(2)),
            "inbox": lambda: ("inbox_new",),
            "stream": lambda: (
                "session_stream",
                self.opened(MODEL),
                self.texts(b"next_state"),
                self.texts(b"state"),
                1,
                ffi.NULL,
            ),
            "table": lambda: ("table_new", self.columns(), 2, 1),
            "transform": lambda: ("transform_new", [0]),
        }
        if kind in recipes:
            return self.made(kind, *recipes[kind]())
        return {"blob": self.tensor, "session": lambda: self.opened(MODEL), "options": self.session_options}[
            kind
        ]()

    def classifier_spec(self, dense: bytes) -> list[int]:
        options = self.session_options(b"dense_maps", dense)
        session = self.made("session", "session_open", model("zipmap.onnx"), options)
        return self.made("spec", "session_spec", session, self.library.raw.FERRULE_OUTPUTS, 1)

    def maps(self) -> list[int]:
        one = self.made("blob", "blob_map", self.integers(1), self.integers(2))
        return self.made("blob", "blob_sequence", [one], 1)

    def package_with_transform(self) -> list[int]:
        self.library.call("pack", MODEL, self.folder + b"/package", [0], [0], self.handle("transform"))
        return self.opened(self.folder + b"/package")

    def columns(self):
        names = [self.keep(ffi.new("char[]", name)) for name in (b"x", b"state")]
        return ffi.new("ferrule_column[]", [{"name": name, "values": self.tensor()} for name in names])

    def arrow(self, kind: str):
        """One of Arrow's structs, which a capsule owns."""
        batch = pyarrow.record_batch({"x": [1.0]})
        schema, array = batch.__arrow_c_array__()
        capsule = self.keep(
            {"schema": schema, "array": array, "array_stream": batch.__arrow_c_stream__()}[kind]
        )
        return ffi.cast("void *", _capsule_pointer(capsule, f"arrow_{kind}".encode()))

    def views(self):
        output = {"buffer": self.keep(ffi.new("float[4]")), "capacity": 16}
        return ffi.new(
            "ferrule_view[]", [{"blob": self.tensor()}, {"blob": self.tensor(), "position": 1}, output]
        )

    def value(self, parameter: Parameter) -> object:
        raw = self.library.raw
        particular: dict[str, Callable[[], object]] = {
            "blob_strings.shape": lambda: [1, 1],
            "blob_strings.lengths": lambda: [16],
            "blob_gather_strings.shape": lambda: [1, 1],
            "blob_gather_strings.objects": lambda: [self.keep(ffi.new("char *"))],
            "blob_gather_strings.read": lambda: READ_EMPTY_STRING,
            "blob_distinct_strings.blob": lambda: self.tensor("STRING"),
            "blob_distinct_strings.most": lambda: 1,
            "blob_offset.index": lambda: [0, 1],
            "blob_parts.blob": self.maps,
            "blob_table.blob": self.maps,
            "blob_map.keys": lambda: self.integers(1),
            "blob_from_dlpack.tensor": lambda: self.library.get("blob_to_dlpack", self.tensor()),
            "blob_read.count": lambda: 4,
            "blob_write.count": lambda: 4,
            "blob_read_strings.blob": lambda: self.made("blob", "blob_strings", [1], 1, b"a", 1, [1], 1),
            "configure.key": lambda: b"arena_limit",
            "configure.value": lambda: b"0",
            "error_field.failure": self.failure,
            "error_field.field": lambda: b"file",
            "future_on_done.callback": lambda: IGNORE_FUTURE,
            "future_views.views": lambda: ffi.new(
                "ferrule_view[64]", [{"buffer": self.keep(ffi.new("float[4]")), "capacity": 16}]
            ),
            "options_get_blob.key": lambda: b"initializer.w",
            "options_get_blob.options": self.options_with_blob,
            "options_set_blob.key": lambda: b"initializer.w",
            "options_set_blob.value": self.tensor,
            "pack.package_options": lambda: self.made("options", "options_new", raw.FERRULE_SCOPE_PACKAGE),
            "session_end_profiling.session": lambda: self.made(
                "session", "session_open", MODEL, self.session_options(b"profile", self.folder + b"/trace")
            ),
            "session_input_transform.input": lambda: b"image",
            "session_input_transform.options": self.image_options,
            "session_input_transform.session": lambda: self.opened(model("pixels.onnx")),
            "session_run_views.input_count": lambda: 2,
            "session_start_views.input_count": lambda: 2,
            "session_stream.values": lambda: self.keep(request())[0],
            "session_submit_views.input_count": lambda: 2,
            "session_transform.session": self.package_with_transform,
            "set_log_callback.callback": lambda: IGNORE_LOG,
            "spec_element.spec": lambda: self.classifier_spec(b"false"),
            "spec_labels.spec": lambda: self.classifier_spec(b"true"),
            "table_from_arrow.array": lambda: self.arrow("array"),
            "table_from_arrow.schema": lambda: self.arrow("schema"),
            "table_from_arrow_stream.stream": lambda: self.arrow("array_stream"),
            "table_new.columns": self.columns,
            "table_new.rows": lambda: 1,
            "transform_new.options": self.image_options,
        }
        if self.name.endswith("_bytes"):
            contents = Path(MODEL.decode()).read_bytes()
            particular |= {f"{self.name}.data": lambda: contents, f"{self.name}.size": lambda: len(contents)}
        if make := particular.get(f"{self.name}.{parameter.name}"):
            return make()
        if is_output(parameter):
            element = parameter.spelling.removesuffix("*").replace("void", "char")
            output = ffi.new(f"{element}[64]")
            if "_info" in element or "_counters" in element:
                output[0].struct_size = ffi.sizeof(element)
            return output

        by_name: dict[str, Callable[[], object]] = {
            "columns": lambda: self.integers(0),
            "data": lambda: ffi.new("float[4]"),
            "deleter": lambda: IGNORE_MEMORY,
            "destination": lambda: self.folder + b"/package",
            "elements": lambda: [self.tensor()],
            "images": lambda: [self.tensor("UINT8")],
            "indices": lambda: self.integers(0),
            "key": lambda: b"log_verbosity",
            "name": lambda: b"state",
            "outputs": lambda: [self.tensor()],
            "row_starts": lambda: self.integers(0, 1),
            "state_inputs": lambda: self.texts(b"state"),
            "state_outputs": lambda: self.texts(b"next_state"),
            "values": lambda: self.integers(7),
            "views": self.views,
        }
        if make := by_name.get(parameter.name):
            return make()
        if "ferrule_request" in parameter.spelling:
            return self.request(1 if self.name.startswith("stream") else 2)
        if kind := kind_of(parameter):
            return self.handle(kind)
        plain = {
            **dict.fromkeys(["axis", "first", "flags", "position", "tag", "timeout"], 0),
            **dict.fromkeys(["count", "free_size", "output_count", "state_count"], 1),
            "bytes": b"sixteen bytes...",
            "capacity": 64,
            "context": ffi.NULL,
            "dtype": raw.FERRULE_FLOAT32,
            "path": MODEL,
            "rank": 2,
            "scope": raw.FERRULE_SCOPE_SESSION,
            "seconds": 0.001,
            "shape": [1, 4],
            "side": raw.FERRULE_INPUTS,
            "size": 16,
            "value": b"1",
        }
        assert parameter.name in plain, f"{__file__} has no value for `{parameter.name}` of {self.name}"
        return plain[parameter.name]
