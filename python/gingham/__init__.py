"""Runs Keras and ONNX models through OpenCL or Vulkan."""

from ._core import (
    Device,
    DeviceError,
    DeviceInfo,
    Error,
    InternalError,
    KernelCheck,
    KernelReport,
    MemoryStats,
    PlanReport,
    TensorInfo,
    TuneReport,
    version,
)
from ._session import Session, devices, open_device
from ._tensor import DeviceTensor

__all__ = [
    "Device",
    "DeviceError",
    "DeviceInfo",
    "DeviceTensor",
    "Error",
    "InternalError",
    "KernelCheck",
    "KernelReport",
    "MemoryStats",
    "PlanReport",
    "Session",
    "TensorInfo",
    "TuneReport",
    "devices",
    "open_device",
]
__version__ = version()
