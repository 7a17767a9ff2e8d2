"""Loaded models."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _abi, _ctrl_c, _future, _wheels
from ._call import BoundCall, bind
from ._errors import ArgumentError, ForkedError, NotFoundError
from ._handle import Handle, Scope
from ._image import ImageTransform
from ._keywords import Bytes, ImageKeywords, SessionOptions
from ._library import StrPath, absolute_path, c_text, call, failure, get, lib
from ._options import Options, describe_options, file_options, flatten
from ._plan import Plan
from ._read import Outputs, fetch, fetch_outputs, value_of, view_of
from ._request import (
    Inputs,
    blobs_of,
    c_names,
    check_mapping,
    names_of,
    request,
    sample_request,
    table_request,
)
from ._rows import RowIndependence, read_row_independence
from ._run_options import RunOptions
from ._spec import TensorSpec, read_specs, sample_of
from ._stream import Stream
from ._table import TableLike, is_table, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The most combinations of input and output names for which a session keeps plans.
_MAX_SIGNATURES = 256
# A copy of a session that wrote these files would overwrite the original's.
_NOT_PICKLED = ("profile", "save_onnx", "save_optimized")
# The statistics that are not counts.
_MEASUREMENT = re.compile(r".*\.(mean|p\d+)|latency\.(.*\.)?(sum|max)")


class _Origin(NamedTuple):
    """What pickling needs of the current model, beyond the options that the library reports."""

    source: str | bytes
    side_files: dict[str, Any]
    """The options that gave this model's weights or external data."""


class Session(Handle):
    """A loaded model. Any number of threads may run it at once, and a run releases the GIL."""

    _release = lib.ferrule_session_release

    def __init__(self, model: StrPath | Bytes, **options: Unpack[SessionOptions]) -> None:
        """Opens a model from a path or from bytes.

        It may be an ONNX, ORT, XGBoost or LightGBM file, a Caffe net, a package or a SavedModel.
        """
        source, keywords = _source_of(model), flatten(options)
        self._origin = _Origin(source, file_options("session", keywords))
        # A reload replaces these two caches, so that a thread which is filling an old one does no harm.
        self._known_specs: list[tuple[dict[str, TensorSpec], dict[str, TensorSpec]]] = []
        self._idle_plans: dict[object, list[Plan]] = {}
        self._reload_locks: dict[int, threading.RLock] = {}
        if _wheels.may_need_plugins(keywords):
            keywords = _wheels.with_plugins(keywords)
        with Options("session", keywords) as native:
            if isinstance(source, bytes):
                self._create(lib.ferrule_session_open_bytes, source, len(source), native._id)
            else:
                self._create(lib.ferrule_session_open, c_text(model, "the path"), native._id)

    def _reload_lock(self) -> threading.RLock:
        """Keeps `_origin` in step with the native session. A forked child gets a lock of its own."""
        return self._reload_locks.setdefault(os.getpid(), threading.RLock())

    def _specs(self) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
        known = self._known_specs
        if not known:
            known.append(
                (read_specs(self._id, _abi.FERRULE_INPUTS), read_specs(self._id, _abi.FERRULE_OUTPUTS))
            )
        return known[0]

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """The name and type of each value that a run takes, in the model's order."""
        return tuple(self._specs()[0].values())

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """The name and type of each value that a run gives, in the model's order."""
        return tuple(self._specs()[1].values())

    @property
    def metadata(self) -> dict[str, str]:
        """`producer`, `version` and the like, and the model's own entries as `custom.<key>`."""
        return dict(fetch(lib.ferrule_session_metadata, self._id))

    @property
    def options(self) -> dict[str, Any]:
        """The options in force, as keywords: a package's defaults, the caller's, and those of each reload.

        Paths are absolute. `external_data`, and `weights` given as bytes, are left out.
        """
        with Options._from_call(lib.ferrule_session_options, self._id) as native:
            return _wheels.without_plugins(native.keywords("session"))

    @property
    def files(self) -> list[str]:
        """The absolute paths of the files that the model was read from, starting with its own."""
        return list(fetch(lib.ferrule_session_files, self._id))

    @property
    def engine(self) -> str:
        """What runs the model: `builtin`, `onnxruntime`, `tensorflow` or `python`; `none` if none can."""
        return str(fetch(lib.ferrule_session_engine, self._id)[0])

    @property
    def engine_reason(self) -> str:
        """Why the built-in engine does not run the model; empty if it does."""
        return str(fetch(lib.ferrule_session_engine, self._id)[1])

    @property
    def providers(self) -> list[str]:
        """The providers that execute the model's operators."""
        return list(fetch(lib.ferrule_session_providers, self._id))

    @property
    def inner_names(self) -> list[str]:
        """The names that the `expose` option takes."""
        return list(fetch(lib.ferrule_session_inner_names, self._id))

    @property
    def column_names(self) -> list[str]:
        """The columns that the model looks for in a table: its feature names, or else its required inputs."""
        return list(fetch(lib.ferrule_session_column_names, self._id))

    @property
    def generation(self) -> int:
        """The generation of the model that serves new runs: 1 at open, plus 1 for each reload."""
        return get(lib.ferrule_session_generation, self._id)

    @property
    def transform(self) -> ImageTransform | None:
        """The image transform that came with the model, with the session's `image` options over it."""
        try:
            return ImageTransform._from_call(lib.ferrule_session_transform, self._id)
        except NotFoundError:
            return None

    def input_transform(self, name: str | None = None, **options: Unpack[ImageKeywords]) -> ImageTransform:
        """The transform that feeds images to an input, by default the first of rank 4.

        `options` override the model's own transform or, if it has none, the layout, colour and size that the
        input's spec implies.
        """
        c_name = None if name is None else c_text(name, "an input's name")
        with Options("image", {**options, **file_options("image", options)}) as native:
            return ImageTransform._from_call(
                lib.ferrule_session_input_transform, self._id, c_name, native._id
            )

    def row_independence(self, sample: Inputs | TableLike | None = None) -> RowIndependence:
        """Whether rows may be batched. If the graph leaves that unknown, a few rows of `sample` are tried."""
        with Scope() as scope:
            what = None if sample is None else sample_request(sample, self._specs()[0], scope)
            return read_row_independence(self._id, what)

    def sample(self, free_size: int = 1) -> dict[str, Any]:
        """The required inputs, filled with ones, with `free_size` for each dim that has no fixed size."""
        specs = enumerate(self.inputs)
        return {spec.name: sample_of(self._id, at, free_size) for at, spec in specs if not spec.optional}

    def run(
        self,
        inputs: Inputs | TableLike,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> Outputs:
        """Runs the model and returns the named `outputs`, or all. They outlive the session.

        `inputs` is a dict of values by name, or a table: a frame, Arrow data or a list of dicts.
        After `timeout` seconds it raises `DeadlineError`. Ctrl-C interrupts a run that has a timeout.
        """
        if type(inputs) is not dict and is_table(inputs):
            return self._run_table(inputs, outputs, timeout, options)
        names = () if outputs is None else names_of(outputs)
        try:
            idle = self._idle_plans[(names, *inputs)]
            plan = idle.pop()
        except (LookupError, TypeError):
            idle = None
        if idle is None:
            idle, plan = self._new_plan(inputs, names)
        if timeout is None:
            results = plan.run(inputs, None, options)
        else:
            results = plan.run_with_timeout(inputs, timeout, options)
        idle.append(plan)
        return results

    def _new_plan(self, inputs: Inputs, names: tuple[str, ...]) -> tuple[list[Plan], Plan]:
        check_mapping(inputs, "inputs")
        plans = self._idle_plans
        input_specs, output_specs = self._specs()
        plan = Plan(self._id, tuple(inputs), names or tuple(output_specs), input_specs)
        if len(plans) >= _MAX_SIGNATURES:
            plans.clear()
        return plans.setdefault((names, *inputs), []), plan

    def _run_table(
        self,
        table: TableLike,
        outputs: Iterable[str] | None,
        timeout: float | None,
        options: RunOptions | None,
    ) -> Outputs:
        names = names_of(outputs) or tuple(self._specs()[1])
        with Scope() as scope:
            what = table_request(table, self._id, scope, names, timeout)

            def attempt(options: RunOptions | None) -> Outputs:
                what.options = RunOptions._id_of(options, "options")
                return fetch_outputs(names, lib.ferrule_session_run, self._id, what)

            return _ctrl_c.run(attempt, options) if _ctrl_c.could_delay_ctrl_c(timeout) else attempt(options)

    def _submit_table(
        self,
        table: TableLike,
        outputs: Iterable[str] | None,
        timeout: float | None,
        options: RunOptions | None,
    ) -> _future.Future:
        names = names_of(outputs) or tuple(self._specs()[1])
        with Scope() as scope:
            arguments = self._id, table_request(table, self._id, scope, names, timeout, options)
            return _future.submit(self, lib.ferrule_session_submit, arguments, _future.Receiver(names), ())

    def convert_table(self, table: TableLike) -> dict[str, Any]:
        """The arrays that `run` would make of a table, by the names of their inputs."""
        if not is_table(table):
            raise ArgumentError(
                f"a table is a frame, Arrow data or a list of dicts, not {type(table).__name__}"
            )
        names = list(self._specs()[0])
        with Scope() as scope:
            handle, blobs = table_of(table, self._id, scope), (ctypes.c_uint64 * len(names))()
            try:
                call(lib.ferrule_session_convert_table, self._id, handle, blobs, len(names))
            finally:
                scope.blobs += blobs
            return {name: value_of(view_of(blob)) for name, blob in zip(names, blobs, strict=True) if blob}

    def bind(
        self,
        inputs: Inputs,
        outputs: Inputs,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> BoundCall:
        """Binds arrays or blobs, and keeps them alive, for calls that check and allocate nothing."""
        return bind(lib.ferrule_session_bind, self, inputs, outputs, timeout, options)

    def submit(
        self,
        inputs: Inputs | TableLike,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> _future.Future:
        """Queues a run and returns at once. Arrays are copied, and a full queue raises `OverloadedError`."""
        if type(inputs) is not dict and is_table(inputs):
            return self._submit_table(inputs, outputs, timeout, options)
        names = () if outputs is None else names_of(outputs)
        try:
            idle = self._idle_plans[(names, *inputs)]
            plan = idle.pop()
        except (LookupError, TypeError):
            idle = None
        if idle is None:
            idle, plan = self._new_plan(inputs, names)
        future = plan.submit(self, inputs, timeout, options)
        idle.append(plan)
        return future

    def drain(self, timeout: float | None = None) -> None:
        """Waits until every future that was submitted before is done, or raises `DeadlineError`."""
        _future.drain(self, timeout)

    def stream(self, state: Mapping[str, str], values: Inputs | None = None) -> Stream:
        """Makes a stream that feeds each output in `state` to the input that it maps to, in the next step.

        One of `values` that names a state input is its initial state, in place of zeros. Any other is a
        constant of every step.
        """
        check_mapping(state, "state")
        specs = self._specs()
        pairs = c_names(state, "a state's output"), c_names(state.values(), "a state's input"), len(state)
        with Scope() as scope:
            given = None if values is None else request(blobs_of(values, specs[0], scope))
            stream = Stream._from_call(lib.ferrule_session_stream, self._id, *pairs, given)
        stream._session, stream._specs, stream._state = self, specs, dict(state)
        return stream

    def reload(
        self,
        model: StrPath | Bytes,
        *,
        warm_up: Inputs | TableLike | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        """Loads and warms up another model, then swaps it in. If it is refused, the old one goes on serving.

        `options` override those of the session. Without `warm_up`, inputs are made from the specs.
        """
        source, changes = _source_of(model), flatten(options)
        origin = _Origin(source, file_options("session", changes))
        if _wheels.may_need_plugins(changes):
            # Adding the wheels' plugins must not drop those that the session was opened with.
            changes = _wheels.with_plugins({"plugins": self.options.get("plugins", [])} | changes)
        with Scope() as scope, Options("session", changes) as native, self._reload_lock():
            sample = None if warm_up is None else sample_request(warm_up, self._specs()[0], scope)
            if isinstance(source, bytes):
                reload = functools.partial(lib.ferrule_session_reload_bytes, self._id, source, len(source))
            else:
                reload = functools.partial(lib.ferrule_session_reload, self._id, c_text(model, "the path"))
            error, status = _abi.ferrule_error(), list[int]()
            try:
                # Ctrl-C during the load is raised as the call returns. `extend` stores the status first.
                status.extend(map(reload, [native._id], [sample], [error]))
            finally:
                if status == [_abi.FERRULE_OK]:
                    self._origin, self._known_specs, self._idle_plans = origin, [], {}
            if status[0]:
                raise failure(status[0], error)

    def stats(self) -> dict[str, float]:
        """`runs`, `errors.<status>`, `reload_errors`, `queue_depth`, `latency.recent.p99` and more."""
        stats = dict(fetch(lib.ferrule_session_stats, self._id))
        return {key: value if _MEASUREMENT.fullmatch(key) else round(value) for key, value in stats.items()}

    def end_profiling(self) -> None:
        """Ends the recording that the `profile` option began, and writes the trace to that option's path."""
        call(lib.ferrule_session_end_profiling, self._id)

    def check(self) -> int:
        """Replays the test cases of a package and returns how many there are, or raises `ModelError`."""
        return get(lib.ferrule_session_check, self._id)

    def close(self) -> None:
        """Closes it, from any thread. Running calls finish, queued ones fail, and outputs stay valid."""
        super().close()
        self._origin, self._known_specs, self._idle_plans = _Origin(b"", {}), [], {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy opens the current model again, from the same path or bytes and with the same options."""
        with self._reload_lock():
            (source, side_files), options = self._origin, self.options
        options = {key: value for key, value in options.items() if key not in _NOT_PICKLED}
        return _reopen, (type(self), source, side_files | options)

    def _describe(self) -> str:
        source = self._origin.source
        described = f"of {len(source)} bytes" if isinstance(source, bytes) else repr(source)
        try:
            lines = [f"<Session {described} on {self.engine}"]
            for role, specs in (("input ", self.inputs), ("output", self.outputs)):
                lines += [
                    f"  {role}  {spec.name}: {spec.type}{', optional' * spec.optional}" for spec in specs
                ]
        except ForkedError:
            return f"<Session {described} of the parent process>"
        return "\n".join(lines) + ">"


Session.__doc__ = f"{Session.__doc__}\n\nIts options, which are keywords:\n\n{describe_options('session')}"


def _source_of(model: object) -> str | bytes:
    """The model as bytes or as an absolute path, which a pickled session can open from any folder."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return absolute_path(model)
    raise ArgumentError(f"a model is a path or bytes, not {type(model).__name__}")


def _reopen(kind: type[Session], source: str | bytes, options: SessionOptions) -> Session:
    """Stored pickles name this function."""
    session = kind.__new__(kind)
    Session.__init__(session, source, **options)
    return session
