"""Writes the benchmark networks as ONNX files, with seeded weights and a free batch axis.

A name is one of the standard list, or any classifier of torchvision. NAME@SIZE gives it pictures of another size.
Files that exist are kept. Needs torch, torchvision, transformers and onnx.
"""

import argparse
import sys
from pathlib import Path

import torch
import torchvision
from suite import STANDARD
from torch import nn

TOKENS = 128

Inputs = dict[str, torch.Tensor]


class Encoder(nn.Module):
    """BERT-base from token ids and their mask to the last hidden state."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.bert = BertModel(BertConfig(attn_implementation="eager"), add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


class Decoder(nn.Module):
    """One step of GPT-2: a token and each layer's cached keys and values, to logits and the longer caches."""

    def __init__(self) -> None:
        from transformers import GPT2Config, GPT2LMHeadModel

        super().__init__()
        self.gpt = GPT2LMHeadModel(GPT2Config(attn_implementation="eager"))

    def forward(self, input_ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        from transformers import DynamicCache

        cache = DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        positions = torch.full_like(input_ids, TOKENS - 1)
        mask = torch.zeros(1, 1, 1, TOKENS, device=input_ids.device)
        logits = self.gpt(input_ids, past_key_values=cache, position_ids=positions, attention_mask=mask).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


class UNet(nn.Module):
    """Four levels down and up, from 32 to 512 channels."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256]
        self.down = nn.ModuleList(self.block(a, b) for a, b in zip([3, *widths], widths, strict=False))
        self.middle = self.block(256, 512)
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in widths[::-1])
        self.up = nn.ModuleList(self.block(2 * width, width) for width in widths[::-1])
        self.head = nn.Conv2d(32, 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        layers = []
        for width in (inputs, outputs):
            layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat([grow(x), skips.pop()], 1))
        return self.head(x)


class Recurrent(nn.Module):
    """Two LSTM layers of 512 units over 256 features, and a dense layer on each step."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(256, 512, num_layers=2, batch_first=True)
        self.head = nn.Linear(512, 64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x)[0])


def calibrate(model: nn.Module, images: torch.Tensor) -> None:
    """Makes each layer matter to the output, so that a wrong kernel shows."""
    for name, parameter in model.named_parameters():
        if name.endswith("layer_scale"):
            nn.init.uniform_(parameter, 0.1, 0.3)
        elif parameter.std() == 0:
            parameter.data += 0.02 * torch.randn_like(parameter)
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train()
        norm.momentum = 1.0
    if norms:
        model(images)
    model.eval()


def build(label: str) -> tuple[nn.Module, Inputs]:
    name, _, size = label.partition("@")
    if name == "bert_base":
        tokens = torch.randint(0, 30000, (2, TOKENS))
        return Encoder().eval(), {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    if name == "gpt2_decode":
        past = {f"{kind}_{i}": torch.randn(2, 12, TOKENS - 1, 64) for i in range(12) for kind in ("keys", "values")}
        return Decoder().eval(), {"input_ids": torch.randint(0, 30000, (2, 1)), **past}
    if name == "lstm":
        return Recurrent().eval(), {"input": torch.randn(2, TOKENS, 256)}
    if name == "dense":
        return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)).eval(), {"input": torch.randn(2, 64)}
    options = {"aux_logits": False, "init_weights": True} if name == "googlenet" else {}
    model = (UNet() if name == "unet" else torchvision.models.get_model(name, **options)).eval()
    if size and name.startswith(("alexnet", "vgg")):
        # The exporter cannot pool to a grid that does not divide the features.
        model.avgpool = nn.Upsample(model.avgpool.output_size, mode="bilinear")
    side = int(size or (256 if name == "unet" else 224))
    images = torch.randn(4, 3, side, side)
    calibrate(model, images)
    return model, {"input": images[:2]}


def seeded(name: str) -> tuple[nn.Module, Inputs]:
    """The same weights at each call."""
    torch.manual_seed(0)
    with torch.no_grad():
        return build(name)


def export(name: str, path: Path) -> None:
    model, inputs = seeded(name)
    outputs = ["output", *(f"new_{key}" for key in inputs if key.startswith(("keys", "values")))]
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        partial,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={key: {0: "batch"} for key in [*inputs, *outputs]},
        opset_version=17,
        dynamo=False,
    )
    partial.replace(path)


def export_missing(names: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        path = folder / f"{name}.onnx"
        if not path.exists():
            export(name, path)
        print(path, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=STANDARD, metavar="NAME", help=", ".join(STANDARD))
    arguments = parser.parse_args()
    export_missing(arguments.names, arguments.folder)


if __name__ == "__main__":
    main()
