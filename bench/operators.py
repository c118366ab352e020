"""Times single operators on long axes, beside ONNX Runtime.

Usage: operators.py GINGHAM [WORD...], with the path of the command. The words choose cases by their names.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

RANDOM = np.random.default_rng(0)
RUNS = 9


def cases() -> Iterator[tuple[str, tuple[int, ...], str]]:
    """A name, the shape of x, and nodes that give y."""

    def top(k: int) -> str:
        return f"k = Constant<value_ints = [{k}]>() y, places = TopK(x, k)"

    def stft(length: int) -> str:
        sizes = f"n = Constant<value_int = {length}>() step = Constant<value_int = {length // 4}>()"
        return f"{sizes} window = HannWindow(n) y = STFT(x, step, window)"

    for k in (1, 50, 1000, 150000):
        yield f"`TopK`, {k:,} of 150,000", (150000,), top(k)
    yield "`TopK`, 5 of 1,000 in 256 rows", (256, 1000), top(5)
    yield "`STFT` of 5 s at 16 kHz, 512 points", (1, 80000, 1), stft(512)
    yield "`STFT` of 60 s at 16 kHz, 4,096 points", (1, 960000, 1), stft(4096)
    for length in (1 << 20, 100003):
        yield f"`DFT` of {length:,} points", (1, length, 2), "y = DFT(x)"
    yield "`CumSum` of 4,000,000", (4000000,), "axis = Constant<value_int = 0>() y = CumSum(x, axis)"
    yield "`MaxPool`, 31x31 on 16x256x256", (1, 16, 256, 256), "y = MaxPool<kernel_shape = [31, 31]>(x)"
    yield "`AveragePool`, 1,000 on 480,000", (1, 1, 480000), "y = AveragePool<kernel_shape = [1000]>(x)"
    sizes = "size = Constant<value_ints = [512, 512]>() block = Constant<value_ints = [16, 16]>()"
    yield "`Col2Im`, 16x16 to 3x512x512", (1, 768, 1024), f"{sizes} y = Col2Im<strides = [16, 16]>(x, size, block)"
    yield "`Multinomial`, 10,000 of 50,000", (1, 50000), "i = Multinomial<sample_size = 10000>(x) y = Cast<to = 1>(i)"


def onnxruntime_ms(model: Path, x: np.ndarray) -> float:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        session.run(None, {"x": x})
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    command, *words = sys.argv[1:]
    print("| Operator | Gingham | ONNX Runtime |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        model, inputs = Path(scratch, "model.onnx"), Path(scratch, "x.npy")
        for name, shape, nodes in cases():
            if words and not any(word in name for word in words):
                continue
            header = f'<ir_version: 10, opset_import: ["": 18]> g (float{list(shape)} x) => (float[] y)'
            onnx.save(onnx.parser.parse_model(f"{header} {{ {nodes} }}"), model)
            x = RANDOM.standard_normal(shape, np.float32)
            np.save(inputs, x)
            options = ["-i", str(inputs), "--runs", str(RUNS), "--json", "--quiet"]
            ours = json.loads(subprocess.check_output([command, "bench", str(model), *options]))["median_ms"]
            print(f"| {name} | {ours:.3g} ms | {onnxruntime_ms(model, x):.3g} ms |", flush=True)


if __name__ == "__main__":
    main()
