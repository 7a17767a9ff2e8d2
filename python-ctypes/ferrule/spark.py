"""Runs a model on a Spark DataFrame. All the work is done in the JVM, by Ferrule's Spark jar.

    scorer = FerruleTransformer(model="hdfs:///m.onnx", inputs={"x": "features"}, outputs={"y": "score"})
    scored = scorer.transform(frame)

This module imports nothing else of Ferrule, because the jar carries it alone for `--py-files`. It also
runs on Python 3.9, which many clusters with Spark 3.5 have.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import pyspark
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import JavaMLReadable, JavaMLReader, JavaMLWritable
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql.utils import is_remote

__all__ = ["FerruleTransformer"]

_JAVA_PACKAGE = "dev.ferrule.spark"
_JAVA_CLASS = f"{_JAVA_PACKAGE}.FerruleTransformer"
_IS_SPARK_3 = pyspark.__version__.startswith("3.")

if TYPE_CHECKING:
    _Path = str | os.PathLike[str]


def _param(name: str, doc: str, converter: Callable[[Any], Any] = TypeConverters.toListString) -> Param[Any]:
    return Param(Params._dummy(), name, doc, converter)


class FerruleTransformer(JavaTransformer, JavaMLReadable["FerruleTransformer"], JavaMLWritable):
    """Appends a model's outputs to each row. It takes the keywords of `setParams`."""

    # A Spark Connect client has no JVM to ask for the descriptions and defaults. A test compares them.
    model = _param(
        "model",
        "The Hadoop path of the model: a file, or the folder of a package or SavedModel",
        TypeConverters.toString,
    )
    sideFiles = _param("sideFiles", "Hadoop paths of other files to put beside the model")
    options = _param("options", "Session options, each as key=value")
    imageOptions = _param("imageOptions", "Options to change in the image transform, each as key=value")
    inputCols = _param("inputCols", "The columns to read; by default, those named as the inputs")
    inputNames = _param(
        "inputNames", "The input that each of inputCols feeds; by default, those that are required"
    )
    outputCols = _param("outputCols", "The columns to add; by default, named as the outputs")
    outputNames = _param(
        "outputNames", "The output or inner blob for each of outputCols; by default, all outputs"
    )
    flatCols = _param("flatCols", "Output columns that hold flat arrays rather than nested ones")
    vectorCols = _param("vectorCols", "Output columns that hold ML vectors")
    batchSize = _param(
        "batchSize",
        "The most rows in one batch. Setting it lets Ferrule test whether a model of unknown row"
        " independence can be batched",
        TypeConverters.toInt,
    )
    batchAxis = _param(
        "batchAxis", "Whether axis 0 counts rows; if not, each row is a whole input", TypeConverters.toBoolean
    )
    errorCol = _param(
        "errorCol",
        "A column for the errors of bad rows; without it, a bad row fails the job",
        TypeConverters.toString,
    )
    idCol = _param("idCol", "The column that names a bad row when it fails the job", TypeConverters.toString)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        if is_remote() and _IS_SPARK_3:
            raise RuntimeError(
                "Spark Connect runs ML transformers only from Spark 4 on; use a classic session"
            )
        try:
            # With Spark Connect this is only the class's name, which the server looks up for each query.
            self._java_obj = self._new_java_obj(_JAVA_CLASS, self.uid)
        except TypeError:
            jar = "ferrule-spark_2.12.jar" if _IS_SPARK_3 else "ferrule-spark.jar"
            raise RuntimeError(f"Spark cannot find {_JAVA_CLASS}; add {jar} to --jars") from None
        lists = [param.name for param in self.params if param.typeConverter == TypeConverters.toListString]
        self._setDefault(**{name: [] for name in lists}, batchSize=256, batchAxis=True, errorCol="", idCol="")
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

    def _set(self, **values: Any) -> FerruleTransformer:
        super()._set(**values)
        if is_remote():
            # Spark Connect cannot send an empty list, which is the default anyway.
            kept = {param: value for param, value in self._paramMap.items() if value != []}
            self._paramMap: dict[Any, Any] = kept
        return self

    @classmethod
    def read(cls) -> JavaMLReader[FerruleTransformer]:
        if not is_remote():
            return _Reader(cls)
        from pyspark.ml.connect.readwrite import RemoteMLReader

        # This reader takes the name of the Java class from the module and name of the class that it is given.
        reader: Any = RemoteMLReader(type("FerruleTransformer", (cls,), {"__module__": _JAVA_PACKAGE}))
        return cast(JavaMLReader[FerruleTransformer], reader)


class _Reader(JavaMLReader[FerruleTransformer]):
    @classmethod
    def _java_loader_class(cls, clazz: object) -> str:
        return _JAVA_CLASS


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, (str, os.PathLike)) else list(value)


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
    if isinstance(value, (bytes, bytearray, memoryview)):
        raise TypeError(f"on Spark, the option {key!r} takes a path rather than bytes")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return ",".join(_text(key, item).replace("\\", "\\\\").replace(",", "\\,") for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


# To load a pipeline, PySpark imports each stage from the module that has the name of its Java package.
sys.modules[_JAVA_PACKAGE] = sys.modules[__name__]
