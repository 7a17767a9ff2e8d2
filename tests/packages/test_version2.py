"""The packages in version2/ are never written again: every release must open them.

image.zip  The mean of each channel, after torchvision's centre crop to 2 by 2 and Normalize(0.5, 0.25), with
           labels. Its test case is a PNG file.
text.zip   A WordPiece tokenizer of [PAD], [UNK], [CLS], [SEP], the, cat and ##s, with a limit of 6 tokens.
           Token i has the vector [i, 1], and they are averaged. Its test case is a sentence.
table.zip  Gives back its features: age, which is 30 if it is missing, and plan, with the categories free and
           pro. Its test case is a row.
"""

import hashlib

import ferrule
import numpy as np
import pytest
from PIL import Image

from tests.images.samples import encode, noise

from .support import HERE
from .test_stages import additions

FOLDER = HERE / "version2"
CHECKSUMS = {
    "image": "840390b3604ac68c7b1ca8fd7a327e31d9e002d8f2e6569f615ca8f8397cd1e2",
    "text": "227f0f27cc4f2e4521a369cc6997d6b92644d3b2bf7047e839bc758f3af9394d",
    "table": "6a8bec36a546a1166a55438e920ddf7b87b6d45615161fa36281e735493bbea8",
}


@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_fixture_is_unchanged_and_passes_its_self_check(name):
    path = FOLDER / f"{name}.zip"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == CHECKSUMS[name]
    assert (additions(path)["format_version"], ferrule.Session(path).check()) == (2, 1)


def test_the_image_package_has_its_recipe_and_labels():
    session, pixels = ferrule.Session(FOLDER / "image.zip"), noise(5, 9, 3)
    assert session.outputs[0].labels == ("red", "green, or lime", "blå")
    expected = ((pixels[2:4, 4:6] / 255 - 0.5) / 0.25).mean(axis=(0, 1))
    found = session.run({"photo": encode(Image.fromarray(pixels))})["scores"]
    np.testing.assert_allclose(found, [expected], atol=1e-5)


def test_the_text_package_has_its_tokenizer_limit_and_pooling():
    found = ferrule.Session(FOLDER / "text.zip").run({"text": ["dog", "cat " * 9]})["embedding"]
    np.testing.assert_allclose(found, [[(2 + 1 + 3) / 3, 1], [(2 + 4 * 5 + 3) / 6, 1]], atol=1e-5)


def test_the_table_package_has_its_feature_names_categories_and_fill():
    rows = [{"plan": "free", "age": 41}, {"plan": "pro", "age": None}]
    assert ferrule.Session(FOLDER / "table.zip").run(rows)["y"].tolist() == [[41, 0], [30, 1]]
