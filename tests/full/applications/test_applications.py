import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def on_both(tmp_path):
    def run(application, runtime):
        script, result = Path(__file__).with_name("applications.py"), tmp_path / runtime
        subprocess.run([sys.executable, script, application, runtime, result], check=True)
        return pickle.loads(result.read_bytes())

    return lambda application: (run(application, "gingham"), run(application, "onnxruntime"))


def test_piper_speaks_alike(on_both):
    for got, want in zip(*on_both("piper"), strict=True):
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) < 1e-3 * np.linalg.norm(want)


def test_rapidocr_reads_the_same_lines_in_the_same_places(on_both):
    (lines, boxes), (want_lines, want_boxes) = on_both("rapidocr")
    assert lines == want_lines == ["The quick brown fox jumps", "over 13 lazy dogs"]
    np.testing.assert_allclose(boxes, want_boxes, atol=1)


def test_magika_names_the_same_types(on_both):
    (labels, scores), (want_labels, want_scores) = on_both("magika")
    assert labels == want_labels == ["markdown", "json", "cpp", "python"]
    np.testing.assert_allclose(scores, want_scores, atol=1e-4)


def test_rembg_makes_the_same_mask(on_both):
    got, want = on_both("rembg")
    assert want.min() < want.max()
    np.testing.assert_equal(got, want)
