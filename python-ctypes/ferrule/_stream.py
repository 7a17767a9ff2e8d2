"""State that is carried from one run to the next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _ctrl_c
from ._call import BoundCall, bind
from ._errors import Error
from ._handle import Handle, Scope
from ._library import c_text, call, lib
from ._read import Outputs, fetch, fetch_outputs
from ._request import Inputs, blobs_of, check_mapping, names_of, request
from ._run_options import RunOptions

if TYPE_CHECKING:
    from ._session import Session
    from ._spec import TensorSpec


class Stream(Handle):
    """Feeds outputs back to inputs from step to step; see `Session.stream`. One thread at a time."""

    _release = lib.ferrule_stream_release
    _session: Session
    # The input that each output feeds.
    _state: dict[str, str]
    _buffers: tuple[list[object], ...] = ()
    # The specs of the stream's own model, which a reload of the session does not replace.
    _specs: tuple[dict[str, TensorSpec], dict[str, TensorSpec]]

    def __init__(self) -> None:
        raise TypeError("a Stream comes from Session.stream")

    def step(
        self,
        inputs: Inputs,
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> Outputs:
        """Runs with the state and the constants added to `inputs`. A failed step keeps the old state."""
        names = names_of(outputs) or tuple(self._specs[1])

        def attempt(options: RunOptions | None) -> Outputs:
            with Scope() as scope:
                what = request(blobs_of(inputs, self._specs[0], scope), names, timeout, options)
                return fetch_outputs(names, lib.ferrule_stream_step, self._id, what)

        if _ctrl_c.could_delay_ctrl_c(timeout):
            return _ctrl_c.run(attempt, options)
        return attempt(options)

    def bind(
        self,
        inputs: Inputs,
        outputs: Inputs,
        *,
        timeout: float | None = None,
        options: RunOptions | None = None,
    ) -> BoundCall:
        """Binds buffers as `Session.bind` does, so that a call is one step. A stream can be bound once."""
        check_mapping(inputs, "inputs")
        check_mapping(outputs, "outputs")
        # The stream keeps its binding when the call is closed, so it keeps the buffers too. It takes them
        # first, because Ctrl-C may be raised as soon as they are bound.
        buffers = [*inputs.values(), *outputs.values()]
        self._buffers += (buffers,)
        try:
            return bind(lib.ferrule_stream_bind, self, inputs, outputs, timeout, options)
        except Error:
            buffers.clear()
            raise

    def state(self, name: str) -> Any:
        """A copy of what the next step will feed to the state input `name`."""
        return fetch(lib.ferrule_stream_state, self._id, c_text(name, "a state's name"))

    def reset(self) -> None:
        """Goes back to the initial state, and moves to the session's current model."""
        specs = self._session._specs()
        call(lib.ferrule_stream_reset, self._id)
        self._specs = specs

    def _describe(self) -> str:
        return f"<Stream {', '.join(f'{output} -> {input}' for output, input in self._state.items())}>"
