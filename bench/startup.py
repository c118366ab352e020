"""Times whole processes to their first answer, with warm caches and with empty ones, and reads their peak memory."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gingham
import numpy as np
from contenders import GINGHAM, PEERS, check_outputs, device_of, prepare
from suite import make_inputs

COMMAND = [str(Path(gingham.__file__).parent / "bin/gingham")]


def run_once(command: list[str], variables: dict[str, str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MiB. Every cache is in `folder`."""
    # A child's peak starts at its parent's, so the parent must be small.
    timer = ["time", "--format=%M", "--output=peak"]
    variables = {**variables, "XDG_CACHE_HOME": str(folder / "cache")}
    start = time.perf_counter()
    subprocess.run(
        timer + command, env=variables, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start, int((folder / "peak").read_text()) / 1024


def compare(model: Path, with_tinygrad: bool, rounds: int) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        inputs, compiled = Path(scratch, "inputs.npz"), Path(scratch, "model.gingham")
        np.savez(inputs, allow_pickle=False, **make_inputs(model, 1))
        options = ["-i", str(inputs), "--device", device_of("opencl")[0], "--quiet"]
        subprocess.run([*COMMAND, "compile", model, "-o", compiled, *options], check=True, stdout=sys.stderr)
        python, variables = prepare(GINGHAM["opencl"], compiled, inputs)
        processes = {
            "ONNX Runtime, in Python": prepare(PEERS["onnxruntime"], model, inputs),
            "`gingham run model.gingham`": ([*COMMAND, "run", str(compiled), "-o", "outputs.npz", *options], variables),
            "Gingham, in Python": (python, variables),
        }
        if with_tinygrad:
            processes["tinygrad"] = prepare(PEERS["tinygrad"], model, inputs)

        results, outputs = {}, []
        for title, (command, variables) in processes.items():
            folder = Path(scratch, "process")
            folder.mkdir()
            cold = run_once(command, variables, folder)
            outputs.append(list(np.load(folder / "outputs.npz").values()))
            check_outputs(outputs[-1], outputs[0])
            warm = [run_once(command, variables, folder) for _ in range(1 if title == "tinygrad" else rounds)]
            results[title] = {
                "warm_s": statistics.median(seconds for seconds, _ in warm),
                "warm_mib": max(peak for _, peak in warm),
                "cold_s": cold[0],
                "cold_mib": cold[1],
            }
            shutil.rmtree(folder)
    return results
