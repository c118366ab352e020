"""Rewrites a saved Sequential as other systems write it (`same-*`), and with faults (`refused-*`)."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import os
import shutil
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np


@contextlib.contextmanager
def edited_h5(folder: Path, name: str) -> Iterator[h5py.File]:
    with h5py.File(shutil.copy(folder / "model.h5", folder / f"{name}.h5"), "r+") as file:
        yield file


@contextlib.contextmanager
def edited_keras(folder: Path, name: str, prefix: str = "") -> Iterator[h5py.File]:
    """The members are compressed, which Keras itself never does."""
    with zipfile.ZipFile(folder / "model.keras") as original:
        members = {member: io.BytesIO(original.read(member)) for member in original.namelist()}
    with h5py.File(members["model.weights.h5"], "r+") as file:
        yield file
    with zipfile.ZipFile(folder / f"{name}.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(prefix + member, content.getvalue())


def restore(file: h5py.File, path: str, **options: object) -> None:
    value = file.pop(path)[()]
    file.create_dataset(path, data=value, **options)


DUMP = """import base64, json, marshal, sys
def dump(source):
    names = {}
    exec(source, names)
    return base64.b64encode(marshal.dumps(names["f"].__code__)).decode()
codes = dict((name, dump(source)) for name, source in json.load(sys.stdin).items())
print(json.dumps([sys.version_info[:2], codes]))
"""


def write_for_each_python(folder: Path, sources: dict[str, str]) -> None:
    """The architecture with its Lambdas as each of the interpreters in PYTHONS compiles them."""
    for python in os.environ["PYTHONS"].split():
        dumped = subprocess.run(
            [python, "-c", DUMP], input=json.dumps(sources).encode(), capture_output=True, check=True
        )
        version, codes = json.loads(dumped.stdout)
        model = json.loads((folder / "architecture.json").read_text())
        for layer in (layer for layer in model["config"]["layers"] if layer["name"] in codes):
            code = codes[layer["name"]]
            # The releases of Keras for the oldest Pythons did not use base64 yet.
            raw = base64.b64decode(code).decode("raw_unicode_escape") if version < [3, 6] else None
            layer["config"]["function"][0] = raw or code
        (folder / f"same-python-{version[0]}.{version[1]}.json").write_text(json.dumps(model))


def write(folder: Path) -> None:
    with edited_h5(folder, "same-split-list") as file:
        attributes = file["model_weights"].attrs
        names = np.array(attributes.pop("layer_names"), "S")
        attributes["layer_names0"], attributes["layer_names1"] = names[:3], names[3:]
    with edited_h5(folder, "same-bare-list") as file:
        config = json.loads(file.attrs["model_config"])
        file.attrs["model_config"] = json.dumps({**config, "config": config["config"]["layers"]})
    with edited_keras(folder, "same-backslashes") as file:
        file.move("layers/dense", "layers\\dense")
    with edited_keras(folder, "same-repacked", prefix="my model/") as file:
        restore(file, "layers/dense/vars/0", compression="gzip")
        restore(file, "layers/dense/vars/1", dtype=">f4")
        restore(file, "layers/conv2d/vars/0", dtype="f2")
        file["optimizer/vars/0"] = 1

    with edited_h5(folder, "refused-short-list") as file:
        attributes = file["model_weights/dense"].attrs
        attributes["weight_names"] = list(attributes["weight_names"][:1])
    with edited_keras(folder, "refused-missing") as file:
        del file["layers/dense/vars/1"]
    with edited_keras(folder, "refused-left-over") as file:
        file["layers/dense/vars/2"] = [1.0]
    with edited_keras(folder, "refused-swapped") as file:
        file["layers/dense/vars"].attrs["name"] = "dense"
    with edited_keras(folder, "refused-link") as file:
        del file["layers/dense/vars/1"]
        file["layers/dense/vars/1"] = h5py.ExternalLink("model.weights.h5", "layers/dense/vars/1")
    with edited_keras(folder, "refused-external") as file:
        del file["layers/dense/vars/1"]
        file.create_dataset("layers/dense/vars/1", (4,), "f4", external=[("input_0.npy", 128, 16)])
