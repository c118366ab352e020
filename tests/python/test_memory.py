import pickle
from pathlib import Path

import gingham
import numpy as np
import pytest

FASHION = Path(__file__).parents[2] / "examples/fashion/model.keras"


def test_precision_and_budget_survive_pickling_and_closing_returns_the_memory():
    pictures = np.random.default_rng(0).uniform(0, 255, (40, 28, 28, 1))
    want = gingham.Session(FASHION, "opencl").run(pictures)[0]
    with pickle.loads(
        pickle.dumps(gingham.Session(FASHION, "opencl", precision="fp16", memory_budget="400K"))
    ) as session:
        got = session.run(pictures)[0]
        device = session.device
    assert 0 < np.linalg.norm(got - want) / np.linalg.norm(want) < 2e-2
    assert 0 < device.memory().peak <= 400 << 10
    assert device.memory().reserved == 0


def test_bad_options_are_named():
    with pytest.raises(gingham.Error, match="'lots' is not a size"):
        gingham.Session(FASHION, memory_budget="lots")
    with pytest.raises(gingham.Error, match="unknown precision 'fp8'"):
        gingham.Session(FASHION, "opencl", precision="fp8").reset_states()
