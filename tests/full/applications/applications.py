"""Usage: applications.py APPLICATION onnxruntime|gingham RESULT.pickle"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[3]
LINES = ["The quick brown fox jumps", "over 13 lazy dogs"]


def page():
    picture = Image.new("RGB", (480, 160), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(picture).text((20, 20 + 60 * row), line, "black", ImageFont.load_default(32))
    return picture


def piper():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")))
    no_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return [next(iter(voice.synthesize(line, no_noise))).audio_float_array for line in LINES]


def rapidocr():
    from rapidocr import RapidOCR

    result = RapidOCR()(np.asarray(page()))
    return list(result.txts), result.boxes


def magika():
    from magika import Magika

    files = [ROOT / "README.md", ROOT / "CMakePresets.json", ROOT / "runtime/executor.cpp", Path(__file__)]
    results = Magika().identify_paths(files)
    return [str(result.output.label) for result in results], [result.score for result in results]


def rembg():
    from rembg import new_session

    # Any model from a picture to a picture serves to drive the session class.
    folder = os.environ["U2NET_HOME"] = str(ROOT / "tests/api/data")
    session = new_session("u2net_custom", model_path=f"{folder}/same-picture.onnx")
    return np.asarray(session.predict(page())[0])


if __name__ == "__main__":
    application, runtime, result = sys.argv[1:]
    if runtime == "gingham":
        import gingham.onnxruntime

        gingham.onnxruntime.install()
    Path(result).write_bytes(pickle.dumps(globals()[application]()))
    assert ("gingham" in sys.modules["onnxruntime"].__version__) == (runtime == "gingham")
