"""Closing, panics, exit and memory."""

import copy
import os
import random
import time

import ferrule
import numpy as np
import pytest
from ferrule import ClosedError, Session

from .support import AT_ONCE, MB, build, floats, in_background, in_threads, model, resident, script

X = floats(1, 4)


def test_double_close_does_nothing_and_every_use_after_close_is_an_error():
    session = Session(model("scale_2"))
    call = session.bind({"x": X}, {"y": X.copy()})
    session.run({"x": X}), session.inputs
    session.close()
    # The slot of its handle now serves another session.
    with Session(model("scale_3")) as other:
        session.close()
        assert session.closed and not other.closed and other.run({"x": X})
    for name in (
        "inputs",
        "outputs",
        "metadata",
        "providers",
        "inner_names",
        "generation",
        "transform",
        "options",
        "files",
    ):
        with pytest.raises(ClosedError):
            getattr(session, name)
    for use in (
        lambda: session.run({"x": X}),
        lambda: session.run({"x": X}, timeout=5),
        lambda: session.submit({"x": X}),
        lambda: session.bind({"x": X}, {"y": X.copy()}),
        lambda: session.stream({"y": "x"}),
        lambda: session.reload(model("scale_3")),
        lambda: copy.copy(session),
        *(session.drain, session.stats, session.check, session.end_profiling, call),
    ):
        with pytest.raises(ClosedError):
            use()


def test_a_run_finishes_though_its_session_is_closed_meanwhile():
    session = Session(model("endless"))
    running = in_background(session.run, {"trips": 100_000})
    session.close()
    assert running.result(60)["y"] == pytest.approx(0.739085)
    with pytest.raises(ClosedError):
        session.run(AT_ONCE)


@pytest.mark.parametrize("options", [{}, {"max_batch": 4}, {"isolated": True}])
def test_threads_racing_run_cancel_reload_and_close(options):
    for seed in range(3 if "isolated" in options else 15):
        session = Session(model("scale_2"), threads=1, **options)

        def work(index, session=session, seed=seed):
            with pytest.raises(ClosedError):
                if index == 0:
                    time.sleep(random.Random(seed).random() / 50)
                    session.close()
                while True:
                    if index == 1:
                        session.reload(model("scale_2"))
                    elif index == 2:
                        session.submit({"x": X}).cancel()
                        time.sleep(0.0002)
                    else:
                        outputs = session.submit({"x": X}).result(60) if index == 3 else session.run({"x": X})
                        assert (outputs["y"] == 2 * X).all()

        in_threads(6, work)


def test_a_handle_of_the_wrong_kind_is_an_error():
    blob, forged = ferrule.Blob(X), ferrule.RunOptions()
    own, forged._id = forged._id, blob._id
    with pytest.raises(ClosedError, match="expected a ferrule_run_options handle, but got a ferrule_blob"):
        Session(model("scale_2")).run({"x": X}, options=forged)
    forged._id = own


def test_an_object_without_a_copy_refuses_to_share_its_handle():
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(ferrule.RunOptions())


def test_a_panic_at_any_stage_is_an_error():
    script(
        """
        from ferrule._library import lib
        session = ferrule.Session(model("scale_2"))
        call = session.bind({"x": ROW}, {"y": ROW.copy()})
        for use in (lambda: session.run({"x": ROW}), call, lambda: session.generation):
            for stage in (1, 2, 3):
                use(), use()
                lib.ferrule_test_panic(stage)
                raises(ferrule.InternalError, use)
        assert session.run({"x": ROW})["y"][0, 0] == 2
        call.close(), session.close()
        assert ferrule.counters().live_handles == 0
        """,
        env={"FERRULE_LIBRARY": os.environ["FERRULE_TEST_LIBRARY"]},
    )


@pytest.mark.parametrize("options", ["", "isolated=True"])
def test_exit_gives_its_status_whatever_threads_are_doing(options):
    done = script(
        f"""
        import logging
        logging.getLogger("ferrule").setLevel(logging.DEBUG)
        def opening():
            while True:
                ferrule.Session(model("mlp"), log_level="debug", {options}).close()
        endless, quick = (ferrule.Session(model(name), {options}) for name in ("endless", "scale_2"))
        def submitting():
            while True:
                quick.submit({{"x": ferrule.Blob.from_dlpack(ROW)}}).result()
        def releasing():
            while True:
                ferrule.Blob.from_dlpack(ROW).close()
        for work in (opening, submitting, releasing, releasing, lambda: endless.run(FOREVER)):
            threading.Thread(target=work, daemon=True).start()
        futures = [endless.submit(FOREVER, timeout=1000) for _ in range(5)]
        kept = quick.run({{"x": np.ones((9000, 4), np.float32)}})
        capsule = ferrule.Blob(ROW).__dlpack__(max_version=(1, 0))
        time.sleep(0.3)
        sys.exit(42)
        """,
        status=42,
    )
    assert done.stderr == ""


EXPAND = build("(int64[1] size) => (float[?] y) { y = Expand(one, size) }", one=np.ones(1, np.float32))


@pytest.mark.parametrize("options", [{}, {"arena": False}, {"isolated": True}])
def test_an_impossible_allocation_is_an_error(options):
    session = Session(EXPAND, **options)
    with pytest.raises(ferrule.OutOfMemoryError):
        session.run({"size": [2**55]})
    with pytest.raises(MemoryError):
        ferrule.Blob.zeros([2**55])
    assert session.run({"size": [2]})["y"].tolist() == [1, 1]


def test_the_arena_can_be_capped_and_trimmed():
    session = Session(EXPAND)
    ferrule.configure(arena_limit=ferrule.counters().arena_used_bytes + 64 * MB)
    try:
        with pytest.raises(ferrule.OutOfMemoryError, match="arena_limit"):
            session.run({"size": [32 * MB]})
        assert session.run({"size": [8 * MB]})["y"].all()
    finally:
        ferrule.configure(arena_limit=0)
    session.run({"size": [32 * MB]})
    idle, before = ferrule.counters().arena_idle_bytes, resident()
    assert ferrule.trim() == idle >= 32 * MB
    assert ferrule.counters().arena_idle_bytes == 0 and resident() < before - 30 * MB


def test_a_kept_output_does_not_keep_a_closed_sessions_memory():
    graph = "(int64[1] size) => (float[?] y) { all = Expand(one, size) y = Slice(all, start, end) }"
    source = build(graph, one=np.ones(1, np.float32), start=np.array([0]), end=np.array([10_000]))
    ferrule.trim()
    before = resident()
    with Session(source) as session:
        y = session.run({"size": [50 * MB]})["y"]
    assert resident() < before + 50 * MB and y.sum() == 10_000
