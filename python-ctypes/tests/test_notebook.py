"""What a user sees of the objects at a prompt."""

import inspect
import pydoc
import re

import ferrule
import numpy as np
from ferrule import ImageTransform, RunOptions, Session

from tests.toolchain import ROOT

from .support import model


def test_a_session_shows_its_engine_and_specs():
    with Session(model("div")) as session:
        assert repr(session).splitlines() == [
            f"<Session {str(model('div'))!r} on onnxruntime",
            "  input   a: int32[n]",
            "  input   b: int32[n]",
            "  output  y: int32[n]>",
        ]
    assert repr(session) == "<Session closed>"


def test_streams_calls_transforms_and_run_options_show_what_they_hold():
    x, y = np.ones((2, 1, 4), np.float32)
    shown = {
        Session(model("accumulator")).stream({"next_state": "state"}): "<Stream next_state -> state>",
        Session(model("scale_2")).bind({"x": x}, {"y": y}): "<BoundCall x -> y>",
        ImageTransform(width=8, height=6): "ImageTransform(height=6, width=8)",
        RunOptions(tag="night", terminate=True): "RunOptions(tag='night', terminate=True)",
    }
    for handle, text in shown.items():
        assert repr(handle) == text
        handle.close()
        assert repr(handle) == f"<{type(handle).__name__} closed>"


def test_help_lists_every_session_option():
    keys = re.findall(r"(?m)^session (\w+)", (ROOT / "tests/abi/recorded/options.txt").read_text())
    text = pydoc.render_doc(Session)
    assert len(keys) > 20 and [key for key in keys if f"  {key}" not in text] == []


def test_every_public_property_has_a_docstring():
    classes = filter(inspect.isclass, (getattr(ferrule, name) for name in ferrule.__all__))
    members = [(kind, *member) for kind in classes for member in inspect.getmembers(kind)]
    properties = {
        (kind, name): item for kind, name, item in members if isinstance(item, property) and name[0] != "_"
    }
    assert len(properties) > 20 and [key for key, item in properties.items() if not item.__doc__] == []


def test_counts_are_integers_and_measurements_are_floats():
    session = Session(model("scale_2"), max_batch=4)
    session.submit(session.sample()).result()
    stats = session.stats()
    counts = ["runs", "errors", "errors.deadline", "queue_depth", "batches", "batch_size.max", "generation"]
    assert {type(stats[key]) for key in counts} == {int}
    assert {type(stats[key]) for key in ("latency.p99", "latency.max", "batch_size.mean")} == {float}
