import pickle
import re
from pathlib import Path

import gingham
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
RANDOM = np.random.default_rng(1)
X = RANDOM.standard_normal((5, 4), np.float32)
W = RANDOM.standard_normal((4, 100), np.float32)


def test_operators_and_numbers_follow_numpy():
    def formula(x):
        return abs(1 - (x @ W + W[0]) / 2) ** 2 - (-x @ W) * 0.5, W[0, :4] * x > 0

    b = gingham.GraphBuilder()
    y, mask = formula(b.input("x", np.float32, ["batch", 4]))
    assert (y.dtype, y.shape, mask.dtype, mask.ndim) == ("float32", ("batch", 100), "bool", 2)
    session = gingham.Session(b.build({"y": y, "mask": mask}))
    assert [(port.name, port.shape) for port in session.outputs] == [("y", [-1, 100]), ("mask", [-1, 4])]
    for got, want in zip(session.run(x=X), formula(X), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_numbers_take_the_type_that_the_operator_needs():
    b = gingham.GraphBuilder()
    x = b.input("x", "float16", [None, ("length", 6)])
    assert x.shape == (None, "length")
    assert b.op("Clip", x, None, 6).dtype == b.op("Where", x > 0, 0, x).dtype == "float16"
    assert b.op("Gather", x, 0).shape == ("length",)
    assert b.op("Pad", x, [1, 0, 1, 0], 1).shape == (None, "length")
    assert (b.op("Cast", x, to="bfloat16") + 1).dtype == "bfloat16"
    with pytest.raises(gingham.Error, match=r"int32 cannot hold 0\.5"):
        b.op("Cast", x, to=np.int32) * 0.5


def test_a_session_with_state_pickles_and_arrays_are_copied():
    b = gingham.GraphBuilder()
    step = np.ones(100, np.float32)
    count = b.state("count", np.zeros(100, np.float32))
    b.assign(count, count + b.weight("step", step))
    step[:] = 7
    model = b.build(count)
    session = pickle.loads(pickle.dumps(gingham.Session(model)))
    assert [session.run()[0][0] for _ in range(3)] == [0, 1, 2]

    faster = model.with_weights({"step": step})
    assert (model.weights()["step"][0], faster.weights()["step"][0]) == (1, 7)
    session = gingham.Session(faster)
    assert [session.run()[0][0] for _ in range(2)] == [0, 7]


def test_errors_name_the_call_and_leave_the_builder_usable():
    b = gingham.GraphBuilder()
    x = b.input("x", "float32", ["batch", 4])
    message = re.escape("encoder/dense: MatMul(float32[batch, 4], float32[100, 4])")
    with pytest.raises(gingham.Error, match=message), b.label("encoder"), b.label("dense"):
        x @ W.T
    with pytest.raises(ZeroDivisionError):
        b.op("If", True, then_branch=lambda: 1 // 0, else_branch=lambda: x)
    with pytest.raises(gingham.Error, match="cannot have the type 'complex64'"):
        b.input("z", np.complex64, [])
    with pytest.raises(gingham.Error, match="must hold floats"):
        x + "one"
    with pytest.raises(TypeError, match="attribute 'axis'"):
        b.op("Softmax", x, axis={})
    with pytest.raises(TypeError, match="no elements"):
        bool(x > 0)
    assert b.build([x, x]).outputs[1].name == "output_1"


def test_onnx_runtime_agrees_on_the_same_bytes():
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    b = gingham.GraphBuilder()
    x = b.input("x", "float32", ["batch", 1, "height", 4])
    with b.label("features"):
        y = b.op("Conv", x, b.parameter("w", W[:, :9].reshape(4, 1, 3, 3)), pads=[1, 1, 1, 1])
        y = b.op("ReduceMean", b.op("LeakyRelu", y, alpha=2), [2, 3], keepdims=False)
    y = b.op("If", b.op("ReduceSum", x, keepdims=0) > 0, then_branch=lambda: y * 2, else_branch=lambda: y)
    y, history = b.op("Loop", 3, True, y, body=lambda _, going, z: (going, z @ W[:, :4], z), outputs=2)
    outputs = [y, history, *b.op("Split", y, axis=1, num_outputs=2, outputs=2)]

    content = b.to_onnx(outputs)
    onnx.checker.check_model(content, full_check=True)
    ours, theirs = gingham.Session(b.build(outputs)), runtime.InferenceSession(content)
    for given in X[None, None], -X[None, None]:
        for got, want in zip(ours.run(given), theirs.run(None, {"x": given}), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/graph-builder.md").read_text(), re.S)
    assert snippets
    exec("\n".join(snippets), {})
