"""Model files: metadata, external data, formats, damage, the cache, inner blobs and providers."""

import os
import shutil

import ferrule
import numpy as np
import onnx
import pytest
from ferrule import Session

from .support import MODELS, build, close, floats, in_threads, model, peer, same

INPUTS = {"x": floats(3, 16)}


@pytest.fixture(scope="module")
def expected():
    return peer(model("mlp")).run(None, INPUTS)[0]


def test_metadata(isolated):
    metadata = Session(model("metadata"), isolated=isolated).metadata
    expected = {"producer": "ferrule-tests", "version": "7", "graph_name": "main", "custom.author": "Zoë 😀"}
    assert metadata.items() >= expected.items()


def test_external_data_beside_the_file_or_as_named_buffers(expected, isolated):
    data, source = MODELS / "external.data", model("external").read_bytes()
    close(Session(model("external"), isolated=isolated).run(INPUTS)["y"], expected)
    for given in (data, data.read_bytes()):
        close(
            Session(source, external_data={"external.data": given}, isolated=isolated).run(INPUTS)["y"],
            expected,
        )
    with pytest.raises(ferrule.Error, match=r"external\.data"):
        Session(source, isolated=isolated)
    with pytest.raises(ferrule.ModelError, match=r"external\.data"):
        Session(source, external_data={"external.data": data.read_bytes()[:-9]}, isolated=isolated)


@pytest.mark.parametrize(
    "damage", [lambda data: bytes(len(data)), lambda data: b""], ids=["zeroed", "truncated"]
)
@pytest.mark.parametrize("cached", [False, True])
def test_a_session_is_unaffected_by_what_happens_to_its_files(tmp_path, damage, cached):
    # A large table that Gather reads in place, where MatMul would repack its weights.
    proto = onnx.load_from_string(
        build("(int64[n] index) => (float[n,64] y) { y = Gather(table, index) }", table=floats(9000, 64))
    )
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    session = Session(tmp_path / "model.onnx", cache_dir=tmp_path / "cache" if cached else None)
    for name in ("model.onnx", "weights"):
        (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    same(session.run({"index": [8999]})["y"], floats(9000, 64)[-1:])


def test_ort_files_and_paths_in_other_scripts(tmp_path, expected, isolated):
    folder = tmp_path / "мои модели 模型 😀"
    folder.mkdir()
    Session(shutil.copy(model("mlp"), folder), save_optimized=folder / "a b.ort", isolated=isolated)
    close(peer(folder / "a b.ort").run(None, INPUTS)[0], expected)
    for source in (folder / "a b.ort", (folder / "a b.ort").read_bytes()):
        close(Session(source, isolated=isolated).run(INPUTS)["y"], expected)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS"),
        (lambda _: b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "HTML"),
        (lambda _: b"", "empty"),
        (lambda whole: whole[: len(whole) // 2], "cut.off|truncated"),
    ],
)
def test_a_file_that_is_no_model_is_called_what_it_seems_to_be(tmp_path, contents, message):
    path = tmp_path / "download.onnx"
    path.write_bytes(contents(model("mlp").read_bytes()))
    with pytest.raises(ferrule.ModelError, match=rf"download\.onnx.*({message})"):
        Session(path)
    with pytest.raises(ferrule.ModelError, match=message):
        Session(path.read_bytes())


def test_a_missing_file_is_named():
    with pytest.raises(ferrule.NotFoundError, match=r"nowhere\.onnx"):
        Session("nowhere.onnx")


def entries(folder):
    return {path: (path.stat().st_ino, path.stat().st_size) for path in folder.rglob("*") if path.is_file()}


def test_a_warm_cache_is_used_and_keeps_the_specs(tmp_path, isolated):
    for name, options in (("metadata", {}), ("with_default", {}), ("zipmap", {"dense_maps": True})):
        cold = Session(model(name), cache_dir=tmp_path / name, isolated=isolated, **options)
        written = entries(tmp_path / name)
        warm = Session(model(name), cache_dir=tmp_path / name, isolated=isolated, **options)
        assert written and entries(tmp_path / name) == written
        plain = Session(model(name), **options)
        for session in (cold, warm):
            assert (session.inputs, session.outputs) == (plain.inputs, plain.outputs)
            assert session.metadata == plain.metadata


def flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes(byte ^ 0x40 for byte in data[middle : middle + 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [flip, lambda data: data[: len(data) // 2], lambda data: b"", None])
def test_a_damaged_cache_entry_is_rebuilt(tmp_path, damage):
    inputs = {"x": floats(3, 256)}

    def run():
        with Session(model("mlp_wide"), cache_dir=tmp_path) as session:
            return session.run(inputs)["y"]

    right = run()
    close(right, peer(model("mlp_wide")).run(None, inputs)[0])
    for index in range(len(entries(tmp_path))):
        path = sorted(entries(tmp_path))[index]
        damaged = damage and damage(path.read_bytes())
        if damaged == path.read_bytes():
            continue
        path.unlink() if damage is None else path.write_bytes(damaged)
        same(run(), right)
        assert damaged not in [path.read_bytes() for path in entries(tmp_path)]


def test_the_cache_tells_models_weights_and_options_apart(tmp_path):
    path, x = tmp_path / "model.onnx", floats(1, 4)
    for name, options, factor in 2 * [
        ("scale_2", {}, 2),
        ("scale_3", {}, 3),
        ("scale_3", {"initializer": {"factor": np.float32(5)}}, 5),
        ("scale_3", {"initializer": {"factor": np.float32(6)}}, 6),
    ]:
        shutil.copy(model(name), path)
        same(Session(path, cache_dir=tmp_path / "cache", **options).run({"x": x})["y"], factor * x)
    source, data = model("external").read_bytes(), (MODELS / "external.data").read_bytes()
    for weights in (data, bytes(len(data))):
        options = {"external_data": {"external.data": weights}}
        cached = Session(source, cache_dir=tmp_path / "cache", **options)
        close(cached.run(INPUTS)["y"], Session(source, **options).run(INPUTS)["y"])


def test_a_large_file_is_keyed_on_every_byte_and_shares_its_entry_with_its_bytes(tmp_path):
    path, cache, table = tmp_path / "model.onnx", tmp_path / "cache", floats(40_000, 64)
    for changes, row in enumerate((0, 23_456, 39_999), 1):
        table[row, 63] = changes
        path.write_bytes(build("(int64[n] at) => (float[n,64] y) { y = Gather(table, at) }", table=table))
        os.utime(path, (0, 0))
        for source in (path, path, path.read_bytes()):
            same(Session(source, cache_dir=cache).run({"at": [row]})["y"], table[[row]])
        assert len(list(cache.iterdir())) == changes


def test_a_large_file_keeps_a_very_long_inner_name(tmp_path):
    name = "n" * 20_000
    graph = f"(int64[n] at) => (float[n,64] y) {{ {name} = Gather(table, at) y = Neg({name}) }}"
    (tmp_path / "model.onnx").write_bytes(build(graph, table=floats(9000, 64)))
    assert Session(tmp_path / "model.onnx").inner_names == [name]


def test_sessions_that_fill_one_cache_together_all_work(tmp_path, expected):
    for y in in_threads(6, lambda _: Session(model("mlp"), cache_dir=tmp_path).run(INPUTS)["y"]):
        close(y, expected)


def test_inner_blobs_are_listed_and_later_layers_do_not_run(isolated):
    graph = """(int64[n] x) => (float[n] y) {
        doubled = Add(x, x)
        y = Gather(table, doubled)
    }"""
    source = build(graph, table=floats(3))
    assert Session(source).inner_names == ["doubled"]
    session = Session(source, expose=["doubled"], isolated=isolated)
    assert [spec.name for spec in session.outputs] == ["y", "doubled"]
    assert session.run({"x": [50]}, ["doubled"]) == {"doubled": 100}
    with pytest.raises(ferrule.EngineError):
        session.run({"x": [50]})
    with pytest.raises(ferrule.Error, match=r'"dubled".*"doubled"'):
        Session(source, expose=["dubled"])


def test_a_missing_provider_is_an_error_unless_a_fallback_was_listed(isolated):
    assert Session(model("mlp"), isolated=isolated).providers == ["cpu"]
    with pytest.raises(ferrule.Error, match="cuda"):
        Session(model("mlp"), provider="cuda", isolated=isolated)
    fallback = {"cuda": {"device_id": 0}, "cpu": {}}
    assert Session(model("mlp"), provider=fallback, isolated=isolated).providers == ["cpu"]


def test_tuning_gives_the_keywords_of_the_fastest_candidate(expected):
    tuning = ferrule.tune(model("mlp"), {"x": INPUTS["x"].tolist()}, seconds=0.3, strict_symbols=True)
    assert {candidate.provider for candidate in tuning.candidates} == set(ferrule.providers())
    kept = [(c.provider, c.threads) for c in tuning.candidates if not c.dropped and c.median > 0]
    assert (tuning["provider"][0], tuning["threads"]) in kept and tuning["strict_symbols"] is True
    close(Session(model("mlp"), **tuning).run(INPUTS)["y"], expected, 1e-3)


def test_tuning_refuses_a_sample_that_does_not_fit():
    with pytest.raises(ferrule.SpecError, match='input "x"'):
        ferrule.tune(model("mlp"), {"x": floats(1, 3)}, seconds=0.1)
