"""The arena reuses memory whatever the sizes, and gives back the right memory at the right time.

Page faults stand for time. Huge pages would hide most of them, so they are turned off for each scenario,
which runs in a process of its own.
"""

import ctypes
import resource
import sys
from pathlib import Path

import ferrule
import numpy as np
import pytest

from tests.models import allocating
from tests.models._build import parse
from tests.toolchain import ROOT, run

MB = 1 << 20
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def faulted_bytes(work):
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    work()
    return (resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before) * resource.getpagesize()


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def idle():
    return ferrule.counters().arena_idle_bytes


def fan_out(outputs, **options):
    """A session, and a function that runs it with outputs of two sizes in bytes and checks them."""
    session = ferrule.Session(allocating.fan_out(outputs), **{"threads": 1} | options)
    ones = np.ones(4 * MB, np.float32)

    def run_with(first, second):
        results = list(session.run({"a": ones[: first // 4], "b": ones[: second // 4]}).values())
        assert [(y[0], y[-1]) for y in results] == [(n + 1, n + 1) for n in range(outputs)]
        return results

    return session, run_with


@scenario
def a_growing_cache_faults_in_little_more_than_its_final_size():
    caches, width, steps = 16, 1024, 200
    source, state = allocating.growing_cache(caches, width)
    session = ferrule.Session(source, threads=1)
    rows = np.random.default_rng(0).standard_normal((steps, 1, 1, width), np.float32)
    maxima = np.maximum.accumulate(rows)

    def sequence():
        with session.stream(state) as stream:
            for row, expected in zip(rows, maxima, strict=True):
                assert np.array_equal(stream.step({"row": row}, ["y"])["y"], expected)

    # The old state and the new are alive together.
    peak = 2 * caches * rows.nbytes
    assert faulted_bytes(sequence) < 2.5 * peak
    assert faulted_bytes(sequence) < peak
    assert idle() < 1.3 * peak


@scenario
def alternating_sizes_share_the_same_pages():
    _session, run_with = fan_out(32)

    def cycle():
        for sizes in ((2 * MB, 4), (MB // 2, MB // 2), (MB // 8, MB // 5), (MB, MB // 4)):
            run_with(*sizes)

    for _ in range(3):
        cycle()
    assert faulted_bytes(cycle) < 2 * MB
    assert idle() < 1.3 * 32 * MB


@scenario
def many_blocks_of_two_sizes_are_all_reused():
    _session, run_with = fan_out(400)
    for _ in range(3):
        run_with(80_000, 400_000)
    assert faulted_bytes(lambda: run_with(80_000, 400_000)) < 2 * MB


@scenario
def opening_and_closing_another_session_leaves_the_idle_memory():
    _session, run_with = fan_out(4)
    run_with(8 * MB, 8 * MB), run_with(8 * MB, 8 * MB)
    before = idle()
    weights = np.ones(MB // 4, np.float32)
    graph = "(float[1] x) => (float[?] y) { y = Add(x, w) }"
    with ferrule.Session(parse(graph, w=weights).SerializeToString(), threads=1) as small:
        assert small.run({"x": weights[:1]})["y"].sum() == 2 * weights.size
    assert idle() == before >= 32 * MB
    assert faulted_bytes(lambda: run_with(8 * MB, 8 * MB)) < 2 * MB


@scenario
def closing_a_large_session_returns_all_that_the_others_do_not_need():
    small, run_small = fan_out(2)
    for options in ({}, {"execution_mode": "parallel", "inter_threads": 2}):
        large, run_large = fan_out(8, **options)
        run_small(2 * MB, 2 * MB), run_large(8 * MB, 8 * MB)
        before = resident()
        large.close()
        assert 4 * MB <= idle() < 6 * MB and resident() < before - 50 * MB
    small.close()
    assert idle() == 0


@scenario
def a_kept_output_holds_and_counts_only_its_own_pages():
    session, run_with = fan_out(2)
    run_with(16 * MB, 16 * MB)
    kept = run_with(9 * MB, 4)[0]
    before = resident()
    session.close()
    assert 9 * MB <= ferrule.counters().arena_used_bytes < 9.1 * MB and idle() == 0
    assert resident() < before - 20 * MB and kept.min() == kept.max() == 1


@scenario
def zeros_are_zeros_in_a_block_that_is_partly_reused():
    ferrule.Blob(np.ones(MB, np.uint8)).close()
    with ferrule.Blob.zeros([3 * MB], "uint8") as zeros:
        assert idle() == 0 and not np.asarray(zeros).any()


@pytest.mark.parametrize("name", SCENARIOS)
def test_arena(name):
    run(sys.executable, "-c", f"import tests.operations.test_arena as tests; tests.play({name!r})", cwd=ROOT)


def play(name):
    set_thp_disable = 41
    assert ctypes.CDLL(None).prctl(set_thp_disable, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    SCENARIOS[name]()
