"""Writes starting inputs for the fuzz targets. Usage: seed.py MODELS CORPUS"""

import io
import json
import sys
import zipfile
from pathlib import Path

from PIL import Image

from tests.builtin import forests
from tests.builtin.graphs import Graph


def package(model: bytes) -> bytes:
    def spec(name: str) -> list[object]:
        return [{"name": name, "dtype": "float32", "shape": ["batch", 16]}]

    config = {"name": "relu", "platform": "onnx", "input_spec": spec("x"), "output_spec": spec("y")}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("0/data/model.onnx", model)
    return file.getvalue()


def picture(mode: str, kind: str) -> bytes:
    Image.radial_gradient("L").resize((12, 9)).convert(mode).save(file := io.BytesIO(), kind)
    return file.getvalue()


def main(models: Path, corpus: Path) -> None:
    graphs = [path.read_bytes() for path in sorted(models.glob("*.onnx")) if path.stat().st_size < 4096]
    graphs.append(package((models / "relu.onnx").read_bytes()))
    graphs += [path.read_bytes() for path in sorted(models.glob("churn.*"))]
    net = (models / "convnet.prototxt").read_bytes()
    words = -(-len(net) // 8)
    caffe = bytes([4, words]) + net.ljust(8 * words) + (models / "convnet.caffemodel").read_bytes()
    modes = {"JPEG": ("L", "RGB", "CMYK"), "PNG": ("P", "LA", "RGBA", "I;16")}
    makers = (forests.regressor, forests.ensemble, forests.classifier)
    tabular = [make(seed)[0] for make in makers for seed in range(60)] + [
        Graph(seed, True).model() for seed in range(30)
    ]
    seeds = {
        "builtin": [model.SerializeToString() for model in tabular if model.ByteSize() < 8192],
        "model": [caffe, *(b"\1\0" + graph for graph in graphs)],
        "image": [picture(mode, kind) for kind in modes for mode in modes[kind]],
        "wire": [b"\0"],
        "option": [b"\0"],
    }
    for target, inputs in seeds.items():
        (corpus / target).mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            (corpus / target / f"seed{number}").write_bytes(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
