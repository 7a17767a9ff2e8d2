"""Small PyTorch models. Each package is compared with its original on inputs that export never saw."""

import ferrule
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from ..support import assert_close, opened, run_sections


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def answers(module, *arguments, **keywords):
    with torch.no_grad():
        return module.eval()(*arguments, **keywords)


def test_the_manuals_example_takes_any_length(capsys):
    net = run_sections(capsys, "PyTorch")["net"]
    signals = torch.randn(5, 4, 17) * 9
    outputs, logits = ferrule.Session("motion.zip").run({"input": signals.numpy()}), answers(net, signals)
    assert_close(outputs["probabilities"], logits.softmax(1))
    assert outputs["label"].tolist() == [["rest", "walk"][best] for best in logits.argmax(1)]


def test_a_module_in_training_is_exported_from_one_row_for_the_builtin_engine_and_left_as_it_was(export):
    net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2))
    net[2].eval()
    result = export(net, torch.randn(1, 4))
    assert (result.form, result.engine, result.rejected) == ("onnx", "builtin", {})
    assert [part.training for part in net] == [True, True, False, True, True]
    assert net[1].num_batches_tracked == 0
    rows = torch.randn(70, 4)
    assert_close(opened(result).run({"input": rows.numpy()})["output"], answers(net, rows))


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(9, 4), nn.Linear(4, 1)

    def forward(self, ids, bias):
        vector = self.words(ids).mean(1)
        return {"score": self.head(vector)[:, 0] + bias, "vector": vector}


def test_keywords_name_the_inputs_and_a_dicts_keys_the_outputs(export):
    net, example = Ranker(), {"bias": np.ones(2, np.float32), "ids": torch.randint(9, (2, 5))}
    session = opened(export(net, example, dims={"ids": ["batch", "words"]}, allow_python=False))
    assert [(spec.name, spec.type) for spec in (*session.inputs, *session.outputs)] == [
        ("bias", "float32[batch]"),
        ("ids", "int64[batch, words]"),
        ("score", "float32[batch]"),
        ("vector", "float32[batch, 4]"),
    ]
    ids, bias = torch.randint(9, (7, 11)), torch.randn(7)
    outputs = session.run({"ids": ids.numpy(), "bias": bias.numpy()})
    assert_close(outputs["score"], answers(net, ids, bias)["score"])


class Recurrent(nn.Module):
    def __init__(self, longest=None):
        super().__init__()
        self.cell, self.longest = nn.LSTM(3, 2, batch_first=True), longest

    def forward(self, x):
        if self.longest and x.shape[1] > self.longest:
            x = x[:, : self.longest]
        return self.cell(x)[0]


def test_an_lstm_takes_any_length_unless_it_branches_on_that(export):
    net, rows, options = Recurrent(), torch.randn(5, 30, 3), {"dims": {"x": ["batch", "time", 3]}}
    session = opened(export(net, torch.randn(2, 4, 3), allow_python=False, **options))
    assert_close(session.run({"x": rows.numpy()})["output"], answers(net, rows))
    with pytest.raises(ferrule.UnsupportedError, match="tensor to a Python boolean"):
        export(Recurrent(20), torch.randn(2, 4, 3), allow_python=False, **options)


def test_a_function_of_tensors_needs_no_python(export):
    net, rows = nn.Linear(3, 2), torch.randn(9, 3)
    result = export(lambda x: net(x.log1p()).sigmoid(), torch.rand(4, 3), allow_python=False)
    assert_close(
        opened(result).run({"x": rows.abs().numpy()})["output"], answers(net, rows.abs().log1p()).sigmoid()
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("kind", ["script", "program"])
def test_a_compiled_module_is_taken_too(export, kind):
    net, example, rows = nn.Linear(3, 2), torch.randn(4, 3), torch.randn(9, 3)
    if kind == "script":
        compiled = torch.jit.script(net)
    else:
        compiled = torch.export.export(net, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    session = opened(export(compiled, example, allow_python=False))
    assert_close(session.run({"input": rows.numpy()})["output"], answers(net, rows))


def test_a_classifier_of_images_takes_files(export):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    for position, image in enumerate(pixels):
        Image.fromarray(image).save(f"{position}.png")
    net = nn.Sequential(nn.Conv2d(3, 2, 8), nn.Flatten(), nn.Softmax(1))
    transform = ferrule.ImageTransform(like="torchvision", width=8, height=8)
    example = ["0.png", Image.open("1.png")]
    session = opened(export(net, example, transform=transform, labels=["cat", "dog"], allow_python=False))
    expected = answers(net, torch.tensor(pixels[2:]).permute(0, 3, 1, 2) / 255)
    assert_close(session.run({"input": "2.png"})["probabilities"], expected)
    assert session.outputs[1].labels == ("cat", "dog")


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Linear(3, 2)

    def forward(self, x):
        y = x @ self.line.weight.T + self.line.bias
        return y if x.sum() > 0 else -y


def test_a_branch_that_the_example_never_takes_survives_in_python(export):
    net, rows = Gate(), -torch.rand(5, 3)
    result = export(net, torch.rand(4, 3))
    assert result.form == "python" and "data-dependent" in result.rejected["onnx"]
    assert_close(opened(result).run({"x": rows.numpy()})["output"], answers(net, rows))
    # Only if the weights and the input have both moved does the model get as far as its branch.
    elsewhere = ferrule.Session(result.path, trust_package=True, device="meta")
    with pytest.raises(ferrule.EngineError, match="cannot be called on meta tensors"):
        elsewhere.run({"x": rows.numpy()})


class Moody(nn.Module):
    def __init__(self, is_special):
        super().__init__()
        self.is_special = is_special

    def forward(self, x):
        return x * 2 if self.is_special(x.shape[0]) else x + 1


@pytest.mark.parametrize(
    ("is_special", "reason"),
    [(lambda rows: rows == 1, 'on a batch of 1, "output" differs'), (lambda rows: rows > 64, "more than 64")],
    ids=["one row", "many rows"],
)
def test_a_conversion_that_is_wrong_at_another_batch_size_is_refused(export, is_special, reason):
    with pytest.raises(ferrule.UnsupportedError, match=reason):
        export(Moody(is_special), torch.randn(8, 3), allow_python=False)


@pytest.mark.parametrize(
    ("example", "options", "message"),
    [
        (["a sentence"], {}, "for sentences give its tokenizer"),
        (["a sentence"], {"tokenizer": str.split}, "goes with a Transformers model"),
        (torch.ones(2, 5), {}, "fails on the example: RuntimeError: mat1 and mat2"),
    ],
)
def test_a_bad_argument_is_named(export, example, options, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        export(nn.Linear(3, 2), example, **options)
