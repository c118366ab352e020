"""Downloads published models from Hugging Face, and writes each as a case with its own framework's outputs.

Cases that exist are kept.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import transformers
from cases import write_case
from huggingface_hub import hf_hub_download

SENTENCES = ["Gingham is a plain woven cloth.", "A compiler turns a network into a few large kernels, and runs them."]
NEW_TOKENS = 24


def exported(
    model: torch.nn.Module, inputs: dict[str, torch.Tensor], free: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )
        return onnx.load(path)


def resnet18(folder: Path) -> None:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    images = torch.randn(2, 3, 224, 224)
    graph = exported(model, {"images": images}, {"images": {0: "batch"}})
    write_case(folder, graph, [images.numpy()], [model(images).numpy()])


def vit(folder: Path) -> None:
    """Through the newer exporter, which spells operations differently."""
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224").eval()
    images = torch.randn(1, 3, 224, 224)
    program = torch.onnx.export(model, (images,), dynamo=True, verbose=False)
    assert program is not None
    write_case(folder, program.model_proto, [images.numpy()], [model(images).logits.numpy()])


def minilm(folder: Path) -> None:
    """The published ONNX file, against the PyTorch model that it was made from."""
    graph = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    source = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = transformers.AutoTokenizer.from_pretrained(source)(SENTENCES, padding=True, return_tensors="pt")
    hidden = transformers.AutoModel.from_pretrained(source).eval()(**tokens).last_hidden_state
    write_case(folder, graph, [tokens[value.name].numpy() for value in graph.graph.input], [hidden.numpy()])


class Decoder(torch.nn.Module):
    """From new tokens and each layer's past keys and values, to logits and the present ones."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        total = past[0].shape[2] + tokens.shape[1]
        places = torch.arange(past[0].shape[2], total)
        mask = torch.where(torch.arange(total) <= places[:, None], 0.0, torch.finfo(torch.float32).min)
        result = self.model(tokens, past_key_values=cache, attention_mask=mask[None, None], position_ids=places[None])
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def distilgpt2(folder: Path) -> None:
    """The case is the prompt with an empty cache; tokens.npy holds what greedy decoding goes on to give."""
    source = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager").eval()
    prompt = transformers.AutoTokenizer.from_pretrained(source)("The history of weaving", return_tensors="pt").input_ids
    heads, depth = model.config.n_head, model.config.n_embd // model.config.n_head
    past = {f"past_{number}": torch.randn(1, heads, 3, depth) for number in range(2 * model.config.n_layer)}
    free = {"tokens": {1: "new"}} | {name: {2: "past"} for name in past}
    graph = exported(Decoder(model), {"tokens": prompt} | past, free)
    first = model(prompt, use_cache=True)
    present = [tensor for layer in first.past_key_values.layers for tensor in (layer.keys, layer.values)]
    empty = [np.zeros((1, heads, 0, depth), np.float32) for _ in past]
    tokens = model.generate(prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0, prompt.shape[1] :]
    write_case(folder, graph, [prompt.numpy(), *empty], [tensor.numpy() for tensor in [first.logits, *present]])
    np.save(folder / "tokens.npy", tokens.numpy())


def main() -> None:
    for make in (resnet18, minilm, distilgpt2, vit):
        folder = Path(sys.argv[1]) / make.__name__
        if not folder.exists():
            torch.manual_seed(0)
            with torch.no_grad():
                make(folder)


if __name__ == "__main__":
    main()
