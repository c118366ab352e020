"""Times Gingham beside its peers on the same cores, from host input to host output in float32.

Each contender's output is first checked against ONNX Runtime's. Then they take turns, and a ratio is the median over
the rounds, so that a machine whose speed drifts treats all alike.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import gingham
import numpy as np

Inputs = dict[str, np.ndarray]
Run = Callable[[], np.ndarray]

CORES = len(os.sched_getaffinity(0))
TOLERANCE = 5e-3
TURN_SECONDS = 0.15
# The peers' threads spin for a while after a run.
PAUSE_SECONDS = 0.06


def make_inputs(model: Path, batch: int, length: int) -> Inputs:
    """Free sizes become `batch` on the first axis and `length` on the others."""
    random = np.random.default_rng(0)
    inputs = {}
    for info in gingham.Session(model).inputs:
        sizes = enumerate(info.shape or ())
        shape = [size if size is not None and size >= 0 else length if axis else batch for axis, size in sizes]
        is_float = np.issubdtype(info.dtype, np.floating)
        inputs[info.name] = (random.standard_normal(shape) if is_float else np.ones(shape)).astype(info.dtype)
    return inputs


def with_gingham(model: Path, inputs: Inputs) -> Run:
    session = gingham.Session(model, device="opencl")
    return lambda: session.run(**inputs)[0]


def with_onnxruntime(model: Path, inputs: Inputs) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)[0]


def with_openvino(model: Path, inputs: Inputs) -> Run:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": CORES}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True)[0]


PEERS = {"onnxruntime": with_onnxruntime, "openvino": with_openvino}


def take_turn(run: Run) -> float:
    time.sleep(PAUSE_SECONDS)
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds) < TURN_SECONDS:
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median_low(seconds)


def compare(model: Path, arguments: argparse.Namespace) -> tuple[float, list[float]]:
    """Gingham's seconds, and each peer's time as a multiple of them."""
    inputs = make_inputs(model, arguments.batch, arguments.length)
    runs = [with_gingham(model, inputs), *(PEERS[peer](model, inputs) for peer in arguments.peers)]
    want = with_onnxruntime(model, inputs)()
    for run in runs:
        error = np.linalg.norm(run() - want) / np.linalg.norm(want)
        if not error <= TOLERANCE:
            raise SystemExit(f"{model}: contender {runs.index(run)} is off by {error:.1e}")
    rounds = np.array([[take_turn(run) for run in runs] for _ in range(arguments.rounds)])
    return float(np.median(rounds[:, 0])), list(np.median(rounds[:, 1:] / rounds[:, :1], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL.onnx")
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--length", type=int, default=128, help="the size of other free axes")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    print("| Model | Gingham, ms |", " | ".join(arguments.peers), "|\n|---|" + "--:|" * (len(arguments.peers) + 1))
    table = []
    for model in arguments.models:
        seconds, ratios = compare(model, arguments)
        table.append(ratios)
        print(f"| {model.stem} | {seconds * 1e3:.2f} |", " | ".join(f"{r:.2f}" for r in ratios), "|", flush=True)
    print("| Geometric mean | |", " | ".join(f"{r:.2f}" for r in np.exp(np.log(table).mean(axis=0))), "|")


if __name__ == "__main__":
    main()
