from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

class Error(RuntimeError): ...
class DeviceError(Error): ...
class InternalError(Error): ...

class DeviceInfo:
    id: str
    api: str
    name: str
    vendor: str
    type: str
    driver: str
    target: str
    tier: str
    reason: str
    features: list[str]
    memory_bytes: int
    free_bytes: int
    max_allocation_bytes: int
    gflops: float
    card: int
    selected: bool

class MemoryStats:
    allocated: int
    peak: int
    reserved: int
    free: int
    total: int
    provider: str
    uploaded: int
    downloaded: int

class Device:
    info: DeviceInfo
    def memory(self) -> MemoryStats: ...
    def reset_peak_memory(self) -> None: ...
    def release_cached_memory(self) -> None: ...

class DeviceTensor:
    def __init__(self, device: Device, /) -> None: ...
    def dtype(self) -> str: ...
    def shape(self) -> list[int]: ...
    def read(self) -> np.ndarray: ...
    def write(self, array: np.ndarray, /) -> None: ...

class DeviceOptions:
    def __init__(
        self, device: str, experimental: bool, memory_provider: str, retest: bool, probe_command: PathLike[str], /
    ) -> None: ...

class DeviceList:
    devices: list[DeviceInfo]
    advice: list[str]

class TensorInfo:
    name: str
    dtype: str
    shape: list[int] | None
    size_names: list[str]

class Model:
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    def metadata(self) -> dict[str, Any]: ...
    def usual_carry(self) -> dict[str, str]: ...
    def with_carry(self, pairs: Mapping[str, str], /) -> Model: ...
    def input_position(self, name: str, /) -> int: ...
    def weights(self) -> dict[str, np.ndarray]: ...
    def with_weights(self, arrays: dict[str, np.ndarray], /) -> Model: ...
    def save(self, path: str | PathLike[str], /) -> None: ...

class GraphValue:
    dtype: str
    shape: list[int]
    size_names: list[str]

class GraphBuilder:
    opset: int
    label: str
    def __init__(self, name: str, /) -> None: ...
    def input(self, name: str, dtype: str, shape: Sequence[tuple[int, str, int]], /) -> GraphValue: ...
    def constant(self, array: np.ndarray, dtype: str, /) -> GraphValue: ...
    def weight(self, name: str, array: np.ndarray, dtype: str, /) -> GraphValue: ...
    def parameter(self, name: str, array: np.ndarray, dtype: str, /) -> GraphValue: ...
    def state(self, name: str, array: np.ndarray, dtype: str, /) -> GraphValue: ...
    def assign(self, state: GraphValue, value: GraphValue, /) -> None: ...
    def op(
        self, kind: str, inputs: Sequence[GraphValue], attributes: dict[str, tuple[str, object]], count: int, /
    ) -> list[GraphValue]: ...
    def assume_shape(self, value: GraphValue, shape: Sequence[tuple[int, str, int]], /) -> GraphValue: ...
    def build(self, outputs: Sequence[tuple[str, GraphValue]], /) -> Model: ...
    def to_onnx(self, outputs: Sequence[tuple[str, GraphValue]], /) -> bytes: ...

class TuneReport:
    candidates: int
    tried: int
    improved: int
    seconds_before: float
    seconds_after: float

class KernelReport:
    kind: str
    layers: list[str]
    schedule: str
    reads: list[int]
    operations: int
    bytes_moved: int

class PlanReport:
    kernels: list[KernelReport]
    outputs: list[TensorInfo]
    weight_bytes: int
    activation_bytes: int
    streamed_bytes: int
    tiles: int
    compilations: int

class KernelCheck:
    first_kernel: int
    last_kernel: int
    layers: list[str]
    samples: int
    error: float
    tolerance: float
    got: float
    want: float
    passed: bool

class Session:
    devices: list[Device]
    def __init__(
        self,
        model: Model,
        devices: Sequence[Device],
        target: str,
        seed: int,
        precision: str,
        memory_budget: int,
        parameters: Sequence[str],
        /,
    ) -> None: ...
    def run(self, arrays: Sequence[np.ndarray], /) -> list[np.ndarray]: ...
    def run_on_device(
        self, inputs: Sequence[np.ndarray | DeviceTensor], keep: Mapping[str, DeviceTensor], /
    ) -> list[np.ndarray]: ...
    def prepare(self, arrays: Sequence[np.ndarray], /) -> PlanReport: ...
    def profile(self, arrays: Sequence[np.ndarray], /) -> list[float]: ...
    def verify(
        self, arrays: Sequence[np.ndarray], samples: int, tolerance: float, seed: int, /
    ) -> list[KernelCheck]: ...
    def parameters(self) -> dict[str, DeviceTensor]: ...
    def set_parameter(self, name: str, values: np.ndarray | DeviceTensor, /) -> None: ...
    def predict(
        self, arrays: Sequence[np.ndarray], batch_size: int, progress: Callable[[int, int], None], /
    ) -> list[np.ndarray]: ...
    def tune(
        self, arrays: Sequence[np.ndarray], seconds: float, progress: Callable[[int, int], None], /
    ) -> TuneReport: ...
    def save(self, path: PathLike[str], /) -> None: ...
    def reset_states(self) -> None: ...

def list_devices(options: DeviceOptions, /) -> DeviceList: ...
def load(path: PathLike[str], weights: PathLike[str] | None) -> Model: ...
def load_from_memory(content: bytes, /) -> Model: ...
def open_devices(options: DeviceOptions, /) -> list[Device]: ...
def parse_size(text: str, /) -> int: ...
def route_log(least: int | None) -> None: ...
def version() -> str: ...
