"""What a test case is built with, under whichever Keras release is installed.

TF_USE_LEGACY_KERAS=1 chooses tf-keras, and KERAS_MODULE any other. This runs under Python 3.7 too, which the oldest
releases need.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

MODULE = os.environ.get("KERAS_MODULE", "tf_keras" if os.environ.get("TF_USE_LEGACY_KERAS") else "keras")
keras: Any = importlib.import_module(MODULE)
layers: Any = keras.layers
RELEASE = tuple(int(part) for part in keras.__version__.split(".")[:2])
KERAS_3 = RELEASE >= (3, 0)
BATCH = 2


class Case:
    """Collects the inputs and outputs of a model, and values for the inputs."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(7)
        self.inputs: list[Any] = []
        self.values: list[np.ndarray] = []
        self.outputs: list[Any] = []
        self.model: Any = None  # For a case that is not just its inputs and outputs.
        self.reference: Any = None  # Computes the answers from the saved weights, if the model cannot run here.
        self.sources: dict[str, str] = {}  # Of Lambda layers, by their names.
        self.runs = 1
        self.containers = ["keras", "h5"]
        self.call_arguments = {"training": False}

    def given(self, value: np.ndarray, free: tuple[int, ...] = (0,)) -> Any:
        """An input that will hold `value`, with no declared size along the `free` axes."""
        shape = tuple(None if axis in free else size for axis, size in enumerate(value.shape))
        self.values.append(value)
        self.inputs.append(layers.Input(batch_shape=shape, dtype=value.dtype.name))
        return self.inputs[-1]

    def numbers(self, *shape: int, low: float = -2, high: float = 2) -> np.ndarray:
        return self.random.uniform(low, high, (BATCH, *shape)).astype("float32")

    def input(self, *shape: int, low: float = -2, high: float = 2, free: tuple[int, ...] = (0,)) -> Any:
        return self.given(self.numbers(*shape, low=low, high=high), free)

    def masked(self, *kept: list[int], free: tuple[int, ...] = (0,)) -> Any:
        """A sequence whose mask has these rows."""
        value = self.numbers(len(kept[0]), 3) * np.array(kept, "float32")[..., None]
        return layers.Masking()(self.given(value, free))

    def keep(self, *results: Any) -> None:
        for result in results:
            if isinstance(result, (list, tuple)):
                self.keep(*result)
            else:
                self.outputs.append(result)

    def each(self, x: Any, *applied: Any) -> None:
        """Keeps what each layer or function makes of `x`."""
        self.keep([layer(x) for layer in applied])


CASES: dict[str, Callable[[Case], None]] = {}


def case(when: bool = True) -> Callable[[Callable[[Case], None]], None]:
    def register(build: Callable[[Case], None]) -> None:
        if when:
            CASES[build.__name__] = build

    return register
