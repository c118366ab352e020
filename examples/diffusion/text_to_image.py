"""Paints a picture from a prompt with Stable Diffusion 1.x."""

import argparse

import numpy as np
from stable_diffusion import Euler, make_parser, paint, positive, run


def make(arguments: argparse.Namespace, draws: list[np.random.Generator]) -> None:
    if arguments.height % 8 or arguments.width % 8:
        raise ValueError("the height and the width must be multiples of 8")
    euler = Euler(arguments.folder, arguments.steps)
    shape = (1, 4, arguments.height // 8, arguments.width // 8)
    paint(arguments, euler, [draw.standard_normal(shape) * euler.first_noise for draw in draws])


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--height", type=positive, default=512, help="in pixels")
    parser.add_argument("--width", type=positive, default=512, help="in pixels")
    run(parser, make)
