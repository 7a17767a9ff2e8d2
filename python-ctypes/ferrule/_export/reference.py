"""The original's answers on the example at several sizes, and the check of a form against them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._errors import ArgumentError, Error
from .._session import Session
from .example import BATCH, Example, Spec
from .shipped.calls import Array, Arrays, Values

Call = Callable[[Values], Arrays]

_MOST_RECORDED_ROWS = 1000


class Rejected(Exception):
    """Why a form cannot stand for the original."""


@dataclass
class Case:
    title: str
    example: Example
    answers: Arrays


def answer(call: Call, title: str, example: Example) -> Case:
    try:
        answers = call(example.copy_of_values())
    except Exception as error:
        raise ArgumentError(f"the model fails on {title}: {type(error).__name__}: {error}") from error
    # The model may reuse the memory of its outputs.
    return Case(title, example, {name: array.copy() for name, array in answers.items()})


class Reference:
    def __init__(self, call: Call, example: Example, tolerance: float, probes: dict[str, Example]) -> None:
        self.tolerance = tolerance
        self._call = call
        whole = answer(self._call, "the example", example)
        if not whole.answers:
            raise ArgumentError("the model gives no outputs")
        try:
            self._compare(whole, call(example.copy_of_values()))
        except Rejected as difference:
            raise ArgumentError(f"the model does not repeat its own answers: {difference}") from None
        self.cases = [whole]
        for symbol in example.sizes:
            resized = list(self._resized(example, symbol))
            self.cases += resized
            if not resized:
                example = _fixed(example, symbol)
        self.probes = [case for title, rows in probes.items() for case in self._if_answered(title, rows)]
        """Further cases, for converted forms."""
        self.example = example
        """The example, with symbols only for the axes at which the original took another size."""
        self.outputs = self._find_outputs()

    def _if_answered(self, title: str, example: Example) -> Iterator[Case]:
        with contextlib.suppress(ArgumentError):
            yield answer(self._call, title, example)

    def _resized(self, example: Example, symbol: str) -> Iterator[Case]:
        own_size = example.sizes[symbol]
        # Exporters treat sizes 1 and 2 specially, and a larger size than the example's finds a fixed limit.
        for size in sorted({1, 2, 3, own_size + 1} - {own_size}):
            title = f"a batch of {size}" if symbol == BATCH else f"{symbol} = {size}"
            yield from self._if_answered(title, example.resized(symbol, size))

    def _find_outputs(self) -> dict[str, Spec]:
        """The outputs of a package. An axis has the symbol or the size that fits every case, if any."""

        cases = self.cases + self.probes

        def dim(name: str, axis: int) -> int | str | None:
            found = [case.answers[name].shape[axis] for case in cases]
            for symbol in self.example.sizes:
                if found == [case.example.sizes[symbol] for case in cases]:
                    return symbol
            return found[0] if len(set(found)) == 1 and found[0] else None

        first = self.cases[0].answers
        for case in cases:
            if _outline(case.answers) != _outline(first):
                raise ArgumentError(
                    f"the model gives {_outline(first)} for the example, but {_outline(case.answers)} for "
                    f"{case.title}; a package needs the same outputs each time"
                )
        return {
            name: Spec(array.dtype, [dim(name, axis) for axis in range(array.ndim)])
            for name, array in first.items()
        }

    @property
    def recorded(self) -> Case:
        """The case that a package keeps as its test."""
        if self.example.sizes.get(BATCH, 0) <= _MOST_RECORDED_ROWS:
            return self.cases[0]
        return answer(self._call, "the example", self.example.take(BATCH, range(_MOST_RECORDED_ROWS)))

    def check(self, session: Session, *, is_converted: bool) -> float:
        """Returns the largest difference, or raises `Rejected`."""
        largest = 0.0
        for case in self.cases + self.probes * is_converted:
            try:
                found = session.run(case.example.feed(), list(case.answers))
            except Error as error:
                raise Rejected(f"it fails on {case.title}: {error}") from None
            largest = max(largest, self._compare(case, found))
        return largest

    def _compare(self, case: Case, found: Arrays) -> float:
        largest = 0.0
        # Numbers first, because how far they are off says more than how many labels differ.
        for name, expected in sorted(case.answers.items(), key=lambda item: item[1].dtype.kind != "f"):
            subject, actual = f'on {case.title}, "{name}"', np.asarray(found.get(name))
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                raise Rejected(f"{subject} is {_type(actual)}, not {_type(expected)}")
            if expected.dtype.kind == "f":
                gaps = _gaps(expected, actual)
                is_wrong = gaps > self.tolerance * (1 + np.abs(np.nan_to_num(expected, posinf=0, neginf=0)))
                largest = max(largest, gaps.max(initial=0))
            else:
                is_wrong = np.asarray(expected != actual)
            if is_wrong.any():
                rows = np.atleast_1d(is_wrong)
                count = rows.reshape(len(rows), -1).any(axis=1).sum()
                extent = f", by up to {largest:.2g}" if expected.dtype.kind == "f" else ""
                raise Rejected(f"{subject} differs in {count} of {len(rows)} rows{extent}")
        return float(largest)


def _gaps(expected: Array, actual: Array) -> Array:
    """Equal infinities and two NaNs agree. Any other NaN is infinitely far off."""
    with np.errstate(invalid="ignore"):
        gaps = np.abs(expected.astype(np.float64) - actual)
    agree = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return np.where(agree, 0, np.where(np.isnan(gaps), np.inf, gaps))


def _type(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


def _outline(answers: Arrays) -> str:
    return ", ".join(f"{name} ({array.dtype}, rank {array.ndim})" for name, array in sorted(answers.items()))


def _fixed(example: Example, symbol: str) -> Example:
    size = example.sizes[symbol]
    dims = {name: [size if dim == symbol else dim for dim in dims] for name, dims in example.dims.items()}
    return dataclasses.replace(example, dims=dims)
