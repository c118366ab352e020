"""Writes the benchmark networks as ONNX files, with seeded weights and a free batch axis.

Usage: make_models.py FOLDER [NAME...]. Files that exist are kept. Needs torch, torchvision, transformers and onnx.
"""

import argparse
from pathlib import Path

import torch
import torchvision

VISION = ["resnet50", "mobilenet_v2", "efficientnet_b0", "vgg16", "densenet121", "convnext_tiny", "vit_b_16"]
NAMES = [*VISION, "bert_base"]
TOKENS = 128

Inputs = dict[str, torch.Tensor]


class Encoder(torch.nn.Module):
    """BERT-base from token ids and their mask to the last hidden state."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.bert = BertModel(BertConfig(attn_implementation="eager"), add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def calibrate(model: torch.nn.Module, images: torch.Tensor) -> None:
    """Makes each layer matter to the output, so that a wrong kernel shows."""
    for name, parameter in model.named_parameters():
        if name.endswith("layer_scale"):
            torch.nn.init.uniform_(parameter, 0.1, 0.3)
        elif parameter.std() == 0:
            parameter.data += 0.02 * torch.randn_like(parameter)
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train()
        norm.momentum = 1.0
    if norms:
        model(images)
    model.eval()


def build(name: str) -> tuple[torch.nn.Module, Inputs]:
    if name == "bert_base":
        tokens = torch.randint(0, 30000, (2, TOKENS))
        return Encoder().eval(), {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    model = torchvision.models.get_model(name).eval()
    images = torch.randn(4, 3, 224, 224)
    calibrate(model, images)
    return model, {"input": images[:2]}


def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        model, inputs = build(name)
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        partial,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes={key: {0: "batch"} for key in [*inputs, "output"]},
        opset_version=17,
        dynamo=False,
    )
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=", ".join(NAMES))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            export(name, path)
        print(path)


if __name__ == "__main__":
    main()
