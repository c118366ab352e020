"""Repaints a picture towards a prompt with Stable Diffusion 1.x. The folder also needs vae_encoder/."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from stable_diffusion import Euler, encode_picture, make_parser, paint, run


def make(arguments: argparse.Namespace, draws: list[np.random.Generator]) -> None:
    first_step = arguments.steps - int(arguments.steps * arguments.strength)
    if not 0 <= first_step < arguments.steps:
        raise ValueError(f"with {arguments.steps} steps, the strength must be from {1 / arguments.steps:.3g} to 1")
    picture = ImageOps.exif_transpose(Image.open(arguments.picture)).convert("RGB")
    picture = picture.resize((picture.width // 8 * 8, picture.height // 8 * 8), Image.Resampling.LANCZOS)
    euler = Euler(arguments.folder, arguments.steps)
    latents = encode_picture(arguments, picture, draws)
    noisy = [
        x + draw.standard_normal(x.shape) * euler.sigmas[first_step] for x, draw in zip(latents, draws, strict=True)
    ]
    paint(arguments, euler, noisy, first_step)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("picture", type=Path, help="its sides are rounded down to multiples of 8")
    parser.add_argument("--strength", type=float, default=0.75, help="the share of the steps to take")
    run(parser, make)
