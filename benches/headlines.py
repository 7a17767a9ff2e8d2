"""The rows that a user would decide by, in plain words, and their chart."""

from pathlib import Path
from typing import NamedTuple


class Headline(NamedTuple):
    job: str
    # These two find its row in the results.
    work: str
    against: str


WHOLE_JOBS = [
    Headline(
        "A boosted model, 1,024 rows", "Python XGBoost 500×6 as ONNX, 1,024 rows", "ONNX Runtime Python"
    ),
    Headline(
        "A pipeline on a table of 100,000 rows",
        "Python, a DataFrame of 100,000 rows with string columns, boosted pipeline",
        "ONNX Runtime Python",
    ),
    Headline(
        "Sentence embeddings, from strings",
        "Python, MiniLM on 128 paragraphs, strings to vectors",
        "ONNX Runtime Python, batches of 32 sorted by length",
    ),
    Headline("An image classifier, GoogLeNet", "Caffe GoogLeNet, one image, 2 threads", "OpenCV dnn"),
    Headline(
        "A Spark job over Parquet",
        "Spark, XGBoost 500×6 over Parquet, 1M rows of 50 columns",
        "xgboost.spark",
    ),
]
OTHERS = [
    Headline(
        "A boosted model, one row from Java", "Java XGBoost 500×6 as ONNX, one row", "ONNX Runtime Java"
    ),
    Headline("A LightGBM file, 1,024 rows", "Python LightGBM 500×31, 1,024 rows", "lleaves"),
    Headline(
        "A tiny LightGBM file, 1,024 rows", "Python LightGBM's mixed_categorical, 1,024 rows", "lleaves"
    ),
    Headline(
        "A scikit-learn pipeline, one row from Java",
        "Java scikit-learn pipeline with a string column, 1 row",
        "ONNX Runtime Java without ZipMap",
    ),
    Headline(
        "A small net, one row through a bound call from C",
        "C bound call on the built-in engine, small MLP",
        "raw Run, preallocated",
    ),
    Headline("A large net, on ready-made tensors", "Python run, MiniLM", "ONNX Runtime Python"),
    Headline(
        "ResNet-18 in PyTorch, from Java",
        "Java, ResNet-18 through the Python engine, 1 thread",
        "PyTorch in its own process",
    ),
]
# How many times faster Ferrule is, by a row's work and peer.
Gains = dict[tuple[str, str], float]


def in_words(gain: float) -> str:
    if 1 / 1.1 < gain < 1.1:
        return "the same speed"
    times = max(gain, 1 / gain)
    return f"{times:.{0 if times >= 3 else 1}f} times {'faster' if gain > 1 else 'slower'}"


def table(headlines: list[Headline], gains: Gains) -> str:
    lines = [f"| {job} | {against} | {in_words(gains[work, against])} |" for job, work, against in headlines]
    return "\n".join(["| job | against | Ferrule is |", "| --- | --- | --- |", *lines])


def draw(gains: Gains, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # Text stays text, and the same results give the same file.
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ferrule"}
    chart = Figure(figsize=(6, 2.2))
    axes = chart.subplots()
    values = [gains[work, against] for _, work, against in WHOLE_JOBS]
    bars = axes.barh([job for job, _, _ in WHOLE_JOBS], values, color="#0072b2")
    axes.bar_label(bars, list(map(in_words, values)), padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xticks([1], ["the peer"])
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(path, bbox_inches="tight", metadata={"Date": None})
