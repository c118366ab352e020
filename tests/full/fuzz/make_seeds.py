"""Writes small first inputs for the fuzz targets. Usage: make_seeds.py FOLDER ONNX_CASE..."""

import base64
import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import onnx

ROOT = Path(__file__).parents[3]
LARGEST = 6000
NEVER_READ = re.compile(r".*_(initializer|regularizer|constraint)|build_config|registered_name")


def onnx_seeds(cases: list[str]) -> Iterator[bytes]:
    """Small inputs become weights, so that the sizes and axes in them are mutated too."""
    for case in map(Path, cases):
        model = onnx.load(case / "model.onnx")
        stored = {tensor.name for tensor in model.graph.initializer}
        for number, port in enumerate(port for port in model.graph.input if port.name not in stored):
            array = np.load(case / f"input_{number}.npy")
            if number > 0 and array.size <= 8:
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
        for port in model.graph.output:
            port.ClearField("type")
        model.graph.ClearField("name")
        model.ClearField("producer_name")
        yield model.SerializeToString()


def slimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: slimmed(item) for key, item in value.items() if not NEVER_READ.fullmatch(key)}
    return [slimmed(item) for item in value] if isinstance(value, list) else value


def single_outputs(model: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A model for each output of a Functional, of the layers that it needs."""
    config = model["config"]
    outputs = config.get("output_layers") if isinstance(config, dict) else None
    if not isinstance(outputs, list) or not isinstance(outputs[0], list):
        yield model
        return
    layers = {layer["name"]: layer for layer in config["layers"]}
    for output in outputs:
        needed = [output[0]]
        for name in needed:
            mentioned = set(re.findall(r'"([^"]*)"', json.dumps(layers[name]["inbound_nodes"])))
            needed += sorted(mentioned.intersection(layers).difference(needed))
        inputs = [[name, 0, 0] for name in needed if layers[name]["class_name"] == "InputLayer"]
        kept = [layer for name, layer in layers.items() if name in needed]
        yield {**model, "config": {"layers": kept, "input_layers": inputs, "output_layers": [output]}}


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def keras_seeds() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/keras/data/*.zip")):
        archive = zipfile.ZipFile(path)
        release = [int(number) for number in re.findall(r"\d+", path.stem)]
        for member in (name for name in archive.namelist() if name.endswith("/model.h5")):
            file = h5py.File(io.BytesIO(archive.read(member)))
            shapes = {
                name: [group[text(weight)].shape for weight in group.attrs.get("weight_names", [])]
                for name, group in file["model_weights"].items()
            }
            for model in single_outputs(slimmed(json.loads(text(file.attrs["model_config"])))):
                weights = {name: shape for name, shape in shapes.items() if shape and f'"{name}"' in json.dumps(model)}
                yield json.dumps({**model, "release": release, "weights": weights}).encode()


def lambda_seeds() -> Iterator[bytes]:
    """The code of the test's functions, as each release of Python compiles it."""
    archive = zipfile.ZipFile(ROOT / "tests/keras/data/keras-2.22.0.zip")
    for member in (name for name in archive.namelist() if name.startswith("lambdas/same-python-")):
        for layer in json.loads(archive.read(member))["config"]["layers"]:
            if layer["class_name"] == "Lambda":
                code = layer["config"]["function"][0]
                yield code.encode("raw_unicode_escape") if "\0" in code else base64.b64decode(code)


def tile_seeds() -> Iterator[bytes]:
    for path in ("tests/keras/tile_test.cpp", "bench/tile_bench.cpp"):
        source = (ROOT / path).read_text()
        yield from (found.encode() for found in re.findall(r"function \([^{]*\{[^}\"]*\}", source))
        yield from (f"function (A[N]) -> (O) {{ {body} }}".encode() for body in re.findall(r'on_five\("(.*?)"', source))


def files(*patterns: str) -> Iterator[bytes]:
    return (path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def main() -> None:
    seeds = {
        "onnx": onnx_seeds(sys.argv[2:]),
        "keras": keras_seeds(),
        "lambda": lambda_seeds(),
        "tile": tile_seeds(),
        "npy": files("tests/api/data/*.np[yz]"),
        "gingham": files("tests/api/data/format-1/*.gingham"),
        "settings": files("tests/api/data/format-1/settings.xml", "devices/discovery/catalog.xml"),
    }
    for target, contents in seeds.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(contents):
            if len(content) <= LARGEST or target == "gingham":
                (folder / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main()
