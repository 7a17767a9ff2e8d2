"""The keywords that options take. docs/options.md says what each means; a family of keys is a dict."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._library import StrPath

LogLevel = Literal["debug", "info", "warning", "error", "off"]
Bytes = bytes | bytearray | memoryview
Setting = str | int | float | bool


class ImageKeywords(TypedDict, total=False):
    """The keywords of `ImageTransform`, and the keys of a session's `image`."""

    like: Literal["torchvision", "transformers", "opencv"]
    width: int
    height: int
    shorter_side: int
    filter: Literal["nearest", "linear", "bilinear", "bicubic"]
    crop_width: int
    crop_height: int
    mirror: bool
    color: Literal["rgb", "bgr", "gray"]
    mean: float | Sequence[float]
    mean_file: StrPath | Bytes
    scale: float
    deviation: float | Sequence[float]
    layout: Literal["nchw", "nhwc"]
    max_pixels: int
    threads: int
    inherit: bool


class SessionOptions(TypedDict, total=False):
    """The keywords of `Session`, `Session.reload` and `tune`."""

    engine: Literal["auto", "builtin", "onnxruntime"]
    threads: int
    inter_threads: int
    execution_mode: Literal["sequential", "parallel"]
    optimization: Literal["none", "basic", "extended", "all"]
    arena: bool
    memory_pattern: bool
    deterministic: bool
    strict_symbols: bool
    dense_maps: bool
    image: ImageKeywords
    labels: Mapping[str, Sequence[str]]
    dim: Mapping[str, int]
    feature_names: Sequence[str]
    fill_null: Setting | Mapping[str, Setting]
    unseen_category: Literal["missing", "error"]
    provider: Sequence[str] | Mapping[str, Mapping[str, Setting]]
    plugins: StrPath | Sequence[StrPath]
    custom_ops: StrPath | Sequence[StrPath]
    config: Mapping[str, Setting]
    initializer: Mapping[str, Any]
    external_data: Mapping[str, StrPath | Bytes]
    cache_dir: StrPath
    save_optimized: StrPath
    save_onnx: StrPath
    profile: StrPath
    log_level: LogLevel
    log_verbosity: int
    max_batch: int
    assume_independent_rows: bool
    max_queue: int
    concurrency: int
    isolated: bool
    worker_memory: int
    expose: Sequence[str]
    weights: StrPath | Bytes
    input_shape: Mapping[str, Sequence[int]]
    stages: Sequence[str]
    init_ops: Sequence[str]
    signature: str
    model_file: str
    pooling: Literal["mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"]
    normalize: bool
    max_length: int
    prompt: str
    prompt_name: str
    python: StrPath
    device: str
    input_spec: Mapping[str, str]
    output_spec: Mapping[str, str]
    ignore_versions: bool
    trust_package: bool
    max_package_size: int


class RunKeywords(TypedDict, total=False):
    """The keywords of `RunOptions`."""

    tag: str
    log_level: LogLevel
    log_verbosity: int
    config: Mapping[str, Setting]
    adapters: StrPath | Sequence[StrPath]
    prompt: str
    prompt_name: str
    terminate: bool


class ProcessKeywords(TypedDict, total=False):
    """The keywords of `configure`."""

    log_level: LogLevel
    shared_pool_threads: int
    arena_limit: int
    plugins: StrPath | Sequence[StrPath]
    tensorflow: StrPath
    python: StrPath


class PackageKeywords(TypedDict, total=False):
    """The keywords of `pack`. Test cases are dicts of a case's name to its values."""

    name: str
    rename: Mapping[str, str]
    dims: Mapping[str, Sequence[int | str | None]]
    test_input: Mapping[str, Mapping[str, Any]]
    test_row: Mapping[str, Mapping[str, Setting]]
    test_output: Mapping[str, Mapping[str, Any]]
    tolerance: float
