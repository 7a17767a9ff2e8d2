"""GoogLeNet, after Szegedy et al., "Going Deeper with Convolutions" (2014), with seeded weights."""

from .nets import caffemodel, inputs, layer, random_weights

# The widths of each module: 1x1, then the reduction and 3x3, the reduction and 5x5, and the pooled branch.
MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def googlenet() -> tuple[bytes, bytes]:
    """The prototxt and the caffemodel. The input is "data" and the output "prob"."""
    lines = [inputs(data=(1, 3, 224, 224))]

    def add(kind: str, settings: str, bottoms: str, top: str = "") -> str:
        top = top or f"blob{len(lines)}"
        lines.append(layer(kind, settings, bottoms, top, f"layer{len(lines)}"))
        return top

    def conv(x: str, width: int, kernel: int, stride: int = 1) -> str:
        settings = f"num_output: {width} kernel_size: {kernel} pad: {kernel // 2} stride: {stride}"
        x = add("Convolution", f"convolution_param {{ {settings} }}", x)
        return add("ReLU", "", x, x)

    def pool(x: str, settings: str = "kernel_size: 3 stride: 2") -> str:
        return add("Pooling", f"pooling_param {{ {settings} }}", x)

    def lrn(x: str) -> str:
        return add("LRN", "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }", x)

    x = lrn(pool(conv("data", 64, 7, stride=2)))
    x = lrn(conv(conv(x, 64, 1), 192, 3))
    for name, (one, before_three, three, before_five, five, pooled) in MODULES.items():
        x = pool(x) if name.endswith("a") else x
        branches = [
            conv(x, one, 1),
            conv(conv(x, before_three, 1), three, 3),
            conv(conv(x, before_five, 1), five, 5),
            conv(pool(x, "kernel_size: 3 pad: 1"), pooled, 1),
        ]
        x = add("Concat", "", " ".join(branches))
    x = pool(x, "pool: AVE kernel_size: 7")
    lines.append(
        layer("InnerProduct", "inner_product_param { num_output: 1000 }", add("Dropout", "", x, x), "fc")
    )
    add("Softmax", "", "fc", "prob")
    prototxt = "".join(lines)
    return prototxt.encode(), caffemodel(random_weights(prototxt, 3, {"fc": 1024}))
