import pickle
from pathlib import Path

import gingham
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
FASHION = ROOT / "examples/fashion/model.keras"
PAIR = ROOT / "tests/api/data/pair.onnx"
A = np.arange(12, dtype=np.float32).reshape(4, 3)
PICTURE = np.random.default_rng(1).random((1, 28, 28, 1), np.float32)


@pytest.fixture(scope="module")
def device():
    return gingham.open_device("opencl")


def test_a_tensor_passes_between_sessions_without_crossing_to_the_host(device):
    first, second = gingham.Session(PAIR, device), gingham.Session(PAIR, device)
    x, ones = gingham.DeviceTensor(device, A), gingham.DeviceTensor(device, np.ones_like(A))
    keep = {"a/minus:b": x, "=whole": gingham.DeviceTensor(device)}
    before = device.memory()
    assert first.run_on_device([x, ones], keep) == []
    assert second.run_on_device({"b": ones, "a": x}, keep) == []
    after = device.memory()
    assert (after.uploaded, after.downloaded) == (before.uploaded, before.downloaded)
    assert (x.dtype, x.shape) == ("float32", (4, 3))
    np.testing.assert_equal(np.asarray(x), A - 2)
    np.testing.assert_equal(first.run(A, b=x)[0], np.full_like(A, 2))


def test_misplaced_tensors_are_refused(device):
    with pytest.raises(gingham.Error, match="another Device"):
        gingham.Session(PAIR, "opencl").run(gingham.DeviceTensor(device, A), A)
    with pytest.raises(TypeError, match="only in a DeviceTensor"):
        gingham.Session(PAIR, device).run_on_device([A, A], {"=whole": A})


def test_changed_parameters_are_used_saved_pickled_and_kept_by_close(device, tmp_path):
    session = gingham.Session(FASHION, device, parameters="*")
    np.testing.assert_allclose(session.run(PICTURE)[0], gingham.Session(FASHION, device).run(PICTURE)[0], atol=1e-5)
    name = next(name for name, tensor in session.parameters.items() if tensor.shape == (10,))
    session.set_parameter(name, 1000.0 * np.eye(10)[3])
    scores = session.run(PICTURE)[0]
    assert scores[0, 3] == pytest.approx(1)
    assert session.prepare(PICTURE).compilations == 1

    copy = pickle.loads(pickle.dumps(session))
    session.close()
    session.save(tmp_path / "changed.gingham")
    for other in copy, session, gingham.Session(tmp_path / "changed.gingham", device):
        np.testing.assert_allclose(other.run(PICTURE)[0], scores, atol=1e-6)


def test_prepare_profile_and_verify_describe_the_same_kernels(device):
    session = gingham.Session(FASHION, device)
    plan = session.prepare(PICTURE)
    assert plan.outputs[0].shape == [1, 10]
    assert plan.weight_bytes > 0
    timed = session.profile(PICTURE)
    assert [kernel.layers for kernel, _ in timed] == [kernel.layers for kernel in plan.kernels]
    assert sum(seconds for _, seconds in timed) > 0
    checks = session.verify(PICTURE, samples=8)
    assert all(check.passed and check.samples > 0 for check in checks)
    assert checks[-1].last_kernel == len(plan.kernels) - 1
