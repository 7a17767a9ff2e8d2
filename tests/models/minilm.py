"""The sentence encoder Xenova/all-MiniLM-L6-v2 from Hugging Face, which only --minilm downloads.

minilm/model.onnx            input_ids, attention_mask, token_type_ids int64[batch_size,sequence_length]
                             -> last_hidden_state float32[batch_size,sequence_length,384]
minilm/model_quantized.onnx  the same, dynamically quantised
minilm/tokenizer.json        for the tokenizers library
"""

from pathlib import Path
from typing import NamedTuple

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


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
