"""The engine's messages, passed on to `logging`."""

import atexit
import logging

from . import _abi
from ._library import call, lib

_logger = logging.getLogger("ferrule")
_LEVELS = {
    _abi.FERRULE_LOG_DEBUG: logging.DEBUG,
    _abi.FERRULE_LOG_INFO: logging.INFO,
    _abi.FERRULE_LOG_WARNING: logging.WARNING,
    _abi.FERRULE_LOG_ERROR: logging.ERROR,
}


def _forward(context: object, level: int, tag: bytes, message: bytes) -> None:
    name, text = tag.decode(errors="replace"), message.decode(errors="replace")
    _logger.log(_LEVELS[level], "%s%s", f"[{name}] " if name else "", text, extra={"tag": name})


_callback = _abi.ferrule_log_callback(_forward)


def connect() -> None:
    _logger.addHandler(logging.NullHandler())
    call(lib.ferrule_set_log_callback, _callback, None)
    # During shutdown Python kills any thread that calls into it, so the engine's threads must stop calling.
    atexit.register(lib.ferrule_set_log_callback, _abi.ferrule_log_callback(), None, None)
