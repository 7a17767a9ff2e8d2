"""A tiny image classifier, in a folder as Transformers saves one, and two photos for it.

image_folder/  pixel_values[batch,3,224,224] -> logits[batch,3], the means of the channels, with the labels
               "tabby, tabby cat", "tree frog" and "jay"
cat.jpg        orange, and so a tabby cat
jay.png        blue, and so a jay
"""

import json
from pathlib import Path

from PIL import Image

from ._build import write

GRAPH = """(float[batch,3,224,224] pixel_values) => (float[batch,3] logits) {
    logits = ReduceMean<axes = [2, 3], keepdims = 0>(pixel_values)
}"""


def generate(folder: Path) -> None:
    model = folder / "image_folder"
    model.mkdir(exist_ok=True)
    write(model, "model", GRAPH)
    config = {"model_type": "resnet", "id2label": {0: "tabby, tabby cat", 1: "tree frog", 2: "jay"}}
    (model / "config.json").write_text(json.dumps(config))
    (model / "preprocessor_config.json").write_text(json.dumps({"size": 224, "crop_pct": 0.875}))
    Image.new("RGB", (320, 240), "orange").save(folder / "cat.jpg")
    Image.new("RGB", (64, 48), "blue").save(folder / "jay.png")
