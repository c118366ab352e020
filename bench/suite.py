"""Which networks the benchmarks run, and on what inputs."""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np

VISION = ["resnet50", "mobilenet_v2", "efficientnet_b0", "vgg16", "densenet121", "convnext_tiny", "vit_b_16"]
STANDARD = [*VISION, "bert_base", "unet", "lstm", "gpt2_decode"]

# Classifiers of torchvision that take pictures of any size, and that the compiler's cost models were not fitted to.
# A model that the compiler is tuned for leaves this list.
UNSEEN = [
    "alexnet",
    "densenet169",
    "efficientnet_b2",
    "efficientnet_v2_s",
    "googlenet",
    "mnasnet1_0",
    "mobilenet_v3_large",
    "mobilenet_v3_small",
    "regnet_x_800mf",
    "regnet_y_1_6gf",
    "resnet18",
    "resnet34",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "vgg11_bn",
    "wide_resnet50_2",
]


class Case(NamedTuple):
    model: str
    batch: int


def draw_unseen(seed: int, count: int) -> list[Case]:
    draws = random.Random(seed)
    return [Case(f"{name}@{draws.randint(96, 320)}", draws.randint(1, 7)) for name in draws.sample(UNSEEN, count)]


def make_inputs(model: Path, batch: int) -> dict[str, np.ndarray]:
    """Free sizes become `batch` on the first axis and 128 on the others. Masks are ones, and other integers tokens."""
    import gingham

    draws = np.random.default_rng(0)
    inputs = {}
    for info in gingham.Session(model).inputs:
        shape = [size if size >= 0 else 128 if axis else batch for axis, size in enumerate(info.shape or ())]
        if np.issubdtype(info.dtype, np.floating):
            values = draws.standard_normal(shape)
        else:
            values = draws.integers(1, 30000 if info.name == "input_ids" else 2, shape).astype(float)
        inputs[info.name] = values.astype(info.dtype)
    return inputs
