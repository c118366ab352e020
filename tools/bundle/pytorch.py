"""Times PyTorch's eager twins of the cases of bench/gpu_bench.cpp, with TF32 off, and prints lines as that does.

Usage: pytorch.py cuda|cpu CASE...
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

QUEUED = 4


class Bottleneck(nn.Module):
    """A block of ResNet-50, with its batch norms folded into the convolutions."""

    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(
            *(nn.Conv2d(channels, width, 1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(width, width, 3, stride, 1), nn.ReLU(inplace=True)),
            nn.Conv2d(width, 4 * width, 1),
        )
        self.skip = nn.Identity() if channels == 4 * width else nn.Conv2d(channels, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.inner(x).add_(self.skip(x)).relu_()


def resnet50() -> nn.Module:
    layers, channels = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            layers.append(Bottleneck(channels, width, 2 if block == 0 and width > 64 else 1))
            channels = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def bert(layers: int) -> nn.Module:
    options = {"activation": "gelu", "layer_norm_eps": 1e-12, "batch_first": True}
    return nn.Sequential(*(nn.TransformerEncoderLayer(768, 12, 3072, **options) for _ in range(layers)))


def make_case(device: str, kind: str, n: list[int]) -> tuple[Callable[[], object], int]:
    """What to time, and how many runs one call of that makes."""
    kind, _, precision = kind.partition("/")
    if kind in ("resnet50", "bert"):
        dtype = torch.half if precision == "fp16" else torch.float
        network = (resnet50() if kind == "resnet50" else bert(n[2])).eval().to(device, dtype)
        x = torch.randn(n[0], 3, n[1], n[1]) if kind == "resnet50" else torch.randn(n[0], n[1], 768)
        if kind == "resnet50" and dtype == torch.half:
            # cuDNN's float16 convolutions work channels-last, and would otherwise transpose around each layer.
            network, x = network.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
        return lambda: network(x.to(device).to(dtype)).float().cpu(), 1
    if kind == "convolution":
        layer, inputs = nn.Conv2d(n[2], n[2], 3, padding=1).to(device), [torch.randn(n[0], n[2], n[1], n[1])]
    elif kind == "attention":
        layer, inputs = functional.scaled_dot_product_attention, [torch.randn(n[0], 12, n[1], 64)] * 3
    else:
        layer, inputs = torch.matmul, [torch.randn(n[0], n[0]).to(torch.half if kind == "gemm16" else torch.float)] * 2
    inputs = [x.to(device, copy=True) for x in inputs]
    return lambda: [layer(*inputs) for _ in range(QUEUED)], QUEUED


def milliseconds(device: str, case: str) -> float:
    kind, *sizes = case.split(":")
    action, runs = make_case(device, kind, list(map(int, sizes)))

    def seconds() -> float:
        start = time.perf_counter()
        action()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    seconds()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        times.append(seconds())
    return 1e3 * statistics.median(times) / runs


def main() -> None:
    device, *cases = sys.argv[1:]
    if device == "cuda" and not torch.cuda.is_available():
        print("PyTorch is skipped, since it sees no GPU.", file=sys.stderr)
        return
    print("PyTorch", torch.__version__, torch.cuda.get_device_name() if device == "cuda" else "", file=sys.stderr)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        for case in cases:
            print(f"{case}\tpytorch\t{milliseconds(device, case):.3f}", flush=True)


if __name__ == "__main__":
    main()
