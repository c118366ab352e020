"""ONNX Runtime's Python interface on Gingham, so that an existing application needs one new line.

import gingham.onnxruntime as ort   # in your own code, or
gingham.onnxruntime.install()       # before importing a library that imports onnxruntime
"""

import logging
import sys

from .. import _core
from ._binding import IOBinding, OrtValue
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._session import PROVIDERS, InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
# Applications compare this with the releases of ONNX Runtime, so it is the one whose interface this module follows.
__version__ = f"1.32.0+gingham.{_core.version()}"


def install() -> None:
    """From now on, `import onnxruntime` gives this module. Call it before importing whatever uses ONNX Runtime."""
    module = sys.modules[__name__]
    if sys.modules.setdefault("onnxruntime", module) is not module:
        raise _core.Error("onnxruntime has been imported already; call gingham.onnxruntime.install() before that")


def get_available_providers() -> list[str]:
    """The providers that a session accepts. Whichever is named, it runs on the device that Gingham chooses."""
    return list(PROVIDERS)


get_all_providers = get_available_providers


def get_device() -> str:
    """Always "CPU", because applications take "GPU" to mean that CUDA or ROCm is there."""
    return "CPU"


def get_version_string() -> str:
    """The same as `__version__`."""
    return __version__


def set_seed(seed: int) -> None:
    """Sets the seed of random operators in the sessions that are made from now on."""
    InferenceSession._seed = seed


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger "gingham", from 0 for everything to 4 for fatal errors alone."""
    if severity not in range(5):
        raise ValueError(f"the severity must be from 0 to 4, not {severity}")
    logging.getLogger("gingham").setLevel(logging.DEBUG + 10 * severity)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect: severity 0 shows all that there is."""


def disable_telemetry_events() -> None:
    """Has no effect: Gingham has no telemetry."""


enable_telemetry_events = disable_telemetry_events


def preload_dlls(*_: object, **__: object) -> None:
    """Has no effect: Gingham needs no CUDA libraries."""
