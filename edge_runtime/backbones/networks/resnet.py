"""ResNet-18, up to its pooled features."""

from edge_runtime.backbones.networks.graph import Graph, Written


def write(graph: Graph) -> Written:
    """Add the network to `graph`, and return its outputs."""
    x = graph.op("Relu", graph.conv(graph.input, "conv1", "bn1", stride=2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    blocks = {}
    for name in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        halves = f"{name}.downsample.0.weight" in graph.weights
        y = graph.op("Relu", graph.conv(x, f"{name}.conv1", f"{name}.bn1", stride=2 if halves else 1))
        y = graph.conv(y, f"{name}.conv2", f"{name}.bn2")
        if halves:
            x = graph.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride=2)
        x = blocks[name] = graph.op("Relu", graph.op("Add", y, x))
    second, third = blocks["layer2.1"], blocks["layer3.1"]
    maps = [(second, [128, *[graph.side // 8] * 2]), (third, [256, *[graph.side // 16] * 2])]
    return graph.pooled(x), [graph.pooled(second), graph.pooled(third)], maps
