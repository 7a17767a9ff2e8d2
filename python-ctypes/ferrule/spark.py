"""Runs a model on a Spark DataFrame. All the work is done in the JVM, by ferrule-spark.jar.

    scorer = FerruleTransformer(model="hdfs:///m.onnx", inputs={"x": "features"}, outputs={"y": "score"})
    scored = scorer.transform(frame)

This module imports nothing else of Ferrule, because the jar carries it alone for `--py-files`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import JavaMLReadable, JavaMLReader, JavaMLWritable
from pyspark.ml.wrapper import JavaTransformer

__all__ = ["FerruleTransformer"]

_JAVA_PACKAGE = "dev.ferrule.spark"
_JAVA_CLASS = f"{_JAVA_PACKAGE}.FerruleTransformer"

_Path = str | os.PathLike[str]


def _param(name: str, converter: Callable[[Any], Any] = TypeConverters.toListString) -> Param[Any]:
    """Makes a param whose description and default `__init__` copies from the JVM."""
    return Param(Params._dummy(), name, "", converter)


class FerruleTransformer(JavaTransformer, JavaMLReadable["FerruleTransformer"], JavaMLWritable):
    """Appends a model's outputs to each row. It takes the keywords of `setParams`."""

    model = _param("model", TypeConverters.toString)
    sideFiles = _param("sideFiles")
    options = _param("options")
    imageOptions = _param("imageOptions")
    inputCols = _param("inputCols")
    inputNames = _param("inputNames")
    outputCols = _param("outputCols")
    outputNames = _param("outputNames")
    flatCols = _param("flatCols")
    vectorCols = _param("vectorCols")
    batchSize = _param("batchSize", TypeConverters.toInt)
    batchAxis = _param("batchAxis", TypeConverters.toBoolean)
    errorCol = _param("errorCol", TypeConverters.toString)
    idCol = _param("idCol", TypeConverters.toString)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        try:
            java = self._java_obj = self._new_java_obj(_JAVA_CLASS, self.uid)
        except TypeError:
            raise RuntimeError(f"Spark cannot find {_JAVA_CLASS}; add ferrule-spark.jar to --jars") from None
        for param in self.params:
            java_param = java.getParam(param.name)
            param.doc = java_param.doc()
            if java.hasDefault(java_param):
                default = java.getOrDefault(java_param)
                self._setDefault(**{param.name: default if isinstance(default, str | int) else list(default)})
        self.setParams(**params)

    def setParams(
        self,
        *,
        model: _Path | None = None,
        inputs: Mapping[str, str | Sequence[str]] | None = None,
        outputs: Mapping[str, str] | None = None,
        options: Mapping[str, object] | None = None,
        imageOptions: Mapping[str, object] | None = None,
        sideFiles: Sequence[_Path] | None = None,
        **others: Any,
    ) -> FerruleTransformer:
        """Sets the params that are given; `explainParams` lists them all.

        `inputs` gives each input its column or columns, and `outputs` each output or inner blob its new
        column. `options` and `imageOptions` are the keywords of `ferrule.Session` and `ImageTransform`.
        """
        if unknown := [name for name in others if not self.hasParam(name)]:
            names = ", ".join(["inputs", "outputs", *(param.name for param in self.params)])
            raise TypeError(f"FerruleTransformer has no param {unknown[0]!r}, only {names}")
        values = {name: value for name, value in others.items() if value is not None}
        if model is not None:
            values["model"] = os.fspath(model)
        if inputs is not None:
            pairs = [(name, column) for name, columns in inputs.items() for column in _as_list(columns)]
            values |= {
                "inputNames": [name for name, _ in pairs],
                "inputCols": [column for _, column in pairs],
            }
        if outputs is not None:
            values |= {"outputNames": list(outputs), "outputCols": list(outputs.values())}
        if options is not None:
            values["options"] = list(_settings(options))
        if imageOptions is not None:
            values["imageOptions"] = list(_settings(imageOptions))
        if sideFiles is not None:
            values["sideFiles"] = [os.fspath(path) for path in _as_list(sideFiles)]
        self._set(**values)
        return self

    @classmethod
    def read(cls) -> JavaMLReader[FerruleTransformer]:
        return _Reader(cls)


class _Reader(JavaMLReader[FerruleTransformer]):
    @classmethod
    def _java_loader_class(cls, clazz: object) -> str:
        return _JAVA_CLASS


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _settings(options: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    """Yields the options as key=value. A nested mapping gives dotted keys, such as `dim.batch`."""
    for key, value in options.items():
        if isinstance(value, Mapping):
            if prefix + key == "provider":
                yield f"provider={_text(key, list(value))}"
            yield from _settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}={_text(key, value)}"


def _text(key: str, value: Any) -> str:
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"on Spark, the option {key!r} takes a path rather than bytes")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return ",".join(_text(key, item).replace("\\", "\\\\").replace(",", "\\,") for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


# To load a pipeline, PySpark imports each stage from the module that has the name of its Java package.
sys.modules[_JAVA_PACKAGE] = sys.modules[__name__]
