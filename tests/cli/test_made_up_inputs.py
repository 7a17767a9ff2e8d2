"""The inputs that `check`, `bench` and `tune` make up for decoders, and for models that refuse them."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.conformance import oracle
from tests.models._build import parse, write

QUICK = ("--seconds", "0.05")


def write_decoder(past="past", past_dim="past_length", mask_dim="total", present_dim="total", switch=False):
    """A decoder that fails unless its mask covers all tokens, and its switch agrees with its cache."""
    graph = f"""(int64[batch,tokens] input_ids, float[batch,2,p,4] {past}, int64[batch,m] attention_mask
        {", bool[1] use_cache_branch" * switch})
        => (float[1,4] checked, float[batch,tokens,4] logits, float[batch,2,t,4] present) {{
        logits = Gather(table, input_ids)
        head = Unsqueeze(logits, one)
        new = Concat<axis=1>(head, head)
        present = Concat<axis=2>({past}, new)
        length = Shape<start=2, end=3>(present)
        mask_length = Shape<start=1, end=2>(attention_mask)
        past_size = Shape<start=2, end=3>({past})
        has_past = Greater(past_size, zero)
        mask_fits = Equal(length, mask_length)
        switch_fits = Equal(has_past, {"use_cache_branch" if switch else "has_past"})
        fits = And(mask_fits, switch_fits)
        index = Where(fits, zero, beyond)
        checked = Gather(table, index)
    }}"""
    numbers = {name: np.array([value]) for name, value in (("zero", 0), ("one", 1), ("beyond", 99))}
    model = parse(graph, table=np.ones((8, 4), np.float32), **numbers)
    for value, axis, symbol in (
        (model.graph.input[1], 2, past_dim),
        (model.graph.input[2], 1, mask_dim),
        (model.graph.output[2], 2, present_dim),
    ):
        dim = value.type.tensor_type.shape.dim[axis]
        dim.Clear()
        if symbol:
            dim.dim_param = symbol
    Path("decoder.onnx").write_bytes(model.SerializeToString())


def types(report):
    return [given["type"] for given in report["inputs"]]


HUGGING_FACE = {
    "past_dim": "past_sequence_length",
    "mask_dim": "past_sequence_length + 1",
    "present_dim": "past_sequence_length + 1",
}


@pytest.mark.parametrize(
    "style",
    [
        pytest.param({}, id="total length"),
        pytest.param(HUGGING_FACE, id="hugging face"),
        pytest.param({**HUGGING_FACE, "switch": True}, id="merged"),
        pytest.param({"past": "memory", "past_dim": "before", "present_dim": "after"}, id="no telling names"),
        pytest.param({"past_dim": None, "mask_dim": None, "present_dim": None}, id="no symbols"),
        pytest.param({"mask_dim": "tokens"}, id="mask named as the tokens"),
    ],
)
def test_a_cache_starts_empty(ferrule, style):
    write_decoder(**style)
    found = types(ferrule.json("check", "decoder.onnx"))
    assert found[:3] == ["int64[1, 1]", "float32[1, 2, 0, 4]", "int64[1, 1]"]
    assert types(ferrule.json("bench", "decoder.onnx", *QUICK)) == found


@pytest.mark.parametrize(
    ("words", "tokens", "past"),
    [
        (["--dim", "tokens=5"], 5, 0),
        (["--dim", "past_sequence_length=7"], 1, 7),
        (["--dim", "past_sequence_length=7", "input_ids=[[1, 2, 3]]"], 3, 7),
        ([f"past={np.ones((1, 2, 2, 4)).tolist()}"], 1, 2),
    ],
)
def test_the_mask_and_the_switch_follow_the_cache_and_the_tokens(ferrule, words, tokens, past):
    write_decoder(**HUGGING_FACE, switch=True)
    found = ferrule.json("tune", "decoder.onnx", *QUICK, "-O", "threads=1", *words)["inputs"]
    assert {given["name"]: given["type"] for given in found} == {
        "input_ids": f"int64[1, {tokens}]",
        "past": f"float32[1, 2, {past}, 4]",
        "attention_mask": f"int64[1, {past + tokens}]",
        "use_cache_branch": "bool[1]",
    }


def test_a_model_that_only_looks_like_a_decoder_gets_no_empty_input(ferrule, tmp_path):
    graph = """(float[1,samples] audio, float[1] gain) => (float[1,frames] y) {
        louder = Mul(audio, gain)
        y = Concat<axis=1>(louder, louder)
    }"""
    write(tmp_path, "audio", graph)
    assert types(ferrule.json("check", "audio.onnx")) == ["float32[1, 1]", "float32[1]"]


@pytest.mark.parametrize("command", [["check"], ["bench", *QUICK], ["tune", *QUICK]])
def test_refused_inputs_are_shown_and_real_ones_work(ferrule, tmp_path, command):
    graph = "(int64[n] ids, float[1] gain) => (float[n] y) { row = Gather(table, ids)\n y = Mul(row, gain) }"
    write(tmp_path, "lookup", graph, table=np.float32([5]))
    assert oracle.run(tmp_path / "lookup.onnx", {"ids": np.array([0]), "gain": np.float32([2])})["y"] == 10

    words = [*command, "lookup.onnx", "gain=[2]"]
    message = ferrule.error(*words, status=3)
    assert "\n  ids  int64[1]\nGive real inputs as NAME=FILE or NAME=JSON" in message
    report = json.loads(ferrule.error(*words, "--json", status=3))
    assert report["made_up_inputs"] == [{"name": "ids", "type": "int64[1]"}]

    np.save("ids.npy", np.array([0]))
    for real in ("ids=[0]", "ids=ids.npy"):
        assert types(ferrule.json(*words, real)) == ["float32[1]", "int64[1]"]
    assert "made-up" not in ferrule.error(*words, "ids=[7]", status=1)
