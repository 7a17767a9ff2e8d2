"""Writes TensorFlow models, each with the results that TensorFlow itself gives.

It runs in build/venv-tensorflow: `python tensorflow_oracle.py FOLDER [NEUROPOD_PACKAGES]`. NAME.npz holds the
inputs of a model as `in.<name>` and its outputs as `out.<name>`.
"""

import json
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
rng = np.random.default_rng(0)
DTYPES = ["float16", "float32", "float64", "bfloat16", "bool", "complex64", "complex128", "string"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def record(path, inputs, outputs, **more):
    def plain(value):
        value = np.asarray(value)
        return np.char.decode(value.astype(bytes)) if value.dtype == object else value

    named = {f"in.{name}": value for name, value in inputs.items()}
    named |= {f"out.{name}": value for name, value in outputs.items()}
    np.savez_compressed(f"{path}.npz", **{name: plain(value) for name, value in named.items()}, **more)


def record_signature(path, inputs, **more):
    model = tf.saved_model.load(str(path))
    outputs = model.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    # TensorFlow's own order differs from one process to the next.
    record(path, inputs, {name: outputs[name].numpy() for name in sorted(outputs)}, **more)


def classifier(folder):
    keras.utils.set_random_seed(0)
    features = keras.Input((4,), name="features")
    hidden = keras.layers.Dense(8, "relu", bias_initializer="random_normal")(features)
    scores = keras.layers.Dense(3, "softmax", bias_initializer="random_normal")(hidden)
    model = keras.Model(features, {"scores": scores})
    model.export(str(folder / "keras"), verbose=False)
    model.save(folder / "classifier.keras")
    weights = dict(zip(["w0", "b0", "w1", "b1"], model.get_weights(), strict=True))
    record_signature(folder / "keras", {"features": rng.standard_normal((5, 4), np.float32)}, **weights)


def vocabulary(folder):
    """A table that is filled from an asset at load, and a second signature."""
    (folder / "words.txt").write_text("ant\nbée\n😀\n", encoding="utf-8")
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1), -1
    )
    words = [tf.TensorSpec([None], tf.string, "words")]
    signatures = {
        "serving_default": tf.function(lambda x: {"ids": module.table.lookup(x), "loud": x + "!"}, words),
        "lengths": tf.function(lambda x: {"bytes": tf.strings.length(x)}, words),
    }
    tf.saved_model.save(module, str(folder / "vocabulary"), signatures)
    (folder / "words.txt").unlink()
    record_signature(folder / "vocabulary", {"words": np.array(["😀", "cow", "ant", "", "bée", "z" * 100])})


def writer(folder):
    """Writes the file that its input names, from a branch of a nested function."""

    @tf.function(input_signature=[tf.TensorSpec([], tf.string, "path")])
    def write(path):
        if tf.strings.length(path) > 0:
            tf.io.write_file(path, "written")
        return {"same": path}

    tf.saved_model.save(tf.Module(), str(folder / "writer"), write)


def frozen(folder):
    """Pinned to a GPU, with an input that has a default, an inner value, and a node with two outputs."""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        gain = v1.placeholder_with_default(2.0, [], "gain")
        with tf.device("/device:GPU:0"):
            hidden = tf.matmul(x, rng.standard_normal((4, 6), np.float32), name="hidden")
        tf.multiply(tf.tanh(hidden), gain, "y")
        tf.split(hidden, 2, 1, name="halves")
        with v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
            inputs = {"x": rng.standard_normal((3, 4), np.float32)}
            fetches = {"y": "y:0", "halves": "halves:0", "halves:1": "halves:1", "hidden": "hidden:0"}
            record(folder / "frozen", inputs, session.run(fetches, {x: inputs["x"]}))
    (folder / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())


def tables(folder):
    """A frozen graph with tables that are filled from constants, from a file and from a variable."""
    (folder / "colours.txt").write_text("red\ngreen\n", encoding="utf-8")
    with tf.Graph().as_default() as graph:
        words = v1.placeholder(tf.string, [None], "words")
        offset = v1.Variable([7], dtype=tf.int64, name="offset", use_resource=True)
        start = v1.variables_initializer([offset], "start")
        initializers = {
            "listed": tf.lookup.KeyValueTensorInitializer(["ant", "red"], [3, 4], value_dtype=tf.int64),
            # A relative path, so that a test decides whether the file is found.
            "read": tf.lookup.TextFileInitializer("colours.txt", tf.string, -2, tf.int64, -1),
            "computed": tf.lookup.KeyValueTensorInitializer(["ant"], offset + 1),
        }
        for name, initializer in initializers.items():
            tf.identity(v1.lookup.StaticHashTable(initializer, -1).lookup(words), name)
        # This would fill a table too, but from an input.
        mutable = tf.raw_ops.MutableHashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        tf.raw_ops.LookupTableImportV2(table_handle=mutable, keys=words, values=tf.ones_like(words, tf.int64))
        with v1.Session() as session:
            session.run(start)
            (asset,) = graph.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
            session.run(v1.tables_initializer(), {asset: str(folder / "colours.txt")})
            inputs = {"words": np.array(["red", "ant", "green"])}
            fetches = {name: f"{name}:0" for name in initializers}
            record(folder / "tables", inputs, session.run(fetches, {words: inputs["words"]}))
    (folder / "tables.pb").write_bytes(graph.as_graph_def().SerializeToString())


def small_graphs(folder):
    def counter():
        total = v1.Variable(100.0, name="state", use_resource=True)
        tf.identity(total.assign_add(v1.placeholder(tf.float32, [], "step")), "sum")
        v1.variables_initializer([total], "start")

    def loop():
        trips = v1.placeholder(tf.int64, [], "trips")
        (count,) = tf.while_loop(lambda i: i < trips, lambda i: [i + 1], [tf.constant(0, tf.int64)])
        tf.identity(count, "count")

    def countdown():
        x = v1.placeholder(tf.int64, [None], "x")
        (y,) = tf.while_loop(lambda v: tf.reduce_max(v) > 0, lambda v: [tf.maximum(v - 1, 0)], [x])
        tf.identity(y, "y")

    def identities():
        for dtype in DTYPES:
            tf.identity(v1.placeholder(dtype, None, dtype), f"{dtype}_out")

    for build in (counter, loop, countdown, identities):
        with tf.Graph().as_default() as graph:
            build()
        (folder / f"{build.__name__}.pb").write_bytes(graph.as_graph_def().SerializeToString())


def custom_operator(folder):
    """A graph whose one operator is in twice.cpp."""
    with tf.Graph().as_default() as graph:
        tf.identity(v1.placeholder(tf.float32, [None], "x"), "y")
    definition = graph.as_graph_def()
    definition.node[1].op = "Twice"
    definition.node[1].attr.clear()
    (folder / "twice.pb").write_bytes(definition.SerializeToString())


def neuropod(folder, package):
    config = json.loads((package / "config.json").read_text())
    nodes = json.loads((package / "0/config.json").read_text())["node_name_mapping"]
    inputs = {}
    for spec in config["input_spec"]:
        shape = [size or 3 for size in spec["shape"]]
        numbers = np.resize(rng.integers(0, 200, 64), shape)
        is_text = spec["dtype"] == "string"
        inputs[spec["name"]] = (
            np.char.add("😀é", numbers.astype(str)) if is_text else numbers.astype(spec["dtype"])
        )
    # Two of the packages give random numbers. A copy with a seed has results that can be compared.
    graph = v1.GraphDef.FromString((package / "0/data/model.pb").read_bytes())
    for node in graph.node:
        if node.op == "RandomUniform":
            node.attr["seed"].i = 7
            (folder / package.name / "0/data").mkdir(parents=True, exist_ok=True)
            for name in ("config.json", "0/config.json"):
                shutil.copyfile(package / name, folder / package.name / name)
            (folder / package.name / "0/data/model.pb").write_bytes(graph.SerializeToString())
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")
        fetches = {spec["name"]: nodes[spec["name"]] for spec in config["output_spec"]}
        outputs = session.run(fetches, {nodes[name]: value for name, value in inputs.items()})
    record(folder / package.name, inputs, outputs)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    for make in (classifier, vocabulary, writer, frozen, tables, small_graphs, custom_operator):
        make(target)
    for packages in sys.argv[2:]:
        for graph_file in sorted(Path(packages).glob("*/0/data/model.pb")):
            neuropod(target, graph_file.parents[2])
