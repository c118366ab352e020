"""Writes a test case as a folder of model.onnx, input_N.npy, expected_N.npy and tolerance.txt."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx


def write_case(
    folder: Path,
    model: onnx.ModelProto,
    inputs: Sequence[np.ndarray],
    expected: Sequence[np.ndarray],
    tolerance: str = "norm 1e-4",
) -> None:
    """The tolerance is "norm LIMIT" for the relative error of a whole tensor, or "each RTOL ATOL"."""
    partial = folder.with_name(folder.name + ".partial")
    partial.mkdir(parents=True, exist_ok=True)
    onnx.save(model, partial / "model.onnx")
    for prefix, arrays in (("input", inputs), ("expected", expected)):
        for number, array in enumerate(arrays):
            np.save(partial / f"{prefix}_{number}.npy", np.array(array, order="C"))
    (partial / "tolerance.txt").write_text(tolerance + "\n")
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
