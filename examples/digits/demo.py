"""Runs the three programs in this folder on the same handwritten digits, and compares what they say.

Usage: demo.py MODEL LIBRARY_FOLDER JAR. `make demo` builds all three and runs this.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).absolute().parent
SHOWN = 6
SHADES = " .:+#@"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def classify(model: Path, images: Path, libraries: Path, jar: Path) -> dict[str, np.ndarray]:
    """For each language, a row an image: the digit and its probability."""
    with tempfile.TemporaryDirectory() as folder:
        include, program = HERE.parents[1] / "include", Path(folder, "digits")
        link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lferrule"]
        output_of(
            "cc", "-std=c99", "-Wall", "-Wextra", f"-I{include}", HERE / "digits.c", *link, "-o", program
        )
        output_of("javac", "-Xlint:all", "-Werror", "-cp", jar, "-d", folder, HERE / "Digits.java")
        commands: dict[str, list[str | Path]] = {
            "C": [program],
            "Java": ["java", "--enable-native-access=ALL-UNNAMED", "-cp", f"{jar}:{folder}", "Digits"],
            "Python": [sys.executable, HERE / "digits.py"],
        }
        return {
            name: np.loadtxt(output_of(*run, model, images).splitlines()) for name, run in commands.items()
        }


def show(title: str, cells: list[str]) -> None:
    print((f"{title:8}" + "".join(f"{cell:^12}" for cell in cells)).rstrip())


def main(model: Path, libraries: Path, jar: Path) -> None:
    images = model.with_suffix(".txt")
    table = np.loadtxt(images, dtype=int)
    truth, pixels = table[:, 0], table[:, 1:].reshape(-1, 8, 8)
    answers = classify(model, images, libraries, jar)

    print()
    for rows in pixels[:SHOWN].swapaxes(0, 1):
        show("", ["".join(SHADES[value // 3] for value in row) for row in rows])
    print()
    show("written", [str(digit) for digit in truth[:SHOWN]])
    for language, rows in answers.items():
        show(language, [f"{digit:.0f} ({chance:.1%})" for digit, chance in rows[:SHOWN]])

    if not all(np.allclose(rows, answers["C"], rtol=0, atol=1e-5) for rows in answers.values()):
        sys.exit("The three languages disagree.")
    right = int((answers["C"][:, 0] == truth).sum())
    print(f"\nC, Java and Python agree on all {len(truth)} digits, and read {right} of them correctly.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
