"""Folders of small text models, each with one layer of masked attention of width 16.

text/wordpiece   a sentence-transformers folder: mean pooling, normalised, 24 tokens and two prompts
text/bpe         the same with RoBERTa's byte-level BPE tokenizer, and no token types
text/unigram     the same with a SentencePiece Unigram tokenizer
text/classifier  a Transformers folder whose logits have the labels "negative", "neutral" and "positive"
text/reranker    the same with one logit, as a cross-encoder has
"""

import json
import string
from pathlib import Path

import numpy as np
import onnx

from ._build import parse, random_weights

WIDTH, VOCABULARY, POSITIONS, MAX_LENGTH = 16, 512, 64, 24
PROMPTS = {"query": "query: ", "passage": "passage: "}
LABELS = ["negative", "neutral", "positive"]
WORDS = ["the", "cat", "sat", "on", "mat", "rain", "in", "query", "passage", "ing", "кот", "猫"]
LETTERS = [*string.ascii_lowercase, *string.digits, *".,:!?'", *"аеинорст"]

ENCODER = """
    words = Gather(word_table, input_ids)
    length = Shape<start = 1>(input_ids)
    places = Slice(place_table, zero, length, zero)
    placed = Add(words, places)
    {x}
    q = MatMul(x, to_query)
    k = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(q, k)
    seen = Cast<to = 1>(attention_mask)
    hidden = Sub(one, seen)
    penalty = Mul(hidden, huge)
    row_penalty = Unsqueeze(penalty, axis_1)
    masked = Sub(scores, row_penalty)
    attention = Softmax(masked)
    context = MatMul(attention, x)
    mixed = Add(context, x)
    states = Tanh(mixed)
"""
TOKEN_OUTPUT = f"float[batch, tokens, {WIDTH}] last_hidden_state", "last_hidden_state = Identity(states)"
LOGITS = "float[batch, 3] logits", "first = Gather<axis = 1>(states, index_0)  logits = MatMul(first, head)"
ONE_LOGIT = (
    "float[batch, 1] logits",
    "first = Gather<axis = 1>(states, index_0)  three = MatMul(first, head)"
    "  logits = Gather<axis = 1>(three, zero)",
)


def encoder(
    output=TOKEN_OUTPUT, *, types=True, ids="int64[batch, tokens]", more_inputs=""
) -> onnx.ModelProto:
    """`output` is a declaration and the nodes that compute it from `states`."""
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * types
    inputs = ", ".join(f"{ids} {name}" for name in names) + more_inputs
    x = (
        "kinds = Gather(type_table, token_type_ids)  x = Add(placed, kinds)"
        if types
        else "x = Identity(placed)"
    )
    body = ENCODER.format(x=x) + output[1]
    tables = {"word_table": VOCABULARY, "place_table": POSITIONS, "type_table": 2}
    weights = random_weights(0, to_query=(WIDTH, WIDTH), head=(WIDTH, 3))
    rng = np.random.default_rng(1)
    weights |= {name: rng.normal(0, 0.4, (rows, WIDTH)).astype(np.float32) for name, rows in tables.items()}
    weights |= {"zero": np.array([0]), "axis_1": np.array([1]), "index_0": np.array(0)}
    weights |= {"one": np.array(1, np.float32), "huge": np.array(1e9, np.float32)}
    used = {name: value for name, value in weights.items() if f"{name}," in body or f"{name})" in body}
    return parse(f"({inputs}) => ({output[0]}) {{ {body} }}", **used)


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def tokenizer(specials, **parts):
    """A `tokenizer.json` whose first tokens are `specials`."""
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    added = [{"id": number, "content": token, **flags} for number, token in enumerate(specials)]
    absent = dict.fromkeys(["truncation", "padding", "normalizer", "decoder"])
    return {"version": "1.0", "added_tokens": added, **absent, **parts}


def wordpiece():
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    pieces = [*WORDS, *LETTERS]
    return tokenizer(
        specials,
        # Published files often keep the fixed padding and the limit that they were trained with.
        truncation={"direction": "Right", "max_length": 12, "strategy": "LongestFirst", "stride": 0},
        padding={"strategy": {"Fixed": 12}, "direction": "Right", "pad_to_multiple_of": None}
        | {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"},
        normalizer={"type": "BertNormalizer", "strip_accents": None}
        | dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True),
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        model={"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        | {"max_input_chars_per_word": 100}
        | {"vocab": numbered([*specials, *pieces, *(f"##{piece}" for piece in pieces)])},
    )


def bpe():
    specials = ["<s>", "<pad>", "</s>"]
    # Byte-level BPE writes each byte as a printable character, and a space as Ġ.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [*map(chr, printable), *map(chr, range(256, 512 - len(printable)))]
    words = [f"Ġ{word}" for word in WORDS if word.isascii()]
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))
    flags = {"add_prefix_space": False, "trim_offsets": True}
    return tokenizer(
        specials,
        pre_tokenizer={"type": "ByteLevel", "use_regex": True, **flags},
        post_processor={"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2], **flags},
        model={"type": "BPE", "merges": [" ".join(pair) for pair in merges]}
        | {"vocab": numbered([*specials, *alphabet, *("".join(pair) for pair in merges)])},
    )


def unigram():
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = numbered(["▁", *(f"▁{word}" for word in WORDS), *WORDS, *LETTERS])
    scored = [[token, 0.0] for token in specials] + [[piece, -2 - n / 37] for piece, n in pieces.items()]
    collapse_spaces = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    return tokenizer(
        specials,
        normalizer={"type": "Sequence", "normalizers": [{"type": "NFKC"}, collapse_spaces]},
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        post_processor={"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}
        | {"add_prefix_space": False, "trim_offsets": True},
        model={"type": "Unigram", "unk_id": 3, "vocab": scored, "byte_fallback": False},
    )


def modules(*names):
    paths = [f"{number}_{name}" if number else "" for number, name in enumerate(names)]
    return [
        {"path": path, "type": f"sentence_transformers.models.{name}"}
        for path, name in zip(paths, names, strict=True)
    ]


def write(folder: Path, files: dict) -> Path:
    """Writes ONNX models, and any other value as JSON. None removes a file."""
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if contents is None:
            path.unlink()
        elif isinstance(contents, onnx.ModelProto):
            onnx.save(contents, path)
        else:
            path.write_text(json.dumps(contents, ensure_ascii=False), encoding="utf-8")
    return folder


def generate(folder: Path) -> None:
    sentence_files = {
        "config.json": {"max_position_embeddings": POSITIONS, "id2label": {"0": "LABEL_0"}},
        "tokenizer_config.json": {"model_max_length": 48},
        "modules.json": modules("Transformer", "Pooling", "Normalize"),
        "1_Pooling/config.json": {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": MAX_LENGTH, "do_lower_case": False},
        "config_sentence_transformers.json": {"prompts": PROMPTS, "default_prompt_name": None},
    }
    for make in (wordpiece, bpe, unigram):
        own = {"tokenizer.json": make(), "onnx/model.onnx": encoder(types=make is wordpiece)}
        write(folder / "text" / make.__name__, sentence_files | own)
    classifier = {
        "config.json": {
            "architectures": ["BertForSequenceClassification"],
            "id2label": dict(enumerate(LABELS)),
        },
        "tokenizer_config.json": {"model_max_length": MAX_LENGTH},
        "tokenizer.json": wordpiece(),
        "model.onnx": encoder(LOGITS),
    }
    write(folder / "text/classifier", classifier)
    config = classifier["config.json"] | {"id2label": {"0": "LABEL_0"}}
    write(folder / "text/reranker", classifier | {"config.json": config, "model.onnx": encoder(ONE_LOGIT)})
