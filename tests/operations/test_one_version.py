"""A load sees one version of a model, and paths mean what they meant at open."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import onnx
import pytest
from huggingface_hub.file_download import _create_symlink, repo_folder_name
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from .loading import ROW, save_in_three_files, two_weights, version_of


def open_around(deploy, path, **options):
    """Opens a model, and calls `deploy` after its graph is read and before its file B is.

    File A comes through a pipe, on which the load waits meanwhile.
    """
    pipe, first = path.resolve().with_name("pipe"), (path.parent / "A").read_bytes()
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(ferrule.Session, path, threads=1, external_data={"A": pipe}, **options)
        with pipe.open("wb") as writer:
            deploy()
            writer.write(first)
        return opening.result()


def test_a_link_that_is_swapped_during_a_load_gives_the_old_model(tmp_path):
    for version in (1, 2):
        save_in_three_files(tmp_path / str(version), version)
    (tmp_path / "current").symlink_to("1")
    (tmp_path / "next").symlink_to("2")
    path = tmp_path / "current/m.onnx"
    session = open_around(lambda: (tmp_path / "next").rename(tmp_path / "current"), path)
    assert version_of(session) == 1
    session.reload(path)
    assert version_of(session) == 2


@pytest.mark.parametrize("options", [{}, {"isolated": True}, {"expose": ["a"]}], ids=str)
@pytest.mark.parametrize("put", [shutil.copyfile, os.replace], ids=["overwritten", "renamed"])
def test_files_that_change_during_a_load_fail_it(put, options, tmp_path):
    live, new = save_in_three_files(tmp_path / "live", 1), save_in_three_files(tmp_path / "new", 2)

    def deploy():
        for name in ("m.onnx", "A", "B"):
            put(new.with_name(name), live.with_name(name))

    with pytest.raises(ferrule.Error, match="changed while it was loading") as failure:
        open_around(deploy, live, **options)
    assert failure.value.file == str(live)
    assert version_of(ferrule.Session(live, **options)) == 2


def test_a_single_file_may_be_replaced_by_renaming_at_any_moment(tmp_path):
    # Large enough that the runtime reads the file itself.
    width, path, done = 400, tmp_path / "m.onnx", threading.Event()
    versions = [two_weights(version, width).SerializeToString() for version in (1, 2)]
    path.write_bytes(versions[0])

    def deploy():
        while not done.wait(0.004):
            versions.reverse()
            path.with_name("next").write_bytes(versions[0])
            path.with_name("next").rename(path)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(deploy)
        try:
            sessions = [ferrule.Session(path, threads=1) for _ in range(15)]
        finally:
            done.set()
    for session in sessions:
        assert set(session.run(session.sample())["y"].ravel()) in ({2 * width}, {4 * width})


def test_relative_paths_keep_their_meaning_at_a_reload(tmp_path, monkeypatch):
    model = tmp_path / "m.onnx"
    onnx.save(two_weights(1), model)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "first")
    session = ferrule.Session(model, cache_dir="cache", save_onnx="copy.onnx")
    monkeypatch.chdir(tmp_path / "second")
    onnx.save(two_weights(2), model)
    session.reload(model)
    assert not list(Path().iterdir())
    assert len(list((tmp_path / "first/cache").iterdir())) == 2
    assert version_of(ferrule.Session(tmp_path / "first/copy.onnx")) == 2


def as_hub_snapshot(folder, cache):
    """Moves the files of `folder` into a Hugging Face cache, by the functions that its downloads use."""
    repository = cache / repo_folder_name(repo_id="owner/model", repo_type="model")
    (repository / "blobs").mkdir(parents=True)
    for number, file in enumerate(path for path in sorted(folder.rglob("*")) if path.is_file()):
        digest = f"{number + 1:02x}" * 32
        blob = file.rename(repository / "blobs" / digest)
        size = blob.stat().st_size
        assert publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash=digest, cache_dir=cache, expected_size=size
        )
        pointer = repository / "snapshots/main" / file.relative_to(folder)
        pointer.parent.mkdir(parents=True, exist_ok=True)
        _create_symlink(str(blob), str(pointer))
        assert pointer.resolve().parent.parent == cache / "blobs"
    return repository / "snapshots/main"


def test_a_model_opens_from_the_blobs_that_a_hugging_face_cache_shares(tmp_path):
    save_in_three_files(tmp_path / "files/onnx", 3)
    snapshot = as_hub_snapshot(tmp_path / "files", tmp_path / "hub")
    assert version_of(ferrule.Session(snapshot / "onnx/m.onnx")) == 3

    (snapshot / "onnx/B").resolve().rename(tmp_path / "hub/token")
    (snapshot / "onnx/B").unlink()
    (snapshot / "onnx/B").symlink_to(tmp_path / "hub/token")
    with pytest.raises(ferrule.ModelError, match="outside the model's folder") as refusal:
        ferrule.Session(snapshot / "onnx/m.onnx")
    advised = {refusal.value.option: snapshot / "onnx/B"}
    assert version_of(ferrule.Session(snapshot / "onnx/m.onnx", **advised)) == 3


def test_a_package_opens_from_those_blobs_without_trust(tmp_path):
    ferrule.pack(save_in_three_files(tmp_path / "files", 3), tmp_path / "package")
    session = ferrule.Session(as_hub_snapshot(tmp_path / "package", tmp_path / "hub"))
    assert session.run(ROW)["y"][0, 0] == 3 * 2 * ROW["x"].size
