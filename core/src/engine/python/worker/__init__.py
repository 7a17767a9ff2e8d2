"""The Python side of a worker. It runs in the model's own interpreter, which may be as old as Python 3.8."""

from __future__ import annotations

FUNCTIONS: dict[str, int] = {}
"""The addresses of the functions of `bridge.rs`, which `launch.py` fills in."""
