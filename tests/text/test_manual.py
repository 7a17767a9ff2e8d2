"""The Python examples of docs/text.md and the README. The Java tests run the other."""

import re

from tests.models.text import LABELS
from tests.toolchain import ROOT

PAGE = (ROOT / "docs/text.md").read_text(encoding="utf-8")


def test_the_examples_run_in_order_and_print_what_they_say(
    models, real_folder, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / real_folder.name).symlink_to(real_folder)
    for name, stand_in in {"sentiment": "classifier", "reranker": "classifier", "retriever": "bpe"}.items():
        (tmp_path / name).symlink_to(models / "text" / stand_in)
    code = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE))
    exec(code, names := {})
    assert capsys.readouterr().out.splitlines() == re.findall("# prints (.*)", code)
    assert names["label"] in LABELS


def test_embedding_sentences_takes_at_most_five_lines():
    for language in ("python", "java"):
        assert len(re.search(rf"(?ms)^```{language}\n(.*?)^```", PAGE)[1].splitlines()) <= 5


def test_the_readmes_model_answers_its_question(real_folder, monkeypatch, capsys):
    monkeypatch.chdir(real_folder.parent)
    (code,) = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "README.md").read_text(encoding="utf-8"))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall("# prints (.*)", code)
