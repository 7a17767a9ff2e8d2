"""Image models, against their libraries' decoding and transforms. The photos come with scikit-learn."""

import shutil
from pathlib import Path

import ferrule
import numpy as np
import pytest
import sklearn.datasets
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn
from torchvision import transforms
from torchvision.transforms import v2

from ..support import assert_close, from_java, opened, run_sections

EXAMPLE = ["temple.jpg", "flower.jpg"]
UNSEEN = ["tall.jpg", "small.jpg", "grey.jpg"]


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    samples = Path(sklearn.datasets.__file__).with_name("images")
    shutil.copy(samples / "china.jpg", "temple.jpg")
    shutil.copy(samples / "flower.jpg", "flower.jpg")
    Image.open("temple.jpg").crop((40, 0, 340, 427)).save("tall.jpg")
    Image.open("flower.jpg").resize((301, 200)).save("small.jpg")
    Image.open("temple.jpg").convert("L").save("grey.jpg")


def scores(net, transform, files):
    with torch.no_grad():
        return net.eval()(torch.stack([transform(Image.open(file).convert("RGB")) for file in files]))


def test_resnet18_gives_the_originals_answers_for_jpegs_from_java(capsys):
    classes = torchvision.models.ResNet18_Weights.DEFAULT.meta["categories"]
    names = run_sections(capsys, "Images", classes=classes)
    expected = scores(names["resnet"], names["transform"], EXAMPLE + UNSEEN).softmax(1)
    outputs = from_java("resnet18.zip", "images", EXAMPLE + UNSEEN)
    assert outputs["label"].ravel().tolist() == [classes[best] for best in expected.argmax(1)]
    # The JPEG decoders round differently.
    assert_close(outputs["probabilities"].astype(float), expected, 0.01)


def test_a_timm_model_brings_its_own_transform(export):
    net = timm.create_model("resnet18.a1_in1k", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    logits = opened(export(net, EXAMPLE, allow_python=False)).run({"x": UNSEEN})["output"]
    assert_close(torch.tensor(logits).softmax(1), scores(net, transform, UNSEEN).softmax(1), 0.01)


def test_an_image_pipeline_brings_its_processor_and_labels(export):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(hidden_sizes=[8], depths=[1], id2label={0: "in", 1: "out"})
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 64})
    model = transformers.ResNetForImageClassification(config).eval()
    pipeline = transformers.pipeline("image-classification", model, image_processor=processor)
    outputs = opened(export(pipeline, EXAMPLE, allow_python=False)).run({"pixel_values": UNSEEN})
    best = [found[0] for found in pipeline(UNSEEN)]
    assert outputs["label"].tolist() == [found["label"] for found in best]
    assert_close(outputs["probabilities"].max(axis=1), np.array([found["score"] for found in best]), 0.01)


@pytest.mark.parametrize(
    "transform",
    [
        torchvision.models.ResNet18_Weights.DEFAULT.transforms(),
        v2.Compose([v2.ToImage(), v2.Resize((40, 60)), v2.ToDtype(torch.float32, scale=True)]),
        transforms.Compose([transforms.Grayscale(), transforms.Resize([28, 28]), transforms.ToTensor()]),
    ],
    ids=["weights", "v2", "grey"],
)
def test_a_torchvision_transform_becomes_the_recipe(export, transform):
    net = nn.AvgPool2d(4)
    session = opened(export(net, EXAMPLE, transform=transform, allow_python=False))
    assert_close(session.run({"input": UNSEEN})["output"], scores(net, transform, UNSEEN), 0.03)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [transforms.RandomHorizontalFlip(), transforms.Resize((8, 8))],
            "no image step like RandomHorizontalFlip",
        ),
        ([transforms.CenterCrop(99), transforms.Resize((99, 99)), transforms.CenterCrop(50)], "is off by"),
    ],
)
def test_a_transform_that_ferrule_cannot_follow_is_refused(export, steps, message):
    with pytest.raises(ferrule.UnsupportedError, match=message):
        export(nn.Identity(), EXAMPLE, transform=transforms.Compose([*steps, transforms.ToTensor()]))
