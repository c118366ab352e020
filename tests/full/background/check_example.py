"""Trains a small U-2-Net for a moment to find discs, and compares the example's alpha channel with PyTorch's mask."""

import os
import subprocess
import sys

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

SIDE = 160
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def unit(inputs, outputs, dilation=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 1, dilation, dilation), nn.BatchNorm2d(outputs), nn.ReLU())


def shrink(x):
    return functional.max_pool2d(x, 2, ceil_mode=True)


def grow(x, like):
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


class ResidualU(nn.Module):
    """The block that U-2-Net nests: levels that halve in size or, if `flat`, double in dilation."""

    def __init__(self, inputs, levels, flat=False, middle=16, outputs=32):
        super().__init__()
        dilations = [2**level if flat else 1 for level in range(levels)]
        self.flat, self.first, self.bottom = flat, unit(inputs, outputs), unit(middle, middle, 2 * dilations[-1])
        self.down = nn.ModuleList(unit(middle if i else outputs, middle, d) for i, d in enumerate(dilations))
        self.up = nn.ModuleList(unit(2 * middle, middle if i else outputs, d) for i, d in enumerate(dilations))

    def forward(self, x):
        x = start = self.first(x)
        skips = []
        for layer in self.down:
            skips.append(x := layer(shrink(x) if skips and not self.flat else x))
        x = self.bottom(x)
        for layer, skip in zip(self.up[::-1], skips[::-1], strict=True):
            x = layer(torch.cat([x if self.flat or skip is skips[-1] else grow(x, skip), skip], 1))
        return x + start


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([ResidualU(3, 3), ResidualU(32, 2), ResidualU(32, 2, flat=True)])
        self.up = nn.ModuleList([ResidualU(64, 2), ResidualU(64, 3)])
        self.sides = nn.ModuleList(nn.Conv2d(32, 1, 3, padding=1) for _ in range(3))
        self.fuse = nn.Conv2d(3, 1, 1)

    def forward(self, picture):
        stages = []
        for block in self.down:
            stages.append(block(shrink(stages[-1]) if stages else picture))
        decoded = [stages.pop()]
        for block, skip in zip(self.up, stages[::-1], strict=True):
            decoded.append(block(torch.cat([grow(decoded[-1], skip), skip], 1)))
        sides = [grow(side(x), picture) for side, x in zip(self.sides, decoded, strict=True)]
        return [x.sigmoid() for x in [self.fuse(torch.cat(sides, 1)), *sides]]


def discs(count, side):
    places = torch.stack(torch.meshgrid(*[torch.linspace(0, 1, side)] * 2, indexing="ij"))
    masks = ((places - 0.3 - 0.4 * torch.rand(count, 2, 1, 1)).norm(dim=1, keepdim=True) < 0.25).float()
    return 0.5 * torch.rand(count, 3, side, side) + 0.5 * masks * torch.rand(count, 3, 1, 1).sqrt(), masks


def trained():
    network = Network()
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(60):
        pictures, masks = discs(4, 32)
        optimiser.zero_grad()
        sum(functional.binary_cross_entropy(x, masks) for x in network((pictures - MEAN) / DEVIATION)).backward()
        optimiser.step()
    return network.eval().requires_grad_(False)


def main():
    torch.manual_seed(0)
    network = trained()
    torch.onnx.export(network, (torch.zeros(1, 3, SIDE, SIDE),), "model.onnx", opset_version=17, dynamo=False)
    photo = Image.fromarray((255 * discs(1, 400)[0][0, :, :300]).byte().permute(1, 2, 0).numpy())
    photo.save("photo.png")
    pixels = torch.tensor(np.asarray(photo)).permute(2, 0, 1)[None] / 255
    # The example repeats the edge where a filter reaches past it, and PyTorch leaves that part out.
    inner = np.s_[8:-8, 8:-8]
    small = functional.interpolate(pixels, (SIDE, SIDE), mode="bilinear", antialias=True)
    want = 255 * grow(network((small - MEAN) / DEVIATION)[0], pixels)[0, 0].numpy()
    assert want.min() < 64 and want.max() > 192

    for device, options, levels in [
        ("opencl", ["fp32"], 1),
        ("opencl", ["fp16"], 2),
        ("opencl", ["bf16"], 5),
        ("vulkan", ["fp16", "4M"], 2),
    ]:
        command = [sys.argv[1], "model.onnx", "photo.png", "out.png", *options]
        subprocess.run(command, check=True, env={**os.environ, "GINGHAM_DEVICE": device})
        got = np.asarray(Image.open("out.png"))
        np.testing.assert_array_equal(got[..., :3], photo)
        error = np.abs(got[..., 3] - want)[inner].max()
        print(device, *options, f"differs by at most {error:.2f} of 255 levels")
        assert error <= levels


if __name__ == "__main__":
    main()
