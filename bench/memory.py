"""Measures what 16-bit storage and a memory budget cost and gain. Variants take turns, and medians are printed."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import gingham
import numpy as np
import onnx
from onnx import helper, numpy_helper
from suite import make_inputs

Run = Callable[[], Any]


def error(got: np.ndarray, want: np.ndarray) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def take_turns(runs: list[Run], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for run, own in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def compare(model: Path | bytes, inputs: dict[str, Any], variants: list[dict[str, str]], rounds: int) -> None:
    """Errors are against the first variant."""
    sessions = [gingham.Session(model, **{"device": "opencl", **options}) for options in variants]  # type: ignore[arg-type]
    runs: list[Run] = [partial(session.run, **inputs) for session in sessions]
    outputs = [run()[0] for run in runs]
    times = take_turns(runs, rounds)
    for options, session, output, seconds in zip(variants, sessions, outputs, times, strict=True):
        print(
            f"  {' '.join(options.values()):12} {1e3 * seconds:9.2f} ms, {seconds / times[0]:.3f} of the first,"
            f" {session.device.memory().peak / 2**20:.1f} MiB, error {error(output, outputs[0]):.1e}",
            flush=True,
        )


def graph(nodes: list[Any], inputs: list[str], weights: dict[str, np.ndarray]) -> bytes:
    def port(name: str) -> Any:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4)

    constants = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()]
    body = helper.make_graph(nodes, "bench", list(map(port, inputs)), [port(nodes[-1].output[0])], constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def decoding(models: Path) -> None:
    model = models / "gpt2_decode.onnx"
    compare(model, make_inputs(model, 1), [{"precision": name} for name in ("fp32", "fp16", "bf16")], 100)


def streaming(models: Path) -> None:
    model = models / "vgg16.onnx"
    variants = [{"device": "opencl"}, *({"device": api, "memory_budget": "96M"} for api in ("opencl", "vulkan"))]
    compare(model, make_inputs(model, 1), variants, 3)


def tiles(_: Path) -> None:
    """A denoiser of eight 3x3 convolutions with 32 channels, and a U-Net of 16, 32 and 64 channels."""
    draws = np.random.default_rng(0)
    nodes: list[Any] = []
    weights: dict[str, np.ndarray] = {}

    def add(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x: str, *widths: int) -> str:
        for before, after in pairwise(widths):
            name = f"w{len(weights)}"
            weights[name] = draws.standard_normal((after, before, 3, 3)) * (2 / 9 / before) ** 0.5
            weights[name + "b"] = draws.standard_normal(after) / 10
            x = add("Relu", add("Conv", x, name, name + "b", pads=[1] * 4))
        return x

    def u_shape(x: str, before: int, width: int) -> str:
        x = convolve(x, before, width, width)
        if width == 64:
            return x
        weights["twice"] = np.array([1, 1, 2, 2])
        inner = u_shape(add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), width, 2 * width)
        return convolve(add("Concat", x, add("Resize", inner, "", "twice"), axis=1), 3 * width, width, width)

    inputs = {"picture": draws.random((1, 3, 4096, 4096), np.float32)}
    for build in lambda: convolve("picture", 3, *[32] * 7, 3), lambda: convolve(u_shape("picture", 3, 16), 16, 3):
        nodes.clear()
        weights.clear()
        build()
        compare(graph(nodes, ["picture"], weights), inputs, [{"device": "opencl"}, {"memory_budget": "256M"}], 3)


def attention(_: Path) -> None:
    """Two heads of 64, written out as products and a softmax."""
    nodes = [
        helper.make_node("Transpose", ["k"], ["columns"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["q", "columns"], ["products"]),
        helper.make_node("Mul", ["products", "scale"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["out"]),
    ]
    model = graph(nodes, ["q", "k", "v"], {"scale": np.array(1 / 8)})
    for tokens in 4096, 8192, 16384:
        q, k, v = np.random.default_rng(0).standard_normal((3, 1, 2, tokens, 64), np.float32)
        session = gingham.Session(model, "opencl")
        shares = np.exp(q[:, :, ::97].astype(float) @ k.swapaxes(2, 3) / 8)
        wrong = error(session.run(q, k, v)[0][:, :, ::97], shares / shares.sum(-1, keepdims=True) @ v)
        seconds = take_turns([partial(session.run, q, k, v)], 1)[0]
        peak = session.device.memory().peak / 2**20
        print(f"  {tokens} tokens: {1e3 * seconds:.0f} ms, {peak:.1f} MiB, error {wrong:.1e}")


def accuracy(_: Path) -> None:
    """The published models that tests/full/onnx.sh has fetched, and those in GINGHAM_TEST_MODELS."""
    folders = filter(None, ["build/onnx-cases/published", os.environ.get("GINGHAM_TEST_MODELS")])
    paths = [path for folder in folders for path in sorted(Path(folder).glob("*/model.*"))]
    if not paths:
        raise SystemExit("There are no trained models: run tests/full/onnx.sh, or set GINGHAM_TEST_MODELS.")
    for path in paths:
        name, count = path.parent.name, len(list(path.parent.glob("input_*.npy")))
        inputs = [np.load(path.parent / f"input_{number}.npy") for number in range(count)]
        want, *others = (gingham.Session(path, "opencl", precision=p).run(*inputs)[0] for p in ("fp32", "fp16", "bf16"))
        print(f"  {name}: fp16 {error(others[0], want):.1e}, bf16 {error(others[1], want):.1e}", flush=True)


def unet(models: Path) -> None:
    """One step of Stable Diffusion at 512x512, for one prompt, beside ONNX Runtime."""
    import onnxruntime

    model, draws = models / "stable-diffusion/unet/model.onnx", np.random.default_rng(0)
    shapes = {"sample": (1, 4, 64, 64), "timestep": (1,), "encoder_hidden_states": (1, 77, 768)}
    inputs = {name: draws.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    peer, session = onnxruntime.InferenceSession(model, options), gingham.Session(model, "opencl")
    runs: list[Run] = [partial(peer.run, None, inputs), partial(session.run, **inputs)]
    want, got = (run()[0] for run in runs)
    theirs, ours = take_turns(runs, 9)
    print(f"  ONNX Runtime {theirs:.2f} s, Gingham {ours:.2f} s: {theirs / ours:.2f}, error {error(got, want):.1e}")


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    cases = {case.__name__: case for case in (accuracy, decoding, streaming, tiles, attention, unet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--models", type=Path, default="build/models", help="where make_models.py has written")
    arguments = parser.parse_args()
    for name in arguments.cases:
        print(name, flush=True)
        cases[name](arguments.models)


if __name__ == "__main__":
    main()
