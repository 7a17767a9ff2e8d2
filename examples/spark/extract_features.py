"""Extracts an inner layer's features from a folder of images with a Caffe net, and writes Parquet.

spark-submit --jars dist/ferrule-spark.jar --py-files dist/ferrule-spark.jar \\
    examples/spark/extract_features.py deploy.prototxt bvlc_googlenet.caffemodel pool5/7x7_s1 \\
    photos/ features.parquet --mean 104 117 123
"""

import argparse

from ferrule.spark import FerruleTransformer
from pyspark.sql import SparkSession


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "net", help="the .prototxt; this and the other paths may be on any Hadoop file system"
    )
    parser.add_argument("weights", help="the .caffemodel")
    parser.add_argument("layer", help="the blob to extract")
    parser.add_argument("images", help="a folder of JPEG and PNG files, searched recursively")
    parser.add_argument("output", help="the Parquet folder to make: path, features and error")
    parser.add_argument("--mean", type=float, nargs="+", help="subtracted from blue, green and red")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the pixels after that")
    arguments = parser.parse_args(argv)

    spark = SparkSession.builder.getOrCreate()
    images = spark.read.load(
        arguments.images,
        format="binaryFile",
        recursiveFileLookup=True,
        pathGlobFilter="*.{jpg,jpeg,png,JPG,JPEG,PNG}",
    )
    extractor = FerruleTransformer(
        model=arguments.net,
        options={"weights": arguments.weights},
        inputCols=["content"],
        # Images are resized to the net's input.
        imageOptions={"color": "bgr", "filter": "linear", "mean": arguments.mean, "scale": arguments.scale},
        outputs={arguments.layer: "features"},
        flatCols=["features"],
        errorCol="error",
    )
    extractor.transform(images).select("path", "features", "error").write.parquet(arguments.output)

    written = spark.read.parquet(arguments.output)
    print(
        f"Wrote {written.count()} rows, of which {written.filter('error IS NOT NULL').count()} have an error"
    )


if __name__ == "__main__":
    main()
