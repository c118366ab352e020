import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._session import Session, open_device
from ._binding import IOBinding, OrtValue, type_name
from ._options import RunOptions, SessionOptions

GINGHAM = "GinghamExecutionProvider"
PROVIDERS = (GINGHAM, "CPUExecutionProvider")
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A free size is its name in the model, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What an ONNX file says about itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _gingham_options(providers: Providers | None, options: Sequence[Mapping[str, Any]] | None) -> dict[str, Any]:
    for i, provider in enumerate(providers or ()):
        name, own = (provider, options[i] if options else {}) if isinstance(provider, str) else provider
        if name == GINGHAM:
            return dict(own)
    return {}


class InferenceSession:
    """A model on Gingham, behind the interface of ONNX Runtime's class of this name.

    Any `providers` are accepted, and the model runs on the device that Gingham chooses. The options of the provider
    "GinghamExecutionProvider" are those of `gingham.Session`, such as `device` and `precision`.
    """

    _seed = 0

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_: Any,
    ) -> None:
        self._source, self._options = path_or_bytes, sess_options or SessionOptions()
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Loads the model again, with these options."""
        given = _gingham_options(providers, provider_options)
        options = {"seed": self._seed, **given}
        device = _open_shared(options.pop("device", None))
        self._session = Session(self._source, device, **options)
        self._device, self._provider_options = device, given
        self._positions = {output.name: i for i, output in enumerate(self._session.outputs)}

    def _describe(self, info: _core.TensorInfo) -> NodeArg:
        names = dict(enumerate(info.size_names))
        sizes = [size if size >= 0 else names.get(axis) or None for axis, size in enumerate(info.shape or ())]
        shape = [self._options._sizes.get(size, size) if isinstance(size, str) else size for size in sizes]
        return NodeArg(info.name, type_name(info.dtype), shape)

    def get_inputs(self) -> list[NodeArg]:
        """The inputs in the model's order."""
        return [self._describe(info) for info in self._session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs in the model's order, with the shapes that the file declares."""
        return [self._describe(info) for info in self._session.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Always empty: a run cannot replace an initializer."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """The file's descriptive fields."""
        return ModelMetadata(**self._session._model.metadata())

    def get_providers(self) -> list[str]:
        """Gingham's provider, and then the CPU's, which applications expect to find."""
        return list(PROVIDERS)

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        """The options that each provider was given."""
        return {name: dict(self._provider_options) if name == GINGHAM else {} for name in PROVIDERS}

    def get_session_options(self) -> SessionOptions:
        """The options that the session was made with."""
        return self._options

    def disable_fallback(self) -> None:
        """Has no effect: there is one provider."""

    enable_fallback = disable_fallback

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[np.ndarray]:
        """Runs on inputs by name, and returns the named outputs, or all of them."""
        _require_running(run_options)
        for name in output_names or ():
            if name not in self._positions:
                raise _core.Error(f"the model has no output '{name}'; the outputs are {list(self._positions)}")
        feed = {name: x._on(self._device) if isinstance(x, OrtValue) else x for name, x in input_feed.items()}
        outputs = self._session.run(feed)
        return [outputs[self._positions[name]] for name in output_names] if output_names else outputs

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, with `OrtValue`s."""
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[np.ndarray], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which calls `callback` with the outputs, `user_data` and an error's text or ""."""

        def work() -> None:
            try:
                outputs, error = self.run(output_names, input_feed, run_options), ""
            except _core.Error as failure:
                outputs, error = [], str(failure)
            callback(outputs, user_data, error)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        """A new, empty binding for this session."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        """Runs on the binding's inputs, and leaves the outputs there."""
        _require_running(run_options)
        iobinding._run()


def _require_running(options: RunOptions | None) -> None:
    if options is not None and options.terminate:
        raise _core.Error("the run was not started, because its RunOptions have `terminate` set")


_devices: weakref.WeakValueDictionary[str | None, _core.Device] = weakref.WeakValueDictionary()


def _open_shared(name: str | None) -> _core.Device:
    """Sessions share a device while any of them lives, so that an OrtValue passes between them with no copy."""
    device = _devices.get(name)
    return _devices.setdefault(name, open_device(name)) if device is None else device
