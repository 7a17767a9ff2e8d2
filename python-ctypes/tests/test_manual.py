"""The examples of docs/python.md."""

import re
import shutil
from pathlib import Path

import ferrule

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_run_in_order(models, tmp_path, monkeypatch):
    for path in [*models.glob("*.onnx"), *models.glob("colours.*")]:
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    text, names = PAGE.read_text(encoding="utf-8"), {}
    blocks = list(re.finditer(r"(?ms)^```python\n(.*?)^```", text))
    assert len(blocks) > 5
    for block in blocks:
        # Padded, so that a traceback gives the page's own line.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], PAGE, "exec"), names)
    names.clear()


def test_every_exception_is_described():
    text = PAGE.read_text(encoding="utf-8")
    assert [name for name in ferrule.__all__ if name.endswith("Error") and f"{name}`" not in text] == []
