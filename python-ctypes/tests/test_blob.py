"""Blobs, and DLPack."""

import copy
import pickle
import weakref

import ferrule
import ml_dtypes
import numpy as np
import pytest
from ferrule import Blob, Session

from .support import FOREVER, floats, in_background, model, same


def test_a_blob_copies_its_value_and_describes_it():
    x = floats(2, 3)
    blob, expected = Blob(x), x.copy()
    x.fill(0)
    assert (blob.kind, blob.dtype, blob.shape, blob.count) == ("tensor", np.float32, (2, 3), 6)
    assert (blob.nbytes, blob.read_only) == (24, False)
    assert repr(blob) == "<Blob tensor float32[2, 3]>"
    same(np.asarray(blob), expected)
    same(Blob([[1, 2]], np.int8).numpy(), np.int8([[1, 2]]))
    same(Blob(blob, np.float64).numpy(), expected.astype(np.float64))
    same(Blob.zeros([2], str).numpy(), np.array(["", ""], object))


def test_other_kinds_come_back_as_python_values():
    assert (Blob(None).kind, Blob(None).value()) == ("optional", None)
    nested = Blob.sequence([{"a": 1.5}, {"b": 2.5}, Blob.sequence([])])
    assert (nested.kind, nested.count, nested.value()) == ("sequence", 3, [{"a": 1.5}, {"b": 2.5}, []])
    sparse = Blob(ferrule.SparseCsr((1, 9), [7.0], [8], [0, 1])).value()
    assert (sparse.shape, sparse.values, sparse.columns) == ((1, 9), 7, 8)
    with pytest.raises(ferrule.ArgumentError, match="use value"):
        nested.numpy()


def test_a_view_and_a_reshape_share_memory_and_survive_close():
    with Blob.zeros((2, 3)) as blob:
        view, flat = blob.numpy(), blob.reshape([-1])
        blob.copy_from([[1, 2, 3], [4, 5, 6]])
    view[0, 0] = 9
    assert flat.numpy().tolist() == [9, 2, 3, 4, 5, 6]
    with pytest.raises(ferrule.ClosedError):
        blob.numpy()


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2, -1), "axis 1"), ((2**40, 2**40), "axis 1"), ((1, 2**64 + 2), "axis 1"), ((1,) * 65, "64")],
)
def test_an_impossible_shape_names_the_axis(shape, message):
    with pytest.raises(ferrule.Error, match=message):
        Blob.zeros(shape)


def test_a_lossy_cast_or_a_copy_of_another_shape_is_refused():
    blob = Blob([1, 300])
    with pytest.raises(ferrule.ArgumentError, match="element 1 is 300"):
        blob.cast(np.uint8)
    with pytest.raises(ferrule.Error, match=r"\[3\]"):
        blob.copy_from([1, 2, 3])
    assert blob.cast(ml_dtypes.bfloat16).numpy().tolist() == [1, 300]


def test_a_blob_that_a_run_is_using_is_busy_and_may_be_closed():
    blob, options = Blob(FOREVER["trips"]), ferrule.RunOptions()
    running = in_background(Session(model("endless")).run, {"trips": blob}, options=options)
    try:
        with pytest.raises(ferrule.BusyError):
            blob.copy_from(1)
        blob.close()
    finally:
        options.terminate = True
    assert isinstance(running.exception(20), ferrule.CancelledError)


def test_tensors_pickle_and_copy():
    blob = Blob(floats(3))
    for other in (pickle.loads(pickle.dumps(blob)), copy.copy(blob)):
        same(other.numpy(), blob.numpy())
        assert not np.shares_memory(other.numpy(), blob.numpy())


class Foreign:
    """Another library's tensor, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Legacy(Foreign):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


def test_dlpack_shares_memory_both_ways_and_frees_it_once():
    x = floats(3, 4)
    blob, alive = Blob.from_dlpack(x), weakref.ref(x)
    exported = np.from_dlpack(blob)
    assert exported.ctypes.data == x.ctypes.data
    del x
    blob.close()
    assert alive() is not None
    same(exported, floats(3, 4))
    del exported
    assert alive() is None


@pytest.mark.parametrize("library", [Foreign, Legacy])
def test_a_run_takes_dlpack_tensors(library):
    x = floats(4, 4)
    for array in (x, x.T):
        same(Session(model("scale_2")).run({"x": library(array)})["y"], 2 * array)
        same(Blob.from_dlpack(library(array)).numpy(), array)
    same(np.from_dlpack(Legacy(Blob(x))), x)


def test_dlpack_keeps_read_only_and_can_copy():
    x = floats(3)
    x.flags.writeable = False
    blob = Blob.from_dlpack(x)
    assert blob.read_only
    assert not np.from_dlpack(blob).flags.writeable and not blob.numpy().flags.writeable
    with pytest.raises(ferrule.Error, match="read-only"):
        blob.copy_from(x)
    assert not np.shares_memory(np.from_dlpack(blob, copy=True), x)


def test_dlpack_carries_dtypes_that_numpy_lacks_and_an_unused_capsule_leaks_nothing():
    blob = Blob([1.5, 2], ml_dtypes.bfloat16)
    same(Blob.from_dlpack(blob).numpy(), np.array([1.5, 2], ml_dtypes.bfloat16))
    # NumPy takes bfloat16 from 2.5 on. An earlier one drops the capsule while it raises.
    try:
        same(np.from_dlpack(blob), np.array([1.5, 2], ml_dtypes.bfloat16))
    except (RuntimeError, BufferError) as error:
        assert "dtype" in str(error)
    blob.__dlpack__(max_version=(1, 0))
    with pytest.raises(BufferError, match="string"):
        np.from_dlpack(Blob(["text"]))
