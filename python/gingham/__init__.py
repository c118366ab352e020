"""Runs Keras and ONNX models through OpenCL or Vulkan."""

from ._core import Device, DeviceError, DeviceInfo, Error, InternalError, MemoryStats, TensorInfo, TuneReport, version
from ._session import Session, devices

__all__ = [
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "InternalError",
    "MemoryStats",
    "Session",
    "TensorInfo",
    "TuneReport",
    "devices",
]
__version__ = version()
