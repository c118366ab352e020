import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._session import Session
from .._tensor import DeviceTensor, as_array

_ONNX_NAMES = {"float32": "float", "float64": "double"}
# By the numbers of ONNX's TensorProto.DataType.
_ONNX_TYPES = dict(enumerate("- f4 u1 i1 u2 i2 i4 i8 - ? f2 f8 u4 u8".split()))


def type_name(dtype: str) -> str:
    return f"tensor({_ONNX_NAMES.get(dtype, dtype)})"


def _numpy_type(element_type: Any) -> np.dtype:
    if isinstance(element_type, int) and _ONNX_TYPES.get(element_type, "-") == "-":
        raise _core.Error(f"NumPy has no type for ONNX's element type {element_type}")
    return np.dtype(_ONNX_TYPES[element_type] if isinstance(element_type, int) else element_type)


def _memory_at(address: int, device_type: str, element_type: Any, shape: Sequence[int]) -> np.ndarray:
    if device_type != "cpu":
        raise _core.Error(f"a pointer into '{device_type}' memory cannot be bound; bind an OrtValue or host memory")
    dtype = _numpy_type(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class OrtValue:
    """A tensor on the host ("cpu"), or on the device of the sessions that use it (any other device type)."""

    def __init__(self, content: np.ndarray | DeviceTensor, device_type: str = "cpu") -> None:
        self._content, self._device_type = content, device_type
        # A value for the device waits on the host until a session shows which device is meant.
        self._device: _core.Device | None = None

    @classmethod
    def ortvalue_from_numpy(cls, array: np.ndarray, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        """On the host it shares the array's memory, and for a device it is a copy."""
        return cls(as_array(array) if device_type == "cpu" else as_array(array).copy(), device_type)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """Zeros."""
        return cls(np.zeros(shape, _numpy_type(element_type)), device_type)

    def _on(self, device: _core.Device) -> np.ndarray | DeviceTensor:
        if self._device_type != "cpu" and self._device is not device:
            self._content, self._device = DeviceTensor(device, self.numpy()), device
        return self._content

    def numpy(self) -> np.ndarray:
        """The elements on the host."""
        return np.asarray(self._content)

    def update_inplace(self, array: np.ndarray) -> None:
        """Replaces the elements by others of the same type and shape."""
        if (array.shape, str(array.dtype)) != (self._content.shape, str(self._content.dtype)):
            raise _core.Error(
                f"the value is {self._content.dtype} {self._content.shape}, not {array.dtype} {array.shape}"
            )
        if isinstance(self._content, DeviceTensor):
            self._content.write(array)
        else:
            self._content[...] = array

    def shape(self) -> list[int]:
        """The size of each axis."""
        return list(self._content.shape)

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        return type_name(str(self._content.dtype))

    def device_name(self) -> str:
        """The device type that it was made with."""
        return self._device_type

    def data_ptr(self) -> int:
        """The address of a value on the host."""
        if self._device_type != "cpu" or isinstance(self._content, DeviceTensor):
            raise _core.Error("a value on the device has no address; bind the OrtValue itself")
        return self._content.ctypes.data

    def is_tensor(self) -> bool:
        """Always true."""
        return True

    has_value = is_tensor


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`. Those bound to a device stay there."""

    def __init__(self, session: Any) -> None:
        self._session: Session = session._session
        self._device: _core.Device = session._device
        self._inputs: dict[str, OrtValue] = {}
        # The caller's value, or the device type to make one on in each run.
        self._outputs: dict[str, OrtValue | str] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: np.ndarray) -> None:
        """Each run reads the array as it is then."""
        self.bind_ortvalue_input(name, OrtValue(arr_on_cpu))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """Binds host memory by its address."""
        self.bind_cpu_input(name, _memory_at(buffer_ptr, device_type, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Binds a value on the host or on the device."""
        self._session._model.input_position(name)
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Has each run make a new value on that device or, given an address, write to that host memory."""
        if buffer_ptr is None:
            self._bind_output(name, device_type)
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound by its address needs an element_type and a shape")
        else:
            self._bind_output(name, OrtValue(_memory_at(buffer_ptr, device_type, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Has each run write into the value, which may be an input too."""
        self._bind_output(name, ortvalue)

    def _bind_output(self, name: str, place: OrtValue | str) -> None:
        if all(output.name != name for output in self._session.outputs):
            raise _core.Error(f"the model has no output '{name}'")
        self._outputs[name] = place

    def _run(self) -> None:
        results: dict[str, OrtValue] = {}
        keep: dict[str, DeviceTensor] = {}
        for name, place in self._outputs.items():
            results[name] = OrtValue(np.empty(0, np.float32), place) if isinstance(place, str) else place
            if isinstance(tensor := results[name]._on(self._device), DeviceTensor):
                keep[name] = tensor
        inputs = {name: value._on(self._device) for name, value in self._inputs.items()}
        on_host = (output.name for output in self._session.outputs if output.name not in keep)
        for name, array in zip(on_host, self._session.run_on_device(inputs, keep), strict=True):
            if isinstance(self._outputs.get(name), OrtValue):
                results[name].update_inplace(array)
            elif name in results:
                results[name] = OrtValue(array)
        self._results = list(results.values())

    def get_outputs(self) -> list[OrtValue]:
        """The outputs of the last run, in the order of their binding."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[np.ndarray]:
        """The same as arrays."""
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        """Forgets the bound inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Forgets the bound outputs."""
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """Has nothing to wait for, since every call returns only when it is done."""

    synchronize_outputs = synchronize_inputs
