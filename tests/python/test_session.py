import ast
import importlib.util
import logging
import multiprocessing
import pickle
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gingham
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
FASHION = ROOT / "examples/fashion/model.keras"
PAIR = ROOT / "tests/api/data/pair.onnx"
A = np.arange(12, dtype=np.float32).reshape(4, 3)
B = np.ones((4, 3), np.float32)


@pytest.fixture(scope="module")
def pair():
    return gingham.Session(PAIR, "opencl")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "a",
    [
        A,
        np.asfortranarray(A),
        np.repeat(A, 2, 1)[:, ::2],
        A.astype(">f8"),
        A.tolist(),
        OnlyDLPack(np.asfortranarray(A)),
    ],
)
def test_takes_any_kind_of_array(pair, a):
    difference, whole = pair.run(a, B)
    np.testing.assert_array_equal(difference, A - B, strict=True)
    np.testing.assert_array_equal(whole, A.astype(np.int32), strict=True)


def test_takes_inputs_by_name_and_returns_arrays_of_their_own(pair):
    first = pair.run(b=B, a=A)[0]
    pair.run(B, b=A)[0][:] = 7
    np.testing.assert_array_equal(first, A - B)
    assert [(i.name, i.dtype, i.shape) for i in pair.inputs] == [("a", "float32", [-1, 3]), ("b", "float32", [-1, 3])]


def test_predict_runs_whole_what_is_no_batch(tmp_path, capsys):
    (tmp_path / "share.tile").write_text("function (X[N]) -> (Y) { S[] = +(X[n]); Y = X / S; }")
    shares = gingham.Session(tmp_path / "share.tile", "vulkan").predict(np.ones(256, np.float32), progress=True)
    np.testing.assert_allclose(shares.sum(), 1, rtol=1e-6)
    assert "256/256" in capsys.readouterr().err


def test_errors_name_their_cause(pair):
    for call, cause in [
        (lambda: pair.run(A), "takes 2 inputs"),
        (lambda: pair.run(A, a=A), "given twice"),
        (lambda: pair.run(A, c=A), "no input 'c'"),
        (lambda: pair.run(A, A.T), r"expects the shape \?x3, but got 3x4"),
        (lambda: pair.run(A, A * 1j), "not complex64"),
        (lambda: gingham.Session("absent.onnx"), "No such file"),
    ]:
        with pytest.raises(gingham.Error, match=cause):
            call()
    unopened = gingham.Session(PAIR, "vulkan:9")
    with pytest.raises(gingham.DeviceError, match="no device 'vulkan:9'"):
        unopened.run(A, B)


def test_predicts_in_batches_with_a_short_last_one(pair, capsys):
    np.testing.assert_array_equal(pair.predict([A, B], batch_size=3, progress=True)[0], A - B)
    assert capsys.readouterr().err.endswith("] 4/4\n")
    np.testing.assert_array_equal(pair.predict({"b": B, "a": A}, batch_size=3)[0], A - B)
    assert capsys.readouterr().err == ""


def test_threads_share_a_session(pair):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: pair.run(A * n, B)[0], range(200)))
    np.testing.assert_array_equal(results, [A * n - B for n in range(200)])


def test_releases_the_gil(pair):
    big = np.ones((1 << 18, 3), np.float32)
    pair.run(big, big)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go by itself.
    try:
        go.set()
        assert any(pair.run(big, big) and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_pickles_into_another_process_but_refuses_a_fork(pair):
    pair.run(A, B)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pair)).run(A, B)[0], A - B)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(pair.run, (A, B))[0], A - B)
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(gingham.DeviceError, match="forked"):
        pool.apply(pair.run, (A, B))


def test_devices_memory_and_logging(caplog):
    assert sum(device.selected for device in gingham.devices()) == 1
    with caplog.at_level(logging.INFO, "gingham"):
        session = gingham.Session(PAIR, "vulkan:0")
        session.run(A, B)
    assert any(record.levelno == logging.INFO and "opening vulkan:0" in record.message for record in caplog.records)
    memory = session.device.memory()
    assert session.device.info.api == "vulkan"
    assert 0 < memory.allocated <= memory.peak < memory.total


def test_the_stubs_match_the_module():
    public = lambda thing: {name for name in vars(thing) if not name.startswith("_")}  # noqa: E731
    stub = ast.parse(Path(gingham.__file__).with_name("_core.pyi").read_text())
    declared = {node.name: node for node in stub.body if hasattr(node, "name")}
    assert set(declared) == public(gingham._core)
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            members = {getattr(m, "name", None) or m.target.id for m in node.body if not isinstance(m, ast.Expr)}
            assert members - {"__init__"} == public(getattr(gingham._core, name))


def test_the_command_comes_along():
    done = subprocess.run([sys.executable, "-m", "gingham", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == gingham.__version__


def test_a_saved_model_loads_from_a_path_and_from_bytes(pair, tmp_path):
    want = pair.run(A, B)
    pair.save(tmp_path / "opened.gingham")
    gingham.Session(PAIR).save(tmp_path / "unopened.gingham")
    for source in tmp_path / "opened.gingham", (tmp_path / "unopened.gingham").read_bytes(), PAIR.read_bytes():
        np.testing.assert_equal(pickle.loads(pickle.dumps(gingham.Session(source, "opencl"))).run(A, B), want)


def test_tuning_tries_schedules(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    session = gingham.Session(b"function (A[M, K], B[K, N]) -> (C) { C[m, n : M, N] = +(A[m, k] * B[k, n]); }")
    x = np.ones((64, 64), np.float32)
    assert session.tune(x, x, seconds=0.01).tried == 1
    np.testing.assert_equal(session.run(x, x)[0], 64 * x)


def test_the_readme_snippet_runs(tmp_path):
    shutil.copy(FASHION, tmp_path)
    np.save(tmp_path / "batch.npy", np.zeros((40, 28, 28, 1), np.uint8))
    snippet = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    done = python(snippet + "assert scores.shape == (40, 10) and np.allclose(scores.sum(1), 1)", cwd=tmp_path)
    assert "leaked" not in done.stderr


def test_runs_a_live_keras_model():
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(5, "tanh")])
    session = pickle.loads(pickle.dumps(gingham.Session(model)))
    np.testing.assert_allclose(session.predict(A / 12), model.predict(A / 12, verbose=0), atol=1e-6)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("neighbour", ["tensorflow", "torch", "h5py", "onnx"])
def test_lives_beside(neighbour, first, tmp_path, monkeypatch):
    if importlib.util.find_spec(neighbour) is None:
        pytest.skip(f"{neighbour} is not installed")
    # With empty caches the drivers' own compilers run, and they are what could clash.
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
    use = f"""import gingham
for api in "opencl", "vulkan":
    assert gingham.Session({str(PAIR)!r}, api).run([[5, 5, 5]], [[2, 2, 2]])[0].sum() == 9
"""
    read = f"assert gingham.Session({str(FASHION)!r}).inputs[0].name == 'picture'\n"
    python(("" if first else use) + f"import {neighbour}\n" + use + read)
