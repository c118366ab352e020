"""The contenders: what each needs installed, and the process that it runs in."""

import contextlib
import functools
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

BENCH = Path(__file__).resolve().parent
INSTALLED = BENCH.parent / "build" / "peers"
CONDA = BENCH.parent / "tools" / "conda.sh"
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "PLAIDML_TELEMETRY": "0"}
INSTALL_SECONDS = 900
TOLERANCE = 5e-3


class Failure(Exception):
    """Why a contender has no time."""


@dataclass
class Contender:
    title: str
    # In runners.py.
    runner: str
    # The API whose device it is compared on. The native libraries are compared with Gingham on OpenCL.
    api: str = "opencl"
    # From PyPI. Unless it has a `python` of its own, from conda-forge, their dependencies are those of compare.sh.
    packages: str = ""
    python: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    # Turns before the timed ones.
    warming: int = 0


GINGHAM = {api: Contender("Gingham", "gingham", api) for api in ("opencl", "vulkan")}
PEERS = {
    "onnxruntime": Contender("ONNX Runtime", "onnxruntime"),
    "openvino": Contender("OpenVINO", "openvino"),
    "tinygrad": Contender("tinygrad", "tinygrad", packages="tinygrad", variables={"DEV": "CL"}, warming=2),
    "tinygrad-beam": Contender(
        "tinygrad, BEAM=2", "tinygrad", packages="tinygrad", variables={"DEV": "CL", "JITBEAM": "2"}, warming=2
    ),
    "plaidml": Contender(
        "PlaidML 0.7", "plaidml", packages="plaidml==0.7.0 plaidml-keras==0.7.0 onnx==1.12.0", python="3.7"
    ),
    # Later releases fail on an OpenCL device that is a CPU, or do not list it.
    "plaidml-0.6": Contender(
        "PlaidML 0.6.0",
        "plaidml",
        packages="plaidml==0.6.0 plaidml-keras==0.6.0 onnx==1.12.0 keras==2.2.4",
        python="3.7",
    ),
    "mnn": Contender("MNN", "mnn", packages="MNN"),
    "ncnn": Contender("ncnn", "ncnn", "vulkan", packages="ncnn pnnx"),
    "iree": Contender("IREE", "iree", "vulkan", packages="iree-base-compiler iree-base-runtime"),
}
NATIVE = ["onnxruntime", "openvino"]


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no message"])[-1][:200]


def run_installer(*command: str | Path) -> str:
    try:
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=INSTALL_SECONDS).stdout
    except subprocess.CalledProcessError as error:
        raise Failure(f"it did not install: {last_line(error.stderr)}") from None
    except subprocess.TimeoutExpired as error:
        raise Failure(f"it did not install: {error}") from None


def install(contender: Contender) -> Path:
    """The folder of the contender's packages, or the prefix of its own Python."""
    name = contender.packages.split()[0].replace("==", "-")
    pip = ["-m", "pip", "install", "--quiet", *contender.packages.split()]
    if contender.python:
        folder = Path(run_installer(CONDA, name, f"python={contender.python}", "pip").strip())
        command = [str(folder / "bin/python"), *pip]
    else:
        folder = INSTALLED / name
        command = [sys.executable, *pip, "--no-deps", "--upgrade", "--target", str(folder)]
    if not (folder / "complete").exists():
        run_installer(*command)
        (folder / "complete").touch()
    return folder


@functools.cache
def device_of(api: str) -> tuple[str, str]:
    """The id and the name of the device that Gingham takes. Another process looks, to keep drivers out of this one."""
    script = f"import gingham; d = max((d for d in gingham.devices() if d.api == {api!r}), key=lambda d: d.gflops)"
    found = subprocess.check_output([sys.executable, "-c", f"{script}; print(d.id, d.name)"], text=True)
    identity, _, name = found.strip().partition(" ")
    return identity, name


def prepare(contender: Contender, model: Path, inputs: Path) -> tuple[list[str], dict[str, str]]:
    """The command and the environment of a contender's worker."""
    python, variables = sys.executable, {**os.environ, **NO_TELEMETRY, **contender.variables}
    if contender.python:
        python = str(install(contender) / "bin/python")
    elif contender.packages:
        variables["PYTHONPATH"] = str(install(contender))
    device = device_of(contender.api)[contender.runner != "gingham"]
    return [python, str(BENCH / "worker.py"), contender.runner, str(model.resolve()), str(inputs), device], variables


def check_outputs(got: list[np.ndarray], want: list[np.ndarray]) -> None:
    if [array.size for array in got] != [array.size for array in want]:
        raise Failure("its outputs have the wrong sizes")
    for mine, right in zip(got, want, strict=True):
        error = np.linalg.norm(mine.ravel() - right.ravel()) / np.linalg.norm(right)
        if not error <= TOLERANCE:
            raise Failure(f"its output is wrong, by {error:.1e} of its norm")


class Worker:
    """A contender with a model. It is stopped between its turns, so that its threads do not spin meanwhile."""

    def __init__(self, contender: Contender, model: Path, inputs: Path, folder: Path, limit: float) -> None:
        command, variables = prepare(contender, model, inputs)
        self.contender, self.folder, self.limit, self.left = contender, folder, limit, limit
        folder.mkdir()
        with open(folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                command,
                env=variables,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                preexec_fn=os.setpgrp,
            )

    def first_outputs(self) -> list[np.ndarray]:
        self._answer()
        for _ in range(self.contender.warming):
            self.take_turn()
        return list(np.load(self.folder / "outputs.npz").values())

    def take_turn(self) -> float:
        assert self.process.stdin
        self._signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        return float(self._answer())

    def close(self) -> None:
        if self.process.returncode is None:
            self._signal(signal.SIGKILL)
            self.process.communicate()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def _answer(self) -> bytes:
        assert self.process.stdout
        start = time.monotonic()
        if not select.select([self.process.stdout], [], [], max(self.left, 0))[0]:
            self.close()
            raise Failure(f"it did not finish in {self.limit:.0f} s")
        self.left -= time.monotonic() - start
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            log = (self.folder / "log").read_text(errors="replace")
            print(log[-2000:], file=sys.stderr)
            raise Failure(
                f"it died of {signal.Signals(-status).name}"
                if status < 0
                else last_line(log).removeprefix("RuntimeError: ")
            )
        self._signal(signal.SIGSTOP)
        return line
