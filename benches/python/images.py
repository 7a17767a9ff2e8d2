"""JPEG files to a 224x224 blob, beside OpenCV with the same filter and threads."""

import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import ferrule
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from . import harness

SIZE, MEAN = (224, 224), (104, 117, 123)


def photographs(count: int, **settings: Any) -> list[bytes]:
    """The two photographs of 640x427 that scikit-learn ships, in turn, with 4:2:0 chroma."""
    files = []
    for pixels in load_sample_images().images:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=85, subsampling="4:2:0", **settings)
        files.append(file.getvalue())
    return files * (count // 2)


def check(ours: Any, peer: Any) -> None:
    """Decoders and resizers round differently, by less than a level on average."""
    assert ours.shape == peer.shape
    assert np.abs(ours - peer).mean() < 1


def row(kind: str, files: list[bytes], threads: int) -> harness.Row:
    transform = ferrule.ImageTransform(
        width=SIZE[0], height=SIZE[1], filter="linear", color="bgr", mean=MEAN, threads=threads
    )
    # OpenCV decodes on one thread and releases the GIL, so its best is a thread for each image.
    cv2.setNumThreads(1)

    def convert(file: bytes, target: Any) -> None:
        image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        target[:] = cv2.dnn.blobFromImage(image, 1, SIZE, MEAN)[0]

    with ThreadPoolExecutor(threads) as pool:

        def peer() -> Any:
            batch = np.empty((len(files), 3, *SIZE), np.float32)
            list((pool.map if threads > 1 else map)(convert, files, batch))
            return batch

        work = (
            f"{len(files)} {kind} JPEGs of 640×427 to a 224×224 blob, {threads} thread{'s' * (threads > 1)}"
        )
        return harness.compare(work, "OpenCV", lambda: transform.apply(files), peer, target=1.0, check=check)


def rows() -> Iterator[harness.Row]:
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        yield row("baseline", photographs(16), threads)
    yield row("progressive", photographs(16, progressive=True), 1)
