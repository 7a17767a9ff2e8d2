"""The sentence encoder Xenova/all-MiniLM-L6-v2 from Hugging Face, which only --minilm downloads.

minilm/model.onnx            input_ids, attention_mask, token_type_ids int64[batch_size,sequence_length]
                             -> last_hidden_state float32[batch_size,sequence_length,384]
minilm/model_quantized.onnx  the same, dynamically quantised
minilm/tokenizer.json        for the tokenizers library
all-MiniLM-L6-v2/            the same files in the folder of sentence-transformers, with its settings
minilm/paragraphs.txt        128 paragraphs of Python's own manual, one a line
"""

import random
from pathlib import Path
from typing import NamedTuple

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# It has the settings, and the other has the ONNX files.
SENTENCE_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = (
    "config.json",
    "tokenizer_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
)


class Files(NamedTuple):
    model: Path
    quantized: Path
    tokenizer: Path


def paths() -> Files:
    """The files in Hugging Face's cache, downloaded if need be."""
    from huggingface_hub import hf_hub_download

    names = ("onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json")
    return Files(*(Path(hf_hub_download(REPOSITORY, name)) for name in names))


def link(folder: Path) -> Files:
    """The files under `folder`/minilm. Once they are there, it needs no network."""
    links = Files(*(folder / "minilm" / n for n in ("model.onnx", "model_quantized.onnx", "tokenizer.json")))
    if not all(path.exists() for path in links):
        (folder / "minilm").mkdir(parents=True, exist_ok=True)
        for path, target in zip(links, paths(), strict=True):
            path.unlink(missing_ok=True)
            path.symlink_to(target.resolve())
    return links


def sentence_folder(folder: Path) -> Path:
    """`folder`/all-MiniLM-L6-v2. Once it is there, it needs no network."""
    from huggingface_hub import hf_hub_download

    files, root = link(folder), folder / "all-MiniLM-L6-v2"
    own = dict(zip(("onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"), files, strict=True))
    for name in [*own, *SETTINGS]:
        if not (path := root / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.symlink_to(Path(own.get(name) or hf_hub_download(SENTENCE_REPOSITORY, name)).resolve())
    (folder / "minilm/paragraphs.txt").write_text("\n".join(paragraphs()), encoding="utf-8")
    return root


def paragraphs() -> list[str]:
    """Real prose of mixed length, in no order: the manual's paragraphs, without code, lists and tables."""
    from pydoc_data.topics import topics

    blocks = {block for topic in topics.values() for block in topic.split("\n\n")}
    prose = sorted(" ".join(block.split()) for block in blocks if block[:1].isupper() and block.endswith("."))
    return random.Random(0).sample(prose, 128)
