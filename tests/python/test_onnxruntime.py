import queue
import subprocess
import sys

import gingham
import gingham.onnxruntime as ort
import numpy as np
import pytest

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ON_OPENCL = [("GinghamExecutionProvider", {"device": "opencl"}), "CUDAExecutionProvider"]


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.fixture(scope="module")
def session():
    b = gingham.GraphBuilder("doubler")
    x = b.input("x", "float32", ["batch", 3])
    model = b.to_onnx({"twice": x + x, "whole": b.op("Cast", x, to="int64")})
    model += field(6, b"It doubles.") + field(14, field(1, b"alphabet") + field(2, "äb".encode()))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    return ort.InferenceSession(model, options, providers=ON_OPENCL)


def test_a_session_describes_its_model(session):
    assert [(arg.name, arg.type, arg.shape) for arg in session.get_inputs() + session.get_outputs()] == [
        ("x", "tensor(float)", ["batch", 3]),
        ("twice", "tensor(float)", ["batch", 3]),
        ("whole", "tensor(int64)", ["batch", 3]),
    ]
    meta = session.get_modelmeta()
    assert (meta.graph_name, meta.description, meta.custom_metadata_map) == (
        "doubler",
        "It doubles.",
        {"alphabet": "äb"},
    )
    assert session.get_provider_options()[session.get_providers()[0]] == {"device": "opencl"}


def test_run_gives_the_outputs_that_are_named(session):
    np.testing.assert_equal(session.run(None, {"x": X}), [2 * X, X])
    np.testing.assert_equal(session.run(["whole", "twice"], {"x": X.tolist()}), [X, 2 * X])
    with pytest.raises(gingham.Error, match="no output 'thrice'"):
        session.run(["thrice"], {"x": X})
    with pytest.raises(gingham.Error, match="no input 'y'"):
        session.run(None, {"y": X})
    answers = queue.Queue()
    session.run_async(["twice"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    np.testing.assert_equal(answers.get(timeout=60), ([2 * X], "mine", ""))


def test_a_binding_reads_and_writes_host_memory(session):
    x, twice = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("whole")
    binding.bind_output("twice", "cpu", 0, np.float32, twice.shape, twice.ctypes.data)
    x += 1
    session.run_with_iobinding(binding)
    np.testing.assert_equal(twice, 2 * X + 2)
    np.testing.assert_equal(binding.copy_outputs_to_cpu(), [X + 1, twice])


def test_a_value_bound_to_the_device_stays_there(session):
    value = ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("twice", value)
    binding.bind_output("whole", "cuda")
    session.run_with_iobinding(binding)
    before = session._device.memory()
    session.run_with_iobinding(binding)
    after = session._device.memory()
    assert (after.uploaded, after.downloaded) == (before.uploaded, before.downloaded)
    np.testing.assert_equal([output.numpy() for output in binding.get_outputs()], [4 * X, 2 * X])


def test_install_takes_the_name_but_not_from_a_module_in_use():
    code = """
import sys, gingham.onnxruntime as ort
ort.install(), ort.install()
from onnxruntime import InferenceSession
assert InferenceSession is ort.InferenceSession
sys.modules["onnxruntime"] = sys
ort.install()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.stderr.strip().endswith("call gingham.onnxruntime.install() before that")
