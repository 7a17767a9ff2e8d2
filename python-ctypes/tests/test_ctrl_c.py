"""A KeyboardInterrupt that is caught, wherever it was raised, leaves everything working."""

import textwrap
from pathlib import Path

import pytest

from tests import target

from .support import script

SETUP = f"""
import concurrent.futures, faulthandler, itertools, pickle, runpy
tools = runpy.run_path({str(Path(__file__).with_name("interrupts.py"))!r})
at_every_point, call_with_ctrl_c = tools["at_every_point"], tools["call_with_ctrl_c"]
signal.signal(signal.SIGINT, signal.default_int_handler)
faulthandler.dump_traceback_later(100, exit=True)
session = ferrule.Session(model("endless"), threads=1, concurrency=1)
other = ferrule.Session(model("scale_2"), threads=1)
AT_ONCE = {{"trips": np.array(0)}}
def check_futures():
    assert other.submit({{"x": ROW}}).result(20)["y"][0, 0] == 2
"""


def run(code):
    assert script(SETUP + textwrap.dedent(code)).stderr == ""


@pytest.mark.parametrize(
    "use",
    [
        "future.result(0)",
        "future.exception(0.001)",
        "future.done(), future.cancelled(), future.running(), repr(future)",
        "future.add_done_callback(id)",
        "concurrent.futures.wait([future, blocker], 0.001)",
        "next(concurrent.futures.as_completed([future, blocker], 0.001))",
        "session.drain(0.001)",
    ],
)
def test_a_pending_future_still_ends(use):
    run(f"""
        def attempt():
            blocker, future = session.submit(FOREVER), session.submit(AT_ONCE)
            def use():
                try:
                    {use}
                except (TimeoutError, concurrent.futures.TimeoutError):
                    pass
            yield use
            blocker.cancel()
            assert not concurrent.futures.wait([future, blocker], 20).not_done
            assert future.result(20)["y"] == 1
        at_every_point(attempt)
        check_futures()
    """)


def test_an_interrupted_cancel_can_be_repeated_and_wakes_every_waiter():
    run("""
        pool = concurrent.futures.ThreadPoolExecutor(1)
        def attempt():
            future = session.submit(FOREVER)
            waiter = pool.submit(raises, ferrule.CancelledError, lambda: future.result(60))
            time.sleep(0.001)
            yield future.cancel
            future.cancel()
            waiter.result(20)
            session.drain(20)
        at_every_point(attempt)
    """)


def test_an_interrupted_submit_leaves_no_future_that_never_ends():
    run("""
        def attempt():
            yield lambda: session.submit(AT_ONCE).result(20)
            session.drain(20)
            check_futures()
        check_futures()
        at_every_point(attempt)
    """)


@target.needs_unix
def test_the_first_submit_and_the_first_timed_run_of_a_process_can_be_interrupted():
    run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def first_use():
            try:
                other.submit({"x": ROW}), other.run({"x": ROW}, timeout=20)
            except RuntimeError as error:
                # Interrupting the standard library's Thread.start can turn into this.
                raise error.__context__
        faulthandler.cancel_dump_traceback_later()
        other.run({"x": ROW})
        # Each attempt needs a process that has not yet started the package's threads.
        for position in itertools.count(0, 17):
            if not (child := os.fork()):
                signal.alarm(60)
                was_interrupted = call_with_ctrl_c(first_use, position)
                check_futures()
                assert other.run({"x": ROW}, timeout=20)["y"][0, 0] == 2
                os._exit(7 if was_interrupted else 8)
            if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != 7:
                break
        assert status == 8 and position > 100, (status, position)
    """)


@target.needs_unix
@pytest.mark.parametrize("options", ["None", "ferrule.RunOptions(tag='kept')"])
@pytest.mark.parametrize("host", ["plain", "with a wake-up descriptor"])
def test_an_interrupted_timed_run_restores_the_wake_up_descriptor_and_spares_the_next(options, host):
    run(f"""
        from ferrule import _ctrl_c
        options = {options}
        descriptor = -1 if {host == "plain"} else os.pipe2(os.O_NONBLOCK)[1]
        signal.set_wakeup_fd(descriptor)
        def use():
            assert session.run(AT_ONCE, timeout=20, options=options)["y"] == 1
        def attempt():
            # The package looks at a host's descriptor only once, and that is the moment to test.
            _ctrl_c._can_watch = True
            yield use
            assert signal.set_wakeup_fd(descriptor) == descriptor
            use()
            assert not (options and options.terminate)
        use()
        at_every_point(attempt)
    """)


def test_ctrl_c_during_an_open_leaks_no_session():
    run("""
        def attempt():
            yield lambda: kept.append(ferrule.Session(source, threads=1))
            kept.clear()
            used.append(ferrule.counters().arena_used_bytes)
        kept, used, source = [], [], model("mlp_wide")
        ferrule.Session(source, threads=1).close()
        at_every_point(attempt, stride=2)
        assert len(set(used)) == 1, used
    """)


def test_an_interrupted_reload_leaves_the_session_and_its_pickle_on_the_same_model():
    run("""
        def factor_of(session):
            return session.run({"x": ROW})["y"][0, 0]
        def attempt():
            name = "scale_2" if factor_of(other) == 3 else "scale_3"
            yield lambda: other.reload(model(name))
            assert factor_of(pickle.loads(pickle.dumps(other))) == factor_of(other)
            pool.submit(pickle.dumps, other).result(20)
        pool = concurrent.futures.ThreadPoolExecutor(1)
        at_every_point(attempt, stride=3)
    """)


HOSTS = {
    "plain": "",
    "with a handler": "signal.signal(signal.SIGINT, lambda *given: signal.default_int_handler(*given))",
    "with a wake-up descriptor": (
        "import socket; ends = socket.socketpair(); ends[0].setblocking(False); "
        "signal.set_wakeup_fd(ends[0].fileno())"
    ),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_timed_run_on_the_main_thread_bypasses_a_full_queue(host):
    run(f"""
        {HOSTS[host]}
        session = ferrule.Session(model("endless"), threads=1, concurrency=1, max_queue=1)
        blocker, queued = session.submit(FOREVER), session.submit(FOREVER)
        raises(ferrule.OverloadedError, lambda: session.submit(AT_ONCE))
        for options in (ferrule.RunOptions(tag="mine"), None):
            assert session.run(AT_ONCE, timeout=20, options=options)["y"] == 1
        assert queued.cancel() and blocker.cancel()
    """)


@pytest.mark.parametrize("host", HOSTS)
def test_ctrl_c_stops_only_the_main_threads_run_while_terminate_stops_all(host):
    run(f"""
        {HOSTS[host]}
        options = ferrule.RunOptions()
        sharing = session.submit(FOREVER, options=options)
        for use in (session.run, session.stream({{}}).step):
            threading.Timer(0.2, ctrl_c).start()
            raises(KeyboardInterrupt, lambda: use(FOREVER, timeout=1000, options=options))
        assert not sharing.done() and not options.terminate

        def terminate_briefly():
            options.terminate = True
            options.terminate = False
        threading.Timer(0.2, terminate_briefly).start()
        raises(ferrule.CancelledError, lambda: session.run(FOREVER, timeout=1000, options=options))
        assert isinstance(sharing.exception(20), ferrule.CancelledError)
        assert session.run(AT_ONCE, timeout=20, options=options)["y"] == 1
        options.terminate = True
        raises(ferrule.CancelledError, lambda: session.run(AT_ONCE, timeout=20, options=options))
        options.close()
        raises(ferrule.ClosedError, lambda: session.run(AT_ONCE, timeout=20, options=options))
    """)


@pytest.mark.parametrize("host", HOSTS)
def test_ctrl_c_stops_a_long_run_of_a_model_whose_other_runs_were_brief(host):
    run(f"""
        {HOSTS[host]}
        import onnx.parser
        steps = " ".join(f"m{{at + 1}} = MatMul(m{{at}}, m0)" for at in range(300))
        def session_of(graph):
            text = f'<ir_version: 8, opset_import: ["": 18]> g {{graph}} {{steps}} y = Relu(m300) }}}}'
            return ferrule.Session(onnx.parser.parse_model(text).SerializeToString(), threads=1)
        by_shape = (
            session_of("(float[n,n] m0) => (float[n,n] y) {{"),
            lambda n: {{"m0": np.eye(n, dtype="f")}},
        )
        by_value = (
            session_of("(int64[2] size) => (float[n,n] y) {{ m0 = ConstantOfShape(size)"),
            lambda n: {{"size": np.array([n, n])}},
        )
        for session, inputs in (by_shape, by_value):
            for _ in range(20):
                session.run(inputs(1), timeout=1000)
            threading.Timer(0.2, ctrl_c).start()
            raises(KeyboardInterrupt, lambda: session.run(inputs(1200), timeout=1000))
            assert session.stats()["errors.cancelled"] == 1
    """)
