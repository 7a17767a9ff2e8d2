"""Usage: digits.py MODEL IMAGES. Prints the digit in each image, and how sure the model is.

Each line of IMAGES is the true digit and then 64 pixels.
"""

import sys

import ferrule
import numpy as np

pixels = np.loadtxt(sys.argv[2], dtype=np.float32, ndmin=2)[:, 1:]

with ferrule.Session(sys.argv[1]) as session:
    outputs = session.run({"pixels": pixels})

for digit, chances in zip(outputs["label"], outputs["probabilities"], strict=True):
    print(f"{digit} {chances[digit]:.6f}")
