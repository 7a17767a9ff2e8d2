"""Talks to a driver's process."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import psutil

from . import wire
from .case import ROOT, Case, Spec

T = TypeVar("T")

# A driver that takes longer over one command is assumed to hang.
TIMEOUT_SECONDS = 300

_HEADER = (ROOT / "include" / "ferrule.h").read_text()
_STATUSES = re.findall(r"FERRULE_(\w+) = (\d+)", _HEADER.split("/* Statuses */")[1].split("};")[0])
STATUS_NAMES = {int(code): name for name, code in _STATUSES}


class Refused(Exception):
    """The library gave an error."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Died(Exception):
    """The driver crashed or hung."""


def option_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ",".join(re.sub(r"([\\,])", r"\\\1", str(item)) for item in value)
    return str(value)


class Driver:
    """One process, which serves any number of cases."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            cwd=ROOT,
            env={**os.environ, **environment},
        )
        self._commands = self._process.stdin
        self._answers = wire.Reader(self._process.stdout)
        self._seen = 0

    def open(self, case: Case) -> dict[str, Spec]:
        read = self._answers

        def spec() -> tuple[str, Spec]:
            return read.text(), Spec(read.text(), bool(read.number()), tuple(read.each(read.text)))

        options = wire.each(case.options.items(), lambda o: wire.text(o[0]) + wire.text(option_text(o[1])))
        body = wire.text(str(case.model)) + wire.number(case.from_bytes) + options
        return self._ask(wire.Command.OPEN, body, lambda: dict(read.each(spec) + read.each(spec)))

    def run(self, case: Case, times: int = 1) -> dict[str, Any]:
        body = wire.named(case.inputs) + wire.each(case.outputs, wire.text)
        body += wire.number(round(case.timeout * 1e6)) + wire.number(times)
        return self._ask(wire.Command.RUN, body, self._answers.named)

    def close(self) -> int:
        """Closes the session, if there is one, and counts the handles that are left."""
        return self._ask(wire.Command.CLOSE, b"", self._answers.number)

    def resident_bytes(self) -> int:
        return psutil.Process(self._process.pid).memory_info().rss

    def printed(self) -> str:
        """What the process wrote to its standard error since the last call."""
        self._printed.seek(self._seen)
        data = self._printed.read()
        self._seen += len(data)
        return data.decode(errors="replace")

    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> int:
        """Lets the process end, and gives its exit status."""
        with self._printed, self._answers.stream:
            self._commands.raw.close()
            return self._process.wait(TIMEOUT_SECONDS)

    def _ask(self, command: int, body: bytes, decode: Callable[[], T]) -> T:
        watchdog = threading.Timer(TIMEOUT_SECONDS, self._process.kill)
        watchdog.start()
        try:
            self._commands.write(wire.number(command) + body)
            self._commands.flush()
            if status := self._answers.number():
                raise Refused(STATUS_NAMES[status], self._answers.text())
            return decode()
        except (EOFError, BrokenPipeError):
            raise Died(f"the driver ended with status {self._process.wait()}: {self.printed()}") from None
        finally:
            watchdog.cancel()
