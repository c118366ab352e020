"""Times Gingham beside PyTorch, both eager and as a replayed CUDA graph, and prints the table of docs/gpu.md.

Each time is a median, from ordinary host memory to ordinary host memory, in float32 with TF32 off. PyTorch runs the
modules that Gingham's ONNX files were exported from, and all outputs are checked against its eager ones.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import make_models
import numpy as np
import report
import startup
import torch
from contenders import BENCH, check_outputs, last_line
from suite import STANDARD, make_inputs

Arrays = list[np.ndarray]
WARMING_RUNS = 3


class Times(NamedTuple):
    """In milliseconds. A model that cannot be captured has none as a graph."""

    gingham: float
    eager: float
    graph: float | None


def median_ms(action: Callable[[], Arrays], runs: int) -> float:
    seconds = []
    for _ in range(WARMING_RUNS + runs):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[WARMING_RUNS:])


def to_host(outputs: torch.Tensor | tuple[torch.Tensor, ...]) -> Arrays:
    """This waits for the device."""
    return [tensor.cpu().numpy() for tensor in (outputs if isinstance(outputs, tuple) else [outputs])]


def capture(module: torch.nn.Module, inputs: list[torch.Tensor]) -> Callable[[], Arrays]:
    """What copies the inputs to the card, replays the module's CUDA graph and fetches the outputs."""
    places = [tensor.cuda() for tensor in inputs]
    # Libraries allocate at their first calls on a stream, which they may not do during a capture.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(WARMING_RUNS):
            module(*places)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = module(*places)

    def replay() -> Arrays:
        for place, tensor in zip(places, inputs, strict=True):
            place.copy_(tensor)
        graph.replay()
        return to_host(outputs)

    return replay


def time_gingham(model: Path, inputs: dict[str, np.ndarray], want: Arrays, arguments: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        given, got = Path(scratch, "inputs.npz"), Path(scratch, "outputs.npz")
        np.savez(given, allow_pickle=False, **inputs)
        options = [str(model), "-i", str(given), "--device", arguments.device, "--precision", "fp32", "--quiet"]
        subprocess.run([*startup.COMMAND, "run", *options, "-o", str(got)], check=True, stdout=subprocess.DEVNULL)
        check_outputs(list(np.load(got).values()), want)
        timed = subprocess.check_output([*startup.COMMAND, "bench", *options, "--runs", str(arguments.runs), "--json"])
    return json.loads(timed)["median_ms"]


def measure(name: str, batch: int, arguments: argparse.Namespace) -> Times:
    model = arguments.folder / f"{name}.onnx"
    arrays = make_inputs(model, batch)
    inputs = [torch.from_numpy(array) for array in arrays.values()]
    module = make_models.seeded(name)[0].to(arguments.torch_device).requires_grad_(False)

    def eager() -> Arrays:
        with torch.inference_mode():
            return to_host(module(*(tensor.to(arguments.torch_device) for tensor in inputs)))

    want = eager()
    times = Times(time_gingham(model, arrays, want, arguments), median_ms(eager, arguments.runs), None)
    if arguments.torch_device != "cuda":
        return times
    try:
        replay = capture(module, inputs)
    except RuntimeError as error:
        print(f"{name} cannot be captured as a graph: {last_line(str(error))}", file=sys.stderr)
        return times
    check_outputs(replay(), want)
    return times._replace(graph=median_ms(replay, arguments.runs))


def columns(times: list[Times]) -> list[list[str]]:
    """For one batch size: a row for each model, and one for the geometric means of the ratios."""
    eager = [it.eager / it.gingham for it in times]
    graph = [it.graph / it.gingham if it.graph else None for it in times]
    rows = [
        [report.number(it.gingham), report.ratio(a), report.ratio(b) or "-"]
        for it, a, b in zip(times, eager, graph, strict=True)
    ]
    captured = [ratio for ratio in graph if ratio]
    means = [report.ratio(statistics.geometric_mean(ratios)) if ratios else "-" for ratios in (eager, captured)]
    return [*rows, ["", *means]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=STANDARD, metavar="MODEL", help="as for make_models.py")
    add("--batch", type=int, nargs="+", default=[1, 16])
    add("--runs", type=int, default=15)
    add("--device", default="opencl", help="Gingham's")
    add("--torch-device", choices=["cuda", "cpu"], default="cuda", help="cpu has no graphs")
    add("--folder", type=Path, default=BENCH.parent / "build/models", help="where exported models are kept")
    arguments = parser.parse_args()
    if arguments.torch_device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU; --torch-device cpu runs without one")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    make_models.export_missing(arguments.models, arguments.folder)

    heading, rows = ["Model"], [[name] for name in [*arguments.models, "Geometric mean"]]
    for batch in arguments.batch:
        heading += [f"Batch {batch}, ms", "Eager", "Graph"]
        times = [measure(name, batch, arguments) for name in arguments.models]
        rows = [row + more for row, more in zip(rows, columns(times), strict=True)]
    print(report.table(heading, rows))


if __name__ == "__main__":
    main()
