import re
import subprocess
import sys
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
from make_pipeline import SCHEDULE, make_parts, write_folder
from PIL import Image

EXAMPLES = Path(__file__).parents[3] / "examples/diffusion"
sys.path.append(str(EXAMPLES))
import stable_diffusion  # noqa: E402

PROMPT = "A red cat's  hat, in 1984; café"


@pytest.fixture(scope="module")
def parts():
    return {**make_parts(), "safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}


@pytest.fixture(scope="module")
def folder(parts, tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline")
    write_folder(path, parts)
    return path


def example(script, *words):
    done = subprocess.run([sys.executable, "-B", EXAMPLES / script, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def expect_picture(path, want, levels):
    assert want.std() > 0.05
    assert np.abs(np.asarray(Image.open(path)) - 255 * want).max() <= levels


def from_text(parts, seed):
    noise = torch.tensor(np.random.default_rng(seed).standard_normal((1, 4, 8, 12)), dtype=torch.float32)
    pipeline = diffusers.StableDiffusionPipeline(**parts)
    return pipeline(PROMPT, 64, 96, 4, negative_prompt="hat", latents=noise, output_type="np").images[0]


def test_text_to_image_matches_diffusers_and_memory_is_flat(parts, folder, tmp_path):
    options = ["--negative-prompt", "hat", "--steps", 4, "--height", 64, "--width", 96, "--precision", "fp32"]
    done = example("text_to_image.py", folder, PROMPT, *options, "--seed", 5, "--count", 2, "-o", tmp_path / "a.png")
    for seed in 5, 6:
        expect_picture(tmp_path / f"a-{seed}.png", from_text(parts, seed), 0.6)
    assert "8/8" in done.stderr
    first, second = (re.findall(rf"picture {number}: (.*)", done.stderr) for number in (1, 2))
    assert len(first) == 2 and first == second


def test_half_precision_within_a_budget(parts, folder, tmp_path):
    options = ["--negative-prompt", "hat", "--steps", 4, "--height", 64, "--width", 96, "--precision", "fp16"]
    done = example("text_to_image.py", folder, PROMPT, *options, "--memory-budget", "1000K", "-o", tmp_path / "a.png")
    expect_picture(tmp_path / "a.png", from_text(parts, 0), 5)
    assert re.findall(r"(\d+) MiB at the peak", done.stderr) == ["0"] * 3


def test_image_to_image_matches_diffusers(parts, folder, tmp_path, monkeypatch):
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, (8, 12, 3), np.uint8)).resize((96, 64))
    picture.save(tmp_path / "in.png")
    options = ["--steps", 5, "--strength", 0.6, "--precision", "fp32", "-o", tmp_path / "a.png"]
    example("image_to_image.py", folder, PROMPT, tmp_path / "in.png", *options)

    draws = np.random.default_rng(0)
    pipeline = diffusers.StableDiffusionImg2ImgPipeline(**parts)
    for module in type(pipeline).__module__, "diffusers.models.autoencoders.vae":
        monkeypatch.setattr(
            f"{module}.randn_tensor", lambda shape, **_: torch.tensor(draws.standard_normal(shape)).float()
        )
    expect_picture(tmp_path / "a.png", pipeline(PROMPT, picture, 0.6, 5, output_type="np").images[0], 0.6)


def test_both_kinds_of_tokenizer_files(parts, folder, tmp_path):
    texts = [PROMPT, "", "cat " * 100]
    want = parts["tokenizer"](texts, padding="max_length", truncation=True).input_ids
    parts["tokenizer"].save_pretrained(tmp_path)
    for files in folder / "tokenizer", tmp_path:
        assert stable_diffusion.tokenize(files, texts).tolist() == want


@pytest.mark.parametrize("spacing", ["linspace", "leading", "trailing"])
def test_each_spacing_of_steps(spacing, tmp_path):
    want = diffusers.EulerDiscreteScheduler(**SCHEDULE, steps_offset=1, timestep_spacing=spacing)
    want.save_config(tmp_path / "scheduler")
    want.set_timesteps(7)
    got = stable_diffusion.Euler(tmp_path, 7)
    np.testing.assert_allclose(got.times, want.timesteps, rtol=1e-6)
    np.testing.assert_allclose([got.first_noise, *got.sigmas], [want.init_noise_sigma, *want.sigmas], rtol=1e-4)
