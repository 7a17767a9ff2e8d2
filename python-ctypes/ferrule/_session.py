"""Loaded models."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _abi, _ctrl_c, _future, _wheels
from ._call import BoundCall, bind
from ._errors import ArgumentError, NotFoundError
from ._handle import Handle, Scope
from ._image import ImageTransform
from ._keywords import Bytes, SessionOptions
from ._library import StrPath, absolute_path, c_text, call, get, lib
from ._options import Options, flatten
from ._plan import Plan
from ._read import Outputs, fetch
from ._request import Inputs, blobs_of, c_names, check_mapping, names_of, request
from ._run_options import RunOptions
from ._spec import TensorSpec, read_specs, sample_of
from ._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAX_SIGNATURES = 256
# A copy of a session that wrote these files would overwrite the original's.
_NOT_PICKLED = ("profile", "save_onnx", "save_optimized")


class Session(Handle):
    """A loaded model. Any number of threads may run it at once, and a run releases the GIL."""

    _release = lib.ferrule_session_release

    def __init__(self, model: StrPath | Bytes, **options: Unpack[SessionOptions]) -> None:
        """Opens an ONNX or ORT model, a Caffe net, a package or a SavedModel, from a path or from bytes."""
        self._source, self._options = _source_of(model), flatten(options)
        self._forget_model()
        with Options("session", _wheels.for_session(self._options)) as native:
            if isinstance(self._source, bytes):
                self._create(lib.ferrule_session_open_bytes, self._source, len(self._source), native._id)
            else:
                self._create(lib.ferrule_session_open, c_text(model, "the path"), native._id)

    def _forget_model(self) -> None:
        # Each is replaced, not cleared, so that a thread that is filling the old one does no harm.
        self._known_specs: list[tuple[dict[str, TensorSpec], dict[str, TensorSpec]]] = []
        self._idle_plans: dict[object, list[Plan]] = {}

    def _specs(self) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
        known = self._known_specs
        if not known:
            known.append(
                (read_specs(self._id, _abi.FERRULE_INPUTS), read_specs(self._id, _abi.FERRULE_OUTPUTS))
            )
        return known[0]

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return tuple(self._specs()[0].values())

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return tuple(self._specs()[1].values())

    @property
    def metadata(self) -> dict[str, str]:
        """`producer`, `version` and the like, and the model's own entries as `custom.<key>`."""
        return dict(fetch(lib.ferrule_session_metadata, self._id))

    @property
    def providers(self) -> list[str]:
        """The providers that execute the model's operators."""
        return list(fetch(lib.ferrule_session_providers, self._id))

    @property
    def inner_names(self) -> list[str]:
        """The names that the `expose` option takes."""
        return list(fetch(lib.ferrule_session_inner_names, self._id))

    @property
    def generation(self) -> int:
        """Which model serves new runs: 1 at open, plus 1 for each reload."""
        return get(lib.ferrule_session_generation, self._id)

    @property
    def transform(self) -> ImageTransform | None:
        """The image transform that came with a package or a Caffe data layer."""
        try:
            return ImageTransform._from_call(lib.ferrule_session_transform, self._id)
        except NotFoundError:
            return None

    def sample(self, free_size: int = 1) -> dict[str, Any]:
        """The required inputs, filled with ones, with `free_size` for each dim that has no fixed size."""
        specs = enumerate(self.inputs)
        return {spec.name: sample_of(self._id, at, free_size) for at, spec in specs if not spec.optional}

    def run(
        self,
        inputs: Inputs,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> Outputs:
        """Runs the model and returns the named `outputs`, or all. They outlive the session.

        After `timeout` seconds it raises `DeadlineError`. Ctrl-C interrupts a run that has a timeout.
        """
        names = () if outputs is None else names_of(outputs)
        try:
            idle = self._idle_plans[(names, *inputs)]
            plan = idle.pop()
        except (LookupError, TypeError):
            idle = None
        if idle is None:
            idle, plan = self._new_plan(inputs, names)
        if timeout is not None and _ctrl_c.could_delay_ctrl_c(timeout):
            results = _ctrl_c.run(functools.partial(plan.run, inputs, timeout), options)
        else:
            results = plan.run(inputs, timeout, options)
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
        inputs: Inputs,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> _future.Future:
        """Queues a run and returns at once. Arrays are copied, and a full queue raises `OverloadedError`."""
        input_specs, output_specs = self._specs()
        names = names_of(outputs) or tuple(output_specs)
        with Scope(copies_dlpack=True) as scope:
            what = request(blobs_of(inputs, input_specs, scope), names, timeout, options)
            callers_blobs = [item._id for item in scope.kept if isinstance(item, Handle)]
            return _future.submit(self, what, names, callers_blobs)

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
        stream._session, stream._specs = self, specs
        return stream

    def reload(
        self, model: StrPath | Bytes, *, warm_up: Inputs | None = None, **options: Unpack[SessionOptions]
    ) -> None:
        """Loads and warms up another model, then swaps it in. If it is refused, the old one goes on serving.

        `options` are laid over those of the session. Without `warm_up`, inputs are made from the specs.
        """
        source, changes = _source_of(model), flatten(options)
        with Scope() as scope, Options("session", _wheels.for_session(changes)) as native:
            sample = None if warm_up is None else request(blobs_of(warm_up, self._specs()[0], scope))
            if isinstance(source, bytes):
                call(lib.ferrule_session_reload_bytes, self._id, source, len(source), native._id, sample)
            else:
                call(lib.ferrule_session_reload, self._id, c_text(model, "the path"), native._id, sample)
        # As in the library, the old model's weights are not carried over.
        kept = {key: value for key, value in self._options.items() if not _is_weights(key, value)}
        self._source, self._options = source, kept | changes
        self._forget_model()

    def stats(self) -> dict[str, float]:
        """Cumulative `runs`, `errors.<status>`, `queue_depth`, `batch_size.p50`, `latency.p99` and more."""
        return dict(fetch(lib.ferrule_session_stats, self._id))

    def end_profiling(self) -> None:
        """Ends the recording that the `profile` option began, and writes the trace to that option's path."""
        call(lib.ferrule_session_end_profiling, self._id)

    def check(self) -> int:
        """Replays the test cases of a package and returns how many there are, or raises `ModelError`."""
        return get(lib.ferrule_session_check, self._id)

    def close(self) -> None:
        """Closes it, from any thread. Running calls finish, queued ones fail, and outputs stay valid."""
        super().close()
        self._forget_model()
        self._source, self._options = b"", {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy opens the current model again, from the same path or bytes and with the same options."""
        get(lib.ferrule_session_generation, self._id)
        options = {key: value for key, value in self._options.items() if key not in _NOT_PICKLED}
        return _reopen, (type(self), self._source, options)

    def __repr__(self) -> str:
        source = f"of {len(self._source)} bytes" if isinstance(self._source, bytes) else repr(self._source)
        return f"<Session {'closed' if self.closed else source}>"


def _source_of(model: object) -> str | bytes:
    """What a pickled session opens, whichever folder is current by then."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return absolute_path(model)
    raise ArgumentError(f"a model is a path or bytes, not {type(model).__name__}")


def _is_weights(key: str, value: object) -> bool:
    return key.startswith("external_data.") or (key == "weights" and not isinstance(value, str | os.PathLike))


def _reopen(kind: type[Session], source: str | bytes, options: SessionOptions) -> Session:
    session = kind.__new__(kind)
    Session.__init__(session, source, **options)
    return session
