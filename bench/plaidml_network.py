"""Builds a convolutional ONNX network from PlaidML's Keras operations, channels-last, as PlaidML reads no ONNX."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import numpy_helper

if TYPE_CHECKING:
    from collections.abc import Callable

# PlaidML ships settings for GPUs alone. These are for any other OpenCL device.
CPU_SETTINGS = {
    "threads": 1,
    "vec_size": 8,
    "use_global": True,
    "mem_width": 64,
    "max_mem": 32768,
    "max_regs": 2048,
    "goal_groups": 4,
    "goal_flops_per_byte": 20,
}


def choose_device(choose: Callable[[list[str]], int]) -> None:
    config = json.loads(Path(sys.prefix, "share/plaidml/experimental.json").read_text())
    config["platform"]["hardware_configs"].insert(0, {"sel": {"value": True}, "settings": CPU_SETTINGS})
    Path("config.json").write_text(json.dumps(config))
    os.environ.update(PLAIDML_EXPERIMENTAL="1", PLAIDML_EXPERIMENTAL_CONFIG="config.json")
    os.environ["KERAS_BACKEND"] = "plaidml.keras.backend"
    import plaidml

    devices = plaidml.devices(plaidml.Context(), limit=100, return_all=True)[0]
    devices = [device for device in devices if device.id.startswith(b"opencl")]
    names = [json.loads(device.details)["name"] for device in devices]
    plaidml.settings.device_ids = [devices[choose(names)].id.decode()]


def build(model: Path, inputs: dict[str, np.ndarray]) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    from keras import backend

    def padded(x: Any, pads: list[int]) -> Any:
        return backend.spatial_2d_padding(x, ((pads[0], pads[2]), (pads[1], pads[3]))) if any(pads) else x

    def convolve(x: Any, kernel: np.ndarray, bias: Any = None, *, group: int, pads: list[int], **rest: Any) -> Any:
        strides = tuple(rest["strides"])
        padding = "same" if strides == (1, 1) and pads == [kernel.shape[2] // 2] * 4 else "valid"
        x = x if padding == "same" else padded(x, pads)
        if group == 1:
            y = backend.conv2d(x, backend.variable(kernel.transpose(2, 3, 1, 0).copy()), strides, padding)
        else:
            y = backend.depthwise_conv2d(x, backend.variable(kernel.transpose(2, 3, 0, 1).copy()), strides, padding)
        return y if bias is None else y + backend.variable(bias)

    def pool(mode: str) -> Callable[..., Any]:
        # The networks take their maxima after a ReLU, where padding with zeros is harmless.
        return lambda x, kernel_shape, strides, pads, **_: backend.pool2d(
            padded(x, pads), tuple(kernel_shape), tuple(strides), pool_mode=mode
        )

    operators: dict[str, Callable[..., Any]] = {
        "Add": lambda a, b: a + b,
        "AveragePool": pool("avg"),
        "Clip": lambda x, low, high: backend.clip(x, float(low), float(high)),
        "Constant": lambda value: numpy_helper.to_array(value),
        "Conv": convolve,
        "Flatten": lambda x, **_: backend.batch_flatten(backend.permute_dimensions(x, (0, 3, 1, 2))),
        "Gemm": lambda x, w, b, **_: backend.dot(x, backend.variable(w.T.copy())) + backend.variable(b),
        "GlobalAveragePool": lambda x: backend.mean(x, axis=[1, 2], keepdims=True),
        "Identity": lambda x: x,
        "MaxPool": pool("max"),
        "Mul": lambda a, b: a * b,
        "Relu": backend.relu,
        "Sigmoid": backend.sigmoid,
    }
    graph = onnx.load(str(model)).graph
    missing = sorted({node.op_type for node in graph.node} - set(operators))
    if missing:
        raise RuntimeError(f"plaidml_network.py does not translate {', '.join(missing)}")
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values.update({name: backend.placeholder(x.transpose(0, 2, 3, 1).shape) for name, x in inputs.items()})
    for node in graph.node:
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        values[node.output[0]] = operators[node.op_type](*(values[name] for name in node.input), **attributes)
    return backend.function([values[name] for name in inputs], [values[port.name] for port in graph.output])
