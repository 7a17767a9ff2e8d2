"""Whether a model's rows may be batched."""

import ctypes
import dataclasses
from typing import Literal

from . import _abi
from ._library import get_text, lib

_ANSWERS: dict[int, Literal["yes", "no"]] = {
    _abi.FERRULE_ROWS_INDEPENDENT: "yes",
    _abi.FERRULE_ROWS_DEPENDENT: "no",
}


@dataclasses.dataclass(frozen=True)
class RowIndependence:
    """Whether each row of a model's outputs depends only on the same row of its inputs."""

    answer: Literal["yes", "no", "unknown"]
    reason: str
    """Why the answer is not "yes"; otherwise empty."""


def read_row_independence(session: int, sample: _abi.ferrule_request | None) -> RowIndependence:
    answer = ctypes.c_int32()
    # Room for any usual reason, because a second call would run the sample again.
    reason = get_text(lib.ferrule_session_row_independence, session, sample, answer, capacity=4096)
    return RowIndependence(_ANSWERS.get(answer.value, "unknown"), reason)
