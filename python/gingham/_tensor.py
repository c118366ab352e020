from typing import Any

import numpy as np

from . import _core


def as_array(value: Any) -> np.ndarray:
    """The value as a contiguous array of numbers, with no copy if it is one already."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biuf":
        raise _core.Error(f"an input must hold floats, integers or booleans, not {array.dtype}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


class DeviceTensor:
    """A tensor that stays in a device's memory between runs, where kernels read and write it with no copy.

    It starts with a copy of `values`, or else empty until a run or `write` fills it. Sessions on the same `Device` can
    share it.
    """

    def __init__(self, device: _core.Device, values: Any = None) -> None:
        self._handle = _core.DeviceTensor(device)
        if values is not None:
            self.write(values)

    @classmethod
    def _of(cls, handle: _core.DeviceTensor) -> "DeviceTensor":
        tensor = cls.__new__(cls)
        tensor._handle = handle
        return tensor

    @property
    def dtype(self) -> str:
        """The type of its elements, such as "float32"."""
        return self._handle.dtype()

    @property
    def shape(self) -> tuple[int, ...]:
        """Its present shape, which a run or `write` may change."""
        return tuple(self._handle.shape())

    def read(self) -> np.ndarray:
        """Copies the elements to the host. `numpy.asarray(tensor)` does the same."""
        return self._handle.read()

    def write(self, values: Any) -> None:
        """Copies an array to the device, and takes its type and shape."""
        self._handle.write(as_array(values))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a DeviceTensor becomes an array only by a copy")
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<DeviceTensor {self.dtype} {self.shape}>"


def as_input(value: Any) -> np.ndarray | _core.DeviceTensor:
    return value._handle if isinstance(value, DeviceTensor) else as_array(value)
