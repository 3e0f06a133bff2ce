"""MobileNetV3-Large, with two earlier stages beside its last features."""

from itertools import count, takewhile

from edge_runtime.backbones.networks.graph import Graph, Written

# Each stage's stride and activation. Everything else shows in the weights.
_STAGES = ((1, "Relu"), (2, "Relu"), (2, "Relu"), (2, "HardSwish"), (1, "HardSwish"), (2, "HardSwish"))


def write(graph: Graph) -> Written:
    """Add the network to `graph`, and return its outputs."""
    x = graph.op("HardSwish", graph.conv(graph.input, "conv_stem", "bn1", stride=2))
    stages, blocks = [], {}
    for stage, (stride, activation) in enumerate(_STAGES):
        names = (f"blocks.{stage}.{index}" for index in count())
        for index, name in enumerate(takewhile(lambda name: f"{name}.conv_dw.weight" in graph.weights, names)):
            x = blocks[name] = _block(graph, x, name, 1 if index else stride, activation)
        stages.append(x)
    x = graph.op("HardSwish", graph.conv(x, "blocks.6.0.conv", "blocks.6.0.bn1"))
    last = graph.op("Flatten", graph.op("HardSwish", graph.conv(graph.op("GlobalAveragePool", x), "conv_head")))
    # The 112- and 40-channel stages still see the textures that tell real parts apart.
    parts = (graph.unit(last), graph.unit(graph.pooled(stages[4]), 0.6), graph.unit(graph.pooled(stages[2]), 0.4))
    # For a refit: the means of the other stages, and how strongly each channel varies over the picture.
    means = [graph.pooled(stages[stage]) for stage in (1, 3, 5)]
    strengths = [graph.op("Sqrt", graph.pooled(graph.op("Mul", stage, stage))) for stage in stages[1:]]
    # Earlier maps react to grain and noise as much as to defects.
    maps = [(stages[4], [112, *[graph.side // 16] * 2]), (blocks["blocks.5.0"], [160, *[graph.side // 32] * 2])]
    return graph.unit(graph.op("Concat", *parts, axis=1)), means + strengths, maps


def _block(graph: Graph, x: str, name: str, stride: int, activation: str) -> str:
    if f"{name}.conv_pwl.weight" not in graph.weights:  # The first block does not expand.
        y = graph.op(activation, graph.conv(x, f"{name}.conv_dw", f"{name}.bn1"))
        return graph.op("Add", graph.conv(y, f"{name}.conv_pw", f"{name}.bn2"), x)
    y = graph.op(activation, graph.conv(x, f"{name}.conv_pw", f"{name}.bn1"))
    y = graph.op(activation, graph.conv(y, f"{name}.conv_dw", f"{name}.bn2", stride))
    if f"{name}.se.conv_reduce.weight" in graph.weights:
        squeezed = graph.op("Relu", graph.conv(graph.op("GlobalAveragePool", y), f"{name}.se.conv_reduce"))
        gate = graph.op("HardSigmoid", graph.conv(squeezed, f"{name}.se.conv_expand"), alpha=1 / 6)
        y = graph.op("Mul", y, gate)
    y = graph.conv(y, f"{name}.conv_pwl", f"{name}.bn3")
    inputs, outputs = graph.weights[f"{name}.conv_pw.weight"].shape[1], len(graph.weights[f"{name}.bn3.bias"])
    return graph.op("Add", y, x) if stride == 1 and inputs == outputs else y
