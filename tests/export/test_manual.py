"""The examples of docs/export.md that need no PyTorch. The subfolders' tests run the others."""

import re
from pathlib import Path

from .customers import TRAINING, churn, tier
from .support import PAGE, java, run_sections, sections

PLAIN = ["A scikit-learn pipeline", "XGBoost and LightGBM", "Any function"]


def test_the_examples_print_what_they_say(capsys, cached_bytecode):
    run_sections(capsys, *PLAIN, customers=TRAINING, churned=churn(TRAINING), tiers=tier(TRAINING))
    (code,) = re.findall(r"(?ms)^```java\n(.*?)^```", PAGE)
    imports = "import dev.ferrule.*; import java.nio.file.*; import java.util.*;"
    Path("Page.java").write_text(
        f"{imports} class Page {{ public static void main(String[] a) {{\n{code}}} }}"
    )
    assert java("Page.java").splitlines()[-1:] == re.findall("// prints (.*)", code)


def test_no_section_with_an_example_is_left_out():
    with_examples = {title for title, text in sections().items() if "```" in text}
    assert with_examples == {*PLAIN, "PyTorch", "Images", "Hugging Face"}
