"""Stable Diffusion 1.x from a folder of ONNX files. One network is on the device at a time."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import gingham
import numpy as np
from PIL import Image
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from tqdm import tqdm

TOKENS = 77
START, END = "<|startoftext|>", "<|endoftext|>"
LATENT_SCALE = 0.18215


def tokenize(folder: Path, texts: list[str]) -> np.ndarray:
    """As CLIP does. Older folders have only the vocabulary and the merges."""
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    else:
        vocabulary = json.loads((folder / "vocab.json").read_text("utf-8"))
        lines = (folder / "merges.txt").read_text("utf-8").splitlines()
        merges = [tuple(line.split()) for line in lines if line and not line.startswith("#version")]
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token=END, end_of_word_suffix="</w>"))
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
        word = Regex(r"'(?:s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(word, "removed", invert=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
        )
    tokenizer.no_padding()
    tokenizer.no_truncation()
    rows = np.full((len(texts), TOKENS), tokenizer.token_to_id(END))
    for row, text in zip(rows, texts, strict=True):
        ids = tokenizer.encode(text, add_special_tokens=False).ids
        if len(ids) > TOKENS - 2:
            print(f"only the first {TOKENS - 2} of a prompt's {len(ids)} tokens count", file=sys.stderr)
        ids = [tokenizer.token_to_id(START), *ids[: TOKENS - 2]]
        row[: len(ids)] = ids
    return rows


class Euler:
    """The time and the noise level of each step, from the folder's scheduler settings."""

    def __init__(self, folder: Path, steps: int) -> None:
        settings = json.loads((folder / "scheduler/scheduler_config.json").read_text("utf-8"))
        if (settings["beta_schedule"], settings.get("prediction_type", "epsilon")) != ("scaled_linear", "epsilon"):
            raise ValueError(f"{folder} does not have the noise schedule of Stable Diffusion 1.x")
        trained = settings["num_train_timesteps"]
        spacing = settings.get("timestep_spacing", "linspace")
        self.times = {
            "linspace": np.linspace(0, trained - 1, steps)[::-1],
            "leading": np.arange(steps)[::-1] * (trained // steps) + settings.get("steps_offset", 0),
            "trailing": np.round(trained - np.arange(steps) * (trained / steps)) - 1,
        }[spacing]
        signal = np.cumprod(1 - np.linspace(settings["beta_start"] ** 0.5, settings["beta_end"] ** 0.5, trained) ** 2)
        self.sigmas = [*np.interp(self.times, np.arange(trained), np.sqrt(1 / signal - 1)), 0.0]
        self.first_noise = np.hypot(self.sigmas[0], 1) if spacing == "leading" else self.sigmas[0]


@contextmanager
def network(arguments: argparse.Namespace, name: str) -> Iterator[gingham.Session]:
    path = arguments.folder / name / "model.onnx"
    with gingham.Session(
        path,
        arguments.device,
        seed=arguments.seed,
        precision=arguments.precision,
        memory_budget=arguments.memory_budget,
    ) as session:
        yield session


def report_memory(session: gingham.Session, what: str) -> None:
    memory = session.device.memory()
    tqdm.write(f"{what}: {memory.allocated >> 20} MiB held, {memory.peak >> 20} MiB at the peak", sys.stderr)


def encode_picture(
    arguments: argparse.Namespace, picture: Image.Image, draws: list[np.random.Generator]
) -> list[np.ndarray]:
    """A latent for each source of random numbers."""
    pixels = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1
    with network(arguments, "vae_encoder") as encoder:
        latent = encoder.run(pixels)[0].astype(np.float32)
        report_memory(encoder, "VAE encoder")
    if latent.shape[1] == 4:  # Some exporters draw the sample inside the model.
        return [latent * LATENT_SCALE for _ in draws]
    mean, log_variance = np.split(latent, 2, 1)
    deviation = np.exp(log_variance.clip(-30, 20) / 2)
    return [(mean + deviation * draw.standard_normal(mean.shape)) * LATENT_SCALE for draw in draws]


def paint(arguments: argparse.Namespace, euler: Euler, latents: list[np.ndarray], first_step: int = 0) -> None:
    """Takes each noisy latent through the remaining steps, and writes its picture."""
    tokens = tokenize(arguments.folder / "tokenizer", [arguments.negative_prompt, arguments.prompt])
    with network(arguments, "text_encoder") as encoder:
        meaning = encoder.run(tokens)[0]
        report_memory(encoder, "text encoder")

    steps = range(first_step, len(euler.times))
    with network(arguments, "unet") as unet, tqdm(total=len(steps) * len(latents), unit="step") as bar:
        clock = next(info for info in unet.inputs if info.name == "timestep")
        times = euler.times.round() if clock.dtype.startswith("int") else euler.times
        for number, latent in enumerate(latents):
            for step in steps:
                sigma = euler.sigmas[step]
                sample = np.concatenate([latent / np.hypot(sigma, 1)] * 2)
                time = np.full([size if size >= 0 else 1 for size in clock.shape or ()], times[step])
                plain, prompted = unet.run(sample=sample, timestep=time, encoder_hidden_states=meaning)[0].astype(float)
                latent = latent + (plain + arguments.guidance * (prompted - plain)) * (euler.sigmas[step + 1] - sigma)
                bar.update()
            latents[number] = latent
            report_memory(unet, f"UNet, picture {number + 1}")

    with network(arguments, "vae_decoder") as decoder:
        for number, latent in enumerate(latents):
            pixels = decoder.run(latent / LATENT_SCALE)[0][0].transpose(1, 2, 0).astype(np.float32)
            report_memory(decoder, f"VAE decoder, picture {number + 1}")
            path = arguments.output
            if len(latents) > 1:
                path = path.with_stem(f"{path.stem}-{arguments.seed + number}")
            Image.fromarray((pixels * 127.5 + 127.5).clip(0, 255).round().astype(np.uint8)).save(path, "PNG")
            print(path)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def make_parser(purpose: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=purpose, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("folder", type=Path, help="with text_encoder/, unet/, vae_decoder/, tokenizer/ and scheduler/")
    parser.add_argument("prompt")
    parser.add_argument("-o", "--output", type=Path, default="picture.png", help="the PNG to write")
    parser.add_argument("--negative-prompt", default="", help="what to steer away from")
    parser.add_argument("--seed", type=int, default=0, help="of the first picture; each further one takes the next")
    parser.add_argument("--count", type=positive, default=1, help="pictures; with several, their names get their seeds")
    parser.add_argument("--steps", type=positive, default=25, help="of the Euler sampler")
    parser.add_argument("--guidance", type=float, default=7.5, help="how closely to follow the prompt")
    parser.add_argument("--device", help="as in `gingham devices`")
    parser.add_argument("--precision", choices=["fp32", "fp16", "bf16", "auto"], default="auto", help="of storage")
    parser.add_argument("--memory-budget", metavar="SIZE", help="the most device memory to hold, such as 1G")
    return parser


def run(parser: argparse.ArgumentParser, make: Callable[[argparse.Namespace, list[np.random.Generator]], None]) -> None:
    arguments = parser.parse_args()
    if not arguments.output.absolute().parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent}")
    try:
        make(arguments, [np.random.default_rng(arguments.seed + number) for number in range(arguments.count)])
    except (gingham.Error, OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
