"""Times Gingham beside its peers on the same cores, from host input to host output in float32.

Each contender's outputs are first checked against ONNX Runtime's. Then they take turns, and a ratio is the median over
the rounds, so that a machine whose speed drifts treats all alike.
"""

import argparse
import contextlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import report
import startup
from contenders import BENCH, GINGHAM, NATIVE, PEERS, Failure, Worker, check_outputs, device_of
from suite import STANDARD, Case, draw_unseen, make_inputs


def model_file(name: str, folder: Path) -> Path:
    return Path(name) if name.endswith(".onnx") else folder / f"{name}.onnx"


def export_missing(names: list[str], folder: Path) -> None:
    if missing := sorted({name for name in names if not model_file(name, folder).exists()}):
        subprocess.run([sys.executable, BENCH / "make_models.py", folder, *missing], check=True, stdout=sys.stderr)


def compare(model: Path, inputs: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    """For each peer, its time, Gingham's on that API and their ratio; or else why there are none."""
    results: dict[str, Any] = {}
    workers: dict[str, Worker] = {}
    with contextlib.ExitStack() as stack:

        def start(name: str) -> Worker:
            workers[name] = Worker((PEERS | GINGHAM)[name], model, inputs, inputs.parent / name, arguments.limit)
            stack.callback(workers[name].close)
            return workers[name]

        apis = sorted({PEERS[peer].api for peer in arguments.peers})
        # These load side by side. The others load alone, since some time their kernels as they do.
        for name in dict.fromkeys(["onnxruntime", *apis, *(peer for peer in arguments.peers if peer in NATIVE)]):
            start(name)
        want = workers["onnxruntime"].first_outputs()
        for api in apis:
            check_outputs(workers[api].first_outputs(), want)
        for peer in arguments.peers:
            try:
                if peer != "onnxruntime":
                    check_outputs((workers.get(peer) or start(peer)).first_outputs(), want)
            except Failure as failure:
                results[peer] = {"failure": str(failure)}

        seconds: dict[str, list[float]] = {name: [] for name in apis + arguments.peers if name not in results}
        for _ in range(arguments.rounds):
            for name in list(seconds):
                try:
                    seconds[name].append(workers[name].take_turn())
                except Failure as failure:
                    if name in GINGHAM:
                        raise
                    results[name] = {"failure": str(failure)}
                    del seconds[name]
    for peer in seconds.keys() - GINGHAM.keys():
        ours, theirs = seconds[PEERS[peer].api], seconds[peer]
        results[peer] = {
            "ms": 1e3 * statistics.median(theirs),
            "gingham_ms": 1e3 * statistics.median(ours),
            "ratio": float(np.median(np.divide(theirs, ours))),
        }
    return results


def work_and_peaks(model: Path, inputs: Path) -> dict[str, float]:
    """The operations and the bytes of Gingham's kernels, in billions, and the device's peak rates."""
    command = [*startup.COMMAND, "bench", str(model), "-i", str(inputs), "--device", device_of("opencl")[0]]
    timed = json.loads(subprocess.check_output([*command, "--runs", "1", "--json", "--quiet"]))
    kernels = timed["kernel_times"]
    return {
        "gflop": sum(kernel["operations"] for kernel in kernels) / 1e9,
        "gb": sum(kernel["bytes_moved"] for kernel in kernels) / 1e9,
        "peak_gflops": timed["peak_gflops"],
        "peak_gb_per_second": timed["peak_gb_per_second"],
    }


def measure(case: Case, arguments: argparse.Namespace) -> dict[str, Any]:
    model = model_file(case.model, arguments.folder)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs.npz")
        np.savez(inputs, allow_pickle=False, **make_inputs(model, case.batch))
        try:
            results = compare(model, inputs, arguments)
        except Failure as failure:
            raise SystemExit(f"{case.model}: Gingham or the reference, ONNX Runtime, failed: {failure}") from None
        if arguments.shares and "ratio" in results.get("onnxruntime", {}):
            results["onnxruntime"].update(work_and_peaks(model, inputs))
    print(f"{case.model}, batch {case.batch}: {report.summary(results)}", file=sys.stderr)
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=STANDARD, metavar="MODEL", help=f"an ONNX file, or one of {', '.join(STANDARD)}")
    add("--peers", nargs="+", choices=[*PEERS, "all"], default=NATIVE)
    add("--batch", type=int, nargs="+", default=[1, 8])
    add("--rounds", type=int, default=7)
    add("--limit", type=float, default=900, metavar="SECONDS", help="for one contender on one model")
    add("--no-shares", dest="shares", action="store_false", help="leave out the shares of the device's peaks")
    add("--folder", type=Path, default=BENCH.parent / "build/models", help="where exported models are kept")
    add("--publish", action="store_true", help="merge the results into docs/performance.md and its chart")
    mode = parser.add_mutually_exclusive_group().add_argument
    fresh = random.randrange(10**6)
    mode("--unseen", type=int, nargs="?", const=fresh, metavar="SEED", help="draw other models, and publish them")
    mode("--startup", action="store_true", help="time whole processes to the first answer, and calls of a tiny model")
    add("--count", type=int, default=8, help="how many models --unseen draws")
    arguments = parser.parse_args()
    arguments.peers = list(PEERS if "all" in arguments.peers else dict.fromkeys(arguments.peers))
    return arguments


def main() -> None:
    arguments = parse_arguments()
    results: dict[str, Any] = {}
    if arguments.startup:
        export_missing(["resnet50", "dense"], arguments.folder)
        model = model_file("resnet50", arguments.folder)
        results["startup"] = startup.compare(model, "tinygrad" in arguments.peers, arguments.rounds)
        arguments.peers, arguments.shares = NATIVE, False
        results["call"] = measure(Case("dense", 1), arguments)
    else:
        cases = [Case(model, batch) for batch in arguments.batch for model in arguments.models]
        if arguments.unseen is not None:
            cases, arguments.shares = draw_unseen(arguments.unseen, arguments.count), False
        export_missing([case.model for case in cases], arguments.folder)
        timed = {f"{Path(model).stem} {batch}": measure(Case(model, batch), arguments) for model, batch in cases}
        if arguments.unseen is None:
            results["standard"] = timed
        else:
            commit = subprocess.check_output(["git", "-C", BENCH, "describe", "--always", "--dirty"], text=True)
            results["draws"] = [{"seed": arguments.unseen, "commit": commit.strip(), "cases": timed}]
    report.show(results, BENCH.parent / "build/ratios.svg")
    # A draw is published whatever it shows, so that nobody picks among them.
    if arguments.publish or "draws" in results:
        report.publish(results)


if __name__ == "__main__":
    main()
