import atexit
import logging
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import _core
from ._progress import ProgressBar

COMMAND = Path(__file__).parent / "bin" / "gingham"

_log = logging.getLogger("gingham")
atexit.register(_core.route_log, None)


class KerasModel(Protocol):
    def save(self, filepath: Any, /) -> Any: ...


class _Recipe(NamedTuple):
    """All that a pickled session holds."""

    source: Path | bytes
    weights: Path | None
    device: str | None
    experimental: bool
    memory_provider: str | None
    target: str | None
    seed: int
    precision: str
    memory_budget: int


def _follow_log_level() -> None:
    _core.route_log(_log.getEffectiveLevel())


def _as_array(value: Any) -> np.ndarray:
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biuf":
        raise _core.Error(f"an input must hold floats, integers or booleans, not {array.dtype}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def devices(*, experimental: bool = False) -> list[_core.DeviceInfo]:
    """Every OpenCL and Vulkan device, tested. The reason why a GPU or a driver is missing goes to the log."""
    _follow_log_level()
    found = _core.list_devices(_core.DeviceOptions("", experimental, "", False, COMMAND))
    for line in found.advice:
        _log.warning("%s", line)
    return found.devices


class Session:
    """A model on a device, which is opened at the first use. Threads may share it, and it can be pickled.

    `model` is the path of a Keras, ONNX or .gingham file, the bytes of an ONNX or .gingham file, or a live Keras
    model, whose weights are copied as they are now.
    `device` is an id such as "vulkan:0", an API alone for its best device, or a comma list that splits batches.
    `precision` is "fp32", "fp16", "bf16" or "auto". `memory_budget` is in bytes or as in "512M"; without one, the
    session stays within what the device has free.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | KerasModel,
        device: str | None = None,
        *,
        weights: str | os.PathLike[str] | None = None,
        target: str | None = None,
        seed: int = 0,
        precision: str = "fp32",
        memory_budget: int | str | None = None,
        experimental: bool = False,
        memory_provider: str | None = None,
    ) -> None:
        source: Path | bytes
        if isinstance(model, str | os.PathLike):
            source = Path(model).absolute()
        elif isinstance(model, bytes):
            source = model
        elif hasattr(model, "save") and not isinstance(model, Session):
            with tempfile.TemporaryDirectory() as folder:
                model.save(os.path.join(folder, "model.keras"))
                source = Path(folder, "model.keras").read_bytes()
        else:
            raise TypeError(f"expected a path, bytes or a Keras model, not {type(model).__name__}")
        weights = None if weights is None else Path(weights).absolute()
        budget = 0 if memory_budget is None else _core.parse_size(str(memory_budget))
        self.__setstate__((source, weights, device, experimental, memory_provider, target, seed, precision, budget))

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._recipe)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._recipe = _Recipe(*state)
        self._opening = threading.Lock()
        self._session: _core.Session | None = None
        source, weights = self._recipe.source, self._recipe.weights
        _follow_log_level()
        if not isinstance(source, bytes):
            self._model = _core.load(source, weights)
        elif source.startswith(b"PK") or weights is not None:  # Keras's files load only from a path.
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model.keras").write_bytes(source)
                self._model = _core.load(Path(folder, "model.keras"), weights)
        else:
            self._model = _core.load_from_memory(source)

    def _open(self) -> _core.Session:
        with self._opening:
            if self._session is None:
                _follow_log_level()
                given = self._recipe
                options = _core.DeviceOptions(
                    given.device or "", given.experimental, given.memory_provider or "", False, COMMAND
                )
                self._session = _core.Session(
                    self._model, options, given.target or "", given.seed, given.precision, given.memory_budget
                )
            return self._session

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Returns all device memory, once any run under way has ended. A later use starts afresh."""
        with self._opening:
            self._session = None

    def _arrange(self, ordered: Sequence[Any], named: Mapping[str, Any]) -> list[np.ndarray]:
        if named:
            for name in named:
                if self._model.input_position(name) < len(ordered):
                    raise _core.Error(f"input '{name}' is given twice")
            ordered = [*ordered, *(named[info.name] for info in self.inputs if info.name in named)]
        return [_as_array(value) for value in ordered]

    @property
    def inputs(self) -> list[_core.TensorInfo]:
        """Names, types and shapes, with -1 for a free size."""
        return self._model.inputs

    @property
    def outputs(self) -> list[_core.TensorInfo]:
        return self._model.outputs

    @property
    def devices(self) -> list[_core.Device]:
        return self._open().devices

    @property
    def device(self) -> _core.Device:
        """The first device, with its `info` and its `memory()`."""
        return self.devices[0]

    def run(self, /, *inputs: Any, **named: Any) -> list[np.ndarray]:
        """Runs once on NumPy or DLPack arrays, in the model's order or by name. Returns the outputs in its order."""
        return (self._session or self._open()).run(self._arrange(inputs, named))

    def predict(self, inputs: Any, batch_size: int = 32, *, progress: bool | None = None) -> Any:
        """Runs any number of rows in batches, as Keras does: a list or a dict gives several inputs, and the result is
        an array, or a list if there are several outputs. A model that does not treat its rows independently is run
        whole. A bar is shown on long work in a terminal.
        """
        if isinstance(inputs, Mapping):
            arrays = self._arrange((), inputs)
        elif isinstance(inputs, list | tuple) and (
            len(self.inputs) > 1 or (len(inputs) == 1 and hasattr(inputs[0], "shape"))
        ):
            arrays = self._arrange(inputs, {})
        else:
            arrays = [_as_array(inputs)]
        with closing(ProgressBar(progress)) as bar:
            outputs = self._open().predict(arrays, batch_size, bar)
        return outputs[0] if len(outputs) == 1 else outputs

    def tune(self, *inputs: Any, seconds: float = 60, progress: bool | None = None) -> _core.TuneReport:
        """Times other schedules for inputs of these shapes, and keeps the fastest for this and later sessions. What has
        been found is kept after Ctrl-C too.
        """
        with closing(ProgressBar(progress)) as bar:
            return self._open().tune(self._arrange(inputs, {}), seconds, bar)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .gingham file. If the device is open, the file also holds what has been tuned for it."""
        (self._session or self._model).save(Path(path))

    def reset_states(self) -> None:
        """Returns stateful layers to their initial states."""
        self._open().reset_states()
