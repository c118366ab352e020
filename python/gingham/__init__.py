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
    Model,
    PlanReport,
    TensorInfo,
    TuneReport,
    version,
)
from ._graph_builder import GraphBuilder, Value
from ._session import Session, devices, open_device
from ._tensor import DeviceTensor

__all__ = [
    "Device",
    "DeviceError",
    "DeviceInfo",
    "DeviceTensor",
    "Error",
    "GraphBuilder",
    "InternalError",
    "KernelCheck",
    "KernelReport",
    "MemoryStats",
    "Model",
    "PlanReport",
    "Session",
    "TensorInfo",
    "TuneReport",
    "Value",
    "devices",
    "open_device",
]
__version__ = version()
