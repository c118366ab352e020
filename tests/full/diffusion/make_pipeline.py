"""Writes a Stable Diffusion 1.x folder of ONNX files with seeded random weights, small or of the published size."""

import argparse
import json
from pathlib import Path

import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from tokenizers import pre_tokenizers
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

MERGES = [("c", "a"), ("ca", "t</w>"), ("r", "e"), ("re", "d</w>"), ("i", "n</w>"), ("h", "a"), ("'", "s</w>")]
SCHEDULE = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012, "num_train_timesteps": 1000}


def vocabulary():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = [*letters, *(x + "</w>" for x in letters), *map("".join, MERGES), "<|startoftext|>", "<|endoftext|>"]
    return {word: number for number, word in enumerate(words)}


def make_parts(full_size=False):
    torch.manual_seed(0)
    width = 768 if full_size else 32
    text = CLIPTextConfig(
        vocab_size=49408 if full_size else len(vocabulary()),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=12 if full_size else 2,
        num_attention_heads=12 if full_size else 2,
        bos_token_id=len(vocabulary()) - 2,
        eos_token_id=len(vocabulary()) - 1,
        attn_implementation="eager",
    )
    small_unet = {
        "block_out_channels": (32, 64),
        "layers_per_block": 1,
        "attention_head_dim": 2,
        "norm_num_groups": 8,
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    }
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512) if full_size else (16,) * 4,
        layers_per_block=2 if full_size else 1,
        norm_num_groups=32 if full_size else 4,
    )
    return {
        "text_encoder": CLIPTextModel(text).eval(),
        "unet": UNet2DConditionModel(
            sample_size=64, cross_attention_dim=width, **({} if full_size else small_unet)
        ).eval(),
        "vae": vae.eval(),
        "tokenizer": CLIPTokenizer(vocabulary(), MERGES, model_max_length=77),
        "scheduler": EulerDiscreteScheduler(**SCHEDULE, steps_offset=1),
    }


class Traced(torch.nn.Module):
    def __init__(self, module, function):
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *inputs):
        return self.function(self.module, *inputs)


def export(folder, module, function, inputs, output):
    folder.mkdir(parents=True, exist_ok=True)
    free = {0: "batch", 2: "height", 3: "width"}
    with torch.no_grad():
        torch.onnx.export(
            Traced(module, function).eval(),
            tuple(inputs.values()),
            str(folder / "model.onnx"),
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes={name: free if x.ndim == 4 else {0: "batch"} for name, x in inputs.items() if x.ndim > 1},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )


def write_folder(folder, parts):
    latent, vae = torch.randn(2, 4, 8, 8), parts["vae"]
    meaning = torch.randn(2, 77, parts["text_encoder"].config.hidden_size)
    tokens = {"input_ids": torch.zeros(2, 77, dtype=torch.int32)}
    export(folder / "text_encoder", parts["text_encoder"], lambda m, x: m(x)[0], tokens, "last_hidden_state")
    inputs = {"sample": latent, "timestep": torch.ones(1), "encoder_hidden_states": meaning}
    export(folder / "unet", parts["unet"], lambda m, *x: m(*x).sample, inputs, "out_sample")
    export(folder / "vae_decoder", vae, lambda m, x: m.decode(x).sample, {"latent_sample": latent}, "sample")
    picture = {"sample": torch.randn(1, 3, 64, 64)}
    export(folder / "vae_encoder", vae, lambda m, x: m.encode(x).latent_dist.parameters, picture, "latent_parameters")
    parts["scheduler"].save_config(folder / "scheduler")
    (folder / "tokenizer").mkdir(exist_ok=True)
    (folder / "tokenizer/vocab.json").write_text(json.dumps(vocabulary()))
    (folder / "tokenizer/merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, MERGES)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--full-size", action="store_true")
    arguments = parser.parse_args()
    write_folder(arguments.folder, make_parts(arguments.full_size))
