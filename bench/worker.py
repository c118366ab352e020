"""One contender's process: worker.py RUNNER MODEL INPUTS.npz DEVICE.

It writes its first answer to outputs.npz and says so. Each line that it then reads asks for one turn of timing.
"""

import os
import statistics
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import runners

TURN_SECONDS = 0.15


def main() -> None:
    runner, model, inputs, device = sys.argv[1:]
    # Libraries print on standard output too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    run = getattr(runners, f"with_{runner}")(Path(model), dict(np.load(inputs)), device)
    np.savez("outputs.npz", *run())
    print("ready", file=answers, flush=True)
    for _ in sys.stdin:
        seconds = []
        end = time.perf_counter() + TURN_SECONDS
        while time.perf_counter() < end:
            start = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - start)
        print(statistics.median_low(seconds), file=answers, flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:
        # A library that has failed may hang as Python shuts down.
        traceback.print_exc()
        os._exit(1)
