"""How each contender runs an ONNX file at its best float32 settings, from host inputs to host outputs.

These run in the contender's own process, in a scratch folder. PlaidML's is Python 3.7.
"""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    Inputs = dict[str, np.ndarray]
    Run = Callable[[], list[np.ndarray]]

CORES = len(os.sched_getaffinity(0))


def place_of(device: str, names: list[str]) -> int:
    """Finds Gingham's device among a peer's."""
    for place, name in enumerate(names):
        if name in device or device in name:
            return place
    raise RuntimeError(f"it does not offer this device, only {names}" if names else "it does not offer this device")


def with_gingham(model: Path, inputs: Inputs, device: str) -> Run:
    import gingham

    session = gingham.Session(model, device)
    arrays = list(inputs.values())
    return lambda: session.run(*arrays)


def with_onnxruntime(model: Path, inputs: Inputs, device: str) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    options.add_free_dimension_override_by_name("batch", len(next(iter(inputs.values()))))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def with_openvino(model: Path, inputs: Inputs, device: str) -> Run:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": CORES}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def with_tinygrad(model: Path, inputs: Inputs, device: str) -> Run:
    from tinygrad import Device, Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    place_of(device, [Device[Device.DEFAULT].device_name])
    network = OnnxRunner(model)

    @TinyJit
    def step(**tensors: Tensor) -> list[Tensor]:
        # All at once, or it would compute what they share again for each.
        outputs = list(network(tensors).values())
        Tensor.realize(*outputs)
        return outputs

    return lambda: [output.numpy() for output in step(**{name: Tensor(x).realize() for name, x in inputs.items()})]


def with_plaidml(model: Path, inputs: Inputs, device: str) -> Run:
    import plaidml_network

    # It drops the name of a device that is a CPU.
    plaidml_network.choose_device(lambda names: 0 if names == ["CPU"] else place_of(device, names))
    function = plaidml_network.build(model, inputs)
    return lambda: function([array.transpose(0, 2, 3, 1).copy() for array in inputs.values()])


def with_mnn(model: Path, inputs: Inputs, device: str) -> Run:
    # The converter's own command would install a logging package and report each use to a server.
    import _tools
    import MNN
    import onnx

    opencl, tune_widely_on_buffers = 3, 4 | 64
    manager = MNN.nn.create_runtime_manager(
        ({"backend": opencl, "precision": "high", "numThread": tune_widely_on_buffers},)
    )
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(model), "--MNNModel", "model.mnn"])
    outputs = [output.name for output in onnx.load(model).graph.output]
    network = MNN.nn.load_module_from_file("model.mnn", list(inputs), outputs, runtime_manager=manager)
    # Without the back end, MNN quietly takes its native CPU code.
    if "libOpenCL" not in Path("/proc/self/maps").read_text():
        raise RuntimeError("its wheel has no OpenCL back end")

    def run() -> list[np.ndarray]:
        results = network.forward([MNN.numpy.array(array) for array in inputs.values()])
        return [MNN.expr.convert(result, MNN.expr.NCHW).read().copy() for result in results]

    return run


def with_ncnn(model: Path, inputs: Inputs, device: str) -> Run:
    import ncnn

    (rows,) = inputs.values()
    Path("model.onnx").symlink_to(model)
    package = importlib.util.find_spec("pnnx")
    assert package and package.origin
    shape = ",".join(map(str, [1, *rows.shape[1:]]))
    converter = Path(package.origin).with_name("pnnx")
    subprocess.run([str(converter), "model.onnx", f"inputshape=[{shape}]", "fp16=0"], check=True)

    network = ncnn.Net()
    network.opt.use_vulkan_compute = True
    network.opt.use_fp16_packed = network.opt.use_fp16_storage = network.opt.use_fp16_arithmetic = False
    names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
    network.set_vulkan_device(place_of(device, names))
    if network.load_param("model.ncnn.param") or network.load_model("model.ncnn.bin"):
        raise RuntimeError("it cannot load what its converter wrote")

    def run_row(row: np.ndarray) -> np.ndarray:
        with network.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(row))
            return np.array(extractor.extract("out0")[1])

    return lambda: [np.stack([run_row(row) for row in rows])]


def with_iree(model: Path, inputs: Inputs, device: str) -> Run:
    import onnx
    from iree import compiler, runtime

    network = onnx.load(model)
    for port in [*network.graph.input, *network.graph.output]:
        port.type.tensor_type.shape.dim[0].dim_value = len(next(iter(inputs.values())))
    onnx.save(network, "model.onnx")
    importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", "model.onnx", "-o", "model.mlir"]
    subprocess.run(importer, check=True)
    flags = ["--iree-hal-target-device=vulkan", "--iree-opt-level=O3"]
    compiler.compile_file("model.mlir", output_file="model.vmfb", extra_args=flags)

    driver = runtime.get_driver("vulkan")
    offered = driver.query_available_devices()
    config = runtime.Config(device=driver.create_device(offered[place_of(device, [d["name"] for d in offered])]))
    module = runtime.load_vm_module(runtime.VmModule.mmap(config.vm_instance, "model.vmfb"), config)

    def to_host(result: runtime.DeviceArray) -> np.ndarray:
        # Its own to_host() imports a NumPy array into Vulkan, and fails unless that starts at a page.
        source = result._buffer_view.get_buffer()
        memory = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
        usage = runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED
        copy = config.device.allocator.allocate_buffer(int(memory), int(usage), source.byte_length())
        done = config.device.create_semaphore(0)
        config.device.queue_copy(source, copy, [(done, 0)], [(done, 1)])
        done.wait(1)
        return copy.map().asarray(result.shape, result.dtype)

    def run() -> list[np.ndarray]:
        results = module[network.graph.name](*inputs.values())
        return [to_host(result) for result in (results if isinstance(results, tuple) else [results])]

    return run
