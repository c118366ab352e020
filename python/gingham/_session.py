import atexit
import logging
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from . import _core
from ._progress import ProgressBar
from ._tensor import DeviceTensor, as_array, as_input

COMMAND = Path(__file__).parent / "bin" / "gingham"

_log = logging.getLogger("gingham")
atexit.register(_core.route_log, None)


class KerasModel(Protocol):
    def save(self, filepath: Any, /) -> Any: ...


class _Recipe(NamedTuple):
    """All that a pickled session holds."""

    source: Path | bytes | _core.Model
    weights: Path | None
    device: str | None
    experimental: bool
    memory_provider: str | None
    target: str | None
    seed: int
    precision: str
    memory_budget: int
    parameters: tuple[str, ...] = ()
    carry: Mapping[str, str] | str = {}
    # What the parameters held when the session was last closed or pickled.
    values: Mapping[str, np.ndarray] = {}


def _follow_log_level() -> None:
    _core.route_log(_log.getEffectiveLevel())


def _open_devices(device: str | None, experimental: bool, memory_provider: str | None) -> list[_core.Device]:
    _follow_log_level()
    return _core.open_devices(_core.DeviceOptions(device or "", experimental, memory_provider or "", False, COMMAND))


def open_device(
    device: str | None = None, *, experimental: bool = False, memory_provider: str | None = None
) -> _core.Device:
    """Opens a device, such as "vulkan:0" or by default the best one, for sessions and `DeviceTensor`s to share."""
    return _open_devices(device, experimental, memory_provider)[0]


def devices(*, experimental: bool = False) -> list[_core.DeviceInfo]:
    """Every OpenCL and Vulkan device, tested. The reason why a GPU or a driver is missing goes to the log."""
    _follow_log_level()
    found = _core.list_devices(_core.DeviceOptions("", experimental, "", False, COMMAND))
    for line in found.advice:
        _log.warning("%s", line)
    return found.devices


class Session:
    """A model on a device, which is opened at the first use. Threads may share it, and it can be pickled.

    `model` is the path of a Keras, ONNX or .gingham file, the bytes of an ONNX or .gingham file, a `Model` from a
    `GraphBuilder`, or a live Keras model, whose weights are copied as they are now.
    `device` is an id such as "vulkan:0", an API alone for its best device, a comma list that splits batches, or
    an open `Device` to share with other sessions.
    `precision` is "fp32", "fp16", "bf16" or "auto". `memory_budget` is in bytes or as in "512M"; without one, the
    session stays within what the device has free.
    `parameters` names the weights that `set_parameter` may change. A name that ends in "*" stands for all float weights
    whose names start so.
    `carry` maps outputs to the inputs that they become in the next run, as a key-value cache does; "auto" pairs the
    usual names. They stay on the device, and callers neither pass nor get them.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | _core.Model | KerasModel,
        device: str | _core.Device | None = None,
        *,
        weights: str | os.PathLike[str] | None = None,
        target: str | None = None,
        seed: int = 0,
        precision: str = "fp32",
        memory_budget: int | str | None = None,
        parameters: str | Sequence[str] = (),
        carry: Mapping[str, str] | Literal["auto"] | None = None,
        experimental: bool = False,
        memory_provider: str | None = None,
    ) -> None:
        source: Path | bytes | _core.Model
        if isinstance(model, str | os.PathLike):
            source = Path(model).absolute()
        elif isinstance(model, bytes | _core.Model):
            source = model
        elif hasattr(model, "save") and not isinstance(model, Session):
            with tempfile.TemporaryDirectory() as folder:
                model.save(os.path.join(folder, "model.keras"))
                source = Path(folder, "model.keras").read_bytes()
        else:
            raise TypeError(f"expected a path, bytes or a Keras model, not {type(model).__name__}")
        weights = None if weights is None else Path(weights).absolute()
        budget = 0 if memory_budget is None else _core.parse_size(str(memory_budget))
        names = (parameters,) if isinstance(parameters, str) else tuple(parameters)
        if not isinstance(carry, Mapping | None) and carry != "auto":
            raise TypeError(f'carry takes "auto" or a dict from outputs to inputs, not {carry!r}')
        pairs = carry if isinstance(carry, str) else dict(carry or {})
        name = device.info.id if isinstance(device, _core.Device) else device
        self.__setstate__(
            (source, weights, name, experimental, memory_provider, target, seed, precision, budget, names, pairs)
        )
        self._shared: list[_core.Device] = [device] if isinstance(device, _core.Device) else []

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._present_recipe())

    def _present_recipe(self) -> _Recipe:
        if (session := self._session) is None:
            return self._recipe
        return self._recipe._replace(values={name: tensor.read() for name, tensor in session.parameters().items()})

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._recipe = _Recipe(*state)
        self._opening = threading.Lock()
        self._shared = []
        self._session: _core.Session | None = None
        source, weights = self._recipe.source, self._recipe.weights
        _follow_log_level()
        if isinstance(source, _core.Model):
            if weights is not None:
                raise _core.Error("only a Keras model takes a weights file")
            self._model = source
        elif not isinstance(source, bytes):
            self._model = _core.load(source, weights)
        elif source.startswith(b"PK") or weights is not None:  # Keras's files load only from a path.
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model.keras").write_bytes(source)
                self._model = _core.load(Path(folder, "model.keras"), weights)
        else:
            self._model = _core.load_from_memory(source)
        carry = self._recipe.carry
        self._model = self._model.with_carry(self._model.usual_carry() if isinstance(carry, str) else carry)

    def _open(self) -> _core.Session:
        with self._opening:
            if self._session is None:
                given = self._recipe
                devices = self._shared or _open_devices(given.device, given.experimental, given.memory_provider)
                session = _core.Session(
                    self._model,
                    devices,
                    given.target or "",
                    given.seed,
                    given.precision,
                    given.memory_budget,
                    given.parameters,
                )
                for name, values in given.values.items():
                    session.set_parameter(name, values)
                self._session, self._recipe = session, given._replace(values={})
            return self._session

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Returns all device memory, once any run under way has ended. A later use starts afresh, but with the present
        values of the parameters.
        """
        with self._opening:
            try:
                self._recipe = self._present_recipe()
            finally:
                self._session = None

    def _order(self, ordered: Sequence[Any], named: Mapping[str, Any]) -> Sequence[Any]:
        if len(ordered) == 1 and isinstance(ordered[0], Mapping):
            return self._order((), {**ordered[0], **named})
        for name in named:
            if self._model.input_position(name) < len(ordered):
                raise _core.Error(f"input '{name}' is given twice")
        for info in self.inputs[len(ordered) :] if named else ():
            if info.name not in named:
                raise _core.Error(f"input '{info.name}' is missing")
        return [*ordered, *(named[info.name] for info in self.inputs if info.name in named)]

    def _arrange(self, ordered: Sequence[Any], named: Mapping[str, Any]) -> list[np.ndarray]:
        return [as_array(value) for value in self._order(ordered, named)]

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
        """Runs once on NumPy arrays, DLPack arrays or `DeviceTensor`s, in the model's order, by name or in a dict.
        Returns the outputs in its order.
        """
        ordered = self._order(inputs, named) if named else inputs
        arrays = []
        for value in ordered:
            if type(value) is not np.ndarray and isinstance(value, DeviceTensor | Mapping):
                return self.run_on_device(self._order(inputs, named))
            arrays.append(as_array(value))
        return (self._session or self._open()).run(arrays)

    def run_on_device(
        self, inputs: Sequence[Any] | Mapping[str, Any], keep: Mapping[str, DeviceTensor] | None = None
    ) -> list[np.ndarray]:
        """Like `run`, on a list or a dict of inputs. The outputs named in `keep` go into those tensors, which may be
        inputs too, and the others are returned. A run that fails leaves the tensors as they were.
        """
        if isinstance(inputs, Mapping):
            inputs = self._order((), inputs)
        elif not isinstance(inputs, list | tuple):
            inputs = [inputs]
        handles = {}
        for name, tensor in (keep or {}).items():
            if not isinstance(tensor, DeviceTensor):
                raise TypeError(f"output '{name}' can be kept only in a DeviceTensor, not in {type(tensor).__name__}")
            handles[name] = tensor._handle
        return self._open().run_on_device([as_input(value) for value in inputs], handles)

    def prepare(self, /, *inputs: Any, **named: Any) -> _core.PlanReport:
        """Compiles for inputs like these without running, and reports the kernels and their memory."""
        return self._open().prepare(self._arrange(inputs, named))

    def profile(self, /, *inputs: Any, **named: Any) -> list[tuple[_core.KernelReport, float]]:
        """Each kernel with the seconds that it takes on the device, in one run that changes no state."""
        session, arrays = self._open(), self._arrange(inputs, named)
        seconds = session.profile(arrays)
        return list(zip(session.prepare(arrays).kernels, seconds, strict=True))

    def verify(
        self, /, *inputs: Any, samples: int = 64, tolerance: float = 1e-4, seed: int = 0, **named: Any
    ) -> list[_core.KernelCheck]:
        """Checks samples of each kernel's results against a float64 reference, in one run that changes no state. The
        first check that has not `passed` names the layers at fault.
        """
        return self._open().verify(self._arrange(inputs, named), samples, tolerance, seed)

    @property
    def parameters(self) -> dict[str, DeviceTensor]:
        """The tensors that hold the parameters, by name. A change to one changes the model from the next run on."""
        return {name: DeviceTensor._of(handle) for name, handle in self._open().parameters().items()}

    def set_parameter(self, name: str, values: Any) -> None:
        """Gives a parameter new values, which the next run uses without compiling. A `DeviceTensor` is not copied but
        becomes the parameter's, so that sessions can share it.
        """
        self._open().set_parameter(name, as_input(values))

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
            arrays = [as_array(inputs)]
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
        """Writes a .gingham file with the present values of the parameters. If the device is open, the file also holds
        what has been tuned for it.
        """
        (self._open() if self._recipe.values else self._session or self._model).save(Path(path))

    def reset_states(self) -> None:
        """Returns stateful layers to their initial states, and empties the carried outputs."""
        self._open().reset_states()
